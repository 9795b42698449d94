"""The methods of a benchmark, each with its settings and the values that are swept."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from crossemo.core.errors import CrossemoError, make_choice_error
from crossemo.core.parameters import format_parameter
from crossemo.methods.estimator import Method
from crossemo.methods.registry import configure_method, get_method_name, make_method

MAX_SWEEP_SIZE = 1000


@dataclass(frozen=True, eq=False)
class MethodConfig:
    """A method under its name in the results. `grid` holds each combination of swept values."""

    name: str
    method: Method
    settings: dict[str, Any]
    grid: list[dict[str, Any]]
    #: False for a baseline that is not among the requested methods.
    is_reported: bool = True

    def build_method(self, swept_settings: Mapping[str, Any], seed: int) -> Method:
        """Return an unfitted method with `settings`, overridden by `swept_settings`, and `seed`."""
        return configure_method(self.method, {**self.settings, **swept_settings}, seed)


def build_method_configs(
    methods: Sequence[Any] | Mapping[str, Any],
    baseline: str,
    settings: Mapping[str, Any],
    sweep: Mapping[str, Sequence[Any]],
) -> list[MethodConfig]:
    """Return a configuration for each method, and for the baseline if it is not among them.

    Args:
        methods: Names, `module:Class` or estimators, or a mapping from names to those.
        baseline: The name of the method that the others are tested against.
        settings: Values for every method that has the key, or for one as `method.key`.
        sweep: Lists of values to try, with keys as in `settings`.

    Raises:
        CrossemoError: If a name is unknown or repeated, or `sweep` is malformed or too large.
    """
    methods_by_name: dict[str, Method] = {}
    for specification in methods:
        method = make_method(
            methods[specification] if isinstance(methods, Mapping) else specification
        )
        name = specification if isinstance(methods, Mapping) else get_method_name(method)
        if isinstance(specification, str) and ":" in specification:
            name = specification
        if name in methods_by_name and not isinstance(specification, str):
            raise CrossemoError(f"Two methods are called {name}. Give a dict of names to methods.")
        methods_by_name[name] = method
    fixed_settings, swept_settings = (
        _distribute_settings(settings, methods_by_name),
        _distribute_settings(sweep, methods_by_name),
    )
    configs = [
        MethodConfig(name, method, fixed_settings[name], _expand_grid(swept_settings[name]))
        for name, method in methods_by_name.items()
    ]
    if baseline not in methods_by_name:
        configs.append(MethodConfig(baseline, make_method(baseline), {}, [], is_reported=False))
    return configs


def _distribute_settings(
    specification: Mapping[str, Any], methods_by_name: dict[str, Method]
) -> dict[str, dict[str, Any]]:
    settings_by_method: dict[str, dict[str, Any]] = {name: {} for name in methods_by_name}
    for key, value in specification.items():
        method_name, _, setting = key.rpartition(".")
        if method_name and method_name not in methods_by_name:
            raise make_choice_error(f"method in '{key}'", method_name, methods_by_name)
        available_settings = {
            name: methods_by_name[name].get_settings()
            for name in ([method_name] if method_name else methods_by_name)
        }
        matching_names = [
            name for name in available_settings if setting in available_settings[name]
        ]
        if not matching_names:
            raise make_choice_error(
                "setting",
                setting,
                sorted({k for names in available_settings.values() for k in names}),
            )
        for name in matching_names:
            settings_by_method[name][setting] = value
    return settings_by_method


def _expand_grid(swept_settings: dict[str, Sequence[Any]]) -> list[dict[str, Any]]:
    size = 1
    for key, values in swept_settings.items():
        if isinstance(values, str) or not hasattr(values, "__len__") or not len(values):
            raise CrossemoError(
                f"{format_parameter('sweep')} needs a list of values for {key}, got {values!r}."
            )
        size *= len(values)
    if size > MAX_SWEEP_SIZE:
        raise CrossemoError(
            f"{format_parameter('sweep')} has {size:,} combinations, "
            f"and the limit is {MAX_SWEEP_SIZE:,}."
        )
    return (
        [dict(zip(swept_settings, v, strict=True)) for v in product(*swept_settings.values())]
        if swept_settings
        else []
    )
