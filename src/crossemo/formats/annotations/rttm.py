"""RTTM: `SPEAKER recording channel start duration text subtype speaker confidence lookahead`.

pyannote's reader splits at white space into ten fixed columns, so it cannot read the recording ids
and speaker names with spaces that diarisers write.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote, unquote

from crossemo.core.errors import CrossemoError
from crossemo.core.progress import format_count, record_warning
from crossemo.data.turns import Turn
from crossemo.formats.annotations.text import (
    NUMBER_PATTERN,
    encode_lines,
    get_stem,
    is_non_speech,
    parse_number,
    read_lines,
    warn_non_speech,
)

_MISSING = "<NA>"
#: Starts the text field of a turn without text, in which it precedes the exact speaker name.
_NAME_PREFIX = "speaker="
_MISSING_SPELLINGS = frozenset({"<na>", "na", "n/a"})
_OTHER_RECORD_TYPES = frozenset(
    "SPKR-INFO SEGMENT NOSCORE NO_RT_METADATA LEXEME NON-LEX NON-SPEECH FILLER EDIT IP CB A/P "  # noqa: SIM905
    "SU".split()
)


def read_rttm(path: Path) -> dict[str, list[Turn]]:
    """Return the turns of an RTTM file by recording id.

    Raises:
        CrossemoError: If a SPEAKER line is malformed, or the file has only lines of other text.
    """
    records = defaultdict(list)
    unknown_lines, non_speech_labels = [], []
    for line_number, line in enumerate(read_lines(path), 1):
        fields = line.split()
        if not fields or fields[0][0] in ";#" or fields[0].upper() in _OTHER_RECORD_TYPES:
            continue
        if fields[0].upper() != "SPEAKER":
            if _MISSING in line:
                raise CrossemoError(
                    f"{path.name}, line {line_number}: expected an RTTM record type such as "
                    f"SPEAKER, got {fields[0][:40]!r}."
                )
            unknown_lines.append(line_number)
            continue
        recording_id, channel_field, turn = _parse_record(
            fields, f"{path.name}, line {line_number}"
        )
        # Two capitals, such as SP or NS, are a speaker's initials.
        if is_non_speech(turn.speaker) and not (
            turn.text or re.fullmatch("[A-Z]{2}", turn.speaker)
        ):
            non_speech_labels.append(turn.speaker)
        else:
            records[recording_id].append((channel_field, turn))
    if unknown_lines and not records:
        raise CrossemoError(
            f"{path.name}, line {unknown_lines[0]} is not RTTM, and no line starts with SPEAKER."
        )
    if unknown_lines:
        record_warning(
            f"{path.name}: ignored {format_count(len(unknown_lines), 'line')} of no RTTM record "
            f"type, first line {unknown_lines[0]}."
        )
    warn_non_speech(non_speech_labels, path.name)
    return {name: _assign_channels(rows) for name, rows in records.items()} or {"": []}


def encode_rttm(turns: Sequence[Turn], recording_path: str, duration: float) -> bytes:
    """Return a SPEAKER line of ten fields for each turn.

    Spaces in the recording id and in names become underscores. A turn with text has that text, and
    its speaker's exact name if that differs, percent-encoded in the two fields before the speaker.
    A turn without text has that name in the text field, since scorers check the subtype field.
    """
    recording_id = re.sub(r"\s", "_", get_stem(recording_path)) or _MISSING
    lines = []
    for turn in turns:
        speaker = turn.speaker.replace(" ", "_")
        is_altered = speaker != turn.speaker or speaker.lower() in _MISSING_SPELLINGS
        exact_name = turn.speaker if turn.text and is_altered else ""
        text_field = _encode_field(turn.text)
        if is_altered and not turn.text:
            text_field = _NAME_PREFIX + _encode_field(turn.speaker)
        start = round(turn.start, 3)
        lines.append(
            f"SPEAKER {recording_id} {turn.channel or 1} {start:.3f} {turn.end - start:.3f} "
            f"{text_field} {_encode_field(exact_name)} {speaker or _MISSING} "
            f"{_MISSING} {_MISSING}"
        )
    return encode_lines(lines)


def _encode_field(text: str) -> str:
    field = re.sub(r"[ %]", lambda match: quote(match[0]), text)
    is_reserved = field.lower() in _MISSING_SPELLINGS or field.startswith(_NAME_PREFIX)
    if is_reserved or NUMBER_PATTERN.fullmatch(field):
        return f"%{ord(field[0]):02X}{field[1:]}" if field[0].isascii() else quote(field)
    return field or _MISSING


def _decode_field(field: str) -> str:
    return "" if field.lower() in _MISSING_SPELLINGS else unquote(field)


def _parse_record(fields: list[str], location: str) -> tuple[str, str, Turn]:
    """Return the recording id, the channel field and the turn of a SPEAKER line."""
    is_number = [NUMBER_PATTERN.fullmatch(field) is not None for field in fields]
    # The id may hold spaces and numbers. The times are the last two of the first run of numbers
    # that is followed by the text, subtype and speaker fields.
    for index in range(3, len(fields) - 4):
        has_times = is_number[index] and is_number[index + 1] and not is_number[index + 2]
        if has_times and (fields[index + 2] == _MISSING or _MISSING not in fields[index + 4 : -3]):
            break
    else:
        raise CrossemoError(
            f"{location} is not RTTM: expected 'SPEAKER recording channel start duration <NA> "
            f"<NA> speaker <NA> <NA>' with times in seconds, got '{' '.join(fields)[:120]}'."
        )
    start, duration = parse_number(fields[index]), parse_number(fields[index + 1])
    if duration < 0:
        raise CrossemoError(f"{location}: the duration {fields[index + 1]} is negative.")
    speaker = _parse_speaker(fields[index + 4 :])
    text_field, name_field = fields[index + 2 : index + 4]
    if text_field.startswith(_NAME_PREFIX):
        text_field, name_field = _MISSING, text_field.removeprefix(_NAME_PREFIX)
    exact_name = _decode_field(name_field)
    if exact_name.replace(" ", "_") == speaker:
        speaker = exact_name
    elif f" {_MISSING}" in speaker:
        raise CrossemoError(
            f"{location}: expected at most two fields after the speaker, got "
            f"'{' '.join(fields[index + 4 :])[:120]}'. Each record needs a line of its own."
        )
    elif speaker.upper() == _MISSING:
        speaker = ""
    turn = Turn(start, round(start + duration, 6), speaker, _decode_field(text_field))
    return " ".join(fields[1 : index - 1]), fields[index - 1], turn


def _parse_speaker(fields: list[str]) -> str:
    """Return the name in `fields`, which up to two fields of confidence and lookahead follow."""
    for _ in range(min(2, len(fields) - 1)):
        is_speaker_number = fields[-1].isdigit() and (
            int(fields[-1]) > 1 or fields[-2].lower() in ("speaker", "spk", "channel")
        )
        is_value = fields[-1].lower() in _MISSING_SPELLINGS or NUMBER_PATTERN.fullmatch(fields[-1])
        if is_speaker_number or not is_value:
            break
        fields = fields[:-1]
    return " ".join(fields)


def _assign_channels(records: list[tuple[str, Turn]]) -> list[Turn]:
    """Set each turn's channel, unless all are 0 or all are 1, which diarisers write for a mix."""
    spellings = [{"A": "1", "B": "2"}.get(field.upper(), field) for field, _ in records]
    turns = [turn for _, turn in records]
    if not all(spelling.isdecimal() for spelling in spellings):
        return turns
    channels = [int(spelling) for spelling in spellings]
    is_mix = set(channels) in ({0}, {1})
    if is_mix and any(turn.speaker != "channel 1" for turn in turns):
        return turns
    offset = 1 if 0 in channels else 0
    return [
        turn._replace(channel=channel + offset)
        for channel, turn in zip(channels, turns, strict=True)
    ]
