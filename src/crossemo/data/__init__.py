"""The types that pass between the packages, with their invariants, and the label vocabulary."""
