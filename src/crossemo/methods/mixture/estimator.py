"""The `Mixture` estimator: input validation, inference and fitted state."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from crossemo.core.errors import CrossemoError, make_choice_error
from crossemo.core.types import Array
from crossemo.methods.arrays import encode_ids, list_row_blocks, sum_by_group, validate_labels
from crossemo.methods.base import Labelled, Target, validate_ids
from crossemo.methods.discriminant import AdaptedDiscriminant
from crossemo.methods.gaussian import Unadapted
from crossemo.methods.mixture import baseline
from crossemo.methods.mixture.inference import HypothesisSearch, Posterior, SourceStatistics
from crossemo.methods.mixture.safeguards import apply_safeguards
from crossemo.methods.mixture.speakers import SpeakerGroups, estimate_speaker_variance_ratio
from crossemo.methods.ordinary_speech import BASELINE_CLASS
from crossemo.methods.parameter_validation import is_number

#: Speaker offsets are kept for `transform` in this many components, so the state stays small.
OFFSET_COMPONENT_COUNT = 24
# A uniform mix, a free mix and, last and only where it has weight, a neutral baseline.
_HYPOTHESIS_COUNT = 3


class Mixture(AdaptedDiscriminant, Unadapted):
    """Adapt to a target by fitting a hierarchical Gaussian mixture to it. Method `mixture`.

    It infers the corpus's offset and class mix, each speaker's offset and class mix, and the
    directions that separate the classes in the target. Where the target is ordinary conversation,
    it classifies departures from the speakers' neutral baseline. Where it has no class structure,
    it predicts as `Unadapted` does. `docs/mixture.md` has the model.

    `class_mix` states the target's class shares, in any unit, where they are known.

    After adapting, `class_mix_` holds the target's estimated shares in the order of `classes_`.
    `trust_`, from 0 to 1, is the weight that every prediction gives to the adapted classifier;
    the rest goes to the unadapted one.

    >>> rng = np.random.default_rng(0)
    >>> y = np.arange(200) % 2
    >>> X = rng.normal(size=(200, 10)) + 2 * y[:, None]
    >>> method = Mixture().fit(X, y, target=Target(X + 2))
    >>> method.score(X + 2, y) > 0.95, method.trust_ > 0.9
    (True, True)
    """

    uses_target: ClassVar[bool] = True
    uses_speakers: ClassVar[bool] = True
    takes_labelled: ClassVar[bool] = True

    def __init__(self, shrinkage: float = 0.7, class_mix: dict[str, float] | None = None) -> None:
        self.shrinkage = shrinkage
        self.class_mix = class_mix

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        speakers: ArrayLike | None = None,
        corpora: ArrayLike | None = None,
        target: Target | None = None,
        labelled: Labelled | None = None,
    ) -> Self:
        """Fit as `Method.fit` specifies, then call `adapt` if `target` or `labelled` is given."""
        self._clear_adaptation()
        super().fit(X, y, speakers=speakers, corpora=corpora)
        return self if target is None and labelled is None else self.adapt(target, labelled)

    def adapt(self, target: Target | None, labelled: Labelled | None = None) -> Self:
        """Adapt the source statistics to a target, replacing any earlier adaptation.

        Args:
            target: The unlabelled rows.
            labelled: Labelled rows of the same corpus. They may have classes that the source lacks.

        Returns:
            This method.

        Raises:
            CrossemoError: If `class_mix` is invalid, the rows do not have the source's number of
                features, or the labels differ from the source's in type.
        """
        check_is_fitted(self)
        rows, ids, known_labels = self._concatenate_rows(target, labelled)
        if not len(rows):
            # An empty target is as uninformative as one row at the source's mean.
            rows, ids = self.mean_[None], validate_ids(None, 1)
        classes = np.union1d(self.source_classes_, known_labels)
        mix = self._parse_class_mix(classes)
        self._clear_adaptation()
        self.classes_ = classes

        new_class_mask = ~np.isin(classes, self.source_classes_)
        labels = np.r_[
            np.full(len(rows) - len(known_labels), -1), np.searchsorted(classes, known_labels)
        ]
        speaker_ids, speaker_index = encode_ids(ids)
        grand_mean = self.means_.mean(axis=0) if len(self.means_) else np.zeros(len(self.mean_))
        means = np.zeros((len(classes), len(grand_mean)), np.float32)
        means[~new_class_mask] = self.means_ - grand_mean
        Z = self._whiten_rows(rows, grand_mean)
        speakers = SpeakerGroups(
            speaker_index,
            len(speaker_ids),
            estimate_speaker_variance_ratio(Z, speaker_index, len(speaker_ids)),
        )
        centres = (means @ self.basis_).astype(np.float64)
        distances = self.compute_distances(rows)
        distance = float(np.median(distances)) if self.holdout_distance_ else None
        source_probabilities = self._predict_unadapted(rows, distances)
        unadapted = None if new_class_mask.any() else source_probabilities
        source = SourceStatistics(centres, new_class_mask, self.gain_, self.noise_)
        posterior = _search_hypotheses(Z, labels, speakers, source, mix, unadapted, distance)
        del Z
        if mix is None and BASELINE_CLASS in self.source_classes_.tolist():
            index = classes.tolist().index(BASELINE_CLASS)
            source_index = self.source_classes_.tolist().index(BASELINE_CLASS)
            label_free_posterior = posterior
            if len(known_labels):
                # Whether the target is conversation must not turn on a few corrections.
                label_free_posterior = _search_hypotheses(
                    self._whiten_rows(rows, grand_mean),
                    np.full(len(rows), -1),
                    speakers,
                    replace(
                        source,
                        centres=centres[~new_class_mask],
                        new_class_mask=new_class_mask[~new_class_mask],
                    ),
                    None,
                    source_probabilities,
                    distance,
                )
            is_baseline = source_probabilities.argmax(axis=1) == source_index
            weight = baseline.weigh_baseline(
                label_free_posterior,
                source_index,
                known_labels == BASELINE_CLASS,
                float(is_baseline.mean()) if self.ordinary_speech_ else 0.0,
            )
            if weight > baseline.MIN_WEIGHT:
                contrasts = (centres - centres[index]) * ~new_class_mask[:, None]
                Z = self._whiten_rows(rows, grand_mean)
                hypothesis = baseline.fit_baseline(
                    Z, contrasts, index, labels, speakers, self.noise_
                )
                posterior = posterior.add_hypothesis(hypothesis, weight)

        weights = [self.basis_ @ hypothesis.weights for hypothesis in posterior.hypotheses]
        biases = [
            hypothesis.bias - grand_mean @ weight
            for hypothesis, weight in zip(posterior.hypotheses, weights, strict=True)
        ]
        self.speakers_ = speaker_ids
        self.weights_, self.biases_ = np.stack(weights, axis=1), np.stack(biases, axis=1)
        self.hypothesis_weights_, self.trust_ = (
            posterior.hypothesis_weights,
            posterior.adaptation_weight,
        )
        probabilities = np.tensordot(
            self.hypothesis_weights_,
            [hypothesis.probabilities for hypothesis in posterior.hypotheses],
            1,
        )
        if unadapted is not None:
            probabilities = self.trust_ * probabilities + (1 - self.trust_) * unadapted
        probabilities[labels >= 0] = np.eye(len(classes))[labels[labels >= 0]]
        self.class_mix_ = probabilities.mean(axis=0) if mix is None else mix
        self._store_offsets(rows, speakers, probabilities, means + grand_mean)
        return self

    @property
    def baseline_weight(self) -> float:
        """The weight that predictions give to the hypothesis of ordinary conversation."""
        if not self.is_adapted or len(self.hypothesis_weights_) < _HYPOTHESIS_COUNT:
            return 0.0
        return float(self.trust_ * self.hypothesis_weights_[-1])

    def transform(self, X: ArrayLike, speakers: ArrayLike | None = None) -> Array:
        """Subtract the estimated corpus and speaker offsets, scaled by `trust_`.

        Args:
            X: Target rows, shape (rows, features).
            speakers: Speaker ids, shape (rows,), with the empty string where unknown.

        Returns:
            Shape (rows, features), in the units of the source's features.

        Raises:
            CrossemoError: If `X` is not a finite matrix with the source's number of features.
        """
        rows = self._validate_rows(X)
        if not self.is_adapted:
            return rows.copy()
        groups = self._find_speaker_indices(speakers, len(rows))
        return rows - self.offset_ - self.speaker_offsets_[groups] @ self.speaker_axes_

    def restrict_classes(self, classes: Iterable[Any]) -> Self:
        """Restrict the classes as `Unadapted.restrict_classes` does, keeping the adaptation."""
        restricted = super().restrict_classes(classes)
        if self.is_adapted:
            keep_mask = np.isin(self.classes_, restricted.classes_)
            restricted.weights_, restricted.biases_ = (
                self.weights_[..., keep_mask],
                self.biases_[..., keep_mask],
            )
            proportions = self.class_mix_[keep_mask] + 1e-12
            restricted.class_mix_ = proportions / proportions.sum()
        return restricted

    def _whiten_rows(self, rows: Array, origin: Array) -> Array:
        Z = self._project(rows, self.basis_)
        Z -= origin @ self.basis_
        return Z

    def _concatenate_rows(
        self, target: Target | None, labelled: Labelled | None
    ) -> tuple[Array, Array, Array]:
        """Return all rows with the labelled ones last, their speaker ids, and the labels."""
        rows = (
            np.empty((0, self.n_features_in_)) if target is None else self._validate_rows(target.X)
        )
        ids = validate_ids(None if target is None else target.speakers, len(rows))
        if labelled is None or not len(labelled.X):
            return rows, ids, self.source_classes_[:0]
        labelled_rows = self._validate_rows(labelled.X)
        known_labels = validate_labels(labelled.y, len(labelled_rows))
        if (known_labels.dtype.kind == "U") != (self.source_classes_.dtype.kind == "U"):
            raise CrossemoError(
                "labelled.y and the source's labels must be all names or all numbers, got "
                f"{known_labels[0].item()!r} and {self.source_classes_[0].item()!r}."
            )
        ids = np.concatenate([ids, validate_ids(labelled.speakers, len(labelled_rows))])
        return np.concatenate([rows, labelled_rows]), ids, known_labels

    def _parse_class_mix(self, classes: Array) -> Array | None:
        """Return `class_mix` as shares in the order of `classes`."""
        if self.class_mix is None:
            return None
        names = [str(name) for name in classes]
        if not isinstance(self.class_mix, Mapping):
            raise CrossemoError(
                f"class_mix must map each class to its share, as in "
                f'{{"{names[0]}": 0.7, "{names[1]}": 0.3}}, got {self.class_mix!r}.'
            )
        stated_mix = {str(name): share for name, share in self.class_mix.items()}
        for name, share in stated_mix.items():
            if name not in names:
                raise make_choice_error("class in class_mix", name, names)
            if not is_number(share) or not 0 <= share < math.inf:
                raise CrossemoError(f"class_mix['{name}'] must be 0 or more, got {share!r}.")
        if missing_classes := [name for name in names if name not in stated_mix]:
            raise CrossemoError(
                f"class_mix lacks {', '.join(missing_classes)}. "
                "Give every class a share, 0 if absent."
            )
        proportions = np.array([stated_mix[name] for name in names], np.float64)
        if not proportions.any():
            raise CrossemoError(
                f"class_mix needs at least one share above 0, got {self.class_mix!r}."
            )
        proportions = np.maximum(proportions / proportions.sum(), 1e-12)
        return proportions / proportions.sum()

    def _store_offsets(
        self, rows: Array, speakers: SpeakerGroups, probabilities: Array, means: Array
    ) -> None:
        """Store what `transform` subtracts: the residuals' mean, and each speaker's part."""
        sums = -speakers.sum_rows(probabilities) @ means
        for block in list_row_blocks(len(rows)):
            sums += sum_by_group(self._standardise(rows[block]), speakers.index[block], len(sums))
        offset = sums.sum(axis=0) / (len(rows) + 1)
        speaker_offsets = (sums - np.outer(speakers.sizes, offset)) * speakers.shrinkage[:, None]
        # The axes come from the speakers with the most rows, which bounds their cost.
        largest = speaker_offsets[np.argsort(-speakers.sizes, kind="stable")[:256]]
        axes = np.linalg.svd(largest, full_matrices=False)[2][:OFFSET_COMPONENT_COUNT]
        self.offset_ = self.trust_ * offset * self.scale_
        self.speaker_offsets_ = (self.trust_ * speaker_offsets @ axes.T).astype(np.float32)
        self.speaker_axes_ = (axes * self.scale_).astype(np.float32)


def _search_hypotheses(
    Z: Array,
    labels: Array,
    speakers: SpeakerGroups,
    source: SourceStatistics,
    mix: Array | None,
    unadapted: Array | None,
    distance: float | None,
) -> Posterior:
    """Return the posterior of `HypothesisSearch`, with the safeguards that have a fallback."""
    posterior = HypothesisSearch(Z, labels, speakers, source).compute_posterior(mix, unadapted)
    if unadapted is None:
        return posterior
    return apply_safeguards(posterior, source, unadapted, distance, int((labels >= 0).sum()))
