"""Filling a template. Every value is escaped, so a user's text stays text."""

import math
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from crossemo.core.progress import format_count
from crossemo.data.predictions import UNCERTAIN

# Okabe & Ito's colours, which stay distinct with colour blindness, then further ones.
_COLOURS = {
    "anger": "#d55e00", "disgust": "#009e73", "fear": "#cc79a7", "happiness": "#e69f00",
    "neutral": "#6b7280", "sadness": "#0072b2", "surprise": "#56b4e9", "calm": "#7a9a01",
    "boredom": "#8c6d31", "contempt": "#7d5bbe", "frustration": "#c22f36",
}  # fmt: skip
_COLOUR_ALIASES = {"negative": "anger", "positive": "sadness"}
_UNCERTAIN_COLOUR = "#b8bfca"
_SHAPE_COUNT = 6


def render_template(template: str, **values: Any) -> str:
    """Return an HTML page.

    Args:
        template: A file name in `templates/`.
        values: The template's variables.
    """
    return _get_environment().get_template(template).render(**values)


def get_label_styles(labels: list[str]) -> list[dict[str, Any]]:
    """Return each label's `name`, `colour` and `shape`. An emotion keeps its colour everywhere.

    Args:
        labels: Class names, and optionally `UNCERTAIN`.
    """
    fixed_colours = {name: _COLOURS.get(_COLOUR_ALIASES.get(name, name)) for name in labels}
    fixed_colours[UNCERTAIN] = _UNCERTAIN_COLOUR
    unused_colours = [
        colour for colour in _COLOURS.values() if colour not in fixed_colours.values()
    ] or ["#767676"]
    unassigned_indices = {
        name: index for index, name in enumerate(name for name in labels if not fixed_colours[name])
    }
    return [
        {
            "name": name,
            "colour": fixed_colours[name]
            or unused_colours[unassigned_indices[name] % len(unused_colours)],
            "shape": index % _SHAPE_COUNT,
        }
        for index, name in enumerate(labels)
    ]


def format_percent(value: float | None, digits: int = 1, sign: str = "") -> str:
    """Return a fraction in percent without the symbol, or a dash if it is not defined.

    Args:
        value: A fraction, where 1 is 100%.
        digits: The number of decimal places.
        sign: '+' to show the sign of a positive value.
    """
    if value is None or math.isnan(value):
        return "-"
    return f"{round(100 * value, digits) + 0:{sign}.{digits}f}"


def _choose_text_colour(background: str) -> str:
    """Return black or white, whichever has the higher contrast with a `#rrggbb` colour."""
    red, green, blue = ((value / 255) ** 2.2 for value in bytes.fromhex(background[1:]))
    return "#000" if 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.18 else "#fff"


@cache
def _get_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("crossemo.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": format_percent,
        "thousands": lambda number: f"{number:,}",
        "format_count": format_count,
        "text_colour": _choose_text_colour,
    }
    environment.globals["zip"] = zip
    return environment
