import numpy as np
import pytest
from factories import make_segments

from crossemo import CrossemoError
from crossemo.data.predictions import Predictions, check_min_confidence, decide_labels

CLASS_NAMES = ["anger", "fear", "joy"]
PROBABILITIES = np.array([[0.7, 0.2, 0.1], [0.3, 0.3, 0.4], [np.nan] * 3, [0, 1, 0]])


@pytest.fixture
def predictions():
    segments = make_segments([0, 1, 2, 3], [1, 2, 3, 4], has_speech=[True, True, False, True])
    return Predictions(segments, CLASS_NAMES, PROBABILITIES, min_confidence=0.5)


@pytest.mark.parametrize(
    ("min_confidence", "expected"),
    [
        (None, ["anger", "joy", "no_speech", "fear"]),
        (0, ["anger", "joy", "no_speech", "fear"]),
        (0.7, ["anger", "uncertain", "no_speech", "fear"]),
        (1, ["uncertain", "uncertain", "no_speech", "fear"]),
    ],
)
def test_decide_labels_applies_an_inclusive_threshold(min_confidence, expected):
    assert decide_labels(CLASS_NAMES, PROBABILITIES, min_confidence).tolist() == expected


def test_the_threshold_applies_to_the_confidence_as_it_is_written():
    probabilities = np.array([[0.6999996, 0.3000004], [0.6999994, 0.3000006]])
    assert decide_labels(["a", "b"], probabilities, 0.7).tolist() == ["a", "uncertain"]


def test_a_tie_goes_to_the_first_class():
    assert decide_labels(CLASS_NAMES, np.array([[0.2, 0.4, 0.4]])).tolist() == ["fear"]


def test_decide_labels_accepts_no_rows():
    assert decide_labels(CLASS_NAMES, np.empty((0, 3)), 0.5).shape == (0,)


@pytest.mark.parametrize("value", [-0.1, 1.01, 70, np.nan])
def test_an_invalid_min_confidence_is_named_with_its_value(value):
    with pytest.raises(CrossemoError, match=f"min.confidence.{value}.* from 0 to 1"):
        check_min_confidence(value)


def test_an_uncertain_row_keeps_its_probabilities(predictions):
    frame = predictions.to_frame(np.full(4, ""))
    assert frame.iloc[1, 4:].to_dict() == {
        "prediction": "uncertain", "confidence": 0.4, "p_anger": 0.3, "p_fear": 0.3, "p_joy": 0.4,
    }  # fmt: skip


def test_a_human_label_is_certain_if_it_is_a_class_and_the_segment_has_speech(predictions):
    labelled = predictions.with_human_labels(np.array(["", "fear", "joy", "boredom"]))
    frame = labelled.to_frame(np.full(4, ""))
    assert frame["prediction"].tolist() == ["anger", "fear", "no_speech", "fear"]
    assert frame["label_source"].tolist() == ["model", "human", "model", "model"]
    np.testing.assert_array_equal(frame["confidence"], [0.7, 1, np.nan, 1])
    np.testing.assert_array_equal(labelled.probabilities[1], [0, 1, 0])
    assert labelled.select([1, 0]).is_human.tolist() == [True, False]
    assert not predictions.is_human.any()


def test_a_corpus_column_never_replaces_an_output_column():
    segments = make_segments([0], [1], metadata={"label_source": ["rater 3"]})
    predictions = Predictions(segments, CLASS_NAMES, PROBABILITIES[:1])
    row = predictions.with_human_labels(np.array(["joy"])).to_frame(np.array(["fear"])).iloc[0]
    assert row.iloc[-3:].to_dict() == {
        "label_source": "human", "emotion": "fear", "given_label_source": "rater 3",
    }  # fmt: skip
