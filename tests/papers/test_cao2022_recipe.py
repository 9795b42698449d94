"""`reproduce cao2022`."""

from dataclasses import replace

import pandas as pd
import pytest
from factories import make_clusters, write_vector_corpora

import crossemo
from crossemo.papers.cao2022 import recipe, tables


@pytest.mark.slow
def test_quick_recipe_writes_all_tables_as_not_comparable(cli, tmp_path):
    clusters = {name: make_clusters(n, each=3) for n, name in enumerate("ab")}
    paths, vectors = write_vector_corpora(tmp_path, **clusters)
    out = tmp_path / "out"
    status, stdout, _ = cli(
        "reproduce", "cao2022", *paths, "--quick", "--features", vectors, "--out", out
    )
    assert status == 0
    results = pd.read_csv(out / "results.csv")
    assert (results["status"] == "ok").all()
    assert results["iterations"][results["method"] == "entropy"].between(1, 100).all()
    for text in stdout, (out / "results.md").read_text(), (out / "report.html").read_text():
        for part in "Unweighted", "Confusions", "Ablation", "Iterations", "Sweep of mu", "Variance":
            assert part in text
        assert "the paper does not pair a with b" in text
        assert "published" not in text
        assert "CNN and ADDoG are left out" in text
    assert cli("reproduce", "cao2022", paths[0], "--out", out)[0] == 2
    assert "Did you mean 'cao2022'" in cli("reproduce", "cao", *paths, "--out", out)[2]


def test_paper_corpora_get_published_tasks_and_figures(corpora):
    layouts = "msp-podcast", "iemocap", "emodb", "msp-improv", "nnime"
    renamed_corpora = [replace(crossemo.load_corpus(corpora[0]), name=n, layout=n) for n in layouts]
    pairs = [(a.name, b.name) for a, b in recipe._select_pairs(renamed_corpora)]
    assert len(pairs) == 8
    assert sum("msp-podcast" in pair for pair in pairs) == 4
    assert {"emodb", "msp-improv"} not in map(set, pairs)

    tasks = [task for pair in pairs for task in (pair, pair[::-1])]
    results = pd.DataFrame(tasks, columns=["source", "target"])
    results = results.assign(method="hessian-entropy", accuracy=[0.5] * 6 + [0.1] * 10, uar=0.3)
    weighted, _ = tables.build_accuracy_sections(
        results, ["hessian-entropy"], {n: n for n in layouts}
    )
    selected_columns = weighted.table[
        ["Mean of the six main tasks", "iemocap to emodb", "emodb to nnime"]
    ]
    assert selected_columns.to_numpy().tolist() == [["50.0", "50.0", "50.0"], ["58.2", "46.9", "-"]]


@pytest.mark.slow
def test_network_table_includes_proposed_method(corpora, monkeypatch):
    pytest.importorskip("torch", reason="needs the 'deep' extra")
    monkeypatch.setattr(recipe, "_QUICK_EPOCHS", 1)
    monkeypatch.setattr(recipe, "_COMPARED_METHODS", ("none", "hessian-entropy"))
    result = crossemo.reproduce("cao2022", corpora, quick=True)
    table = result.findings.sections[-1].table.set_index("Method")
    assert table.index.tolist() == ["cnn", "addog", "hessian-entropy"]
    cells = result.results[result.results["method"] == "addog"]
    assert cells["features"].tolist() == ["logmel"] * 2
    assert float(table["Mean"]["addog"]) == pytest.approx(100 * cells["uar"].mean(), abs=0.051)
