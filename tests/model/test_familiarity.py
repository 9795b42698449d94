"""Warnings about a target that is far from the source, and about a source that teaches little."""

import json

import numpy as np
import pytest
from factories import make_clusters, write_vector_corpora

import crossemo


def run_on_vectors(directory, source, target):
    tables, vectors = write_vector_corpora(directory, source=source, target=target)
    return crossemo.run(tables[1], source=tables[0], features=vectors, out=directory / "out")


@pytest.mark.parametrize(("noise", "expected"), [(0, False), (4, True)])
def test_a_distant_target_is_named_in_the_notes_and_the_report(tmp_path, noise, expected):
    X, y, speakers = make_clusters(1)
    X += noise * np.random.default_rng(0).normal(size=X.shape)
    result = run_on_vectors(tmp_path, make_clusters(0), (X, y, speakers))
    target_fit = json.loads(result.report.with_name("run.json").read_text())["target_fit"]
    assert target_fit["is_unfamiliar"] is expected
    assert any("unlike anything" in note for note in result.notes) is expected
    assert ("unlike anything" in result.report.read_text()) is expected


def test_a_small_source_is_named(tmp_path):
    X, y, speakers = make_clusters(0)
    result = run_on_vectors(tmp_path, (X[::3], y[::3], speakers[::3]), make_clusters(1))
    assert any("has only 8 clips of anger" in note for note in result.notes)


def test_a_source_near_chance_is_named_and_not_adapted(tmp_path):
    X, y, speakers = make_clusters(0)
    source = np.random.default_rng(0).normal(size=X.shape), y, speakers
    result = run_on_vectors(tmp_path, source, make_clusters(1))
    assert any("held-out speakers get a UAR of only" in note for note in result.notes)
    assert result.model.method.trust_ < 1e-9
