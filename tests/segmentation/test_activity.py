import numpy as np
import pytest
from factories import SAMPLE_RATE, make_conversation, make_speech

from crossemo.segmentation.activity import detect_activity, find_runs, iter_scored_frames


def test_find_runs_merges_gaps_up_to_max_gap():
    mask = np.array([0, 1, 1, 0, 1, 0, 0, 1], bool)
    assert find_runs(mask) == [slice(1, 3), slice(4, 5), slice(7, 8)]
    assert find_runs(mask, 1) == [slice(1, 5), slice(7, 8)]
    assert find_runs(np.zeros(3, bool)) == []


def test_quiet_speech_beside_loud_speech_is_detected():
    quiet = make_speech(1) / 50
    probabilities = detect_activity(np.r_[make_speech(), np.zeros(SAMPLE_RATE, "f"), quiet])[0]
    assert np.mean(probabilities[-len(quiet) // 512 :] > 0.5) > 0.75


@pytest.mark.parametrize("block_samples", [300, 30_001, 100_000])
def test_each_frame_is_yielded_once_whatever_the_block_size(block_samples):
    waveform = make_conversation([1, 6], 10)
    blocks = np.split(waveform, range(block_samples, len(waveform), block_samples))
    frames, probabilities = zip(*iter_scored_frames(blocks), strict=True)
    np.testing.assert_array_equal(np.ravel(frames), waveform[: len(waveform) // 512 * 512])
    assert np.isfinite(probabilities).all()
