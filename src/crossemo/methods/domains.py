"""The base class of methods that need the source's and the target's rows together."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from crossemo.core.errors import CrossemoError, make_choice_error
from crossemo.core.types import Array
from crossemo.methods.arrays import (
    MAX_Z_SCORE,
    compute_column_moments,
    encode_labels,
    validate_labels,
    validate_matrix,
)
from crossemo.methods.base import Labelled, Target, validate_ids
from crossemo.methods.estimator import Method
from crossemo.methods.parameter_validation import check_choice
from crossemo.methods.state import StoredKeys
from crossemo.methods.subspace.kernels import count_anchors


@dataclass(frozen=True, eq=False)
class Domains:
    """Standardised rows, in a canonical order that does not depend on the input order.

    Attributes:
        source: Shape (source rows, features).
        labels: The source's class indices, shape (source rows,).
        speakers: The source's speaker ids, shape (source rows,).
        target: The unlabelled rows, or else the labelled ones, or else the source's. Shape
            (target rows, features).
        labelled: The labelled target rows, with class indices as `y`.
    """

    source: Array
    labels: Array
    speakers: Array
    target: Array
    labelled: Labelled | None = None

    @cached_property
    def stacked(self) -> Array:
        """The source's rows, then the target's."""
        return np.vstack([self.source, self.target])

    @property
    def class_count(self) -> int:
        """The number of classes."""
        return int(self.labels.max()) + 1

    @property
    def balanced_weights(self) -> Array:
        """The source's class-balanced sample weights, shape (source rows,)."""
        return compute_balanced_weights(self.labels)


@dataclass(kw_only=True, eq=False, repr=False)
class DomainAdaptationMethod(Method):
    """Validates and standardises both domains, then calls `_fit_domains`.

    `scaling` is "corpus" to standardise each corpus by its own moments, or "source" to use the
    source's for all. `block_weights` lists `[width, weight]` for runs of columns, and is applied
    after that. Rows given to `predict` are taken to be the target's. With no target, the source
    is used as the target.
    """

    stored_keys: ClassVar[StoredKeys] = {
        "classes_": "classes_",
        "n_features_in_": "n_features_in_",
        "mean_": "mean_",
        "scale_": "scale_",
        "columns_": "columns_",
        "column_weights_": "column_weights_",
    }

    scaling: str = "corpus"
    block_weights: list[list[float]] | None = None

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
        """Fit as `Method.fit` specifies. `labelled` is an error unless `takes_labelled`."""
        rows = validate_matrix(X)
        classes, labels = encode_labels(y, len(rows))
        if labelled is not None and not self.takes_labelled:
            raise CrossemoError(
                f"{type(self).__name__} cannot use labelled target rows, got {len(labelled.X)} "
                "in labelled."
            )
        self.classes_, self.n_features_in_ = classes, rows.shape[1]
        order = _compute_canonical_order(rows, labels)
        rows, labels = rows[order], labels[order]
        speaker_ids = validate_ids(speakers, len(rows))[order]
        corpus_ids = validate_ids(corpora, len(rows), "corpora")[order]
        encoded_labelled = None if labelled is None else self._encode_labelled(labelled)
        target_rows = rows if encoded_labelled is None else encoded_labelled.X
        if target is not None and len(target.X):
            target_rows = self._validate_rows(target.X)
            target_rows = target_rows[
                _compute_canonical_order(target_rows, np.zeros(len(target_rows)))
            ]

        self.mean_, self.scale_ = self._compute_moments(rows, np.zeros(rows.shape[1]))
        self.columns_ = np.flatnonzero(self.scale_)
        if not len(self.columns_):
            raise CrossemoError(
                f"Every feature is constant in the source's {len(rows)} rows, so nothing can be "
                "learned."
            )
        self.column_weights_ = self._compute_column_weights()
        source, pooled_scale = self._standardise(rows), self.scale_
        if check_choice("scaling", self.scaling, ("corpus", "source")) == "corpus":
            for name in np.unique(corpus_ids) if (corpus_ids != corpus_ids[0]).any() else ():
                corpus_mask = corpus_ids == name
                self.mean_, self.scale_ = self._compute_moments(rows[corpus_mask], pooled_scale)
                source[corpus_mask] = self._standardise(rows[corpus_mask])
            all_target_rows = (
                target_rows
                if encoded_labelled is None or target_rows is encoded_labelled.X
                else np.vstack([target_rows, encoded_labelled.X])
            )
            self.mean_, self.scale_ = self._compute_moments(all_target_rows, pooled_scale)
        if encoded_labelled is not None:
            encoded_labelled = Labelled(
                self._standardise(encoded_labelled.X), encoded_labelled.y, encoded_labelled.speakers
            )
        self._fit_domains(
            Domains(source, labels, speaker_ids, self._standardise(target_rows), encoded_labelled)
        )
        return self

    def estimate_memory(self, source_rows: int, target_rows: int, width: int) -> int:
        """Return roughly how many bytes fitting takes: copies of the rows, and any kernel."""
        row_count, kernel_size = source_rows + target_rows, 0
        if hasattr(self, "landmarks") and getattr(self, "kernel", "rbf") != "linear":
            kernel_size = row_count * count_anchors(row_count, self.landmarks)
        return 64 * width * (row_count + min(width, row_count)) + 32 * kernel_size

    def _fit_domains(self, domains: Domains) -> None:
        raise NotImplementedError

    def _compute_moments(self, rows: Array, fallback: Array) -> tuple[Array, Array]:
        """Return each column's offset and scale. A constant column's scale is `fallback`."""
        return compute_column_moments(rows, fallback)

    def _prepare_rows(self, X: ArrayLike) -> Array:
        """Validate target rows, and standardise them as for `_fit_domains`."""
        check_is_fitted(self)
        return self._standardise(self._validate_rows(X))

    def _validate_rows(self, X: ArrayLike) -> Array:
        rows = validate_matrix(X)
        if rows.shape[1] != self.n_features_in_:
            raise CrossemoError(
                f"The target must have the source's {self.n_features_in_} features, "
                f"got {rows.shape[1]}."
            )
        return rows

    def _standardise(self, rows: Array) -> Array:
        columns = self.columns_
        Z: Array = (rows if len(columns) == rows.shape[1] else rows[:, columns]) - self.mean_[
            columns
        ]
        Z *= 1 / self.scale_[columns]
        np.clip(Z, -MAX_Z_SCORE, MAX_Z_SCORE, out=Z)
        if self.block_weights is not None:
            Z *= self.column_weights_
        return np.ascontiguousarray(Z)

    def _compute_column_weights(self) -> Array:
        """Return a weight for each column that is kept. Their mean square is 1."""
        width = self.n_features_in_
        try:
            blocks = np.array([[width, 1]] if self.block_weights is None else self.block_weights)
            sizes, weights = blocks.astype(float).T
            is_valid = sizes.sum() == width and (sizes % 1 == 0).all() and (blocks > 0).all()
        except TypeError, ValueError:
            is_valid = False
        if not is_valid or not np.isfinite(weights).all():
            raise CrossemoError(
                "block_weights must list [width, weight] pairs, all above 0, whose widths add up "
                f"to the {width} features, got {self.block_weights!r}."
            )
        column_weights: Array = np.repeat(weights, sizes.astype(int))[self.columns_]
        return column_weights / np.sqrt(np.mean(column_weights**2))

    def _encode_labelled(self, labelled: Labelled) -> Labelled | None:
        if not len(labelled.X):
            return None
        rows = self._validate_rows(labelled.X)
        names: Any = validate_labels(labelled.y, len(rows))
        for name in np.setdiff1d(names, self.classes_):
            raise make_choice_error(
                "class among the labelled rows", str(name), map(str, self.classes_)
            )
        labels = np.searchsorted(self.classes_, names)
        order = _compute_canonical_order(rows, labels)
        return Labelled(
            rows[order], labels[order], validate_ids(labelled.speakers, len(rows))[order]
        )


def compute_balanced_weights(labels: Array) -> Array:
    """Compute sample weights that give each class the same total.

    Args:
        labels: Class indices, shape (rows,). No class may be empty.

    Returns:
        Weights with mean 1, shape (rows,).
    """
    sizes = np.bincount(labels)
    return (len(labels) / len(sizes) / sizes)[labels]


def _compute_canonical_order(rows: Array, labels: Array) -> Array:
    """Sort rows by their content, so that subsets and ties do not depend on the given order."""
    hash_weights = np.random.default_rng(0).uniform(1, 2, rows.shape[1])
    return np.lexsort((labels, np.einsum("ij,j->i", rows, hash_weights)))
