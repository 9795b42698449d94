"""The classifiers that follow a projection or take instance weights.

A fitted classifier's state is a dict of plain arrays and JSON values, which a model file stores.
The exception is a user's own estimator, which works but cannot be saved.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import pairwise_distances_argmin
from sklearn.svm import LinearSVC
from sklearn.utils.validation import has_fit_parameter

from crossemo.core.errors import CrossemoError
from crossemo.core.types import Array
from crossemo.methods import trees
from crossemo.methods.cross_validation import fit_logit_scale, iter_holdout_masks
from crossemo.methods.parameter_validation import check_choice
from crossemo.methods.state import StoredKeyError, check_keys

type ClassifierState = dict[str, Any]
CLASSIFIER_NAMES = "svm", "logistic", "nearest", "xgboost"
#: The values of C that are searched, for rows whose mean squared length is 1.
C_GRID = 0.1, 1.0, 10.0, 100.0
_DEFAULT_C = 10.0
#: The stored keys of each kind of state, besides `kind`.
_STATE_KEYS = {
    "linear": ("slopes", "bias", "C"),
    "nearest": ("rows", "labels"),
    "xgboost": ("model",),
    "own": ("estimator",),
}


def validate_classifier_state(location: str, state: Any) -> None:
    """Check the keys of a stored classifier.

    Args:
        location: What the message calls the state, such as "classifier_".
        state: The stored value.

    Raises:
        StoredKeyError: If its kind or a key is unknown, or a key is missing.
    """
    check_keys(location, state, ("kind",), optional=state)
    if (kind := state["kind"]) not in _STATE_KEYS:
        raise StoredKeyError(f"{location} has the unknown kind {kind!r}.")
    check_keys(location, state, ("kind", *_STATE_KEYS[kind]))


def supports_sample_weights(classifier: Any) -> bool:
    """Test whether a classifier takes sample weights.

    Args:
        classifier: A name from `CLASSIFIER_NAMES`, or a scikit-learn estimator.

    Returns:
        Whether `fit_classifier` uses `weights` with it.

    Raises:
        CrossemoError: If `classifier` is neither.
    """
    if hasattr(classifier, "fit"):
        return bool(has_fit_parameter(classifier, "sample_weight"))
    return check_choice("classifier", classifier, CLASSIFIER_NAMES) != "nearest"


def fit_classifier(
    classifier: Any,
    Z: Array,
    labels: Array,
    weights: Array | None = None,
    speakers: Array | None = None,
) -> ClassifierState:
    """Fit a classifier.

    Args:
        classifier: A name from `CLASSIFIER_NAMES`, or a scikit-learn estimator, which is cloned.
        Z: Shape (rows, features).
        labels: Class indices, shape (rows,). No class may be empty.
        weights: Sample weights, shape (rows,), which are used if the classifier takes them.
        speakers: Speaker ids, shape (rows,). If given, an SVM's C is searched and its logits are
            calibrated on held-out speakers.

    Returns:
        The state for `predict_probabilities`.

    Raises:
        CrossemoError: If `classifier` is unknown or its library is not installed.
    """
    weight_arguments = {"sample_weight": weights} if supports_sample_weights(classifier) else {}
    if hasattr(classifier, "fit"):
        return {"kind": "own", "estimator": clone(classifier).fit(Z, labels, **weight_arguments)}
    if classifier == "nearest":
        return {"kind": "nearest", "rows": Z, "labels": labels}
    weights = np.ones(len(Z)) if weights is None else weights
    if classifier == "xgboost":
        return make_refit_function(classifier, Z, labels)(weights)[0]
    c_value, logit_scale = _DEFAULT_C, 1.0
    if classifier == "svm" and speakers is not None:
        c_value, logit_scale = _search_c(Z, labels, weights, speakers)
    coefficients, bias = _fit_linear(classifier, Z, labels, weights, c_value)
    return {
        "kind": "linear",
        "slopes": logit_scale * coefficients,
        "bias": logit_scale * bias,
        "C": c_value,
    }


def make_refit_function(
    classifier: Any, Z: Array, labels: Array
) -> Callable[[Array], tuple[ClassifierState, Array]]:
    """Prepare to fit one classifier to the same rows with several sets of sample weights.

    Args:
        classifier: A name from `CLASSIFIER_NAMES`, or a scikit-learn estimator.
        Z: Shape (rows, features).
        labels: Class indices, shape (rows,).

    Returns:
        A function from sample weights of shape (rows,) to the classifier's state and its
        probabilities for `Z`, shape (rows, classes).
    """
    train_booster = trees.make_booster_trainer(Z, labels) if classifier == "xgboost" else None

    def refit(weights: Array) -> tuple[ClassifierState, Array]:
        if train_booster is None:
            state = fit_classifier(classifier, Z, labels, weights)
            return state, predict_probabilities(state, Z)
        model, probabilities = train_booster(weights)
        return {"kind": "xgboost", "model": model}, probabilities

    return refit


def predict_probabilities(state: ClassifierState, Z: Array) -> Array:
    """Predict with a fitted classifier.

    Args:
        state: The result of `fit_classifier`.
        Z: Shape (rows, features).

    Returns:
        Shape (rows, classes). The rows are one-hot if the classifier gives only labels.
    """
    if state["kind"] == "linear":
        return softmax(Z @ state["slopes"] + state["bias"], axis=1)
    if state["kind"] == "nearest":
        labels = state["labels"]
        return np.eye(labels.max() + 1)[labels[pairwise_distances_argmin(Z, state["rows"])]]
    if state["kind"] == "xgboost":
        return trees.predict_booster(state["model"], Z)
    estimator = state["estimator"]
    if hasattr(estimator, "predict_proba"):
        return np.asarray(estimator.predict_proba(Z), float)
    return np.eye(len(estimator.classes_))[estimator.predict(Z)]


def require_sample_weights(classifier: Any, purpose: str) -> None:
    """Check that a classifier takes sample weights.

    Args:
        classifier: A name from `CLASSIFIER_NAMES`, or a scikit-learn estimator.
        purpose: What needs the weights, as the subject of the message.

    Raises:
        CrossemoError: If it does not.
    """
    if not supports_sample_weights(classifier):
        raise CrossemoError(
            f"{purpose} needs a classifier that takes sample weights, such as svm or logistic, "
            f"got {classifier!r}."
        )


def _fit_linear(
    name: str, Z: Array, labels: Array, weights: Array, c_value: float
) -> tuple[Array, Array]:
    """Return the coefficients, shape (features, classes), and the biases, shape (classes,)."""
    centre, scale = Z.mean(axis=0), float(np.sqrt(Z.var(axis=0).sum())) or 1.0
    model = (
        LinearSVC(C=c_value, dual=False, tol=1e-3)
        if name == "svm"
        else LogisticRegression(C=c_value, max_iter=1000)
    )
    model.fit((Z - centre) / scale, labels, sample_weight=weights)
    coefficients = model.coef_.T / scale
    bias = model.intercept_ - centre @ coefficients
    if len(bias) == 1:
        return np.hstack([-coefficients, coefficients]) / 2, np.hstack([-bias, bias]) / 2
    return coefficients, bias


def _search_c(Z: Array, labels: Array, weights: Array, speakers: Array) -> tuple[float, float]:
    """Return the C with the best held-out weighted accuracy, and the factor that calibrates it."""
    masks = list(iter_holdout_masks(labels, Z, speakers))
    if not masks:
        return _DEFAULT_C, 1.0

    def compute_holdout_logits(c_value: float, holdout_mask: Array) -> Array:
        coefficients, bias = _fit_linear(
            "svm", Z[~holdout_mask], labels[~holdout_mask], weights[~holdout_mask], c_value
        )
        return Z[holdout_mask] @ coefficients + bias

    rows = np.concatenate([np.flatnonzero(holdout_mask) for holdout_mask in masks])
    logits_by_c = {
        c_value: np.vstack(
            [compute_holdout_logits(c_value, holdout_mask) for holdout_mask in masks]
        )
        for c_value in C_GRID
    }
    best_c = max(
        logits_by_c,
        key=lambda c_value: weights[rows] @ (logits_by_c[c_value].argmax(1) == labels[rows]),
    )
    return best_c, fit_logit_scale(logits_by_c[best_c], labels[rows])
