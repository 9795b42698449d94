"""What `study` reads from the output directory of `run`."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crossemo.analysis.study import AROUSAL, name_share_columns
from crossemo.core.errors import CrossemoError
from crossemo.core.files import PathLike
from crossemo.core.outputs import INCOMPLETE_FILE_NAME
from crossemo.core.progress import capture_warnings, record_warning
from crossemo.core.types import Array
from crossemo.corpora.paths import resolve_paths
from crossemo.data.labels import NO_SPEECH
from crossemo.data.predictions import LABEL_SOURCE_COLUMN, UNCERTAIN
from crossemo.formats.tables import find_table, read_rows
from crossemo.formats.values import parse_numbers

_SEGMENT_KEYS = ["path", "start", "end", "speaker"]
_SPEAKER_KEYS = ["path", "speaker"]


@dataclass(frozen=True, eq=False)
class RunDirectory:
    """A finished run.

    Attributes:
        path: The directory.
        metadata: The content of `run.json`.
        segments: The rows of `predictions.csv` that have speech, indexed by row number. Times,
            `confidence` and the probabilities are numbers, and the rest is text.
        summary: The rows of `summary.csv`, as text.
        sources: The absolute path of each recording at the time of the run, by its `path`.
    """

    path: Path
    metadata: dict[str, Any]
    segments: pd.DataFrame
    summary: pd.DataFrame
    sources: dict[str, str]

    @property
    def labels(self) -> list[str]:
        """The model's classes."""
        return list(self.metadata["labels"])


def read_run_directory(path: PathLike) -> RunDirectory:
    """Read the outputs of `run`.

    Args:
        path: The `out` of that run.

    Raises:
        CrossemoError: If a file is missing or malformed, or the run found no speech.
    """
    directory = Path(path).expanduser()
    for name in "predictions.csv", "summary.csv", "run.json":
        if not (directory / name).is_file():
            raise CrossemoError(
                f"{directory} has no {name}. Give the output directory of `crossemo run`."
            )
    if (directory / INCOMPLETE_FILE_NAME).exists():
        raise CrossemoError(f"The run in {directory} was interrupted. Repeat `crossemo run`.")
    try:
        metadata = json.loads((directory / "run.json").read_bytes())
        labels, target_path = list(metadata["labels"]), metadata["target"]["path"]
    except (ValueError, KeyError, TypeError) as error:
        raise CrossemoError(
            f"{directory / 'run.json'} is damaged ({error}). Repeat `crossemo run`."
        ) from error

    numeric_names = ["start", "end", "confidence", *(f"p_{label}" for label in labels)]
    table = _read_table(directory / "predictions.csv", ["prediction", *numeric_names])
    segments = table[table["prediction"] != NO_SPEECH].copy()
    if segments.empty:
        raise CrossemoError(f"The run in {directory} found no speech.")
    if len(unknown := segments["prediction"][~segments["prediction"].isin([*labels, UNCERTAIN])]):
        raise CrossemoError(
            f"predictions.csv, row {unknown.index[0]}: the prediction '{unknown.iloc[0]}' is not "
            f"one of {', '.join(labels)}."
        )
    for name in numeric_names:
        segments[name] = parse_numbers(segments[name], "predictions.csv")

    base = Path(target_path or ".").absolute()
    paths = segments["path"].unique().tolist()
    with capture_warnings():
        sources = resolve_paths(paths, base.parent if base.is_file() else base, "predictions.csv")
    summary = _read_table(directory / "summary.csv", ["covers", "segments"])
    return RunDirectory(
        directory, metadata, segments, summary, dict(zip(paths, sources, strict=True))
    )


def get_human_mask(segments: pd.DataFrame) -> Array:
    """Return whether a person gave each segment's label, of shape (segment_count,)."""
    if LABEL_SOURCE_COLUMN not in segments:
        return np.zeros(len(segments), bool)
    return (segments[LABEL_SOURCE_COLUMN] == "human").to_numpy()


def read_arousal(segments: pd.DataFrame) -> Array | None:
    """Return each segment's arousal, or None unless all have a number from 0 to 1."""
    if AROUSAL not in segments:
        return None
    # A run without this output passes a column of the user's own through under the same name.
    arousal = pd.to_numeric(segments[AROUSAL], errors="coerce")
    return arousal.to_numpy(float) if arousal.between(0, 1).all() else None


def read_unadapted(run: RunDirectory, segments: pd.DataFrame, cell_index: Array) -> Array | None:
    """Return the labels without adaptation, as `StudyData.unadapted`, or None with a warning.

    Args:
        run: The run.
        segments: Rows of `run.segments`.
        cell_index: The cell of each of them.

    Raises:
        CrossemoError: If a table is malformed.
    """
    if run.metadata.get("method") == "none":
        return None
    if (run.path / "unadapted.csv").is_file():
        table = _read_table(run.path / "unadapted.csv", ["start", "end", "prediction"])
        for name in "start", "end":
            table[name] = parse_numbers(table[name], "unadapted.csv")
        labels = _look_up_rows(segments, table, _SEGMENT_KEYS)["prediction"]
        if labels.notna().all():
            return np.equal.outer(labels.to_numpy(str), run.labels).astype(float)
    # Version 0.2 kept only each recording and speaker's shares, which cannot be split up.
    names = [f"unadapted_{name}" for name in name_share_columns(run.labels)]
    cell_counts = segments.assign(cell=cell_index).groupby(_SPEAKER_KEYS)["cell"].nunique()
    if cell_counts.max() == 1 and set(names) <= set(run.summary.columns):
        rows = _look_up_rows(segments, run.summary, _SPEAKER_KEYS)
        shares = np.column_stack([parse_numbers(rows[name], "summary.csv") for name in names])
        if not np.isnan(shares).any():
            return shares
    record_warning(
        f"{run.path} lacks each segment's label without adaptation, so the findings were not "
        "checked against it. Repeat `crossemo run`."
    )
    return None


def _read_table(path: Path, required_names: list[str]) -> pd.DataFrame:
    table = find_table(read_rows(path), ["path"], path.name)
    for name in (*_SPEAKER_KEYS, *required_names):
        if name not in table:
            raise CrossemoError(f"{path} has no column '{name}'. Repeat `crossemo run`.")
    return table


def _look_up_rows(segments: pd.DataFrame, table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    return segments[keys].merge(table.drop_duplicates(keys), how="left")
