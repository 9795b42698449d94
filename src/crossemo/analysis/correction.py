"""Shares corrected for classifier error with a random sample of true labels.

This is prediction-powered inference (Angelopoulos et al. 2023) with a tuned weight on the
predictions. Each cell's corrected share is unbiased whatever errors the classifier makes for that
participant, so the same participant-level tests apply to it.
"""

from dataclasses import dataclass, replace

import numpy as np

from crossemo.analysis.cells import StudyData
from crossemo.analysis.design import Term
from crossemo.analysis.estimation import Estimates, estimate_term
from crossemo.core.types import Array

#: With fewer true labels, the variance of the classifier's errors cannot be estimated.
MIN_TRUTH_COUNT = 20


@dataclass(frozen=True, eq=False)
class Correction:
    """Corrected shares, and what their sampling variance follows from.

    Attributes:
        shares: Shape (cell_count, label_count). One cell's may lie outside 0 to 1.
        calibrated_shares: The same without each cell's own residuals.
        residual_variance: Of one segment's error, of shape (label_count,).
        squared_weights: The sum of squared time shares over each cell's model-labelled segments.
        sample_count: The number of true labels.
        population_count: The number of model-labelled segments that they were drawn from.
    """

    shares: Array
    calibrated_shares: Array
    residual_variance: Array
    squared_weights: Array
    sample_count: int
    population_count: int


def correct_shares(data: StudyData) -> Correction:
    """Return each cell's predicted shares plus an estimate of their error.

    Args:
        data: Segments whose `truth` is a simple random sample of those that the model labelled.
            A true label outside `data.labels` counts for none of them.
    """
    assert data.truth is not None
    is_model = ~data.is_human
    is_sampled = is_model & (data.truth != "")
    sample_count, population_count = int(is_sampled.sum()), int(is_model.sum())
    true_values = np.equal.outer(data.truth[is_sampled], data.labels).astype(float)
    sampled = data.probabilities[is_sampled]

    # One slope for all labels keeps the shares' sum at 1. It is 0 for a useless classifier.
    centred = sampled - sampled.mean(axis=0)
    slope = np.clip((centred * true_values).sum() / max((centred**2).sum(), 1e-12), 0, 1)
    intercept = np.average(true_values - slope * sampled, axis=0, weights=data.weights[is_sampled])
    calibrated = np.where(
        is_model[:, None],
        intercept + slope * data.probabilities,
        np.equal.outer(data.prediction, data.labels),
    )
    residuals = np.zeros_like(calibrated)
    residuals[is_sampled] = true_values - calibrated[is_sampled]
    return Correction(
        data.compute_cell_means(calibrated + residuals * population_count / sample_count),
        data.compute_cell_means(calibrated),
        # One pseudo-error keeps the variance above 0 for a label that the sample lacks.
        ((residuals**2).sum(axis=0) + 1) / sample_count,
        np.bincount(data.cell_index, is_model * data.weights**2),
        sample_count,
        population_count,
    )


def estimate_corrected_term(term: Term, correction: Correction) -> tuple[Estimates, Array]:
    """Estimate a term on corrected shares, with the variance of participants and of the sample.

    Args:
        term: The comparison.
        correction: The result of `correct_shares`.

    Returns:
        The estimates for each label, and the number of further true labels that would halve each
        interval, of shape (label_count,). That is infinity where the variation between
        participants alone is more than half of the interval.
    """
    estimates = estimate_term(term, correction.shares)
    unit_variance = (
        estimates.cell_weights**2 @ correction.squared_weights * correction.residual_variance
    )
    population_count, sample_count = correction.population_count, correction.sample_count
    sampling_variance = unit_variance * (population_count / sample_count - 1)
    # The scores' own spread holds both variances, but misses errors that a small sample lacks.
    floor = estimate_term(term, correction.calibrated_shares).standard_error ** 2
    variance = np.maximum(estimates.standard_error**2, floor + sampling_variance)

    allowed_variance = variance / 4 - (variance - sampling_variance)
    with np.errstate(divide="ignore", invalid="ignore"):
        needed_count = population_count / (1 + allowed_variance / unit_variance)
    further_count = np.where(allowed_variance <= 0, np.inf, np.ceil(needed_count - sample_count))
    return replace(estimates, standard_error=np.sqrt(variance)), further_count
