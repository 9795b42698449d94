"""Recognition of coughs, sneezes and knocks, which the Silero network often takes for speech."""

import numpy as np

from crossemo.audio.normalisation import trim_and_normalise
from crossemo.data.recording import Waveform
from crossemo.segmentation.silero import (
    VAD_FRAME_SAMPLES,
    compute_spectra,
    compute_speech_probabilities,
)

# A frame is voiced if its autocorrelation reaches this at a lag of 2 to 14 ms.
_MIN_VOICED_CORRELATION, _PITCH_LAGS = 0.55, slice(32, 224)
_MIN_VOICED_FRACTION = 0.4
_CONFIDENT_PROBABILITY, _MIN_CONFIDENT_FRACTION = 0.8, 0.5
# Frames that are 20 dB under the peak are ignored.
_MIN_POWER_RATIO = 0.01


def is_burst(samples: Waveform) -> bool:
    """Return whether a short sound is neither voiced, as a shout is, nor clearly a whisper.

    Args:
        samples: One isolated sound at 16 kHz, of shape (sample_count,).
    """
    waveform = trim_and_normalise(samples)
    if len(waveform) < VAD_FRAME_SAMPLES:
        return True
    if is_voiced(waveform):
        return False
    spectra = compute_spectra(waveform)
    power = np.square(spectra).sum(axis=(1, 2))
    probabilities = compute_speech_probabilities(spectra)[power >= _MIN_POWER_RATIO * power.max()]
    return bool(np.mean(probabilities > _CONFIDENT_PROBABILITY) < _MIN_CONFIDENT_FRACTION)


def is_voiced(waveform: Waveform) -> bool:
    """Return whether enough of a sound's loud frames are periodic.

    Args:
        waveform: Samples at 16 kHz with no DC offset, of shape (sample_count,), at least 512.
    """
    frames = waveform[: len(waveform) - len(waveform) % VAD_FRAME_SAMPLES]
    spectra = np.fft.rfft(frames.reshape(-1, VAD_FRAME_SAMPLES), 2 * VAD_FRAME_SAMPLES)
    correlation = np.fft.irfft(np.abs(spectra) ** 2)
    power = correlation[:, 0]
    voiced_mask = correlation[:, _PITCH_LAGS].max(axis=1) > _MIN_VOICED_CORRELATION * power
    return bool(voiced_mask[power >= _MIN_POWER_RATIO * power.max()].mean() >= _MIN_VOICED_FRACTION)
