import pytest

from crossemo import CrossemoError
from crossemo.data.labels import LabelMapping, normalise_label


def test_label_mapping_renames_keeps_and_merges():
    assert [normalise_label(name) for name in ("Angry ", "ANG", "joy", "Stressed", "n/a")] == [
        "anger", "anger", "happiness", "stressed", "",
    ]  # fmt: skip
    sentiment = LabelMapping.parse("Sentiment", {"calm": "neutral"})
    labels = ["fear", "calm", "happiness", "surprise", "negative"]
    assert [sentiment.map_training_label(x) for x in labels] == [
        "fear",
        "neutral",
        "happiness",
        "",
        "negative",
    ]
    assert [sentiment.map_output_label(x) for x in labels] == [
        "negative",
        "neutral",
        "positive",
        "",
        "negative",
    ]
    with pytest.raises(CrossemoError, match="straight to its final name"):
        LabelMapping.parse(None, {"a": "b", "b": "c"})
    with pytest.raises(CrossemoError, match="Did you mean 'anger'"):
        LabelMapping.parse("angr,fear").check(["anger", "fear"])


@pytest.mark.parametrize("label", ["ang.", "Anger.", "['angry']", "\uff41\uff4e\uff47"])
def test_normalise_label_ignores_punctuation_and_full_width_letters(label):
    assert normalise_label(label) == "anger"
