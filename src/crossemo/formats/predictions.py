"""The table of predictions as files: CSV, JSON Lines, or an annotation format."""

import json
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from crossemo.core.errors import CrossemoError, make_choice_error
from crossemo.core.files import compute_digest
from crossemo.core.parameters import format_parameter
from crossemo.data.labels import NO_SPEECH
from crossemo.data.turns import Turn
from crossemo.formats.annotations import ANNOTATION_FORMATS, encode_turns
from crossemo.formats.annotations.text import get_stem
from crossemo.formats.tables import encode_csv

_MAX_STEM_LENGTH = 100


class Format(NamedTuple):
    """An output format's file suffix, its encoder, and whether a file holds only one recording."""

    suffix: str
    encode: Callable[[pd.DataFrame], bytes]
    is_per_recording: bool


def _encode_json_lines(table: pd.DataFrame) -> bytes:
    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def _encode_annotation(format_name: str, table: pd.DataFrame) -> bytes:
    """Return the rows with speech as turns whose text is the prediction."""
    rows = table[table["prediction"] != NO_SPEECH]
    if rows["end"].isna().any():
        raise CrossemoError(
            f"The format '{format_name}' needs times, which the file of vectors does not give."
        )
    channels = rows["audio_channel"].fillna("") if "audio_channel" in rows else [""] * len(rows)
    columns = rows["start"].fillna(0), rows["end"], rows["speaker"].fillna(""), rows["prediction"]
    turns = [
        Turn(float(start), float(end), str(speaker), str(label), int(channel) if channel else None)
        for start, end, speaker, label, channel in zip(*columns, channels, strict=True)
    ]
    recording_path = str(table["path"].iloc[0]) if len(table) else ""
    duration = float(max(table["end"].dropna(), default=0))
    return encode_turns(turns, format_name, recording_path, duration)


FORMATS = {
    "csv": Format(".csv", encode_csv, is_per_recording=False),
    "jsonl": Format(".jsonl", _encode_json_lines, is_per_recording=False),
} | {
    name: Format(format.suffix, partial(_encode_annotation, name), is_per_recording=True)
    for name, format in ANNOTATION_FORMATS.items()
    if format.write is not None
}


def get_format(name: str) -> Format:
    """Return the entry of `FORMATS` for a name or a bare suffix such as `eaf`, in any letter case.

    Raises:
        CrossemoError: If `name` is neither.
    """
    format = FORMATS.get(name.lower()) or infer_format(Path(f"file.{name}"))
    if format is None:
        raise make_choice_error("format", name, FORMATS)
    return format


def infer_format(path: Path) -> Format | None:
    """Return the entry of `FORMATS` with the suffix of `path`, or None if there is none."""
    return {format.suffix.lower(): format for format in FORMATS.values()}.get(path.suffix.lower())


def format_predictions(table: pd.DataFrame, format: str | Format = "csv") -> bytes:
    """Return predictions as the content of one file.

    Args:
        table: A row for each segment, with `path`, `start` and `end` in seconds, `speaker` and
            `prediction`, as `predict` returns it.
        format: csv, jsonl, textgrid, elan, rttm, audacity, vtt or srt.

    Returns:
        The file's bytes. Formats other than csv and jsonl leave out the rows without speech.

    Raises:
        CrossemoError: If `format` is unknown, or is an annotation format and `table` has several
            recordings or no times.

    >>> row = {"path": "a.wav", "start": 1.5, "end": 4, "speaker": "B", "prediction": "anger"}
    >>> format_predictions(pd.DataFrame([row]), "vtt").decode().splitlines()[2:]
    ['00:00:01.500 --> 00:00:04.000', '<v B>anger']
    """
    format = get_format(format) if isinstance(format, str) else format
    if format.is_per_recording and (recording_count := table["path"].nunique()) > 1:
        raise CrossemoError(
            f"A {format.suffix} file holds one recording, got {recording_count:,}. Give "
            f"{format_parameter('format')}, and a directory as {format_parameter('out')}."
        )
    return format.encode(table)


def build_prediction_files(
    table: pd.DataFrame, format: Format, prefix: str = ""
) -> dict[str, bytes]:
    """Return `predictions.*`, or for an annotation format a file for each recording.

    Args:
        table: The predictions, as for `format_predictions`.
        format: An entry of `FORMATS`.
        prefix: What precedes the name of each recording's file, such as `timelines/`.

    Returns:
        Each file's content by its relative path.

    Raises:
        CrossemoError: If `format` is an annotation format and `table` has no times.
    """
    if not format.is_per_recording:
        return {f"predictions{format.suffix}": format.encode(table)}
    stems = make_file_stems(list(table["path"].unique()))
    return {
        f"{prefix}{stems[str(path)]}{format.suffix}": format.encode(rows)
        for path, rows in table.groupby("path", sort=False)
    }


def make_file_stems(paths: list[str]) -> dict[str, str]:
    """Return for each of the distinct `paths` its stem, made valid as a file name and unique."""
    stems = {
        path: re.sub(r'[\x00-\x1f<>:"|?*]', "_", get_stem(path))[:_MAX_STEM_LENGTH]
        for path in paths
    }
    is_shared = pd.Series(stems, dtype="str").str.lower().duplicated(keep=False)
    return {
        path: f"{stem}-{compute_digest(path)[:8]}" if is_shared[path] else stem
        for path, stem in stems.items()
    }
