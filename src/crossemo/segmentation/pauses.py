"""Removal of the pauses inside a segment, so that only its speech is encoded."""

import numpy as np

from crossemo.data.recording import SAMPLE_RATE, Waveform

_FRAME_SAMPLES = SAMPLE_RATE // 50
#: Frames of a pause that stay on each side of the speech. Pauses of up to 0.24 s stay whole.
_MARGIN_FRAMES = 6
# A frame is active 6 dB over the noise floor, but 15 to 40 dB under the peak.
_NOISE_FLOOR_FACTOR, _MIN_RELATIVE_POWER, _MAX_RELATIVE_POWER = 4.0, 1e-4, 10**-1.5


def shorten_pauses(waveform: Waveform) -> Waveform:
    """Return `waveform` with every low-energy run shortened to 0.24 s.

    Args:
        waveform: Samples at 16 kHz, of shape (time,).

    Returns:
        The remaining samples. This is `waveform` itself if it has no longer pause.
    """
    frame_count = len(waveform) // _FRAME_SAMPLES
    if frame_count <= 4 * _MARGIN_FRAMES:
        return waveform
    power = waveform[: frame_count * _FRAME_SAMPLES].reshape(frame_count, -1).var(axis=1)
    peak = power.max()
    noise_floor = np.partition(power, frame_count // 10)[frame_count // 10]
    threshold = min(
        max(_NOISE_FLOOR_FACTOR * noise_floor, _MIN_RELATIVE_POWER * peak),
        _MAX_RELATIVE_POWER * peak,
    )
    keep_mask = np.convolve(power >= threshold, np.ones(2 * _MARGIN_FRAMES + 1), "same") > 0
    if keep_mask.all():
        return waveform
    sample_mask = keep_mask.repeat(_FRAME_SAMPLES)
    return waveform[: len(sample_mask)][sample_mask]
