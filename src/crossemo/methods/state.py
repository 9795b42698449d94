"""The literal keys under which a fitted method is stored, and their validation."""

from collections.abc import Collection, Mapping
from typing import Any

from crossemo.core.errors import CrossemoError

#: The attribute that each stored key holds. An attribute may be renamed; a released key may not.
type StoredKeys = Mapping[str, str]


class StoredKeyError(CrossemoError):
    """A method's stored state or settings have an unknown key, or lack a required one."""


def check_keys(
    location: str, stored: Any, required: Collection[str], optional: Collection[str] = ()
) -> None:
    """Check that a stored mapping has all required keys and no undeclared key.

    Args:
        location: What the message calls the mapping, such as "map_".
        stored: The mapping.
        required: The keys that it must have.
        optional: The further keys that it may have.

    Raises:
        StoredKeyError: If `stored` is not such a mapping. The message names each offending key.
    """
    if not isinstance(stored, Mapping):
        raise StoredKeyError(f"{location} must be a mapping, got {type(stored).__name__}.")
    problems = [
        f"has the unknown key {key!r}"
        for key in stored
        if key not in required and key not in optional
    ]
    problems += [f"lacks the key {key!r}" for key in required if key not in stored]
    if problems:
        raise StoredKeyError(f"{location} {' and '.join(problems)}.")


def collect_stored_keys(cls: type) -> tuple[dict[str, str], list[StoredKeys]]:
    """Merge the key declarations of a method's class and its base classes.

    Args:
        cls: A subclass of `Predictor`.

    Returns:
        The required keys, and each class's group of optional keys.
    """
    namespaces = [vars(base) for base in reversed(cls.__mro__)]
    required = {
        key: attribute
        for namespace in namespaces
        for key, attribute in namespace.get("stored_keys", {}).items()
    }
    optional_groups = [namespace.get("optional_stored_keys") for namespace in namespaces]
    return required, [group for group in optional_groups if group]


def is_fitted_name(name: str) -> bool:
    """Return whether `name` follows scikit-learn's convention for fitted attributes."""
    return name.endswith("_") and not name.startswith("_")
