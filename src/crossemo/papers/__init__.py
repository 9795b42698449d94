"""A recipe for each paper: its settings and published figures, over `bench`."""
