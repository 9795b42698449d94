import av
import numpy as np
import pytest
from factories import make_speech, write_audio
from media import decode, encode_bursts, find_burst_times

from crossemo.audio.notes import describe_notes
from crossemo.audio.synthesis import encode_wav
from crossemo.core.errors import AudioInputError


@pytest.mark.parametrize("container", ["matroska", "mp4", "mov"])
@pytest.mark.parametrize("default_track", [0, 1])
def test_the_default_track_is_decoded_and_noted(container, default_track):
    tracks = (1,), (4,)
    content = encode_bursts(container, "aac", tracks=tracks, default_track=default_track)
    waveform, notes = decode(content)
    assert find_burst_times(waveform) == pytest.approx(tracks[default_track], abs=0.1)
    assert describe_notes(notes) == [
        f"has several audio tracks: track {default_track + 1} of 2, the default, is used."
    ]


def test_the_first_track_is_decoded_if_none_is_the_default():
    waveform, notes = decode(encode_bursts("mpegts", "mp2", tracks=((1,), (4,))))
    assert find_burst_times(waveform) == pytest.approx([1], abs=0.1)
    assert [note.detail for note in notes] == ["track 1 of 2 is used"]


def test_video_with_no_audio_is_refused_with_that_reason(tmp_path):
    with av.open(str(tmp_path / "mute.mp4"), "w") as file:
        video = file.add_stream("mpeg4", rate=5, width=32, height=32)
        file.mux([*video.encode(av.VideoFrame(32, 32)), *video.encode(None)])
    with pytest.raises(AudioInputError, match=r"^has no audio track$"):
        decode(tmp_path / "mute.mp4")


def test_bytes_cannot_name_another_file(tmp_path):
    path = write_audio(tmp_path / "a.wav", make_speech())
    with pytest.raises(AudioInputError, match="it is text, not audio"):
        decode(f"ffconcat version 1.0\nfile '{path}'\n".encode())


def test_a_tag_that_is_not_utf8_does_not_stop_decoding(tmp_path):
    content = encode_wav(make_speech())
    # The tag is too long for the direct WAV reader, so FFmpeg parses it.
    text = "Ärger\0".encode("latin-1") * 200
    info = b"INFOINAM" + len(text).to_bytes(4, "little") + text
    body = content[8:36] + b"LIST" + len(info).to_bytes(4, "little") + info + content[36:]
    (tmp_path / "tagged.wav").write_bytes(b"RIFF" + len(body).to_bytes(4, "little") + body)
    np.testing.assert_allclose(decode(tmp_path / "tagged.wav")[0], make_speech(), atol=1e-4)
