import numpy as np
import pytest
from factories import SAMPLE_RATE, make_speech
from scipy import signal

from crossemo.audio.decode import read_blocks
from crossemo.audio.normalisation import trim_and_normalise
from crossemo.data.recording import Region
from crossemo.segmentation.recipe1 import has_speech

TIME = np.arange(3 * SAMPLE_RATE) / SAMPLE_RATE


def decode_file(path):
    return np.concatenate(list(read_blocks(Region(str(path)))))


@pytest.mark.parametrize(
    "waveform",
    [
        np.zeros(SAMPLE_RATE),
        np.full(SAMPLE_RATE, 0.3),
        np.array([0.1, -0.2, 0.3, 0.1]),
        np.random.default_rng(0).normal(size=3 * SAMPLE_RATE),
        signal.lfilter([1], [1, -0.99], np.random.default_rng(0).normal(size=3 * SAMPLE_RATE)),
        np.sin(2 * np.pi * 220 * TIME),
        np.sin(2 * np.pi * 440 * TIME) * (TIME % 0.5 < 0.25),
        signal.sawtooth(2 * np.pi * 150 * TIME),
        signal.chirp(TIME, 100, 3, 3000),
    ],
    ids=["zeros", "offset", "blip", "white", "rumble", "tone", "beeps", "buzz", "sweep"],
)
def test_silence_noise_and_tones_are_not_speech(waveform):
    assert not has_speech(trim_and_normalise(waveform.astype(np.float32)))


def test_quiet_speech_is_speech():
    assert all(has_speech(trim_and_normalise(make_speech(seed) / 1000)) for seed in range(5))


def test_screams_are_speech(real_data):
    files = sorted(real_data.glob("ravdess/Actor_06/03-01-0[356]-02-*"))
    assert len(files) == 12
    assert all(has_speech(trim_and_normalise(decode_file(file))) for file in files)
