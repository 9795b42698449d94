"""The unadapted classifier: its mathematics, its calibration and degenerate sources."""

import json

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.exceptions import NotFittedError

from crossemo.core.errors import CrossemoError
from crossemo.methods.arrays import sum_by_group
from crossemo.methods.base import Target
from crossemo.methods.gaussian import MAX_DIMENSIONS, Unadapted, compute_whitening_matrix


def make_source(row_count=300, feature_count=12, class_count=3, separation=1.0, seed=0):
    """Return correlated Gaussian classes. The seed changes the rows, not the classes."""
    class_rng, rng = np.random.default_rng(99), np.random.default_rng(seed)
    means = separation * class_rng.normal(size=(class_count, feature_count))
    factors = class_rng.normal(size=(3, feature_count))
    y = np.arange(row_count) % class_count
    return means[y] + rng.normal(size=(row_count, feature_count)) + rng.normal(
        size=(row_count, 3)
    ) @ factors, y


@pytest.mark.parametrize("shrinkage", [0.05, 0.7, 1.0])
def test_equals_dense_shrinkage_lda(shrinkage):
    X, y = make_source()
    method = Unadapted(shrinkage).fit(X, y)

    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    means = np.array([Z[y == label].mean(axis=0) for label in range(3)])
    within = np.cov((Z - means[y]).T, bias=True)
    covariance = (1 - shrinkage) * within + shrinkage * within.trace() / 12 * np.eye(12)
    differences = Z[:, None] - means
    distances = np.einsum("ncd,de,nce->nc", differences, np.linalg.inv(covariance), differences)
    from_source = np.einsum("nd,de,ne->n", Z, np.linalg.inv(covariance), Z) / 12
    temperatures = np.sqrt(np.maximum(from_source / method.holdout_distance_, 1))[:, None]
    expected = softmax(-0.5 * method.logit_scale_ * distances / temperatures, axis=1)
    np.testing.assert_allclose(method.predict_proba(X), expected, atol=1e-4)


def test_whitening_matrix_inverts_regularised_scatter():
    rows = np.random.default_rng(0).normal(size=(5, 8))
    basis = compute_whitening_matrix(rows.T @ rows, 0.5)
    np.testing.assert_allclose(
        basis.T @ (rows.T @ rows + np.eye(8) / 2) @ basis, np.eye(8), atol=1e-4
    )


def test_group_sums_keep_empty_groups():
    sums = sum_by_group(np.array([[1.0], [2.0], [4.0]]), np.array([2, 0, 2]), 4)
    assert sums.tolist() == [[2], [0], [5], [0]]


def test_fit_is_invariant_to_units_and_row_order():
    X, y = make_source()
    rng = np.random.default_rng(1)
    scale = 10.0 ** rng.uniform(-8, 8, 12)
    rescaled, order = (X + 50) * scale, rng.permutation(len(X))
    np.testing.assert_allclose(
        Unadapted().fit(rescaled[order], y[order]).predict_proba(rescaled),
        Unadapted().fit(X, y).predict_proba(X),
        atol=1e-4,
    )


def test_constant_columns_are_ignored_even_where_the_target_varies():
    X, y = make_source()
    method = Unadapted().fit(np.c_[X, np.full(len(X), 0.1)], y)
    assert method.scale_[-1] == 1
    np.testing.assert_allclose(
        method.predict_proba(np.c_[X, 1e9 * X[:, 0]]),
        Unadapted().fit(X, y).predict_proba(X),
        atol=1e-3,
    )


@pytest.mark.parametrize("feature_count", [12, 400])
def test_confidence_matches_accuracy_on_new_rows(feature_count):
    options = {"feature_count": feature_count, "separation": 2 / feature_count**0.5}
    method = Unadapted().fit(*make_source(600, **options))
    X, y = make_source(3000, seed=1, **options)
    accuracy = method.score(X, y)
    assert 0.6 < accuracy < 0.98
    assert method.predict_proba(X).max(axis=1).mean() == pytest.approx(accuracy, abs=0.05)


def test_a_corpus_offset_is_kept_out_of_the_class_means():
    X, y = make_source(3000, class_count=2)
    # The second corpus has mostly class 1, so its offset is confounded with that class's mean.
    corpus = np.random.default_rng(2).random(len(y)) < np.where(y == 1, 0.7, 0.3)

    def compute_mean_difference(method):
        return (method.means_[1] - method.means_[0]) * method.scale_

    shifted = X + 5 * corpus[:, None]
    expected = compute_mean_difference(Unadapted().fit(X, y))
    assert (
        np.abs(
            compute_mean_difference(Unadapted().fit(shifted, y, corpora=corpus)) - expected
        ).max()
        < 0.15
    )
    assert np.abs(compute_mean_difference(Unadapted().fit(shifted, y)) - expected).min() > 1


def test_wide_rows_are_reduced():
    options = {"feature_count": MAX_DIMENSIONS + 200, "separation": 0.3}
    method = Unadapted().fit(*make_source(90, **options))
    assert method.basis_.shape[1] <= 100
    assert method.score(*make_source(300, seed=1, **options)) > 0.9


@pytest.mark.parametrize(
    ("X", "y", "speakers"),
    [
        ([[0.0], [1.0]], ["a", "b"], None),
        ([[0.0], [0.0], [1.0], [1.0]], ["a", "a", "b", "b"], ["1", "1", "2", "2"]),
        ([[0.0], [0.1], [1.0], [1.1], [2.0], [2.1]], list("aabbcc"), ["1"] * 6),
    ],
)
def test_minimal_sources_are_fitted(X, y, speakers):
    assert Unadapted().fit(X, y, speakers=speakers).predict(X).tolist() == y


@pytest.mark.parametrize("feature_count", [3, MAX_DIMENSIONS + 1])
def test_a_source_with_no_information_gives_equal_probabilities(feature_count):
    X = np.ones((6, feature_count))
    np.testing.assert_allclose(Unadapted().fit(X, [0, 1] * 3).predict_proba(X), 0.5)


def test_the_target_is_ignored():
    X, y = make_source()
    np.testing.assert_array_equal(
        Unadapted().fit(X, y, target=Target(X + 3)).predict_proba(X),
        Unadapted().fit(X, y).predict_proba(X),
    )


def test_restrict_classes_conditions_on_kept_classes():
    X, y = make_source(separation=0.3)
    method = Unadapted().fit(X, np.array(["a", "b", "c"])[y])
    restricted = method.restrict_classes(["c", "a"])
    kept_probabilities = method.predict_proba(X)[:, [0, 2]]
    assert restricted.classes_.tolist() == ["a", "c"]
    assert method.classes_.tolist() == ["a", "b", "c"]
    np.testing.assert_allclose(
        restricted.predict_proba(X),
        kept_probabilities / kept_probabilities.sum(axis=1)[:, None],
        1e-5,
    )
    with pytest.raises(CrossemoError, match="Unknown class 'd'"):
        method.restrict_classes(["a", "d"])
    with pytest.raises(CrossemoError, match="at least 2"):
        method.restrict_classes(["a", "a"])


def test_state_is_plain_and_complete():
    X, y = make_source()
    method = Unadapted().fit(X, np.array(["a", "b", "c"], dtype=object)[y])
    state = {
        name: value if isinstance(value, np.ndarray) else json.loads(json.dumps(value))
        for name, value in method.get_state().items()
    }
    assert not any(np.asarray(value).dtype.hasobject for value in state.values())
    restored = Unadapted().set_state(state)
    np.testing.assert_array_equal(restored.predict_proba(X), method.predict_proba(X))


@pytest.mark.parametrize("shrinkage", [0, 1.5, "high", True, float("nan")])
def test_invalid_shrinkage_raises(shrinkage):
    with pytest.raises(CrossemoError, match="above 0 and at most 1"):
        Unadapted(shrinkage).fit(*make_source())


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[0.0], [np.nan]], [0, 1], "NaN or infinity"),
        ([["low"], ["high"]], [0, 1], "must be numbers"),
        ([0.0, 1.0], [0, 1], r"shape \(rows, features\)"),
        ([[0.0], [1.0]], [0], "one label for each of 2 rows"),
        ([[0.0], [1.0]], [0, 0], "at least 2 classes"),
    ],
)
def test_invalid_source_raises(X, y, message):
    with pytest.raises(CrossemoError, match=message):
        Unadapted().fit(X, y)


def test_prediction_needs_a_fit_of_the_same_width():
    X, y = make_source()
    with pytest.raises(NotFittedError):
        Unadapted().predict(X)
    with pytest.raises(CrossemoError, match="fitted on 12 features, got 5"):
        Unadapted().fit(X, y).predict(X[:, :5])
