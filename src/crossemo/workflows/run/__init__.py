"""The main job: learn from sources, adapt to a target, label it and report."""
