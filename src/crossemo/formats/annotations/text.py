"""The text of an annotation: lines, numbers, speaker prefixes and non-speech labels."""

import io
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from crossemo.core.progress import format_counts, record_warning
from crossemo.formats.text import read_text

#: A decimal number, with a point or a comma and an optional exponent.
NUMBER_PATTERN = re.compile(r"[-+]?(?:\d+(?:[.,]\d*)?|\.\d+)(?:[eE][-+]?\d+)?")

_MAX_NAME_WORD_COUNT = 6
# What aligners and voice activity detectors write. None is an English word.
_NON_SPEECH_CODES = frozenset(
    "sil sp spn pau eps epsilon h# ns nsn nonspeech nospeech nonspeaking blankaudio".split()  # noqa: SIM905
)
_NON_SPEECH_WORDS = frozenset(
    "silence silences silent pause shortpause longpause gap noise backgroundnoise music "  # noqa: SIM905
    "applause stille silencio silenzio pausa stilte musik musique".split()
)
_BRACKETED_CODES = frozenset("p p: s sl br cg ls nib usb breath cough blank".split())  # noqa: SIM905
_NON_SPEECH_SYMBOLS = re.compile(r"[-_#*+.…♪♫\s]+|\((?:\.+|\d*[.,]\d+)\)")
_COLON_PREFIX = re.compile(r"([^\W_][^:\uff1a!?\"<>]{0,79}?)\s*(?::(?![\d/])|\uff1a)\s*(.*)", re.S)


def read_lines(path: Path) -> list[str]:
    """Return the lines of a text file. Only LF, CRLF and CR end a line."""
    return io.StringIO(read_text(path), newline=None).read().replace("\ufeff", "").split("\n")


def encode_lines(lines: Iterable[str]) -> bytes:
    """Return `lines` in UTF-8, each ended by LF."""
    return "".join(f"{line}\n" for line in lines).encode(errors="replace")


def parse_number(text: str) -> float:
    """Return the value of `text`, which matches `NUMBER_PATTERN`."""
    return float(text.replace(",", "."))


def normalise_text(text: str) -> str:
    """Return `text` on one line, with one space for each run of white space or control codes."""
    return re.sub(r"[\s\x00-\x1f\x7f\ufeff\ufffe\uffff]+", " ", text).strip()


def get_stem(path: str) -> str:
    """Return the file name in a POSIX or Windows `path`, without its suffix."""
    return PurePosixPath(path.replace("\\", "/")).stem


def split_speaker_prefix(text: str) -> tuple[str, str] | None:
    """Return the name and the remainder of `Name: remainder`, or None for any other `text`."""
    match = _COLON_PREFIX.fullmatch(text)
    if match is None or len(match[1].split()) > _MAX_NAME_WORD_COUNT:
        return None
    return match[1], match[2]


def is_non_speech(label: str, *, is_transcript: bool = False) -> bool:
    """Return whether `label` marks silence or noise, as `sil`, `<p:>` and `[Music]` do.

    Args:
        label: The whole text of an interval.
        is_transcript: If True, a word such as `pause` counts only in brackets, as it may be spoken.
    """
    label = label.strip().lower()
    code = re.sub(r"[\s_-]", "", label.strip("<>[]{}()!*+%"))
    is_bracketed = label.startswith(tuple("<[{(*"))
    return (
        code in _NON_SPEECH_CODES
        or (code in _NON_SPEECH_WORDS and (is_bracketed or not is_transcript))
        or (code in _BRACKETED_CODES and is_bracketed)
        or _NON_SPEECH_SYMBOLS.fullmatch(label) is not None
    )


def warn_non_speech(labels: Iterable[str], file_name: str) -> None:
    """Record a warning that counts the non-speech `labels` left out of a file, if there are any."""
    if counts := Counter(f"'{label.strip()}'" for label in labels):
        record_warning(f"{file_name}: left out as silence or noise: {format_counts(counts)}.")
