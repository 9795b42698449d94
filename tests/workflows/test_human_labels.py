import numpy as np
import pandas as pd
import pytest
from factories import (
    copy_with_changes,
    make_clusters,
    make_conversation,
    write_audio,
    write_vector_corpora,
)

import crossemo

LABELLED_ROWS = [0, 6, 12, 18, 30]
#: The first label contradicts the target's own, which is anger.
HUMAN_LABELS = ["sadness", "happiness", "neutral", "sadness", "happiness"]


@pytest.fixture
def options(tmp_path):
    (source, target), vector_file = write_vector_corpora(
        tmp_path, a=make_clusters(0), b=make_clusters(1, noise=0.3)
    )
    labelled = copy_with_changes(
        target, "labelled.csv", lambda table: table.iloc[LABELLED_ROWS].assign(emotion=HUMAN_LABELS)
    )
    return {"target": target, "source": source, "features": vector_file, "labelled": labelled}


def test_a_labelled_segment_carries_its_label_and_is_not_scored(options, tmp_path):
    result = crossemo.run(**options, min_confidence=0.5, out=tmp_path / "out")
    table = pd.read_csv(tmp_path / "out/predictions.csv")
    human_rows, model_rows = table.iloc[LABELLED_ROWS], table.drop(index=LABELLED_ROWS)
    assert human_rows["prediction"].tolist() == HUMAN_LABELS
    assert set(human_rows["label_source"]) == {"human"}
    assert set(model_rows["label_source"]) == {"model"}
    assert set(human_rows["confidence"]) == {1}
    assert table.loc[0, ["emotion", "p_anger", "p_sadness"]].tolist() == ["anger", 0, 1]
    assert result.summary.loc[0, ["share_sadness", "unadapted_share_anger"]].tolist() == [1, 1]

    metrics = result.metrics
    assert (metrics["clips"], metrics["unscored"]["trained_on"]) == (91, 5)
    assert np.sum(metrics["confusion"]) == np.sum(metrics["unadapted"]["confusion"]) == 91
    assert metrics["confident"] == {"coverage": 1, "accuracy": 1}


def test_truth_does_not_score_a_labelled_segment(options):
    truth = copy_with_changes(options["target"], "truth.csv", lambda table: table[:24])
    metrics = crossemo.run(**options, truth=truth).metrics
    assert (metrics["clips"], metrics["unscored"]["trained_on"]) == (20, 4)


def test_human_labels_follow_the_label_mapping(options):
    predictions = crossemo.run(**options, labels="sentiment").predictions.iloc[LABELLED_ROWS]
    expected = ["negative", "positive", "neutral", "negative", "positive"]
    assert predictions["prediction"].tolist() == expected
    assert set(predictions["label_source"]) == {"human"}


def test_label_source_is_written_only_with_labelled(options):
    assert "label_source" not in crossemo.run(**options | {"labelled": None}).predictions


@pytest.mark.slow
def test_a_labelled_span_labels_the_detected_segment_that_it_covers(model_file, tmp_path):
    path = str(write_audio(tmp_path / "talk.wav", make_conversation([2, 14, 27], 33)))
    labelled = pd.DataFrame({"path": [path], "start": 13.5, "end": 17.5, "emotion": "sadness"})
    predictions = crossemo.run(path, model=model_file, labelled=labelled).predictions
    assert predictions["label_source"].tolist() == ["model", "human", "model"]
    assert predictions["prediction"][1] == "sadness"
