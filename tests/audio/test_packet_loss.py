import numpy as np
import pytest
from media import BURST_TIMES, SAMPLE_RATE, decode, encode_bursts, find_burst_times


def overwrite_middle(content, has_noise):
    """Replace a fifteenth of `content`, from its middle on, with noise or zeros."""
    offset, size = len(content) // 2, len(content) // 15
    replacement = np.random.default_rng(0).bytes(size) if has_noise else bytes(size)
    return content[:offset] + replacement + content[offset + size :]


@pytest.mark.parametrize(
    ("container", "codec"),
    [
        ("mp3", "mp3"),
        ("adts", "aac"),
        ("ac3", "ac3"),
        ("eac3", "eac3"),
        ("avi", "mp3"),
        ("avi", "ac3"),
        ("avi", "pcm_s16le"),
    ],
)
@pytest.mark.parametrize("has_noise", [False, True])
def test_destroyed_packets_do_not_shift_later_times(container, codec, has_noise):
    rate = 48000 if "ac3" in codec else SAMPLE_RATE
    content = encode_bursts(container, codec, rate=rate, has_video=container == "avi")
    expected = pytest.approx(find_burst_times(decode(content)[0])[-1], abs=0.05)
    damaged = overwrite_middle(content, has_noise)
    waveform, notes = decode(damaged)
    assert find_burst_times(waveform)[-1] == expected
    assert notes
    assert all(5.5 < note.start <= note.end < 7.5 for note in notes)
    for start in 5, 9.5:
        assert find_burst_times(decode(damaged, start)[0], start)[-1] == expected


@pytest.mark.parametrize(("container", "codec"), [("mp3", "mp3"), ("adts", "aac")])
def test_a_tag_with_a_picture_between_joined_files_takes_no_time(container, codec):
    content = encode_bursts(container, codec)
    picture = np.random.default_rng(0).bytes(2**14)
    tag = b"ID3\x03\0\0" + bytes([0, 1, 0, 0]) + picture
    times = find_burst_times(decode(content + tag + content)[0])
    assert len(times) == 2 * len(BURST_TIMES)
    assert times == pytest.approx(find_burst_times(decode(content + content)[0]), abs=0.15)
