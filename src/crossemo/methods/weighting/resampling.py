"""The rebalancing of Gasparini & Grossi 2022."""

import numpy as np

from crossemo.core.errors import require_extra
from crossemo.core.types import Array

_SMOTE_NEIGHBOUR_COUNT = 5


def rebalance_classes(
    rows: Array, groups: Array, classes: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Halve the largest group evenly across its classes, then oversample the others by SMOTE.

    The halving is skipped unless that group is at least twice as large as any other. A group of one
    row has no neighbour to interpolate with, so it is not oversampled.

    Args:
        rows: Shape (rows, features).
        groups: Each row's index of merged classes, shape (rows,).
        classes: Each row's class before merging, shape (rows,).
        rng: The source of randomness.

    Returns:
        The resampled `rows` and `groups`.

    Raises:
        CrossemoError: If the `boost` extra is not installed.
    """
    require_extra("imblearn", "boost", "rebalance")
    from imblearn.over_sampling import SMOTE

    group_sizes, keep_mask = np.bincount(groups), np.ones(len(rows), bool)
    if group_sizes.max() >= 2 * np.delete(group_sizes, group_sizes.argmax()).max(initial=0):
        for label in np.unique(classes[groups == group_sizes.argmax()]):
            class_indices = np.flatnonzero(classes == label)
            keep_mask[rng.choice(class_indices, len(class_indices) // 2, replace=False)] = False
    rows, groups = rows[keep_mask], groups[keep_mask]
    group_sizes = np.bincount(groups)
    for group in np.flatnonzero((group_sizes > 1) & (group_sizes < group_sizes.max())):
        rows, groups = SMOTE(
            sampling_strategy={group: group_sizes.max()},
            k_neighbors=int(min(_SMOTE_NEIGHBOUR_COUNT, group_sizes[group] - 1)),
            random_state=int(rng.integers(2**31)),
        ).fit_resample(rows, groups)
    return rows, groups
