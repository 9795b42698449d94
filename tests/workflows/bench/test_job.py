import importlib
import json
import sys
import threading
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from factories import CLASSES, copy_with_changes, make_clusters, write_vector_corpora
from sklearn.metrics import recall_score

import crossemo
from crossemo import CrossemoError
from crossemo.core.progress import record_warning
from crossemo.evaluation.protocols import PROTOCOLS
from crossemo.methods.gaussian import Unadapted

CUSTOM_METHOD_SOURCE = """
import numpy as np
from own_settings import FLIP

class Nearest:
    def fit(self, X, y, target=None):
        open("fits.log", "a").write("x")
        if len(set(y)) == 3:
            raise RuntimeError("three classes are unsupported")
        self.classes_ = np.unique(y)
        self.means_ = np.array([X[y == c].mean(axis=0) for c in self.classes_])
        return self

    def predict(self, X):
        return self.classes_[(FLIP * ((X[:, None] - self.means_) ** 2).sum(axis=2)).argmin(axis=1)]
"""


class SpyMethod(Unadapted):
    """Records the arguments of every call."""

    uses_target = uses_speakers = True
    calls: ClassVar[list] = []

    def fit(self, X, y, *, speakers=None, corpora=None, target=None):
        self.calls.append({"X": X, "y": y, "speakers": speakers, "target": target})
        return super().fit(X, y)

    def predict_proba(self, X, speakers=None):
        self.calls[-1]["test"] = X, speakers
        return super().predict_proba(X)


class WarningMethod(Unadapted):
    def fit(self, X, y, *, speakers=None, corpora=None, target=None):
        record_warning("The solver did not converge.")
        return super().fit(X, y)


@pytest.fixture
def three_corpora(tmp_path):
    SpyMethod.calls.clear()
    a, b = make_clusters(0, each=10), make_clusters(1, shift=0.5, each=10)
    return write_vector_corpora(
        tmp_path, a=a, b=b, c=make_clusters(2, shift=-0.3, each=10, classes=CLASSES[1:])
    )


@pytest.mark.slow
def test_pairs_from_the_command_line(three_corpora, tmp_path, cli):
    tables, file = three_corpora
    out = tmp_path / "out"
    methods = "--method", "standardise", "--method", "mixture"
    status, stdout, stderr = cli("bench", *tables, "--features", file, *methods, "--out", out)
    assert status == 0
    assert "cut to the classes" in stderr
    assert "Gain over none" in stdout
    results = pd.read_csv(out / "results.csv")
    assert list(results)[:5] == ["source", "target", "features", "method", "seed"]
    assert len(results) == 6 * 2, "the baseline is fitted, but was not asked for"
    for cell in results.itertuples():
        table = pd.read_csv(out / cell.predictions)
        assert table["emotion"].nunique() == (3 if "c" in (cell.source, cell.target) else 4)
        assert cell.uar == pytest.approx(
            recall_score(table["emotion"], table["prediction"], average="macro")
        )
        assert cell.uar_low <= cell.uar <= cell.uar_high
        assert cell.transductive and not cell.used_target_labels
        assert cell.used_speaker_ids == (cell.method == "mixture")
    groups = pd.read_csv(out / "breakdowns.csv").groupby("by")["group"].unique().map(set)
    assert (groups["gender"], groups["age"]) == ({"female", "male"}, {"18 to 39", "60 and over"})
    for name in "results.md", "results.tex", "report.html":
        text = (out / name).read_text("utf-8")
        assert "T S" in text and "transductive" in text
        assert f"{100 * results.groupby('method')['uar'].mean()['mixture']:.1f}" in text


@pytest.mark.slow
def test_a_cell_scores_as_run_does(three_corpora):
    (a, b, _), file = three_corpora
    cell = crossemo.bench([a, b], features=file, methods="mixture").results.iloc[0]
    scores = crossemo.run(b, source=a, features=file).metrics
    assert (cell["uar"], cell["gain"]) == pytest.approx((scores["uar"], scores["gain"]["uar"]))


@pytest.mark.parametrize("protocol", sorted(set(PROTOCOLS) - {"splits", "sentence-out"}))
@pytest.mark.slow
def test_no_protocol_tests_on_a_trained_clip_or_speaker(three_corpora, protocol):
    tables, file = three_corpora
    result = crossemo.bench(
        tables[:2], features=file, methods=SpyMethod, protocols=protocol, baseline="standardise"
    )
    assert (result.results["status"] == "ok").all()
    assert SpyMethod.calls
    for call in SpyMethod.calls:
        X, speakers = call["test"]
        assert not np.isin(X[:, 0], call["X"][:, 0]).any()
        assert not set(speakers) & set(call["speakers"])


@pytest.mark.slow
def test_stress_protocols_sample_the_documented_distributions(three_corpora):
    tables, file = three_corpora
    protocols = "mostly-neutral", "two-moods", "mood-shares", "missing-classes", "clips-5"
    result = crossemo.bench(
        tables[:2], features=file, methods="none", protocols=protocols, repeats=2
    )
    cells = result.results.query("target == 'a'").set_index(["protocol", "seed"])["predictions"]
    samples = {key: result.predictions[name] for key, name in cells.items()}
    counts = samples["mostly-neutral", 0]["emotion"].value_counts().to_dict()
    assert counts == {"neutral": 40, "anger": 6, "happiness": 6, "sadness": 6}
    assert set(samples["mostly-neutral", 0]["path"]) != set(samples["mostly-neutral", 1]["path"])
    assert set(samples["two-moods", 0].groupby("speaker")["emotion"].nunique()) == {2}
    moods = samples["mood-shares", 0].groupby("speaker")["emotion"]
    assert moods.nunique().max() == 2
    assert moods.apply(lambda labels: (labels != "neutral").mean()).max() <= 0.63
    assert set(samples["missing-classes", 0].groupby("fold")["emotion"].nunique()) == {2}
    assert samples["clips-5", 0].groupby("fold").size().tolist() == [5] * 20


@pytest.mark.slow
def test_adapting_a_fitted_method_again_equals_fitting_it_anew(three_corpora):
    (a, b, _), file = three_corpora
    result = crossemo.bench([a, b], features=file, methods="mixture", protocols="one-speaker")
    last = result.predictions[result.results["predictions"][1]].query("speaker == '04'")
    expected = crossemo.run(f"{b}::speaker=04", source=a, features=file).predictions
    np.testing.assert_allclose(last["confidence"], expected["confidence"], atol=1e-5)


@pytest.mark.slow
def test_inductive_and_withheld_speakers(three_corpora):
    tables, file = three_corpora
    options = {"features": file, "methods": SpyMethod}
    results = crossemo.bench(tables[:2], inductive=True, **options).results
    assert not results["transductive"].any()
    assert set(results["clips"]) == {160}
    assert all(not set(call["test"][1]) & set(call["target"].speakers) for call in SpyMethod.calls)
    SpyMethod.calls.clear()
    assert (
        not crossemo.bench(tables[:2], speaker_ids=False, **options)
        .results["used_speaker_ids"]
        .any()
    )
    assert all(call["target"].speakers is call["test"][1] is None for call in SpyMethod.calls)


@pytest.mark.slow
def test_official_splits(three_corpora):
    (a, b, _), file = three_corpora
    names = {"01": "Train", "02": "Train", "03": "Development", "04": "Test1"}
    table = copy_with_changes(a, "split.csv", lambda t: t.assign(Split_Set=t["speaker"].map(names)))
    results = crossemo.bench(table, features=file, methods=SpyMethod, protocols="splits").results
    assert results["target"].tolist() == ["split Development", "split Test1"]
    assert [len(call["X"]) for call in SpyMethod.calls] == [80, 80]
    with pytest.raises(CrossemoError, match="split_column"):
        crossemo.bench(b, features=file, protocols="splits")


@pytest.mark.parametrize("select", [None, "source", "reverse"])
@pytest.mark.slow
def test_main_result_is_independent_of_target_labels(three_corpora, tmp_path, select):
    (a, b, _), file = three_corpora
    shuffled = copy_with_changes(
        b,
        "z.csv",
        lambda t: t.assign(emotion=t["emotion"].sample(frac=1, random_state=0).to_numpy()),
    )
    options = {"features": file, "methods": "coral", "sweep": {"ridge": [1e-3, 0.3, 50]}}
    outcomes = []
    for target in b, shuffled:
        result = crossemo.bench([a, target], select=select, out=tmp_path / "out", **options)
        cell = result.results.iloc[0]
        assert cell["oracle_uar"] == result.sweeps.query("source == 'a'")["uar"].max()
        assert cell["selection"] == (select or "fixed")
        outcomes.append(
            (cell["settings"], result.predictions[cell["predictions"]]["confidence"].tolist())
        )
    assert outcomes[0] == outcomes[1]
    assert ("ridge" in json.loads(outcomes[0][0])) == bool(select)
    assert "<polyline" in result.report.read_text("utf-8")
    assert "Oracle UAR" in (tmp_path / "out/results.md").read_text()


@pytest.mark.parametrize("select", ["source", "reverse"])
@pytest.mark.slow
def test_selection_finds_the_setting_that_works(three_corpora, select):
    tables, file = three_corpora
    method, sweep = "sklearn.neighbors:KNeighborsClassifier", {"n_neighbors": [80, 3]}
    results = crossemo.bench(
        tables[:2], features=file, methods=method, sweep=sweep, select=select
    ).results
    assert set(results["settings"]) == {'{"n_neighbors": 3}'}


@pytest.mark.slow
def test_custom_method_fails_per_cell_resumes_and_is_refitted_when_edited(
    three_corpora, tmp_path, monkeypatch
):
    tables, file = three_corpora
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "own_method.py").write_text(CUSTOM_METHOD_SOURCE)

    def run_bench(flip, corpora=tables):
        (tmp_path / "own_settings.py").write_text(f"FLIP = {flip}\n")
        (tmp_path / "fits.log").write_text("")
        for name in "own_method", "own_settings":
            sys.modules.pop(name, None)
        importlib.invalidate_caches()
        result = crossemo.bench(
            corpora, features=file, methods=["none", "own_method:Nearest"], out="out"
        )
        return result, len((tmp_path / "fits.log").read_text())

    first, fit_count = run_bench(1)
    failed = first.results.query("status == 'failed'")
    assert (fit_count, len(failed), len(first.results)) == (6, 4, 12)
    assert set(failed["error"]) == {"RuntimeError: three classes are unsupported"}
    assert first.summary["rank"].isna().tolist() == [False, True]
    assert "three classes are unsupported" in first.report.read_text("utf-8")
    second, fit_count = run_bench(1)
    assert fit_count == 4, "only the failed cells are tried again"
    pd.testing.assert_frame_equal(second.results, first.results)
    assert run_bench(1, tables[:2])[1] == 0
    changed, fit_count = run_bench(-1)
    assert fit_count == 6
    assert changed.results.query("method != 'none'")["uar"].max() < 0.1


@pytest.mark.slow
def test_an_interrupted_grid_resumes(three_corpora, tmp_path, monkeypatch):
    tables, file = three_corpora
    fit = Unadapted.fit

    def fit_until_interrupt(self, *arguments, **options):
        if isinstance(self, SpyMethod) and len(SpyMethod.calls) >= 5:
            raise KeyboardInterrupt
        return fit(self, *arguments, **options)

    options = {
        "features": file,
        "methods": {"spy": SpyMethod()},
        "baseline": "spy",
        "out": tmp_path / "o",
    }
    initial_threads = set(threading.enumerate())
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Unadapted, "fit", fit_until_interrupt)
        crossemo.bench(tables, **options)
    # An interrupted job does not wait for the fit that is under way, which must not be counted.
    for thread in set(threading.enumerate()) - initial_threads:
        thread.join(10)
    cached_count = len(list(tmp_path.glob("o/cells/*.npz")))
    SpyMethod.calls.clear()
    assert len(crossemo.bench(tables, **options).results) == 6
    assert 0 < cached_count == 6 - len(SpyMethod.calls)


@pytest.mark.slow
def test_changed_labels_invalidate_cached_cells(three_corpora, tmp_path):
    (a, b, _), file = three_corpora
    options = {"features": file, "methods": "none", "out": tmp_path / "out"}
    original_uar = crossemo.bench([a, b], **options).results["uar"][0]
    copy_with_changes(a, a.name, lambda t: t.assign(emotion=np.roll(t["emotion"], 10)))
    assert crossemo.bench([a, b], **options).results["uar"][0] < original_uar - 0.3


def test_invalid_arguments_raise(three_corpora):
    tables, file = three_corpora
    for options, message in [
        ({"corpora": tables[:1]}, "protocols='within'"),
        ({"protocols": "poled"}, "Did you mean 'pooled'"),
        ({"select": "source"}, "values of sweep"),
        ({"settings": {"nothing": 1}}, "Unknown setting"),
        ({"repeats": 0}, "repeats must be"),
        ({"corpora": tables[1:], "labels": "anger,neutral"}, "Every cell failed"),
    ]:
        with pytest.raises(CrossemoError, match=message):
            crossemo.bench(**{"corpora": tables, "features": file} | options)


@pytest.mark.slow
def test_method_warnings_reach_the_outputs_from_fitted_and_cached_cells(tmp_path):
    corpora, file = write_vector_corpora(tmp_path, a=make_clusters(0), b=make_clusters(1))
    message, out = "The solver did not converge.", tmp_path / "out"
    for _ in range(2):
        result = crossemo.bench(corpora, features=file, methods=[WarningMethod()], out=out)
        assert result.notes.count(message) == 1
        assert message in json.loads((out / "run.json").read_text("utf-8"))["notes"]
        assert message in result.report.read_text("utf-8")
