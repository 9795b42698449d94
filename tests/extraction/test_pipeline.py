from dataclasses import replace

import numpy as np
import pytest
from factories import SAMPLE_RATE, make_conversation, make_speech, write_audio

from crossemo import load_corpus
from crossemo.audio.notes import DecodeNote
from crossemo.core.errors import AudioInputError
from crossemo.core.progress import collect_warnings
from crossemo.data.feature_table import Failure, concatenate_feature_tables
from crossemo.extraction import diagnostics
from crossemo.extraction.pipeline import build_feature_table, detect_segments
from crossemo.features.base import Extractor
from crossemo.features.sets import FeatureSet, resolve_feature_set

FEATURE_SET = resolve_feature_set("cao2022")


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    directory = tmp_path_factory.mktemp("pipeline")
    write_audio(directory / "short.wav", make_speech())
    write_audio(directory / "long.wav", make_conversation([2, 20], 31))
    write_audio(directory / "silent.wav", np.zeros(SAMPLE_RATE))
    (directory / "table.csv").write_text(
        "path,start,end,emotion,speaker,site\n"
        "short.wav,,,anger,ann,a\n"
        "missing.wav,,,anger,ann,b\n"
        "long.wav,,,sadness,,c\n"
        "short.wav,0.2,1.4,neutral,bob,d\n"
        "silent.wav,,,neutral,,e\n"
    )
    return load_corpus(directory / "table.csv")


@pytest.fixture(scope="module")
def table(corpus):
    return build_feature_table(corpus, FEATURE_SET)


def test_segments_refer_to_their_corpus_rows_and_carry_no_labels(corpus, table):
    segments = table.segments
    assert segments.corpus_row.tolist() == [0, 2, 2, 3, 4]
    assert segments.boundary_source.tolist() == ["whole", "detected", "detected", "given", "whole"]
    assert segments.has_speech.tolist() == [True, True, True, True, False]
    assert segments.is_single_speaker.tolist() == [False, False, False, True, False]
    assert segments.adaptation_group[1] == segments.adaptation_group[2] != ""
    assert segments.metadata.to_dict("list") == {"site": list("accde")}
    assert table.failures == (Failure("missing.wav", "file not found", corpus.name, 1),)


def test_detect_segments_gives_the_same_segments_without_an_extractor(
    corpus, table, empty_cache, monkeypatch
):
    monkeypatch.delattr(FeatureSet, "load_extractor")
    segments = detect_segments(corpus)
    assert segments.to_frame().equals(table.segments.to_frame())
    np.testing.assert_array_equal(segments.segment_id, table.segments.segment_id)


def test_segment_ids_depend_on_content_and_span_only(table):
    segments, segment_ids = table.segments, table.segments.segment_id
    assert len(set(segment_ids)) == len(segments)
    np.testing.assert_array_equal(segments.select([3, 0]).segment_id, segment_ids[[3, 0]])
    renamed = replace(segments, path=segments.path + ".moved")
    np.testing.assert_array_equal(renamed.segment_id, segment_ids)
    shifted = replace(segments, end=segments.end + 1 / SAMPLE_RATE)
    assert not set(shifted.segment_id) & set(segment_ids)


def test_selection_and_concatenation_keep_rows_aligned(table):
    parts = [table.select([3]), table.select([]), table.select_speech()]
    joined = concatenate_feature_tables(parts)
    np.testing.assert_array_equal(joined.X, table.X[[3, 0, 1, 2, 3]])
    assert joined.segments.metadata["site"].tolist() == list("daccd")
    with pytest.raises(ValueError, match="X has 2 rows; expected 5"):
        replace(table, X=table.X[:2])


def test_an_error_in_a_batch_fails_only_its_own_region(corpus, empty_cache, monkeypatch):
    class RejectingExtractor(Extractor):
        batch_size = 8

        def extract(self, waveform):
            call_lengths.append(len(waveform))
            if len(waveform) == call_lengths[0]:
                raise AudioInputError("rejected")
            return np.ones(2, np.float32)

    call_lengths = []
    monkeypatch.setattr(FeatureSet, "load_extractor", lambda self: RejectingExtractor())
    monkeypatch.setattr("crossemo.extraction.extract.get_cpu_count", lambda: 1)
    short_rows = replace(corpus, table=corpus.table.iloc[[0, 3]].reset_index(drop=True))
    result = build_feature_table(short_rows, replace(FEATURE_SET, device="cuda:0"))
    assert result.segments.corpus_row.tolist() == [1]
    assert [failure.reason for failure in result.failures] == ["rejected"]


def test_decoder_notes_name_the_file_with_and_without_the_cache(tmp_path, empty_cache):
    path = write_audio(tmp_path / "cut.wav", make_speech(seconds=4))
    path.write_bytes(path.read_bytes()[:64_000])
    for _ in "cold", "cached":
        with collect_warnings() as messages:
            build_feature_table(load_corpus(path), FEATURE_SET)
        assert sum("cut.wav is cut off" in message for message in messages) == 1


def test_decoder_warnings_are_capped_and_list_lost_audio_first():
    notes = [(f"{index}.mkv", [DecodeNote("multiple_tracks")]) for index in range(30)]
    with collect_warnings() as messages:
        diagnostics.warn_about_decoding([*notes, ("cut.wav", [DecodeNote("truncated", 1.0)])])
    assert len(messages) == diagnostics.MAX_DESCRIBED_RECORDINGS + 1
    assert messages[0].startswith("cut.wav")
    assert "11 more files" in messages[-1]


def test_skipped_rows_are_grouped_by_reason(table):
    reasons = ["file not found", "is cut off: ends at 1.5 s", "is cut off: ends at 2.0 s"]
    failures = tuple(Failure("a.wav", reason, "a", 0) for reason in reasons)
    with collect_warnings() as messages:
        diagnostics.warn_about_segments("a", 9, replace(table, failures=failures))
    assert messages[0] == "a: skipped 3 clips of 9: is cut off 2, file not found 1."
