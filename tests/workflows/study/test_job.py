"""`study` from a run directory to its files."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from factories import make_conversation, make_speech, write_audio
from study_factories import PATTERN, make_predictions, make_sheet, write_run

import crossemo
from crossemo.audio.synthesis import apply_telephone_channel

OPTIONS = {"pattern": PATTERN, "by": ["group", "visit"], "without": "channel 1"}
INTERACTION = "group: care vs control x visit: 2 vs 1"


def run_study(run_directory, **options):
    return crossemo.study(run_directory, **{"sheet": make_sheet(), **OPTIONS} | options)


def get_interaction(result):
    return result.tests.set_index(["outcome", "term"]).loc["share_sadness", INTERACTION]


def draw_truth(tmp_path, predictions, count=60):
    sample = predictions[predictions["speaker"] == "channel 2"].sample(count, random_state=0)
    sample = sample.rename(columns={"prediction": "emotion"}).assign(path="audio/" + sample["path"])
    sample.to_csv(tmp_path / "truth.csv", index=False)
    return sample


def test_finds_the_interaction_and_says_that_the_audio_has_moved(tmp_path):
    result = run_study(write_run(tmp_path, make_predictions()))
    row = get_interaction(result)
    assert row["lower"] < 0.5 < row["upper"]
    assert (row["without_adaptation"], row["participants"]) == ("holds", 12)
    (finding,) = [
        each for each in result.findings if (each.outcome, each.term) == row.name
    ]  # fmt: skip
    assert finding.is_significant
    assert f"{100 * row['estimate']:.1f} points higher for group care" in finding.sentence
    assert finding.cautions == ["Recording conditions could not be checked."]
    assert "has moved" in result.notes[0]
    assert "240 segments of speech (8.0 minutes) in 24 recordings of 12" in result.methods
    assert len(result.participants) == 24


def test_run_of_version_0_2_uses_the_summary(tmp_path):
    predictions = make_predictions().assign(half=lambda table: np.where(table["start"] < 15, 1, 2))
    directory = write_run(tmp_path, predictions, unadapted=predictions["prediction"].shift(20))
    (directory / "unadapted.csv").unlink()
    summary = pd.read_csv(directory / "summary.csv").query("speaker == 'channel 2'")
    shares = run_study(directory).participants["unadapted_share_sadness"]
    assert shares.to_numpy() == pytest.approx(summary["unadapted_share_sadness"].to_numpy())
    halves = run_study(directory, by="half")
    assert "without_adaptation" not in halves.tests
    assert "without adaptation" in halves.notes[0]


def test_without_factors_only_describes(tmp_path):
    result = run_study(write_run(tmp_path, make_predictions()), by=())
    assert result.tests.empty
    assert result.groups["participants"].tolist() == [12] * 3


def test_outcomes_choose_the_tests(tmp_path):
    directory = write_run(tmp_path, make_predictions().assign(arousal=0.5))
    tests = run_study(directory, outcomes=["Sad", "arousal"]).tests
    assert set(tests["outcome"]) == {"share_sadness", "arousal"}
    with pytest.raises(crossemo.CrossemoError, match="Unknown outcome in outcomes 'joy'"):
        run_study(directory, outcomes="joy")


@pytest.mark.slow
def test_warns_when_one_group_was_recorded_by_telephone(tmp_path):
    predictions = make_predictions().assign(audio_channel=lambda table: table["speaker"].str[-1])
    rng = np.random.default_rng(0)
    # The synthetic voice has nothing above 4 kHz, so noise in its envelope fills the band.
    speech = np.resize(make_speech(), 30 * 16000) * rng.normal(1, 0.3, 30 * 16000)
    telephone = apply_telephone_channel(speech, rng)
    for path in predictions["path"].unique():
        second_channel = speech if int(path[1:3]) % 2 else telephone
        write_audio(tmp_path / "audio" / path, np.stack([speech, second_channel]))
    result = run_study(write_run(tmp_path, predictions))
    differing = result.tests.groupby("term")["conditions_differ"].first()
    assert "bandwidth_hz" in differing["group: care vs control"]
    assert differing[INTERACTION] == ""
    (finding, *_) = [each for each in result.findings if each.term == "group: care vs control"]
    assert "could explain it: bandwidth -" in finding.cautions[0]


def test_truth_corrects_a_classifier_that_swaps_two_labels(tmp_path):
    predictions = make_predictions()
    draw_truth(tmp_path, predictions, 200)
    swapped = predictions.replace({"prediction": {"sadness": "anger", "anger": "sadness"}})
    result = run_study(write_run(tmp_path, swapped), truth=tmp_path / "truth.csv")
    row = get_interaction(result)
    assert row["uncorrected_estimate"] < 0 < row["lower"] < 0.5 < row["upper"]
    assert "Angelopoulos, A. N." in result.methods
    assert not any("random sample" in note for note in result.notes)


def test_truth_that_the_run_learned_from_is_refused(tmp_path):
    predictions = make_predictions().assign(label_source="model")
    predictions.loc[draw_truth(tmp_path, predictions).index[:50], "label_source"] = "human"
    with pytest.raises(crossemo.CrossemoError, match=r"at least 20 .* has 10"):
        run_study(write_run(tmp_path, predictions), truth=tmp_path / "truth.csv")


def test_truth_from_few_participants_gets_a_warning(tmp_path):
    predictions = make_predictions()
    draw_truth(tmp_path, predictions[predictions["path"] < "P03"], 36)
    result = run_study(write_run(tmp_path, predictions), truth=tmp_path / "truth.csv")
    assert any("favour some participants" in note for note in result.notes)


def test_directory_mistakes_are_named(tmp_path):
    directory = write_run(tmp_path, make_predictions())
    with pytest.raises(crossemo.CrossemoError, match="holds the results of a run"):
        run_study(directory, out=directory)
    with pytest.raises(crossemo.CrossemoError, match=r"has no predictions\.csv"):
        run_study(tmp_path)
    (directory / "run.json").write_text("[]")
    with pytest.raises(crossemo.CrossemoError, match="is damaged"):
        run_study(directory)


@pytest.mark.slow
def test_command_writes_every_file_and_keeps_text_as_text(tmp_path, cli):
    name = "=<b>$x^$ *&"
    make_sheet(13).replace("care", name).to_csv(tmp_path / "sheet.csv", index=False)
    arguments = ["study", write_run(tmp_path, make_predictions()), "--out", tmp_path / "out"]
    arguments += ["--sheet", tmp_path / "sheet.csv", "--pattern", PATTERN]
    status, _, messages = cli(*arguments)
    assert status == 2
    assert "--without" in messages

    arguments += ["--without", "channel 1"]
    status, printed, _ = cli(*arguments, "--by", "group", "--by", "visit")
    assert status == 0
    assert f"higher for group {name} than for control" in printed
    out = tmp_path / "out"
    assert "<b>" not in (out / "report.html").read_text("utf-8")
    assert r"=\<b\>\$x^\$ \*\&" in (out / "methods.md").read_text("utf-8")
    assert f"'{name}" in set(pd.read_csv(out / "participants.csv")["group"])
    assert pd.read_csv(out / "unmatched.csv")["name"].tolist() == ["row 14: participant 'P13'"]
    assert json.loads((out / "study.json").read_bytes())["participants"] == 12
    assert name in ElementTree.parse(out / "figures/participants-sadness.svg").getroot().itertext()
    assert (out / "figures/differences-3.png").read_bytes().startswith(b"\x89PNG")

    assert cli(*arguments)[0] == 0
    assert not list(out.glob("figures/differences-*"))
    assert "Nothing was tested" in (out / "report.html").read_text("utf-8")


@pytest.mark.slow
def test_real_run_gives_the_shares_of_its_summary(first_run, tmp_path):
    result = crossemo.study(first_run.report.parent, out=tmp_path)
    summary = first_run.summary
    for column in "share_sadness", "unadapted_share_sadness":
        seconds = (summary[column] * summary["speech_seconds"]).groupby(summary["speaker"]).sum()
        expected = seconds / summary.groupby("speaker")["speech_seconds"].sum()
        assert result.participants[column].to_numpy() == pytest.approx(expected, abs=1e-3)
    assert result.participants["bandwidth_hz"].between(3400, 6000).all()


@pytest.mark.slow
def test_documented_example_with_channels(tmp_path, cli, model_file, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["P01_1", "P01_2", "P02_1", "P02_2"]):
        channels = (
            make_conversation([1, 15], 32, seed),
            make_conversation([6, 20, 26], 32, 3 * seed),
        )
        write_audio(tmp_path / "interviews" / f"{name}.wav", np.stack(channels))
    make_sheet(2).to_csv("sheet.csv", index=False)
    options = "--target", "interviews", "--channels", "--without", "channel 1"
    assert cli("run", *options, "--model", model_file, "--out", "run")[0] == 0
    status, printed, _ = cli(
        "study", "run", "--sheet", "sheet.csv", "--pattern", PATTERN, "--by", "group",
        "--by", "visit", "--out", "results",
    )  # fmt: skip
    assert status == 0
    assert "Not tested (visit: 2 vs 1): 2 participants" in printed
    participants = pd.read_csv("results/participants.csv")
    assert participants["segments"].tolist() == [3] * 4
    assert participants["level_db"].between(-30, -10).all()

    sample = crossemo.suggest(
        "interviews", 12, model=model_file, random=True, channels=True, without="channel 1"
    )
    with pytest.raises(crossemo.CrossemoError, match="has 12"):
        crossemo.study("run", pattern=PATTERN, truth=sample.assign(emotion="sad"))


@pytest.mark.slow
def test_other_commands_import_neither_statsmodels_nor_matplotlib():
    code = (
        "import sys, crossemo.cli.commands; crossemo.run, crossemo.predict, crossemo.bench;"
        "print({'statsmodels', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
