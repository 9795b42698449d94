"""Scoring a run against the target's labels, once every prediction has been made."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from crossemo.core.errors import CrossemoError
from crossemo.core.progress import format_count, format_counts, record_warning
from crossemo.core.types import Array
from crossemo.data.labels import suggest_label_spelling
from crossemo.data.predictions import UNCERTAIN, Predictions
from crossemo.data.segments import SegmentTable
from crossemo.evaluation.assessment import get_protocol_flags, score_predictions
from crossemo.model.model import Model
from crossemo.workflows.inputs import format_rename
from crossemo.workflows.run.config import RunConfig
from crossemo.workflows.run.loading import RunData, RunInputs


def get_reference_labels(inputs: RunInputs, data: RunData) -> Array:
    """Return the label of each target segment, or "": from `truth` if given, else its own.

    The rows of `truth` are matched by recording and start.

    Raises:
        CrossemoError: If no row of `truth` is in the target.
    """
    if inputs.truth is None or data.truth is None:
        return inputs.target.align_labels(data.target.segments).classes
    labels = pd.Series(data.truth.classes).groupby(_make_keys(data.truth.segments))
    labels_by_key = labels.agg(["first", "nunique"])
    target_keys = _make_keys(data.target.segments)
    is_matched = labels_by_key.index.isin(target_keys)
    name = inputs.truth.name
    if not is_matched.any():
        raise CrossemoError(f"No clip of {name} is in the target, so none can be scored.")
    is_usable = is_matched & (labels_by_key["nunique"] == 1)
    if unused_count := int((~is_usable).sum()):
        record_warning(
            f"{name}: {format_count(unused_count, 'clip')} not in the target or labelled in two "
            "ways."
        )
    return target_keys.map(labels_by_key["first"][is_usable]).fillna("").to_numpy(str)


def score_run(
    config: RunConfig,
    inputs: RunInputs,
    model: Model,
    adapted: Predictions,
    unadapted: Predictions,
    true_labels: Array,
) -> dict[str, Any] | None:
    """Return the content of `metrics.json`, or None if the target has no labels.

    The scores cover every segment's most probable label. With `min_confidence`, `confident` has
    the share of the scored segments that reach it, and their accuracy.

    Args:
        config: The run's arguments.
        inputs: Its corpora.
        model: The adapted model.
        adapted: Its predictions of the target.
        unadapted: The source classifier's predictions of the target.
        true_labels: Each segment's label before any mapping, or "". Shape (segment_count,).
    """
    if (true_labels == "").all():
        return None
    # A dropped class keeps its name, so that it is not counted as unlabelled.
    y_true = np.array([model.map_output_label(label) or label for label in true_labels.tolist()])
    segments, provenance = adapted.segments, model.provenance
    audio_overlap_mask = provenance.find_audio_overlap(segments) | adapted.is_human
    speaker_overlap_mask = provenance.find_speaker_overlap(segments)
    metrics = score_predictions(
        replace(adapted, min_confidence=None),
        y_true,
        audio_overlap_mask,
        speaker_overlap_mask,
        replace(unadapted, min_confidence=None),
        config.seed,
    ) | get_protocol_flags(
        model.method,
        segments,
        inductive=False,
        speaker_ids=config.speaker_ids,
        labelled=model.labelled_provenance is not None,
    )
    is_output_label = np.isin(y_true, model.labels)
    if config.min_confidence is not None and metrics["clips"]:
        is_scored = is_output_label & segments.has_speech & ~audio_overlap_mask
        is_confident = is_scored & (adapted.label != UNCERTAIN)
        is_correct = adapted.label[is_confident] == y_true[is_confident]
        metrics["confident"] = {
            "coverage": is_confident.sum() / is_scored.sum(),
            "accuracy": is_correct.mean() if len(is_correct) else np.nan,
        }

    name = inputs.target.name
    other_counts = pd.Series(true_labels[(true_labels != "") & ~is_output_label]).value_counts()
    merged_count = int((y_true != true_labels).sum())
    record_warning(
        f"{name}: scored {metrics['clips']:,} of {format_count(len(segments), 'row')}"
        + (f", with {merged_count:,} merged" if merged_count else "")
        + (
            ". Of other classes, so labelled but unscored: "
            f"{format_counts(other_counts.to_dict())}."
            if len(other_counts)
            else "."
        )
    )
    for label in other_counts.index:
        if spelling := suggest_label_spelling(label):
            record_warning(
                f"{name}: did you mean '{spelling}' for '{label}'? Give "
                f"{format_rename(label, spelling)}."
            )
    _warn_about_overlap(inputs, metrics, segments.speaker[~speaker_overlap_mask])
    return metrics


def _warn_about_overlap(inputs: RunInputs, metrics: dict[str, Any], unseen_speakers: Array) -> None:
    name = inputs.target.name
    if "trained_on" in metrics:
        record_warning(
            f"{name}: the model was trained on these very clips, so there is no honest score."
        )
    elif overlap_count := metrics["unscored"]["trained_on"]:
        record_warning(
            f"{name}: left {format_count(overlap_count, 'clip')} out of the scores, as the model "
            "was trained on that audio."
        )
    if metrics["speaker_dependent"]:
        record_warning(
            f"{name}: the scores are speaker-dependent, as the model was trained on some of these "
            "speakers. The others have "
            f"{format_count(metrics['speaker_disjoint']['clips'], 'clip')}."
        )
    source_speakers = {
        speaker
        for corpus in inputs.sources
        if corpus.layout == "table" and "corpus" not in corpus.table
        for speaker in corpus.table["speaker"]
    } - {""}
    if inputs.target.layout == "table" and source_speakers & set(unseen_speakers):
        record_warning(
            f"{name} shares speaker ids with a source, but its audio lies elsewhere, so they are "
            "taken for different people. If they are the same, give both tables a `corpus` column "
            "with one name in it."
        )


def _make_keys(segments: SegmentTable) -> pd.Series:
    start = pd.Series(np.nan_to_num(segments.start).round(2))
    return pd.Series(segments.recording_digest).astype(str) + " " + start.astype(str)
