"""The hypothesis that a target is ordinary conversation: its bulk is the speakers' baseline."""

import numpy as np
from scipy.special import expit, softmax

from crossemo.core.types import Array
from crossemo.methods.arrays import list_row_blocks
from crossemo.methods.gaussian import compute_whitening_matrix
from crossemo.methods.mixture.inference import Hypothesis, Posterior
from crossemo.methods.mixture.speakers import SpeakerGroups

#: The share of the source's class separation that emotions in conversation are expected to keep.
GAIN = 0.55
#: How many rows of a class that expectation is worth.
GAIN_ROW_COUNT = 5.0
#: The prior of the baseline class. It is under its expected share, which protects rare classes.
BASELINE_PRIOR = 0.45
#: The variance of speakers' baselines divided by that of rows. It bounds how much of a speaker's
#: lasting emotion can be taken for their voice.
SPEAKER_VARIANCE_RATIO = 0.3
#: How many target rows the source's covariance is worth, and the most that the target is worth.
COVARIANCE_ROW_COUNT, MAX_TARGET_ROW_COUNT = 200.0, 3000.0
#: How many labelled rows a class's mean is worth: from the source, and for a class that it lacks.
MEAN_ROW_COUNT, NEW_MEAN_ROW_COUNT = 100.0, 10.0
#: The least variance of the baseline, as a share of the source's within-class variance.
MIN_VARIANCE = 0.25
LOGIT_SCALE = 0.8
#: The estimated share of the baseline class at which a target is as likely to be conversation as
#: not, and the change in that share that multiplies the odds by e.
SHARE_THRESHOLD, SHARE_SCALE = 0.68, 0.025
#: How many labels that estimate is worth. People label the rows that a model gets wrong, so a few
#: labels say little about the rest.
SHARE_ROW_COUNT = 150.0
#: A hypothesis with less weight than this is not fitted.
MIN_WEIGHT = 0.01
_ROUND_COUNT, _STEP_COUNT = 3, 4


def weigh_baseline(
    posterior: Posterior, baseline: int, is_baseline_label: Array, unadapted_share: float
) -> float:
    """Return the weight, from 0 to 1, of the hypothesis that the target is conversation.

    It is high if the target does not have equal classes, and its bulk is the baseline class.

    Args:
        posterior: The other hypotheses, fitted without labels.
        baseline: The index of the baseline class in them.
        is_baseline_label: Whether each labelled row has the baseline class.
        unadapted_share: The share of rows that a classifier which knows ordinary speech gives the
            baseline class, or 0 if there is no such classifier.
    """
    if posterior.evidence_weights is None:
        return 0.0
    uniform_weight, free_weight = posterior.evidence_weights
    free_share = posterior.hypotheses[1].probabilities[:, baseline].mean()
    share = max(unadapted_share, free_share * free_weight / max(1 - uniform_weight, 1e-9))
    share = (SHARE_ROW_COUNT * share + is_baseline_label.sum()) / (
        SHARE_ROW_COUNT + len(is_baseline_label)
    )
    return float((1 - uniform_weight) * expit((share - SHARE_THRESHOLD) / SHARE_SCALE))


def fit_baseline(
    Z: Array, contrasts: Array, baseline: int, labels: Array, speakers: SpeakerGroups, noise: float
) -> Hypothesis:
    """Classify rows by how they depart from the target's bulk and from their speaker's.

    The baseline is the mean of the rows, each weighted by its probability of being there, so
    emotional rows move neither the corpus's baseline nor their speaker's. The baseline's own
    covariance then shows which directions are nuisances in this target.

    Args:
        Z: Whitened float32 rows, shape (rows, dimensions).
        contrasts: Each source class's mean less the baseline class's, shape (classes, dimensions).
            Those of the baseline class and of new classes are zero.
        baseline: The index of the baseline class.
        labels: Class indices, shape (rows,), with -1 where unknown.
        speakers: The rows' groups.
        noise: The within-class variance of held-out source speakers.
    """
    is_allowed = (labels[:, None] < 0) | (labels[:, None] == np.arange(len(contrasts)))
    log_prior = np.log(_compute_prior(contrasts, baseline, labels))
    membership = is_allowed[:, baseline] + 1e-9
    gains = np.ones(len(contrasts))
    for round_index in range(_ROUND_COUNT):
        centre = (membership / membership.sum()).astype(np.float32) @ Z
        means = _estimate_means(Z, centre, contrasts, baseline, labels)
        weights, scores = _compute_discriminant(Z, centre, means, membership * (round_index > 0))
        gram = means @ weights
        precision, rank = np.linalg.pinv(gram, 1e-5, True), np.linalg.matrix_rank(gram, rtol=1e-5)
        # Whitening shrinks the source's variance along the contrasts as it shrinks the contrasts.
        min_variance = MIN_VARIANCE * noise * gram.trace() / max((means**2).sum(), 1e-12)
        for step in range(_STEP_COUNT):
            # Speakers' offsets start only once the rows that are far from the bulk are known.
            offsets, residuals = _subtract_offsets(
                scores,
                membership,
                speakers,
                SPEAKER_VARIANCE_RATIO if round_index or step else 1e-9,
            )
            squares = (residuals @ precision * residuals).sum(axis=1)
            variance = max(
                membership @ squares / membership.sum() / max(rank, 1), min_variance, 1e-9
            )
            bias = log_prior - gains**2 * gram.diagonal() / 2 / variance
            logits = gains * residuals / variance + bias
            probabilities = softmax(np.where(is_allowed, logits, -np.inf), axis=1)
            membership = probabilities[:, baseline] + 1e-9
            # Labelled rows are often the faint ones that the model missed, so they are left out.
            # A new class has no source strength to grow to.
            unlabelled = probabilities * np.outer(labels < 0, contrasts.any(axis=1))
            used_gains, gains = gains, _estimate_gains(residuals, unlabelled, gram.diagonal())
    return Hypothesis(
        weights=LOGIT_SCALE * used_gains * weights / variance,
        bias=LOGIT_SCALE * (bias - used_gains * (offsets + centre @ weights) / variance),
        # The prior understates the baseline on purpose, so only the labels estimate the mix.
        probabilities=np.eye(len(contrasts))[probabilities.argmax(axis=1)],
    )


def _compute_prior(contrasts: Array, baseline: int, labels: Array) -> Array:
    """Return the class priors. That of a class which the source lacks grows with its labels."""
    is_in_source = contrasts.any(axis=1)
    counts = np.bincount(labels[labels >= 0], minlength=len(contrasts))
    weights = np.where(is_in_source, 1, np.minimum(counts / NEW_MEAN_ROW_COUNT, 1) ** 2)
    prior = (1 - BASELINE_PRIOR) * weights / max(int(is_in_source.sum()), 1) + 1e-12
    prior[baseline] = BASELINE_PRIOR
    return np.asarray(prior)


def _estimate_gains(residuals: Array, probabilities: Array, squared_norms: Array) -> Array:
    """Return how many times stronger than expected each class is, up to its source strength."""
    sums = (probabilities * residuals).sum(axis=0) / np.maximum(squared_norms, 1e-12)
    gains = (sums + GAIN_ROW_COUNT) / (probabilities.sum(axis=0) + GAIN_ROW_COUNT)
    return np.asarray(np.clip(gains, 1, 1 / GAIN))


def _estimate_means(
    Z: Array, centre: Array, contrasts: Array, baseline: int, labels: Array
) -> Array:
    """Return each class's expected departure from the baseline, moved towards its labelled rows."""
    means = GAIN * contrasts
    for label in np.setdiff1d(labels, [-1, baseline]):
        residuals = Z[labels == label] - centre
        prior = MEAN_ROW_COUNT if contrasts[label].any() else NEW_MEAN_ROW_COUNT
        means[label] = (prior * means[label] + residuals.sum(axis=0)) / (prior + len(residuals))
    return means


def _compute_discriminant(
    Z: Array, centre: Array, means: Array, membership: Array
) -> tuple[Array, Array]:
    """Return discriminant weights under the baseline's covariance, and leave-one-out scores."""
    if not membership.any():
        return means.T, Z @ means.T.astype(np.float32) - centre @ means.T
    roots = np.sqrt(membership, dtype=np.float32)[:, None]
    scatter = np.zeros((Z.shape[1], Z.shape[1]))
    for block in list_row_blocks(len(Z)):
        weighted = (Z[block] - centre) * roots[block]
        scatter += weighted.T @ weighted
    ridge = COVARIANCE_ROW_COUNT * (1 + len(Z) / MAX_TARGET_ROW_COUNT)
    basis = compute_whitening_matrix(scatter, ridge)
    whitened_means = ridge * (means @ basis).T
    scores = np.empty((len(Z), len(means)))
    for block in list_row_blocks(len(Z)):
        whitened = (Z[block] - centre) @ basis
        leverage = membership[block] * np.einsum("ij,ij->i", whitened, whitened)
        scores[block] = whitened @ whitened_means / np.maximum(1 - leverage, 1e-3)[:, None]
    return basis @ whitened_means, scores


def _subtract_offsets(
    scores: Array, membership: Array, speakers: SpeakerGroups, variance_ratio: float
) -> tuple[Array, Array]:
    """Return each group's baseline, and the scores less a baseline that excludes their own row."""
    centre = membership @ scores / membership.sum()
    weighted = (scores - centre) * membership[:, None]
    sums = speakers.sum_rows(weighted)
    counts = speakers.sum_rows(membership[:, None]) + 1 / variance_ratio
    counts[-1] = np.inf  # Rows of unknown speakers share no offset.
    others = (sums[speakers.index] - weighted) / (counts[speakers.index] - membership[:, None])
    return centre + sums / counts, scores - centre - others
