"""Audacity's label track: a line of start, end and label, separated by tabs."""

import csv
import json
import re
from collections.abc import Sequence
from pathlib import Path

from crossemo.core.errors import CrossemoError
from crossemo.core.progress import record_warning
from crossemo.data.labels import EMOTIONS
from crossemo.data.turns import Turn
from crossemo.formats.annotations.text import (
    NUMBER_PATTERN,
    encode_lines,
    is_non_speech,
    parse_number,
    read_lines,
    split_speaker_prefix,
    warn_non_speech,
)

_LINE = re.compile(rf"\s*({NUMBER_PATTERN.pattern})\s+({NUMBER_PATTERN.pattern})(?:\s(.*))?")
_QUOTED_PREFIX = re.compile(r'("(?:[^"\\\x00-\x1f]|\\["\\])*"):\s*(.*)')
_MAX_NAME_WORD_COUNT = 3
_MAX_SPEAKER_COUNT = 20


def read_audacity(path: Path) -> dict[str, list[Turn]]:
    """Return under the id "" the turns of a label track.

    A label is `Speaker: text`, a speaker's name, or text.

    Raises:
        CrossemoError: If a line does not start with two times in seconds.
    """
    intervals, non_speech_labels = [], []
    for line_number, line in enumerate(read_lines(path), 1):
        # A backslash starts the frequency range of the label above.
        if not line.strip() or line.startswith("\\"):
            continue
        if (match := _LINE.fullmatch(_unquote_cells(line))) is None:
            raise CrossemoError(
                f"{path.name}, line {line_number} is not an Audacity label: expected start, end "
                f"and label, with times in seconds, got {line.strip()[:80]!r}."
            )
        label = (match[3] or "").strip()
        if is_non_speech(label):
            non_speech_labels.append(label)
        else:
            intervals.append((parse_number(match[1]), parse_number(match[2]), label))
    warn_non_speech(non_speech_labels, path.name)
    parsed = _parse_labels([label for _, _, label in intervals])
    if any(not speaker and text and text not in EMOTIONS for speaker, text in parsed):
        record_warning(
            f"{path.name}: read labels as text, not as speakers. To name a speaker, write 'Name:'."
        )
    turns = zip(intervals, parsed, strict=True)
    return {"": [Turn(start, end, speaker, text) for (start, end, _), (speaker, text) in turns]}


def encode_audacity(turns: Sequence[Turn], recording_path: str, duration: float) -> bytes:
    """Return a label `Speaker: text` for each turn. Names are quoted if they would be misread."""
    labels = [": ".join(filter(None, (turn.speaker, turn.text))) for turn in turns]
    expected = [(turn.speaker, turn.text) for turn in turns]
    if _parse_labels(labels) != expected or any(map(is_non_speech, labels)):
        labels = [f"{json.dumps(name, ensure_ascii=False)}: {text}" for name, text in expected]
    return encode_lines(
        f"{turn.start:.6f}\t{turn.end:.6f}\t{label}"
        for turn, label in zip(turns, labels, strict=True)
    )


def _unquote_cells(line: str) -> str:
    """Return `line` without the quotes that a spreadsheet may put around every cell."""
    return "\t".join(next(csv.reader([line], delimiter="\t"))) if line.startswith('"') else line


def _parse_labels(labels: list[str]) -> list[tuple[str, str]]:
    """Return the speaker and the text of each label."""
    prefixes = [
        (json.loads(match[1]), match[2])
        if (match := _QUOTED_PREFIX.fullmatch(label))
        else split_speaker_prefix(label)
        for label in labels
    ]
    bare_labels = [label for label, prefix in zip(labels, prefixes, strict=True) if not prefix]
    names = set(bare_labels) - {""}
    has_names = (
        not names <= set(EMOTIONS)
        and len(names) <= max(_MAX_SPEAKER_COUNT, len(bare_labels) // 4)
        and all(len(n.split()) <= _MAX_NAME_WORD_COUNT and n[-1] not in "?!," for n in names)
        and not any(re.search(r"[a-z]{2}\.$", name) for name in names)
    )
    if not has_names and len(list(filter(None, prefixes))) * 2 < len(labels):
        prefixes = [None] * len(labels)
    return [
        prefix or ((label, "") if has_names else ("", label))
        for label, prefix in zip(labels, prefixes, strict=True)
    ]
