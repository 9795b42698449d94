"""Praat's TextGrid. praatio writes it, and pympi reads the binary form.

Neither reads the text forms as Praat does: both drop minus signs and fail on comments and
exponents, and praatio loses a last interval that no newline follows. Praat defines those forms as a
stream of numbers and quoted strings in which all else is comment, and they are read so here.
"""

import re
from collections import deque
from collections.abc import Sequence
from pathlib import Path

from crossemo.core.errors import CrossemoError
from crossemo.core.progress import record_warning
from crossemo.data.turns import Turn
from crossemo.formats.annotations.text import NUMBER_PATTERN, parse_number, read_lines
from crossemo.formats.annotations.tiers import Tier, convert_tiers_to_turns, convert_turns_to_tiers

_TOKEN = re.compile(r'"(?P<string>(?:[^"]|"")*+)"|![^\n]*|\[[^\]\n"]*\]|(?P<word>[^\s"=!]+|")')
_INTERVAL_TIER = "IntervalTier"
_BINARY_SIGNATURE = b"ooBinaryFile"
# An interval with an empty label is a gap, so a turn without text needs one.
_SPEECH_LABEL = "speech"


def read_textgrid(path: Path) -> dict[str, list[Turn]]:
    """Return under the id "" the turns of a long, short, chronological or binary TextGrid.

    Raises:
        CrossemoError: If the file is no TextGrid, is cut off, or has more than it declares.
    """
    with path.open("rb") as file:
        is_binary = file.read(len(_BINARY_SIGNATURE)) == _BINARY_SIGNATURE
    tiers = []
    for tier_class, tier in _parse_binary(path) if is_binary else _parse_text(path):
        if tier_class == _INTERVAL_TIER:
            tiers.append(tier._replace(intervals=[i for i in tier.intervals if i[2].strip()]))
        else:
            record_warning(f"{path.name}: ignored the point tier '{tier.name}'.")
    return {"": convert_tiers_to_turns(tiers, path.name)}


def encode_textgrid(turns: Sequence[Turn], recording_path: str, duration: float) -> bytes:
    """Return a long TextGrid from 0 to `duration` seconds, with a tier per speaker and channel."""
    from praatio.utilities.textgrid_io import getTextgridAsStr

    span = {"xmin": 0, "xmax": duration}
    tiers = [
        {
            "class": _INTERVAL_TIER,
            "name": tier.name,
            "entries": [(start, end, text or _SPEECH_LABEL) for start, end, text in tier.intervals],
            **span,
        }
        for tier in convert_turns_to_tiers(turns)
    ]
    content: str = getTextgridAsStr({"tiers": tiers, **span}, "long_textgrid", True)
    return content.encode(errors="replace")


class _TokenStream:
    """The numbers and strings of a text file of Praat's, in order."""

    def __init__(self, path: Path) -> None:
        self._file_name = path.name
        self._text = "\n".join(read_lines(path))
        self._tokens = deque(
            token
            for token in _TOKEN.finditer(self._text)
            if token["string"] is not None or re.match(r'[-+.\d"]', token["word"] or "")
        )

    def __bool__(self) -> bool:
        return bool(self._tokens)

    def read_string(self) -> str:
        if not self._tokens or self._tokens[0]["string"] is None:
            raise self.make_error("text in double quotes")
        return self._tokens.popleft()["string"].replace('""', '"')

    def read_number(self) -> float:
        if not self._tokens or not NUMBER_PATTERN.fullmatch(self._tokens[0][0]):
            raise self.make_error("a number")
        return parse_number(self._tokens.popleft()[0])

    def read_count(self) -> int:
        if not self._tokens or not self._tokens[0][0].isdecimal():
            raise self.make_error("a count")
        return int(self._tokens.popleft()[0])

    def make_error(self, expected: str) -> CrossemoError:
        received = "the end of the file"
        if self._tokens:
            line_number = self._text.count("\n", 0, self._tokens[0].start()) + 1
            received = f"{self._tokens[0][0][:40]!r} in line {line_number}"
        return CrossemoError(
            f"{self._file_name} is not a TextGrid in Praat's text format: expected {expected}, "
            f"got {received}."
        )


def _parse_text(path: Path) -> list[tuple[str, Tier]]:
    tokens = _TokenStream(path)
    is_chronological = "chronological" in tokens.read_string()
    if not is_chronological and (object_class := tokens.read_string()) != "TextGrid":
        raise CrossemoError(f"{path.name} holds a Praat {object_class[:40]!r}, not a TextGrid.")
    tokens.read_number(), tokens.read_number()
    tiers = []
    for _ in range(tokens.read_count() if tokens else 0):
        tiers.append((tokens.read_string(), Tier(tokens.read_string(), [])))
        tokens.read_number(), tokens.read_number()
        for _ in range(0 if is_chronological else tokens.read_count()):
            _append_entry(tokens, *tiers[-1])
    while is_chronological and tokens:
        tier_number = tokens.read_count()
        if not 1 <= tier_number <= len(tiers):
            raise tokens.make_error(f"an entry of tiers 1 to {len(tiers)}, not {tier_number}")
        _append_entry(tokens, *tiers[tier_number - 1])
    if tokens:
        raise tokens.make_error("no more than the declared numbers of tiers and intervals")
    return tiers


def _append_entry(tokens: _TokenStream, tier_class: str, tier: Tier) -> None:
    start = tokens.read_number()
    end = tokens.read_number() if tier_class == _INTERVAL_TIER else start
    tier.intervals.append((start, end, tokens.read_string()))


def _parse_binary(path: Path) -> list[tuple[str, Tier]]:
    from pympi.Praat import TextGrid

    try:
        grid = TextGrid(str(path))
    except Exception as error:  # pympi raises bare exceptions, and passes on those of `struct`.
        raise CrossemoError(
            f"{path.name} is a binary TextGrid that cannot be read. Save it as a text file."
        ) from error
    return [(tier.tier_type, Tier(tier.name, tier.intervals)) for tier in grid.tiers]
