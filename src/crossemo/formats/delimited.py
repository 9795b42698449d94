"""Reading CSV and other delimited text."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

from crossemo.core.errors import CrossemoError
from crossemo.data.recording import AUDIO_SUFFIXES
from crossemo.formats.text import open_text

#: The start of text that a spreadsheet would run as a formula. Leading apostrophes match too, so
#: that escaping can be undone.
FORMULA_PATTERN = r"'*(?![+-]?\d+(?:\.\d+)?$)[=+\-@\t\r]"

_ESCAPED_FORMULA = re.compile("'" + FORMULA_PATTERN)
_AUDIO_FILE_NAME = re.compile(rf"\w(?:{'|'.join(map(re.escape, AUDIO_SUFFIXES))})\b", re.I)
_DELIMITERS = [",", ";", "\t", "|"]
_SAMPLE_CHARACTERS = 20_000


def iter_delimited_rows(path: Path) -> Iterator[list[str]]:
    """Yield each row of a delimited text file, with escaped formulas restored.

    Args:
        path: A file whose cells are separated by commas, semicolons, tabs or vertical bars.

    Raises:
        CrossemoError: If a quote is not closed, which would merge the rows after it into a cell.
        OSError: If the file cannot be read.
    """
    stream = open_text(path)
    sample_lines = stream.readlines(_SAMPLE_CHARACTERS)
    delimiter = _detect_delimiter("".join(line.rstrip("\r\n") + "\n" for line in sample_lines))
    stream.seek(0)
    row_lines: list[str] = []

    def iter_lines() -> Iterator[str]:
        for line in stream:
            row_lines.append(line)
            yield line
        # The reader asks for this line in the middle of a row only if a quote is still open.
        row_lines.append("")

    row_number = 1
    try:
        for row in csv.reader(iter_lines(), delimiter=delimiter, skipinitialspace=True):
            if len(row_lines) > 1 and _has_unclosed_quote(row_lines, delimiter):
                raise _make_quote_error(path, row_number, row_lines[0])
            if any("'" in line for line in row_lines):
                row = [cell[1:] if _ESCAPED_FORMULA.match(cell) else cell for cell in row]
            yield row
            row_lines.clear()
            row_number += 1
    except csv.Error as error:
        if len(row_lines) > 1:  # The open cell has grown past the reader's size limit.
            raise _make_quote_error(path, row_number, row_lines[0]) from error
        raise


def _detect_delimiter(sample: str) -> str:
    from clevercsv import Detector

    dialect = Detector().detect(sample, delimiters=_DELIMITERS) if sample else None
    return dialect.delimiter if dialect and dialect.delimiter else ","


def _has_unclosed_quote(lines: list[str], delimiter: str) -> bool:
    """Return whether the lines of one parsed row are several rows joined by a stray quote."""
    if not lines[-1]:
        return True
    try:
        row = next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return True
    # A second stray quote closes the first. Then two lines are each a complete row.
    return (
        sum(
            line.count(delimiter) >= len(row) - 1 and bool(_AUDIO_FILE_NAME.search(line))
            for line in lines
        )
        > 1
    )


def _make_quote_error(path: Path, row_number: int, line: str) -> CrossemoError:
    return CrossemoError(
        f"{path.name}, row {row_number}: an unclosed quote would merge the following rows into "
        f'one cell: {line.strip():.120}. Close or remove it. Write "" for a quote inside quotes.'
    )
