"""A learned map with a classifier on top, or with class scores as its output."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from crossemo.core.types import Array
from crossemo.methods import classifiers
from crossemo.methods.domains import DomainAdaptationMethod, Domains
from crossemo.methods.state import StoredKeys, check_keys
from crossemo.methods.subspace.kernels import EmbeddingMap, apply_map


@dataclass(kw_only=True, eq=False, repr=False)
class EmbeddingMethod(DomainAdaptationMethod):
    """A method whose fitted state includes `map_`, which embeds the target's rows."""

    stored_keys: ClassVar[StoredKeys] = {"map_": "map_"}

    def embed(self, X: ArrayLike) -> Array:
        """Map target rows into the learned space.

        Args:
            X: Shape (rows, features).

        Returns:
            Shape (rows, dimensions).

        Raises:
            CrossemoError: If `X` is not a finite matrix with the source's number of features.
        """
        return self._embed(self._prepare_rows(X))

    def _validate_state(self, state: dict[str, Any]) -> None:
        self._validate_map(state["map_"])

    def _validate_map(self, embedding_map: EmbeddingMap) -> None:
        is_kernel_map = "anchors" in embedding_map or "gamma" in embedding_map
        keys = ("axes", "anchors", "gamma") if is_kernel_map else ("axes",)
        check_keys("map_", embedding_map, keys)

    def _embed(self, rows: Array) -> Array:
        return apply_map(self.map_, rows)


@dataclass(kw_only=True, eq=False, repr=False)
class Projection(EmbeddingMethod):
    """Subclasses learn the map in `_project`, and `classifier` is fitted to the mapped source.

    `classifier` is a name from `classifiers.CLASSIFIER_NAMES` or a scikit-learn estimator. If
    `dimensions` is None, a method uses its default, or as many as the data allow.
    """

    stored_keys: ClassVar[StoredKeys] = {"classifier_": "classifier_"}

    dimensions: int | None = None
    classifier: Any = "svm"

    def predict_proba(self, X: ArrayLike, speakers: ArrayLike | None = None) -> Array:
        """Return probabilities of shape (rows, classes). Speaker ids are ignored."""
        embedded = self.embed(X)
        return classifiers.predict_probabilities(self.classifier_, embedded)

    def _validate_state(self, state: dict[str, Any]) -> None:
        super()._validate_state(state)
        classifiers.validate_classifier_state("classifier_", state["classifier_"])

    def _fit_domains(self, domains: Domains) -> None:
        classifiers.supports_sample_weights(
            self.classifier
        )  # Validate before the costly projection.
        source, self.map_ = self._project(domains)
        self.classifier_ = self._fit_classifier(source, domains)

    def _project(self, domains: Domains) -> tuple[Array, EmbeddingMap]:
        """Return the source's rows in the learned space, and the map for the target's."""
        raise NotImplementedError

    def _fit_classifier(self, source: Array, domains: Domains) -> classifiers.ClassifierState:
        return classifiers.fit_classifier(
            self.classifier, source, domains.labels, domains.balanced_weights, domains.speakers
        )


@dataclass(kw_only=True, eq=False, repr=False)
class LeastSquaresMethod(EmbeddingMethod):
    """A least-squares fit to one-hot labels, so that the map has a column for each class."""

    def predict_proba(self, X: ArrayLike, speakers: ArrayLike | None = None) -> Array:
        """Return the regression scores as probabilities: shifted to sum to 1, then clipped at 0."""
        scores = self.embed(X)
        clipped_scores = np.maximum(
            scores + (1 - scores.sum(axis=1, keepdims=True)) / scores.shape[1], 0
        )
        normalised: Array = clipped_scores / clipped_scores.sum(axis=1, keepdims=True)
        return normalised
