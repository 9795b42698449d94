"""The five kinds of feature of Cao et al. 2022, each summarised over a segment.

The paper's text gives no sizes, so these are ours. Frames are 25 ms long and 10 ms apart.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, signal, special

from crossemo.core.types import FloatArray
from crossemo.data.recording import SAMPLE_RATE, Waveform
from crossemo.features.base import Extractor
from crossemo.features.whisper.mel import compute_log_mel

WINDOW_SAMPLES, HOP_SAMPLES, FFT_SIZE = 400, 160, 1024
_CEPSTRUM_COUNT, _MEL_BAND_COUNT, _LPC_ORDER, _LINEAR_BAND_COUNT = 13, 40, 12, 40
_HAMMING = signal.get_window("hamming", WINDOW_SAMPLES)
#: The first bin of each of the fingerprint's 33 bands, and the end of the last.
FINGERPRINT_EDGES = np.ceil(np.geomspace(300, 2000, 34) * FFT_SIZE / SAMPLE_RATE).astype(int)


class Cao2022(Extractor):
    """Each track's mean and deviation; of a fingerprint bit, its mean and how often it flips."""

    def extract(self, waveform: Waveform) -> FloatArray:
        """Return the statistics, of shape (248,)."""
        windowed = split_frames(waveform)
        spectrum = fft.rfft(windowed, FFT_SIZE)
        power = spectrum.real**2 + spectrum.imag**2
        bits = compute_fingerprint(power)
        parts = (
            *_compute_mean_and_std(compute_mfcc(waveform)),
            *_compute_mean_and_std(compute_lpc(windowed)),
            *_compute_mean_and_std(compute_log_amplitudes(power)),
            bits.mean(axis=0),
            (bits[1:] != bits[:-1]).mean(axis=0),
            *_compute_mean_and_std(compute_spectral_entropy(power)[:, None]),
        )
        return np.concatenate(parts).astype(np.float32)


def split_frames(waveform: Waveform) -> FloatArray:
    """Return Hamming-windowed frames, of shape (frame_count, 400).

    Args:
        waveform: Samples at 16 kHz, of shape (sample_count,).
    """
    windowed: FloatArray = sliding_window_view(waveform, WINDOW_SAMPLES)[::HOP_SAMPLES] * _HAMMING
    return windowed


def compute_mfcc(waveform: Waveform) -> FloatArray:
    """Return 13 cepstral coefficients, deltas and delta-deltas, of shape (frame_count, 39).

    Args:
        waveform: Samples at 16 kHz, of shape (sample_count,).
    """
    decibels = 40 * compute_log_mel(waveform, _MEL_BAND_COUNT).astype(np.float64) - 40
    static = fft.dct(decibels, norm="ortho")[:, :_CEPSTRUM_COUNT]
    deltas = [signal.savgol_filter(static, 9, n, deriv=n, axis=0, mode="nearest") for n in (1, 2)]
    return np.hstack([static, *deltas])


def compute_lpc(windowed: FloatArray) -> FloatArray:
    """Return predictor coefficients by the autocorrelation method, of shape (frame_count, 12).

    Args:
        windowed: The result of `split_frames`.
    """
    autocorrelation = np.stack(
        [
            np.einsum("ft,ft->f", windowed[:, lag:], windowed[:, : WINDOW_SAMPLES - lag])
            for lag in range(_LPC_ORDER + 1)
        ],
        axis=1,
    )
    # A trace of white noise makes digital silence and pure tones solvable.
    autocorrelation[:, 0] += 1e-9 * autocorrelation[:, 0] + 1e-20
    indices = np.arange(_LPC_ORDER)
    toeplitz = autocorrelation[:, np.abs(indices[:, None] - indices)]
    return np.linalg.solve(toeplitz, autocorrelation[:, 1:, None])[:, :, 0]


def compute_log_amplitudes(power: FloatArray) -> FloatArray:
    """Return band levels in dB, floored at 80 dB below the peak, of shape (frame_count, 40).

    Args:
        power: The power spectrum, of shape (frame_count, 513).
    """
    edges = np.linspace(0, power.shape[1], _LINEAR_BAND_COUNT + 1).astype(int)
    bands = np.add.reduceat(power, edges[:-1], axis=1) / np.diff(edges)
    levels: FloatArray = 10 * np.log10(np.maximum(bands, 1e-8 * bands.max() + 1e-30))
    return levels


def compute_fingerprint(power: FloatArray) -> FloatArray:
    """Return the Philips fingerprint bits, of shape (frame_count - 1, 32).

    A bit is 1 if the energy difference between adjacent bands grew since the previous frame.

    Args:
        power: The power spectrum, of shape (frame_count, 513).
    """
    bands = np.add.reduceat(power, FINGERPRINT_EDGES, axis=1)[:, :-1]
    return (np.diff(bands[:, :-1] - bands[:, 1:], axis=0) > 0).astype(np.float32)


def compute_spectral_entropy(power: FloatArray) -> FloatArray:
    """Return the entropy, from 0 for a pure tone to 1 for a flat spectrum, of shape (frame_count,).

    Args:
        power: The power spectrum, of shape (frame_count, 513).
    """
    floored = power + 1e-30
    proportions = floored / floored.sum(axis=1, keepdims=True)
    entropy: FloatArray = special.entr(proportions).sum(axis=1) / np.log(power.shape[1])
    return entropy


def _compute_mean_and_std(tracks: FloatArray) -> tuple[FloatArray, FloatArray]:
    return tracks.mean(axis=0), tracks.std(axis=0)
