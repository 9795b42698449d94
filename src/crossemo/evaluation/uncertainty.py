"""Confidence intervals of scores, and the paired test of two predictions.

Segments of one group, usually a speaker, are not assumed to be independent.
"""

import math
from typing import Any

import numpy as np
from scipy import special

from crossemo.core.types import Array
from crossemo.evaluation.metrics import compute_group_confusions, compute_summary_metrics

SIGNIFICANCE_LEVEL = 0.05
RESAMPLE_COUNT = 2000
_PERMUTATION_COUNT = 20_000
_MAX_EXACT_GROUP_COUNT = 14
_UPPER_QUANTILE = 1 - SIGNIFICANCE_LEVEL / 2
_NORMAL_QUANTILE = float(special.ndtri(_UPPER_QUANTILE))


def compute_score_intervals(
    y_true: Array, y_pred: Array, class_count: int, groups: Array, seed: int
) -> dict[str, list[float]]:
    """Return the 95% intervals of `uar`, `accuracy` and `macro_f1`.

    Each is a Wilson interval at an effective sample size. That size reproduces the variance of a
    bootstrap over groups, with Student's correction for their number. It never exceeds the size
    of an independent sample, so an interval has a positive width even if all resamples agree.

    Args:
        y_true: True class indices, shape (segment_count,).
        y_pred: Predicted class indices, shape (segment_count,).
        class_count: The number of classes.
        groups: Each segment's group index, from 0 without gaps, shape (segment_count,).
        seed: The seed of the bootstrap.

    Returns:
        The lower and upper bound as fractions, by metric name.
    """
    matrices = compute_group_confusions(y_true, y_pred, class_count, groups)
    scores = compute_summary_metrics(matrices.sum(axis=0))
    resampled_scores = compute_summary_metrics(_bootstrap_confusions(matrices, seed))
    degrees_of_freedom = max(len(matrices) - 1, 1)
    variance_factor = (len(matrices) / degrees_of_freedom) * (
        special.stdtrit(degrees_of_freedom, _UPPER_QUANTILE) / _NORMAL_QUANTILE
    ) ** 2
    # Kish's effective size of a mean over classes, in which a rare class's segments weigh more.
    class_sizes = np.unique(y_true, return_counts=True)[1]
    balanced_size = len(class_sizes) ** 2 / (1 / class_sizes).sum()
    max_sizes = {"uar": balanced_size, "accuracy": len(y_true), "macro_f1": balanced_size}
    intervals = {}
    for name, sample_size in max_sizes.items():
        score, variance = float(scores[name]), variance_factor * resampled_scores[name].var()
        if 0 < score * (1 - score) < variance * sample_size:
            sample_size = score * (1 - score) / variance
        intervals[name] = _compute_wilson_interval(score, float(sample_size))
    return intervals


def compare_paired_uar(
    y_true: Array, y_pred: Array, y_baseline: Array, groups: Array, seed: int
) -> dict[str, Any]:
    """Compare the UAR of two predictions of the same segments.

    The two-sided test swaps the predictions within groups: in every way for up to 14 groups, and
    in 20,000 random ways above. The interval holds every gain that this test does not reject, so
    it excludes 0 exactly if the p-value is under `SIGNIFICANCE_LEVEL`. With under six groups the
    test rejects nothing, and the interval is [-1, 1].

    Args:
        y_true: True class indices, shape (segment_count,).
        y_pred: Predicted class indices, shape (segment_count,).
        y_baseline: The baseline's class indices, shape (segment_count,).
        groups: Each segment's group index, from 0 without gaps, shape (segment_count,).
        seed: The seed of the random permutations.

    Returns:
        The gain over the baseline as `uar`, its 95% `interval`, and `p_value`.
    """
    present_classes, class_indices = np.unique(y_true, return_inverse=True)
    shape = groups.max() + 1, len(present_classes)
    cells = np.ravel_multi_index((groups, class_indices), shape)
    correctness_gain = (y_pred == y_true).astype(int) - (y_baseline == y_true)
    segment_counts = np.bincount(cells, minlength=np.prod(shape)).reshape(shape)
    gain_sums = np.bincount(cells, correctness_gain, minlength=np.prod(shape)).reshape(shape)
    contributions, weights = (
        (sums / segment_counts.sum(axis=0)).mean(axis=1) for sums in (gain_sums, segment_counts)
    )
    gain = float(contributions.sum())

    lower_bounds, upper_bounds = _compute_permutation_bounds(contributions, weights, seed)
    p_value = float(np.mean((lower_bounds <= 0) & (upper_bounds >= 0)))
    rank = math.ceil(SIGNIFICANCE_LEVEL * len(lower_bounds))
    lower, upper = np.sort(lower_bounds)[rank - 1], np.sort(upper_bounds)[-rank]
    # Groups with equal gains give a single point. The margin is the exact binomial bound on the
    # rate of an outcome that no segment had; it is not applied where it would cross 0.
    margin = 1 - (SIGNIFICANCE_LEVEL / 2) ** (1 / len(y_true))
    if not lower > 0 >= gain - margin:
        lower = min(lower, gain - margin)
    if not upper < 0 <= gain + margin:
        upper = max(upper, gain + margin)
    return {"uar": gain, "interval": np.clip([lower, upper], -1, 1).tolist(), "p_value": p_value}


def _compute_wilson_interval(proportion: float, sample_size: float) -> list[float]:
    ratio = _NORMAL_QUANTILE**2 / sample_size
    centre = (proportion + ratio / 2) / (1 + ratio)
    radius = math.sqrt(ratio * proportion * (1 - proportion) + ratio**2 / 4) / (1 + ratio)
    # The inner limits only remove rounding error at proportions of 0 and 1.
    return [max(min(centre - radius, proportion), 0.0), min(max(centre + radius, proportion), 1.0)]


def _compute_permutation_bounds(
    contributions: Array, weights: Array, seed: int
) -> tuple[Array, Array]:
    """Return, for each permutation, the hypothetical gains at which it is as extreme as the data.

    Under a gain d, the test flips the signs of `contributions - d * weights`. The flipped sum is
    at least as large in magnitude exactly if d lies between the mean gain of the flipped groups
    and that of the others.
    """
    rows = np.column_stack([contributions, weights, np.ones(len(weights))])
    if len(rows) <= _MAX_EXACT_GROUP_COUNT:
        flipped_sums = (np.arange(2 ** len(rows))[:, None] >> np.arange(len(rows)) & 1) @ rows
    else:
        rng = np.random.default_rng(seed)
        # Row 0 stays the identity permutation. Equal groups are drawn together, for speed.
        flipped_sums = np.zeros((_PERMUTATION_COUNT + 1, 3))
        for row, count in zip(*np.unique(rows, axis=0, return_counts=True), strict=True):
            flipped_sums[1:] += rng.binomial(count, 0.5, (_PERMUTATION_COUNT, 1)) * row
    sums = np.stack([flipped_sums, rows.sum(axis=0) - flipped_sums])
    is_trivial = (sums[..., 2] == 0).any(axis=0)
    means = (sums[..., 0].round(12) / np.where(is_trivial, 1, sums[..., 1])).round(12)
    return np.where(is_trivial, -1, means.min(axis=0)), np.where(is_trivial, 1, means.max(axis=0))


def _bootstrap_confusions(matrices: Array, seed: int) -> Array:
    """Equal matrices are drawn together, so that 200,000 segments with no speaker cost little."""
    unique_rows, counts = np.unique(matrices.reshape(len(matrices), -1), axis=0, return_counts=True)
    rng = np.random.default_rng(seed)
    sums = [
        rng.multinomial(len(matrices), counts / len(matrices), RESAMPLE_COUNT // 10)
        @ unique_rows.astype(float)
        for _ in range(10)
    ]
    return np.concatenate(sums).reshape(-1, *matrices.shape[1:])
