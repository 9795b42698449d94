"""scikit-learn estimators as methods."""

import numpy as np
import pytest
from factories import make_clusters
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from crossemo import CrossemoError, Target, make_method
from crossemo.methods.gaussian import Unadapted
from crossemo.methods.mixture import Mixture
from crossemo.methods.registry import configure_method

X, Y, SPEAKERS = make_clusters(0)
TARGET_X, TARGET_Y, _ = make_clusters(1, shift=0.8)


def test_pipeline_is_configured_and_fitted():
    pipeline = make_method(make_pipeline(StandardScaler(), LogisticRegression()))
    method = configure_method(pipeline, {"logisticregression__C": 0.1}, seed=7)
    assert method.get_settings()["logisticregression__random_state"] == 7
    assert not method.uses_target
    method.fit(X, Y, speakers=SPEAKERS, target=Target(TARGET_X))
    assert np.mean(method.predict(X) == Y) > 0.9


def test_classifier_without_probabilities_keeps_its_labels():
    method = make_method("sklearn.svm:LinearSVC").fit(X, Y)
    np.testing.assert_array_equal(method.predict(TARGET_X), LinearSVC().fit(X, Y).predict(TARGET_X))


@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(StandardScaler(), Mixture()),
        GridSearchCV(Mixture(), {"shrinkage": [0.3, 0.7]}),
        GridSearchCV(make_pipeline(StandardScaler(), Mixture()), {}),
        GridSearchCV(Pipeline([("step", LinearSVC())]), [{"step": [LinearSVC(), Mixture()]}]),
    ],
    ids=["pipeline", "search", "pipeline in search", "search candidate"],
)
def test_nested_adaptive_method_raises(estimator):
    message = f"{type(estimator).__name__} does not pass target to the Mixture inside it"
    with pytest.raises(CrossemoError, match=message):
        make_method(estimator)


def test_adaptive_method_nested_by_setting_raises_in_fit():
    pipeline = make_method(Pipeline([("step", Unadapted())]))
    method = configure_method(pipeline, {"step": Mixture()}, seed=0)
    with pytest.raises(CrossemoError, match="does not pass target to the Mixture"):
        method.fit(X, Y, target=Target(TARGET_X))


def test_nested_method_that_needs_no_target_is_accepted():
    adapted = Mixture().fit(X, Y, target=Target(TARGET_X))
    for step, expected in (Unadapted(), Unadapted().fit(X, Y)), (FrozenEstimator(adapted), adapted):
        method = make_method(make_pipeline(step)).fit(X, Y, target=Target(TARGET_X))
        np.testing.assert_allclose(method.predict_proba(TARGET_X), expected.predict_proba(TARGET_X))


def test_wrapper_that_takes_target_receives_it():
    class Wrapper:
        def fit(self, X, y, target):
            self.inner = Mixture().fit(X, y, target=target)

        def predict(self, X):
            return self.inner.predict(X)

    method = make_method(Wrapper).fit(X, Y, target=Target(TARGET_X))
    assert method.score(TARGET_X, TARGET_Y) > Unadapted().fit(X, Y).score(TARGET_X, TARGET_Y)
