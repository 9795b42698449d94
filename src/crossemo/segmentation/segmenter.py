"""Splitting a region into the segments that each get one prediction."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from crossemo.audio.decode import read_blocks
from crossemo.audio.normalisation import trim_and_normalise
from crossemo.audio.notes import DecodeNote
from crossemo.data.recording import SAMPLE_RATE, Region, Waveform
from crossemo.segmentation import activity, recipe1
from crossemo.segmentation.hysteresis import MAX_SEGMENT_SAMPLES, iter_speech_segments
from crossemo.segmentation.pauses import shorten_pauses
from crossemo.segmentation.speech_selection import is_long_enough, select_speech
from crossemo.segmentation.tones import is_tone, is_tone_not_vowel
from crossemo.segmentation.utterances import could_have_several_utterances, find_utterances


class SegmentAudio(NamedTuple):
    """A segment with its samples. `start` and `end` are in seconds within the recording."""

    start: float
    end: float
    #: The extractor's input, or None if the segment contains no speech.
    waveform: Waveform | None
    #: Whether voice activity detection set the boundaries. If False, it is the entire region.
    is_detected: bool = False


def preprocess_speech(samples: Waveform, *, recipe: int, normalise: bool = True) -> Waveform | None:
    """Return an extractor's input for one given segment, or None if it contains no speech.

    Args:
        samples: Decoded samples at 16 kHz, of shape (sample_count,).
        recipe: 1 trims the ends and normalises the level. 2 also shortens pauses, removes
            isolated sounds that are not speech, and rejects fragments.
        normalise: If False, `samples` is returned untrimmed and at its recorded level.
    """
    speech = _select_speech(trim_and_normalise(samples), recipe)
    return speech if normalise or speech is None else samples


def iter_segments(
    region: Region, *, recipe: int, normalise: bool = True, notes: list[DecodeNote] | None = None
) -> Iterator[SegmentAudio]:
    """Decode a region once, sequentially, and yield its segments.

    A region of up to 30 s, or a turn of up to 8 s, is one segment. A longer one is split by
    voice activity detection. From recipe 2, so is a bare recording with several utterances.

    Args:
        region: The audio to segment.
        recipe: As in `preprocess_speech`.
        normalise: If False, the same segments carry their samples as recorded.
        notes: A list to which the decoder's notes are appended.

    Yields:
        At least one segment. A region without speech is one segment whose waveform is None.

    Raises:
        AudioInputError: If the region cannot be decoded.
    """
    offset, sample_count = region.start or 0.0, 0

    def iter_counted_blocks() -> Iterator[Waveform]:
        nonlocal sample_count
        for block in read_blocks(region, notes):
            sample_count += len(block)
            yield block

    blocks = iter_counted_blocks()
    first_blocks = list(islice(blocks, 2))
    if len(first_blocks) > 1 or (region.is_turn and sample_count > MAX_SEGMENT_SAMPLES):
        segments = _detect_segments(chain(first_blocks, blocks), recipe)
    else:
        segments = _split_short_region(first_blocks[0], recipe, region.is_bare and recipe > 1)
    has_segments = False
    for (start, end, waveform, is_detected), samples in segments:
        has_segments = True
        waveform = waveform if normalise or waveform is None else samples
        yield SegmentAudio(offset + start, offset + end, waveform, is_detected)
    if not has_segments:
        yield SegmentAudio(offset, offset + sample_count / SAMPLE_RATE, None)


def _select_speech(waveform: Waveform, recipe: int) -> Waveform | None:
    if recipe == 1:
        return waveform if recipe1.has_speech(waveform) else None
    return select_speech(waveform)


def _split_short_region(
    samples: Waveform, recipe: int, is_bare: bool
) -> Iterator[tuple[SegmentAudio, Waveform]]:
    """Yield the whole region, or each utterance of a bare one, with its samples as recorded."""
    trimmed = trim_and_normalise(samples)
    speech = _select_speech(trimmed, recipe)
    if is_bare and could_have_several_utterances(samples, trimmed, speech):
        spans = [segment[:2] for segment, _ in _detect_segments([samples], recipe)]
        if len(utterances := find_utterances(spans)) > 1:
            for start, end in utterances:
                part = samples[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)]
                waveform = preprocess_speech(part, recipe=recipe)
                yield SegmentAudio(start, end, waveform, is_detected=True), part
            return
    yield SegmentAudio(0.0, len(samples) / SAMPLE_RATE, speech), samples


def _detect_segments(
    blocks: Iterable[Waveform], recipe: int
) -> Iterator[tuple[SegmentAudio, Waveform]]:
    """Yield each segment that voice activity detection finds, with its samples as recorded."""
    detector = recipe1 if recipe == 1 else activity
    for start, end, samples in iter_speech_segments(detector.iter_scored_frames(blocks)):
        waveform = trim_and_normalise(samples)
        if recipe == 1:
            if len(waveform) and not is_tone(waveform):
                yield SegmentAudio(start, end, waveform, is_detected=True), samples
        elif is_long_enough(waveform) and not is_tone_not_vowel(waveform):
            yield SegmentAudio(start, end, shorten_pauses(waveform), is_detected=True), samples
