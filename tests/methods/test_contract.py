"""The contract that every registered method keeps."""

import inspect
import json

import numpy as np
import pytest
from factories import CLASSES, make_clusters, make_fast_method, make_frames
from sklearn.base import clone

from crossemo import Labelled, Target
from crossemo.methods.registry import METHODS, configure_method, get_method_name
from crossemo.methods.state import StoredKeyError, is_fitted_name

SLOW_METHODS = {"addog", "afsr"}
pytestmark = pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=pytest.mark.slow) if name in SLOW_METHODS else name
        for name in METHODS
    ],
)
SOURCE, TARGET = make_clusters(0, width=40, noise=1), make_clusters(1, shift=0.1, width=40, noise=1)


def fit_method(name, source=SOURCE, target=TARGET):
    method = configure_method(make_fast_method(name), {}, seed=0)
    fit_arguments = {}
    if method.takes_labelled:
        X, y, speakers = make_clusters(2, shift=0.1, speakers=1, width=40, noise=1)
        fit_arguments["labelled"] = Labelled(
            X[:, : source[0].shape[1]], y, np.char.add("l", speakers)
        )
    target_speakers = np.char.add("t", target[2])
    target_rows = Target(make_inputs(method, target[0]), target_speakers)
    return method.fit(
        make_inputs(method, source[0]),
        source[1],
        speakers=source[2],
        target=target_rows,
        **fit_arguments,
    )


def make_inputs(method, X):
    return make_frames(X) if method.takes_frames else X


def predict_target(method, rows=slice(None)):
    return method.predict_proba(
        make_inputs(method, TARGET[0][rows]), np.char.add("t", TARGET[2])[rows]
    )


def test_the_constructor_only_stores_json_values(name):
    method = make_fast_method(name)
    assert get_method_name(method) == name
    assert vars(method) == method.get_params(deep=False) == clone(method).get_params(deep=False)
    assert json.loads(json.dumps(method.get_settings())) == method.get_settings()
    assert {"speakers", "corpora", "target"} <= set(inspect.signature(method.fit).parameters)


def test_fit_gives_accurate_normalised_probabilities(name):
    method = fit_method(name)
    probabilities = predict_target(method)
    assert method.classes_.tolist() == list(CLASSES)
    assert (probabilities >= 0).all()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-6)
    assert np.mean(method.classes_[probabilities.argmax(axis=1)] == TARGET[1]) > 0.8


def test_predict_generalises_to_unseen_rows_and_speakers(name):
    X, y, speakers = make_clusters(5, shift=0.1, width=40, noise=1)
    method = fit_method(name)
    X = make_inputs(method, X)
    assert np.mean(method.predict(X, np.char.add("new", speakers)) == y) > 0.75
    np.testing.assert_array_equal(
        method.predict(X), method.predict(X, np.char.add("new", speakers))
    )


def test_prediction_is_independent_of_other_rows(name):
    method = fit_method(name)
    single_row_probabilities = np.vstack(
        [predict_target(method, [row]) for row in range(0, 96, 12)]
    )
    np.testing.assert_allclose(single_row_probabilities, predict_target(method)[::12], atol=1e-5)


def test_fit_is_deterministic_and_does_not_modify_input(name):
    source, target = ([part.copy() for part in parts] for parts in (SOURCE, TARGET))
    np.testing.assert_array_equal(
        predict_target(fit_method(name, source, target)), predict_target(fit_method(name))
    )
    np.testing.assert_array_equal(source[0], SOURCE[0])
    np.testing.assert_array_equal(target[0], TARGET[0])


def test_the_state_is_plain_data_and_restores_the_method(name):
    def assert_plain_array(value):
        assert isinstance(value, np.ndarray | np.generic)
        assert not value.dtype.hasobject

    method = fit_method(name)
    json.dumps(method.get_state(), default=assert_plain_array)
    restored = clone(method).set_state(method.get_state())
    np.testing.assert_array_equal(predict_target(restored), predict_target(method))


def test_fit_accepts_constant_columns_and_more_features_than_rows(name):
    source, target = (make_clusters(n, speakers=2, each=4, width=40) for n in (0, 1))
    source[0][:, 0], target[0][:, :2] = 7, 7
    method = fit_method(name, source, target)
    assert np.isfinite(method.predict_proba(make_inputs(method, target[0]))).all()


def test_every_fitted_attribute_has_a_stored_key(name):
    method = fit_method(name)
    restored = clone(method).set_state(method.get_state())
    assert method.is_builtin
    assert set(filter(is_fitted_name, vars(restored))) == set(filter(is_fitted_name, vars(method)))


def test_only_resumable_methods_accept_source_state(name):
    method, state = make_fast_method(name), fit_method("none").get_state()
    if method.is_resumable:
        assert method.set_state(state).classes_.tolist() == list(CLASSES)
        assert hasattr(method, "adapt") or not method.uses_target
    else:
        with pytest.raises(StoredKeyError, match="lacks the key"):
            method.set_state(state)
