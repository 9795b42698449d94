"""Rows grouped by speaker, and the posterior over each speaker's offset and class mix."""

from dataclasses import dataclass
from functools import reduce
from itertools import combinations_with_replacement

import numpy as np
from scipy import sparse

from crossemo.core.types import Array
from crossemo.methods.arrays import sum_by_group

#: The speaker variance along the class axes, relative to that along an average axis.
CLASS_AXIS_VARIANCE_FACTOR = 2.0
#: The prior ratio of speaker variance to row variance, and that prior's weight in speakers. It is
#: also the upper bound: a larger offset could absorb the class of a speaker who has only one.
SPEAKER_VARIANCE_RATIO, VARIANCE_RATIO_PRIOR_SPEAKERS = 0.25, 2.0
#: The upper bound on the effective sample size of one speaker's rows.
MAX_EFFECTIVE_SPEAKER_ROWS = 30.0
#: For a speaker with their own class mix, the fraction of rows that still follow the corpus's.
CORPUS_MIX_FRACTION = 0.1
#: An own mix is two classes drawn from the corpus's. With this probability the first is repeated.
SINGLE_CLASS_PROBABILITY = 0.2
#: The factor on an inexpressive speaker's class separation, and the prior of such a speaker.
ATTENUATION, ATTENUATED_SPEAKER_PRIOR = 0.5, 0.15
#: With more classes than this, a speaker's own mix is a single class and never a pair.
MAX_PAIRED_CLASS_COUNT = 12


class SpeakerGroups:
    """Rows grouped by speaker. The last group holds the rows of unknown speakers.

    Args:
        index: Each row's group, shape (rows,).
        speaker_count: The number of known speakers, which is one less than that of groups.
        variance_ratio: The variance of speaker offsets divided by that of rows.
    """

    def __init__(self, index: Array, speaker_count: int, variance_ratio: float) -> None:
        self.variance_ratio = variance_ratio
        self.index = index
        self.speaker_count = speaker_count
        self.sizes = np.bincount(index, minlength=speaker_count + 1).astype(np.float64)
        #: The factor from a group's summed residuals to its offset. It is 0 for unknown speakers.
        self.shrinkage = 1 / (self.sizes + 1 / variance_ratio)
        self.shrinkage[-1] = 0

    def sum_rows(self, values: Array) -> Array:
        """Sum `values` of shape (rows, columns) by group, giving shape (groups, columns)."""
        return sum_by_group(values, self.index, len(self.sizes))

    def compute_offsets(self, residuals: Array) -> Array:
        """Return the posterior mean offsets (groups, columns) of `residuals` (rows, columns)."""
        return self.sum_rows(residuals) * self.shrinkage[:, None].astype(residuals.dtype)

    def subtract_offsets(self, values: Array) -> Array:
        """Return `values` of shape (rows, columns) less the offset of each row's group."""
        return values - self.compute_offsets(values)[self.index]


def estimate_speaker_variance_ratio(Z: Array, index: Array, speaker_count: int) -> float:
    """Estimate the variance of speaker offsets divided by that of rows, by analysis of variance.

    It uses every whitened dimension. The classes occupy few, so class mixes barely affect it.

    Args:
        Z: Whitened rows, shape (rows, dimensions).
        index: Each row's speaker, shape (rows,), or `speaker_count` where unknown.
        speaker_count: The number of known speakers.

    Returns:
        A ratio from 0.05 to `SPEAKER_VARIANCE_RATIO`.
    """
    sizes = np.bincount(index, minlength=speaker_count + 1)[:speaker_count]
    row_count = int(sizes.sum())
    if not 1 < speaker_count < row_count:
        return SPEAKER_VARIANCE_RATIO
    sums = sum_by_group(Z, index, speaker_count + 1)[:speaker_count].astype(np.float64)
    explained = ((sums**2).sum(axis=1) / sizes).sum()
    total = np.einsum("ij,ij->i", Z, Z)[index < speaker_count].sum(dtype=np.float64)
    within = max(total - explained, 0) / (row_count - speaker_count) + 1e-9
    between = (explained - (sums.sum(axis=0) ** 2).sum() / row_count) / (speaker_count - 1)
    estimate = (
        CLASS_AXIS_VARIANCE_FACTOR
        * (between / within - 1)
        * (speaker_count - 1)
        / (row_count - sizes @ sizes / row_count)
    )
    weight = min(speaker_count - 1, row_count - speaker_count)
    return float(
        (
            weight * np.clip(estimate, 0.05, SPEAKER_VARIANCE_RATIO)
            + VARIANCE_RATIO_PRIOR_SPEAKERS * SPEAKER_VARIANCE_RATIO
        )
        / (weight + VARIANCE_RATIO_PRIOR_SPEAKERS)
    )


@dataclass(frozen=True)
class Assignment:
    """The posterior over the rows' classes, marginalised over speakers' offsets and mixes."""

    #: Class probabilities, (rows, classes).
    probabilities: Array
    #: What a group adds to the class scores of its rows, (groups, classes).
    bias: Array
    #: The part of the class counts that speaker offsets can explain away, (classes, classes).
    confounded_counts: Array
    #: The expected number of speakers with their own class mix.
    own_mix_count: float
    log_likelihood: float


class SpeakerClassPrior:
    """Each speaker follows the corpus's class mix, or has one or two dominant classes.

    Each candidate mix implies its own offset, so the sum over candidates is exact and has no local
    optimum in which the offset absorbs a speaker's dominant class.

    Args:
        speakers: The rows' groups.
        allowed_mask: Shape (rows, classes), false where a label excludes a class.
    """

    def __init__(self, speakers: SpeakerGroups, allowed_mask: Array) -> None:
        self.speakers = speakers
        self.log_allowed = np.where(allowed_mask, 0.0, -np.inf)
        self.labelled_count = int((~allowed_mask).any(axis=1).sum())
        class_count = allowed_mask.shape[1]
        pairs = (
            list(combinations_with_replacement(range(class_count), 2))
            if speakers.speaker_count
            else []
        )
        pairs = [
            (first, second)
            for first, second in pairs
            if first == second or class_count <= MAX_PAIRED_CLASS_COUNT
        ]
        self.pairs = np.eye(class_count)[np.array(pairs, int).reshape(-1, 2)].sum(axis=1)
        self.by_class = self._build_block_matrix(class_count)
        self.by_mix = self._build_block_matrix(len(pairs) + 1)

    def _build_block_matrix(self, width: int) -> sparse.csr_array:
        """Return a matrix in which each row fills the `width` columns of its own group."""
        index, group_count = self.speakers.index, len(self.speakers.sizes)
        columns = (index[:, None] * width + np.arange(width)).ravel()
        return sparse.csr_array(
            (np.ones(len(columns)), columns, np.arange(len(index) + 1) * width),
            shape=(len(index), group_count * width),
        )

    def assign_classes(
        self, x: Array, means: Array, mix: Array, own_mix_probability: float
    ) -> Assignment:
        """Run the E step, in coordinates where the noise is white.

        Args:
            x: The rows, shape (rows, dimensions).
            means: The class means, shape (classes, dimensions).
            mix: The corpus's class proportions, shape (classes,).
            own_mix_probability: The prior probability that a speaker has their own mix.

        Returns:
            The posterior over the rows' classes.
        """
        speakers, class_count = self.speakers, len(means)
        sizes, shrinkage = speakers.sizes[:, None], speakers.shrinkage[:, None, None]
        mixes = np.vstack(
            [mix, (1 - CORPUS_MIX_FRACTION) * self.pairs / 2 + CORPUS_MIX_FRACTION * mix]
        )
        pair_prior = (
            (1 - SINGLE_CLASS_PROBABILITY)
            * (self.pairs > 0).sum(axis=1)
            * np.exp(self.pairs @ np.log(mix))
        )
        pair_prior += SINGLE_CLASS_PROBABILITY * (self.pairs == 2) @ mix
        log_prior = np.log(
            np.r_[1 - own_mix_probability, own_mix_probability * pair_prior / pair_prior.sum()]
        )

        # Axes are (group, candidate mix, class or coordinate).
        total = speakers.sum_rows(x)[:, None]
        offset = shrinkage * (total - sizes[:, None] * (mixes @ means))
        tilt = np.log(mixes) - _multiply_last_axis(offset, means.T)
        max_log_tilt = reduce(np.maximum, np.moveaxis(tilt, 2, 0))
        tilt -= max_log_tilt[..., None]
        np.exp(np.maximum(tilt, -300, out=tilt), out=tilt)
        scores = x @ means.T - 0.5 * (means**2).sum(axis=1) + self.log_allowed
        max_scores = scores.max(axis=1)
        likelihood = np.exp(scores - max_scores[:, None])
        self.by_class.data[:] = likelihood.ravel()
        density = self.by_class @ tilt.swapaxes(1, 2).reshape(-1, len(mixes))
        counts = (self.by_class.T @ (1 / density)).reshape(len(sizes), class_count, -1)
        counts = tilt * counts.swapaxes(1, 2)
        log_density = speakers.sum_rows(np.log(density))

        # The class counts under a mix imply a refined offset, whose gain has a closed form.
        refined_offset = shrinkage * (total - _multiply_last_axis(counts, means))
        cost = np.einsum("gmd,gmd->gm", refined_offset, 2 * offset - refined_offset)
        cost *= (sizes + 1 / speakers.variance_ratio) / 2
        gain = np.einsum("gmd,gd->gm", offset, total[:, 0]) - cost
        log_likelihood = log_density + sizes * max_log_tilt + gain
        tempering = MAX_EFFECTIVE_SPEAKER_ROWS / (MAX_EFFECTIVE_SPEAKER_ROWS + sizes)
        joint = tempering * log_likelihood + log_prior
        attenuated = self._compute_attenuated_log_density(
            x, offset[:, 0], means, mix
        ) - speakers.sum_rows(max_scores)
        attenuated += gain[:, 0]
        joint[:, 0] = log_prior[0] + np.logaddexp(
            tempering[:, 0] * log_likelihood[:, 0] + np.log1p(-ATTENUATED_SPEAKER_PRIOR),
            tempering[:, 0] * attenuated + np.log(ATTENUATED_SPEAKER_PRIOR),
        )
        joint[-1, 0], joint[-1, 1:] = tempering[-1, 0] * log_likelihood[-1, 0], -np.inf
        max_joint = joint.max(axis=1, keepdims=True)
        marginal = max_joint + np.log(np.exp(joint - max_joint).sum(axis=1, keepdims=True))
        weight = np.exp(joint - marginal)

        self.by_mix.data[:] = (weight[speakers.index] / density).ravel()
        flat_counts = counts.reshape(-1, class_count)
        # A speaker's typical density approximates a row's, which makes the bias row-wise.
        typical = joint - marginal - log_density / np.maximum(sizes, 1)
        max_typical = typical.max(axis=1, keepdims=True)
        return Assignment(
            probabilities=likelihood * (self.by_mix @ tilt.reshape(-1, class_count)),
            bias=max_typical + np.log(np.einsum("gm,gmc->gc", np.exp(typical - max_typical), tilt)),
            confounded_counts=flat_counts.T
            @ (flat_counts * (weight * shrinkage[:, 0]).reshape(-1, 1)),
            own_mix_count=float(weight[:, 1:].sum()),
            log_likelihood=float(
                (marginal / tempering).sum() + max_scores.sum() - 0.5 * (x**2).sum()
            ),
        )

    def _compute_attenuated_log_density(
        self, x: Array, offsets: Array, means: Array, mix: Array
    ) -> Array:
        """Return each group's summed log density if its speaker has an attenuated class separation.

        Without this candidate, an inexpressive speaker would be explained by a single class.
        """
        means = ATTENUATION * means + (1 - ATTENUATION) * mix @ means
        scores = (x - offsets[self.speakers.index]) @ means.T - 0.5 * (means**2).sum(axis=1)
        scores += self.log_allowed
        max_scores = scores.max(axis=1)
        return self.speakers.sum_rows(
            np.log(np.exp(scores - max_scores[:, None]) @ mix) + max_scores
        )


def _multiply_last_axis(stack: Array, matrix: Array) -> Array:
    """Return `stack @ matrix` as one matrix product, and not a small one for each group."""
    return (stack.reshape(-1, len(matrix)) @ matrix).reshape(*stack.shape[:-1], -1)
