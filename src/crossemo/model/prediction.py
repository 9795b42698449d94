"""Applying a model to a feature table."""

from typing import cast

import numpy as np

from crossemo.core.errors import CrossemoError
from crossemo.core.types import Array
from crossemo.data.feature_table import FeatureTable
from crossemo.data.label_table import LabelTable
from crossemo.data.predictions import Predictions
from crossemo.methods.base import Predictor
from crossemo.methods.discriminant import AdaptedDiscriminant
from crossemo.model.model import Model


def predict_segments(
    model: Model,
    features: FeatureTable,
    min_confidence: float | None = None,
    human_labels: LabelTable | None = None,
) -> Predictions:
    """Return the model's predictions. No segment's result depends on the other segments.

    Args:
        model: The model, as it is.
        features: Vectors of the model's feature set.
        min_confidence: The confidence under which a segment is `uncertain`, if any.
        human_labels: Labels that a person gave. They replace the model's for the same speech.

    Raises:
        CrossemoError: If the vectors have another length than the model's, or its method returns
            invalid probabilities.
    """
    probabilities = np.full((len(features), len(model.labels)), np.nan)
    if len(speech := features.select_speech()):
        model.check_feature_count(speech.X)
        probabilities[features.segments.has_speech] = predict_output_probabilities(
            model,
            speech.get_inputs(model.method.takes_frames),
            model.get_speaker_ids(speech.segments),
        )
    predictions = Predictions(features.segments, model.labels, probabilities, min_confidence)
    if human_labels is None:
        return predictions
    classes = human_labels.transfer_to(features.segments).classes.tolist()
    return predictions.with_human_labels(np.array([*map(model.map_output_label, classes)]))


def predict_unadapted(
    model: Model, features: FeatureTable, min_confidence: float | None = None
) -> Predictions:
    """Return the source classifier's predictions, with a column for each of `model.labels`.

    Arguments and errors are as in `predict_segments`.
    """
    unadapted = predict_segments(model.to_unadapted(), features)
    probabilities = unadapted.probabilities @ np.equal.outer(unadapted.class_names, model.labels)
    return Predictions(features.segments, model.labels, probabilities, min_confidence)


def predict_output_probabilities(model: Model, X: Array, speakers: Array | None) -> Array:
    """Return the probabilities of `model.labels`, with shape (row_count, label_count).

    Arguments and errors are as in `predict_checked_probabilities`.
    """
    probabilities = predict_checked_probabilities(model.method, X, speakers)
    if model.balances_sentiments and any(each.sentiment for each in model.label_mappings):
        probabilities = probabilities * _compute_sentiment_weights(model)
    return model.merge_class_probabilities(probabilities)


def _compute_sentiment_weights(model: Model) -> Array:
    """Return a factor on each class's probability, so that no sentiment gains from its size.

    A classifier with equal class priors gives a sentiment of four classes four times the prior,
    which is divided out. An adapted `mixture` has evidence for its class mix, and keeps the square
    root of that prior, as it does for classes.
    """
    method = model.method
    labels = [model.map_output_label(str(name)) for name in method.classes_]
    is_adapted = isinstance(method, AdaptedDiscriminant) and method.is_adapted
    exponent = 1 - cast(AdaptedDiscriminant, method).trust_ / 2 if is_adapted else 1
    return np.array([labels.count(label) ** -exponent for label in labels])


def predict_checked_probabilities(method: Predictor, X: Array, speakers: Array | None) -> Array:
    """Return a method's probabilities, with shape (row_count, class_count).

    Args:
        method: A fitted method.
        X: Its input, one item per row.
        speakers: A speaker id for each row, or None.

    Raises:
        CrossemoError: If the method returns another shape, or a value that is not finite.
    """
    probabilities = np.asarray(method.predict_proba(X, speakers), float)
    name, expected_shape = type(method).__name__, (len(X), len(method.classes_))
    if probabilities.shape != expected_shape:
        raise CrossemoError(
            f"{name}.predict_proba returned shape {probabilities.shape}; expected "
            f"{expected_shape}: one row per segment and one column per class in classes_."
        )
    if len(invalid_rows := np.flatnonzero(~np.isfinite(probabilities).all(axis=1))):
        raise CrossemoError(
            f"{name}.predict_proba returned NaN or infinity in {len(invalid_rows):,} of "
            f"{len(X):,} rows, first at index {invalid_rows[0]}."
        )
    return probabilities
