"""Options that several commands share, and their parsing."""

import json
from typing import Annotated, Any

from typer import Option

from crossemo.core.errors import CrossemoError

Target = Annotated[str, Option(metavar="CORPUS", help="The recordings: a directory or a table.")]
Model = Annotated[
    str | None, Option(metavar="FILE", help="A model file. The default is the bundled model.")
]
Vectors = Annotated[
    str | None,
    Option(metavar="FILE", help="Vectors, for a model that was fitted on a file of them."),
]
Labels = Annotated[
    str | None, Option(metavar="A,B,...", help="The classes to keep, or 'sentiment'.")
]
LabelMapping = Annotated[
    list[str] | None, Option("--map", metavar="OLD=NEW", help="Merge one class into another.")
]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting of the method.")
]
SpeakerIds = Annotated[
    bool, Option("--speaker-ids/--no-speaker-ids", help="Tell methods who speaks in the target.")
]
Channels = Annotated[bool, Option("--channels", help="Each channel is a speaker of its own.")]
Turns = Annotated[
    str | None,
    Option(
        metavar="FILE_OR_DIR",
        help="Who speaks when: an RTTM, TextGrid, ELAN, WebVTT, SRT, Audacity or Whisper JSON "
        "file, or a directory of them.",
    ),
]
Without = Annotated[list[str] | None, Option(metavar="SPEAKER", help="Leave this speaker out.")]
MinConfidence = Annotated[
    float | None, Option(metavar="P", help="Predict 'uncertain' under this confidence, 0 to 1.")
]
Seed = Annotated[int, Option(metavar="N", min=0, max=2**31, help="Seeds all that is random.")]
OutputDirectory = Annotated[str, Option(metavar="DIR", help="The output directory.")]
Device = Annotated[
    str | None, Option(metavar="NAME", help="cpu, cuda or cuda:N, for encoders and networks.")
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Distribute the work over this Dask cluster.")
]


def parse_pairs(arguments: list[str] | None, option: str) -> dict[str, str]:
    """Return repeated `KEY=VALUE` options as a mapping.

    Args:
        arguments: The text of each occurrence of the flag, or None.
        option: The flag, for error messages.

    Raises:
        CrossemoError: If an argument is not `KEY=VALUE`, or a key has two different values.
    """
    values: dict[str, str] = {}
    for text in arguments or ():
        key, _, value = (part.strip() for part in text.partition("="))
        if not (key and value):
            raise CrossemoError(f"{option} takes a name, '=' and a value, not '{text}'.")
        if values.setdefault(key, value) != value:
            raise CrossemoError(f"{option} gives {key} two values: {values[key]} and {value}.")
    return values


def parse_settings(arguments: list[str] | None) -> dict[str, Any]:
    """Return the values of `--set`.

    Args:
        arguments: The text of each occurrence of the flag, or None.

    Raises:
        CrossemoError: If an argument is not `KEY=VALUE`, or a key has two different values.
    """
    return {key: _parse_value(text) for key, text in parse_pairs(arguments, "--set").items()}


def parse_sweep(arguments: list[str] | None) -> dict[str, list[Any]]:
    """Return the values of `--sweep`, which are separated by commas or form a JSON list.

    Args:
        arguments: The text of each occurrence of the flag, or None.

    Raises:
        CrossemoError: If an argument is not `KEY=VALUE`, or a key has two different values.
    """
    return {
        key: parsed
        if isinstance(parsed := _parse_value(text), list)
        else [*map(_parse_value, text.split(","))]
        for key, text in parse_pairs(arguments, "--sweep").items()
    }


def _parse_value(text: str) -> Any:
    """Read a number, JSON, proportions such as `neutral:0.7,anger:0.3`, or else plain text."""
    text = text.strip()
    if text in ("True", "False", "None"):
        return {"True": True, "False": False, "None": None}[text]
    for parse in json.loads, float:
        try:
            return parse(text)
        except ValueError:
            continue
    parts = [part.rpartition(":") for part in text.split(",")]
    return (
        {k.strip(): _parse_value(v) for k, _, v in parts} if all(k for k, _, _ in parts) else text
    )
