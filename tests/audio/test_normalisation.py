import numpy as np
import pytest
from factories import SAMPLE_RATE, make_speech
from media import decode

from crossemo import Audio
from crossemo.audio.normalisation import normalise_level, trim_and_normalise


@pytest.mark.parametrize(
    "transform",
    [
        lambda x: x + 0.2,
        lambda x: x / 31.6,
        lambda x: np.pad(x, (31_337, 20_011)),
        lambda x: np.pad(x + 0.1, 5000),
        lambda x: np.stack([x, 0 * x]),
        lambda x: np.stack([0 * x, x]),
        lambda x: np.stack([x, -x]),
        lambda x: np.stack([x + 0.4, 0.4 - x]).T,
    ],
    ids=["offset", "gain", "silence", "offset and silence", "left", "right", "opposed", "both"],
)
def test_trim_and_normalise_is_invariant_to_gain_offset_silence_and_channels(transform):
    waveform, _ = decode(Audio(transform(make_speech()), SAMPLE_RATE))
    expected = trim_and_normalise(make_speech())
    np.testing.assert_allclose(trim_and_normalise(waveform), expected, atol=1e-4)


def test_trim_and_normalise_removes_room_noise_around_speech():
    padded = np.pad(make_speech(), 3 * SAMPLE_RATE)
    noisy = padded + np.random.default_rng(0).normal(0, 0.03 * make_speech().std(), len(padded))
    expected = pytest.approx(len(trim_and_normalise(make_speech())), abs=0.15 * SAMPLE_RATE)
    assert len(trim_and_normalise(noisy.astype(np.float32))) == expected


def test_normalise_level_is_invariant_to_gain_and_offset():
    expected = normalise_level(make_speech())
    np.testing.assert_allclose(normalise_level(make_speech() / 10 + 0.1), expected, atol=1e-5)
