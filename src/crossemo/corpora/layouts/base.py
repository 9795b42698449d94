"""The `Layout` type, and the functions that several layouts share."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from crossemo.core.errors import CrossemoError
from crossemo.corpora.corpus import SOURCE_COLUMN

#: The reason why a file is excluded from the corpus as it is normally used, or a missing value.
EXCLUSION_COLUMN = "_exclusion_reason"


@dataclass(frozen=True)
class Download:
    """A corpus's archive: its URL, its checksum as `algorithm:digest`, and its licence terms."""

    url: str
    checksum: str
    terms: str


@dataclass(frozen=True)
class Layout:
    """How a corpus names its files.

    Attributes:
        name: The value of `::layout=`.
        description: One line for the catalogue.
        pattern: A regular expression for the end of a file's absolute path, in lower case, with
            forward slashes and without the extension.
        parse_match: Returns a row's columns from its match of `pattern`.
        complete_table: Adds the columns that the paths do not encode, and marks excluded files.
        has_speaker_in_path: Whether `parse_match` returns a `speaker`.
        download: The archive, if the corpus is freely downloadable.
    """

    name: str
    description: str
    pattern: str
    parse_match: Callable[[re.Match[str]], dict[str, str]]
    complete_table: Callable[[pd.DataFrame], pd.DataFrame] | None = None
    has_speaker_in_path: bool = True
    download: Download | None = None

    def match_files(self, files: Sequence[str]) -> dict[int, re.Match[str]]:
        """Return the match of each of the absolute paths `files` that fits, by its index."""
        pattern = re.compile(rf"/(?:{self.pattern})\.\w+$")
        matches = (pattern.search(file.replace(os.sep, "/").lower()) for file in files)
        return {index: match for index, match in enumerate(matches) if match}


def get_file_stems(table: pd.DataFrame) -> pd.Series:
    """Return each `path` of `table` in lower case, without its directory and extension."""
    return table["path"].str.lower().str.replace(r"^.*/|\.\w+$", "", regex=True)


def exclude_duplicates(table: pd.DataFrame, clip_ids: pd.Series | None = None) -> pd.DataFrame:
    """Return `table` with all files of a clip but one marked as excluded. Lossless files win.

    Args:
        table: A table with `path`, and a `speaker` for each file that belongs to the corpus.
        clip_ids: Each row's clip. By default, the file's stem.
    """
    is_lossy = ~table["path"].str.lower().str.endswith((".wav", ".flac"))
    clip_ids = get_file_stems(table) if clip_ids is None else clip_ids
    ordered_ids = clip_ids[is_lossy.sort_values(kind="stable").index]
    is_duplicate = ordered_ids.duplicated().sort_index() & table["speaker"].notna()
    reasons = table.get(EXCLUSION_COLUMN, pd.Series(index=table.index, dtype="str"))
    return table.assign(**{EXCLUSION_COLUMN: reasons.mask(is_duplicate, "further copies")})


def find_files_upwards(table: pd.DataFrame, patterns: Iterable[str], max_levels: int) -> list[Path]:
    """Return the matching files of the nearest directory, at or above the audio, that has any.

    Args:
        table: A table whose first row's audio file is where the search starts.
        patterns: Glob patterns in order of preference. Letter case is ignored.
        max_levels: How many directories above the audio file's own to search.
    """
    for directory in Path(table[SOURCE_COLUMN].iloc[0]).parents[: max_levels + 1]:
        for pattern in patterns:
            if paths := sorted(directory.glob(pattern, case_sensitive=False)):
                return paths
    return []


def make_missing_labels_error(corpus_name: str, expected_path: str) -> CrossemoError:
    """Return the error for the corpus `corpus_name`, whose labels are not at `expected_path`."""
    return CrossemoError(
        f"This directory looks like {corpus_name}, but its labels ({expected_path}) are missing. "
        "Restore them, or add ::layout=unlabelled to the path."
    )


def join_columns(table: pd.DataFrame, keys: pd.Series, metadata: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with the columns of `metadata`, which are missing where a key is not found.

    Args:
        table: The table to extend.
        keys: Each row's key.
        metadata: Columns indexed by key. The first row of a repeated key is used.
    """
    metadata = metadata[~metadata.index.duplicated()].reindex(keys)
    return table.assign(**{name: metadata[name].to_numpy() for name in metadata.columns})
