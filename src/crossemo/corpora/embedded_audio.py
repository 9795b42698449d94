"""Audio that a table holds in its cells, as encoded bytes or as samples."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crossemo.core.errors import CrossemoError
from crossemo.corpora.audio_headers import read_audio_header
from crossemo.corpora.columns import PATH_ALIASES
from crossemo.data.recording import AUDIO_SUFFIXES, Audio
from crossemo.formats.tables import normalise_column_name


class EmbeddedAudio(bytes):
    """The content of an audio file. It prints as its `name`, so no message shows the bytes."""

    name: str

    def __repr__(self) -> str:
        return self.name

    __str__ = __repr__


def split_embedded_audio(
    frame: pd.DataFrame, source_name: str
) -> tuple[pd.DataFrame, list[EmbeddedAudio | Audio | None] | None]:
    """Separate the audio in a table's cells from the other values.

    Args:
        frame: A table. An audio cell is an `Audio`, a file's bytes, or a Hugging Face audio
            value: a dictionary with `bytes` and `path`, or with `array` and `sampling_rate`.
        source_name: The table's name, for error messages.

    Returns:
        The table with a name in place of each audio cell, and each row's audio, which is None if
        the row names a file. The list is None if no column holds audio.

    Raises:
        CrossemoError: If several columns hold audio, and their names do not say which to use.
    """
    column_name = _find_audio_column(frame, source_name)
    if column_name is None:
        return frame, None
    cells = frame[column_name].tolist()
    names, sources = [], []
    contents_by_name: dict[str, set[bytes]] = defaultdict(set)
    for cell in cells:
        if content := _get_content(cell):
            contents_by_name[_get_name(cell)].add(content)
    for number, cell in enumerate(cells, 1):
        name, content = _get_name(cell), _get_content(cell)
        source: EmbeddedAudio | Audio | None = cell if isinstance(cell, Audio) else None
        if content is not None:
            # Outputs identify a recording by its name, so different recordings cannot share one.
            if not name or len(contents_by_name[name]) > 1:
                name = f"{name or column_name}#{number}"
            source = EmbeddedAudio(content)
            source.name = name
        elif isinstance(cell, dict) and cell.get("array") is not None:
            name = name or f"{column_name}#{number}"
            source = Audio(_get_samples(cell["array"]), cell.get("sampling_rate") or 0, name)
        names.append(name)
        sources.append(source)
    frame = frame.copy(deep=False)
    frame[column_name] = names
    if not any(normalise_column_name(str(name)) in PATH_ALIASES for name in frame.columns):
        frame = frame.rename(columns={column_name: "path"})
    return frame, sources


def _find_audio_column(frame: pd.DataFrame, source_name: str) -> Any:
    path_names, other_names = [], []
    for name, column in frame.items():
        cell = next(filter(_may_be_audio, column), None) if column.dtype == object else None
        if cell is None:
            continue
        if normalise_column_name(str(name)) in PATH_ALIASES:
            path_names.append(name)
        elif _is_audio(cell):
            other_names.append(name)
    names = path_names or other_names
    if len(names) > 1:
        raise CrossemoError(
            f"{source_name} has several columns that hold audio: {names}. Name only the one to "
            "use 'audio'."
        )
    return names[0] if names else None


def _may_be_audio(cell: object) -> bool:
    if isinstance(cell, dict):
        return "bytes" in cell or "array" in cell or "path" in cell
    return isinstance(cell, Audio | bytes)


def _is_audio(cell: object) -> bool:
    """Tell audio from other binary data, such as an image, which has the same structure."""
    if isinstance(cell, Audio) or (isinstance(cell, dict) and "sampling_rate" in cell):
        return True
    if content := _get_content(cell):
        return read_audio_header(content).sample_rate > 0
    return Path(_get_name(cell)).suffix.lower() in AUDIO_SUFFIXES


def _get_name(cell: Any) -> str:
    if isinstance(cell, dict):
        return cell.get("path") or ""
    is_missing = pd.api.types.is_scalar(cell) and pd.isna(cell)
    return "" if is_missing or type(cell) is bytes else str(cell)


def _get_content(cell: object) -> bytes | None:
    content = cell.get("bytes") if isinstance(cell, dict) else cell
    return content if isinstance(content, bytes) else None


def _get_samples(array: Any) -> np.ndarray:
    samples = np.asarray(array)
    # Arrow returns the channels of a nested list as an array of arrays.
    return np.array(samples.tolist()) if samples.dtype == object else samples
