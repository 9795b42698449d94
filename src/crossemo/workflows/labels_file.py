"""The labels table that the page's answers are stored in. Its format is released."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crossemo.core.errors import CrossemoError
from crossemo.core.files import PathLike, write_atomically
from crossemo.core.locking import hold_lock
from crossemo.core.parameters import format_parameter
from crossemo.corpora.corpus import CHANNEL_COLUMN
from crossemo.formats.tables import encode_csv, find_table, read_rows
from crossemo.formats.values import parse_seconds

#: The `note` of a segment that the person could not label.
UNSURE = "can't tell"
_REQUIRED_COLUMNS = ["path", "start", "end", "speaker", "emotion"]
_KEY_COLUMNS = ["path", "start", "end", CHANNEL_COLUMN]

#: A row's path, start and end in seconds, and channel. A missing value is "".
type SegmentKey = tuple[Any, ...]


@dataclass(frozen=True)
class Answer:
    """A person's answer for one segment. `label` is None for `UNSURE`."""

    label: str | None


@contextmanager
def lock_labels_file(path: PathLike) -> Iterator[None]:
    """Hold an exclusive lock on a labels table. The operating system releases it on a kill.

    Args:
        path: The table, which need not exist. The lock is a hidden file beside it.

    Raises:
        CrossemoError: If another server holds the lock.
    """
    path = Path(path).expanduser().resolve()
    with hold_lock(path.with_name(f".{path.name}.lock"), path, "server"):
        yield


def read_answers(path: Path) -> pd.DataFrame:
    """Return the table at `path` as text, with a `note` column. A missing file has no rows.

    Raises:
        CrossemoError: If the file is another kind of table.
    """
    if not path.exists() or not path.stat().st_size:
        return pd.DataFrame(columns=[*_REQUIRED_COLUMNS, "note"], dtype="str")
    rows = read_rows(path)
    if [name for name in next(iter(rows), []) if name in _REQUIRED_COLUMNS] != _REQUIRED_COLUMNS:
        raise CrossemoError(
            f"{path} exists, and is not a table of labels with the columns "
            f"{', '.join(_REQUIRED_COLUMNS)}. Choose another {format_parameter('out')}."
        )
    table = find_table(rows, ["path"], path.name)
    return table if "note" in table else table.assign(note="")


def index_answers(table: pd.DataFrame) -> dict[SegmentKey, Answer]:
    """Return the answer of each answered segment in `table`, a result of `read_answers`."""
    table = table[(table["emotion"] != "") | (table["note"] == UNSURE)]
    labels = (label or None for label in table["emotion"])
    return dict(zip(list_segment_keys(table), map(Answer, labels), strict=True))


def write_answers(path: Path, rows: pd.DataFrame, answers: Sequence[Answer | None]) -> None:
    """Store answers in one durable write. The file is read again, so external edits are kept.

    Args:
        path: The labels table.
        rows: The segments, as rows of `build_labelling_table`.
        answers: The answer for each row, or None to clear it. A note that the user wrote is
            replaced only by `UNSURE`.

    Raises:
        CrossemoError: As in `read_answers`.
        OSError: If the file cannot be written. It is then unchanged.
    """
    table = read_answers(path)
    for index, (key, answer) in enumerate(zip(list_segment_keys(rows), answers, strict=True)):
        is_match = np.array([each == key for each in list_segment_keys(table)], bool)
        if not is_match.any():
            table = pd.concat([table, rows.iloc[[index]].astype(object)], ignore_index=True)
            is_match = np.append(is_match, True)
        table.loc[is_match, "emotion"] = (answer and answer.label) or ""
        note = UNSURE if answer == Answer(None) else ""
        is_replaceable = table["note"].fillna("").isin(["", UNSURE]) | bool(note)
        table.loc[is_match & is_replaceable, "note"] = note
    write_atomically({path: encode_csv(table)}, durable=True)


def list_segment_keys(table: pd.DataFrame) -> list[SegmentKey]:
    """Return each row's path, times in seconds and channel, which identify its segment."""
    columns = table.reindex(columns=_KEY_COLUMNS)
    for name in "start", "end":
        columns[name] = parse_seconds(columns[name], "The table of labels").round(3)
    return list(columns.astype(object).fillna("").itertuples(index=False, name=None))
