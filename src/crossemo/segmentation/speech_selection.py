"""Reducing a given segment to its speech (recipe 2)."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from crossemo.audio.normalisation import TARGET_RMS, trim_and_normalise
from crossemo.core.types import Array
from crossemo.data.recording import SAMPLE_RATE, Waveform
from crossemo.segmentation.activity import (
    Activity,
    detect_activity,
    find_runs,
    has_speech_at_half_speed,
)
from crossemo.segmentation.bursts import is_burst, is_voiced
from crossemo.segmentation.hysteresis import VAD_OFFSET_THRESHOLD, VAD_ONSET_THRESHOLD
from crossemo.segmentation.pauses import shorten_pauses
from crossemo.segmentation.silero import VAD_FRAME_SAMPLES
from crossemo.segmentation.tones import is_tone, is_tone_not_vowel

#: The least audible duration that gets a prediction.
MIN_SPEECH_SECONDS = 0.17
_DURATION_STEP_SAMPLES = SAMPLE_RATE // 100
# A step counts towards the duration if it is within 25 dB of the normalised level.
_MIN_AUDIBLE_POWER = TARGET_RMS**2 * 10**-2.5
_MIN_ONSET_FRAMES = 3
#: The frames that stay on each side of speech, so a pause keeps 0.256 s.
_MARGIN_FRAMES = 4
# A sound this near to speech belongs to it: a sob, a breath or a syllable that the network missed.
_MAX_ATTACHED_GAP_FRAMES = 12
_MAX_BURST_FRAMES = 40
# A voiced sound that is about as loud as the speech for this long is kept, even if it is rejected.
_MIN_SCREAM_FRAMES = 10
# A frame that is 27 dB under the peak of the preceding 0.8 s is reverberation.
_MIN_DECAY_RATIO, _DECAY_FRAMES = 2e-3, 25
# Removing less than this from the ends is not worth normalising again.
_MIN_REMOVED_FRAMES = 4
# A frame within 3 dB of the median of the frames without speech is noise.
_NOISE_FACTOR, _MIN_NOISE_FRAMES = 2.0, 12


def select_speech(waveform: Waveform) -> Waveform | None:
    """Return a segment without its long pauses and its isolated sounds that are not speech.

    Args:
        waveform: The result of `trim_and_normalise`, of shape (sample_count,).

    Returns:
        Normalised samples, or None for a fragment, a tone or a segment without speech.
    """
    if not is_long_enough(waveform):
        return None
    activity = detect_activity(waveform)
    if np.count_nonzero(activity.probabilities > VAD_ONSET_THRESHOLD) >= _MIN_ONSET_FRAMES:
        speech_mask = _remove_bursts(_find_speech_frames(activity, waveform), waveform)
        keep_mask = _dilate_mask(speech_mask, _MARGIN_FRAMES)
        if np.count_nonzero(~keep_mask) >= _MIN_REMOVED_FRAMES:
            sample_mask = np.append(keep_mask, keep_mask[-1]).repeat(VAD_FRAME_SAMPLES)
            waveform = trim_and_normalise(waveform[sample_mask[: len(waveform)]])
            if not is_long_enough(waveform):
                return None
    elif not has_speech_at_half_speed(waveform, min_fraction=0):
        return None
    return None if is_tone_not_vowel(waveform) else shorten_pauses(waveform)


def is_long_enough(waveform: Waveform) -> bool:
    """Return whether a waveform is audible for at least `MIN_SPEECH_SECONDS` in total.

    Args:
        waveform: The result of `trim_and_normalise`, of shape (sample_count,).
    """
    usable_length = len(waveform) - len(waveform) % _DURATION_STEP_SAMPLES
    steps = waveform[:usable_length].reshape(-1, _DURATION_STEP_SAMPLES)
    power = np.einsum("st,st->s", steps, steps) / _DURATION_STEP_SAMPLES
    audible_samples = np.count_nonzero(power > _MIN_AUDIBLE_POWER) * _DURATION_STEP_SAMPLES
    return bool(audible_samples >= MIN_SPEECH_SECONDS * SAMPLE_RATE)


def _find_speech_frames(activity: Activity, waveform: Waveform) -> Array:
    """Return a mask of the frames of speech, of the sounds that adjoin it, and of screams."""
    probabilities, power, sounds = activity
    speech_mask = np.zeros(len(power), bool)
    for run in find_runs(probabilities > VAD_OFFSET_THRESHOLD):
        speech_mask[run] = probabilities[run].max() > VAD_ONSET_THRESHOLD
    nearby_mask = _dilate_mask(speech_mask, _MAX_ATTACHED_GAP_FRAMES)
    speech_power = power[speech_mask].mean() / 4
    background_mask = ~speech_mask
    for sound in sounds:
        background_mask[sound] = False
        if nearby_mask[sound].any() or (
            np.count_nonzero(power[sound] > speech_power) >= _MIN_SCREAM_FRAMES
            and _is_scream(_get_samples(waveform, sound))
        ):
            speech_mask[sound] = True
    # The network reports the end of speech late, which would lengthen each pause in noise.
    if np.count_nonzero(background_mask) >= _MIN_NOISE_FRAMES:
        threshold = _NOISE_FACTOR * np.median(power[background_mask])
        speech_mask &= power >= min(threshold, np.median(power[speech_mask]) / 2)
    history = sliding_window_view(np.append(np.zeros(_DECAY_FRAMES), power), _DECAY_FRAMES + 1)
    return speech_mask & (power >= _MIN_DECAY_RATIO * history.max(axis=1))


def _remove_bursts(speech_mask: Array, waveform: Waveform) -> Array:
    """Return `speech_mask` without its short, isolated bursts, unless it has nothing else."""
    if len(runs := find_runs(speech_mask, _MAX_ATTACHED_GAP_FRAMES)) < 2:
        return speech_mask
    remaining_mask = speech_mask.copy()
    for run in runs:
        if run.stop - run.start <= _MAX_BURST_FRAMES and is_burst(_get_samples(waveform, run)):
            remaining_mask[run] = False
    return remaining_mask if remaining_mask.any() else speech_mask


def _is_scream(samples: Waveform) -> bool:
    return is_voiced(samples) and not is_tone(samples)


def _get_samples(waveform: Waveform, frames: slice) -> Waveform:
    return waveform[frames.start * VAD_FRAME_SAMPLES : frames.stop * VAD_FRAME_SAMPLES]


def _dilate_mask(mask: Array, radius: int) -> Array:
    return np.convolve(mask, np.ones(2 * radius + 1))[radius:-radius] > 0
