from dataclasses import replace

import numpy as np
import pytest
from factories import make_segments

from crossemo.analysis.proportions import aggregate_predictions
from crossemo.data.predictions import Predictions

NO_LABELS = np.full(4, "")


@pytest.fixture
def predictions():
    segments = make_segments(
        [0, 1, 4, 9],
        [1, 4, 9, 11],
        has_speech=[True, True, False, True],
        speaker=list("AAAB"),
        metadata={"room": list("xyxz")},
    )
    probabilities = np.array([[0.9, 0.1], [0.4, 0.6], [np.nan, np.nan], [0.2, 0.8]])
    return Predictions(segments, ["anger", "joy"], probabilities)


def get_shares(summary, prefix="share"):
    return summary.filter(regex=f"^{prefix}_").to_dict("list")


def test_shares_are_of_each_speakers_seconds_of_speech(predictions):
    summary = aggregate_predictions(predictions, predictions, NO_LABELS)
    assert summary[["segments", "speech_seconds"]].to_numpy().tolist() == [[2, 4], [1, 2]]
    assert get_shares(summary) == {"share_anger": [0.25, 0], "share_joy": [0.75, 1]}
    assert summary["room"].fillna("").tolist() == ["", "z"]


def test_uncertain_has_a_share_with_min_confidence(predictions):
    adapted, unadapted = (replace(predictions, min_confidence=value) for value in (0.7, 0.85))
    summary = aggregate_predictions(adapted, unadapted, NO_LABELS)
    assert get_shares(summary) == {
        "share_anger": [0.25, 0], "share_joy": [0, 1], "share_uncertain": [0.75, 0],
    }  # fmt: skip
    assert summary["unadapted_share_uncertain"].tolist() == [0.75, 1]


def test_a_human_label_counts_in_the_adapted_shares_only(predictions):
    labelled = predictions.with_human_labels(np.array(["", "anger", "", ""]))
    summary = aggregate_predictions(labelled, predictions, NO_LABELS)
    assert summary.loc[0, ["share_anger", "unadapted_share_anger"]].tolist() == [1, 0.25]
