import numpy as np

from crossemo.segmentation.pauses import shorten_pauses

SOUND = np.random.default_rng(0).normal(size=8000).astype(np.float32)


def test_a_long_pause_is_shortened_to_240_ms():
    expected = np.r_[SOUND, np.zeros(3840), SOUND]
    np.testing.assert_array_equal(shorten_pauses(np.r_[SOUND, np.zeros(32000), SOUND]), expected)


def test_a_short_pause_is_kept():
    waveform = np.r_[SOUND, np.zeros(3200), SOUND]
    assert shorten_pauses(waveform) is waveform
