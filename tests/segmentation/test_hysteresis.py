import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from crossemo.segmentation import hysteresis


@given(st.lists(st.tuples(st.floats(0, 1), st.integers(1, 400)), min_size=1, max_size=8))
def test_segments_are_ordered_disjoint_bounded_and_miss_no_speech(runs):
    probabilities = np.repeat(*zip(*runs, strict=True))
    frames = np.random.default_rng(0).normal(size=(len(probabilities), 512)).astype(np.float32)
    segments = list(hysteresis.iter_speech_segments(zip(frames, probabilities, strict=True)))
    covered = np.zeros(len(probabilities), int)
    for start, end, samples in segments:
        first, last = round(start / 0.032), round(end / 0.032)
        np.testing.assert_array_equal(samples, frames[first:last].ravel())
        assert end - start <= 8.01
        covered[first:last] += 1
    assert covered.max() <= 1
    assert [start for start, _, _ in segments] == sorted(start for start, _, _ in segments)
    assert covered[np.repeat([p > 0.5 and n >= 6 for p, n in runs], [n for _, n in runs])].all()
