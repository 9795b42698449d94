import numpy as np
from factories import make_segments
from hypothesis import given
from hypothesis import strategies as st

from crossemo.model.provenance import Provenance

SPANS = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 20), st.integers(1, 9)), min_size=1)


def build_segments(spans, first_digest):
    recording, start, length = np.array(spans).T
    digests = first_digest + np.arange(len(spans))
    return make_segments(start, start + length, recording_digest=recording, waveform_digest=digests)


@given(SPANS, SPANS)
def test_find_audio_overlap_matches_a_comparison_of_all_pairs(training_spans, scored_spans):
    expected = [
        any(f == g and a < b + m and b < a + n for g, b, m in training_spans)
        for f, a, n in scored_spans
    ]
    provenance = Provenance.from_segments(build_segments(training_spans, 1))
    assert provenance.find_audio_overlap(build_segments(scored_spans, 10**6)).tolist() == expected
