"""Cross-corpus recognition by attention-driven feature refinement and spatial reconstruction."""
