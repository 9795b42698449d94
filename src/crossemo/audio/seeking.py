"""Starting to decode shortly before a given time, where timestamps can be trusted to find it."""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from pathlib import Path

import av
from av.container import InputContainer

from crossemo.audio.container import get_format_name, open_audio
from crossemo.audio.headers import Header
from crossemo.audio.notes import DecodeNote
from crossemo.audio.ogg import iter_ogg_links
from crossemo.audio.packet_loss import RAW_FORMATS, FramingChecker
from crossemo.audio.timeline import MAX_GAP_SECONDS, TIMESTAMP_TOLERANCE_SECONDS, Timeline
from crossemo.core.errors import AudioInputError

# Lossy codecs and the resampler need some audio before the first sample that is kept. The longer
# values are tried when a seek lands too late, as it does in a gap or past the last index entry.
_PREROLL_SECONDS = 1.0, 10.0, 100.0
# Formats whose timestamps mislead after a concatenation, or after packets that are destroyed.
_SCANNED_FORMATS = RAW_FORMATS | {"mpeg", "mpegts"}


@contextmanager
def open_timeline(
    source: str | bytes, header: Header, start: float, notes: list[DecodeNote]
) -> Iterator[tuple[InputContainer, av.AudioStream, Timeline]]:
    """Open a recording at or before `start`, by a seek if possible and else from its beginning.

    Args:
        source: A path, or the bytes of a file.
        header: The result of `inspect_header` for it.
        start: Seconds in the recording.
        notes: Receives the timeline's notes.

    Yields:
        The container, its selected track, and a timeline whose `start` is at most `start`.

    Raises:
        AudioInputError: If the file cannot be opened, or has no audio that can be decoded.
    """
    for preroll in _PREROLL_SECONDS:
        if start <= 2 * preroll or header.is_chained:
            break
        with open_audio(source, header) as (container, track):
            needs_scan = get_format_name(container) in _SCANNED_FORMATS
            if needs_scan and not _is_seekable(source, header):
                break
            timeline = Timeline(container, track, notes)
            if timeline.seek(start - preroll) and timeline.start <= start:
                yield container, track, timeline
                return
    if not (header.is_chained and header.prefix.startswith(b"OggS")):
        with open_audio(source, header, needs_offsets=True) as (container, track):
            yield container, track, Timeline(container, track, notes)
        return
    with (
        closing(iter_ogg_links(source)) as links,
        closing(_open_links(links)) as later_links,
        open_audio(next(links)) as (container, track),
    ):
        yield container, track, Timeline(container, track, notes, later_links)


def _open_links(links: Iterator[bytes]) -> Generator[tuple[InputContainer, av.AudioStream]]:
    """Open each link in turn. One with no audio, as when it is cut off early, is left out."""
    for link in links:
        with suppress(AudioInputError), open_audio(link) as (container, track):
            yield container, track


def _is_seekable(source: str | bytes, header: Header) -> bool:
    """Return `_has_linear_timestamps`, scanning a file once for all of its regions."""
    if isinstance(source, bytes):
        return _has_linear_timestamps(source, header)
    status = Path(source).stat()
    return _scan_file(source, header, status.st_size, status.st_mtime_ns)


@lru_cache(maxsize=64)
def _scan_file(path: str, header: Header, size: int, modification_time: int) -> bool:
    """Cache the scan. The last two arguments only make the key change with the file."""
    return _has_linear_timestamps(path, header)


def _has_linear_timestamps(source: str | bytes, header: Header) -> bool:
    """Return whether timestamps never restart or omit packets, and raw AAC has one sample rate."""
    with open_audio(source, header, needs_offsets=True) as (container, track):
        format_name = get_format_name(container)
        is_adts = format_name == "aac"
        checker = FramingChecker(format_name) if format_name in RAW_FORMATS else None
        tick_seconds = float(track.time_base or 0)
        previous_pts, rate_indices = None, set()
        try:
            for packet in container.demux(track):
                if checker and checker.is_misframed(packet):
                    return False
                if is_adts and packet.size > 2:
                    rate_indices.add(memoryview(packet)[2] & 0x3C)
                if packet.pts is None:
                    continue
                step = 0 if previous_pts is None else (packet.pts - previous_pts) * tick_seconds
                if not -TIMESTAMP_TOLERANCE_SECONDS <= step <= MAX_GAP_SECONDS:
                    return False
                previous_pts = packet.pts
        except av.FFmpegError:
            return False
        return len(rate_indices) <= 1
