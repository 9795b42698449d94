import tracemalloc

import numpy as np
import pytest
from factories import CLASSES, make_segments
from hypothesis import given
from hypothesis import strategies as st

from crossemo.data.label_table import LabelTable


def make_labels(spans, **fields):
    """Return a `LabelTable` of (start, end, label) triples."""
    start, end, classes = ([span[column] for span in spans] for column in range(3))
    return LabelTable(make_segments(start, end, **fields), np.array(classes, str))


def test_classes_must_have_one_item_per_segment():
    with pytest.raises(ValueError, match="classes has 1 items; expected 2"):
        LabelTable(make_segments([0, 1], [1, 2]), np.array(["anger"]))


@pytest.mark.parametrize(
    ("spans", "expected"),
    [
        ([(10, 14, "anger")], "anger"),
        ([(0, 60, "anger"), (11, 12, "anger")], "anger"),
        ([(11.9, 20, "anger")], "anger"),
        ([(12, 20, "anger")], ""),
        ([(9, 11.5, "anger"), (13, 15, "anger")], "anger"),
        ([(10, 11.5, "anger"), (10.1, 11.6, "anger")], ""),
        ([(10, 13, "anger"), (13, 14, "fear")], "anger"),
        ([(10, 14, "anger"), (10, 13, "fear")], ""),
        ([(9, 15, "anger"), (10, 14, "")], "anger"),
        ([(10, 14, "")], ""),
        ([], ""),
    ],
)
def test_a_segment_takes_the_one_label_that_covers_most_of_it(spans, expected):
    assert make_labels(spans).transfer_to(make_segments([10], [14])).classes.tolist() == [expected]


@pytest.mark.parametrize("end", [2, np.nan])
def test_another_recording_matches_only_by_its_samples(end):
    labels = make_labels([(0, end, "anger")], waveform_digest=7)
    copies = make_segments([0, 0], [end, end], recording_digest=[2, 3], waveform_digest=[7, 8])
    assert labels.transfer_to(copies).classes.tolist() == ["anger", ""]


def test_a_label_without_speech_is_not_transferred():
    labels = make_labels([(0, 2, "anger")], has_speech=False, waveform_digest=0)
    assert labels.transfer_to(labels.segments).classes.tolist() == [""]


SPANS = st.tuples(st.integers(0, 20), st.integers(1, 8), st.sampled_from([2**63 + 1, 2**63 + 2]))


@pytest.mark.slow
@given(st.lists(st.tuples(SPANS, st.sampled_from("ab"))), st.lists(SPANS, min_size=1))
def test_coverage_equals_a_count_of_whole_seconds(labelled_spans, spans):
    def build_segments(rows, waveform_digest):
        start, length, digests = ([row[column] for row in rows] for column in range(3))
        return make_segments(
            start, np.add(start, length), recording_digest=digests, waveform_digest=waveform_digest
        )

    def find_label(start, length, digest):
        seconds = {"a": set(), "b": set()}
        for (other_start, other_length, other_digest), label in labelled_spans:
            if other_digest == digest:
                seconds[label] |= set(range(other_start, other_start + other_length))
        own_seconds = set(range(start, start + length))
        matches = [label for label in "ab" if 2 * len(seconds[label] & own_seconds) > length]
        return matches[0] if len(matches) == 1 else ""

    labels = LabelTable(
        build_segments([span for span, _ in labelled_spans], 1),
        np.array([label for _, label in labelled_spans], str),
    )
    actual = labels.transfer_to(build_segments(spans, 2)).classes.tolist()
    assert actual == [find_label(*span) for span in spans]


def test_memory_is_linear_within_one_recording():
    start = 3.0 * np.arange(5000)
    rows = np.random.default_rng(0).permutation(5000)[:2000]
    expected = np.full(5000, "", "U9")
    expected[rows] = np.resize(CLASSES, 2000)
    labels = LabelTable(make_segments(start[rows] + 0.1, start[rows] + 2), expected[rows])
    segments = make_segments(start, start + 2)
    tracemalloc.start()
    try:
        actual = labels.transfer_to(segments).classes
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    np.testing.assert_array_equal(actual, expected)
    # One float for each pair of a segment and a label would take 80 MB.
    assert peak_bytes < 20 * 10**6
