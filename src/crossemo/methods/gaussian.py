"""The unadapted classifier: Gaussian classes that share one shrunk covariance."""

import copy
from collections.abc import Iterable
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg
from sklearn.utils.validation import check_is_fitted

from crossemo.core.errors import CrossemoError, make_choice_error
from crossemo.core.types import Array
from crossemo.methods.arrays import (
    encode_ids,
    encode_labels,
    is_varying,
    sum_by_group,
    validate_matrix,
)
from crossemo.methods.base import Target, validate_ids
from crossemo.methods.cross_validation import assign_folds, fit_logit_scale
from crossemo.methods.discriminant import Discriminant
from crossemo.methods.estimator import Method
from crossemo.methods.parameter_validation import is_number

#: Wider rows are reduced to this many principal components.
MAX_DIMENSIONS = 1024
# The held-out distance is measured on about this many rows of each fold.
_DISTANCE_ROW_COUNT = 250


class _HoldoutStatistics(NamedTuple):
    gain: float = 1.0
    noise: float = 1.0
    logit_scale: float = 1.0
    uar: float | None = None
    distance: float | None = None


class Unadapted(Discriminant, Method):
    """Linear discriminant analysis with shrinkage and equal class priors. Method `none`.

    Class means are estimated net of corpus and speaker offsets, and every source corpus has about
    the same weight in them. Probabilities are calibrated on held-out source speakers.

    `shrinkage`, above 0 and at most 1, is the weight of a multiple of the identity in the
    covariance. The default is high because fine structure does not carry over between corpora.

    >>> X = [[0.0, 1.0], [0.2, 0.9], [1.0, 0.1], [0.9, 0.0]]
    >>> Unadapted().fit(X, ["calm", "calm", "tense", "tense"]).predict([[0.8, 0.2]]).tolist()
    ['tense']
    """

    uses_target: ClassVar[bool] = False
    is_resumable: ClassVar[bool] = True

    def __init__(self, shrinkage: float = 0.7) -> None:
        self.shrinkage = shrinkage

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        speakers: ArrayLike | None = None,
        corpora: ArrayLike | None = None,
        target: Target | None = None,
    ) -> Self:
        """Fit as `Method.fit` specifies. `target` is ignored."""
        if not is_number(self.shrinkage) or not 0 < self.shrinkage <= 1:
            raise CrossemoError(f"shrinkage must be above 0 and at most 1, got {self.shrinkage!r}.")
        rows = validate_matrix(X)
        classes, labels = encode_labels(y, len(rows))
        speaker_ids, speaker_index = encode_ids(validate_ids(speakers, len(rows)))
        corpus_ids = validate_ids(corpora, len(rows), "corpora")
        corpus_index = np.unique(corpus_ids, return_inverse=True)[1]

        self.classes_ = self.source_classes_ = classes
        self.n_features_in_ = rows.shape[1]
        self.mean_ = rows.mean(axis=0, dtype=np.float64)
        deviation = rows.std(axis=0, dtype=np.float64)
        varying_mask = is_varying(self.mean_, deviation)
        self.scale_ = np.where(varying_mask, deviation, 1.0)

        Z = self._standardise(rows)
        Z[:, ~varying_mask] = 0
        means, offsets = _estimate_class_means(
            Z, labels, corpus_index, speaker_index, len(speaker_ids)
        )
        residuals = Z - means[labels] - offsets[corpus_index]
        variance = np.einsum("ij,ij->", residuals, residuals, dtype=np.float64) / len(Z)
        ridge = self.shrinkage * max(float(variance) / max(int(varying_mask.sum()), 1), 1e-3)
        self.means_ = means
        components = _compute_principal_components(Z) if Z.shape[1] > MAX_DIMENSIONS else None
        if components is not None:
            Z, residuals, offsets = Z @ components, residuals @ components, offsets @ components
        basis = compute_whitening_matrix(
            (1 - self.shrinkage) * (residuals.T @ residuals) / len(Z), ridge
        )
        self.basis_ = basis if components is None else components @ basis
        self.basis_[~varying_mask] = 0
        holdout = _cross_validate(
            Z,
            offsets[corpus_index],
            labels,
            assign_folds(Z, labels, speaker_index, len(speaker_ids)),
            self.shrinkage,
            ridge,
        )
        self.gain_, self.noise_, self.logit_scale_ = holdout[:3]
        for name in "holdout_uar_", "holdout_distance_", "ordinary_speech_":
            self.__dict__.pop(name, None)
        if holdout.distance is not None:
            self.holdout_uar_, self.holdout_distance_ = holdout.uar, holdout.distance
        return self

    def restrict_classes(self, classes: Iterable[Any]) -> Self:
        """Restrict the classifier to a subset of its classes.

        Args:
            classes: The classes to keep, in any order.

        Returns:
            A shallow copy whose `classes_` keeps the original order.

        Raises:
            CrossemoError: If a class is unknown, or `classes` has fewer than 2 distinct values.
        """
        check_is_fitted(self)
        requested_classes, valid_classes = list(classes), self.classes_.tolist()
        for name in requested_classes:
            if name not in valid_classes:
                raise make_choice_error("class", str(name), map(str, valid_classes))
        if len(set(requested_classes)) < 2:
            raise CrossemoError(f"classes must name at least 2 classes, got {requested_classes}.")
        restricted = copy.copy(self)
        keep_mask = np.isin(self.source_classes_, requested_classes)
        restricted.source_classes_, restricted.means_ = (
            self.source_classes_[keep_mask],
            self.means_[keep_mask],
        )
        restricted.classes_ = self.classes_[np.isin(self.classes_, requested_classes)]
        return restricted

    def _validate_rows(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        return super()._validate_rows(X)


def compute_whitening_matrix(scatter: Array, ridge: float) -> Array:
    """Factorise the inverse of a regularised scatter matrix.

    Args:
        scatter: Symmetric and positive semi-definite, shape (dimensions, dimensions).
        ridge: A positive value that is added to its diagonal.

    Returns:
        The float32 matrix B of the same shape for which B @ B.T inverts that sum.
    """
    matrix = scatter.astype(np.float64)
    # The second term outweighs the rounding error of a scatter summed in single precision.
    matrix[np.diag_indices_from(matrix)] += ridge + 1e-6 * matrix.diagonal().max()
    factor = linalg.cholesky(matrix, overwrite_a=True, check_finite=False)
    return np.ascontiguousarray(linalg.lapack.strtri(factor.astype(np.float32))[0])


def _estimate_class_means(
    Z: Array, labels: Array, corpus_index: Array, speaker_index: Array, speaker_count: int
) -> tuple[Array, Array]:
    """Fit class mean + corpus offset + speaker offset by backfitting. Return the first two."""
    class_count, corpus_count = labels.max() + 1, corpus_index.max() + 1
    # The fit needs only the mean of each class of each speaker in each corpus.
    cells, cell_index, cell_sizes = np.unique(
        (speaker_index * corpus_count + corpus_index) * class_count + labels,
        return_inverse=True,
        return_counts=True,
    )
    Z = sum_by_group(Z, cell_index, len(cells)) / cell_sizes[:, None]
    labels, corpus_index, speaker_index = (
        cells % class_count,
        cells // class_count % corpus_count,
        cells // class_count // corpus_count,
    )
    corpus_class_index = corpus_index * class_count + labels
    # A corpus's weight in a class mean saturates, so the largest does not define the class.
    cell_weights = cell_sizes / (
        np.bincount(corpus_class_index, cell_sizes)[corpus_class_index] + 20
    )

    def compute_group_means(values: Array, group: Array, weight: Array, prior: float = 0) -> Array:
        total = np.bincount(group, weight) + prior
        return sum_by_group(values * weight[:, None], group, len(total)) / (total[:, None] + 1e-12)

    centred = Z
    for _ in range(5):
        means = compute_group_means(centred, labels, cell_weights)
        offsets = compute_group_means(Z - means[labels], corpus_index, cell_sizes)
        centred = Z - offsets[corpus_index]
        centred -= compute_group_means(
            centred - means[labels], speaker_index, cell_sizes * (speaker_index < speaker_count), 5
        )[speaker_index]
    return means.astype(np.float32), offsets.astype(np.float32)


def _compute_principal_components(Z: Array) -> Array:
    """Return an orthonormal basis near the leading components, by subspace iteration.

    scikit-learn's `randomized_svd` is slower, and its different random start would change the
    predictions of every model with more than `MAX_DIMENSIONS` rows and features.
    """
    basis = np.random.default_rng(0).standard_normal(
        (Z.shape[1], min(MAX_DIMENSIONS, len(Z) + 10)), dtype=np.float32
    )
    for _ in range(2):
        image = (Z.T @ (Z @ basis)).astype(np.float64)
        values, vectors = linalg.eigh(image.T @ image, check_finite=False, driver="evd")
        keep_mask = values >= 1e-11 * values[-1]
        basis = (image @ (vectors[:, keep_mask] / np.sqrt(values[keep_mask] + 1e-30))).astype(
            np.float32
        )
    return basis


def _cross_validate(
    Z: Array, offsets: Array, labels: Array, folds: Array, shrinkage: float, ridge: float
) -> _HoldoutStatistics:
    """Return the statistics of held-out rows, in whitened units."""
    class_count = labels.max() + 1
    rank = min(class_count - 1, Z.shape[1])
    coordinates, expected, scores, holdout_labels, distances = [], [], [], [], []
    for fold in np.unique(folds):
        holdout_mask = folds == fold
        class_sizes = np.bincount(labels[~holdout_mask], minlength=class_count)
        if not class_sizes.all():
            continue
        residuals = Z[~holdout_mask] - offsets[~holdout_mask]
        means = sum_by_group(residuals, labels[~holdout_mask], class_count) / class_sizes[
            :, None
        ].astype(np.float32)
        residuals -= means[labels[~holdout_mask]]
        basis = compute_whitening_matrix(
            (1 - shrinkage) * (residuals.T @ residuals) / len(residuals), ridge
        )
        grand_mean = means.mean(axis=0)
        centres = (means - grand_mean) @ basis
        span = np.linalg.svd(centres, full_matrices=False)[2][:rank].T
        coordinates.append((Z[holdout_mask] - offsets[holdout_mask] - grand_mean) @ (basis @ span))
        expected.append((centres @ span)[labels[holdout_mask]])
        scores.append(
            (Z[holdout_mask] - grand_mean) @ (basis @ centres.T) - 0.5 * (centres**2).sum(axis=1)
        )
        holdout_labels.append(labels[holdout_mask])
        # Sorted first, so that the sample does not depend on the order of the rows.
        sample = Z[holdout_mask][np.argsort(scores[-1][:, 0])]
        sample = sample[:: max(len(sample) // _DISTANCE_ROW_COUNT, 1)]
        distances.append(((sample @ basis) ** 2).mean(axis=1))
    if not coordinates:
        return _HoldoutStatistics()
    observed, predicted = (
        np.vstack(coordinates).astype(np.float64),
        np.vstack(expected).astype(np.float64),
    )
    gain = float(
        np.clip((observed * predicted).sum() / ((predicted * predicted).sum() + 1e-12), 0.05, 2)
    )
    noise = float((((observed - gain * predicted) ** 2).sum() + rank) / (observed.size + rank))
    logits, y_true = np.vstack(scores).astype(np.float64), np.concatenate(holdout_labels)
    is_correct = logits.argmax(axis=1) == y_true
    uar = float(np.mean([is_correct[y_true == label].mean() for label in np.unique(y_true)]))
    distance = float(np.quantile(np.concatenate(distances), 0.9))
    return _HoldoutStatistics(gain, noise, fit_logit_scale(logits, y_true), uar, distance)
