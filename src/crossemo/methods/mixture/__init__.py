"""The default adaptation method. `docs/mixture.md` explains the model."""

from crossemo.methods.mixture.estimator import Mixture
from crossemo.methods.mixture.selection import select_informative_rows

__all__ = ["Mixture", "select_informative_rows"]
