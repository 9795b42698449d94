"""The methods of Cao et al. 2022."""

import json

import numpy as np
import pytest
from factories import make_clusters
from scipy import linalg, optimize, stats
from scipy.special import softmax
from sklearn.datasets import make_swiss_roll
from sklearn.linear_model import LinearRegression

import crossemo
from crossemo import Labelled, Target, make_method
from crossemo.features.sets import resolve_feature_set
from crossemo.methods.cao2022 import hessian, information


def test_the_hessian_form_is_zero_on_linear_functions_only():
    flat = np.random.default_rng(0).uniform(size=(200, 2))
    rows = flat @ linalg.orth(np.random.default_rng(1).normal(size=(5, 2))).T
    form = hessian.build_hessian_form(rows, hessian.find_neighbourhoods(rows, 8), 2)
    assert form.nnz <= 200 * 64
    np.testing.assert_allclose(form @ np.column_stack([np.ones(200), flat]), 0, atol=1e-9)
    assert flat[:, 0] ** 2 @ form @ flat[:, 0] ** 2 > 1e-4


def test_embedding_unrolls_swiss_roll_and_interpolates_new_rows():
    X, angle = make_swiss_roll(1000, random_state=0)
    chart = np.column_stack([angle**2 / 2, X[:, 1]])
    # These weights undo the standardising, which would stretch the roll.
    weights = [[1, deviation] for deviation in X[:800].std(axis=0)]
    method = make_method("hessian").set_settings(
        {"basis": "separate", "dimensions": 2, "neighbours": 12, "block_weights": weights}
    )
    method.fit(X[:800], angle[:800] > 9)
    unrolled = LinearRegression().fit(method.embed(X[:800]), chart[:800])
    assert LinearRegression().fit(X, chart).score(X, chart) < 0.6
    assert unrolled.score(method.embed(X[800:]), chart[800:]) > 0.99


def test_shared_basis_solves_dense_problem_and_drops_curved_axis():
    rng = np.random.default_rng(0)
    charts = rng.uniform(-1, 1, size=(2, 300, 2))
    source, target = (np.column_stack([f, np.cos(3 * f[:, 0])]) for f in charts)
    method = make_method("hessian").set_settings(
        {"dimensions": 2, "whiten": True, "exponent": 0, "outliers": None, "neighbours": 10}
    )
    method.fit(source, source[:, 0] > 0, target=Target(target))
    parts = [stats.zscore(rows) for rows in (source, target)]
    forms = [
        hessian.build_hessian_form(rows, hessian.find_neighbourhoods(rows, 10), 2) for rows in parts
    ]
    curvature = sum(rows.T @ form @ rows for rows, form in zip(parts, forms, strict=True))
    scatter, axes = np.cov(np.vstack(parts).T), method.map_["axes"]
    assert linalg.subspace_angles(axes, linalg.eigh(curvature, scatter)[1][:, :2]).max() < 1e-6
    np.testing.assert_allclose(axes.T @ scatter @ axes, np.eye(2), atol=1e-9)
    assert np.abs(axes[2]).max() < 0.2


def test_the_exponent_of_minus_a_half_whitens_the_neighbourhoods():
    rows = np.random.default_rng(0).normal(size=(100, 3))
    neighbour_indices = hessian.find_neighbourhoods(rows, 6)
    members = (rows @ hessian.compute_scaling_matrix(rows, neighbour_indices, -0.5))[
        neighbour_indices.ravel()
    ]
    np.testing.assert_allclose(members.T @ members / neighbour_indices.size, np.eye(3), atol=1e-9)


def test_only_outliers_are_clipped():
    X, y, _ = make_clusters(0)
    baseline, clipped = (
        make_method("hessian").set_settings({"outliers": n}).fit(X, y) for n in (None, 3)
    )
    assert np.mean(baseline.embed(X) == clipped.embed(X)) > 0.95
    assert np.abs(clipped.embed(X + 50)).max() < np.abs(baseline.embed(X + 50)).max() / 2


def test_the_objective_matches_the_dense_formulas():
    rng = np.random.default_rng(0)
    rows, labels, L = rng.normal(size=(50, 4)), np.arange(30) % 3, rng.normal(size=(4, 2)) / 2
    logits = -(((rows[:, None] - rows) @ L) ** 2).sum(axis=2) - np.diag(np.full(50, np.inf))

    def compute_mutual_information(logits, labels):
        posteriors = softmax(logits, axis=1) @ np.eye(labels.max() + 1)[labels]
        return stats.entropy(posteriors.mean(axis=0)) - stats.entropy(posteriors, axis=1).mean()

    expected = 10 * compute_mutual_information(
        logits, np.repeat([0, 1], [30, 20])
    ) - compute_mutual_information(logits[30:, :30], labels)
    assert information.evaluate_objective(L, rows, labels, 10)[0] == pytest.approx(expected)


@pytest.mark.parametrize("max_cached_values", [0, 2**25], ids=["two passes", "one pass"])
def test_the_gradient_matches_finite_differences_across_blocks(max_cached_values, monkeypatch):
    monkeypatch.setattr(information, "MAX_BLOCK_VALUES", 1)
    monkeypatch.setattr(information, "MAX_CACHED_VALUES", max_cached_values)
    rng = np.random.default_rng(0)
    rows, labels, L = rng.normal(size=(300, 3)), np.arange(140) % 3, rng.normal(size=(3, 2))
    numeric = optimize.approx_fprime(
        L.ravel(),
        lambda v: information.evaluate_objective(v.reshape(3, 2), rows, labels, 10)[0],
        1e-7,
    )
    analytic = information.evaluate_objective(L, rows, labels, 10)[1]()
    np.testing.assert_allclose(analytic.ravel(), numeric, atol=1e-5)


def test_descent_is_monotonic_and_preserves_trace():
    method = make_method("entropy").set_settings({"dimensions": 5})
    method.fit(*make_clusters(0, noise=1.5)[:2], target=Target(make_clusters(1, noise=1.5)[0]))
    assert (np.diff(method.costs_) <= 0).all()
    assert method.costs_[-1] < method.costs_[0] - 0.1
    assert (method.map_["axes"] ** 2).sum() == pytest.approx(5)
    assert method.get_diagnostics() == {"iterations": len(method.costs_) - 1}


@pytest.mark.parametrize("validation_rows", ["source", "labelled"])
def test_retraining_raises_recall_of_class_under_threshold(validation_rows):
    def make_rows(seed):
        # The middle class overlaps both others, so a linear classifier neglects it.
        y = np.arange(600) % 3
        return np.random.default_rng(seed).normal(size=(600, 2)) + 0.8 * y[:, None], y

    X, y = make_rows(1)
    baseline = make_method("hessian").fit(*make_rows(0), target=Target(X))
    fit_arguments = {"labelled": Labelled(*make_rows(2))} if validation_rows == "labelled" else {}
    retrained_method = make_method("hessian").set_settings({"retrain": validation_rows == "source"})
    retrained_method.fit(*make_rows(0), target=Target(X), **fit_arguments)
    assert retrained_method.class_weights_.tolist() == [1, 2, 1]
    assert (
        np.mean(baseline.predict(X[y == 1]) == 1)
        < 0.45
        < np.mean(retrained_method.predict(X[y == 1]) == 1)
    )


@pytest.mark.slow
def test_block_weights_of_feature_set_reach_method_in_run_and_bench(corpora, tmp_path):
    weights = resolve_feature_set("cao2022").block_weights
    crossemo.run(corpora[1], source=corpora[0], features="cao2022", method="pca", out=tmp_path)
    assert crossemo.load_model(tmp_path / "model.crossemo").method.block_weights == weights
    results = crossemo.bench(corpora, features="cao2022", methods="pca").results
    assert json.loads(results["settings"][0]) == {"block_weights": weights}
