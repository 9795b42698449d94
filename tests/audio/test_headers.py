import numpy as np
import pytest
from factories import make_speech
from media import DURATION, SAMPLE_RATE, decode, encode_bursts

from crossemo.audio.synthesis import encode_wav
from crossemo.core.errors import AudioInputError


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "the file is empty"),
        (b"not audio at all" * 9, "cannot be decoded: it is text"),
        (b"<!DOCTYPE html><html>Not found</html>", "it is a web page"),
        (b"PK\x03\x04" + bytes(99), "it is a ZIP archive"),
        (bytes(5000), "zero bytes"),
        (bytes(range(256)) * 999, "not in a supported audio format"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", "Git LFS"),
    ],
    ids=["empty", "text", "html", "zip", "zeros", "binary", "lfs"],
)
def test_an_unusable_file_gives_a_short_reason(tmp_path, content, reason):
    (tmp_path / "a.wav").write_bytes(content)
    for source in tmp_path / "a.wav", content:
        with pytest.raises(AudioInputError, match=reason) as error:
            decode(source)
        assert len(str(error.value)) < 120


def test_a_missing_file_gives_that_reason(tmp_path):
    with pytest.raises(AudioInputError, match="file not found"):
        decode(tmp_path / "a.wav")


@pytest.mark.parametrize(
    ("container", "codec", "options"),
    [
        ("wav", "pcm_s16le", {}),
        ("wav", "pcm_s24le", {"rf64": "always"}),
        ("w64", "pcm_s16le", {}),
        ("aiff", "pcm_s16be", {}),
        ("au", "pcm_s16be", {}),
        ("caf", "pcm_s16le", {}),
        ("flac", "flac", {}),
        ("mp3", "mp3", {}),
        ("mp4", "aac", {"movflags": "empty_moov", "frag_duration": "2000000"}),
        ("ogg", "libopus", {}),
        ("webm", "libopus", {}),
        ("matroska", "aac", {"has_video": True}),
        ("avi", "pcm_s16le", {}),
    ],
)
def test_a_cut_off_file_keeps_what_decodes_and_is_noted(container, codec, options):
    content = encode_bursts(container, codec, **options)
    complete_waveform, notes = decode(content)
    assert (len(complete_waveform), notes) == (pytest.approx(DURATION * SAMPLE_RATE, abs=2000), [])
    content = content[: len(content) * 6 // 10]
    waveform, notes = decode(content)
    duration = len(waveform) / SAMPLE_RATE
    assert 5.5 < duration < 8
    assert [note[:2] for note in notes] == [("truncated", pytest.approx(duration, abs=0.01))]
    np.testing.assert_array_equal(waveform[:80_000], complete_waveform[:80_000])
    assert decode(content, 0, 2)[1] == []
    assert [note.kind for note in decode(content, 4, 11)[1]] == ["truncated"]
    with pytest.raises(AudioInputError, match="beyond the end of the recording, which is cut off"):
        decode(content, 10, 11)


def test_an_mp4_file_that_has_lost_its_index_gives_that_reason():
    content = encode_bursts("mp4", "aac")
    with pytest.raises(AudioInputError, match="MP4 index is missing"):
        decode(content[: len(content) // 2])


def test_audio_lost_in_an_avi_file_without_an_index_is_a_shortfall():
    content = encode_bursts("avi", "pcm_s16le").replace(b"idx1", b"JUNK")
    middle, size = len(content) // 2, len(content) // 10
    _, notes = decode(content[:middle] + bytes(size) + content[middle + size :])
    assert notes[-1].kind == "shortfall"


def test_a_wav_file_from_a_pipe_states_no_size_and_is_complete():
    content = encode_wav(make_speech())
    waveform, notes = decode(content[:4] + b"\xff" * 4 + content[8:40] + b"\xff" * 4 + content[44:])
    assert (len(waveform), notes) == (len(make_speech()), [])
