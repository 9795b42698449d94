"""Recognition of hums, beeps and sweeps."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from crossemo.data.recording import Waveform
from crossemo.segmentation.silero import (
    VAD_FRAME_SAMPLES,
    compute_spectra,
    compute_speech_probabilities,
)

_MIN_TONE_SIMILARITY, _MAX_TONE_RESIDUAL, _TONE_BIN_COUNT = 0.97, 1e-3, 12
_SCREENING_FRAME_COUNT = 12
_CONFIDENT_PROBABILITY, _MIN_CONFIDENT_FRAMES = 0.9, 5


def is_tone(waveform: Waveform, frame_count: int = 64) -> bool:
    """Return whether a sound is a hum, a beep or a sweep, which the detector can take for speech.

    Its louder frames then share one spectrum, or each has nearly all its power in a few bins.

    Args:
        waveform: Samples at 16 kHz, of shape (sample_count,), not empty.
        frame_count: The approximate number of frames to compare.
    """
    frames = sliding_window_view(waveform, min(VAD_FRAME_SAMPLES, len(waveform)))[
        :: max(len(waveform) // frame_count, 1)
    ]
    power = np.abs(np.fft.rfft(frames * np.hanning(frames.shape[1]))) ** 2
    total = power.sum(axis=1, keepdims=True)
    loud_mask = total[:, 0] >= total.max() / 30
    spectra = power[loud_mask] / np.maximum(total[loud_mask], 1e-30)
    similarity = np.median(np.sqrt(spectra * spectra.mean(axis=0)).sum(axis=1))
    residual = np.median(np.sort(spectra, axis=1)[:, :-_TONE_BIN_COUNT].sum(axis=1))
    return bool(similarity > _MIN_TONE_SIMILARITY or residual < _MAX_TONE_RESIDUAL)


def is_tone_not_vowel(waveform: Waveform) -> bool:
    """Return `is_tone`, except for a word on one pitch, such as "three" (recipe 2).

    Args:
        waveform: The result of `trim_and_normalise`, of shape (sample_count,), not empty.
    """
    # A few frames rule out nearly all speech, at a fraction of the cost.
    if not (is_tone(waveform, _SCREENING_FRAME_COUNT) and is_tone(waveform)):
        return False
    # Pre-emphasis exposes a word's consonants and formant transitions.
    if is_tone(np.diff(waveform)):
        return True
    probabilities = compute_speech_probabilities(compute_spectra(waveform))
    return bool(np.count_nonzero(probabilities > _CONFIDENT_PROBABILITY) < _MIN_CONFIDENT_FRAMES)
