"""The errors that a user can cause and correct."""

import difflib
import importlib.util
from collections.abc import Iterable


class CrossemoError(ValueError):
    """A mistake in the input or the settings. The message names the cause and the remedy."""


class AudioInputError(CrossemoError):
    """One recording or region cannot be used. A job lists the reason and continues."""


def make_read_error(error: OSError) -> AudioInputError:
    """Return the reason to skip a file, from the `error` that opening or reading it raised."""
    if isinstance(error, FileNotFoundError):
        return AudioInputError("file not found")
    return AudioInputError(f"cannot be opened: {error.strerror}")


def make_choice_error(kind: str, name: str, valid_names: Iterable[str]) -> CrossemoError:
    """Return the error for an unknown name, with the closest valid name as a hint.

    Args:
        kind: What the name denotes, such as 'method'.
        name: The value received.
        valid_names: The permitted values, in display order.
    """
    choices = list(valid_names)
    close_matches = difflib.get_close_matches(name, choices, n=1)
    hint = f" Did you mean '{close_matches[0]}'?" if close_matches else ""
    return CrossemoError(f"Unknown {kind} '{name}'.{hint} Choose from: {', '.join(choices)}.")


def require_extra(module: str, extra: str, purpose: str) -> None:
    """Check that an optional dependency is installed, without importing it.

    Args:
        module: The dependency's top-level module.
        extra: The crossemo extra that installs it.
        purpose: What needs it, as the subject of the message.

    Raises:
        CrossemoError: If `module` is missing. The message gives the install command.
    """
    if importlib.util.find_spec(module) is None:
        raise CrossemoError(
            f"{purpose} needs the '{extra}' extra. "
            f'In the crossemo directory, run: pip install ".[{extra}]"'
        )
