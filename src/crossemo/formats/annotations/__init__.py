"""Annotation files to and from speaker turns. Each format is a module and a row of the table."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from crossemo.core.errors import CrossemoError
from crossemo.core.progress import format_count, record_warning
from crossemo.data.turns import Turn
from crossemo.formats.annotations import audacity, elan, rttm, srt, textgrid, webvtt, whisper
from crossemo.formats.annotations.text import normalise_text

_MAX_TIME_SECONDS = 1e7

#: Takes a file, and returns its turns by recording id. The id is "" if the file states none.
type Reader = Callable[[Path], dict[str, list[Turn]]]
#: Takes turns in time order, the recording's path and its duration in seconds.
type Writer = Callable[[Sequence[Turn], str, float], bytes]


class AnnotationFormat(NamedTuple):
    """A format's file suffix, its reader, and its writer unless it is only an input."""

    suffix: str
    read: Reader
    write: Writer | None


#: If a recording has files in several formats, the first format in this order is read.
ANNOTATION_FORMATS = {
    "rttm": AnnotationFormat(".rttm", rttm.read_rttm, rttm.encode_rttm),
    "textgrid": AnnotationFormat(".TextGrid", textgrid.read_textgrid, textgrid.encode_textgrid),
    "elan": AnnotationFormat(".eaf", elan.read_elan, elan.encode_elan),
    "vtt": AnnotationFormat(".vtt", webvtt.read_webvtt, webvtt.encode_webvtt),
    "srt": AnnotationFormat(".srt", srt.read_srt, srt.encode_srt),
    "whisper": AnnotationFormat(".json", whisper.read_whisper, None),
    "audacity": AnnotationFormat(".txt", audacity.read_audacity, audacity.encode_audacity),
}


def infer_annotation_format(path: Path) -> str | None:
    """Return the key in `ANNOTATION_FORMATS` for the suffix of `path`, or None."""
    names = {format.suffix.lower(): name for name, format in ANNOTATION_FORMATS.items()}
    return names.get(path.suffix.lower())


def read_annotation(path: Path) -> dict[str, list[Turn]]:
    """Read the turns of an annotation file, in the format that its suffix names.

    A negative start becomes 0. Turns of no duration are left out with a warning.

    Args:
        path: A file with a suffix of `ANNOTATION_FORMATS`.

    Returns:
        Turns in time order by recording id, which is "" if the file states none.

    Raises:
        CrossemoError: If the suffix is unknown, or the file is unreadable or malformed.
    """
    format_name = infer_annotation_format(path)
    if format_name is None:
        suffixes = ", ".join(format.suffix for format in ANNOTATION_FORMATS.values())
        raise CrossemoError(f"{path} is not a file of speaker turns. Those end in {suffixes}.")
    try:
        recordings = ANNOTATION_FORMATS[format_name].read(path)
    except OSError as error:
        raise CrossemoError(f"{path} cannot be opened: {error.strerror}.") from error
    return {name: _validate_turns(turns, path.name) for name, turns in recordings.items()}


def encode_turns(
    turns: Sequence[Turn], format_name: str, recording_path: str, duration: float = 0.0
) -> bytes:
    """Return the turns of one recording as the content of an annotation file.

    Args:
        turns: In any order. Runs of white space in names and text become one space.
        format_name: A key of `ANNOTATION_FORMATS`.
        recording_path: The audio file. RTTM stores its stem, and ELAN links to it.
        duration: The recording's length in seconds, if it extends past the last turn.

    Returns:
        The file's bytes, in UTF-8.

    Raises:
        CrossemoError: If `format_name` is a format that is only read.
    """
    write = ANNOTATION_FORMATS[format_name].write
    if write is None:
        raise CrossemoError(f"format_name={format_name!r} is only read, never written.")
    duration = max([duration, *(turn.end for turn in turns)])
    return write(_normalise_turns(turns), recording_path, duration)


def _normalise_turns(turns: Sequence[Turn]) -> list[Turn]:
    normalised = (
        turn._replace(speaker=normalise_text(turn.speaker), text=normalise_text(turn.text))
        for turn in turns
    )
    return sorted(normalised, key=lambda turn: (turn.start, turn.end, turn.speaker))


def _validate_turns(turns: list[Turn], file_name: str) -> list[Turn]:
    for turn in turns:
        if not -_MAX_TIME_SECONDS < turn.start <= turn.end < _MAX_TIME_SECONDS:
            raise CrossemoError(
                f"{file_name} has a turn from {turn.start:g} s to {turn.end:g} s. Times must be "
                "seconds from the start of the recording, with the end after the start."
            )
    clipped = [turn._replace(start=max(turn.start, 0.0)) for turn in turns]
    if empty := [turn for turn in clipped if turn.end <= turn.start]:
        record_warning(
            f"{file_name}: left out {format_count(len(empty), 'turn')} with no duration inside "
            f"the recording, the first at {empty[0].end:g} s."
        )
    return _normalise_turns([turn for turn in clipped if turn.end > turn.start])
