import json

import numpy as np
import pandas as pd
import pytest
from factories import make_clusters, write_vector_corpora

import crossemo
from crossemo import CrossemoError

MIN_CONFIDENCE = 0.8


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """The source, target and vector file of classes that overlap."""
    clusters = {name: make_clusters(seed, noise=1.1) for seed, name in enumerate("ab")}
    tables, vector_file = write_vector_corpora(tmp_path_factory.mktemp("inputs"), **clusters)
    return *tables, vector_file


@pytest.fixture(scope="module")
def baseline(inputs):
    source, target, vector_file = inputs
    return crossemo.run(target, source=source, features=vector_file)


@pytest.fixture(scope="module")
def is_uncertain(baseline):
    mask = baseline.predictions["confidence"] < MIN_CONFIDENCE
    assert 5 < mask.sum() < len(mask) - 5
    return mask


@pytest.fixture(scope="module")
def result(inputs, tmp_path_factory):
    source, target, vector_file = inputs
    options = {"min_confidence": MIN_CONFIDENCE, "out": tmp_path_factory.mktemp("out")}
    return crossemo.run(target, source=source, features=vector_file, **options)


def test_run_changes_only_the_predictions_under_the_threshold(baseline, result, is_uncertain):
    expected = baseline.predictions.copy()
    expected.loc[is_uncertain, "prediction"] = "uncertain"
    pd.testing.assert_frame_equal(result.predictions, expected)
    run_metadata = json.loads(result.report.with_name("run.json").read_text())
    assert run_metadata["min_confidence"] == MIN_CONFIDENCE


def test_the_summary_has_an_uncertain_share(baseline, result, is_uncertain):
    summary = pd.read_csv(result.report.with_name("summary.csv"))
    np.testing.assert_array_equal(summary["share_uncertain"], is_uncertain)
    for prefix in "share", "unadapted_share":
        np.testing.assert_allclose(summary.filter(regex=f"^{prefix}_").sum(axis=1), 1)
    assert "share_uncertain" not in baseline.summary


def test_metrics_cover_every_segment_and_add_the_confident_ones(baseline, result, is_uncertain):
    metrics = json.loads(result.report.with_name("metrics.json").read_text())
    confident = baseline.predictions[~is_uncertain]
    assert metrics["confident"] == pytest.approx(
        {
            "coverage": 1 - is_uncertain.mean(),
            "accuracy": (confident["prediction"] == confident["emotion"]).mean(),
        }
    )
    assert metrics["confusion"] == baseline.metrics["confusion"]
    assert metrics["unadapted"]["confusion"] == baseline.metrics["unadapted"]["confusion"]
    assert "confident" not in baseline.metrics


def test_predict_repeats_the_run_and_a_model_stores_no_threshold(inputs, baseline, result):
    options = {"model": result.report.with_name("model.crossemo"), "features": inputs[2]}
    predictions = crossemo.predict(inputs[1], min_confidence=MIN_CONFIDENCE, **options)
    pd.testing.assert_frame_equal(predictions, result.predictions)
    pd.testing.assert_frame_equal(crossemo.predict(inputs[1], **options), baseline.predictions)


def test_suggest_offers_exactly_the_uncertain_clips(inputs, baseline, is_uncertain, monkeypatch):
    _, target, vector_file = inputs
    monkeypatch.chdir(target.parent)
    options = {"model": baseline.model, "features": vector_file}
    table = crossemo.suggest(target, 999, min_confidence=MIN_CONFIDENCE, **options)
    assert sorted(table["path"]) == sorted(baseline.predictions["path"][is_uncertain])
    with pytest.raises(CrossemoError, match="cannot be combined"):
        crossemo.suggest(target, 9, min_confidence=MIN_CONFIDENCE, random=True, **options)
    with pytest.raises(CrossemoError, match=r"No clip .* under min_confidence=0"):
        crossemo.suggest(target, 9, min_confidence=0, **options)


@pytest.mark.parametrize(
    "arguments", [("run", "--target"), ("predict",), ("suggest", "--count", 9, "--target")]
)
def test_each_command_refuses_a_percentage_before_it_reads_input(cli, tmp_path, arguments):
    options = "--min-confidence", 80, "--out", tmp_path / "out.csv"
    status, _, stderr = cli(*arguments, tmp_path / "missing", *options)
    assert status == 2
    assert "--min-confidence 80" in stderr
    assert "from 0 to 1" in stderr
