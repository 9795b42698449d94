"""The features and the recipe of Gasparini & Grossi 2022."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from factories import SAMPLE_RATE, make_speech, write_audio

import crossemo
from crossemo.features.opensmile import apply_band_pass
from crossemo.methods import trees
from crossemo.papers.gasparini2022 import recipe

for module in "opensmile", "xgboost", "imblearn":
    pytest.importorskip(module)


@pytest.mark.parametrize(
    ("hertz", "gain"), [(100, 0), (300, 0.5), (1000, 1), (3000, 0.5), (6000, 0)]
)
def test_the_band_pass_has_its_edges_and_no_delay(hertz, gain):
    tone = np.sin(2 * np.pi * hertz * np.arange(SAMPLE_RATE) / SAMPLE_RATE).astype(np.float32)
    middle = slice(2000, -2000)
    np.testing.assert_allclose(
        apply_band_pass(tone, 300, 3000)[middle], gain * tone[middle], atol=1e-3
    )


def test_only_the_papers_features_keep_the_level_of_a_recording(tmp_path):
    files = [write_audio(tmp_path / f"{gain}.wav", gain * make_speech()) for gain in (1, 0.25)]
    loudness = 10
    unnormalised, normalised = (
        crossemo.extract_features(files, features=name).X[:, loudness]
        for name in ("gasparini2022", "egemaps")
    )
    assert unnormalised[0] > 2 * unnormalised[1]
    assert normalised[0] == pytest.approx(normalised[1], rel=0.02)


@pytest.fixture(scope="module")
def small_corpora(tmp_path_factory):
    """CREMA-D and EMOVO in miniature, with a different sound in every clip."""
    root = tmp_path_factory.mktemp("small")
    english = product((1001, 1002, 1003, 1004), ("DFA", "IOM"), ("ANG", "SAD", "HAP", "NEU"))
    italian = product(("rab", "gio", "neu", "sor"), ("f1", "m1"), ("b1", "b2"))
    names = [f"crema/{speaker}_{text}_{emotion}_XX.wav" for speaker, text, emotion in english]
    names += [
        f"emovo/{speaker}/{emotion}-{speaker}-{text}.wav" for emotion, speaker, text in italian
    ]
    for seed, name in enumerate(names):
        write_audio(root / name, make_speech(seed))
    ages = "ActorID,Age,Sex\n1001,25,Male\n1002,59,Female\n1003,60,Male\n1004,74,Male\n"
    (root / "crema/VideoDemographics.csv").write_text(ages)
    return root / "crema", root / "emovo"


@pytest.mark.slow
def test_recipe_tabulates_each_cell_with_published_figure(
    small_corpora, cli, tmp_path, monkeypatch
):
    monkeypatch.setattr(trees, "BOOSTING_ROUND_COUNT", 3)
    monkeypatch.setattr(recipe, "DEFAULT_FEATURES", "cao2022")
    status, stdout, _ = cli(
        "reproduce", "gasparini2022", *small_corpora, "--quick", "--out", tmp_path
    )
    assert status == 0
    assert "60 and over has 16 clips here, and 492 in the paper" in stdout
    assert "EMOVO has 12 clips here" in stdout
    results = pd.read_csv(tmp_path / "results.csv")
    assert (results["status"] == "ok").all()
    assert not results["transductive"][results["part"] != "defaults"].any()
    lines = (tmp_path / "results.md").read_text().splitlines()
    assert sum(line.count(") |") == 5 for line in lines) == 10
    last = results.query("target == 'EMOVO' and method == 'tradaboost'").iloc[-1]
    assert f"other sentences | L D | {100 * last['macro_f1']:.1f} (85)" in "".join(lines)
    for baseline in "target-only", "pooled", "majority class", "mixture":
        assert any(line.startswith(f"| {baseline} |") for line in lines)


def test_recipe_rejects_unsuitable_corpora(small_corpora, cli, tmp_path):
    command = "reproduce", "gasparini2022", "--out", tmp_path
    assert "CREMA-D, and then EMOVO" in cli(*command, small_corpora[0])[2]
    assert (
        "both under 60 and of 60 or over"
        in cli(*command, f"{small_corpora[0]}::age<60", small_corpora[1])[2]
    )
