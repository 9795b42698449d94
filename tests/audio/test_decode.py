import io

import numpy as np
import pytest
from factories import SAMPLE_RATE, make_speech, write_audio
from media import decode, encode_bursts, find_burst_times
from scipy import signal

from crossemo import Audio, CrossemoError
from crossemo.audio.decode import BLOCK_SAMPLES, count_channels, read_blocks
from crossemo.audio.streaming import decode_stream, iter_windows
from crossemo.audio.synthesis import encode_wav
from crossemo.core.errors import AudioInputError
from crossemo.data.recording import Region


def compute_peak_correlation(a, b):
    return np.abs(signal.correlate(a, b)).max() / np.linalg.norm(a) / np.linalg.norm(b)


@pytest.mark.parametrize(
    ("name", "rate", "codec", "container"),
    [
        ("a.wav", 16000, "pcm_s16le", None),
        ("a.WAV", 96000, "pcm_s24le", "wav"),
        ("a.wav", 44100, "pcm_f32le", None),
        ("a.wav", 16000, "pcm_u8", None),
        ("a.wav", 8000, "pcm_mulaw", None),
        ("aiff.wav", 22050, "pcm_s16be", "aiff"),
        ("a.flac", 48000, "flac", None),
        ("a.mp3", 44100, "mp3", None),
        ("a.m4a", 44100, "aac", None),
        ("a.webm", 48000, "libopus", None),
        ("a.avi", 48000, "pcm_s16le", None),
        ("näme [1] 声.wav", 22050, "pcm_s16le", None),
        ("take 1: [a].wav", 22050, "pcm_s16le", None),
    ],
)
def test_every_format_decodes_to_the_same_waveform(tmp_path, name, rate, codec, container):
    path = write_audio(tmp_path / name, make_speech(), rate, codec, container)
    waveform, notes = decode(path)
    assert (waveform.dtype, notes) == (np.float32, [])
    assert abs(len(waveform) - len(make_speech())) < 0.08 * SAMPLE_RATE
    assert compute_peak_correlation(waveform, make_speech()) > 0.95
    np.testing.assert_array_equal(decode(path.read_bytes())[0], waveform)


def test_blocks_hold_every_sample():
    waveform = np.random.default_rng(0).normal(size=2 * BLOCK_SAMPLES + 5).astype(np.float32)
    blocks = list(read_blocks(Region(Audio(waveform, SAMPLE_RATE))))
    assert [len(block) for block in blocks] == [BLOCK_SAMPLES, BLOCK_SAMPLES, 5]
    np.testing.assert_array_equal(np.concatenate(blocks), waveform)


def test_an_array_is_resampled_like_a_file():
    samples = (signal.resample_poly(make_speech(), 3, 1) * 30000).astype(np.int16)
    assert compute_peak_correlation(decode(Audio(samples, 48000))[0], make_speech()) > 0.999


def test_invalid_arrays_are_refused():
    with pytest.raises(CrossemoError, match="shape"):
        Audio(np.zeros((100, 100)), SAMPLE_RATE)
    with pytest.raises(CrossemoError, match="rate"):
        Audio(np.zeros(100), 16)


@pytest.mark.parametrize("rate", [16000, 22050])
def test_unusable_regions_give_their_reason(tmp_path, rate):
    path = write_audio(tmp_path / "a.wav", make_speech(), rate)
    for start, end in (60, 61), (3, None), (1, 9), (10**7, None):
        with pytest.raises(AudioInputError, match="beyond the end"):
            decode(path, start, end)
    with pytest.raises(AudioInputError, match="has no channel 2"):
        decode(path, channel=2)
    with pytest.raises(AudioInputError, match="NaN"):
        decode(write_audio(tmp_path / "b.wav", make_speech() * np.nan, rate, "pcm_f32le"))
    with pytest.raises(AudioInputError, match="no samples"):
        decode(encode_wav(np.zeros(0)))


def test_nan_in_a_long_recording_costs_only_those_samples():
    samples = np.ones(40 * SAMPLE_RATE, np.float32)
    samples[39 * SAMPLE_RATE :] = np.nan
    waveform, notes = decode(Audio(samples, SAMPLE_RATE))
    np.testing.assert_array_equal(waveform, np.nan_to_num(samples))
    assert notes == [("damaged", 39, pytest.approx(40, abs=0.001), "")]


@pytest.mark.parametrize(
    ("container", "codec"), [("mp3", "mp3"), ("adts", "aac"), ("mpegts", "mp2"), ("ogg", "libopus")]
)
@pytest.mark.parametrize("layouts", [("mono", "stereo"), ("stereo", "mono")])
def test_the_channel_count_may_change_part_way(container, codec, layouts):
    content = b"".join(encode_bursts(container, codec, layout=layout) for layout in layouts)
    expected = pytest.approx([1, 4, 10, 13, 16, 22], abs=0.25)
    assert find_burst_times(decode(content)[0]) == expected
    assert count_channels(content) == 2
    assert find_burst_times(decode(content, channel=2)[0]) == expected


@pytest.mark.parametrize("layouts", [("mono", "stereo"), ("stereo", "mono")])
def test_the_channel_count_of_a_stream_may_change_part_way(layouts):
    content = b"".join(encode_bursts("adts", "aac", layout=layout) for layout in layouts)
    expected = pytest.approx([1, 4, 10, 13, 16, 22], abs=0.25)
    windows = list(iter_windows(decode_stream(io.BytesIO(content)), hop=2))
    assert find_burst_times(np.concatenate([samples for _, _, samples in windows])) == expected
