"""A region of any recording that FFmpeg reads to 16 kHz mono, a block at a time."""

from collections.abc import Generator, Iterator
from itertools import groupby

import av
import numpy as np
from av.container import InputContainer

from crossemo.audio.container import (
    get_format_name,
    get_stated_duration,
    make_track_notes,
)
from crossemo.audio.headers import Header, inspect_header, open_source
from crossemo.audio.notes import DecodeNote
from crossemo.audio.resampling import downmix_channels, make_mono_frame, resample_frames
from crossemo.audio.seeking import open_timeline
from crossemo.audio.timeline import Silence, Timeline
from crossemo.audio.wav import find_pcm_extent, read_pcm_chunks
from crossemo.core.errors import AudioInputError
from crossemo.data.recording import SAMPLE_RATE, Audio, Region, Waveform

#: A region up to this long arrives as one block and gets one label. It is Whisper's input length.
BLOCK_SAMPLES = 30 * SAMPLE_RATE
#: How far a region may run past the end of its file, since people round times up.
END_TOLERANCE_SAMPLES = SAMPLE_RATE // 2
# How much shorter than stated a file may decode, since codecs pad their ends.
_MAX_PADDING_SECONDS = 0.25
# A seek in these formats cannot reach a second file that was appended to the first.
_APPENDABLE_FORMATS = {"ogg", "matroska", "flac"}
# Codecs that state the channel count in every packet, or in every link of a chained file.
_VARIABLE_LAYOUT_CODECS = {"mp2", "mp3", "aac", "aac_latm", "ac3", "eac3", "opus", "vorbis"}

#: The index of a chunk's first sample in the recording, and the chunk, of shape (channels, time).
type _IndexedChunk = tuple[int, Waveform]


def read_blocks(region: Region, notes: list[DecodeNote] | None = None) -> Generator[Waveform]:
    """Decode a region to mono float32 at 16 kHz.

    Times are those that a player shows: a late start, a gap and a damaged packet become zeros.
    A file that is cut off gives the audio that it has.

    Args:
        region: The recording, as a path, bytes or `Audio`, and the part of it to read.
        notes: Receives the notes that concern the region, by the time the last block is yielded.

    Yields:
        Blocks of shape (`BLOCK_SAMPLES`,), of which only the last may be shorter.

    Raises:
        AudioInputError: If the region cannot be read. The message is the reason.
    """
    notes = [] if notes is None else notes
    chunks = _iter_region_chunks(region, notes)
    if region.channel is not None:
        chunks = _select_channel(chunks, region.source, region.channel)
    buffer: list[Waveform] = []
    buffered_count = block_count = 0

    def finish_block(block_chunks: list[Waveform], *, is_whole_region: bool) -> Waveform:
        block_start = (region.start or 0) + block_count * BLOCK_SAMPLES / SAMPLE_RATE
        return _downmix_block(block_chunks, block_start, None if is_whole_region else notes)

    for chunk in chunks:
        while buffered_count + chunk.shape[1] > BLOCK_SAMPLES:
            free_count = BLOCK_SAMPLES - buffered_count
            yield finish_block([*buffer, chunk[:, :free_count]], is_whole_region=False)
            buffer, buffered_count, chunk = [], 0, chunk[:, free_count:]
            block_count += 1
        buffer.append(chunk)
        buffered_count += chunk.shape[1]
    if not buffered_count:
        raise AudioInputError("has no samples")
    yield finish_block(buffer, is_whole_region=not block_count)


def count_channels(source: str | bytes | Audio) -> int:
    """Return the number of channels. A recording that starts in mono counts by its widest part.

    Args:
        source: A path, the bytes of a file, or samples.

    Raises:
        AudioInputError: If the recording cannot be read.
    """
    if isinstance(source, Audio):
        return len(source.channels())
    with open_timeline(source, _read_header(source), 0, []) as (_, track, timeline):
        channel_count = track.codec_context.channels
        codec_name = track.codec_context.codec.canonical_name
        if channel_count > 1 or (channel_count and codec_name not in _VARIABLE_LAYOUT_CODECS):
            return channel_count
        events = timeline.iter_events()
        counts = (event.layout.nb_channels for event in events if not isinstance(event, Silence))
        return max(counts, default=1)


def is_longer_than(source: str | bytes, seconds: float) -> bool:
    """Return whether a recording, with its gaps, is longer than `seconds`.

    A header that says so is believed. Otherwise the file is decoded, since a header can
    understate, and decoding is far quicker than labelling.

    Args:
        source: A path, or the bytes of a file.
        seconds: The duration to compare with.

    Raises:
        AudioInputError: If the recording cannot be read.
    """
    with open_timeline(source, _read_header(source), 0, []) as (container, _, timeline):
        if (container.duration or 0) / av.time_base > 1.1 * seconds:
            return True
        return any(timeline.position > seconds for _ in timeline.iter_events())


def _read_header(source: str | bytes) -> Header:
    with open_source(source) as file:
        return inspect_header(file)


def _select_channel(
    chunks: Iterator[Waveform], source: str | bytes | Audio, channel: int
) -> Iterator[Waveform]:
    """Yield one channel, counted from 1. A mono part of the recording is on every channel."""
    channel_count = 0
    for chunk in chunks:
        channel_count = max(channel_count, len(chunk))
        if channel > channel_count and channel > (channel_count := count_channels(source)):
            raise AudioInputError(f"has no channel {channel}")
        if channel <= len(chunk):
            yield chunk[channel - 1, None]
        else:
            yield chunk if len(chunk) == 1 else np.zeros_like(chunk[:1])


def _downmix_block(
    chunks: list[Waveform], start: float, notes: list[DecodeNote] | None
) -> Waveform:
    """Join chunks to mono. Samples that are not finite are zeroed and noted, if there is a list."""
    parts = []
    for _, group in groupby((chunk for chunk in chunks if chunk.size), key=len):
        channels = np.concatenate(list(group), axis=1)
        try:
            parts.append(downmix_channels(channels))
        except AudioInputError:
            if notes is None:
                raise
            finite_mask = np.isfinite(channels)
            invalid_times = start + np.flatnonzero(~finite_mask.all(axis=0)) / SAMPLE_RATE
            notes.append(DecodeNote("damaged", float(invalid_times[0]), float(invalid_times[-1])))
            parts.append(downmix_channels(np.where(finite_mask, channels, np.float32(0))))
        start += channels.shape[1] / SAMPLE_RATE
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _iter_region_chunks(region: Region, notes: list[DecodeNote]) -> Iterator[Waveform]:
    """Yield the (channels, time) chunks between the region's start and end."""
    start = region.start or 0
    start_index = round(start * SAMPLE_RATE)
    end_index = None if region.end is None else round(region.end * SAMPLE_RATE)
    file_notes: list[DecodeNote] = []
    if isinstance(region.source, Audio):
        chunks = _iter_array_chunks(region.source)
    else:
        chunks = _iter_file_chunks(region.source, start, end_index, file_notes)
    reached_index = 0
    for index, chunk in chunks:
        reached_index = index + chunk.shape[1]
        if reached_index > start_index:
            stop = None if end_index is None else max(end_index - index, 0)
            yield chunk[:, max(start_index - index, 0) : stop]
        if end_index is not None and reached_index >= end_index:
            break
    is_truncated = any(note.kind in ("truncated", "shortfall") for note in file_notes)
    is_after_end = start_index > 0 and reached_index <= start_index
    overruns_end = 0 < reached_index < (end_index or 0) - END_TOLERANCE_SAMPLES
    if is_truncated and not reached_index:
        raise AudioInputError("is cut off before its audio starts")
    if is_truncated and is_after_end:
        raise AudioInputError("the segment lies beyond the end of the recording, which is cut off")
    if is_after_end or (overruns_end and not is_truncated):
        raise AudioInputError("the segment lies beyond the end of the recording")
    notes.extend(note for note in file_notes if _is_within_region(note, region))


def _is_within_region(note: DecodeNote, region: Region) -> bool:
    if note.start is None or note.end is None or note.kind in ("truncated", "shortfall"):
        return True
    return note.end >= (region.start or 0) and (region.end is None or note.start < region.end)


def _iter_array_chunks(audio: Audio) -> Iterator[_IndexedChunk]:
    channels = audio.channels()
    if channels.size and audio.rate == SAMPLE_RATE:
        yield 0, channels
    elif channels.size:
        rows = [list(resample_frames([make_mono_frame(row, audio.rate)])) for row in channels]
        yield 0, np.block(rows) if rows[0] else channels[:, :0]


def _iter_file_chunks(
    source: str | bytes, start: float, end_index: int | None, notes: list[DecodeNote]
) -> Iterator[_IndexedChunk]:
    """Yield chunks from at or before `start` seconds. They may continue past `end_index`."""
    with open_source(source) as file:
        header = inspect_header(file)
        if extent := find_pcm_extent(file, header):
            yield from read_pcm_chunks(file, extent, round(start * SAMPLE_RATE), end_index)
            return
    is_conclusive = yield from _iter_decoded_chunks(source, header, start, notes)
    if not is_conclusive:
        notes.clear()
        yield from _iter_decoded_chunks(source, header, 0, notes)


def _iter_decoded_chunks(
    source: str | bytes, header: Header, start: float, notes: list[DecodeNote]
) -> Generator[_IndexedChunk, None, bool]:
    """Yield chunks to the end of the file. Return False if a seek may have missed `start`."""
    with open_timeline(source, header, start, notes) as (container, track, timeline):
        notes.extend(make_track_notes(container, track))
        index = round(timeline.start * SAMPLE_RATE)
        for chunk in resample_frames(timeline.iter_events(), start_index=index):
            yield index, chunk
            index += chunk.shape[1]
        _note_missing_end(container, track, header, timeline, notes)
        is_appendable = get_format_name(container) in _APPENDABLE_FORMATS
    return not (is_appendable and timeline.has_seeked and index <= round(start * SAMPLE_RATE))


def _note_missing_end(
    container: InputContainer,
    track: av.AudioStream,
    header: Header,
    timeline: Timeline,
    notes: list[DecodeNote],
) -> None:
    """Add a note if the finished `timeline` is shorter than the file says that it is."""
    end, stated_duration = timeline.position, get_stated_duration(container, track) or 0.0
    has_jump = any(note.kind == "timestamp_jump" for note in notes)
    is_short = end < stated_duration - _MAX_PADDING_SECONDS and not has_jump
    if not (is_short or header.is_truncated or timeline.has_read_error):
        return
    # AVI and MP3 count time by packets, so one that is lost in the middle shortens the whole.
    format_name = get_format_name(container)
    has_all_bytes = (format_name == "avi" and not header.is_truncated) or (
        format_name == "mp3"
        and any(note.kind == "damaged" and note.start != end for note in notes)
        and 8 * (container.size or 0)
        >= (stated_duration - _MAX_PADDING_SECONDS) * (track.codec_context.bit_rate or 0)
    )
    if is_short and has_all_bytes:
        notes.append(DecodeNote("shortfall", end, stated_duration))
        return
    # The incomplete last packet of a cut-off file needs no note of its own.
    notes[:] = [note for note in notes if note.kind != "damaged" or note.start != end]
    notes.append(DecodeNote("truncated", end, stated_duration if is_short else None))
