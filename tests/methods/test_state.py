"""Stored keys: released states restore, and an unknown or missing key is an error."""

import io
import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from crossemo.methods.base import Target
from crossemo.methods.discriminant import AdaptedDiscriminant
from crossemo.methods.estimator import Method
from crossemo.methods.gaussian import Unadapted
from crossemo.methods.mixture import Mixture
from crossemo.methods.registry import METHODS, get_method_class, make_method
from crossemo.methods.state import StoredKeyError

MODEL_DIRECTORY = Path(__file__).parents[1] / "fixtures" / "format-1" / "models"
MODEL_NAMES = sorted(path.stem for path in MODEL_DIRECTORY.glob("*.crossemo"))
Y = np.arange(60) % 3
X = np.random.default_rng(0).normal(size=(60, 8)) + Y[:, None]


def read_stored_method(model_name):
    with zipfile.ZipFile(MODEL_DIRECTORY / f"{model_name}.crossemo") as archive:

        def decode_array(value):
            if "$array" not in value:
                return value
            return np.load(io.BytesIO(archive.read(value["$array"])))

        return json.loads(archive.read("model.json"), object_hook=decode_array)["method"]


def restore_method(stored):
    if METHODS[stored["name"]][0].startswith("neural."):
        pytest.importorskip("torch", reason="needs the 'deep' extra")
    method = get_method_class(stored["name"])()
    return method.restore_settings(stored["settings"]).set_state(stored["state"])


def iter_mappings(value):
    """Yield `value` and its nested mappings, except network weights and curves."""
    if isinstance(value, list):
        for item in value:
            yield from iter_mappings(item)
    elif isinstance(value, dict):
        yield value
        for key in value.keys() - {"weights_", "curves_"}:
            yield from iter_mappings(value[key])


@pytest.mark.parametrize("model_name", MODEL_NAMES)
def test_released_state_round_trips(model_name):
    stored = read_stored_method(model_name)
    method = restore_method(stored)
    np.testing.assert_equal(method.get_state(), stored["state"])
    assert method.get_settings() == stored["settings"]


@pytest.mark.parametrize("model_name", MODEL_NAMES)
def test_each_missing_or_unknown_key_is_named(model_name):
    stored = read_stored_method(model_name)
    for mapping in [stored["settings"], *iter_mappings(stored["state"])]:
        # `class_weights_` only describes a retraining, and no prediction reads it.
        for key in mapping.keys() - {"class_weights_"}:
            value = mapping.pop(key)
            with pytest.raises(StoredKeyError, match=re.escape(f"lacks the key '{key}'")):
                restore_method(stored)
            mapping[key] = value
        mapping["extra_"] = 1
        with pytest.raises(StoredKeyError, match="unknown key 'extra_'"):
            restore_method(stored)
        del mapping["extra_"]


def test_misspelt_trust_key_does_not_load_as_unadapted():
    state = read_stored_method("mixture")["state"]
    state["trusts_"] = state.pop("trust_")
    for method in Mixture(), AdaptedDiscriminant():
        with pytest.raises(StoredKeyError, match="key 'trusts_' and lacks the key 'trust_'"):
            method.set_state(state)
        assert not method.get_state()


def test_unknown_classifier_kind_is_named():
    stored = read_stored_method("pca")
    stored["state"]["classifier_"]["kind"] = "forest"
    with pytest.raises(StoredKeyError, match="classifier_ has the unknown kind 'forest'"):
        restore_method(stored)


@pytest.mark.parametrize("name", ["none", "mixture", "standardise"])
def test_source_state_replaces_earlier_adaptation(name):
    source = Unadapted().fit(X, Y)
    method = make_method(name).fit(X, Y, target=Target(X + 3))
    assert method.is_resumable
    method.set_state(source.get_state())
    np.testing.assert_allclose(method.predict_proba(X), source.predict_proba(X), atol=1e-6)


def test_user_method_stores_fitted_attributes_by_name():
    class Centroids(Method):
        def fit(self, X, y):
            self.classes_, self.centre_, self._cache = np.unique(y), X.mean(axis=0), None
            return self

    method = Centroids().fit(X, Y)
    assert not method.is_builtin
    assert not method.is_resumable
    assert list(method.get_state()) == ["classes_", "centre_"]
    np.testing.assert_array_equal(Centroids().set_state(method.get_state()).centre_, method.centre_)


def test_user_subclass_adds_its_attributes_to_inherited_keys():
    class Extended(Mixture):
        pass

    method = Extended().fit(X, Y, target=Target(X))
    method.extra_ = 3
    state = method.get_state()
    assert state.keys() == read_stored_method("mixture")["state"].keys() | {
        "holdout_uar_",
        "holdout_distance_",
        "extra_",
    }
    assert Extended().set_state(state).extra_ == 3
    del state["trust_"]
    with pytest.raises(StoredKeyError, match="lacks the key 'trust_'"):
        Extended().set_state(state)


def test_adapted_estimator_is_not_builtin():
    assert make_method("none").is_builtin
    assert not make_method(LogisticRegression).is_builtin
