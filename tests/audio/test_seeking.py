import numpy as np
import pytest
from factories import write_audio
from media import DURATION, SAMPLE_RATE, decode, encode_bursts, find_burst_times


@pytest.mark.parametrize("codec", ["pcm_s16le", "pcm_s24le", "flac"])
@pytest.mark.parametrize("start", [0.0, 0.5, 7.25, 33.0])
def test_a_region_is_the_slice_of_its_recording(tmp_path, codec, start):
    waveform = np.random.default_rng(0).uniform(-0.5, 0.5, 40 * SAMPLE_RATE)
    path = write_audio(tmp_path / ("a.flac" if codec == "flac" else "a.wav"), waveform, codec=codec)
    expected = decode(path)[0][int(start * SAMPLE_RATE) :][: 2 * SAMPLE_RATE]
    np.testing.assert_array_equal(decode(path, start, start + 2)[0], expected)


@pytest.mark.parametrize("container", ["mpeg", "vob", "mpegts"])
@pytest.mark.parametrize("start", [2.5, 3.7, 9.2])
def test_a_seek_that_lands_inside_a_packet_is_not_damage(container, start):
    content = encode_bursts(container, "mp2", rate=44100, has_video=True)
    expected = [time for time in find_burst_times(decode(content)[0]) if time > start]
    waveform, notes = decode(content, start)
    assert find_burst_times(waveform, start) == pytest.approx(expected, abs=0.03)
    assert not notes


@pytest.mark.parametrize(
    ("container", "codec", "first_rate", "second_rate"),
    [
        ("mpegts", "mp2", 16000, 16000),
        ("mpeg", "mp2", 16000, 16000),
        ("ogg", "libopus", 16000, 16000),
        ("ogg", "libopus", 16000, 48000),
        ("ogg", "flac", 16000, 44100),
        ("webm", "libopus", 16000, 16000),
        ("adts", "aac", 16000, 32000),
        ("mp3", "mp3", 16000, 32000),
        ("mp3", "mp3", 44100, 16000),
    ],
)
def test_concatenated_files_have_the_same_times_with_and_without_seeking(
    tmp_path, container, codec, first_rate, second_rate
):
    path = tmp_path / "joined"
    path.write_bytes(
        b"".join(encode_bursts(container, codec, rate=rate) for rate in (first_rate, second_rate))
    )
    burst_times = find_burst_times(decode(path)[0])
    assert burst_times == pytest.approx([1, 4, 10, 13, 16, 22], abs=0.25)
    for start in 3, DURATION + 3, DURATION + 8:
        expected = pytest.approx([time for time in burst_times if time > start], abs=0.1)
        assert find_burst_times(decode(path, start)[0], start) == expected
