"""Parameter names in messages, spelt as the caller typed them: a keyword or a flag."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

# Process-wide, not a context variable, because worker threads also build messages.
_flag_overrides: list[Mapping[str, str]] = []


@contextmanager
def use_flag_names(overrides: Mapping[str, str]) -> Iterator[None]:
    """Spell parameters as command-line flags inside the block.

    Args:
        overrides: The flag of each parameter whose flag is not `--` and its hyphenated name.
    """
    _flag_overrides.append(overrides)
    try:
        yield
    finally:
        _flag_overrides.pop()


def format_parameter(name: str) -> str:
    """Return a parameter's name for a message: `split_column`, or `--split-column` in the CLI.

    Args:
        name: The name of the keyword argument in the Python API.
    """
    if not _flag_overrides:
        return name
    return _flag_overrides[-1].get(name, f"--{name.replace('_', '-')}")


def format_argument(name: str, value: object) -> str:
    """Return a parameter with a value for a message: `seed=1`, or `--seed 1` in the CLI.

    Args:
        name: The name of the keyword argument in the Python API.
        value: The value that was received, or the one that the message recommends.
    """
    if not _flag_overrides:
        return f"{name}={value!r}"
    return format_parameter(name) if value is True else f"{format_parameter(name)} {value}"
