"""Each cell's recording conditions, from a sample of its segments' audio."""

import numpy as np
import pandas as pd

from crossemo.analysis.conditions import MEASURED_CONDITIONS, measure_conditions
from crossemo.audio.decode import read_blocks
from crossemo.core.errors import AudioInputError
from crossemo.core.executor import map_unordered
from crossemo.core.progress import format_count, record_warning, show_progress
from crossemo.core.types import Array
from crossemo.corpora.corpus import CHANNEL_COLUMN
from crossemo.data.recording import Region
from crossemo.workflows.study.run_directory import RunDirectory

_MAX_SEGMENTS_PER_CELL = 6
# Large studies get fewer segments for each cell, down to one, so that decoding takes seconds.
_SEGMENT_BUDGET = 1200
# Some of the pause before a segment is read too, for the noise floor.
_LEAD_SECONDS = 0.3
_MAX_REGION_SECONDS = 8.0


def sample_conditions(run: RunDirectory, segments: pd.DataFrame, cell_index: Array) -> pd.DataFrame:
    """Return each cell's median of `MEASURED_CONDITIONS`, with NaN and a warning without audio.

    Args:
        run: The run.
        segments: Rows of `run.segments`.
        cell_index: The cell of each of them, of shape (segment_count,).
    """
    sizes = np.bincount(cell_index)
    count = int(np.clip(_SEGMENT_BUDGET // len(sizes), 1, _MAX_SEGMENTS_PER_CELL))
    # Evenly spaced segments cover a cell's recordings, and need no seed.
    offsets = (np.outer(sizes, np.arange(count) + 0.5) / count).astype(int)
    positions = np.unique((np.cumsum(sizes) - sizes)[:, None] + offsets)
    indices = np.argsort(cell_index, kind="stable")[positions]
    regions = [_make_region(run, row) for _, row in segments.iloc[indices].iterrows()]

    values = np.empty((len(regions), len(MEASURED_CONDITIONS)))
    with show_progress("Measuring recording conditions", len(regions)) as advance:
        for index, measurements in map_unordered(_measure_region, regions):
            values[index] = measurements
            advance(1)
    table = pd.DataFrame(values, columns=MEASURED_CONDITIONS)
    conditions = table.groupby(cell_index[indices]).median().round(1)
    is_unknown = conditions.isna().any(axis=1).to_numpy()
    if is_unknown.any():
        source = regions[int(is_unknown[cell_index[indices]].argmax())].source
        record_warning(
            f"Recording conditions were not checked for {is_unknown.sum():,} of "
            f"{format_count(len(sizes), 'row')} of participants.csv, as their audio has moved or "
            f"cannot be read, first {source!s}."
        )
    return conditions.reset_index(drop=True)


def _make_region(run: RunDirectory, row: pd.Series) -> Region:
    start = max(float(np.nan_to_num(row["start"])) - _LEAD_SECONDS, 0)
    end = None if np.isnan(row["end"]) else min(row["end"], start + _MAX_REGION_SECONDS)
    channel = row.get(CHANNEL_COLUMN, "")
    return Region(run.sources[row["path"]], start, end, int(channel) if channel.isdigit() else None)


def _measure_region(region: Region) -> tuple[float, float, float]:
    try:
        return measure_conditions(next(read_blocks(region)))
    except AudioInputError:
        return np.nan, np.nan, np.nan
