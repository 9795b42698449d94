"""Fit competing hypotheses about the target's class mix, and weight them by their evidence."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

from crossemo.core.types import Array
from crossemo.methods.mixture import expectation_maximisation
from crossemo.methods.mixture.directions import DiscriminantRegression, Subspace
from crossemo.methods.mixture.expectation_maximisation import HierarchicalMixture, MixtureFit
from crossemo.methods.mixture.speakers import Assignment, SpeakerClassPrior, SpeakerGroups

#: EM steps from each initialisation, and rounds of a new subspace with one EM step each.
INITIAL_STEP_COUNT, REFINEMENT_ROUND_COUNT = 6, 12
#: The prior log odds that the target has class structure and is not a single Gaussian.
CLASS_PRIOR_LOG_ODDS = 2.0
#: The prior log odds of a uniform mix against a free one. A room blurs the classes, which the free
#: mix then mistakes for one large class.
UNIFORM_PRIOR_LOG_ODDS = 0.7
#: The weight of the evidence in the source's subspace when choosing between a uniform and a free
#: mix. That subspace separates the classes less, but neither hypothesis was used to fit it.
SOURCE_EVIDENCE_WEIGHT = 0.9
#: Factors on evidence and logits: a model fitted to its own pseudo-labels is overconfident.
EVIDENCE_SCALE, LOGIT_SCALE = 0.45, 0.5
#: The extra weight of a labelled row's prediction error, and the label count that halves it.
LABEL_CORRECTION_WEIGHT, CORRECTION_HALVING_LABEL_COUNT = 2.0, 100.0
#: A target with fewer rows than this, none of them labelled, gets an adaptation weight of 0.
MIN_TARGET_ROWS = 10


@dataclass(frozen=True)
class SourceStatistics:
    """The source's statistics, in whitened coordinates and for the classes of the target."""

    #: Class means that sum to zero, shape (classes, dimensions). Those of new classes are zero.
    centres: Array
    new_class_mask: Array
    gain: float
    noise: float


@dataclass(frozen=True)
class Hypothesis:
    """A linear classifier of whitened rows, with a bias for each group of speakers."""

    weights: Array
    bias: Array
    #: The rows' leave-one-out class probabilities, before `LOGIT_SCALE` is applied.
    probabilities: Array
    #: The log Bayes factors against a single Gaussian, in the source's and the fitted subspace.
    evidence: tuple[float, float] = (0.0, 0.0)
    #: The log likelihood of the labelled rows' classes.
    label_log_likelihood: float = 0.0


@dataclass(frozen=True)
class Posterior:
    """The hypotheses, their posterior weights, and their joint weight against `Unadapted`."""

    hypotheses: list[Hypothesis]
    hypothesis_weights: Array
    adaptation_weight: float
    #: The probability of a uniform and of a free mix, from their evidence alone. The remainder is
    #: that of no class structure. None if the mix is given, or the target is too small.
    evidence_weights: Array | None = None

    def add_hypothesis(self, hypothesis: Hypothesis, weight: float) -> Posterior:
        """Return a posterior in which `hypothesis` has `weight`, and all else shares the rest."""
        weights = np.r_[(1 - weight) * self.adaptation_weight * self.hypothesis_weights, weight]
        total = float(weights.sum())
        return Posterior([*self.hypotheses, hypothesis], weights / total, min(total, 1.0))


def _weigh_mixes(evidence: Array, uniform_log_odds: float = 0) -> Array:
    """Return each hypothesis's weight, given its evidence in the two subspaces (hypotheses, 2)."""
    weighted_evidence = evidence @ [SOURCE_EVIDENCE_WEIGHT, 1 - SOURCE_EVIDENCE_WEIGHT]
    return np.asarray(softmax(EVIDENCE_SCALE * weighted_evidence + [uniform_log_odds, 0]))


def _weigh_class_structure(log_bayes_factors: Array) -> Array:
    """Return each hypothesis's probability against that of a single Gaussian."""
    return np.asarray(expit(EVIDENCE_SCALE * log_bayes_factors + CLASS_PRIOR_LOG_ODDS))


class HypothesisSearch:
    """The inference for one target.

    Args:
        Z: Whitened float32 rows, shape (rows, dimensions). It is overwritten.
        labels: Class indices, shape (rows,), with -1 where unknown.
        speakers: The rows' groups.
        source: The source's statistics.
    """

    def __init__(
        self, Z: Array, labels: Array, speakers: SpeakerGroups, source: SourceStatistics
    ) -> None:
        self.new_class_mask = source.new_class_mask
        self.class_count = len(source.new_class_mask)
        self.labelled_indices = np.flatnonzero(labels >= 0)
        self.one_hot_labels = np.eye(self.class_count)[labels[self.labelled_indices]]
        self.labelled_groups = speakers.index[self.labelled_indices]
        self.allowed_mask = (labels[:, None] < 0) | (labels[:, None] == np.arange(self.class_count))

        rank = min(max(int((~self.new_class_mask).sum()) - 1, 1), Z.shape[1])
        span = np.linalg.svd(source.centres, full_matrices=False)[2][:rank].T / source.noise**0.5
        x = (Z @ span.astype(np.float32)).astype(np.float64)
        self.source_subspace = Subspace(x, span, np.zeros(rank))
        self.means = source.gain * source.centres @ span
        self.regression = DiscriminantRegression(Z, source.centres, speakers)
        distance = float((self.regression.mean**2).mean()) / source.noise
        self.model = HierarchicalMixture(
            self.means,
            self.new_class_mask,
            distance,
            SpeakerClassPrior(speakers, self.allowed_mask),
        )

    def compute_posterior(self, mix: Array | None, unadapted: Array | None) -> Posterior:
        """Fit each hypothesis, and weight it by its evidence.

        Args:
            mix: The class proportions if they are known, shape (classes,).
            unadapted: The unadapted classifier's probabilities, shape (rows, classes). None if it
                lacks a class, and so cannot be the fallback.

        Returns:
            One hypothesis if `mix` is given, or else a uniform and a free mix.
        """
        initialisations = self._list_initialisations()
        if mix is not None:
            return Posterior([self._fit_hypothesis(mix, initialisations)], np.ones(1), 1.0)
        uniform = self._fit_hypothesis(
            np.full(self.class_count, 1 / self.class_count), initialisations[:1]
        )
        hypotheses = [uniform, self._fit_hypothesis(None, initialisations)]
        evidence = np.array([hypothesis.evidence for hypothesis in hypotheses])
        evidence_weights = _weigh_mixes(evidence) * _weigh_class_structure(evidence[:, 1])
        evidence += np.array([[hypothesis.label_log_likelihood] for hypothesis in hypotheses])
        hypothesis_weights = _weigh_mixes(evidence, UNIFORM_PRIOR_LOG_ODDS)
        if unadapted is None:
            return Posterior(hypotheses, hypothesis_weights, 1.0, evidence_weights)
        if len(self.allowed_mask) < MIN_TARGET_ROWS and not len(self.labelled_indices):
            return Posterior(hypotheses, hypothesis_weights, 0.0)
        log_bayes_factors = evidence[:, 1] - self._compute_label_log_likelihood(
            unadapted[self.labelled_indices]
        )
        joint_weights = hypothesis_weights * _weigh_class_structure(log_bayes_factors) + 1e-100
        hypothesis_weights = joint_weights / joint_weights.sum()
        # Where the evidence cannot choose between hypotheses that disagree, weight both down.
        predicted_labels = [hypothesis.probabilities.argmax(axis=1) for hypothesis in hypotheses]
        disagreement = (
            4 * hypothesis_weights.prod() * (predicted_labels[0] != predicted_labels[1]).mean()
        )
        return Posterior(
            hypotheses,
            hypothesis_weights,
            float(np.clip(joint_weights.sum() * (1 - disagreement), 0, 1)),
            evidence_weights,
        )

    def _list_initialisations(self) -> list[Array]:
        """Return initial probabilities: equal classes, no offset, and each class as dominant."""
        expected = expectation_maximisation.GAIN_PRIOR_MEDIAN * self.means
        x = self.source_subspace.x
        centred = x - x.mean(axis=0)

        def compute_logits(rows: Array) -> Array:
            return (rows @ expected.T - (expected**2).sum(axis=1) / 2) / 1.5

        initial_logits = [compute_logits(centred), compute_logits(x) / 2]
        initial_logits += [
            compute_logits(centred + 0.7 * mean) + 2 * one_hot
            for mean, one_hot in zip(expected, np.eye(self.class_count), strict=True)
        ]
        return [
            softmax(np.where(self.allowed_mask, logits, -np.inf), axis=1)
            for logits in initial_logits
        ]

    def _fit_hypothesis(self, mix: Array | None, initialisations: list[Array]) -> Hypothesis:
        """Take the best initialisation, then alternate subspace estimation and EM."""
        subspace = self.source_subspace
        fits = (
            self.model.fit(subspace.x, start, mix, INITIAL_STEP_COUNT) for start in initialisations
        )
        initial_fit = fit = max(fits, key=lambda fit: fit.evidence)
        correction_weight = (
            LABEL_CORRECTION_WEIGHT
            * CORRECTION_HALVING_LABEL_COUNT
            / (CORRECTION_HALVING_LABEL_COUNT + len(self.labelled_indices))
        )
        for _ in range(REFINEMENT_ROUND_COUNT):
            soft_targets = self._reweight_to_mix(mix, fit.assignment)
            soft_targets[self.labelled_indices] += correction_weight * (
                self.one_hot_labels - softmax(self._compute_labelled_logits(subspace, fit), axis=1)
            )
            subspace = self.regression.compute_subspace(
                soft_targets, self.source_subspace, self.means, self.new_class_mask
            )
            fit = self.model.fit(subspace.x, fit.assignment, mix, 1)
        return Hypothesis(
            weights=LOGIT_SCALE * subspace.weights @ fit.weights,
            bias=LOGIT_SCALE * (fit.bias + subspace.shift @ fit.weights),
            probabilities=fit.assignment.probabilities,
            evidence=(initial_fit.evidence, fit.evidence),
            label_log_likelihood=self._compute_label_log_likelihood(
                softmax(LOGIT_SCALE * self._compute_labelled_logits(subspace, fit), axis=1)
            ),
        )

    def _reweight_to_mix(self, mix: Array | None, assignment: Assignment) -> Array:
        """Return the probabilities, reweighted to `mix` by the fraction of speakers who follow it.

        Otherwise a class that starts small would get a poor direction, and stay small.
        """
        if mix is None:
            return assignment.probabilities.copy()
        corpus_mix_fraction = 1 - assignment.own_mix_count / max(
            self.model.class_prior.speakers.speaker_count, 1
        )
        reweighted = (
            assignment.probabilities
            * (mix / (assignment.probabilities.mean(axis=0) + 1e-100)) ** corpus_mix_fraction
        )
        return reweighted / reweighted.sum(axis=1, keepdims=True)

    def _compute_labelled_logits(self, subspace: Subspace, fit: MixtureFit) -> Array:
        """Return the logits of the labelled rows."""
        return subspace.x[self.labelled_indices] @ fit.weights + fit.bias[self.labelled_groups]

    def _compute_label_log_likelihood(self, probabilities: Array) -> float:
        """Return the log likelihood of the labels, allowing that one in twenty is arbitrary."""
        return float(
            np.log(
                0.95 * (probabilities * self.one_hot_labels).sum(axis=1) + 0.05 / self.class_count
            ).sum()
        )
