import numpy as np
import pandas as pd
import pytest
from factories import CLASSES, make_conversation, write_audio
from praatio import textgrid

import crossemo
from crossemo import CrossemoError
from crossemo.corpora.speaker_split import split_by_turns
from crossemo.data.turns import Turn
from crossemo.formats.annotations import encode_turns, infer_annotation_format

SHARE_COLUMNS = [f"share_{name}" for name in CLASSES]
TURNS = [(1.5, 20, "Pat"), (20.5, 25, "Interviewer"), (25.5, 39, "Pat")]


@pytest.fixture
def interview(tmp_path):
    return write_audio(
        tmp_path / "in" / "first talk.wav", make_conversation([2, 8, 15, 21, 27, 34], 40)
    )


def write_rttm(path, turns=TURNS, name="first talk"):
    lines = [
        f"SPEAKER {name} 1 {start} {end - start} <NA> <NA> {speaker} <NA> <NA>\n"
        for start, end, speaker in turns
    ]
    path.write_text(";; a comment\n" + "".join(lines))
    return path


def split_recording(directory, turns, channel_count=1, **options):
    """Return the table of a generated recording after splitting by `turns`."""
    path = write_audio(directory / "talk.wav", np.zeros((channel_count, 16000)))
    corpus = crossemo.load_corpus(directory)
    return split_by_turns(corpus, {str(path): turns}, **options).table


def get_rows(table, *columns):
    return list(table[list(columns)].itertuples(index=False, name=None))


def test_words_are_merged_into_a_turn_with_their_text(tmp_path):
    turns = [Turn(1, 2, "A", "good"), Turn(2.1, 3, "A", "morning"), Turn(4, 5, "A", "bye")]
    rows = get_rows(split_recording(tmp_path, turns), "start", "end", "text")
    assert rows == [(1, 3, "good morning"), (4, 5, "bye")]


def test_long_transcript_is_merged_only_up_to_a_segment(tmp_path):
    turns = [Turn(3 * n, 3 * n + 3, "A", f"cue {n}") for n in range(4)]
    rows = get_rows(split_recording(tmp_path, turns), "start", "end", "text")
    assert rows == [(0, 6, "cue 0 cue 1"), (6, 12, "cue 2 cue 3")]
    untranscribed = [turn._replace(text="") for turn in turns]
    assert get_rows(split_recording(tmp_path, untranscribed), "start", "end") == [(0, 12)]


def test_sentences_of_unknown_speakers_stay_apart(tmp_path):
    turns = [Turn(0, 2, "", "How are you?"), Turn(2, 3, "", "Fine.")]
    assert get_rows(split_recording(tmp_path, turns), "start", "end") == [(0, 2), (2, 3)]


def test_excluded_speaker_takes_no_time_from_another_channel(tmp_path):
    turns = [Turn(0, 4, "A", channel=2), Turn(1, 2, "the_agent", channel=1)]
    table = split_recording(tmp_path, turns, channel_count=2, without=["The Agent"])
    assert get_rows(table, "start", "end", "audio_channel") == [(0, 4, "2")]


def test_channel_that_the_recording_lacks_is_ignored(tmp_path, caplog):
    assert "audio_channel" not in split_recording(tmp_path, [Turn(0, 1, "A", channel=2)])
    assert "turns name channel 2" in caplog.text


def test_recordings_without_turns(tmp_path, caplog):
    paths = [str(write_audio(tmp_path / f"{name}.wav", np.zeros(16000))) for name in "abc"]
    turns = {paths[1]: [Turn(0, 1, "speaker 1", "hi")], paths[2]: []}
    corpus = split_by_turns(crossemo.load_corpus(tmp_path), turns)
    assert get_rows(corpus.table, "speaker", "text") == [("", ""), ("speaker 1", "hi")]
    assert [region.is_turn for region in corpus.list_regions()] == [False, True]
    assert "with no speaker turn, first" in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize("suffix", [".vtt", ".srt", ".eaf", ".txt", ".TextGrid"])
def test_transcript_is_carried_into_predictions(interview, model_file, tmp_path, suffix):
    turns = [Turn(2, 3.5, "A", "=1+1, said he"), Turn(8, 9.5, "B", "007")]
    path = tmp_path / f"turns{suffix}"
    path.write_bytes(encode_turns(turns, infer_annotation_format(path), "talk.wav"))
    rows = crossemo.predict(interview, model=model_file, turns=path, out=tmp_path / "out.csv")
    assert get_rows(rows, "start", "end", "speaker", "text") == [turn[:4] for turn in turns]
    written = pd.read_csv(tmp_path / "out.csv", dtype=str)
    assert written["text"].tolist() == ["'=1+1, said he", "007"]


@pytest.mark.slow
def test_unsplit_recording_is_summarised_over_all_voices(interview, model_file, tmp_path):
    write_audio(tmp_path / "in/silent.wav", np.zeros(16000))
    table = pd.DataFrame({"path": ["first talk.wav", "silent.wav"], "group": ["a", "b"]})
    table.to_csv(tmp_path / "in/t.csv", index=False)
    result = crossemo.run(tmp_path / "in/t.csv", model=model_file, out=tmp_path / "out")
    rows = result.predictions[:-1]
    assert len(rows) >= 6
    assert len(result.model.method.speakers_) == 1, "a recording is one group"
    seconds = (rows["end"] - rows["start"]).groupby(rows["prediction"]).sum()
    talk, silent = pd.read_csv(tmp_path / "out/summary.csv").to_dict("records")
    assert (talk["group"], talk["covers"], talk["segments"]) == ("a", "all voices", len(rows))
    assert talk["speech_seconds"] == pytest.approx(seconds.sum())
    expected = seconds.reindex(CLASSES, fill_value=0) / seconds.sum()
    np.testing.assert_allclose([talk[name] for name in SHARE_COLUMNS], expected, atol=1e-5)
    unadapted = crossemo.run(tmp_path / "in/t.csv", model=model_file, method="none").summary
    np.testing.assert_allclose(
        [talk[f"unadapted_{name}"] for name in SHARE_COLUMNS], unadapted[SHARE_COLUMNS].iloc[0]
    )
    assert silent["speech_seconds"] == 0 and np.isnan(silent["share_anger"])
    page = result.report.read_text("utf-8")
    assert "Timelines" in page and "covering all voices" in page


@pytest.mark.slow
def test_each_channel_is_a_speaker_of_its_own_recording(model_file, tmp_path):
    for n in range(2):
        channels = (
            make_conversation([2, 20], 35, seed=n),
            make_conversation([10, 30], 35, seed=5 + n),
        )
        write_audio(tmp_path / f"{n}.wav", np.stack(channels))
    result = crossemo.run(tmp_path, model=model_file, channels=True)
    rows = result.predictions
    assert set((rows["start"][rows["speaker"] == "channel 1"] // 9).astype(int)) == {0, 2}
    assert set((rows["start"][rows["speaker"] == "channel 2"] // 9).astype(int)) == {1, 3}
    assert len(result.model.method.speakers_) == 4
    assert result.summary["covers"].tolist() == ["one speaker"] * 4
    one_channel = crossemo.predict(tmp_path, model=result.model, channels=True, without="Channel 1")
    assert (
        one_channel["confidence"].tolist()
        == rows["confidence"][rows["speaker"] == "channel 2"].tolist()
    )

    suggestions = crossemo.suggest(
        tmp_path, 3, model=model_file, channels=True, out=tmp_path / "t.csv"
    )
    suggestions.assign(emotion="anger").to_csv(tmp_path / "t.csv", index=False)
    labelled_run = crossemo.run(
        tmp_path, model=model_file, channels=True, labelled=tmp_path / "t.csv"
    )
    assert len(labelled_run.model.method.speakers_) == 4
    assert len(labelled_run.model.labelled_provenance.waveform_digests) == 3


@pytest.mark.slow
def test_segments_stay_within_turns_in_every_format(interview, model_file, tmp_path):
    by_tier, by_label = textgrid.Textgrid(0, 40), textgrid.Textgrid(0, 40)
    by_label.addTier(textgrid.IntervalTier("Speaker", TURNS, 0, 40))
    by_label.addTier(textgrid.IntervalTier("words", [(2, 3, "hello")], 0, 40))
    for speaker in "Pat", "Interviewer":
        intervals = [(start, end, "some words") for start, end, name in TURNS if name == speaker]
        by_tier.addTier(textgrid.IntervalTier(speaker, intervals, 0, 40))
    (tmp_path / "grids").mkdir()
    by_tier.save(str(tmp_path / "grids/First Talk.TextGrid"), "long_textgrid", True)
    by_label.save(str(tmp_path / "any.TextGrid"), "short_textgrid", True)
    (tmp_path / "any.TextGrid").write_text(
        (tmp_path / "any.TextGrid").read_text(), "utf-16", newline="\r\n"
    )

    rows = crossemo.predict(interview, model=model_file, turns=write_rttm(tmp_path / "t.rttm"))
    assert (rows["end"] - rows["start"]).max() <= 8
    assert set(rows["speaker"]) == {"Pat", "Interviewer"}
    for row in rows.itertuples():
        assert any(
            start <= row.start < row.end <= end and speaker == row.speaker
            for start, end, speaker in TURNS
        )
    for turns in tmp_path / "grids", tmp_path / "any.TextGrid":
        pd.testing.assert_frame_equal(
            crossemo.predict(interview, model=model_file, turns=turns).drop(columns="text"), rows
        )


@pytest.mark.slow
def test_excluded_speakers_overlap_is_removed(interview, model_file, tmp_path):
    turns = write_rttm(tmp_path / "t.rttm", [*TURNS, (9, 10, "Interviewer")])
    result = crossemo.run(interview, model=model_file, turns=turns, without="interviewer")
    rows = result.predictions
    assert result.summary[["speaker", "covers"]].to_numpy().tolist() == [["Pat", "one speaker"]]
    assert not ((rows["start"] < 10) & (rows["end"] > 9)).any()


@pytest.mark.slow
def test_invalid_turn_options_name_the_cause(interview, model_file, tmp_path):
    other = write_audio(tmp_path / "other.wav", make_conversation([1], 5))
    (tmp_path / "bad.rttm").write_text("SPEAKER x 1 soon")
    (tmp_path / "bad.TextGrid").write_text("nonsense")
    valid_turns = write_rttm(tmp_path / "t.rttm")
    for audio, options, message in [
        ([interview, other], {"turns": valid_turns}, "nothing for"),
        (interview, {"turns": valid_turns, "without": "Interviwer"}, "Did you mean 'Interviewer'"),
        (interview, {"turns": valid_turns, "channels": True}, "not both"),
        (interview, {"turns": tmp_path / "bad.rttm"}, "line 1"),
        (interview, {"turns": tmp_path / "bad.TextGrid"}, "TextGrid"),
        ([interview, other], {"out": tmp_path / "a.vtt"}, "holds one recording"),
        (interview, {"out": tmp_path / "a.xyz"}, "must end in"),
    ]:
        with pytest.raises(CrossemoError, match=message):
            crossemo.predict(audio, model=model_file, **options)
