import pytest

from crossemo.segmentation.utterances import find_utterances


@pytest.mark.parametrize(
    ("spans", "expected"),
    [
        ([], []),
        ([(1, 2), (2.5, 4)], [(1, 4)]),
        ([(1, 2), (2.5, 4), (5, 6)], [(1, 4), (5, 6)]),
        ([(0, 4), (4.3, 8), (8.5, 12)], [(0, 8), (8.5, 12)]),
        ([(0, 7), (7, 14), (14, 20)], [(0, 20)]),
    ],
    ids=["none", "short pause", "long pause", "long speech", "no pause"],
)
def test_segments_are_merged_into_utterances(spans, expected):
    assert find_utterances(spans) == expected
