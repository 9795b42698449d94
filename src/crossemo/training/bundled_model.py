"""Fitting the bundled model and the speech classifier to the vectors of the training audio."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from crossemo.core.types import Array, FloatArray
from crossemo.corpora.corpus import Corpus
from crossemo.data.segments import concatenate_segment_tables
from crossemo.extraction.pipeline import detect_segments
from crossemo.features.sets import FeatureSet
from crossemo.methods.gaussian import Unadapted, compute_whitening_matrix
from crossemo.methods.ordinary_speech import BASELINE_CLASS, OrdinarySpeech
from crossemo.model.model import Model, SourceState
from crossemo.model.projection import DisplayProjection
from crossemo.model.provenance import Provenance

EMOTIONS = "anger", "disgust", "fear", "happiness", "neutral", "sadness"
#: The sets of ordinary speech, and each one's weight.
ORDINARY_WEIGHTS = {"calls": 0.75, "digits": 0.15, "prompts": 0.05, "descriptions": 0.05}
_CONVERSATION_SOURCE = "calls"
_FOREIGN_SOURCES = "emodb", "dialogue", "descriptions"
#: The main directions in which channels move a vector, and the extra weight of a telephone's mean
#: effect. The conversation classifier disregards them this many times more than the other does.
_CHANNEL_COMPONENT_COUNT, _TELEPHONE_WEIGHT, _CONVERSATION_CHANNEL_WEIGHT = 30, 5.0, 10.0
#: The weights, beside the actors' own covariance, of how a set of ordinary speech varies and of
#: how its mean differs from that of acted neutral speech.
WITHIN_SET_WEIGHT, BETWEEN_SET_WEIGHT = 1.0, 2.0
#: The conversation classifier sees one corpus of conversation, and gives any other far lower log
#: odds. They are scaled about this point, which lies between other conversation and acted speech.
CONVERSATION_THRESHOLD, CONVERSATION_SLOPE = -1.2, 4.0
#: The logit of neutral in scripted speech, whose class the nuisances widen, and in conversation.
LOG_ODDS_RANGE = -0.85, 1.1
LOGIT_SCALE = 0.4
#: Voice activity detection has already passed what the speech classifier sees.
SPEECH_PRIOR_LOG_ODDS = 1.5


def fit_source_classifier(table: pd.DataFrame, X: FloatArray) -> Unadapted:
    """Return a classifier of the actors' emotions that knows ordinary speech.

    Args:
        table: The rows that `extract_training_vectors` returns.
        X: Their vectors, shape (rows, features).
    """
    is_acted = table["emotion"].isin(EMOTIONS).to_numpy()
    acted = table[is_acted]
    classifier = Unadapted().fit(
        X[is_acted],
        acted["emotion"].to_numpy(str),
        speakers=(acted["source"] + acted["speaker"]).to_numpy(str),
        corpora=acted["source"].to_numpy(str),
    )
    Z = ((X - classifier.mean_) / classifier.scale_).astype(np.float32)
    sources = table["source"].where(table["is_speech"], "sounds").to_numpy(str)
    baseline_mean = classifier.means_[EMOTIONS.index(BASELINE_CLASS)]
    covariance = np.linalg.inv(classifier.basis_.astype(float) @ classifier.basis_.T)
    channel_covariance = _estimate_channel_covariance(table, Z)
    conversation_basis = compute_whitening_matrix(
        covariance + _CONVERSATION_CHANNEL_WEIGHT * channel_covariance, 0
    )
    covariance += channel_covariance
    for source, weight in ORDINARY_WEIGHTS.items():
        offset = Z[sources == source].mean(axis=0) - baseline_mean
        covariance += weight * WITHIN_SET_WEIGHT * np.cov(Z[sources == source].T)
        covariance += weight * BETWEEN_SET_WEIGHT * np.outer(offset, offset)
    basis = compute_whitening_matrix(covariance, 0)
    contrasts = classifier.means_ - baseline_mean
    weights, bias = _fit_conversation_classifier(Z, sources, contrasts, conversation_basis)
    classifier.ordinary_speech_ = OrdinarySpeech(
        basis, LOGIT_SCALE, weights, bias, *LOG_ODDS_RANGE
    ).get_state()
    is_known = is_acted | np.isin(sources, list(ORDINARY_WEIGHTS))
    distances = pd.Series(((Z[is_known] @ basis) ** 2).mean(axis=1)).groupby(sources[is_known])
    classifier.holdout_distance_ = float(distances.median().max())
    return classifier


def build_bundled_model(
    table: pd.DataFrame, X: FloatArray, feature_set: FeatureSet, corpora: Sequence[Corpus]
) -> Model:
    """Return the model to bundle.

    Args:
        table: The rows that `extract_training_vectors` returns.
        X: Their vectors, shape (rows, features).
        feature_set: The features of `X`.
        corpora: The acted corpora, whose audio and speakers the leak checks must recognise.
    """
    classifier = fit_source_classifier(table, X)
    is_acted = table["emotion"].isin(EMOTIONS).to_numpy()
    projection = DisplayProjection.fit(X[is_acted], table["emotion"][is_acted].to_numpy(str))
    segments = concatenate_segment_tables([detect_segments(corpus) for corpus in corpora])
    provenance = Provenance.from_segments(segments.select(segments.has_speech))
    # The unordered digests of the audio and of the speakers suffice to recognise these corpora.
    provenance = replace(
        provenance,
        recording_digests=provenance.recording_digests[:0],
        start=provenance.start[:0],
        end=provenance.end[:0],
    )
    descriptions = [
        {"name": each.layout, "layout": each.layout, "clips": len(each)} for each in corpora
    ]
    return Model(
        feature_set, SourceState(descriptions, classifier, projection, provenance), classifier
    )


def fit_speech_classifier(table: pd.DataFrame, X: FloatArray) -> FloatArray:
    """Return weights and then a bias, shape (features + 1,), that score non-speech under zero.

    Args:
        table: The rows that `extract_training_vectors` returns.
        X: Their vectors, shape (rows, features).
    """
    mean, scale, is_speech = X.mean(axis=0), X.std(axis=0), table["is_speech"]
    # Speech and non-speech have equal weight, and within each a small set counts for more.
    weights = table.groupby(["source", "is_speech"])["source"].transform("size") ** -0.5
    weights /= weights.groupby(is_speech).transform("sum")
    regression = LogisticRegression(C=10, max_iter=300)
    regression.fit((X - mean) / scale, is_speech, sample_weight=weights)
    coefficients = regression.coef_[0] / scale
    bias = regression.intercept_[0] - mean @ coefficients + SPEECH_PRIOR_LOG_ODDS
    return np.asarray(np.r_[coefficients, bias], np.float32)


def _estimate_channel_covariance(table: pd.DataFrame, Z: Array) -> Array:
    """Return the main part of the second moment of what a channel adds to the same utterance."""
    rows = table.reset_index(drop=True).reset_index()
    is_recorded = rows["channel"] == "recorded"
    pairs = rows[~is_recorded & rows["is_speech"]].merge(
        rows.loc[is_recorded, ["index", "start"]], on="start"
    )
    differences = Z[pairs["index_x"]] - Z[pairs["index_y"]]
    _, values, directions = np.linalg.svd(differences, full_matrices=False)
    components = (values[:, None] * directions)[:_CHANNEL_COMPONENT_COUNT]
    telephone_offset = differences[pairs["channel"] == "telephone"].mean(axis=0)
    covariance = components.T @ components / len(differences)
    return np.asarray(covariance + _TELEPHONE_WEIGHT * np.outer(telephone_offset, telephone_offset))


def _fit_conversation_classifier(
    Z: Array, sources: Array, contrasts: Array, basis: Array
) -> tuple[Array, float]:
    """Return the weights and the bias that tell conversation from scripted speech."""
    is_used = ~np.isin(sources, ["sounds", "synthetic"])
    Z, sources = Z[is_used], sources[is_used]
    is_conversation = sources == _CONVERSATION_SOURCE
    # The calls are calm and in English. They are moved towards each emotion and towards the sets
    # in other languages, so that neither is evidence against conversation.
    rng, count = np.random.default_rng(0), is_conversation.sum()
    names, source_indices, counts = np.unique(sources, return_inverse=True, return_counts=True)
    means = {name: Z[sources == name].mean(axis=0) for name in names}
    language_offsets = np.array([means[name] - means["crema-d"] for name in _FOREIGN_SOURCES])
    Z[is_conversation] += 0.8 * contrasts[rng.integers(len(contrasts), size=count)]
    Z[is_conversation] += (
        rng.uniform(0, 1, (count, 1))
        * language_offsets[rng.integers(len(language_offsets), size=count)]
    )
    row_weights = np.where(is_conversation, 1, 1 / (len(names) - 1)) / counts[source_indices]
    regression = LogisticRegression(C=2, max_iter=300)
    regression.fit(Z @ basis, is_conversation, sample_weight=row_weights)
    weights = CONVERSATION_SLOPE * basis @ regression.coef_[0]
    return weights, float(CONVERSATION_SLOPE * (regression.intercept_[0] - CONVERSATION_THRESHOLD))
