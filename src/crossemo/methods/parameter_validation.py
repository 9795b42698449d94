"""Validation of a method's settings. Each error names the setting, its bound and its value."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from crossemo.core.errors import CrossemoError, make_choice_error


def is_number(value: object) -> bool:
    """Return whether `value` is a real number and not a bool."""
    return isinstance(value, Real) and not isinstance(value, bool)


def check_boolean(name: str, value: Any) -> bool:
    """Validate a boolean setting.

    Args:
        name: The setting's name.
        value: The value received.

    Returns:
        `value`.

    Raises:
        CrossemoError: If `value` is not a bool.
    """
    if not isinstance(value, bool):
        raise CrossemoError(f"{name} must be true or false, got {value!r}.")
    return value


def check_range(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    """Validate a setting that lies in a closed interval.

    Args:
        name: The setting's name.
        value: The value received.
        low: The minimum.
        high: The maximum.

    Returns:
        `value` as a float.

    Raises:
        CrossemoError: If `value` is not a finite number from `low` to `high`.
    """
    if not (is_number(value) and math.isfinite(value) and low <= value <= high):
        limits = (("at least", low), ("at most", high))
        bounds = " and ".join(f"{side} {bound:g}" for side, bound in limits if math.isfinite(bound))
        raise CrossemoError(f"{name} must be {bounds or 'a number'}, got {value!r}.")
    return float(value)


def check_positive(name: str, value: Any) -> float:
    """Validate a positive setting.

    Args:
        name: The setting's name.
        value: The value received.

    Returns:
        `value` as a float.

    Raises:
        CrossemoError: If `value` is not a finite number above 0.
    """
    if not (is_number(value) and 0 < value < math.inf):
        raise CrossemoError(f"{name} must be above 0, got {value!r}.")
    return float(value)


def check_integer(name: str, value: Any, low: int = 1) -> int:
    """Validate an integer setting.

    Args:
        name: The setting's name.
        value: The value received.
        low: The minimum.

    Returns:
        `value` as an int.

    Raises:
        CrossemoError: If `value` is not an integer of at least `low`.
    """
    if not (is_number(value) and isinstance(value, Integral) and int(value) >= low):
        raise CrossemoError(f"{name} must be a whole number of at least {low}, got {value!r}.")
    return int(value)


def make_random_generator(random_state: Any) -> np.random.Generator:
    """Create a method's random generator.

    Args:
        random_state: The seed. None is treated as 0.

    Returns:
        A new generator.

    Raises:
        CrossemoError: If `random_state` is not a non-negative integer.
    """
    return np.random.default_rng(check_integer("random_state", random_state or 0, 0))


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    """Validate a setting that names one of several options.

    Args:
        name: The setting's name.
        value: The value received.
        choices: The valid names.

    Returns:
        `value`.

    Raises:
        CrossemoError: If `value` is not in `choices`.
    """
    if not isinstance(value, str) or value not in choices:
        raise make_choice_error(name, str(value), choices)
    return value


def check_bounded_integer(
    name: str, value: Any, default: int, maximum: int, maximum_description: str
) -> int:
    """Validate a count whose upper bound depends on the data.

    Args:
        name: The setting's name.
        value: The value received, or None for the default.
        default: The default, which is lowered to `maximum` if necessary.
        maximum: The upper bound.
        maximum_description: What the bound is, such as "the rows' rank".

    Returns:
        A count from 1 to `maximum`.

    Raises:
        CrossemoError: If `maximum` is below 1, or `value` is not an integer from 1 to `maximum`.
    """
    if maximum < 1:
        raise CrossemoError(
            f"{name} can be at most {maximum_description}, which is 0. Give more distinct rows."
        )
    if value is None:
        return min(default, maximum)
    if check_integer(name, value) > maximum:
        raise CrossemoError(
            f"{name} must be at most {maximum}, which is {maximum_description}, got {value}."
        )
    return int(value)
