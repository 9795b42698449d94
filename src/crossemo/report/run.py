"""The page that `run` writes."""

from typing import Any

import numpy as np
import pandas as pd

from crossemo.data.feature_table import FeatureTable
from crossemo.data.predictions import UNCERTAIN, Predictions
from crossemo.evaluation.scoring import encode_classes, get_speaker_names
from crossemo.evaluation.segment_frame import build_segment_frame
from crossemo.model.model import Model
from crossemo.report.page import get_label_styles, render_template
from crossemo.report.scatter_plot import build_scatter_plot
from crossemo.report.score_remarks import (
    describe_majority_baseline,
    describe_missed_classes,
    get_displayed_scores,
    is_above_majority,
)
from crossemo.report.timelines import build_timelines

MAX_TABLE_ROWS = 200
#: With a wider interval of the accuracy, the report asks for more labels.
_MAX_PRECISE_INTERVAL_WIDTH = 0.3


def render_run_page(
    model: Model,
    features: FeatureTable,
    unadapted: Predictions,
    adapted: Predictions,
    metrics: dict[str, Any] | None,
    skipped: pd.DataFrame,
    run_metadata: dict[str, Any],
) -> str:
    """Return the content of `report.html`.

    Args:
        model: The adapted model.
        features: The target's segments, including those without speech.
        unadapted: The source classifier's predictions of those segments.
        adapted: The adapted model's predictions of them, with any human labels.
        metrics: The content of `metrics.json`, or None for an unlabelled target.
        skipped: The `corpus`, `path` and `reason` of each row that could not be used.
        run_metadata: The content of `run.json`.
    """
    speech_features, speech_mask = features.select_speech(), features.segments.has_speech
    has_uncertain = adapted.min_confidence is not None and UNCERTAIN not in model.labels
    displayed_labels = model.labels + [UNCERTAIN] * has_uncertain
    scores, mix = get_displayed_scores(metrics), None
    if len(speech_features):
        mix = _summarise_predictions(
            model,
            speech_features,
            unadapted.select(speech_mask),
            adapted.select(speech_mask),
            displayed_labels,
        )
    return render_template(
        "run.html",
        record=run_metadata,
        labels=get_label_styles(model.labels),
        displayed_labels=get_label_styles(displayed_labels),
        segment_count=len(features),
        no_speech_count=len(features) - len(speech_features),
        metrics=metrics,
        scores=scores,
        mix=mix,
        curves=model.method.get_curves(),
        skipped=skipped.to_dict("records"),
        max_rows=MAX_TABLE_ROWS,
        **(_interpret_scores(scores) if scores else {}),
    )


def _interpret_scores(scores: dict[str, Any]) -> dict[str, Any]:
    return {
        "majority_remark": describe_majority_baseline(scores),
        "missed_remark": describe_missed_classes(scores),
        "is_above_majority": is_above_majority(scores),
        "is_imprecise": np.ptp(scores["intervals"]["accuracy"]) > _MAX_PRECISE_INTERVAL_WIDTH,
    }


def _summarise_predictions(
    model: Model,
    speech_features: FeatureTable,
    unadapted: Predictions,
    adapted: Predictions,
    displayed_labels: list[str],
) -> dict[str, Any]:
    """Return the template values that need no true labels."""
    label_count, segment_count = len(displayed_labels), len(speech_features)
    unadapted_indices = encode_classes(unadapted.label, displayed_labels)
    adapted_indices = encode_classes(adapted.label, displayed_labels)
    counts = np.bincount(adapted_indices, minlength=label_count)
    is_predicted = ~adapted.is_human
    confidence = adapted.confidence[is_predicted]
    is_changed = (unadapted_indices != adapted_indices)[is_predicted]
    class_mix = getattr(model.method, "class_mix_", None)
    names = get_speaker_names(build_segment_frame(speech_features.segments, adapted.label))
    has_speaker = (names != "").to_numpy()
    by_speaker = pd.crosstab(names[has_speaker], adapted_indices[has_speaker]).reindex(
        columns=range(label_count), fill_value=0
    )
    return {
        "count": segment_count,
        "human_count": int(adapted.is_human.sum()),
        "uncertain_count": int(counts[len(model.labels) :].sum()),
        "ranked_labels": [
            (model.labels[index], counts[index] / segment_count)
            for index in np.argsort(-counts[: len(model.labels)], kind="stable")
            if counts[index]
        ],
        "unadapted": np.bincount(unadapted_indices, minlength=label_count) / segment_count,
        "adapted": counts / segment_count,
        "estimated": None if class_mix is None else model.merge_class_probabilities(class_mix),
        "adaptation_weight": getattr(model.method, "trust_", None),
        "changed_share": float(is_changed.mean()) if len(is_changed) else None,
        "confidence": float(confidence.mean()) if len(confidence) else None,
        "histogram": np.bincount(np.minimum(confidence * 10, 9).astype(int), minlength=10).tolist(),
        "speakers": {
            name: {"clips": int(row.sum()), "shares": row / row.sum()}
            for name, row in zip(by_speaker.index, by_speaker.to_numpy(), strict=True)
        },
        "timelines": build_timelines(
            speech_features.segments, unadapted_indices, adapted_indices, label_count
        ),
        "scatter_plot": build_scatter_plot(
            model, speech_features, unadapted_indices, adapted_indices
        ),
    }
