"""Recognising files that were already cut at a table's times from a longer recording."""

import numpy as np
import pandas as pd

from crossemo.core.progress import format_count, record_warning
from crossemo.corpora.audio_headers import read_audio_header
from crossemo.corpora.corpus import SOURCE_COLUMN

_MAX_PROBED_FILES = 32
# How far a file's duration may differ from end minus start, because cutters pad and round.
_LENGTH_TOLERANCE_SECONDS = 0.3
_RELATIVE_LENGTH_TOLERANCE = 0.05
# How far a rounded end may lie past the end of its file.
_END_TOLERANCE_SECONDS = 0.1


def find_presegmented_rows(table: pd.DataFrame, times: pd.DataFrame, source_name: str) -> pd.Series:
    """Find the rows whose times are positions in a longer recording, and not in their file.

    Such a row is its file's only region, ends after the file does, and is as long as the file.
    Only the headers of a sample of files are read unless one of them has such a row.

    Args:
        table: A table with `path` and `SOURCE_COLUMN`.
        times: Its `start` and `end` in seconds.
        source_name: The table's name, for the warning that says which rows were found.

    Returns:
        A boolean for each row of `table`.
    """
    is_presegmented = pd.Series(False, table.index)
    sources = table[SOURCE_COLUMN]
    region_sources = sources[~times.assign(source=sources).duplicated()]
    is_candidate = (times["start"] > 0) & times["end"].notna()
    is_candidate &= ~sources.isin(region_sources[region_sources.duplicated()])
    candidates = times[is_candidate].assign(source=sources[is_candidate])
    if candidates.empty:
        return is_presegmented
    has_file_length, ends_after_file = _compare_with_files(
        candidates.iloc[:: len(candidates) // _MAX_PROBED_FILES + 1]
    )
    if not (has_file_length & ends_after_file).any():
        return is_presegmented
    has_file_length, ends_after_file = _compare_with_files(candidates)
    if has_file_length.mean() > 0.5:
        # The table as a whole is of this kind, so rows with imprecise times are too.
        is_presegmented[is_candidate] = has_file_length | ends_after_file
    else:
        is_presegmented[is_candidate] = has_file_length & ends_after_file
    record_warning(
        f"{source_name}: the whole file is used for "
        f"{format_count(int(is_presegmented.sum()), 'row')} whose times are positions in a longer "
        "recording: end minus start is the file's duration "
        f"(first: {table['path'][is_presegmented].iloc[0]})."
    )
    return is_presegmented


def _compare_with_files(regions: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Return whether each region is as long as its file, and whether it ends after the file."""
    durations = np.array([read_audio_header(source).duration for source in regions["source"]])
    starts, ends = regions["start"].to_numpy(), regions["end"].to_numpy()
    tolerances = _LENGTH_TOLERANCE_SECONDS + _RELATIVE_LENGTH_TOLERANCE * durations
    excess = ends - durations
    # A region that starts at 0.05 s and ends 0.15 s late is in its file, with a rounded end.
    has_file_length = np.abs(ends - starts - durations) <= np.minimum(tolerances, excess / 2)
    return has_file_length, excess > _END_TOLERANCE_SECONDS
