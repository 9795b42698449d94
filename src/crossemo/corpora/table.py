"""Converting a table of clips to the standard columns."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd

from crossemo.core.errors import CrossemoError
from crossemo.core.progress import format_count, record_warning
from crossemo.corpora.columns import PATH_ALIASES, check_misspelt_columns, rename_standard_columns
from crossemo.corpora.corpus import SOURCE_COLUMN
from crossemo.corpora.embedded_audio import split_embedded_audio
from crossemo.corpora.paths import resolve_paths
from crossemo.corpora.presegmented import find_presegmented_rows
from crossemo.corpora.time_columns import parse_time_column_name, read_times
from crossemo.formats.tables import convert_frame_to_rows, find_table

#: The directory that relative paths start from, or a function from the paths to that directory.
type BaseDirectory = Path | Callable[[Sequence[str]], Path]

# `find_table` counts from 1, and the header is the first row.
_FIRST_ROW_NUMBER = 2
# What a spreadsheet's summary row or a Markdown code fence leaves in the path column.
_NON_DATA_PATH = re.compile(
    r"(?:(?:grand |sub ?-?)?totals?|sum|mean|average):?|(?:```|~~~)\w*", re.I
)


def standardise_table(
    frame: pd.DataFrame,
    base_directory: BaseDirectory,
    source_name: str,
    row_numbers: Sequence[int] | None = None,
) -> pd.DataFrame:
    """Return a table with standard column names, times in seconds and resolved paths.

    Args:
        frame: A row for each clip. Cells may have any type, and may hold audio.
        base_directory: The directory that relative paths start from.
        source_name: The table's name, for messages.
        row_numbers: Each row's number in its file. By default the header is row 1.

    Returns:
        `path`, `start`, `end`, `SOURCE_COLUMN` and the other columns as text, by row number.

    Raises:
        CrossemoError: If the table has no rows or no path column, or a path or a time is invalid.
    """
    frame, embedded_sources = split_embedded_audio(frame, source_name)
    is_text = all(dtype == "str" for dtype in frame.dtypes) and frame.index.names == [None]
    if row_numbers is not None and is_text and not frame.isna().any(axis=None):
        table, indices = frame, pd.Index(range(len(frame)))
    else:
        table = find_table(convert_frame_to_rows(frame), PATH_ALIASES, source_name)
        indices = table.index - _FIRST_ROW_NUMBER
    if table.empty:
        raise CrossemoError(f"{source_name} has no rows.")
    if row_numbers is not None:
        table = table.set_axis(pd.Index(row_numbers)[indices])
    table = rename_standard_columns(table)
    _check_paths(table["path"], source_name)

    paths = table["path"].tolist()
    if callable(base_directory):
        base_directory = base_directory(paths)
    sources: list[object] = [*resolve_paths(paths, base_directory, source_name)]
    if embedded_sources is not None:
        embedded_sources = [embedded_sources[index] for index in indices]
        sources = [
            file if audio is None else audio
            for file, audio in zip(sources, embedded_sources, strict=True)
        ]
    table[SOURCE_COLUMN] = pd.Series(sources, table.index, dtype=object)
    table = _drop_non_data_rows(table, source_name)

    other_names = [name for name in table.columns if not parse_time_column_name(name)]
    roles = {column.role for column in map(parse_time_column_name, table.columns) if column}
    missing_names = [
        name for name in ("emotion", "speaker", "start", "end") if name not in {*table, *roles}
    ]
    check_misspelt_columns(other_names, missing_names, source_name)
    return _replace_time_columns(table, source_name)


def _check_paths(paths: pd.Series, source_name: str) -> None:
    if len(row_numbers := paths.index[paths == ""]):
        raise CrossemoError(f"{source_name}, row {row_numbers[0]}: the path is empty.")
    if len(row_numbers := paths.index[paths.str.contains("\0", regex=False)]):
        raise CrossemoError(
            f"{source_name}, row {row_numbers[0]}: the path holds a null character."
        )


def _drop_non_data_rows(table: pd.DataFrame, source_name: str) -> pd.DataFrame:
    """Return `table` without summary rows and code fences, unless a file has such a name."""
    candidates = table.loc[table["path"].str.fullmatch(_NON_DATA_PATH), SOURCE_COLUMN]
    row_numbers = [
        number
        for number, source in candidates.items()
        if isinstance(source, str) and not Path(source).exists()
    ]
    if not row_numbers:
        return table
    if len(row_numbers) == len(table):
        raise CrossemoError(f"{source_name} has no rows that name a clip.")
    first_path = table["path"][table.index.isin(row_numbers)].iloc[0]
    record_warning(
        f"{source_name}: ignored {format_count(len(row_numbers), 'row')} with a total or a code "
        f"fence in place of a path (first: row {row_numbers[0]}, '{first_path}')."
    )
    return table[~table.index.isin(row_numbers)]


def _replace_time_columns(table: pd.DataFrame, source_name: str) -> pd.DataFrame:
    times, column_names = read_times(table, source_name)
    is_presegmented = find_presegmented_rows(table, times, source_name)
    if is_presegmented.any():
        # The positions in the longer recording stay as metadata.
        times[is_presegmented] = float("nan")
        table = table.rename(
            columns={
                name: f"original_{role}"
                for role, name in column_names.items()
                if name.lower() == role
            }
        )
    else:
        table = table.drop(columns=list(column_names.values()))
    return table.assign(start=times["start"], end=times["end"])
