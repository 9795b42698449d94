"""Voice activity of each 32 ms frame, from the Silero network and the frames' power (recipe 2)."""

from collections.abc import Iterable, Iterator
from itertools import chain, pairwise, starmap
from typing import NamedTuple

import numpy as np

from crossemo.audio.normalisation import TARGET_RMS
from crossemo.core.types import Array, FloatArray
from crossemo.data.recording import Waveform
from crossemo.segmentation.hysteresis import (
    MIN_SPEECH_FRAMES,
    VAD_ONSET_THRESHOLD,
)
from crossemo.segmentation.silero import (
    VAD_FRAME_SAMPLES,
    compute_spectra,
    compute_speech_probabilities,
)

# Converts a frame's summed squared magnitudes to the mean square of its samples.
_POWER_SCALE = 2 / (4 * 256 * 96)
# A sound is 6 dB over the noise floor and at most 60 dB under the peak.
_SOUND_FLOOR_FACTOR, _MIN_SOUND_RATIO = 4.0, 1e-6
_MAX_SOUND_GAP_FRAMES = 10
# A longer sound is split, so that a decision about its start cannot extend far.
_MAX_SOUND_FRAMES = 160
# The frames at each end that `trim_and_normalise` may have filled with zeros.
_EDGE_FRAMES = 4
# The network is reset this many frames before each sound.
_RESET_LEAD_FRAMES = 6
# A sound that starts this near the end of a block is scored with the next block.
_MAX_DEFERRED_FRAMES = 64
# A part that is over 25 dB under the peak is not amplified further.
_MIN_LEVEL_RATIO = 3e-3
# A sound is speech throughout if the network accepts this many of its frames, and this fraction.
_MIN_ACCEPTED_FRAMES, _MIN_ACCEPTED_FRACTION = 3, 0.25
# The ends of a sound that are 37 dB under its peak are left to the network.
_MIN_CORE_RATIO = 2e-4
# A rejected sound with this many loud frames is tested again at half speed.
_MIN_RETESTED_FRAMES = 10
# The frames at the start and the end of a sound that the network always scores.
_MIN_HEAD_FRAMES, _TAIL_FRAMES = 12, 10


class Activity(NamedTuple):
    """The analysis of a waveform's frames. Each array has shape (frame_count,)."""

    probabilities: FloatArray
    #: The mean square above 100 Hz.
    power: FloatArray
    #: The runs of frames that stand out from the noise floor, speech or not.
    sounds: list[slice]


def detect_activity(waveform: Waveform) -> Activity:
    """Return the probability of speech in each frame, including shouts and whispers.

    The network is reset before each sound, since it otherwise detects onsets late, and each
    sound is scored at its own level.

    Args:
        waveform: Samples at 16 kHz and any level, of shape (sample_count,), at least one frame.
    """
    waveform = waveform - waveform.mean()
    spectra = compute_spectra(waveform)
    power = np.einsum("fwb,fwb->f", spectra[..., 2:], spectra[..., 2:]) * _POWER_SCALE
    probabilities = np.zeros(len(power), np.float32)
    if not (peak := power.max()) > 0:
        return Activity(probabilities, power, [])
    inner_power = power[_EDGE_FRAMES:-_EDGE_FRAMES] if len(power) > 4 * _EDGE_FRAMES else power
    noise_floor = np.sort(inner_power)[len(inner_power) // 10]
    loud_mask = power > max(_SOUND_FLOOR_FACTOR * noise_floor, _MIN_SOUND_RATIO * peak)
    runs = find_runs(loud_mask, _MAX_SOUND_GAP_FRAMES)
    sounds = [sound for run in runs for sound in _split_long_run(run, power)]

    for sound, part in _divide_at_sounds(sounds, len(power)):
        core_mask = loud_mask[sound] & (
            power[sound] >= _MIN_CORE_RATIO * power[sound].max(initial=0)
        )
        level = power[sound][core_mask].mean() if core_mask.any() else power[part].mean()
        gain = np.float32(TARGET_RMS / np.sqrt(max(level, _MIN_LEVEL_RATIO * peak)))
        spectra[part] *= gain
        _score_part(spectra, part, sound, core_mask, probabilities)
        if len(core_mask) < MIN_SPEECH_FRAMES or not core_mask.any():
            continue
        is_speech = _is_accepted(probabilities[sound], _MIN_ACCEPTED_FRACTION)
        if not is_speech and np.count_nonzero(core_mask) >= _MIN_RETESTED_FRAMES:
            samples = waveform[
                part.start * VAD_FRAME_SAMPLES : (sound.stop + 1) * VAD_FRAME_SAMPLES
            ]
            is_speech = has_speech_at_half_speed(samples * gain, _MIN_ACCEPTED_FRACTION)
        if is_speech:
            first, last = np.flatnonzero(core_mask)[[0, -1]]
            probabilities[sound][first : last + 1] = 1
    return Activity(probabilities, power, sounds)


def _split_long_run(run: slice, power: FloatArray) -> list[slice]:
    """Split a run at quiet frames until no piece exceeds `_MAX_SOUND_FRAMES`."""
    length = run.stop - run.start
    if length <= _MAX_SOUND_FRAMES:
        return [run]
    first = run.start + length // 4
    index = first + int(power[first : first + length // 2].argmin())
    halves = slice(run.start, index), slice(index, run.stop)
    return [piece for half in halves for piece in _split_long_run(half, power)]


def _divide_at_sounds(sounds: list[slice], frame_count: int) -> list[tuple[slice, slice]]:
    """Return each sound with its part of the frames. The parts cover all frames.

    A part starts just before its sound. A part that precedes the first sound has an empty one.
    """
    if not sounds or sounds[0].start > _MAX_SOUND_GAP_FRAMES + _RESET_LEAD_FRAMES:
        sounds = [slice(0, 0), *sounds]
    starts = [max(last.stop, sound.start - _RESET_LEAD_FRAMES) for last, sound in pairwise(sounds)]
    boundaries = [0, *starts, frame_count]
    return list(zip(sounds, starmap(slice, pairwise(boundaries)), strict=True))


def _score_part(
    spectra: FloatArray, part: slice, sound: slice, core_mask: Array, probabilities: FloatArray
) -> None:
    """Fill `probabilities[part]`, skipping the middle of a sound whose start proves it speech."""
    head_stop = sound.start + max(len(core_mask) // 3, _MIN_HEAD_FRAMES)
    tail_start = sound.stop - _TAIL_FRAMES
    if tail_start - head_stop >= _MIN_HEAD_FRAMES and core_mask[-_TAIL_FRAMES:].any():
        head, tail = slice(part.start, head_stop), slice(tail_start, part.stop)
        probabilities[head] = compute_speech_probabilities(spectra[head])
        if _is_accepted(probabilities[sound], _MIN_ACCEPTED_FRACTION):
            probabilities[head_stop:tail_start] = 1
            probabilities[tail] = compute_speech_probabilities(spectra[tail])
            return
    probabilities[part] = compute_speech_probabilities(spectra[part])


def has_speech_at_half_speed(waveform: Waveform, min_fraction: float) -> bool:
    """Return whether the network accepts a waveform that is played an octave lower.

    Args:
        waveform: Samples at 16 kHz and about `TARGET_RMS`, of shape (sample_count,), at least one
            frame.
        min_fraction: The fraction of frames that must be speech, besides a minimum of 3 frames.
    """
    slowed = waveform.repeat(2)
    slowed[1:-1:2] = (waveform[:-1] + waveform[1:]) / 2
    return _is_accepted(compute_speech_probabilities(compute_spectra(slowed)), min_fraction)


def iter_scored_frames(blocks: Iterable[Waveform]) -> Iterator[tuple[Waveform, float]]:
    """Yield each frame of a long recording, of shape (512,), with its probability of speech.

    Args:
        blocks: Consecutive blocks of samples at 16 kHz.
    """
    remainder = np.empty(0, np.float32)
    for block, next_block in pairwise(chain(blocks, [None])):
        samples = np.concatenate([remainder, block])
        frame_count = len(samples) // VAD_FRAME_SAMPLES
        if frame_count:
            probabilities, _, sounds = detect_activity(samples)
            if next_block is not None and sounds:
                last_start = max(sounds[-1].start - _RESET_LEAD_FRAMES, 0)
                if frame_count - last_start < _MAX_DEFERRED_FRAMES:
                    frame_count = last_start
            frames = samples[: frame_count * VAD_FRAME_SAMPLES].reshape(-1, VAD_FRAME_SAMPLES)
            yield from zip(frames, probabilities[:frame_count].tolist(), strict=True)
        remainder = samples[frame_count * VAD_FRAME_SAMPLES :]


def find_runs(mask: Array, max_gap: int = 0) -> list[slice]:
    """Return the runs of True in a mask.

    Args:
        mask: Booleans of shape (frame_count,).
        max_gap: Runs that at most this many elements separate are merged.
    """
    indices = np.flatnonzero(mask)
    if not len(indices):
        return []
    breaks = np.flatnonzero(indices[1:] - indices[:-1] > max_gap + 1)
    starts = [int(indices[0]), *indices[breaks + 1].tolist()]
    stops = [*(indices[breaks] + 1).tolist(), int(indices[-1]) + 1]
    return list(map(slice, starts, stops, strict=True))


def _is_accepted(probabilities: FloatArray, min_fraction: float) -> bool:
    accepted_count = np.count_nonzero(probabilities > VAD_ONSET_THRESHOLD)
    return bool(accepted_count >= max(_MIN_ACCEPTED_FRAMES, min_fraction * len(probabilities)))
