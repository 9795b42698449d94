"""The participant sheet, and its join to a run's segments."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from crossemo.analysis.design import PARTICIPANT
from crossemo.core.errors import CrossemoError
from crossemo.core.files import PathLike
from crossemo.core.parameters import format_argument
from crossemo.core.progress import logger
from crossemo.corpora.columns import COLUMN_ALIASES, PATH_ALIASES
from crossemo.formats.tables import (
    convert_frame_to_rows,
    find_table,
    normalise_column_name,
    read_rows,
)
from crossemo.workflows.study.matching import match_recordings, normalise_values

#: The normalised names of each column that can identify a row, in order of preference.
_KEY_ALIASES = {
    PARTICIPANT: [PARTICIPANT, "participant_id", "subject", "subject_id", "patient", "patient_id"],
    "path": ["recording", *PATH_ALIASES],
    "speaker": COLUMN_ALIASES["speaker"],
}


@dataclass(frozen=True, eq=False)
class Sheet:
    """A participant sheet: text under normalised column names, indexed by row number."""

    name: str
    table: pd.DataFrame


@dataclass(frozen=True, eq=False)
class SheetJoin:
    """A sheet's row for each segment.

    Attributes:
        rows: The sheet's cells with the segments' index, and "" for a segment without a row.
        is_matched: Whether each segment has a row.
        keys: The sheet's columns that were matched.
        unused_rows: A description of each row that no segment matched.
    """

    rows: pd.DataFrame
    is_matched: pd.Series
    keys: list[str]
    unused_rows: list[str]


def read_sheet(sheet: PathLike | pd.DataFrame, requested_names: Collection[str]) -> Sheet:
    """Read a participant sheet. Its key columns are renamed to participant, path and speaker.

    Args:
        sheet: A table file or a data frame.
        requested_names: The normalised column names that the user gave. They are not renamed.

    Raises:
        CrossemoError: If the table cannot be read, or has no known column.
    """
    if isinstance(sheet, pd.DataFrame):
        name, rows = "The sheet", convert_frame_to_rows(sheet)
    else:
        name, rows = Path(sheet).name, read_rows(Path(sheet).expanduser())
    aliases = [alias for each in _KEY_ALIASES.values() for alias in each]
    table = find_table(rows, [*aliases, *requested_names], name)
    table = table.rename(columns=normalise_column_name)
    for key, key_aliases in _KEY_ALIASES.items():
        alias = next((each for each in key_aliases if each in table), None)
        if alias and key not in table:
            table[key] = table[alias] if alias in requested_names else table.pop(alias)
    return Sheet(name, table)


def join_sheet(
    sheet: Sheet, columns: pd.DataFrame, used_names: list[str], sources: Mapping[str, str]
) -> SheetJoin:
    """Match segments to a sheet's rows on the recording, the speaker and shared columns.

    Args:
        sheet: The sheet.
        columns: What the run and the pattern say of each segment, as text.
        used_names: The columns that the study needs. Those on both sides are matched too.
        sources: The absolute path of each recording, by its `path` in the run.

    Raises:
        CrossemoError: If there is nothing to match on, nothing matches, or two rows with the
            same keys disagree.
    """
    table = sheet.table
    keys = {
        name: name
        for name in ("path", "speaker", *used_names)
        if name in table and name in columns and (columns[name] != "").any()
    }
    if keys.keys().isdisjoint(["path", "speaker", PARTICIPANT]):
        if PARTICIPANT not in table or (columns["speaker"] == "").all():
            raise _make_join_error(f"{sheet.name} has no column that the run has too.")
        keys[PARTICIPANT] = "speaker"

    sheet_keys = pd.DataFrame({name: normalise_values(table[name]) for name in keys})
    run_keys = pd.DataFrame({name: normalise_values(columns[keys[name]]) for name in keys})
    if "path" in keys:
        sheet_keys["path"] = table["path"].map(match_recordings(table["path"], sources, sheet.name))
        run_keys["path"] = columns["path"]
    sheet_keys = sheet_keys[(sheet_keys != "").all(axis=1)]
    _check_duplicates(sheet, sheet_keys, [name for name in used_names if name in table])

    sheet_index, run_index = map(pd.MultiIndex.from_frame, (sheet_keys, run_keys))
    is_first = ~sheet_index.duplicated()
    positions = sheet_index[is_first].get_indexer(run_index)
    if (positions < 0).all():
        sheet_example = _describe_row(table.iloc[0], keys) if len(table) else "no rows"
        raise _make_join_error(
            f"No row of {sheet.name} matches the run: it has {sheet_example}, and the run has "
            f"{_describe_row(columns.iloc[0], keys.values())}."
        )
    row_numbers = np.where(positions < 0, -1, sheet_keys.index[is_first][positions])
    rows = table.reindex(row_numbers, fill_value="").set_axis(columns.index)
    unused = table.drop(index=sheet_keys.index[sheet_index.isin(run_index)])
    logger.info("Joined %s by %s.", sheet.name, " and ".join(keys.values()))
    return SheetJoin(
        rows,
        pd.Series(positions >= 0, columns.index),
        list(keys.values()),
        [f"row {number}: {_describe_row(row, keys)}" for number, row in unused.iterrows()],
    )


def _check_duplicates(sheet: Sheet, keys: pd.DataFrame, names: list[str]) -> None:
    key_columns = [keys[name] for name in keys]
    for name in names:
        values = normalise_values(sheet.table[name][keys.index])
        groups = values.groupby(key_columns)
        if len(conflicts := values.index[values != groups.transform("first")]):
            group_numbers = groups.ngroup()
            first = (group_numbers == group_numbers[conflicts[0]]).idxmax()
            raise CrossemoError(
                f"{sheet.name}, rows {first} and {conflicts[0]} both have "
                f"{_describe_row(sheet.table.loc[conflicts[0]], keys.columns)}, but differ in "
                f"{name}. Correct one, or add a column `recording` that tells them apart."
            )


def _describe_row(row: pd.Series | pd.DataFrame, names: Collection[str]) -> str:
    return ", ".join(f"{name} '{row[name]}'" for name in names)


def _make_join_error(cause: str) -> CrossemoError:
    return CrossemoError(
        f"{cause} Give the sheet a column `recording` or `speaker`, or take the participant from "
        f"the file names with {format_argument('pattern', '{participant}_{visit}')}."
    )
