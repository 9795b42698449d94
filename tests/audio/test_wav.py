import io

import numpy as np
import pytest
from media import decode, encode_bursts

from crossemo.audio.headers import inspect_header
from crossemo.audio.wav import find_pcm_extent


@pytest.mark.parametrize(("start", "end"), [(None, None), (0.33, 2), (7.25, None), (11, 12.3)])
def test_the_direct_reader_gives_the_same_samples_as_ffmpeg(monkeypatch, start, end):
    content = encode_bursts("wav", "pcm_s16le")
    file = io.BytesIO(content)
    assert find_pcm_extent(file, inspect_header(file)).sample_count == 12 * 16000
    waveform, _ = decode(content, start, end)
    monkeypatch.setattr("crossemo.audio.decode.find_pcm_extent", lambda file, header: None)
    np.testing.assert_array_equal(waveform, decode(content, start, end)[0], strict=True)


@pytest.mark.parametrize(
    ("codec", "options"),
    [("pcm_s24le", {}), ("pcm_s16le", {"rate": 8000}), ("pcm_s16le", {"layout": "stereo"})],
)
def test_other_wav_files_are_left_to_ffmpeg(codec, options):
    file = io.BytesIO(encode_bursts("wav", codec, **options))
    assert find_pcm_extent(file, inspect_header(file)) is None
