import pytest

from crossemo import CrossemoError
from crossemo.data.turns import Turn


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["A", "Dr Lee"], [("A", ""), ("Dr Lee", "")]),
        (["A: good morning", "B"], [("A", "good morning"), ("B", "")]),
        (["anger", "neutral"], [("", "anger"), ("", "neutral")]),
        (["How are you today?", "Fine"], [("", "How are you today?"), ("", "Fine")]),
        (["", "silence"], [("", "")]),
    ],
)
def test_labels_are_speakers_or_text(read_content, labels, expected):
    content = "".join(f"{n}\t{n + 1}\t{label}\n" for n, label in enumerate(labels))
    assert [turn[2:4] for turn in read_content(".txt", content)] == expected


def test_decimal_commas_frequency_ranges_and_points(read_content, caplog):
    content = "1,000000\t2,900000\tA\n\\\t100,0\t3000,0\n4,0\t4,0\tB\n"
    assert read_content(".txt", content) == [Turn(1, 2.9, "A")]
    assert "1 turn with no duration" in caplog.text


def test_other_text_is_refused(read_content):
    with pytest.raises(CrossemoError, match="line 2 is not an Audacity label"):
        read_content(".txt", "1\t2\tA\n[Ann] 10:02:11")


def test_quoted_cells(read_content):
    assert read_content(".txt", '"1.0"\t"2.9"\t"A"\n') == [Turn(1, 2.9, "A")]
