import io

import numpy as np
import pytest
from media import BURST_TIMES, DURATION, SAMPLE_RATE, decode, encode_bursts, find_burst_times

from crossemo.audio import timeline
from crossemo.audio.decode import is_longer_than
from crossemo.audio.streaming import decode_stream

TIMED_FORMATS = [
    ("webm", "libopus"),
    ("matroska", "aac"),
    ("mp4", "aac"),
    ("flv", "aac"),
    ("mpegts", "mp2"),
]


def make_time_matcher(expected):
    """Allow for an encoder's delay, which not every container records."""
    return pytest.approx(expected, abs=0.11)


def drop_packets(seconds, data):
    return None if 5 <= seconds < 8 else (seconds, data)


def delay_packets(seconds, data):
    return seconds + 9, data


def damage_packets(seconds, data):
    return seconds, b"\xff" * len(data) if 6 <= seconds < 6.5 else data


def shift_cluster(content, cluster_index, milliseconds):
    """Change the timestamp of one cluster of a Matroska file that has no checksums."""
    offset = -1
    for _ in range(cluster_index + 1):
        offset = content.index(b"\x1f\x43\xb6\x75", offset + 1)
    offset = content.index(b"\xe7\x82", offset) + 2
    timestamp = int.from_bytes(content[offset : offset + 2]) + milliseconds
    return content[:offset] + timestamp.to_bytes(2) + content[offset + 2 :]


@pytest.mark.parametrize(("container", "codec"), TIMED_FORMATS)
@pytest.mark.parametrize("start", [None, 3, 7.5, 9])
def test_a_gap_is_silence_with_and_without_seeking(container, codec, start):
    content = encode_bursts(container, codec, edit_packet=drop_packets, max_delay="0")
    waveform, notes = decode(content, start)
    expected = [time for time in BURST_TIMES if time > (start or 0)]
    assert find_burst_times(waveform, start or 0) == make_time_matcher(expected)
    expected_notes = (
        [] if start == 9 else [("gap", make_time_matcher(5.05), make_time_matcher(8.05), "")]
    )
    assert notes == expected_notes


def test_a_gap_is_silence_in_a_stream_with_no_duration(caplog):
    content = encode_bursts("webm", "libopus", edit_packet=drop_packets, live="1")
    assert find_burst_times(decode(content)[0]) == make_time_matcher(BURST_TIMES)
    assert is_longer_than(content, DURATION - 1)
    waveform = np.concatenate(list(decode_stream(io.BytesIO(content))), axis=1)[0]
    assert find_burst_times(waveform) == make_time_matcher(BURST_TIMES)
    assert "The stream has no audio from 5.0 s to 8.0 s" in caplog.text


@pytest.mark.parametrize(
    ("container", "codec"),
    [("matroska", "libopus"), ("mp4", "aac"), ("mpegts", "mp2"), ("mpeg", "mp2")],
)
@pytest.mark.parametrize("start", [None, 5, 12])
def test_audio_that_starts_after_the_video_keeps_its_delay(container, codec, start):
    content = encode_bursts(container, codec, has_video=True, edit_packet=delay_packets)
    waveform, notes = decode(content, start)
    expected = [time + 9 for time in BURST_TIMES if time + 9 > (start or 0)]
    assert find_burst_times(waveform, start or 0) == make_time_matcher(expected)
    assert not notes


@pytest.mark.parametrize(
    ("container", "codec"), [("mp4", "aac"), ("matroska", "flac"), ("mov", "alac"), ("flv", "aac")]
)
def test_damaged_packets_cost_only_their_own_time(container, codec):
    content = encode_bursts(container, codec, edit_packet=damage_packets)
    waveform, notes = decode(content)
    assert find_burst_times(waveform) == make_time_matcher(BURST_TIMES)
    assert notes
    assert all(6 <= note.start <= note.end < 6.8 for note in notes)
    assert decode(content, 0, 5)[1] == decode(content, 7, 11)[1] == []


def test_an_invalid_mp3_packet_costs_only_its_own_time():
    content = encode_bursts("mp3", "mp3")
    offset = content.index(content[-2000:][content[-2000:].index(b"\xff\xf3") :][:3], 18_000)
    waveform, notes = decode(content[: offset + 4] + b"\xff" * 9 + content[offset + 13 :])
    assert len(waveform) == len(decode(content)[0])
    assert find_burst_times(waveform) == make_time_matcher(BURST_TIMES)
    assert [note.kind for note in notes] == ["damaged"]


@pytest.mark.parametrize(
    ("container", "codec"), [("flac", "flac"), ("ogg", "libopus"), ("mpeg", "mp2")]
)
def test_overwritten_bytes_do_not_shift_later_times(container, codec):
    content = encode_bursts(container, codec)
    middle, size = len(content) * 55 // 100, len(content) // 30
    waveform, notes = decode(content[:middle] + bytes(size) + content[middle + size :])
    assert find_burst_times(waveform) == make_time_matcher(BURST_TIMES)
    assert notes
    assert all(5 < note.start <= note.end < 9 for note in notes)


def test_a_padding_byte_after_the_last_block_is_not_damage():
    format_chunk = bytes.fromhex("3100 0100 401f0000 59060000 4100 0000 0200 4001")
    data = bytes(3 * 65 + 1)
    body = b"WAVEfmt \x14\0\0\0" + format_chunk + b"data" + len(data).to_bytes(4, "little") + data
    waveform, notes = decode(b"RIFF" + len(body).to_bytes(4, "little") + body)
    assert (len(waveform), notes) == (3 * 640, [])


@pytest.mark.parametrize("milliseconds", [30_000, -3000])
def test_timestamps_that_jump_and_return_are_ignored(milliseconds):
    content = encode_bursts("webm", "libopus", live="1", cluster_time_limit="500")
    waveform, notes = decode(shift_cluster(content, 12, milliseconds))
    np.testing.assert_array_equal(waveform, decode(content)[0])
    assert not notes


def test_a_jump_of_days_inserts_no_silence():
    content = encode_bursts(
        "webm", "libopus", edit_packet=lambda time, data: (time + 10**6 * (time > 6), data)
    )
    waveform, notes = decode(content)
    assert len(waveform) / SAMPLE_RATE == make_time_matcher(DURATION)
    assert notes == [("timestamp_jump", make_time_matcher(6), make_time_matcher(6), "")]


def test_the_total_inserted_silence_is_bounded(monkeypatch):
    monkeypatch.setattr(timeline, "MAX_TOTAL_GAP_SECONDS", 25)
    content = encode_bursts(
        "webm", "libopus", edit_packet=lambda time, data: (time + 10 * (max(time, 0) // 2), data)
    )
    assert len(decode(content)[0]) / SAMPLE_RATE == make_time_matcher(DURATION + 20)
