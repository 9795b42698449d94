"""Active learning: select the target rows whose labels would be most informative."""

from numbers import Integral

import numpy as np

from crossemo.core.errors import CrossemoError
from crossemo.core.types import Array
from crossemo.methods.base import Target
from crossemo.methods.mixture.estimator import Mixture

#: The scale of the noise on the log odds, so that near-duplicate rows do not fill the selection.
GUMBEL_NOISE_SCALE = 0.1


def select_informative_rows(method: Mixture, target: Target, count: int, seed: int = 0) -> Array:
    """Select rows by margin sampling: those whose two most probable classes are closest.

    The method already learns from its confident predictions, so labels add most here. The selection
    is biased towards errors, and is no sample on which to measure accuracy.

    Args:
        method: A mixture that is adapted to `target`.
        target: The candidate rows.
        count: The maximum number of rows.
        seed: The seed of the tie-breaking noise.

    Returns:
        Row indices of shape (min(count, rows),), the most informative first.

    Raises:
        CrossemoError: If `count` is not a non-negative integer.
    """
    if not isinstance(count, Integral) or count < 0:
        raise CrossemoError(f"count must be an integer, 0 or more, got {count!r}.")
    sorted_log_probabilities = np.log(
        np.sort(method.predict_proba(target.X, target.speakers), axis=1) + 1e-300
    )
    margin = sorted_log_probabilities[:, -1] - sorted_log_probabilities[:, -2]
    noise = np.random.default_rng(seed).gumbel(scale=GUMBEL_NOISE_SCALE, size=len(margin))
    return np.argsort(margin - noise, kind="stable")[:count]
