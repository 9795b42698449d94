"""What `reproduce` does for every recipe."""

import json

import pytest
from factories import make_clusters, write_vector_corpora

import crossemo
from crossemo.core.progress import record_warning
from crossemo.methods.weighting.base import SourceOnly
from crossemo.papers.cao2022 import recipe
from crossemo.papers.recipe import ReproductionTables

FIT_WARNING = "The method warned during fitting."


class WarningMethod(SourceOnly):
    def fit(self, X, y, **options):
        record_warning(FIT_WARNING)
        return super().fit(X, y, **options)


def run_minimal_recipe(context):
    context.run_benchmark(
        "only", context.corpora, features=context.features, methods=[WarningMethod()]
    )
    return ReproductionTables("A paper", [], [])


def test_benchmark_warnings_reach_notes_run_json_and_report(tmp_path, monkeypatch):
    monkeypatch.setattr(recipe, "run_recipe", run_minimal_recipe)
    clusters = {"a": make_clusters(0), "b": make_clusters(1)}
    paths, vectors = write_vector_corpora(tmp_path, **clusters)
    output_directory = tmp_path / "out"
    result = crossemo.reproduce("cao2022", paths, features=vectors, out=output_directory)

    benchmark_notes = json.loads((output_directory / "only/run.json").read_text())["notes"]
    assert set(benchmark_notes) <= set(result.notes)
    assert sum(FIT_WARNING in note for note in result.notes) == 1
    assert json.loads((output_directory / "run.json").read_text())["notes"] == result.notes
    assert FIT_WARNING in result.report.read_text()


def test_negative_sweep_pairs_error_names_the_keyword():
    with pytest.raises(crossemo.CrossemoError, match=r"^sweep_pairs must be at least 0, got -1"):
        crossemo.reproduce("cao2022", [], sweep_pairs=-1)
