import numpy as np
import pytest
from factories import SAMPLE_RATE, make_speech
from scipy import signal

from crossemo.audio.decode import read_blocks
from crossemo.audio.normalisation import trim_and_normalise
from crossemo.audio.synthesis import Prosody, Voice, synthesise_speech
from crossemo.data.recording import Region
from crossemo.segmentation.speech_selection import select_speech

TIME = np.arange(3 * SAMPLE_RATE) / SAMPLE_RATE
NOISE = np.random.default_rng(0).normal(size=10 * SAMPLE_RATE)
SECOND_OF_SILENCE = np.zeros(SAMPLE_RATE)
BEEP = 0.2 * np.sin(2 * np.pi * 1000 * TIME[:8000])


def measure_speech_seconds(samples):
    waveform = select_speech(trim_and_normalise(np.asarray(samples, np.float32)))
    return 0 if waveform is None else len(waveform) / SAMPLE_RATE


def surround_with_speech(*parts):
    return np.concatenate([make_speech(0), *parts, make_speech(1)])


def add_noise(samples, snr):
    return samples + NOISE[: len(samples)] * make_speech().std() * 10 ** (-snr / 20)


def test_speech_without_pauses_is_unchanged():
    for seed in range(5):
        waveform = trim_and_normalise(make_speech(seed))
        np.testing.assert_array_equal(select_speech(waveform), waveform)


@pytest.mark.parametrize("snr", [80, 25, 8])
def test_a_pause_is_shortened_in_noise(snr):
    samples = add_noise(surround_with_speech(np.zeros(3 * SAMPLE_RATE)), snr)
    expected = measure_speech_seconds(surround_with_speech())
    # Noise hides the weak ends of syllables, which shortens the result.
    assert -0.5 < measure_speech_seconds(samples) - expected < 0.25


def test_a_pause_is_shortened_in_a_room():
    response = np.r_[1, 0.03 * NOISE[:8000] * 10 ** (-6 * TIME[:8000])]
    samples = signal.fftconvolve(surround_with_speech(np.zeros(3 * SAMPLE_RATE)), response)
    expected = measure_speech_seconds(surround_with_speech())
    assert measure_speech_seconds(add_noise(samples, 30)) == pytest.approx(expected, abs=0.4)


@pytest.mark.parametrize(
    "sound",
    [
        signal.lfilter([0.2], [1, -0.7], NOISE[:6000]) * np.exp(-8 * TIME[:6000]),
        np.sin(2 * np.pi * 90 * TIME[:4000]) * np.exp(-30 * TIME[:4000]),
        BEEP,
    ],
    ids=["cough", "knock", "beep"],
)
def test_a_sound_in_a_long_pause_is_removed(sound):
    samples = add_noise(surround_with_speech(SECOND_OF_SILENCE, sound, SECOND_OF_SILENCE), 40)
    expected = measure_speech_seconds(surround_with_speech())
    assert measure_speech_seconds(samples) == pytest.approx(expected, abs=0.2)


@pytest.mark.parametrize(("pitch", "gain"), [(4, 2), (1, 0.05)], ids=["scream", "murmur"])
def test_unusual_speech_in_a_long_pause_is_kept(pitch, gain):
    prosody = Prosody(pitch=pitch, effort=1)
    speech = gain * synthesise_speech(Voice(160), prosody, np.random.default_rng(0), 1)
    samples = surround_with_speech(SECOND_OF_SILENCE, speech, SECOND_OF_SILENCE)
    assert measure_speech_seconds(samples) > measure_speech_seconds(surround_with_speech()) + 0.8


@pytest.mark.parametrize("seed", range(4))
def test_a_fragment_is_rejected_and_one_word_is_kept(seed):
    speech = make_speech(seed)[2400:]
    assert measure_speech_seconds(speech[: SAMPLE_RATE // 10]) == 0
    assert measure_speech_seconds(np.r_[SECOND_OF_SILENCE, speech[: SAMPLE_RATE // 10]]) == 0
    assert measure_speech_seconds(speech[: 3 * SAMPLE_RATE // 10]) > 0


@pytest.mark.parametrize(
    "samples",
    [
        SECOND_OF_SILENCE,
        np.array([0.1, -0.2, 0.3, 0.1]),
        NOISE,
        signal.lfilter([1], [1, -0.99], NOISE),
        BEEP,
        add_noise(np.r_[SECOND_OF_SILENCE, BEEP, SECOND_OF_SILENCE], 20),
        np.sin(2 * np.pi * 440 * TIME) * (TIME % 0.5 < 0.25),
        np.sin(2 * np.pi * 697 * TIME) + np.sin(2 * np.pi * 1209 * TIME),
        signal.sawtooth(2 * np.pi * 150 * TIME),
        signal.chirp(TIME, 100, 3, 3000),
    ],
    ids=[
        "zeros",
        "blip",
        "white",
        "rumble",
        "beep",
        "noisy beep",
        "beeps",
        "dtmf",
        "buzz",
        "sweep",
    ],
)
def test_silence_noise_and_tones_are_rejected(samples):
    assert measure_speech_seconds(samples) == 0


def test_real_screams_and_sobs_are_speech(real_data):
    files = sorted(real_data.glob("ravdess/Actor_06/03-01-0[3456]-02-*"))
    assert len(files) == 16
    assert min(measure_speech_seconds(next(read_blocks(Region(str(f))))) for f in files) > 1.2
