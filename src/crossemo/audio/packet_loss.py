"""The duration of destroyed packets, in formats whose timestamps only count the packets read."""

from bisect import bisect_right

import av

#: Streams of frames with no container, in which a byte offset is the only evidence of time.
RAW_FORMATS = frozenset({"mp3", "aac", "ac3", "eac3"})
_TAG_PREFIXES = b"ID3", b"TAG", b"APETAGEX", b"LYRICSBEGIN"
# AC-3 has a constant frame size, so a packet this much larger than the last holds further frames.
_MAX_AC3_SIZE_RATIO = 1.5


def is_padding_or_tag(packet: av.Packet) -> bool:
    """Return whether a packet that does not decode holds no audio, as WAV's padding byte."""
    return packet.size <= 1 or bytes(packet).startswith(_TAG_PREFIXES)


class FramingChecker:
    """Finds where a raw stream has bytes that are neither frames nor tags, without decoding.

    Args:
        format_name: One of `RAW_FORMATS`.
    """

    def __init__(self, format_name: str) -> None:
        self._format_name = format_name
        self._previous_end = self._previous_size = 0
        self._is_in_tag = False

    def is_misframed(self, packet: av.Packet) -> bool:
        """Return whether the stream's next packet holds such bytes, or follows skipped bytes."""
        previous_end, previous_size = self._previous_end, self._previous_size
        if not (size := packet.size) or (offset := packet.pos) is None:
            return False
        self._previous_end, self._previous_size = offset + size, size
        if self._format_name == "mp3":
            has_sync_word = int.from_bytes(memoryview(packet)[:2]) >= 0xFFE0
            # False sync words in a tag's picture split the tag into several packets.
            self._is_in_tag = not has_sync_word and (self._is_in_tag or is_padding_or_tag(packet))
            return not (has_sync_word or self._is_in_tag)
        if self._format_name == "aac":
            return 0 < previous_end < offset
        return 0 < _MAX_AC3_SIZE_RATIO * previous_size < size


class RawLossEstimator:
    """Estimates the duration of a damaged span of a raw stream from its size in bytes.

    The estimate uses the mean bit rate so far, so it is exact if the bit rate is constant.

    Args:
        format_name: One of `RAW_FORMATS`.
    """

    def __init__(self, format_name: str) -> None:
        self._checker = FramingChecker(format_name)
        self._valid_byte_count, self._valid_seconds = 0, 0.0
        self._last_seconds = 0.0
        self._damage_offset: int | None = None
        self._counted_seconds, self._is_misframed = 0.0, False

    def add_invalid_packet(self, packet: av.Packet, seconds: float) -> None:
        """Record a packet that does not decode, for which the caller counts `seconds`.

        If `seconds` is 0, the duration of the last valid packet is counted.
        """
        if self._damage_offset is None:
            self._damage_offset, self._counted_seconds, self._is_misframed = packet.pos, 0.0, False
        self._counted_seconds += seconds or self._last_seconds
        self._is_misframed |= self._checker.is_misframed(packet)

    def add_valid_packet(self, packet: av.Packet, frames: list[av.AudioFrame]) -> float:
        """Record a packet that decodes to `frames`, and return the uncounted seconds before it."""
        is_misframed = self._checker.is_misframed(packet) or self._is_misframed
        damage_offset, self._damage_offset = self._damage_offset, None
        lost_seconds = 0.0
        if damage_offset is not None and is_misframed and packet.pos and self._valid_byte_count:
            seconds_per_byte = self._valid_seconds / self._valid_byte_count
            lost_seconds = (packet.pos - damage_offset) * seconds_per_byte - self._counted_seconds
        self._valid_byte_count += packet.size
        self._last_seconds = sum(
            each.samples / each.sample_rate for each in frames if each.sample_rate
        )
        self._valid_seconds += self._last_seconds
        return max(lost_seconds, 0.0)


class AviLossCounter:
    """Counts the time of the chunks that an AVI file's index lists and its demuxer skips.

    Args:
        track: An audio track of an AVI file.
    """

    def __init__(self, track: av.AudioStream) -> None:
        self._entries = track.index_entries
        self._next_index: int | None = None
        self._lost_ticks = 0

    def count_lost_ticks(self, packet: av.Packet) -> int:
        """Return the ticks of the track's time base that were skipped before its next packet."""
        entries, offset, expected_index = self._entries, packet.pos, self._next_index
        if offset is None or not packet.size:
            return self._lost_ticks
        if expected_index is not None and (
            expected_index + 1 >= len(entries) or offset < entries[expected_index + 1].pos
        ):
            if expected_index < len(entries) and offset >= entries[expected_index].pos:
                self._next_index = expected_index + 1
            return self._lost_ticks
        self._next_index = bisect_right(entries, offset, key=lambda entry: entry.pos)
        if expected_index is not None:
            first, second = entries[expected_index], entries[expected_index + 1]
            lost_units = entries[self._next_index - 1].timestamp - first.timestamp
            # The index of a track with a constant sample size counts bytes, and not ticks.
            counts_bytes = second.timestamp - first.timestamp == first.size
            ticks_per_unit = (packet.duration or 0) / packet.size if counts_bytes else 1
            self._lost_ticks += max(round(lost_units * ticks_per_unit), 0)
        return self._lost_ticks
