"""Cross-validation folds of the source, and calibration on held-out logits."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import brentq
from scipy.special import softmax

from crossemo.core.types import Array
from crossemo.methods.arrays import encode_ids

FOLD_COUNT = 4
MIN_LOGIT_SCALE, MAX_LOGIT_SCALE = 1e-4, 1e2


def assign_folds(
    Z: Array, labels: Array, speaker_index: Array, speaker_count: int, fold_count: int = FOLD_COUNT
) -> Array:
    """Assign whole speakers to folds, or single rows if a class would lie in one fold.

    The result does not depend on the order of the rows.

    Args:
        Z: Standardised rows, shape (rows, features).
        labels: Class indices, shape (rows,).
        speaker_index: Shape (rows,), with `speaker_count` where unknown.
        speaker_count: The number of known speakers.
        fold_count: The maximum number of folds.

    Returns:
        Each row's fold, shape (rows,).
    """
    row_ranks = np.empty(len(Z), int)
    row_ranks[np.lexsort((Z[:, 0].round(3), (Z**2).sum(axis=1).round(2), labels))] = np.arange(
        len(Z)
    )
    folds = np.where(speaker_index < speaker_count, speaker_index, row_ranks) % fold_count
    has_split_classes = all(np.ptp(folds[labels == label]) > 0 for label in range(labels.max() + 1))
    return folds if has_split_classes else row_ranks % fold_count


def iter_holdout_masks(
    labels: Array, Z: Array, speakers: Array, fold_count: int = FOLD_COUNT
) -> Iterator[Array]:
    """Iterate over the folds of `assign_folds` that leave every class in the training rows.

    Args:
        labels: Class indices, shape (rows,).
        Z: Standardised rows, shape (rows, features).
        speakers: Speaker ids, shape (rows,), with the empty string where unknown.
        fold_count: The maximum number of folds.

    Yields:
        A mask of the held-out rows, shape (rows,).
    """
    speaker_ids, speaker_index = encode_ids(speakers)
    folds = assign_folds(Z, labels, speaker_index, len(speaker_ids), fold_count)
    for fold in np.unique(folds):
        if len(np.unique(labels[folds != fold])) > labels.max():
            yield folds == fold


def fit_logit_scale(scores: Array, labels: Array) -> float:
    """Fit the factor on `scores` that minimises the log loss (temperature scaling).

    Args:
        scores: Held-out logits, shape (rows, classes).
        labels: Class indices, shape (rows,).

    Returns:
        A factor from `MIN_LOGIT_SCALE` to `MAX_LOGIT_SCALE`.
    """
    row_count, class_count = scores.shape
    # A pseudo-count of 1 for each class keeps the factor finite when no row is misclassified.
    soft_targets = (np.eye(class_count)[labels] * row_count + 1) / (row_count + class_count)

    def compute_derivative(log_scale: float) -> float:
        probabilities = softmax(np.exp(log_scale) * scores, axis=1)
        return float(((probabilities - soft_targets) * scores).sum())

    # The loss is convex, so its minimum is at a bound unless the derivative changes sign.
    low, high = np.log([MIN_LOGIT_SCALE, MAX_LOGIT_SCALE])
    if compute_derivative(high) <= 0:
        return MAX_LOGIT_SCALE
    if compute_derivative(low) >= 0:
        return MIN_LOGIT_SCALE
    return float(np.exp(brentq(compute_derivative, low, high, xtol=1e-9)))
