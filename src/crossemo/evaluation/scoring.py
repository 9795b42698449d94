"""All the scores of one set of predictions, as `metrics.json` holds them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from crossemo.core.types import Array
from crossemo.corpora.filtering import coerce_numbers
from crossemo.data.predictions import Predictions
from crossemo.evaluation import metrics
from crossemo.evaluation.segment_frame import (
    CORPUS_NAME,
    RECORDING_DIGEST,
    SPEAKER_ID,
)
from crossemo.evaluation.uncertainty import compare_paired_uar, compute_score_intervals

PRIMARY_METRICS = "uar", "accuracy", "macro_f1"
_AGE_BAND_MIN_YEARS = {"under 18": 0, "18 to 39": 18, "40 to 59": 40, "60 and over": 60}


def compute_scores(table: pd.DataFrame, predictions: Predictions, seed: int) -> dict[str, Any]:
    """Return every metric, with intervals and breakdowns, as in `metrics.json`.

    Args:
        table: Rows of `build_segment_frame` whose `emotion` is one of the predicted classes.
        predictions: The predictions of those rows, all of which have speech.
        seed: The seed of the bootstrap.
    """
    labels, class_count = list(predictions.class_names), len(predictions.class_names)
    y_true, y_pred = (
        encode_classes(table["emotion"], labels),
        encode_classes(predictions.label, labels),
    )
    matrix = metrics.compute_confusion_matrix(y_true, y_pred, class_count)
    groups, unit = _get_independent_groups(table)
    class_metrics = metrics.compute_class_metrics(matrix)
    majority = metrics.compute_confusion_matrix(
        y_true, np.full_like(y_true, matrix.sum(axis=1).argmax()), class_count
    )
    return {
        **_summarise_confusions(matrix),
        "calibration_error": metrics.compute_calibration_error(
            y_pred == y_true, predictions.confidence
        ),
        "clips": len(y_true),
        "intervals": compute_score_intervals(y_true, y_pred, class_count, groups, seed),
        "intervals_over": unit,
        "majority": _summarise_confusions(majority),
        "labels": labels,
        "confusion": matrix.tolist(),
        "per_class": {
            label: {name: float(values[index]) for name, values in class_metrics.items()}
            | {"clips": int(matrix[index].sum())}
            for index, label in enumerate(labels)
        },
        **_score_proportions(table, y_true, y_pred, labels),
        **{
            name: _score_groups(keys, y_true, y_pred, class_count)
            for name, keys in _get_breakdown_keys(table).items()
        },
    }


def compute_gain(
    table: pd.DataFrame, predictions: Predictions, baseline: Predictions, seed: int
) -> dict[str, Any]:
    """Return the gain in UAR over `baseline`, its interval and its p-value.

    Args:
        table: As in `compute_scores`.
        predictions: As in `compute_scores`.
        baseline: Other predictions of the same rows and classes.
        seed: The seed of the permutation test.
    """
    groups, _ = _get_independent_groups(table)
    y_true, y_pred, y_baseline = (
        encode_classes(labels, predictions.class_names)
        for labels in (table["emotion"], predictions.label, baseline.label)
    )
    return compare_paired_uar(y_true, y_pred, y_baseline, groups, seed)


def get_speaker_names(table: pd.DataFrame) -> pd.Series:
    """Return a name for each row's speaker that tells different people apart.

    Args:
        table: Rows of `build_segment_frame`.
    """
    if table[SPEAKER_ID].nunique() == table["speaker"].nunique():
        return table["speaker"]
    corpus = table["corpus"] if "corpus" in table else table[CORPUS_NAME]
    return (corpus + "/" + table["speaker"]).where(table["speaker"] != "", "")


def encode_classes(labels: Array | pd.Series, class_names: Sequence[str]) -> Array:
    """Return the index of each of `labels` in `class_names`, or -1 where it is absent.

    Args:
        labels: Shape (segment_count,).
        class_names: Distinct class names.
    """
    return pd.Index(class_names).get_indexer(pd.Index(labels))


def _summarise_confusions(matrix: Array) -> dict[str, float]:
    return {name: float(value) for name, value in metrics.compute_summary_metrics(matrix).items()}


def _get_independent_groups(table: pd.DataFrame) -> tuple[Array, str]:
    """Number the speakers. A recording with no speaker id is a group of its own."""
    speaker_indices, names = pd.factorize(table[SPEAKER_ID].mask(table[SPEAKER_ID] == ""))
    recordings = pd.factorize(table[RECORDING_DIGEST])[0]
    groups = pd.factorize(np.where(speaker_indices < 0, len(names) + recordings, speaker_indices))[
        0
    ]
    if groups.max() > 0:
        return groups, "speakers" if len(names) else "recordings"
    return np.arange(len(table)), "clips"


def _get_breakdown_keys(table: pd.DataFrame) -> dict[str, pd.Series]:
    keys = {"per_speaker": get_speaker_names(table)}
    if "gender" in table:
        keys["per_gender"] = table["gender"]
    if "age" in table:
        years = coerce_numbers(table["age"])
        bands = pd.cut(
            years,
            [*_AGE_BAND_MIN_YEARS.values(), np.inf],
            right=False,
            labels=list(_AGE_BAND_MIN_YEARS),
        )
        # An age given in words, such as "elderly", is its own band.
        keys["per_age"] = bands.astype(object).where(years.notna(), table["age"])
    return keys


def _score_groups(
    keys: pd.Series, y_true: Array, y_pred: Array, class_count: int
) -> dict[str, Any]:
    groups, names = pd.factorize(keys.mask(keys == ""), sort=True)
    if not (has_group := groups >= 0).any():
        return {}
    matrices = metrics.compute_group_confusions(
        y_true[has_group], y_pred[has_group], class_count, groups[has_group]
    )
    scores = metrics.compute_summary_metrics(matrices)
    majority_accuracies = matrices.sum(axis=2).max(axis=1) / matrices.sum(axis=(1, 2))
    return {
        str(name): {key: float(scores[key][index]) for key in PRIMARY_METRICS}
        | {"clips": int(matrices[index].sum())}
        | {"majority_accuracy": float(majority_accuracies[index])}
        for index, name in enumerate(names)
    }


def _score_proportions(
    table: pd.DataFrame, y_true: Array, y_pred: Array, labels: list[str]
) -> dict[str, float]:
    """Return the error of each speaker's class proportions, and the neutral rank correlation."""
    groups, _ = pd.factorize(table[SPEAKER_ID].mask(table[SPEAKER_ID] == ""))
    if not (has_group := groups >= 0).any():
        return {}
    matrices = metrics.compute_group_confusions(
        y_true[has_group], y_pred[has_group], len(labels), groups[has_group]
    )
    true, predicted = (matrices.sum(axis=a) / matrices.sum(axis=(1, 2))[:, None] for a in (2, 1))
    result = {"share_error": float(np.abs(true - predicted).sum(axis=1).mean() / 2)}
    if "neutral" in labels:
        neutral_index = labels.index("neutral")
        neutral = pd.DataFrame(
            {"true": true[:, neutral_index], "predicted": predicted[:, neutral_index]}
        )
        if neutral["true"].nunique() > 1:
            # Predicting one share for everybody says nothing about their order.
            result["share_rank"] = float(neutral.corr("spearman").fillna(0).to_numpy()[0, 1])
    return result
