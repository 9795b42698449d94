"""Finding a table's time columns and converting them to `start` and `end` in seconds."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from crossemo.core.errors import CrossemoError
from crossemo.core.progress import format_count, record_warning
from crossemo.corpora.audio_headers import read_audio_header
from crossemo.corpora.corpus import CHANNEL_COLUMN, SOURCE_COLUMN
from crossemo.formats.tables import normalise_column_name
from crossemo.formats.values import SECONDS_PER_UNIT, make_time_error, parse_seconds

# These names always mean a time, so an invalid value under one is always an error.
_STANDARD_NAMES = ["start", "start_time", "begin", "end", "end_time", "stop"]
_ROLE_BY_WORD = {
    **dict.fromkeys(["start", "begin", "beginning", "beg", "onset", "from"], "start"),
    **dict.fromkeys(["tmin", "xmin"], "start"),
    **dict.fromkeys(["end", "ending", "stop", "finish", "to", "until", "tmax", "xmax"], "end"),
    "offset": "offset",
    **dict.fromkeys(["duration", "dur", "length", "len"], "duration"),
}
_SAMPLES = "samples"
# Matches a name without its punctuation. ELAN's units include `ss.msec` and `hh:mm:ss.ms`.
_TIME_NAME = re.compile(
    r"(?:seg|segment|utt|utterance|clip|turn|audio|speech|chunk|region|interval|event)?"
    r"(?:t|time|timestamp|(?P<sample_prefix>sample))?"
    rf"(?P<word>{'|'.join(_ROLE_BY_WORD)})(?:time|timestamp|ts|point|position|pos|at)?(?:in)?"
    rf"(?:(?P<unit>{'|'.join(SECONDS_PER_UNIT)})|(?P<samples>samples?(?:index|idx)?)"
    r"|(?P<clock>(?:h?h?m?m)?ss(?:ms|msec|mmm|s+|f+)?|hms))?"
)
_TIME_LIKE_NAME = re.compile(
    r"start|begin|beginn|onset|offset|(?<!sen)time|stamp|anfang|debut|début|inicio|zeit|dauer|duration|"
    r"(?<![a-z])(?:end|ende|fin|stop|from|to|von|bis|in|out|t\d?|tc|dur|len|length|frames?|"
    r"samples?|pos|position|span|range|interval|ms|msec|secs?|seconds|minutes?)(?![a-z])"
)
_TIME_LIKE_VALUE = r"\d+:\d\d(?:[:;.,]\d+)*"
# A start may precede 0 by this much even in a row without an end. Lower values, such as -1, are
# probably codes for "unknown".
_MAX_ROUNDING_SECONDS = 0.5


class TimeColumn(NamedTuple):
    """A column whose name means a time.

    Attributes:
        name: The column's name in the table.
        role: 'start', 'end', 'duration', or 'offset', which is a start or an end.
        unit: A key of `SECONDS_PER_UNIT`, 'samples', or None if the name has no unit.
    """

    name: str
    role: str
    unit: str | None


def parse_time_column_name(name: str) -> TimeColumn | None:
    """Return the meaning of a column name such as `Start (ms)`, or None if it is no time."""
    match = _TIME_NAME.fullmatch(re.sub(r"[\W_]+", "", name.casefold()))
    if match is None:
        return None
    unit = "s" if match["clock"] else match["unit"]
    if match["samples"] or (match["sample_prefix"] and not unit):
        unit = _SAMPLES
    return TimeColumn(name, _ROLE_BY_WORD[match["word"]], unit)


def read_times(table: pd.DataFrame, source_name: str) -> tuple[pd.DataFrame, dict[str, str]]:
    """Return each row's start and end.

    Args:
        table: Text columns and `SOURCE_COLUMN`. The index holds row numbers.
        source_name: The table's name, for messages.

    Returns:
        The columns `start` and `end` in seconds, with NaN where a row has none, and the name of
        the table's column that each of the two replaces, if any.

    Raises:
        CrossemoError: If a time is invalid or its unit is ambiguous, or if rows of the same audio
            differ in a time-like column that is not understood.
    """
    columns = _select_time_columns(table)
    times = pd.DataFrame(np.nan, table.index, ["start", "end"])
    is_required = table[SOURCE_COLUMN].duplicated().any() or any(
        normalise_column_name(column.name) in _STANDARD_NAMES for column in columns.values()
    )
    if columns:
        try:
            if is_required or _is_unambiguous(columns):
                times = _parse_times(table, columns, source_name)
            else:
                columns = _ignore_columns(columns, source_name, "")
        except CrossemoError as error:
            if is_required or not _has_non_time_values(table, columns):
                raise
            columns = _ignore_columns(columns, source_name, f" ({str(error).rstrip('.')})")
    _check_ignored_columns(table, times, [column.name for column in columns.values()], source_name)
    return times, {role: column.name for role, column in columns.items() if role != "duration"}


def _select_time_columns(table: pd.DataFrame) -> dict[str, TimeColumn]:
    """Return the column to use for 'start', and for 'end' or 'duration', where there is one."""

    def get_rank(column: TimeColumn) -> int:
        name = normalise_column_name(column.name)
        if name in _STANDARD_NAMES:
            return _STANDARD_NAMES.index(name)
        return len(_STANDARD_NAMES) + (name in ("from", "to", "length", "len"))

    columns: dict[str, TimeColumn] = {}
    for column in sorted(filter(None, map(parse_time_column_name, table.columns)), key=get_rank):
        columns.setdefault(column.role, column)
    if offset := columns.pop("offset", None):
        # `offset` is the end beside an onset, and the start beside a duration.
        columns.setdefault("end" if "start" in columns else "start", offset)
    if "end" in columns or "start" not in columns:
        columns.pop("duration", None)
    return columns


def _is_unambiguous(columns: dict[str, TimeColumn]) -> bool:
    """Return whether the names alone show that the columns are positions in the recording."""
    if any(column.unit for column in columns.values()):
        return True
    names = {normalise_column_name(column.name) for column in columns.values()}
    return len(columns) == 2 and not names & {"from", "to"}


def _has_non_time_values(table: pd.DataFrame, columns: dict[str, TimeColumn]) -> bool:
    """Return whether a column holds dates, names or the like, and not times with a typing error."""
    return any(
        not table[column.name].str.fullmatch(r"-?\d{1,7}(?:[:.,]\d+)*").any()
        for column in columns.values()
        if column.unit is None
    )


def _ignore_columns(
    columns: dict[str, TimeColumn], source_name: str, reason: str
) -> dict[str, TimeColumn]:
    names = " and ".join(f"'{column.name}'" for column in columns.values())
    record_warning(
        f"{source_name}: whole files are used, and {names} ignored{reason}. For positions in the "
        "recording, use columns named 'start' and 'end'."
    )
    return {}


def _parse_times(
    table: pd.DataFrame, columns: dict[str, TimeColumn], source_name: str
) -> pd.DataFrame:
    _check_units(list(columns.values()), source_name)
    sample_seconds: float | pd.Series = 1.0
    if any(column.unit == _SAMPLES for column in columns.values()):
        sample_seconds = 1 / _read_sample_rates(table, source_name)
    times = pd.DataFrame(np.nan, table.index, ["start", "end"])
    for role, column in columns.items():
        times[role] = parse_seconds(
            table[column.name],
            source_name,
            unit_seconds=SECONDS_PER_UNIT.get(column.unit or "s", sample_seconds),
            allow_negative=role == "start",
        )
    if "duration" in times:
        times["end"] = (times["start"].fillna(0) + times.pop("duration")).round(9)
    if len(early_rows := times[times["start"] < 0]):
        is_valid = (early_rows["end"] > 0) | (early_rows["start"] > -_MAX_ROUNDING_SECONDS)
        if not is_valid.all():
            invalid_times = early_rows["start"][~is_valid].rename(columns["start"].name)
            raise make_time_error(invalid_times, source_name)
        record_warning(
            f"{source_name}: a negative start is read as 0 s in "
            f"{format_count(len(early_rows), 'row')} (first: row {early_rows.index[0]}, "
            f"{early_rows['start'].iloc[0]:g} s)."
        )
        times["start"] = times["start"].clip(lower=0)
    return times


def _check_units(columns: list[TimeColumn], source_name: str) -> None:
    unitless = [column.name for column in columns if column.unit is None]
    scaled = [column.name for column in columns if SECONDS_PER_UNIT.get(column.unit or "s") != 1]
    if unitless and scaled:
        raise CrossemoError(
            f"{source_name}: '{scaled[0]}' is not in seconds, and '{unitless[0]}' has no unit. "
            f"Add its unit to the name, as in '{unitless[0]} (s)' or '{unitless[0]} (ms)'."
        )


def _read_sample_rates(table: pd.DataFrame, source_name: str) -> pd.Series:
    sources = table[SOURCE_COLUMN].tolist()
    rates = {source: read_audio_header(source).sample_rate for source in set(sources)}
    sample_rates = pd.Series([rates[source] for source in sources], table.index, dtype=float)
    if len(unknown_paths := table["path"][sample_rates.isna()]):
        raise CrossemoError(
            f"{source_name}, row {unknown_paths.index[0]}: the times are in samples, but "
            f"{unknown_paths.iloc[0]} cannot be opened to read its sample rate."
        )
    return sample_rates


def _check_ignored_columns(
    table: pd.DataFrame, times: pd.DataFrame, used_names: list[str], source_name: str
) -> None:
    """Refuse a time-like column that distinguishes rows which would get the same audio."""
    regions = times.assign(source=table[SOURCE_COLUMN], channel=table.get(CHANNEL_COLUMN, ""))
    is_repeated = regions.duplicated(keep=False)
    # Rows that have both times are located. Another time in them is, for example, a rater's.
    is_repeated &= times.isna().any(axis=1)
    if not is_repeated.any():
        return
    rows, regions = table[is_repeated], regions[is_repeated]
    for name in table.columns.difference([*used_names, "path", SOURCE_COLUMN], sort=False):
        values = rows[name]
        words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()
        is_time_like = values.str.contains(_TIME_LIKE_VALUE).all() or (
            _TIME_LIKE_NAME.search(words) and values.str.match(r"\W*\d").any()
        )
        differs = regions.duplicated() & ~regions.assign(value=values).duplicated()
        if is_time_like and differs.any():
            raise CrossemoError(
                f"{source_name}: the column '{name}' looks like a time but is not understood, so "
                f"row {values[differs].index[0]} ('{values[differs].iloc[0]:.40}') would get the "
                f"same audio as an earlier row of {rows['path'][differs].iloc[0]}. Name the time "
                "columns 'start' and 'end', with a unit if it is not seconds, as in 'start (ms)'. "
                f"If '{name}' is not a position in the recording, remove it."
            )
