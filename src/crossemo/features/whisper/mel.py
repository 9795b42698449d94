"""Whisper's log-mel spectrogram, without the padding to 30 s."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from crossemo.core.types import FloatArray
from crossemo.data.recording import SAMPLE_RATE, Waveform

_WINDOW_SAMPLES, _HOP_SAMPLES = 400, 160
_MAX_FRAME_COUNT = 3000
# The frames of one FFT call. Its temporary arrays then fit the processor's cache.
_FFT_BATCH_FRAMES = 128
_BLOCK_BAND_COUNT = 8
_HANN = np.hanning(_WINDOW_SAMPLES + 1)[:-1].astype(np.float32)


def compute_log_mel(waveform: Waveform, band_count: int) -> FloatArray:
    """Return the log-mel spectrogram, of shape (frame_count, band_count), at 100 frames per second.

    Args:
        waveform: Samples at 16 kHz, of shape (sample_count,).
        band_count: The number of mel bands.
    """
    padded = np.pad(waveform, _WINDOW_SAMPLES // 2, mode="reflect")
    windows = sliding_window_view(padded, _WINDOW_SAMPLES)[::_HOP_SAMPLES][:-1]
    power = np.empty((len(windows), _WINDOW_SAMPLES // 2 + 1), np.result_type(padded, _HANN))
    for start in range(0, len(windows), _FFT_BATCH_FRAMES):
        batch = slice(start, start + _FFT_BATCH_FRAMES)
        parts = np.fft.rfft(windows[batch] * _HANN).view(power.dtype)
        parts *= parts
        np.add(parts[:, ::2], parts[:, 1::2], out=power[batch])
    mel = apply_mel_filters(power, band_count)
    np.log10(np.maximum(mel, 1e-10, out=mel), out=mel)
    return (np.maximum(mel, mel.max() - 8, out=mel) + 4) / 4


def apply_mel_filters(power: FloatArray, band_count: int) -> FloatArray:
    """Return the product of power spectra and `compute_mel_filters`, skipping its zeros.

    This is not a BLAS product, whose rounding depends on how many threads the caller allows it.

    Args:
        power: Shape (frame_count, 201).
        band_count: The number of mel bands.

    Returns:
        Shape (frame_count, band_count).
    """
    filters, bins_first = compute_mel_filters(band_count), np.ascontiguousarray(power.T)
    mel = np.empty((band_count, len(power)), power.dtype)
    for bins, bands in _list_filter_blocks(band_count):
        np.einsum("ft,fb->bt", bins_first[bins], filters[bins, bands], out=mel[bands])
    return np.ascontiguousarray(mel.T)


@cache
def _list_filter_blocks(band_count: int) -> list[tuple[slice, slice]]:
    """Return the bins in which each group of bands is not zero, and that group."""
    blocks = []
    for start in range(0, band_count, _BLOCK_BAND_COUNT):
        bands = slice(start, start + _BLOCK_BAND_COUNT)
        bins = np.flatnonzero(compute_mel_filters(band_count)[:, bands].any(axis=1))
        blocks.append((slice(bins.min(initial=_WINDOW_SAMPLES), bins.max(initial=0) + 1), bands))
    return blocks


def compute_log_mel_chunks(waveform: Waveform, band_count: int) -> list[FloatArray]:
    """Return `compute_log_mel` split into chunks of at most 3,000 frames, the encoder's limit.

    Args:
        waveform: Samples at 16 kHz, of shape (sample_count,).
        band_count: The number of mel bands.
    """
    mel = compute_log_mel(waveform, band_count)
    return np.array_split(mel, -(-len(mel) // _MAX_FRAME_COUNT))


@cache
def compute_mel_filters(band_count: int) -> FloatArray:
    """Return triangular filters of equal area, of shape (201, band_count).

    They follow Slaney's scale: linear up to 1 kHz (15 mel), and logarithmic above.

    Args:
        band_count: The number of mel bands.
    """
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(SAMPLE_RATE / 2 / 1000) / step, band_count + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp((mels - 15) * step))
    low, centre, high = edges[:-2], edges[1:-1], edges[2:]
    hertz = np.fft.rfftfreq(_WINDOW_SAMPLES, 1 / SAMPLE_RATE)[:, None]
    triangles = np.minimum((hertz - low) / (centre - low), (high - hertz) / (high - centre))
    filters: FloatArray = (np.maximum(triangles, 0) * 2 / (high - low)).astype(np.float32)
    return filters
