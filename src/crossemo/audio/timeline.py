"""Decoding a track's packets into frames and silences, at the times that a player shows."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

import av
from av.container import InputContainer
from av.stream import Disposition

from crossemo.audio.container import get_format_name
from crossemo.audio.notes import DecodeNote
from crossemo.audio.packet_loss import (
    RAW_FORMATS,
    AviLossCounter,
    RawLossEstimator,
    is_padding_or_tag,
)
from crossemo.core.errors import AudioInputError

#: Timestamps may run ahead of the samples by this much, as jitter, before silence is inserted.
TIMESTAMP_TOLERANCE_SECONDS = 0.1
#: A longer jump in the timestamps is taken for an error, and inserts no silence.
MAX_GAP_SECONDS = 3600.0
#: The silence that one decoding pass may insert in all.
MAX_TOTAL_GAP_SECONDS = 4 * 3600.0
#: Formats whose timestamps may restart, as when two files are concatenated.
RESTARTING_FORMATS = frozenset({"mpeg", "mpegts", "ogg"})
# Formats with no timestamps of their own. FFmpeg derives them, wrongly if the rate changes.
_UNTIMED_FORMATS = {"wav", "w64", "aiff", "au", "caf", "nistsphere", "mp3", "aac", "ac3", "eac3"}
# FLAC numbers its samples, so a single lost frame is certain.
_FLAC_TOLERANCE_SECONDS = 0.001
# A jump is an error if the timestamps return within this many frames.
_LOOKAHEAD_FRAMES = 64
_MAX_CONSECUTIVE_READ_ERRORS = 100


class Silence(NamedTuple):
    """Silence from the end of the previous frame until `end`, in seconds on the timeline."""

    end: float


class _InvalidPacket(NamedTuple):
    """A packet that does not decode, and its duration in seconds, or 0 if that is unknown."""

    duration: float


class Timeline:
    """One pass over a track, on which 0 is the start of the container's earliest track.

    Args:
        container: An open container.
        track: One of its audio tracks.
        notes: Receives a note for each gap and damaged span.
        later_links: The containers and tracks that follow this one in a chained file.

    Attributes:
        start: The time of the first event in seconds, which is 0 unless `seek` was called.
        position: The end of the last event, in seconds.
        has_seeked: Whether `seek` has been called.
        has_read_error: Whether the pass ended because the container could not be read further.
    """

    def __init__(
        self,
        container: InputContainer,
        track: av.AudioStream,
        notes: list[DecodeNote],
        later_links: Iterable[tuple[InputContainer, av.AudioStream]] = (),
    ) -> None:
        self.start = self.position = 0.0
        self.has_seeked = self.has_read_error = False
        self._container, self._track, self._notes = container, track, notes
        self._format_name = get_format_name(container)
        self._tick_seconds = float(track.time_base or 0)
        self._origin_ticks = _find_origin_ticks(container, track)
        self._total_gap_seconds = 0.0
        self._items = self._decode_packets(container, track)
        if later_links:
            self._items = chain(self._items, self._decode_links(later_links))
        if self._format_name == "flac":
            # Otherwise a frame with a wrong checksum decodes to noise.
            track.codec_context.options = {"err_detect": "crccheck+explode"}
        self._lookahead: deque[av.AudioFrame | _InvalidPacket] = deque()

    def seek(self, seconds: float) -> bool:
        """Move to a frame near `seconds`, and set `start` to its time. Call it before iterating.

        Returns:
            False if there is no frame with a timestamp there. The timeline is then unusable.
        """
        self.has_seeked = True
        if not self._tick_seconds:
            return False
        try:
            self._container.seek(
                self._origin_ticks + int(seconds / self._tick_seconds), stream=self._track
            )
        except av.FFmpegError, OverflowError:
            return False
        # A seek may land inside a packet, which is not damage.
        for item in islice(self._items, _LOOKAHEAD_FRAMES):
            if not isinstance(item, _InvalidPacket) and item.pts is not None:
                self.start = self.position = (item.pts - self._origin_ticks) * self._tick_seconds
                self._lookahead.append(item)
                return True
        return False

    def iter_events(self) -> Iterator[av.AudioFrame | Silence]:
        """Yield each frame, preceded by a `Silence` if audio is missing before it.

        Raises:
            AudioInputError: If most packets are invalid and under a second of audio decodes.
        """
        is_timed = self._format_name not in _UNTIMED_FORMATS and self._tick_seconds > 0
        is_flac = self._format_name == "flac"
        tolerance = _FLAC_TOLERANCE_SECONDS if is_flac else TIMESTAMP_TOLERANCE_SECONDS
        lookahead, items = self._lookahead, self._items
        frame_count = invalid_count = 0
        frame_seconds = 0.0
        # The duration of the invalid packets since the last frame, or None if there are none.
        damaged_seconds: float | None = None
        while (item := lookahead.popleft() if lookahead else next(items, None)) is not None:
            if isinstance(item, _InvalidPacket):
                invalid_count += 1
                damaged_seconds = (damaged_seconds or 0) + (item.duration or frame_seconds)
                continue
            offset = damaged_seconds or 0.0
            if is_timed and (pts := item.pts) is not None:
                offset = (pts - self._origin_ticks) * self._tick_seconds - self.position
                if abs(offset) > tolerance:
                    offset = self._resolve_jump(item, offset, damaged_seconds or 0.0, tolerance)
            if damaged_seconds is not None or offset > tolerance:
                gap_start = self.position
                if offset > 0 and self._reserve_silence(offset):
                    self.position += offset
                if damaged_seconds is not None:
                    self._notes.append(DecodeNote("damaged", gap_start, self.position))
                elif frame_count and self.position > gap_start:
                    self._notes.append(DecodeNote("gap", gap_start, self.position))
                damaged_seconds = None
                yield Silence(self.position)
            frame_count += 1
            frame_seconds = item.samples / item.sample_rate
            self.position += frame_seconds
            yield item
        if not self.has_seeked and invalid_count > frame_count and frame_count * frame_seconds < 1:
            raise AudioInputError("cannot be decoded: its audio data is damaged or encrypted")
        if damaged_seconds is not None:
            end = self.position + min(damaged_seconds, MAX_GAP_SECONDS)
            self._notes.append(DecodeNote("damaged", self.position, end))

    def _reserve_silence(self, seconds: float) -> bool:
        """Count `seconds` against the limits on silence, and return whether they allow it."""
        if seconds > MAX_GAP_SECONDS or self._total_gap_seconds + seconds > MAX_TOTAL_GAP_SECONDS:
            return False
        self._total_gap_seconds += seconds
        return True

    def _resolve_jump(
        self, frame: av.AudioFrame, offset: float, damaged_seconds: float, tolerance: float
    ) -> float:
        """Return the seconds of silence before a frame whose timestamp is off by `offset`."""
        if offset < 0 and self._format_name not in RESTARTING_FORMATS:
            # Samples are never dropped. A later gap absorbs the difference.
            return damaged_seconds
        if self._is_outlier(frame, offset, tolerance):
            return damaged_seconds
        is_within_limits = (
            offset <= MAX_GAP_SECONDS and self._total_gap_seconds + offset <= MAX_TOTAL_GAP_SECONDS
        )
        if offset > 0 and is_within_limits and not self._is_past_end(self.position + offset):
            return offset
        if offset > 0:
            self._notes.append(DecodeNote("timestamp_jump", self.position, self.position))
        if self._format_name in RESTARTING_FORMATS or not is_within_limits:
            self._origin_ticks += round((offset - damaged_seconds) / self._tick_seconds)
        return damaged_seconds

    def _is_outlier(self, frame: av.AudioFrame, offset: float, tolerance: float) -> bool:
        """Return whether the next frames' timestamps undo most of the jump at `frame`."""
        self._lookahead.extend(islice(self._items, _LOOKAHEAD_FRAMES - len(self._lookahead)))
        expected = self.position + frame.samples / frame.sample_rate
        for item in self._lookahead:
            if isinstance(item, _InvalidPacket):
                expected += item.duration
                continue
            if item.pts is not None:
                later_offset = (item.pts - self._origin_ticks) * self._tick_seconds - expected
                # After a backward jump, a real gap could also restore the timestamps.
                if abs(later_offset) <= min(tolerance, abs(offset) / 2):
                    return True
            expected += item.samples / item.sample_rate
        return False

    def _is_past_end(self, seconds: float) -> bool:
        """Return whether `seconds` is later than the end that a Matroska header states."""
        duration = self._container.duration
        is_stated = self._format_name == "matroska" and duration and not self._track.duration
        return bool(is_stated and duration and seconds > duration / av.time_base + 1)

    def _decode_links(
        self, links: Iterable[tuple[InputContainer, av.AudioStream]]
    ) -> Iterator[av.AudioFrame | _InvalidPacket]:
        """Decode later links, with timestamps that restart at 0 in the first link's time base."""
        for container, track in links:
            scale = float(track.time_base or 0) / self._tick_seconds
            for item in self._decode_packets(container, track):
                if not isinstance(item, _InvalidPacket) and item.pts is not None:
                    item.pts = round((item.pts - (track.start_time or 0)) * scale)
                yield item

    def _decode_packets(
        self, container: InputContainer, track: av.AudioStream
    ) -> Iterator[av.AudioFrame | _InvalidPacket]:
        read_error_count, tick_seconds = 0, float(track.time_base or 0)
        # Only in a transport stream does the flag mean lost data, and not a short last read.
        trusts_corrupt_flag = self._format_name == "mpegts"
        estimator = (
            RawLossEstimator(self._format_name) if self._format_name in RAW_FORMATS else None
        )
        avi_counter = AviLossCounter(track) if self._format_name == "avi" else None
        while read_error_count < _MAX_CONSECUTIVE_READ_ERRORS:
            try:
                for packet in container.demux(track):
                    if read_error_count and packet.size:
                        read_error_count = 0
                        yield _InvalidPacket(0.0)
                    if avi_counter and packet.pts is not None:
                        packet.pts += avi_counter.count_lost_ticks(packet)
                    packet_seconds = (packet.duration or 0) * tick_seconds
                    try:
                        frames = packet.decode()
                    except av.FFmpegError:
                        if estimator:
                            estimator.add_invalid_packet(packet, packet_seconds)
                        if not is_padding_or_tag(packet):
                            yield _InvalidPacket(packet_seconds)
                        continue
                    if estimator and (lost := estimator.add_valid_packet(packet, frames)):
                        yield _InvalidPacket(lost)
                    if trusts_corrupt_flag and packet.is_corrupt:
                        yield _InvalidPacket(0.0)
                    for frame in frames:
                        yield frame if frame.sample_rate > 0 else _InvalidPacket(0.0)
            except av.FFmpegError:
                read_error_count += 1
            else:
                break
        self.has_read_error = read_error_count > 0


def _find_origin_ticks(container: InputContainer, track: av.AudioStream) -> int:
    """Return the timestamp, in the track's time base, at which a player shows 0."""
    track_start = track.start_time or 0
    if len(container.streams) == 1 or not track.time_base:
        return track_start
    start_times = [
        stream.start_time * stream.time_base
        for stream in (*container.streams.audio, *container.streams.video)
        if stream.start_time is not None
        and stream.time_base
        and Disposition.attached_pic not in stream.disposition
    ]
    origin = round(min(start_times, default=0) / track.time_base)
    delay = (track_start - origin) * track.time_base
    is_late = TIMESTAMP_TOLERANCE_SECONDS < delay <= MAX_GAP_SECONDS
    return origin if is_late or track.start_time is None else track_start
