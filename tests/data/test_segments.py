import numpy as np
from factories import SAMPLE_RATE, make_segments

from crossemo.data.segments import concatenate_segment_tables

MASK = 2**64 - 1


def compute_splitmix64(value):
    value = (value + 0x9E3779B97F4A7C15) & MASK
    value = ((value ^ value >> 30) * 0xBF58476D1CE4E5B9) & MASK
    value = ((value ^ value >> 27) * 0x94D049BB133111EB) & MASK
    return value ^ value >> 31


def test_segment_id_is_a_fixed_function_of_the_recording_and_sample_range():
    assert compute_splitmix64(0) == 0xE220A8397B1DCDAF
    segments = make_segments([1.5, np.nan], [2, np.nan], recording_digest=MASK - 4)
    expected = [
        compute_splitmix64(compute_splitmix64(compute_splitmix64(MASK - 4) ^ start) ^ end)
        for start, end in [(24000, 32000), (MASK, MASK)]
    ]
    assert segments.segment_id.tolist() == expected


def test_segment_id_ignores_names_row_order_and_rounding_under_a_sample():
    segments = make_segments([0, 1.1], [1, 2])
    renamed = make_segments(
        [1.1 + 0.4 / SAMPLE_RATE, 0], [2, 1], path="b.wav", speaker="A", waveform_digest=9
    )
    joined = concatenate_segment_tables([segments, renamed])
    np.testing.assert_array_equal(joined.segment_id, segments.segment_id[[0, 1, 1, 0]])


def test_segment_ids_of_neighbouring_spans_and_recordings_differ():
    digests, start, end = np.mgrid[:20, :50, :50].reshape(3, -1)
    segments = make_segments(start / SAMPLE_RATE, end / SAMPLE_RATE, recording_digest=digests)
    assert len(np.unique(segments.segment_id)) == len(segments)
