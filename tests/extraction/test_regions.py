from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from factories import SAMPLE_RATE, make_conversation, make_speech, write_audio

import crossemo
from crossemo.data.recording import Audio, Region
from crossemo.extraction.extract import extract_regions
from crossemo.extraction.pipeline import detect_segments
from crossemo.features import sets
from crossemo.features.base import Extractor
from crossemo.features.whisper.encoder import WhisperEncoder

REJECTING = sets.FeatureSet("rejecting", "cao2022", {"rejection": {"min_seconds": 2.5}})


class RejectingExtractor(Extractor):
    def __init__(self, rejection):
        self.min_seconds, self.call_count = rejection["min_seconds"], 0

    def extract(self, waveform):
        self.call_count += 1
        seconds = len(waveform) / SAMPLE_RATE
        return np.float32([seconds, 1]) if seconds >= self.min_seconds else None


@pytest.fixture
def extractor(monkeypatch, empty_cache):
    monkeypatch.setattr("crossemo.features.cao2022.Cao2022", RejectingExtractor)
    yield sets.FeatureSet.from_spec(REJECTING.spec).load_extractor()
    sets._load_extractor.cache_clear()


def test_a_rejected_segment_is_a_cached_row_without_speech(extractor):
    regions = [Region(Audio(make_speech(0, seconds), SAMPLE_RATE)) for seconds in (1, 3)]
    for expected_count in 2, 0:
        result = extract_regions(regions, REJECTING)
        assert result.extracted_count == expected_count
        assert result.rows["has_speech"].tolist() == [False, True]
        assert result.X[:, 1].tolist() == [0, 1]


def test_a_rejected_segment_of_a_long_recording_is_a_row_and_resumes(extractor):
    waveform = make_conversation([10, 32], 40)
    waveform[: len(make_speech())] = make_speech()
    # The second region has another cache key, but the same segments.
    for start in None, 0:
        result = extract_regions([Region(Audio(waveform, SAMPLE_RATE), start)], REJECTING)
        assert result.extracted_count == 1
        assert result.rows["has_speech"].tolist() == [False, True, True]
        assert result.rows["is_detected"].all()
        assert extractor.call_count == 3


@pytest.mark.slow
def test_rejected_segments_reach_predict_and_stream(model_file, empty_cache, monkeypatch):
    waveform = make_conversation([2, 32], 40)
    assert list(crossemo.stream(make_speech(), sample_rate=SAMPLE_RATE, model=model_file))
    monkeypatch.setattr(WhisperEncoder, "extract", lambda self, waveform: None)
    assert not list(crossemo.stream(make_speech(), sample_rate=SAMPLE_RATE, model=model_file))
    predictions = crossemo.predict(Audio(waveform, SAMPLE_RATE), model=model_file)
    assert predictions["prediction"].tolist() == ["no_speech"] * 2


def test_only_bare_recordings_are_split_into_utterances(tmp_path):
    file = write_audio(tmp_path / "anger" / "talk.wav", make_conversation([1, 6], 10))
    corpora = [file, file.parent, tmp_path, pd.DataFrame({"path": [str(file)]})]
    row_counts = [len(detect_segments(crossemo.load_corpus(corpus))) for corpus in corpora]
    assert row_counts == [2, 2, 1, 1]


def test_the_recipe_is_part_of_the_key_and_must_be_known():
    first, second = (sets.resolve_feature_set("logmel", recipe=recipe) for recipe in (1, 2))
    assert sets.resolve_feature_set("logmel") == second
    assert first.key != second.key
    with pytest.raises(crossemo.CrossemoError, match="recipe 3"):
        replace(first, recipe=3).load_extractor()
