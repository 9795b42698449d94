"""Parsing numbers and times from table cells. A column's index holds its row numbers."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd

from crossemo.core.errors import CrossemoError
from crossemo.core.types import Array, FloatArray
from crossemo.data.missing_values import MISSING_VALUES

MAX_TIME_SECONDS = 1e7
#: The length of each time unit in seconds, by its spellings in lower case.
SECONDS_PER_UNIT = {
    **dict.fromkeys(["ns", "nanoseconds"], 1e-9),
    **dict.fromkeys(["us", "\N{GREEK SMALL LETTER MU}s", "usec", "microseconds"], 1e-6),
    **dict.fromkeys(["ms", "msec", "msecs", "millis", "millisecond", "milliseconds"], 1e-3),
    **dict.fromkeys(["cs", "centiseconds"], 1e-2),
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1.0),
    **dict.fromkeys(["m", "min", "mins", "minute", "minutes"], 60.0),
    **dict.fromkeys(["h", "hour", "hours"], 3600.0),
}

_AMBIGUOUS_COMMA = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_CLOCK_TIME = re.compile(r"(-?)(?:(\d+) days?,? )?(?:(\d+):)?(\d+):([0-5]?\d(?:[.,]\d+)?)")
_QUANTITY = re.compile(r"(\d+(?:[.,]\d+)?) ?([^\W\d_]+) ?")
_COMMON_MISSING_CELLS = dict.fromkeys(["", "NA", "N/A", "?"], "nan")


def parse_numbers(column: pd.Series, source_name: str) -> pd.Series:
    """Return a column as floats, with NaN for a missing value. A decimal comma is accepted.

    Args:
        column: Numbers or text.
        source_name: The table's name, for error messages.

    Raises:
        CrossemoError: If a cell is not a number, or its comma could also group thousands.
    """
    if pd.api.types.is_numeric_dtype(column):
        return column.astype(float)
    text = column.astype(str).fillna("").str.strip().str.lower()
    text = text.mask(text.isin(MISSING_VALUES), "nan")
    try:
        return text.astype(float)
    except ValueError:
        text = text.str.normalize("NFKC").str.replace("\N{MINUS SIGN}", "-")
        text = text.str.replace(r"[ '](?=\d{3})", "", regex=True)
    comma_cells = text[text.str.contains(",")]
    if len(comma_cells) and comma_cells.str.fullmatch(_AMBIGUOUS_COMMA.pattern).all():
        value = comma_cells.iloc[0]
        raise CrossemoError(
            f"{source_name}, row {comma_cells.index[0]}: the {column.name} '{value}' could be "
            f"{value.replace(',', '.')} or {value.replace(',', '')}. Write the one you mean."
        )
    has_decimal_comma = text.str.rfind(",") > text.str.rfind(".")
    if has_decimal_comma.any() and not text.str.contains(r",\d{3}\.").any():
        text = text.mask(has_decimal_comma, text.str.replace(".", "").str.replace(",", "."))
    values = pd.to_numeric(text.str.replace(",", ""), errors="coerce").astype(float)
    if len(invalid_cells := column[values.isna() & (text != "nan")]):
        raise CrossemoError(
            f"{source_name}, row {invalid_cells.index[0]}: the {column.name} "
            f"'{invalid_cells.iloc[0]!s:.60}' is not a number."
        )
    return values


def parse_number_matrix(
    cells: Array, row_numbers: list[int], column_names: list[str], source_name: str
) -> FloatArray:
    """Parse many columns at once, by the rules of `parse_numbers`.

    Args:
        cells: Strings in an object array of shape (rows, columns).
        row_numbers: Each row's number in the file, for error messages.
        column_names: Each column's name, for error messages.
        source_name: The table's name, for error messages.

    Returns:
        A float32 array of shape (rows, columns).

    Raises:
        CrossemoError: As `parse_numbers`.
    """
    with suppress(ValueError):
        return cells.astype(np.float32)
    # Parsing column by column costs milliseconds a column, so the common cases avoid it.
    values = [_COMMON_MISSING_CELLS.get(cell, cell) for cell in cells.ravel().tolist()]
    if any("," in cell and not _AMBIGUOUS_COMMA.fullmatch(cell.strip()) for cell in values):
        values = [cell.replace(",", ".") for cell in values]
    with suppress(ValueError):
        return np.array(values, object).astype(np.float32).reshape(cells.shape)
    columns = [
        parse_numbers(pd.Series(column, row_numbers, name=name), source_name)
        for name, column in zip(column_names, cells.T, strict=True)
    ]
    return np.column_stack(columns).astype(np.float32)


def parse_seconds(
    column: pd.Series,
    source_name: str,
    *,
    unit_seconds: float | pd.Series = 1.0,
    allow_negative: bool = False,
) -> pd.Series:
    """Return a column of times in seconds, with NaN for a missing value.

    Args:
        column: Times such as `62.5`, `1:02.5`, `0 days 00:01:02.5`, `1m 2.5s` or `62500 ms`.
        source_name: The table's name, for error messages.
        unit_seconds: The unit of a number without one, in seconds: one value, or one per row.
        allow_negative: If False, a negative time is an error.

    Raises:
        CrossemoError: If a cell is not a time, or is over `MAX_TIME_SECONDS`.
    """
    if pd.api.types.is_timedelta64_dtype(column):
        return column.dt.total_seconds()
    explicit_seconds = pd.Series(np.nan, column.index)
    if not pd.api.types.is_numeric_dtype(column):
        explicit_seconds[:] = np.fromiter(map(_parse_time_with_units, column.tolist()), float)
        column = column.mask(explicit_seconds.notna())
        if np.any(unit_seconds < 1):
            _check_thousands_points(column, source_name)
    seconds = parse_numbers(column, source_name)
    if np.any(unit_seconds != 1):
        seconds = (seconds * unit_seconds).round(9)
    seconds = seconds.mask(explicit_seconds.notna(), explicit_seconds)
    is_invalid = (seconds.abs() > MAX_TIME_SECONDS) | ((seconds < 0) & (not allow_negative))
    if is_invalid.any():
        raise make_time_error(seconds[is_invalid].rename(str(column.name)), source_name)
    return seconds


def make_time_error(invalid_times: pd.Series, source_name: str) -> CrossemoError:
    """Return the error for the first of some times that are out of range.

    Args:
        invalid_times: Times in seconds, named after their column.
        source_name: The table's name.
    """
    return CrossemoError(
        f"{source_name}, row {invalid_times.index[0]}: the {invalid_times.name} "
        f"{invalid_times.iloc[0]:g} is not a time. Give seconds from the start of the recording."
    )


def _check_thousands_points(column: pd.Series, source_name: str) -> None:
    """Refuse `2.900` in a column of a small unit, where it may mean 2900."""
    text = column.fillna("").astype(str).str.strip()
    cells = text[text.str.contains(".", regex=False)]
    if len(cells) and cells.str.fullmatch(r"[1-9]\d{0,2}(?:\.\d{3})+").all():
        raise CrossemoError(
            f"{source_name}, row {cells.index[0]}: the point in the {column.name} "
            f"'{cells.iloc[0]}' could group thousands. Write {cells.iloc[0].replace('.', '')} if "
            "so, or else correct the unit in the column's name."
        )


def _parse_time_with_units(cell: object) -> float:
    """Return the seconds of a clock time or of numbers with units, and NaN for any other cell."""
    if not isinstance(cell, str):
        return np.nan
    text = cell.strip()
    if ":" in text and (match := _CLOCK_TIME.fullmatch(text)):
        sign, *parts = match.groups()
        days, hours, minutes, seconds = (float((part or "0").replace(",", ".")) for part in parts)
        total = round(((days * 24 + hours) * 60 + minutes) * 60 + seconds, 9)
        return -total if sign else total
    if not text[-1:].isalpha():
        return np.nan
    text = text.casefold().removeprefix("pt")  # ISO 8601 writes PT1M2.5S.
    quantities = _QUANTITY.findall(text)
    if _QUANTITY.sub("", text) or any(
        unit not in SECONDS_PER_UNIT or _AMBIGUOUS_COMMA.fullmatch(number)
        for number, unit in quantities
    ):
        return np.nan
    lengths = [float(n.replace(",", ".")) * SECONDS_PER_UNIT[unit] for n, unit in quantities]
    return round(sum(lengths), 9) if lengths else np.nan
