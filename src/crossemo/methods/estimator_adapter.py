"""An adapter that gives any scikit-learn style classifier the interface of a `Method`."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from crossemo.core.errors import CrossemoError
from crossemo.core.types import Array
from crossemo.methods.base import Target
from crossemo.methods.estimator import Method


class EstimatorAdapter(Method):
    """Passes `estimator` only those of `speakers`, `corpora` and `target` that it takes.

    A classifier with no `predict_proba` gets one-hot probabilities.
    """

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    @property
    def is_builtin(self) -> bool:
        """False, since the classifier is the user's."""
        return False

    @property
    def uses_target(self) -> bool:  # type: ignore[override]
        """Whether the classifier is given the target's rows."""
        return bool(_select_accepted_arguments(self.estimator.fit, target=None))

    @property
    def uses_speakers(self) -> bool:  # type: ignore[override]
        """Whether the classifier is given the target's speaker ids."""
        declared = getattr(self.estimator, "uses_speakers", None)
        receives_speakers = self.uses_target or bool(
            _select_accepted_arguments(self.estimator.predict, speakers=None)
        )
        return receives_speakers if declared is None else bool(declared)

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        speakers: ArrayLike | None = None,
        corpora: ArrayLike | None = None,
        target: Target | None = None,
    ) -> Self:
        """Fit a clone of the classifier, after `check_nested_estimators`."""
        check_nested_estimators(self.estimator)
        self.estimator_ = clone(self.estimator, safe=False)
        fit_arguments = _select_accepted_arguments(
            self.estimator_.fit, speakers=speakers, corpora=corpora, target=target
        )
        self.estimator_.fit(X, y, **fit_arguments)
        self.classes_ = np.asarray(getattr(self.estimator_, "classes_", np.unique(np.asarray(y))))
        return self

    def predict_proba(self, X: ArrayLike, speakers: ArrayLike | None = None) -> Array:
        """Return the classifier's probabilities, or ones and zeros."""
        has_probabilities = hasattr(self.estimator_, "predict_proba")
        predict = self.estimator_.predict_proba if has_probabilities else self.estimator_.predict
        output = np.asarray(predict(X, **_select_accepted_arguments(predict, speakers=speakers)))
        return output if has_probabilities else np.equal.outer(output, self.classes_).astype(float)

    def get_settings(self) -> dict[str, Any]:
        """Return the classifier's own parameters."""
        if hasattr(self.estimator, "get_params"):
            return dict(self.estimator.get_params())
        return dict(vars(self.estimator))

    def set_settings(self, settings: dict[str, Any]) -> Self:
        """Change the classifier's own parameters."""
        if hasattr(self.estimator, "set_params"):
            self.estimator.set_params(**settings)
        else:
            vars(self.estimator).update(settings)
        return self

    def get_state(self) -> dict[str, Any]:
        """Raise `CrossemoError`, since another library's state is not plain data."""
        raise CrossemoError(f"{type(self.estimator).__name__} cannot be saved in a model file.")


def check_nested_estimators(estimator: Any) -> None:
    """Check that no estimator inside `estimator` needs a `target` that it would not receive.

    A `Pipeline` or `GridSearchCV` does not pass `target` on. Routing it would be wrong too, since
    `target.X` would bypass the preceding steps.

    Args:
        estimator: A scikit-learn style classifier.

    Raises:
        CrossemoError: If its `fit` takes no `target`, and a step or a search candidate uses one.
    """
    if _select_accepted_arguments(estimator.fit, target=None):
        return
    for nested in _iter_unfitted_estimators(estimator):
        takes_target = "target" in inspect.signature(nested.fit).parameters
        if takes_target and getattr(nested, "uses_target", True):
            outer_name, nested_name = type(estimator).__name__, type(nested).__name__
            raise CrossemoError(
                f"{outer_name} does not pass target to the {nested_name} inside it, which would "
                f"stay unadapted. Use {nested_name} directly, or write a class whose fit takes "
                "target and applies the same preprocessing to target.X."
            )


def _iter_unfitted_estimators(value: Any) -> Iterator[Any]:
    """Yield the estimators in `value`, recursing into parameters and containers."""
    if isinstance(value, type | FrozenEstimator):
        return
    if callable(getattr(value, "fit", None)):
        yield value
        value = value.get_params(deep=False) if hasattr(value, "get_params") else None
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _iter_unfitted_estimators(item)


def _select_accepted_arguments(function: Callable[..., Any], **arguments: Any) -> dict[str, Any]:
    parameters = inspect.signature(function).parameters
    # scikit-learn's pipelines and searches take any keyword, but only to route it.
    takes_any_keyword = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    if takes_any_keyword and not function.__module__.startswith("sklearn."):
        return arguments
    return {name: value for name, value in arguments.items() if name in parameters}
