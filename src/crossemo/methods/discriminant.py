"""Prediction with a fitted `none` or `mixture`, using NumPy alone.

scikit-learn and SciPy take longer to import than a segment takes to label, so `predict` uses these
classes. The two methods inherit from them, and add the fitting.
"""

from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from crossemo.core.errors import CrossemoError
from crossemo.core.types import Array
from crossemo.methods.arrays import MAX_Z_SCORE, list_row_blocks, validate_matrix
from crossemo.methods.base import validate_ids
from crossemo.methods.ordinary_speech import BASELINE_CLASS, OrdinarySpeechPredictor
from crossemo.methods.state import StoredKeys


class Discriminant(OrdinarySpeechPredictor):
    """A linear classifier with equal class priors.

    Attributes:
        mean_: The source's column means, shape (features,).
        scale_: Its column standard deviations, shape (features,).
        means_: The standardised class means, shape (source classes, features).
        basis_: Whitens standardised rows, shape (features, dimensions).
        gain_: The fraction of the class separation that held-out speakers retain.
        noise_: The within-class variance of held-out speakers, in whitened units.
        logit_scale_: The factor that calibrates their logits.
        holdout_uar_: Their unweighted average recall.
        holdout_distance_: The 90th percentile of their mean squared whitened coordinate.

    The last two are None if no rows could be held out, and in a model file of format 1.
    """

    stored_keys: ClassVar[StoredKeys] = {
        "classes_": "classes_",
        "n_features_in_": "n_features_in_",
        "mean_": "mean_",
        "scale_": "scale_",
        "source_classes_": "source_classes_",
        "means_": "means_",
        "basis_": "basis_",
        "gain_": "gain_",
        "noise_": "noise_",
        "sharpness_": "logit_scale_",
    }
    optional_stored_keys: ClassVar[StoredKeys] = {
        "holdout_uar_": "holdout_uar_",
        "holdout_distance_": "holdout_distance_",
    }

    source_classes_: Array
    n_features_in_: int
    mean_: Array
    scale_: Array
    means_: Array
    basis_: Array
    logit_scale_: float
    holdout_uar_: float | None = None
    holdout_distance_: float | None = None

    def predict_proba(self, X: ArrayLike, speakers: ArrayLike | None = None) -> Array:
        """Return probabilities of shape (rows, classes). Speaker ids are ignored."""
        rows = self._validate_rows(X)
        return self._predict_unadapted(rows, self.compute_distances(rows))

    def _predict_unadapted(self, rows: Array, distances: Array) -> Array:
        weights, bias = self._compute_linear_parameters()
        logits = self._project(rows, weights) + bias
        if ordinary_speech := self._get_ordinary_speech():
            log_odds = ordinary_speech.compute_log_odds(self._standardise(rows))
            logits += np.outer(log_odds, self.source_classes_ == BASELINE_CLASS)
        return _compute_softmax(logits / np.sqrt(np.maximum(distances, 1))[:, None])

    def compute_distances(self, X: ArrayLike) -> Array:
        """Return each row's squared distance from the source, with shape (rows,).

        It is under 1 for nine in ten held-out source rows, and 0 without `holdout_distance_`.
        Where it is over 1, the row's logits are divided by its square root.
        """
        rows = self._validate_rows(X)
        distances = np.zeros(len(rows))
        if self.holdout_distance_:
            basis, _ = self._get_prediction_metric()
            for block in list_row_blocks(len(rows)):
                whitened = self._standardise(rows[block]) @ basis
                distances[block] = (whitened**2).mean(axis=1) / self.holdout_distance_
        return distances

    def _get_prediction_metric(self) -> tuple[Array, float]:
        """Return the whitening matrix and the logit scale that predictions use."""
        if ordinary_speech := self._get_ordinary_speech():
            return ordinary_speech.basis, ordinary_speech.logit_scale
        return self.basis_, self.logit_scale_

    def _validate_rows(self, X: ArrayLike) -> Array:
        rows = validate_matrix(X)
        if rows.shape[1] != self.n_features_in_:
            raise CrossemoError(
                f"X has the wrong width: the method was fitted on {self.n_features_in_} features, "
                f"got {rows.shape[1]}."
            )
        return rows

    def _standardise(self, rows: Array, dtype: type = np.float32) -> Array:
        Z: Array = np.empty(rows.shape, dtype)
        for block in list_row_blocks(len(rows)):
            Z[block] = np.clip((rows[block] - self.mean_) / self.scale_, -MAX_Z_SCORE, MAX_Z_SCORE)
        return Z

    def _project(self, rows: Array, weights: Array) -> Array:
        """Multiply the standardised rows by `weights`, in the precision of `weights`."""
        product = np.empty((len(rows), weights.shape[1]), weights.dtype)
        for block in list_row_blocks(len(rows)):
            product[block] = self._standardise(rows[block], weights.dtype.type) @ weights
        return product

    def _compute_linear_parameters(self) -> tuple[Array, Array]:
        """Return the weights and biases that turn standardised rows into calibrated scores."""
        basis, logit_scale = self._get_prediction_metric()
        centres = self.means_ @ basis
        weights = (basis @ centres.T).astype(np.float64)
        return logit_scale * weights, -0.5 * logit_scale * (centres**2).sum(axis=1)


class AdaptedDiscriminant(Discriminant):
    """A weighted mean of the source's classifier and one linear classifier per hypothesis.

    Attributes:
        speakers_: The sorted speaker ids of the target, shape (speakers,).
        weights_: Shape (features, hypotheses, classes).
        biases_: Shape (speakers + 1, hypotheses, classes). The last is for unknown speakers.
        hypothesis_weights_: Shape (hypotheses,), summing to 1.
        trust_: The weight of the adapted classifiers, from 0 to 1.
    """

    optional_stored_keys: ClassVar[StoredKeys] = {
        "speakers_": "speakers_",
        "weights_": "weights_",
        "biases_": "biases_",
        "beliefs_": "hypothesis_weights_",
        "class_mix_": "class_mix_",
        "trust_": "trust_",
        "offset_": "offset_",
        "speaker_offsets_": "speaker_offsets_",
        "speaker_axes_": "speaker_axes_",
    }

    speakers_: Array
    weights_: Array
    biases_: Array
    hypothesis_weights_: Array
    trust_: float

    @property
    def is_adapted(self) -> bool:
        """Whether the state includes an adaptation to a target."""
        return hasattr(self, "trust_")

    def predict_proba(self, X: ArrayLike, speakers: ArrayLike | None = None) -> Array:
        """Return probabilities of shape (rows, classes), in the order of `classes_`.

        Speakers that adaptation did not include get the corpus's offset and class mix.
        """
        if not self.is_adapted:
            return super().predict_proba(X)
        rows = self._validate_rows(X)
        biases = self.biases_[self._find_speaker_indices(speakers, len(rows))]
        scores = self._project(rows, self.weights_.reshape(rows.shape[1], -1))
        adapted = self.hypothesis_weights_ @ _compute_softmax(scores.reshape(biases.shape) + biases)
        if self.trust_ == 1:
            return adapted
        return self.trust_ * adapted + (1 - self.trust_) * super().predict_proba(rows)

    def _clear_adaptation(self) -> None:
        for name in AdaptedDiscriminant.optional_stored_keys.values():
            self.__dict__.pop(name, None)

    def _find_speaker_indices(self, speakers: ArrayLike | None, row_count: int) -> Array:
        """Return each row's index in `speakers_`, or `len(speakers_)` if it is not there."""
        ids = validate_ids(speakers, row_count)
        known_mask = np.isin(ids, self.speakers_)
        return np.where(known_mask, np.searchsorted(self.speakers_, ids), len(self.speakers_))


def _compute_softmax(scores: Array) -> Array:
    exponentials = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return exponentials / exponentials.sum(axis=-1, keepdims=True)
