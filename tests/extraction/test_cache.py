import numpy as np
import pytest
from factories import (
    make_conversation,
    make_speech,
    write_audio,
)

from crossemo.data.recording import Region
from crossemo.extraction import extract as extraction
from crossemo.features.sets import resolve_feature_set
from crossemo.features.whisper.encoder import WhisperEncoder

TINY = resolve_feature_set("whisper-tiny")


@pytest.mark.parametrize(
    "damage",
    [lambda c: b"x" * len(c), lambda c: c[:5000], lambda c: c[:4096] + b"\xff" * (len(c) - 4096)],
)
def test_a_damaged_cache_is_rebuilt(tmp_path, empty_cache, damage):
    regions = [Region(str(write_audio(tmp_path / f"{n}.wav", make_speech(n)))) for n in range(4)]
    first = extraction.extract_regions(regions, TINY)
    file = empty_cache / "vectors.sqlite"
    file.write_bytes(damage(file.read_bytes()))
    np.testing.assert_array_equal(extraction.extract_regions(regions, TINY).X, first.X)
    assert extraction.extract_regions(regions, TINY).extracted_count == 0


@pytest.mark.slow
def test_a_long_recording_resumes_part_way(tmp_path, empty_cache, monkeypatch):
    regions = [Region(str(write_audio(tmp_path / "a.wav", make_conversation(range(1, 60, 5), 62))))]
    extract, calls = WhisperEncoder.extract, []

    def extract_until_interrupted(self, waveform):
        calls.append(waveform)
        if len(calls) == 9:
            raise KeyboardInterrupt
        return extract(self, waveform)

    monkeypatch.setattr(WhisperEncoder, "extract", extract_until_interrupted)
    # With one core, no other segment is under way at the interruption.
    monkeypatch.setattr(extraction, "get_cpu_count", lambda: 1)
    with pytest.raises(KeyboardInterrupt):
        extraction.extract_regions(regions, TINY)
    calls[:] = [None] * 9
    resumed = extraction.extract_regions(regions, TINY)
    assert len(calls) - 9 == len(resumed.X) - 8
    (empty_cache / "vectors.sqlite").unlink()
    np.testing.assert_array_equal(resumed.X, extraction.extract_regions(regions, TINY).X)
