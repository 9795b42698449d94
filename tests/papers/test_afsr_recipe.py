"""`reproduce afsr`, with networks that take a few steps."""

from dataclasses import replace

import pandas as pd
import pytest
from factories import make_clusters, write_vector_corpora

import crossemo
from crossemo.papers.afsr import published, recipe

pytest.importorskip("torch", reason="needs the 'deep' extra")


@pytest.fixture(autouse=True)
def reduce_training_steps(monkeypatch):
    make = recipe.make_method
    settings = {"steps": 3, "widths": "16,8"}
    monkeypatch.setattr(recipe, "make_method", lambda name: make(name).set_settings(settings))
    monkeypatch.setattr(recipe, "_QUICK_STEPS", 3)


def test_the_published_rows_give_the_published_means():
    # The mean of `jdar` is exactly 38.965, so floating-point error decides how it rounds.
    means = [sum(row) / 6 for row in published.BY_METHOD.values()]
    assert means == pytest.approx([33.25, 32.42, 40.46, 38.97, 42.58, 42.25, 47.10], abs=0.0051)
    assert sum(published.BY_MEASURE["macro_recall"]) / 6 == pytest.approx(44.62, abs=0.01)


@pytest.mark.slow
def test_other_corpora_are_reported_as_not_comparable(cli, tmp_path):
    clusters = {name: make_clusters(n, shift=0.2, width=40) for n, name in enumerate("ab")}
    paths, vectors = write_vector_corpora(tmp_path, **clusters)
    out = tmp_path / "out"
    status, stdout, _ = cli(
        "reproduce", "afsr", *paths, "--quick", "--features", vectors, "--out", out
    )
    assert status == 0
    results = pd.read_csv(out / "results.csv")
    means = 100 * results.groupby("method")["uar"].mean()
    for text in stdout, (out / "results.md").read_text(), (out / "report.html").read_text():
        for part in "no unit", "alignment = 100", "Precision", "and not a, b":
            assert part in text
        assert f"{means['afsr'] - means['standardise']:+.1f} against standardise" in text
        assert "in brackets" not in text
    assert "Charbonnier</figcaption>" in text
    assert cli("reproduce", "afsr", paths[0], "--out", out)[0] == 2


@pytest.mark.slow
def test_paper_corpora_get_six_tasks_and_published_figures(corpora, monkeypatch):
    pytest.importorskip("opensmile")
    monkeypatch.setattr(recipe, "_SEED_COUNT", 2)
    monkeypatch.setattr(recipe, "SWEEPS", {"alignment": ["alignment"]})
    monkeypatch.setattr(recipe, "ABLATIONS", {"no unit": {"unit": False}})
    monkeypatch.setattr(
        published, "BY_FEATURES", {n: published.BY_FEATURES[n] for n in ("is09", "is10")}
    )
    low, high = (crossemo.load_corpus(corpus) for corpus in corpora)
    parts = (
        high,
        *(replace(low, table=low.table[first::2].reset_index(drop=True)) for first in (0, 1)),
    )
    renamed_corpora = [
        replace(c, name=n, layout=n) for c, n in zip(parts, published.LAYOUTS, strict=True)
    ]
    result = crossemo.reproduce("afsr", renamed_corpora[::-1]).findings
    tables = {s.title: s.table.set_index(s.table.columns[0]) for s in result.sections}
    assert not any("Not comparable" in remark for remark in result.remarks)
    assert tables["Methods"].shape[1] == 8
    assert tables["Methods"]["casia to emodb"]["afsr"].endswith(" (62.9)")
    assert tables["Methods"]["Mean"]["afsr"].endswith(" (47.1)")
    assert "(" not in tables["Methods"]["Mean"]["standardise"]
    assert tables["Confusions"]["casia to emodb"]["Recall"].endswith(" (57.1)")
    assert tables["Feature sets"]["enterface to emodb"]["is09"].endswith(" (55.1)")
