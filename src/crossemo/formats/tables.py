"""Table files to rows of text, and data frames to CSV that is safe in a spreadsheet."""

import re
import zipfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd

from crossemo.core import limits
from crossemo.core.errors import CrossemoError
from crossemo.core.progress import record_warning
from crossemo.formats.arrow import ARROW_SUFFIXES, read_arrow_frame
from crossemo.formats.delimited import FORMULA_PATTERN, iter_delimited_rows
from crossemo.formats.json_records import JSON_SUFFIXES, read_json_records
from crossemo.formats.text import check_table_size, get_format_suffix

_MAX_TITLE_ROWS = 50
_WORKBOOK_SUFFIXES = frozenset({".xlsx", ".xlsm", ".xls", ".ods"})
#: The formats that store column names and typed values, and so have no header row to find.
STRUCTURED_SUFFIXES = ARROW_SUFFIXES | JSON_SUFFIXES
TABLE_SUFFIXES = STRUCTURED_SUFFIXES | _WORKBOOK_SUFFIXES | {".csv", ".tsv", ".tab", ".txt"}


def read_rows(path: Path) -> list[list[str]]:
    """Return every row of a table file as text, titles and empty rows included.

    Args:
        path: A file in one of the formats of `TABLE_SUFFIXES`. Any other suffix means CSV.

    Raises:
        CrossemoError: If the file is too large, unreadable or malformed.
    """
    suffix = get_format_suffix(path)
    if suffix in STRUCTURED_SUFFIXES:
        return convert_frame_to_rows(read_frame(path))
    with translate_read_errors(path):
        if suffix in _WORKBOOK_SUFFIXES:
            return _read_workbook_rows(path)
        return list(iter_delimited_rows(path))


def read_frame(path: Path) -> pd.DataFrame:
    """Return a JSON, Parquet or Arrow file with its typed and nested values.

    Args:
        path: A file in one of the formats of `STRUCTURED_SUFFIXES`.

    Raises:
        CrossemoError: If the file is too large, unreadable or malformed.
    """
    with translate_read_errors(path):
        check_table_size(path.stat().st_size, path)
        if get_format_suffix(path) in ARROW_SUFFIXES:
            return read_arrow_frame(path)
        return pd.DataFrame(read_json_records(path), dtype=object)


@contextmanager
def translate_read_errors(path: Path) -> Iterator[None]:
    """Raise any error inside the block as a `CrossemoError` that names the table `path`."""
    try:
        yield
    except CrossemoError, MemoryError:
        raise
    except Exception as error:  # Each format's library has errors of its own.
        reason = getattr(error, "strerror", None) or error
        raise CrossemoError(f"Cannot read the table {path}: {reason!s:.200}") from error


def find_table(rows: list[list[str]], keys: Collection[str], source_name: str) -> pd.DataFrame:
    """Return the rows under the header as a data frame. The arguments are `split_header`'s.

    Returns:
        Stripped text, without empty rows or empty unnamed columns. The index holds each row's
        number in the file, counted from 1.

    Raises:
        CrossemoError: As `split_header`.
    """
    header, body = split_header(rows, keys, source_name)
    cells_by_row = {number: [cell.strip() for cell in row] for number, row in body}
    table = pd.DataFrame(
        list(cells_by_row.values()), index=list(cells_by_row), columns=header, dtype="str"
    )
    table = table.loc[:, (table.columns != "") | (table != "").any().to_numpy()]
    table.columns = [name or f"unnamed_{number}" for number, name in enumerate(table.columns, 1)]
    return table


def split_header(
    rows: Iterable[list[str]], keys: Collection[str], source_name: str
) -> tuple[list[str], Iterator[tuple[int, list[str]]]]:
    """Find the header, which may lie under title rows.

    Args:
        rows: All rows of a table.
        keys: Normalised column names, of which the header has at least one.
        source_name: The table's name, for error messages.

    Returns:
        The column names, and an iterator of each data row's number and cells, padded to the
        header's length. It skips empty rows and repetitions of the header.

    Raises:
        CrossemoError: If there is no header, or it repeats a name. The iterator raises it for a
            row with more cells than the header, and for too many rows.
    """
    row_iterator = iter(rows)
    leading_rows = list(islice(row_iterator, _MAX_TITLE_ROWS))
    header_index = _find_header_index(leading_rows, keys, source_name)
    header = [cell.strip() for cell in leading_rows[header_index]]
    names = pd.Index([normalise_column_name(name) for name in header])
    if len(duplicates := pd.Index(header)[names.duplicated() & (names != "")]):
        raise CrossemoError(f"{source_name} has two columns named '{duplicates[0]}'. Rename one.")

    def iter_body() -> Iterator[tuple[int, list[str]]]:
        body = chain(leading_rows[header_index + 1 :], row_iterator)
        for number, row in enumerate(body, header_index + 2):
            if number > limits.MAX_CORPUS_ROWS:
                limits.check_row_count(number - 1, source_name)
            if len(row) != len(header):
                if any(map(str.strip, row[len(header) :])):
                    raise CrossemoError(
                        f"{source_name}, row {number} has more cells than the header. Put quotes "
                        "around a value that holds the separator."
                    )
                row = (row + [""] * len(header))[: len(header)]
            is_header = row[0].strip() == header[0] and list(map(str.strip, row)) == header
            if any(map(str.strip, row)) and not is_header:
                yield number, row

    return header, iter_body()


def normalise_column_name(name: str) -> str:
    """Return `name` in lower case with underscores, without a unit of seconds or years."""
    name = re.sub(r"[(\[](s|sec|seconds|years)[)\]]", "", name.lower())
    return re.sub(r"[\s_-]+", "_", name.strip())


def convert_frame_to_rows(frame: pd.DataFrame) -> list[list[str]]:
    """Return `frame` as a header and rows of text. A named index counts as columns."""
    if any(name is not None and name not in frame for name in frame.index.names):
        frame = frame.reset_index()
    rows = frame.columns, *frame.to_numpy(object)
    return [[_format_cell(value) for value in row] for row in rows]


def encode_csv(frame: pd.DataFrame) -> bytes:
    """Return `frame` as CSV, with an apostrophe before text that looks like a formula."""
    formula_start = re.compile(f"^(?={FORMULA_PATTERN})")
    escaped = frame.rename(columns=lambda name: formula_start.sub("'", str(name)))
    for name, column in escaped.select_dtypes(["object", "str"]).items():
        text = column.fillna("").astype(str).astype(object)
        escaped[name] = text.str.replace(formula_start, "'", regex=True)
    content = escaped.to_csv(index=False, lineterminator="\n")
    # Excel takes a file for UTF-8 only if it starts with a byte-order mark.
    return content.encode("ascii" if content.isascii() else "utf-8-sig", "backslashreplace")


def _find_header_index(rows: list[list[str]], keys: Collection[str], source_name: str) -> int:
    candidates = [
        index
        for index, row in enumerate(rows)
        if any(normalise_column_name(cell) in keys for cell in row)
    ]
    if candidates:
        # A title of one cell, such as "Audio", is not the header if a wider candidate follows.
        wide_candidates = (i for i in candidates if sum(map(bool, map(str.strip, rows[i]))) > 1)
        return next(wide_candidates, candidates[0])
    cells = {normalise_column_name(cell): cell.strip() for row in rows[:5] for cell in row}
    matches = [
        match
        for key in keys
        for match in get_close_matches(key, cells, n=1, cutoff=0.7)
        if "." not in match
    ]
    hint = f" Is '{cells[matches[0]]}' meant to be it?" if matches else ""
    key = next(iter(keys))
    purpose = " for the audio files" if key == "path" else ""
    raise CrossemoError(f"{source_name} needs a column named '{key}'{purpose}.{hint}")


def _read_workbook_rows(path: Path) -> list[list[str]]:
    from python_calamine import CalamineWorkbook

    byte_count = path.stat().st_size
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            byte_count = sum(member.file_size for member in archive.infolist())
    check_table_size(byte_count, path)
    with CalamineWorkbook.from_path(path) as workbook:
        sheet = workbook.get_sheet_by_index(0, load_merged_cells=False)
        rows = sheet.to_python(skip_empty_area=False)
        if other_names := workbook.sheet_names[1:]:
            record_warning(
                f"{path.name}: only the first sheet, '{sheet.name}', is read, and not "
                f"{', '.join(map(repr, other_names))}."
            )
    return [[_format_cell(value) for value in row] for row in rows]


def _format_cell(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, dict):
        value = value["bytes"] if isinstance(value.get("bytes"), bytes) else value
    if type(value) is bytes:
        return f"<{len(value):,} bytes>"
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
