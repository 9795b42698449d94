"""Subtitle cues to speaker turns: the syntax and conventions that WebVTT and SRT share.

pysubs2 converts the timestamps. Its reader cannot find the cues: it appends cue identifiers and
NOTE blocks to the previous cue's text, and starts a cue at any line with two timestamps.
"""

import html
import re
from collections import Counter
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from crossemo.core.errors import CrossemoError
from crossemo.core.progress import format_count, record_warning
from crossemo.data.turns import Turn
from crossemo.formats.annotations.text import (
    is_non_speech,
    read_lines,
    split_speaker_prefix,
    warn_non_speech,
)

_TIMESTAMP = r"(-?)(?:(\d+):)?(\d{1,2}):([0-5]?\d)(?:[.,:](\d+))?"
_TIMING = re.compile(rf"\s*{_TIMESTAMP}\s*-->\s*{_TIMESTAMP}(?:\s.*)?")
_MALFORMED_TIMING = re.compile(r"\s*[\d:.,]+\s*-->|\s*\d+:\d[\d:.,]*\W+\d+:\d[\d:.,]*\s*$")
_MARKUP = re.compile(
    r"</?(?:[ibusc]|v|font|span|ruby|rt|lang)(?:[.\s][^<>]*)?>|<\d[\d:.]*>|\{\\[^{}]*\}", re.I
)
_VOICE = re.compile(r"<v(?:\.[^\s>]*)?\s+([^>]*)>", re.I)
_HIGHLIGHT = re.compile(r"<u>|\d><c>")
_CHARACTER_REFERENCE = re.compile(r"&#?\w+;")
_DIALOGUE_MARK = re.compile(r"^(?:-|>>|&gt;&gt;)\s*")
_EXPLICIT_PREFIX = re.compile(r"\[([^\[\]]+)\]\s*:\s*(.*)")
_BRACKET_PREFIX = re.compile(r"[\[(]([^\[\]()]{1,60})[\])]:?\s*(\S.*)")
_GENERIC_NAME = re.compile(r"(?:speaker|spk|sprecher)[\s_-]*\w{1,3}", re.I)
_SOUND_DESCRIPTION = re.compile(r"\[[^\[\]]*\]|\([^()]*\)")


class _Cue(NamedTuple):
    start: float
    end: float
    lines: list[str]


def read_cue_turns(path: Path) -> list[Turn]:
    """Return a turn for each cue of a WebVTT or SRT file, and for each speaker within a cue.

    Raises:
        CrossemoError: If a timing line is malformed, or the file has text but no cue.
    """
    cues, non_speech_labels = [], []
    for cue in _remove_repeated_text(_parse_cues(read_lines(path), path.name)):
        text = _MARKUP.sub("", " ".join(cue.lines)).strip()
        is_description = _SOUND_DESCRIPTION.fullmatch(text) and not _VOICE.search(cue.lines[0])
        if is_description or is_non_speech(text, is_transcript=True):
            non_speech_labels.append(text)
        else:
            cues.append(cue)
    warn_non_speech(non_speech_labels, path.name)
    if any(_VOICE.search(line) for cue in cues for line in cue.lines):
        utterances = [_split_voices(cue) for cue in cues]
    else:
        utterances = _split_prefixes(cues, path.name)
    if shared_count := sum(len(texts) > 1 for texts in utterances):
        record_warning(
            f"{path.name} has {format_count(shared_count, 'cue')} with several speakers. Each of "
            "them is given the whole cue."
        )
    turns = [
        Turn(cue.start, cue.end, _unescape_references(speaker), _unescape_references(text))
        for cue, texts in zip(cues, utterances, strict=True)
        for speaker, text in texts.items()
    ]
    if 0 < (unnamed_count := sum(not turn.speaker for turn in turns)) < len(turns):
        record_warning(f"{path.name} has {format_count(unnamed_count, 'cue')} with no speaker.")
    return turns


def escape_cue_text(text: str) -> str:
    """Return `text` with character references for what would be read as a speaker or as a sound."""
    text = re.sub(r"^[\[(]|(?<!\d):|:(?!\d)|\uff1a|\{(?=\\)|\\(?=[hnN])", escape_match, text)
    if is_non_speech(text, is_transcript=True) or _DIALOGUE_MARK.match(text):
        return re.sub(r"^[^&]", escape_match, text)
    return re.sub(r"^\d(?=\d*:)", escape_match, text)


def escape_match(match: re.Match[str]) -> str:
    """Return the numeric character reference for the one character of `match`."""
    return f"&#{ord(match[0])};"


def _unescape_references(text: str) -> str:
    return _CHARACTER_REFERENCE.sub(lambda match: html.unescape(match[0]), text)


def _parse_cues(lines: list[str], file_name: str) -> list[_Cue]:
    timings = {
        index: match for index, line in enumerate(lines) if (match := _TIMING.fullmatch(line))
    }
    for index, line in enumerate(lines):
        if index not in timings and _MALFORMED_TIMING.match(line):
            raise CrossemoError(
                f"{file_name}, line {index + 1}: expected times as in '00:01:02.500 --> "
                f"00:01:04.000', got '{line.strip()[:80]}'."
            )
    content = "".join(lines).strip()
    if not timings and content and not content.startswith("WEBVTT"):
        raise CrossemoError(f"{file_name} has no cue: no line reads 'start --> end'.")
    timestamps = [m.groups("")[first : first + 5] for m in timings.values() for first in (0, 5)]
    # Teams writes 3.07 s as 0:0:3.70: no field is padded, and the last counts milliseconds.
    is_unpadded = any(len(fields[2]) == 1 and fields[1] for fields in timestamps) and any(
        len(fields[4]) == 3 for fields in timestamps
    )
    seconds = [_convert_timestamp(fields, is_unpadded) for fields in timestamps]
    return [
        _Cue(start, end, _get_payload(lines[index + 1 : next_index], next_index < len(lines)))
        for (index, next_index), start, end in zip(
            pairwise([*timings, len(lines)]), seconds[::2], seconds[1::2], strict=True
        )
    ]


def _convert_timestamp(fields: tuple[str, ...], is_unpadded: bool) -> float:
    from pysubs2.time import timestamp_to_ms

    sign, hours, minutes, seconds, fraction = fields
    fraction = fraction.zfill(3) if is_unpadded else fraction or "0"
    return timestamp_to_ms((hours or "0", minutes, seconds, fraction[:3])) / (
        -1000 if sign else 1000
    )


def _get_payload(lines: list[str], has_next_cue: bool) -> list[str]:
    """Return the text among the lines between two timings, less comments and the next cue's id."""
    blocks = re.split(r"\n{2,}", "\n".join(["", *(line.strip() for line in lines)]))
    if has_next_cue and len(blocks) > 1 and "\n" not in blocks[-1]:
        blocks.pop()
    elif has_next_cue and len(lines) > 1 and lines[-1].strip().isdecimal():
        blocks[-1] = blocks[-1].rpartition("\n")[0]
    blocks[1:] = [block for block in blocks[1:] if not re.match(r"(NOTE|STYLE|REGION)\b", block)]
    payload = [line for block in blocks for line in block.split("\n") if line]
    # With blank lines between all lines, the next cue's number is a block before the last.
    if has_next_cue and len(blocks) > 2 and len(payload) > 1 and payload[-1].isdecimal():
        payload.pop()
    return payload


def _remove_repeated_text(cues: list[_Cue]) -> list[_Cue]:
    """Return `cues` with each line once, if they repeat lines to highlight each word in turn.

    YouTube marks the words with timestamps and `<c>`, and Whisper underlines them.
    """
    if not any(_HIGHLIGHT.search(line) for cue in cues for line in cue.lines):
        return cues
    distinct: list[_Cue] = []
    previous_lines: list[str] = []
    for cue in cues:
        is_continued = bool(distinct) and cue.start <= distinct[-1].end
        lines = [
            line
            for line in cue.lines
            if not (is_continued and _MARKUP.sub("", line) in previous_lines)
        ]
        if is_continued and not lines:
            distinct[-1] = distinct[-1]._replace(end=max(cue.end, distinct[-1].end))
        else:
            distinct.append(cue._replace(lines=lines))
        previous_lines = [_MARKUP.sub("", line) for line in cue.lines]
    return distinct


def _split_voices(cue: _Cue) -> dict[str, str]:
    """Return the text of each speaker in a cue with WebVTT's `<v Name>` tags."""
    leading_text, *parts = _VOICE.split(" ".join(cue.lines))
    leading_text = _MARKUP.sub("", leading_text).strip()
    texts = {} if parts and not _DIALOGUE_MARK.sub("", leading_text) else {"": leading_text}
    for speaker, text in zip(parts[::2], parts[1::2], strict=True):
        texts[speaker.strip()] = f"{texts.get(speaker.strip(), '')} {_MARKUP.sub('', text)}"
    return texts


def _match_prefix(line: str) -> tuple[str, str] | None:
    line = _DIALOGUE_MARK.sub("", line)
    if match := _EXPLICIT_PREFIX.fullmatch(line):
        return match[1], match[2]
    match = _BRACKET_PREFIX.fullmatch(line)
    # In brackets, lower case describes a sound: (laughs).
    if match and (_GENERIC_NAME.fullmatch(match[1]) or not match[1].islower()):
        return None if is_non_speech(match[1]) else (match[1], match[2])
    return split_speaker_prefix(line)


def _split_prefixes(cues: list[_Cue], file_name: str) -> list[dict[str, str]]:
    """Return the text of each speaker in each cue, where lines start with `Name:` or `[Name]`."""
    cue_lines = [[_MARKUP.sub("", line).strip() for line in cue.lines] or [""] for cue in cues]
    prefixes = [_match_prefix(lines[0]) for lines in cue_lines]
    first_names = [prefix[0] if prefix else "" for prefix in prefixes]
    counts = Counter(filter(None, first_names))
    names = {
        match[1] for lines in cue_lines for line in lines if (match := _EXPLICIT_PREFIX.match(line))
    }
    is_explicit = bool(names)
    # One `Remember: ...` in a transcript is no speaker. Names are on most cues, or on the first.
    if not is_explicit and counts.total() * 2 > len(cues):
        names = set(counts)
    elif not is_explicit and counts:
        has_repeats = first_names[0] and (counts.total() > len(counts) or len(counts) > 1)
        names = {n for n in counts if has_repeats or n.isupper() or _GENERIC_NAME.fullmatch(n)}
    if ignored := sorted(set(counts) - names):
        record_warning(
            f"{file_name}: read '{ignored[0]}' at the start of a cue as text, not as a speaker. "
            "To name a speaker, write '[Name]:'."
        )
    # Captions name a speaker only at a change. Other files name one wherever it is known.
    is_inherited = not is_explicit and not any(a and a == b for a, b in pairwise(first_names))
    utterances, speaker = [], ""
    for lines in cue_lines:
        texts: dict[str, str] = {}
        speaker = speaker if is_inherited else ""
        for index, line in enumerate(lines):
            prefix = _match_prefix(line)
            is_new_name = names and index and _DIALOGUE_MARK.match(line)
            if prefix and (prefix[0] in names or is_new_name):
                speaker, line = prefix
            texts[speaker] = f"{texts.get(speaker, '')} {line}"
        utterances.append(texts)
    if is_inherited and names and (count := sum(name not in names for name in first_names)):
        record_warning(
            f"{file_name}: gave {format_count(count, 'cue')} without a name to the last speaker "
            "named."
        )
    return utterances
