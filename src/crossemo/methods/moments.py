"""Methods that match the moments of source and target, then classify as `none` does.

Both equate the target's mean with the source's, which holds only if the two have the same class
proportions. On mostly neutral speech they over-predict the other classes.
"""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from crossemo.core.errors import CrossemoError
from crossemo.core.types import Array
from crossemo.methods.arrays import compute_column_moments, validate_matrix
from crossemo.methods.base import Target, validate_ids
from crossemo.methods.gaussian import Unadapted
from crossemo.methods.parameter_validation import is_number
from crossemo.methods.state import StoredKeys, check_keys

_DEFAULT_SHRINKAGE = Unadapted().shrinkage
_MIN_SPEAKER_ROWS = 5


class Standardise(Unadapted):
    """Give each feature the same mean and deviation in every corpus. Method `standardise`.

    With `by="speaker"` that is done for each speaker who has at least five rows.

    >>> X, y = [[0.0], [1.0], [4.0], [5.0]], ["low", "low", "high", "high"]
    >>> Standardise().fit(X, y, target=Target(np.add(X, 100))).predict([[100.5]]).tolist()
    ['low']
    """

    uses_target: ClassVar[bool] = True
    optional_stored_keys: ClassVar[StoredKeys] = {
        "voices_": "speakers_",
        "centres_": "speaker_means_",
        "widths_": "speaker_scales_",
    }

    def __init__(self, by: str = "corpus", shrinkage: float = _DEFAULT_SHRINKAGE) -> None:
        self.by = by
        self.shrinkage = shrinkage

    @property
    def uses_speakers(self) -> bool:  # type: ignore[override]
        """Whether each speaker is standardised alone."""
        return self.by == "speaker"

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        speakers: ArrayLike | None = None,
        corpora: ArrayLike | None = None,
        target: Target | None = None,
    ) -> Self:
        """Align each source corpus to the pooled moments, then fit as `Method.fit` specifies."""
        rows = validate_matrix(X)
        speaker_ids, corpus_ids = (
            validate_ids(speakers, len(rows)),
            validate_ids(corpora, len(rows), "corpora"),
        )
        mean, scale = compute_column_moments(rows, np.ones(rows.shape[1]))
        aligned = np.empty_like(rows)
        for corpus in np.unique(corpus_ids):
            corpus_mask = corpus_ids == corpus
            self._fit_moments(rows[corpus_mask], speaker_ids[corpus_mask], scale)
            aligned[corpus_mask] = mean + scale * self._compute_z_scores(
                rows[corpus_mask], speaker_ids[corpus_mask]
            )
        super().fit(aligned, y, speakers=speakers, corpora=corpora)
        self._reset_moments()
        return self if target is None else self.adapt(target)

    def adapt(self, target: Target) -> Self:
        """Estimate the target's moments. The source's rows are not needed.

        Args:
            target: The unlabelled rows.

        Returns:
            This method.

        Raises:
            CrossemoError: If `by` is invalid, or `target.X` does not have the source's number of
                features.
        """
        rows = self._validate_rows(target.X)
        self._fit_moments(rows, validate_ids(target.speakers, len(rows)), self.scale_)
        return self

    def transform(self, X: ArrayLike, speakers: ArrayLike | None = None) -> Array:
        """Give target rows the source's mean and standard deviation.

        Args:
            X: Shape (rows, features).
            speakers: Speaker ids, shape (rows,), with the empty string where unknown.

        Returns:
            Shape (rows, features).

        Raises:
            CrossemoError: If `X` is not a finite matrix with the source's number of features.
        """
        rows = self._validate_rows(X)
        aligned: Array = self.mean_ + self.scale_ * self._compute_z_scores(
            rows, validate_ids(speakers, len(rows))
        )
        return aligned

    def predict_proba(self, X: ArrayLike, speakers: ArrayLike | None = None) -> Array:
        """Return probabilities of shape (rows, classes)."""
        return super().predict_proba(self.transform(X, speakers))

    def set_state(self, state: dict[str, Any]) -> Self:
        """Restore a state of this method, or start from that of `none`."""
        super().set_state(state)
        if "centres_" not in state:
            self._reset_moments()
        return self

    def _reset_moments(self) -> None:
        """Take the source's moments as the target's, which makes `transform` the identity."""
        self.speakers_ = np.array([""])
        self.speaker_means_, self.speaker_scales_ = self.mean_[None], self.scale_[None]

    def _fit_moments(self, rows: Array, speaker_ids: Array, fallback: Array) -> None:
        """Store the moments of all rows, under the empty id, and then those of each speaker."""
        if self.by not in ("corpus", "speaker"):
            raise CrossemoError(f"by must be 'corpus' or 'speaker', got {self.by!r}.")
        moments = {"": compute_column_moments(rows, fallback)}
        if self.uses_speakers:
            order = np.argsort(speaker_ids, kind="stable")
            names, starts = np.unique(speaker_ids[order], return_index=True)
            for name, row_indices in zip(names, np.split(order, starts[1:]), strict=True):
                if name and len(row_indices) >= _MIN_SPEAKER_ROWS:
                    moments[name] = compute_column_moments(rows[row_indices], moments[""][1])
        self.speakers_ = np.array(list(moments))
        self.speaker_means_, self.speaker_scales_ = map(
            np.array, zip(*moments.values(), strict=True)
        )

    def _compute_z_scores(self, rows: Array, speaker_ids: Array) -> Array:
        moment_indices = np.searchsorted(self.speakers_, speaker_ids) * np.isin(
            speaker_ids, self.speakers_
        )
        moment_indices = moment_indices if moment_indices.any() else moment_indices[:1]
        scores: Array = (rows - self.speaker_means_[moment_indices]) / self.speaker_scales_[
            moment_indices
        ]
        return scores


class Coral(Unadapted):
    """Correlation alignment (Sun, Feng & Saenko 2016). Method `coral`.

    Source and target are each standardised. The source is then whitened and given the target's
    covariance, and the classifier is fitted to that. `ridge` is added to the diagonal of both
    covariances.
    """

    uses_target: ClassVar[bool] = True
    is_resumable: ClassVar[bool] = False
    stored_keys: ClassVar[StoredKeys] = {"source_": "source_", "target_": "target_"}

    def __init__(self, ridge: float = 1.0, shrinkage: float = _DEFAULT_SHRINKAGE) -> None:
        self.ridge = ridge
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
        """Map the source's rows into the target's space, then fit as `Method.fit` specifies."""
        if not is_number(self.ridge) or not 0 < self.ridge < np.inf:
            raise CrossemoError(f"ridge must be above 0, got {self.ridge!r}.")
        rows = validate_matrix(X)
        target_rows = rows if target is None else validate_matrix(target.X)
        if target_rows.shape[1] != rows.shape[1]:
            raise CrossemoError(
                f"target.X must have the source's {rows.shape[1]} features, "
                f"got {target_rows.shape[1]}."
            )
        self.source_ = _compute_distribution(rows, np.ones(rows.shape[1]))
        self.target_ = _compute_distribution(target_rows, self.source_["scale"])
        aligned = self._align(rows, self.source_, self.target_)
        return super().fit(aligned, y, speakers=speakers, corpora=corpora)

    def estimate_memory(self, source_rows: int, target_rows: int, width: int) -> int:
        """Return roughly how many bytes fitting takes: it works in double precision."""
        rows = source_rows + target_rows
        return width * (40 * rows + 48 * min(width, rows))

    def recolour(self, X: ArrayLike) -> Array:
        """Map source rows into the target's space.

        Args:
            X: Shape (rows, features).

        Returns:
            Shape (rows, features).

        Raises:
            CrossemoError: If `X` is not a finite matrix with the source's number of features.
        """
        return self._align(self._validate_rows(X), self.source_, self.target_)

    def transform(self, X: ArrayLike, speakers: ArrayLike | None = None) -> Array:
        """Invert `recolour` for target rows of shape (rows, features). `speakers` is ignored."""
        return self._align(self._validate_rows(X), self.target_, self.source_)

    def _validate_state(self, state: dict[str, Any]) -> None:
        for key in "source_", "target_":
            check_keys(key, state[key], ("mean", "scale", "variances", "axes"))

    def _align(self, rows: Array, origin: dict[str, Array], destination: dict[str, Array]) -> Array:
        Z = (rows - origin["mean"]) / origin["scale"]
        for distribution, power in (origin, -0.5), (destination, 0.5):
            # A power of (covariance + ridge), which is the ridge's alone outside the data's span.
            gains = (distribution["variances"] + self.ridge) ** power - self.ridge**power
            Z = self.ridge**power * Z + (Z @ distribution["axes"] * gains) @ distribution["axes"].T
        aligned: Array = destination["mean"] + destination["scale"] * Z
        return aligned


def _compute_distribution(rows: Array, fallback: Array) -> dict[str, Array]:
    """Return the moments of the columns, and the principal axes of the standardised rows."""
    mean, scale = compute_column_moments(rows, fallback)
    Z = (rows - mean) / scale / np.sqrt(len(rows))
    if len(Z) >= Z.shape[1]:
        variances, axes = np.linalg.eigh(Z.T @ Z)
    else:
        variances, left = np.linalg.eigh(Z @ Z.T)
        variances, left = variances[variances > 1e-9], left[:, variances > 1e-9]
        axes = Z.T @ left / np.sqrt(variances)
    return {"mean": mean, "scale": scale, "variances": np.maximum(variances, 0), "axes": axes}
