"""Expectation-maximisation for the mixture in one subspace, and the fit's evidence."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from crossemo.core.types import Array
from crossemo.methods.mixture.speakers import Assignment, SpeakerClassPrior

#: The upper bound on the target's effective sample size. Real classes are not Gaussian, and
#: without a bound that misfit would dominate every prior.
MAX_EFFECTIVE_CORPUS_ROWS = 100.0
#: The variance of the corpus offset, to which the target's measured distance is added.
CORPUS_OFFSET_VARIANCE = 0.3
#: The variance of a class's own deviation, and of the mean of a class that the source lacks.
CLASS_DEVIATION_VARIANCE, NEW_CLASS_VARIANCE = 0.05, 3.0
#: The median and the log standard deviation of the factor on the source's class separation.
GAIN_PRIOR_MEDIAN, GAIN_PRIOR_LOG_STD = 0.8, 0.35
#: The expected variance of rows, and that prior's weight in rows.
NOISE_PRIOR_VARIANCE, NOISE_PRIOR_ROWS = 1.0, 40.0
#: The Dirichlet parameter of a free class mix.
CONCENTRATION = 1.0
#: Predictions discount an estimated mix by this power, so that its errors cannot erase a class.
MIX_DISCOUNT = 0.5
#: The prior fraction of speakers with their own class mix, and that prior's weight in speakers.
SPEAKER_MIX_PRIOR, SPEAKER_MIX_PRIOR_COUNT = 0.3, 2.0

_GAIN_GRID = np.geomspace(0.1, 3, 50)


@dataclass(frozen=True)
class MixtureFit:
    """A fitted mixture. A row's logits are `x @ weights + bias[its group]`."""

    assignment: Assignment
    weights: Array
    bias: Array
    #: The log Bayes factor against the null hypothesis, a single Gaussian.
    evidence: float


class HierarchicalMixture:
    """Row = gain * source class mean + corpus offset + class deviation + speaker offset + noise.

    Coordinates are those of a subspace in which held-out source rows have unit variance. All the
    effects are Gaussian with covariances proportional to that of the noise.

    Args:
        means: The source's class means, shape (classes, rank).
        new_class_mask: The classes that the source lacks, shape (classes,).
        distance: The mean square of the target's mean over all whitened dimensions.
        class_prior: The prior over the speakers' class mixes.
    """

    def __init__(
        self, means: Array, new_class_mask: Array, distance: float, class_prior: SpeakerClassPrior
    ) -> None:
        self.means = means
        self.class_prior = class_prior
        self.offset_variance = CORPUS_OFFSET_VARIANCE + distance
        self.prior = self.offset_variance + np.diag(
            np.where(new_class_mask, NEW_CLASS_VARIANCE, CLASS_DEVIATION_VARIANCE)
        )
        self.precision = np.linalg.inv(self.prior)
        self.tempering = MAX_EFFECTIVE_CORPUS_ROWS / (
            MAX_EFFECTIVE_CORPUS_ROWS + len(class_prior.speakers.index)
        )

    def fit(
        self, x: Array, start: Array | Assignment, mix: Array | None, step_count: int
    ) -> MixtureFit:
        """Run expectation-maximisation.

        Args:
            x: The rows' coordinates, shape (rows, rank).
            start: Class probabilities of shape (rows, classes), or an earlier fit's assignment.
            mix: The class proportions, shape (classes,). If None, they are estimated.
            step_count: The number of iterations, at least 1.

        Returns:
            The fit after the last iteration.
        """
        speakers, tempering = self.class_prior.speakers, self.tempering
        row_count, rank = x.shape
        source = np.pad(self.means, [(0, 0), (0, rank - self.means.shape[1])])
        prior_term = self.precision @ source
        centred = speakers.subtract_offsets(x)
        scatter = NOISE_PRIOR_ROWS * NOISE_PRIOR_VARIANCE * np.eye(rank) + tempering * x.T @ centred
        degrees_of_freedom = NOISE_PRIOR_ROWS + tempering * row_count
        noise_precision = np.eye(rank) / NOISE_PRIOR_VARIANCE
        if isinstance(start, Assignment):
            probabilities, confounded_counts, own_mix_count = (
                start.probabilities,
                start.confounded_counts,
                start.own_mix_count,
            )
        else:
            totals = speakers.sum_rows(start)
            probabilities, confounded_counts = (
                start,
                totals.T @ (totals * speakers.shrinkage[:, None]),
            )
            own_mix_count = SPEAKER_MIX_PRIOR * speakers.speaker_count

        for _ in range(step_count):
            counts = probabilities.sum(axis=0)
            information = tempering * (np.diag(counts) - confounded_counts)
            covariance = np.linalg.inv(self.precision + information)
            sums = tempering * probabilities.T @ centred
            curvature = ((source - covariance @ prior_term) * (prior_term @ noise_precision)).sum()
            gain = _estimate_gain(
                (covariance @ sums * (prior_term @ noise_precision)).sum(), curvature
            )
            sums += gain * prior_term
            means = covariance @ sums
            noise_precision = degrees_of_freedom * np.linalg.inv(
                scatter + gain**2 * source.T @ prior_term - means.T @ sums
            )
            whitening = np.linalg.cholesky(noise_precision)
            proportions = tempering * counts + CONCENTRATION if mix is None else mix
            proportions = proportions / proportions.sum()
            own_mix_probability = (own_mix_count + SPEAKER_MIX_PRIOR * SPEAKER_MIX_PRIOR_COUNT) / (
                speakers.speaker_count + SPEAKER_MIX_PRIOR_COUNT
            )
            assignment = self.class_prior.assign_classes(
                x @ whitening, means @ whitening, proportions, own_mix_probability
            )
            probabilities, confounded_counts, own_mix_count = (
                assignment.probabilities,
                assignment.confounded_counts,
                assignment.own_mix_count,
            )

        # Laplace's approximation: the fit, the priors at the fit, and the volume around it.
        deviation = (means - gain * source) @ whitening
        evidence = (
            tempering * assignment.log_likelihood
            + degrees_of_freedom * np.log(whitening.diagonal()).sum()
            + degrees_of_freedom * rank * (1 - np.log(degrees_of_freedom)) / 2
            - NOISE_PRIOR_ROWS * NOISE_PRIOR_VARIANCE * noise_precision.trace() / 2
            - (self.precision @ deviation * deviation).sum() / 2
            - rank * np.linalg.slogdet(np.eye(len(means)) + self.prior @ information)[1] / 2
            - (np.log(gain / GAIN_PRIOR_MEDIAN) / GAIN_PRIOR_LOG_STD) ** 2 / 2
            - np.log1p(curvature * (gain * GAIN_PRIOR_LOG_STD) ** 2) / 2
            - (_compute_mix_penalty(tempering * counts, proportions) if mix is None else 0)
            - self._compute_null_evidence(centred, scatter, degrees_of_freedom)
        )
        weights = noise_precision @ means.T
        bias = assignment.bias - 0.5 * (means * weights.T).sum(axis=1)
        if mix is None:
            bias -= MIX_DISCOUNT * np.log(proportions)
        return MixtureFit(assignment, weights, bias, float(evidence))

    def _compute_null_evidence(
        self, centred: Array, scatter: Array, degrees_of_freedom: float
    ) -> float:
        """Return the log evidence of a single Gaussian whose mean has the prior of a class mean."""
        speakers = self.class_prior.speakers
        mean_variance = (
            self.offset_variance
            + CLASS_DEVIATION_VARIANCE
            + GAIN_PRIOR_MEDIAN**2 * (self.means**2).mean()
        )
        information = self.tempering * (len(centred) - speakers.sizes**2 @ speakers.shrinkage)
        total = self.tempering * centred.sum(axis=0)
        residual_scatter = scatter - np.outer(total, total) / (1 / mean_variance + information)
        volume = len(total) * np.log1p(mean_variance * information)
        label_penalty = self.tempering * self.class_prior.labelled_count * np.log(len(self.means))
        return (
            -(volume + degrees_of_freedom * np.linalg.slogdet(residual_scatter)[1]) / 2
            - label_penalty
        )


def _estimate_gain(slope: float, curvature: float) -> float:
    """Return the posterior mean of the gain, given its quadratic log likelihood."""
    log_posterior = (
        slope * _GAIN_GRID
        - (
            curvature * _GAIN_GRID**2
            + (np.log(_GAIN_GRID / GAIN_PRIOR_MEDIAN) / GAIN_PRIOR_LOG_STD) ** 2
        )
        / 2
    )
    weight = np.exp(log_posterior - log_posterior.max())
    return weight @ _GAIN_GRID / weight.sum()


def _compute_mix_penalty(counts: Array, proportions: Array) -> float:
    """Return how far the likelihood at the fitted mix exceeds its mean under the prior."""
    prior = CONCENTRATION * len(counts)
    marginal = (gammaln(counts + CONCENTRATION) - gammaln(CONCENTRATION)).sum()
    return counts @ np.log(proportions) - marginal - gammaln(prior) + gammaln(prior + counts.sum())
