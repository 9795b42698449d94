"""What every method that needs both domains' rows does with shifts, odd data and settings."""

import numpy as np
import pytest
from factories import make_clusters, write_vector_corpora
from sklearn.ensemble import RandomForestClassifier

import crossemo
from crossemo import CrossemoError, Labelled, Target, make_method
from crossemo.methods import classifiers
from crossemo.methods.cross_validation import iter_holdout_masks
from crossemo.methods.registry import METHODS

METHOD_NAMES = [
    name
    for name, (class_path, _) in METHODS.items()
    if class_path.startswith(("subspace", "cao2022"))
]
SOURCE, TARGET = make_clusters(0), make_clusters(1, shift=0.1)


def fit_method(name, source=SOURCE, target=TARGET, **settings):
    return make_method(name).set_settings(settings).fit(*source[:2], target=Target(target[0]))


def make_offset_shift(rng, y):
    """A strong feature is offset in the target, and a weaker one is not."""
    source, target = rng.normal(size=(2, len(y), 6)) * 0.3
    for rows in source, target:
        rows[:, :3] += y[:, None] * [0.5, 0.5, 0.5]
        rows[:, 3] += y * 2
    target[:, 3] += 4
    return source, target


def make_conditional_shift(rng, y):
    """One feature keeps its marginal distribution, but its class conditionals are swapped."""
    source, target = rng.normal(size=(2, len(y), 6)) * 0.5
    for rows, sign in (source, 1), (target, -1):
        rows[:, :5] += y[:, None] * 0.7
        rows[:, 5] += sign * y
    return source, target


def make_rotation_shift(rng, y):
    """The axis that carries the classes is rotated by 70 degrees."""
    source, target = rng.normal(size=(2, len(y), 8)) * 0.5
    first, second = np.ones(8), np.tile([1, -1], 4)
    source += 0.6 * np.outer(y, first)
    target += 0.6 * np.outer(y, np.cos(1.22) * first + np.sin(1.22) * second)
    return source, target


@pytest.mark.parametrize(
    ("name", "shift", "common", "adapted", "unadapted"),
    [
        ("tca", make_offset_shift, {"dimensions": 1, "kernel": "primal"}, {}, {"penalty": 1e9}),
        ("tjm", make_offset_shift, {"dimensions": 1}, {}, {"penalty": 1e12}),
        ("jda", make_conditional_shift, {"dimensions": 2, "penalty": 0.1}, {}, {"rounds": 1}),
        (
            "bda",
            make_conditional_shift,
            {"dimensions": 2, "penalty": 0.1},
            {"balance": 0.9},
            {"balance": 0},
        ),
        ("jdar", make_offset_shift, {}, {}, {"alignment": 0}),
        ("meda", make_offset_shift, {"smoothness": 0}, {}, {"alignment": 0}),
        ("tsdsl", make_offset_shift, {"dimensions": 1}, {"smoothness": 1}, {"smoothness": 0}),
        ("entropy", make_offset_shift, {"dimensions": 2}, {}, {"rounds": 0}),
        ("hessian-entropy", make_offset_shift, {"outliers": None}, {}, {"rounds": 0}),
        ("sa", make_rotation_shift, {"dimensions": 1}, {}, None),
        ("gfk", make_rotation_shift, {"dimensions": 1}, {}, None),
    ],
)
def test_adapting_beats_not_adapting_on_its_own_kind_of_shift(
    name, shift, common, adapted, unadapted
):
    y = np.tile([-1, 1], 100)
    source, target = shift(np.random.default_rng(0), y)

    def compute_accuracy(settings, adaptation_rows):
        method = fit_method(
            name, (source, y), (adaptation_rows,), scaling="source", **common, **settings
        )
        return np.mean(method.predict(target) == y)

    unadapted_accuracy = (
        compute_accuracy({}, source) if unadapted is None else compute_accuracy(unadapted, target)
    )
    assert compute_accuracy(adapted, target) > max(0.9, unadapted_accuracy + 0.02)


@pytest.mark.parametrize("name", METHOD_NAMES)
def test_predictions_are_invariant_to_row_order(name):
    permutation = np.random.default_rng(0).permutation(96)
    repeated = fit_method(
        name, [part[permutation] for part in SOURCE], [TARGET[0][permutation[::-1]]]
    )
    expected = fit_method(name).predict_proba(TARGET[0])
    np.testing.assert_allclose(repeated.predict_proba(TARGET[0]), expected, atol=1e-9)


@pytest.mark.parametrize("name", METHOD_NAMES)
def test_more_features_than_rows_with_constant_columns_and_repeated_rows(name):
    source, target = (make_clusters(n, speakers=2, each=4, width=200, noise=0.3) for n in (0, 1))
    source[0][:, 0], target[0][:, :2], target[0][1] = 7, 7, target[0][0]
    assert np.mean(fit_method(name, source, target).predict(target[0]) == target[1]) > 0.7


@pytest.mark.parametrize("name", ["jda", "bda", "meda", "jdar"])
def test_class_absent_from_pseudo_labels_keeps_accuracy(name):
    target = make_clusters(1, classes=("anger", "sadness"), noise=0.2)
    method = fit_method(name, make_clusters(0, noise=0.2), target, scaling="source")
    y_pred = method.predict(target[0])
    assert len(set(y_pred)) < 4
    assert np.mean(y_pred == target[1]) > 0.9


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("pca", {"dimensions": 13}, "at most 12, which is the rows' rank"),
        ("lda", {"dimensions": 4}, "at most 3, which is one less than the classes"),
        ("sa", {"dimensions": 12}, "at most 11, which is one less than the features"),
        ("gfk", {"dimensions": 7}, "at most 6, which is half of the features"),
        ("tjm", {"dimensions": 13}, "at most 12, which is the rank"),
        ("tjm", {"kernel": "primal"}, "Choose from: rbf, linear"),
        ("tca", {"penalty": 0}, "penalty must be above 0"),
        ("tca", {"dimensions": 2.5}, "whole number"),
        ("bda", {"balance": 2}, "at least 0 and at most 1"),
        ("hessian", {"tangents": 169}, "= 14,535, got 6"),
        ("hessian", {"neighbours": 97}, "at most a corpus's 96 rows"),
        ("hessian", {"basis": "separate", "dimensions": 96}, "at most 95"),
        ("entropy", {"retrain": True, "classifier": "nearest"}, "takes sample weights"),
        ("ksr", {"classifier": "svn"}, "Did you mean 'svm'"),
        ("jdar", {"block_weights": [[5, 1]]}, "add up to the 12 features"),
        ("meda", {"block_weights": "heavy"}, "add up to the 12 features"),
    ],
)
def test_invalid_setting_raises_with_bound(name, settings, message):
    with pytest.raises(CrossemoError, match=message):
        fit_method(name, **settings)


@pytest.mark.parametrize("name", METHOD_NAMES)
def test_single_row_target_fits_or_raises_with_bound(name):
    try:
        probabilities = fit_method(name, target=[TARGET[0][:1]]).predict_proba(TARGET[0][:1])
    except CrossemoError as error:
        assert "at most" in str(error)
    else:
        assert probabilities.sum() == pytest.approx(1)


def test_each_source_corpus_and_the_target_are_standardised_alone():
    other = make_clusters(2)
    X, y = np.vstack([SOURCE[0], other[0]]), np.r_[SOURCE[1], other[1]]
    corpora = np.repeat(["a", "b"], 96)

    def fit_and_embed(X, target):
        return make_method("pca").fit(X, y, corpora=corpora, target=Target(target)).embed(target)

    shifted_X = np.vstack([SOURCE[0], 3 * other[0] + 50])
    np.testing.assert_allclose(
        fit_and_embed(shifted_X, 9 + 2 * TARGET[0]), fit_and_embed(X, TARGET[0]), atol=1e-8
    )


def test_block_weights_are_applied_after_standardising():
    method = fit_method("pca", block_weights=[[4, 0.3], [8, 0.05]], dimensions=12)
    deviations = (method.embed(TARGET[0]) @ method.map_["axes"].T).std(axis=0)
    np.testing.assert_allclose(deviations / deviations[-1], [6] * 4 + [1] * 8)


def test_the_svm_searches_its_cost_on_held_out_source_speakers():
    rng = np.random.default_rng(0)
    labels, speakers = np.arange(200) % 2, np.repeat(list("abcd"), 50)
    # The class shows only in the small difference of two columns, which needs a high cost.
    rows = rng.normal(size=(200, 1)) + 0.02 * np.outer(labels, [1, -1])
    classifier_state = classifiers.fit_classifier("svm", rows, labels, speakers=speakers)
    assert classifier_state["C"] == max(classifiers.C_GRID)
    for holdout_mask in iter_holdout_masks(labels, rows, speakers):
        assert not set(speakers[holdout_mask]) & set(speakers[~holdout_mask])


def test_any_scikit_learn_classifier_can_follow_a_projection():
    method = fit_method("jda", classifier=RandomForestClassifier(20, random_state=0))
    assert np.mean(method.predict(TARGET[0]) == TARGET[1]) > 0.9


def test_labelled_rows_are_refused_where_they_would_be_ignored():
    with pytest.raises(CrossemoError, match="cannot use labelled"):
        make_method("tca").fit(*SOURCE[:2], labelled=Labelled(*TARGET))
    with pytest.raises(CrossemoError, match="labelled rows 'fear'"):
        make_method("entropy").fit(*SOURCE[:2], labelled=Labelled(TARGET[0], ["fear"] * 96))


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *((name, {}) for name in METHOD_NAMES),
        ("hessian", {"basis": "joint", "dimensions": 5}),
        ("tca", {"landmarks": 20, "classifier": "nearest"}),
    ],
)
@pytest.mark.slow
def test_saved_model_reproduces_run_predictions(name, settings, tmp_path):
    (source, target), vectors = write_vector_corpora(tmp_path, source=SOURCE, target=TARGET)
    out = tmp_path / "out"
    run = crossemo.run(
        target, source=source, features=vectors, method=name, settings=settings, out=out
    )
    repeated = crossemo.predict(target, model=out / "model.crossemo", features=vectors)
    np.testing.assert_allclose(repeated["confidence"], run.predictions["confidence"], atol=1e-6)


@pytest.mark.parametrize("key", ["axes", "anchors", "gamma"])
def test_kernel_map_without_a_stored_key_raises(key):
    method = fit_method("tca")
    del method.map_[key]
    with pytest.raises(CrossemoError, match=f"map_ lacks the key '{key}'"):
        make_method("tca").set_state(method.get_state())
