"""KLIEP, TrAdaBoost, their baselines, and the protocols with a labelled target."""

import numpy as np
import pandas as pd
import pytest
from factories import copy_with_changes, make_clusters, write_vector_corpora
from scipy import optimize, stats
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import crossemo
from crossemo import CrossemoError, Labelled, Method, Target, make_method
from crossemo.methods import classifiers
from crossemo.methods.weighting.kliep import DensityRatio, compute_log_mixture, fit_mixture_weights
from crossemo.methods.weighting.resampling import rebalance_classes

SOURCE, TARGET = make_clusters(0), make_clusters(1, shift=0.1)
METHOD_NAMES = "kliep", "tradaboost", "source-only", "target-only", "pooled"


def make_configured_method(name, **settings):
    return make_method(name).set_settings({"scaling": "source"} | settings)


def sample_gaussians():
    rng = np.random.default_rng(0)
    return rng.normal(size=(2000, 1)), 1 + 0.5 * rng.normal(size=(500, 1))


def test_kliep_recovers_a_known_density_ratio():
    source, target = sample_gaussians()
    ratio = DensityRatio(source, target, np.arange(100))
    gamma = ratio.select_gamma([0.001, 2, 5000])
    weights = ratio.compute_weights(gamma)
    true_ratio = stats.norm.pdf(source[:, 0], 1, 0.5) / stats.norm.pdf(source[:, 0])
    assert gamma == 2
    assert weights.mean() == pytest.approx(1)
    assert np.corrcoef(weights, true_ratio)[0, 1] > 0.98


def test_kliep_reaches_the_optimum_of_a_general_solver():
    source, target = sample_gaussians()
    A, B = (np.exp(-3 * cdist(rows, target[:12], "sqeuclidean")) for rows in (target, source))
    best = optimize.minimize(
        lambda alpha: -np.log(A @ alpha).mean(),
        np.ones(12),
        bounds=[(1e-12, None)] * 12,
        constraints={"type": "eq", "fun": lambda alpha: B.mean(axis=0) @ alpha - 1},
        tol=1e-12,
    )
    actual = DensityRatio(source, target, np.arange(12)).compute_log_ratios(3).mean()
    assert actual == pytest.approx(-best.fun, abs=1e-6)


@pytest.mark.parametrize("spread", [0.01, 1, 30, 3000])
def test_mixture_weights_are_optimal_at_any_width(spread):
    rows = np.random.default_rng(0).normal(size=(200, 5))
    log_kernels = -spread * cdist(rows, rows[[0, *range(40)]], "sqeuclidean")
    mixture_weights = fit_mixture_weights(log_kernels)
    gradient = np.exp(
        log_kernels - compute_log_mixture(log_kernels, mixture_weights)[:, None]
    ).mean(axis=0)
    assert mixture_weights.sum() == pytest.approx(1)
    assert mixture_weights.min() >= 0
    assert gradient.max() < 1 + 1e-6


def test_kliep_beats_the_unweighted_classifier_under_covariate_shift():
    rng = np.random.default_rng(0)
    source, target = rng.normal(size=(1500, 2)), [1.5, 1.5] + 0.4 * rng.normal(size=(300, 2))
    # No line fits this boundary everywhere, but one does where the target lies.
    y, y_true = (rows[:, 1] > np.abs(rows[:, 0]) for rows in (source, target))
    unweighted, weighted = (
        make_configured_method(name).fit(source, y, target=Target(target))
        for name in ("source-only", "kliep")
    )
    assert np.mean(weighted.predict(target) == y_true) > 0.9
    assert np.mean(unweighted.predict(target) == y_true) < 0.7
    assert 10 < weighted.get_diagnostics()["effective_sample_size"] < 300


def test_kernels_that_underflow_give_finite_weights_and_a_warning(caplog):
    source, target = make_clusters(0, width=88, each=30), make_clusters(1, width=88, shift=1)
    method = make_configured_method("kliep", gamma=50, centres=3).fit(
        *source[:2], target=Target(target[0])
    )
    assert np.isfinite(method.predict_proba(target[0])).all()
    assert method.effective_sample_size_ < 4
    assert "under 1% of the source" in caplog.text


def test_kliep_respects_transductive_and_pool():
    def fit_and_predict(labels, unlabelled, **settings):
        method = make_configured_method("kliep", transductive=False, **settings)
        method.fit(*SOURCE[:2], target=Target(unlabelled), labelled=Labelled(TARGET[0], labels))
        return method.predict_proba(TARGET[0])

    right, wrong = TARGET[1], TARGET[1][::-1]
    np.testing.assert_array_equal(
        fit_and_predict(right, SOURCE[0]), fit_and_predict(right, 9 + SOURCE[0])
    )
    np.testing.assert_allclose(*(fit_and_predict(y, SOURCE[0], pool=False) for y in (right, wrong)))
    assert np.abs(fit_and_predict(right, SOURCE[0]) - fit_and_predict(wrong, SOURCE[0])).max() > 0.2


def test_tradaboost_follows_its_update_rule():
    source, target = make_clusters(0, noise=2), make_clusters(1, shift=0.5, noise=2)
    model = LogisticRegression(tol=1e-10, max_iter=1000)
    method = make_configured_method("tradaboost", rounds=4, classifier=model)
    method.fit(*source[:2], labelled=Labelled(*target[:2]))
    X = (np.vstack([source[0], target[0]]) - source[0].mean(axis=0)) / source[0].std(axis=0)
    y, weights, votes = np.r_[source[1], target[1]], np.ones(192), []
    for _ in range(4):
        probabilities = model.fit(X, y, sample_weight=weights / weights.mean()).predict_proba(X)
        row_errors = 1 - probabilities[y[:, None] == model.classes_]
        error = weights[96:] @ row_errors[96:] / weights[96:].sum()
        votes.append(np.log(2 / error - 1) * probabilities[96:])
        weights[:96] *= (1 + np.sqrt(np.log(96) / 2)) ** -row_errors[:96]
        weights[96:] *= (2 / error - 1) ** row_errors[96:]
    expected = (votes[2] + votes[3]) / (votes[2] + votes[3]).sum(axis=1, keepdims=True)
    np.testing.assert_allclose(method.predict_proba(target[0]), expected, atol=1e-5)


def test_tradaboost_beats_pooling_on_mislabelled_source():
    rng = np.random.default_rng(0)
    source, labelled_rows, test = (rng.normal(size=(rows, 2)) for rows in (600, 40, 500))
    y = np.where(np.arange(600) < 200, source[:, 0], source[:, 1]) > 0

    def compute_accuracy(name):
        method = make_configured_method(name).fit(
            source, y, labelled=Labelled(labelled_rows, labelled_rows[:, 0] > 0)
        )
        return np.mean(method.predict(test) == (test[:, 0] > 0))

    assert compute_accuracy("tradaboost") > compute_accuracy("pooled") + 0.15


def test_tradaboost_handles_zero_training_error():
    method = make_configured_method("tradaboost", classifier=DecisionTreeClassifier(random_state=0))
    method.fit(*SOURCE[:2], labelled=Labelled(*TARGET))
    assert not method.errors_.any()
    assert (method.predict(TARGET[0]) == TARGET[1]).all()


def test_stored_xgboost_matches_xgbclassifier():
    xgboost = pytest.importorskip("xgboost")
    labels, weights = np.arange(96) // 6 % 4, np.linspace(0.5, 1.5, 96)
    classifier_state, fit = classifiers.make_refit_function("xgboost", SOURCE[0], labels)(weights)
    reference = xgboost.XGBClassifier().fit(SOURCE[0], labels, sample_weight=weights)
    np.testing.assert_allclose(fit, reference.predict_proba(SOURCE[0]), atol=1e-5)
    np.testing.assert_allclose(
        classifiers.predict_probabilities(classifier_state, SOURCE[0]), fit, atol=1e-6
    )


def test_rebalancing_halves_each_negative_emotion_and_interpolates_the_others():
    pytest.importorskip("imblearn")
    classes = np.repeat(np.arange(7), [20, 20, 20, 40, 20, 3, 1])
    groups = np.maximum(classes - 3, 0)
    rows = np.column_stack([classes, np.random.default_rng(0).uniform(size=len(classes))])
    new, labels = rebalance_classes(rows, groups, classes, np.random.default_rng(0))
    assert np.bincount(labels).tolist() == [50, 50, 50, 1]
    assert np.bincount(new[labels == 0, 0].astype(int)).tolist() == [10, 10, 10, 20]
    assert (new[labels == 1, 0] == 4).all()
    assert len(np.unique(new[labels == 1, 1])) == 50


def test_merged_classes_are_fitted_as_one_and_share_their_probability():
    merge = {"anger": "negative", "sadness": "negative"}
    probabilities = (
        make_configured_method("source-only", merge=merge).fit(*SOURCE[:2]).predict_proba(TARGET[0])
    )
    direct = make_configured_method("source-only").fit(
        SOURCE[0], [merge.get(name, name) for name in SOURCE[1]]
    )
    expected = direct.predict_proba(TARGET[0])[:, [1, 0, 2, 1]] * [0.5, 1, 1, 0.5]
    np.testing.assert_allclose(probabilities, expected, atol=1e-6)


def test_target_only_gives_zero_probability_to_unlabelled_class():
    labelled_rows = TARGET[1] != "happiness"
    method = make_configured_method("target-only")
    method.fit(*SOURCE[:2], labelled=Labelled(TARGET[0][labelled_rows], TARGET[1][labelled_rows]))
    assert not method.predict_proba(TARGET[0])[:, 1].any()
    assert (method.predict(TARGET[0][labelled_rows]) == TARGET[1][labelled_rows]).all()


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("tradaboost", {}, "Pass labelled to run"),
        ("target-only", {}, "Pass labelled to run"),
        ("kliep", {"transductive": False}, "Pass labelled to run"),
        ("kliep", {"classifier": "nearest"}, "takes sample weights"),
        ("kliep", {"gamma": [1, -1]}, "gamma must be above 0"),
        ("kliep", {"merge": "sentiment"}, "merge maps classes"),
        ("tradaboost", {"rounds": 0}, "at least 1"),
    ],
)
def test_invalid_setting_raises_with_remedy(name, settings, message):
    with pytest.raises(CrossemoError, match=message):
        make_configured_method(name, **settings).fit(*SOURCE[:2], target=Target(TARGET[0]))


@pytest.fixture
def tables(tmp_path):
    (source, target), vectors = write_vector_corpora(tmp_path, source=SOURCE, target=TARGET)
    target = copy_with_changes(
        target, "target.csv", lambda rows: rows.assign(sentence=rows.index % 3)
    )
    return source, target, vectors


@pytest.mark.parametrize(
    ("name", "classifier"),
    [*((name, "logistic") for name in METHOD_NAMES), ("tradaboost", "xgboost")],
)
@pytest.mark.slow
def test_saved_model_reproduces_run_predictions(name, classifier, tables, tmp_path):
    source, target, vectors = tables
    labelled_rows = copy_with_changes(target, "given.csv", lambda rows: rows.head(24))
    run = crossemo.run(
        target,
        source=source,
        labelled=None if name == "source-only" else labelled_rows,
        features=vectors,
        method=name,
        settings={"classifier": classifier},
        out=tmp_path / "out",
    )
    repeated = crossemo.predict(target, model=tmp_path / "out/model.crossemo", features=vectors)
    # `run` reports the given label, not the model's, for each labelled row.
    first_row = 0 if name == "source-only" else 24
    np.testing.assert_allclose(
        repeated["confidence"][first_row:], run.predictions["confidence"][first_row:], atol=1e-6
    )


class RecordingMethod(Method):
    takes_labelled, uses_target, calls = True, False, []

    def fit(self, X, y, *, speakers=None, corpora=None, target=None, labelled=None):
        self.classes_, self.labelled_ = np.unique(y), labelled
        return self

    def predict_proba(self, X, speakers=None):
        self.calls.append((self.labelled_, X, speakers))
        return np.full((len(X), 4), 0.25)


@pytest.mark.parametrize(("protocol", "folds"), [("speaker-out", 4), ("sentence-out", 3)])
def test_a_fold_labels_all_of_the_target_but_what_it_scores(protocol, folds, tables):
    *corpora, vectors = tables
    RecordingMethod.calls.clear()
    options = {"features": vectors, "protocols": protocol, "tasks": [("source", "target")]}
    results = crossemo.bench(corpora, methods=[RecordingMethod, "none"], **options).results
    assert len(RecordingMethod.calls) == folds
    for labelled, scored, speakers in RecordingMethod.calls:
        assert len(np.unique(np.vstack([labelled.X, scored]), axis=0)) == 96
        assert len(labelled.X) + len(scored) == 96
        assert (labelled.y == TARGET[1][cdist(labelled.X, TARGET[0]).argmin(axis=1)]).all()
        assert set(speakers).isdisjoint(labelled.speakers) == (protocol == "speaker-out")
    assert results["clips"].tolist() == [96, 96]
    assert results["used_target_labels"].tolist() == [True, False]
    assert results["speaker_dependent"][0] == (protocol == "sentence-out")


@pytest.mark.parametrize("name", ["mixture", "tradaboost", "kliep"])
@pytest.mark.slow
def test_a_speakers_own_labels_never_reach_their_predictions(name, tables):
    source, target, vectors = tables

    def compute_confidences():
        options = {"protocols": "speaker-out", "tasks": [("source", "target")]}
        actual = crossemo.bench(
            [source, target],
            features=vectors,
            methods=name,
            settings={} if name == "mixture" else {"scaling": "source"},
            **options,
        )
        return next(iter(actual.predictions.values())).set_index("speaker")["confidence"]

    original = compute_confidences()
    # The last speaker is scored last, so a fit that was carried over from a fold would show.
    wrong = np.r_[TARGET[1][:72], TARGET[1][72:][::-1]]
    copy_with_changes(target, "target.csv", lambda rows: rows.assign(emotion=wrong))
    after_relabelling = compute_confidences()
    pd.testing.assert_series_equal(original["04"], after_relabelling["04"])
    assert (original["01"] != after_relabelling["01"]).any()


def test_a_target_without_sentences_fails_only_its_own_cells(tables, tmp_path):
    *corpora, vectors = tables
    actual = crossemo.bench(
        corpora, features=vectors, methods="pooled", protocols="sentence-out", out=tmp_path / "out"
    )
    assert actual.results["status"].tolist() == ["ok", "failed"]
    assert "`sentence` column" in actual.results["error"][1]


def test_voter_with_an_unknown_stored_key_raises():
    method = make_configured_method("source-only").fit(*SOURCE[:2])
    method.voters_[0]["weight"] = method.voters_[0].pop("say")
    with pytest.raises(CrossemoError, match=r"voters_\[0\] has the unknown key 'weight'.*'say'"):
        make_configured_method("source-only").set_state(method.get_state())
