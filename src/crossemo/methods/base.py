"""The inputs of a method, and the interface of a fitted one."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from crossemo.core.errors import CrossemoError
from crossemo.core.types import Array
from crossemo.methods.state import StoredKeys, check_keys, collect_stored_keys, is_fitted_name

#: A list `step`, and each loss or score at those training steps by its name.
Curves = dict[str, list[float]]
#: The attribute that holds each diagnostic. The keys are written to `run.json`.
_DIAGNOSTIC_ATTRIBUTES = {
    "iterations": "iterations_",
    "gamma": "gamma_",
    "effective_sample_size": "effective_sample_size_",
    "code_spread": "code_spread_",
}


@dataclass(frozen=True)
class Target:
    """Unlabelled rows to adapt to. It has no field for labels, so none can leak.

    Attributes:
        X: Shape (rows, features).
        speakers: Speaker ids, shape (rows,), with the empty string where unknown.
    """

    X: Array
    speakers: Array | None = None


@dataclass(frozen=True)
class Labelled:
    """Target rows whose labels the user gave for training. They are not in `Target`.

    Attributes:
        X: Shape (rows, features).
        y: Class labels, shape (rows,).
        speakers: Speaker ids, shape (rows,), with the empty string where unknown.
    """

    X: Array
    y: Array
    speakers: Array | None = None


def validate_ids(ids: ArrayLike | None, row_count: int, name: str = "speakers") -> Array:
    """Convert speaker or corpus ids to strings.

    Args:
        ids: Shape (rows,). None or NaN is an unknown id, and None alone makes all unknown.
        row_count: The expected length.
        name: The parameter's name, for the error.

    Returns:
        Strings of shape (rows,), empty where unknown.

    Raises:
        CrossemoError: If `ids` has another shape.
    """
    if ids is None:
        return np.full(row_count, "")
    values = np.asarray(ids)
    if values.shape != (row_count,):
        raise CrossemoError(
            f"{name} must have one id for each of {row_count} rows, got shape {values.shape}."
        )
    if values.dtype.kind == "U":
        return values
    return np.array(["" if value is None or value != value else str(value) for value in values])


class Predictor:
    """The part of a method that applies its fitted state, and needs no scikit-learn.

    That state is in attributes that end in an underscore, each a plain array or a JSON value, so
    that it is stored without pickle. A built-in method declares a literal key for each. A user's
    method need not: its undeclared attributes are stored under their own names.

    A row's prediction depends only on that row, its speaker id and the state.
    """

    #: Whether each row of `X` is an array of shape (frames, bands), not a vector.
    takes_frames: ClassVar[bool] = False
    #: The required keys that this class adds to those of its base classes.
    stored_keys: ClassVar[StoredKeys] = {}
    #: Further keys that this class adds. A state has either all of them or none.
    optional_stored_keys: ClassVar[StoredKeys] = {}

    classes_: Array

    @property
    def is_builtin(self) -> bool:
        """Whether crossemo defines the method. A user's subclass of one is not built in."""
        return type(self).__module__.startswith("crossemo.methods.")

    def predict_proba(self, X: ArrayLike, speakers: ArrayLike | None = None) -> Array:
        """Compute class probabilities.

        Args:
            X: Target rows, shape (rows, features).
            speakers: Speaker ids, shape (rows,), with the empty string where unknown.

        Returns:
            Shape (rows, classes), in the order of `classes_`.

        Raises:
            CrossemoError: If `X` is not a finite matrix with the source's number of features.
        """
        raise NotImplementedError

    def predict(self, X: ArrayLike, speakers: ArrayLike | None = None) -> Array:
        """Return the most probable class of each row, shape (rows,). See `predict_proba`."""
        class_indices = self.predict_proba(X, speakers).argmax(axis=1)
        return self.classes_[class_indices]

    def set_device(self, device: str) -> bool:
        """Select the device for later calls, in place.

        Args:
            device: "cpu", "cuda" or "cuda:N".

        Returns:
            Whether the method supports devices. If not, nothing changes.
        """
        return False

    def get_curves(self) -> Curves:
        """Return the training curves that the reports draw, or an empty dict."""
        return dict(vars(self).get("curves_", {}))

    def get_diagnostics(self) -> dict[str, float]:
        """Return statistics of the fit, which `run` and `bench` write beside their results."""
        return {
            key: float(vars(self)[attribute])
            for key, attribute in _DIAGNOSTIC_ATTRIBUTES.items()
            if attribute in vars(self)
        }

    def get_state(self) -> dict[str, Any]:
        """Return the fitted state by stored key, as plain arrays and JSON values."""
        attributes, optional_groups = collect_stored_keys(type(self))
        for group in optional_groups:
            attributes |= group
        if not self.is_builtin:
            undeclared = [name for name in vars(self) if name not in attributes.values()]
            attributes |= {name: name for name in filter(is_fitted_name, undeclared)}
        return {key: vars(self)[name] for key, name in attributes.items() if name in vars(self)}

    def set_state(self, state: dict[str, Any]) -> Self:
        """Replace the fitted state, in place. Restore the settings first.

        Args:
            state: The result of `get_state`.

        Returns:
            This method.

        Raises:
            StoredKeyError: If `state`, or a mapping within it, has an unknown key or lacks a
                required one. The method is then unchanged.
        """
        attributes, optional_groups = collect_stored_keys(type(self))
        absent_attributes: list[str] = []
        for group in optional_groups:
            if any(key in state for key in group):
                attributes |= group
            else:
                absent_attributes += group.values()
        location = f"The state of {type(self).__name__}"
        check_keys(location, state, attributes, () if self.is_builtin else state)
        self._validate_state(state)
        for name in absent_attributes:
            vars(self).pop(name, None)
        for key in filter(is_fitted_name, state):
            setattr(self, attributes.get(key, key), state[key])
        return self

    def _validate_state(self, state: dict[str, Any]) -> None:
        """Check the keys of the mappings nested in `state`, whose own keys are valid."""
