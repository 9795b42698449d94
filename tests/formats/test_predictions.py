import json

import numpy as np
import pandas as pd
import pytest
from factories import make_conversation, write_audio
from praatio import textgrid

import crossemo
from crossemo.data.turns import Turn
from crossemo.formats.annotations import read_annotation
from crossemo.formats.predictions import get_format


@pytest.mark.parametrize("format_name", ["rttm", "textgrid", "elan", "eaf"])
def test_annotation_keeps_the_channel_and_omits_rows_without_speech(tmp_path, format_name):
    table = pd.DataFrame(
        {
            "path": "call.wav",
            "start": [1.0, 2.0, 5.0],
            "end": [3.0, 4.0, 6.0],
            "speaker": ["Dr Lee", "channel 2", "Dr Lee"],
            "prediction": ["anger", "neutral", "no_speech"],
            "audio_channel": ["1", "2", "1"],
        }
    )
    path = tmp_path / f"call{get_format(format_name).suffix}"
    path.write_bytes(crossemo.format_predictions(table, format_name))
    expected = [Turn(1, 3, "Dr Lee", "anger", 1), Turn(2, 4, "channel 2", "neutral", 2)]
    assert list(read_annotation(path).values()) == [expected]


@pytest.mark.slow
@pytest.mark.parametrize("suffix", [".rttm", ".TextGrid", ".eaf"])
def test_output_by_channel_gives_the_same_rows_as_turns(model_file, tmp_path, suffix):
    channels = make_conversation([2, 20], 35), make_conversation([10, 20], 35, seed=5)
    call = write_audio(tmp_path / "call.wav", np.stack(channels))
    path = call.with_suffix(suffix)
    expected = crossemo.predict(call, model=model_file, channels=True, out=path)
    rows = crossemo.predict(call, model=model_file, turns=path)
    rows = rows.sort_values(["speaker", "start"], ignore_index=True)
    columns = ["start", "end", "speaker", "audio_channel"]
    pd.testing.assert_frame_equal(rows[columns], expected[columns])
    assert rows["text"].tolist() == expected["prediction"].tolist()


@pytest.mark.slow
def test_every_format_holds_the_same_segments(model_file, tmp_path, cli):
    waveform = make_conversation([2, 8, 15, 21, 27, 34], 40)
    interview = write_audio(tmp_path / "in/first talk.wav", waveform)
    turns = tmp_path / "t.rttm"
    turns.write_text('SPEAKER talk 1 1.5 37.5 <NA> <NA> <b>"P"& <NA> <NA>')
    out = tmp_path / "out"
    formats = [
        part for name in ("jsonl", "textgrid", "audacity", "vtt") for part in ("--format", name)
    ]
    assert (
        cli(
            "run",
            "--target",
            interview,
            "--model",
            model_file,
            "--turns",
            turns,
            "--out",
            out,
            *formats,
        )[0]
        == 0
    )
    table = pd.read_csv(out / "predictions.csv")
    expected = list(table[["start", "end", "prediction"]].itertuples(index=False, name=None))

    lines = [json.loads(line) for line in (out / "predictions.jsonl").read_text().splitlines()]
    pd.testing.assert_frame_equal(pd.DataFrame(lines), table)
    grid = textgrid.openTextgrid(str(out / "timelines/first talk.TextGrid"), False)
    assert [tuple(entry) for entry in grid.getTier('<b>"P"&').entries] == expected
    labels = [
        line.split("\t") for line in (out / "timelines/first talk.txt").read_text().splitlines()
    ]
    assert [
        (float(start), float(end), text.split(": ")[1]) for start, end, text in labels
    ] == expected
    header, *cues = (out / "timelines/first talk.vtt").read_text().strip().split("\n\n")
    start, end, label = expected[0]
    assert (header, len(cues)) == ("WEBVTT", len(expected))
    assert cues[0] == f'00:00:{start:06.3f} --> 00:00:{end:06.3f}\n<v &lt;b&gt;"P"&amp;>{label}'


@pytest.mark.slow
def test_predict_writes_a_file_for_each_recording(model_file, tmp_path, cli):
    for directory in "ab":
        write_audio(tmp_path / "in" / directory / "same.wav", make_conversation([1], 5))
    command = "predict", "--model", model_file, "--format", "vtt"
    assert cli(*command, tmp_path / "in", "--out", tmp_path / "out")[0] == 0
    first, _ = sorted((tmp_path / "out").glob("same-*.vtt"))
    assert cli(*command, tmp_path / "in/a/same.wav")[1] == first.read_text()
