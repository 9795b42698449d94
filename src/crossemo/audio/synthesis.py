"""A small formant synthesiser, whose output a voice activity detector accepts as speech."""

import io
import wave
from dataclasses import dataclass

import numpy as np
from scipy import signal

from crossemo.data.recording import SAMPLE_RATE, Waveform

# The first three resonances, in hertz, of five vowels in a long vocal tract.
_VOWEL_FORMANTS_HZ = np.array(
    [[730, 1090, 2440], [530, 1840, 2480], [290, 2250, 2950], [570, 860, 2410], [320, 900, 2240]]
)
_BANDWIDTHS_HZ = 80, 110, 170, 250
_FRAME_SAMPLES = SAMPLE_RATE // 200


@dataclass(frozen=True)
class Voice:
    """A speaker's fundamental frequency in hertz, and a factor on their formant frequencies."""

    pitch: float
    resonance: float = 1.0


@dataclass(frozen=True)
class Prosody:
    """A way of speaking."""

    #: A factor on the voice's pitch, and the pitch's spread in semitones.
    pitch: float = 1.0
    melody: float = 1.5
    #: Syllables a second.
    tempo: float = 4.5
    #: From 0, soft and dull, to 1, pressed and bright.
    effort: float = 0.5


def synthesise_speech(
    voice: Voice, prosody: Prosody, rng: np.random.Generator, seconds: float = 1.6
) -> Waveform:
    """Synthesise a sequence of random syllables.

    Args:
        voice: The speaker.
        prosody: The pitch range, tempo and vocal effort.
        rng: The source of randomness.
        seconds: The approximate duration, without 0.125 s of silence at each end.

    Returns:
        Samples at 16 kHz, of shape (time,), with a peak of 0.5.
    """
    syllable_count = max(round(seconds * prosody.tempo), 2)
    boundaries = np.cumsum([0, *rng.uniform(0.7, 1.3, syllable_count)]) / prosody.tempo
    time = (
        np.arange(int(boundaries[-1] * SAMPLE_RATE) // _FRAME_SAMPLES * _FRAME_SAMPLES)
        / SAMPLE_RATE
    )
    syllable = np.interp(time, boundaries, np.arange(syllable_count + 1))
    phase = syllable % 1

    def interpolate_targets(values: np.ndarray) -> np.ndarray:
        return np.interp(syllable, np.arange(syllable_count) + 0.55, values)

    semitones = (
        interpolate_targets(rng.normal(0, prosody.melody, syllable_count)) - 2 * time / time[-1]
    )
    cycles = np.cumsum(voice.pitch * prosody.pitch * 2 ** (semitones / 12) / SAMPLE_RATE)
    pulses = -np.diff(cycles % 1, prepend=0) + rng.normal(0, 0.004, len(time))
    source = signal.lfilter([1], [1, -0.98 + 0.35 * prosody.effort], pulses)
    waveform = source * np.sin(np.pi * np.clip((phase - 0.12) / 0.88, 0, 1)) ** 0.7

    formants = np.column_stack(
        [_VOWEL_FORMANTS_HZ[rng.integers(5, size=syllable_count)], np.full(syllable_count, 3500)]
    )
    for targets, bandwidth in zip(formants.T * voice.resonance, _BANDWIDTHS_HZ, strict=True):
        waveform = _apply_resonator(
            waveform, interpolate_targets(targets)[::_FRAME_SAMPLES], bandwidth
        )
    waveform = np.diff(waveform, prepend=0)
    frication = np.diff(rng.normal(size=len(time) + 2), 2) * (phase < 0.15)
    waveform += (
        0.08
        * waveform.std()
        * frication
        * (rng.random(syllable_count + 1) < 0.5)[syllable.astype(int)]
    )
    return np.pad(0.5 * waveform / np.abs(waveform).max(), SAMPLE_RATE // 8).astype(np.float32)


def apply_telephone_channel(waveform: Waveform, rng: np.random.Generator) -> Waveform:
    """Add a little white noise, and filter to the band from 300 to 3,400 Hz.

    Args:
        waveform: Samples at 16 kHz, of shape (time,).
        rng: The source of the noise.

    Returns:
        Samples of the same shape, with a peak of 0.5.
    """
    bandpass_filter = signal.butter(4, [300, 3400], "bandpass", fs=SAMPLE_RATE, output="sos")
    filtered = signal.sosfilt(
        bandpass_filter, waveform + rng.normal(0, 0.03 * waveform.std(), len(waveform))
    )
    return np.asarray(0.5 * filtered / np.abs(filtered).max(), np.float32)


def encode_wav(waveform: Waveform) -> bytes:
    """Return the bytes of a 16-bit WAV file.

    Args:
        waveform: Samples at 16 kHz, of shape (time,). They are clipped to the range -1 to 1.
    """
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, len(waveform), "NONE", ""))
        file.writeframes(np.round(np.clip(waveform, -1, 1) * 32767).astype(np.int16).tobytes())
    return buffer.getvalue()


def _apply_resonator(waveform: np.ndarray, frequencies: np.ndarray, bandwidth: float) -> np.ndarray:
    """Filter with a two-pole resonator whose frequency changes every 5 ms."""
    radius = np.exp(-np.pi * bandwidth / SAMPLE_RATE)
    output_frames = [np.zeros(2)]
    for frame, frequency in zip(waveform.reshape(-1, _FRAME_SAMPLES), frequencies, strict=True):
        a1, a2 = -2 * radius * np.cos(2 * np.pi * frequency / SAMPLE_RATE), radius**2
        second_last, last = output_frames[-1][-2:]
        state = [-a1 * last - a2 * second_last, -a2 * last]
        output_frames.append(signal.lfilter([1 + a1 + a2], [1, a1, a2], frame, zi=state)[0])
    return np.concatenate(output_frames[1:])
