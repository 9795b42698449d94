"""Removing what a recording's level, offset and surrounding silence would add to its vector."""

import numpy as np

from crossemo.core.types import Array
from crossemo.data.recording import SAMPLE_RATE, Waveform

#: The root mean square of the active part after normalisation.
TARGET_RMS = 0.05
#: The samples kept before and after the active part.
MARGIN_SAMPLES = SAMPLE_RATE // 10
_WINDOW_SAMPLES = SAMPLE_RATE // 40
# The activity threshold is 6 dB over the noise floor, but 15 to 40 dB under the peak.
_NOISE_FLOOR_FACTOR = 4.0
_MIN_THRESHOLD_RATIO, _MAX_THRESHOLD_RATIO = 1e-4, 10**-1.5


def trim_and_normalise(waveform: Waveform) -> Waveform:
    """Trim the silence at both ends, remove the DC offset, and scale to `TARGET_RMS`.

    Each step works to the sample, not to a frame, so that digital silence added at either end
    changes nothing.

    Args:
        waveform: Mono samples at 16 kHz, of shape (time,).

    Returns:
        The active part with `MARGIN_SAMPLES` on each side, or an empty array if the input is
        constant.
    """
    change_mask = waveform[1:] != waveform[:-1]
    if np.count_nonzero(change_mask) < 2:
        return waveform[:0]
    first, last = _find_extent(change_mask)
    padding = MARGIN_SAMPLES + _WINDOW_SAMPLES
    padded = np.zeros(last - first + 2 * padding)
    content = padded[padding:-padding]
    content[:] = waveform[first + 1 : last + 1]
    content -= content.mean()
    cumulative_energy = np.square(padded)
    np.cumsum(cumulative_energy, out=cumulative_energy)
    energy = cumulative_energy[_WINDOW_SAMPLES:] - cumulative_energy[:-_WINDOW_SAMPLES]
    peak = energy.max()
    if peak <= 0:
        return waveform[:0]
    first, last = _find_extent(energy > peak * _MIN_THRESHOLD_RATIO)
    noise_floor = np.quantile(energy[first : last + 1 : 80], 0.05)
    threshold = min(
        max(noise_floor * _NOISE_FLOOR_FACTOR, peak * _MIN_THRESHOLD_RATIO),
        peak * _MAX_THRESHOLD_RATIO,
    )
    active_mask = energy > threshold
    start_index, end_index = (index + _WINDOW_SAMPLES // 2 for index in _find_extent(active_mask))
    trimmed = padded[start_index - MARGIN_SAMPLES : end_index + MARGIN_SAMPLES]
    trimmed *= TARGET_RMS / np.sqrt(energy[active_mask].mean() / _WINDOW_SAMPLES)
    return trimmed.astype(np.float32)


def _find_extent(mask: Array) -> tuple[int, int]:
    """Return the indices of the first and the last True."""
    content = mask.tobytes()  # Searching bytes is much faster than a reversed `argmax`.
    return content.index(1), content.rindex(1)


def normalise_level(waveform: Waveform) -> Waveform:
    """Remove the DC offset and scale the loud parts to about `TARGET_RMS`, without trimming.

    Args:
        waveform: Mono samples, of shape (time,).

    Returns:
        float32 samples of the same shape.
    """
    centred = waveform - waveform.mean(dtype=np.float64)
    peak_level = np.quantile(np.abs(centred[::8]), 0.99)
    return (centred * (4 * TARGET_RMS / peak_level if peak_level > 0 else 0)).astype(np.float32)
