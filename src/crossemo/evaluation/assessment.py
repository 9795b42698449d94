"""Scoring the segments that were not trained on, and flagging the protocol of a score."""

from typing import Any

import numpy as np

from crossemo.core.types import Array
from crossemo.data.predictions import Predictions
from crossemo.data.segments import SegmentTable
from crossemo.evaluation.scoring import PRIMARY_METRICS, compute_gain, compute_scores
from crossemo.evaluation.segment_frame import build_segment_frame
from crossemo.methods.estimator import Method

#: What every export says about a score.
PROTOCOL_FLAGS = "transductive", "used_speaker_ids", "used_target_labels", "speaker_dependent"


def score_predictions(
    predictions: Predictions,
    true_labels: Array,
    audio_overlap_mask: Array,
    speaker_overlap_mask: Array,
    baseline: Predictions | None,
    seed: int,
) -> dict[str, Any]:
    """Return the scores, with those of `baseline` under `unadapted`.

    Audio that was trained on is never in the headline figures, which are NaN if no other is left.
    It is then scored under `trained_on`. If some speakers were trained on, the scores of the
    others are under `speaker_disjoint`.

    Args:
        predictions: The predictions to score.
        true_labels: Shape (segment_count,), with "" for an unlabelled segment.
        audio_overlap_mask: Shape (segment_count,), True where the audio was trained on.
        speaker_overlap_mask: Shape (segment_count,), True where the speaker was trained on.
        baseline: Predictions of the same segments to compare with, or None.
        seed: The seed of the bootstrap and of the permutation test.

    Returns:
        The content of `metrics.json`. Scores are fractions.
    """
    table = build_segment_frame(predictions.segments, true_labels)
    y_true = table["emotion"]
    reasons = {
        "unlabelled": (y_true == "").to_numpy(),
        "other_class": ~y_true.isin(predictions.class_names).to_numpy(),
        "no_speech": ~predictions.segments.has_speech,
    }
    scorable = np.ones(len(y_true), bool)
    unscored = {}
    for reason, rows in reasons.items():
        unscored[reason] = int((scorable & rows).sum())
        scorable &= ~rows
    unscored["trained_on"] = int((scorable & audio_overlap_mask).sum())
    scored = scorable & ~audio_overlap_mask

    def score_rows(rows: Array) -> dict[str, Any]:
        if not rows.any():
            return dict.fromkeys(PRIMARY_METRICS, np.nan) | {"clips": 0}
        subset, selected = table[rows], predictions.select(rows)
        scores = compute_scores(subset, selected, seed)
        if baseline is not None:
            selected_baseline = baseline.select(rows)
            scores["unadapted"] = compute_scores(subset, selected_baseline, seed)
            scores["gain"] = compute_gain(subset, selected, selected_baseline, seed)
        return scores

    result = score_rows(scored) | {"unscored": unscored}
    result["speaker_dependent"] = bool((scored & speaker_overlap_mask).any())
    if result["speaker_dependent"]:
        result["speaker_disjoint"] = score_rows(scored & ~speaker_overlap_mask)
    if not scored.any() and scorable.any():
        result["trained_on"] = score_rows(scorable)
    return result


def get_protocol_flags(
    method: Method, segments: SegmentTable, *, inductive: bool, speaker_ids: bool, labelled: bool
) -> dict[str, bool]:
    """Return what a method was given of the target, which every export shows beside a score.

    Args:
        method: The method.
        segments: The target's segments.
        inductive: Whether the scored segments were withheld from adaptation.
        speaker_ids: Whether the method was given the target's speaker ids.
        labelled: Whether it was given target labels.

    Returns:
        The value of each of `PROTOCOL_FLAGS` except `speaker_dependent`.
    """
    return {
        "transductive": method.uses_target and not inductive,
        "used_speaker_ids": method.uses_speakers
        and speaker_ids
        and bool((segments.adaptation_group != "").any()),
        "used_target_labels": labelled,
    }
