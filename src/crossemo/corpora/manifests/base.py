"""The types that a manifest format is defined with."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from crossemo.corpora.columns import PATH_ALIASES
from crossemo.formats.tables import STRUCTURED_SUFFIXES, find_table, read_frame, read_rows
from crossemo.formats.text import get_format_suffix


@dataclass(frozen=True)
class ManifestFile:
    """A file that lists clips. It is parsed at most once, however many formats inspect it."""

    path: Path

    @cached_property
    def table(self) -> pd.DataFrame:
        """The file's cells, indexed by row or record number. Raises `CrossemoError`."""
        if get_format_suffix(self.path) not in STRUCTURED_SUFFIXES:
            return find_table(read_rows(self.path), PATH_ALIASES, self.path.name)
        frame = read_frame(self.path)
        if any(name is not None and name not in frame for name in frame.index.names):
            frame = frame.reset_index()
        return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))

    def has_columns(self, *names: str) -> bool:
        """Return whether the file has a column of each of `names`, spelt exactly so."""
        return all(name in self.table for name in names)


@dataclass(frozen=True)
class ManifestFormat:
    """How a toolkit lists its clips.

    Attributes:
        name: The name that `Corpus.layout` reports.
        description: One line for the catalogue.
        matches: Returns whether a file is in this format.
        read: Returns a row for each clip, under column names that `standardise_table` accepts,
            indexed by unique row numbers.
        file_name: The file that makes a directory a corpus in this format, if there is one.
    """

    name: str
    description: str
    matches: Callable[[ManifestFile], bool]
    read: Callable[[ManifestFile], pd.DataFrame]
    file_name: str | None = None
