"""Matching the names that people type: of recordings, of participants and of levels."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath

import pandas as pd

from crossemo.core.errors import CrossemoError
from crossemo.core.parameters import format_argument
from crossemo.corpora.paths import normalise_file_name
from crossemo.data.missing_values import MISSING_VALUES
from crossemo.data.recording import AUDIO_SUFFIXES
from crossemo.formats.tables import normalise_column_name

#: Levels that come first, and so are the reference of a comparison.
_REFERENCE_LEVEL = re.compile(r"baseline|before|controls?|placebo|pre(\W?test)?|start")
# A spreadsheet turns 007 into 7, and a data frame turns 7 into 7.0.
_INTEGER = re.compile(r"0*(\d+)(?:[.,]0+)?")


def normalise_value(text: str) -> str:
    """Return a cell without case, spacing, leading zeros or a full stop, or "" if it is missing."""
    key = " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")
    if match := _INTEGER.fullmatch(key):
        return match[1]
    return "" if key in MISSING_VALUES else key


def normalise_values(column: pd.Series) -> pd.Series:
    """Apply `normalise_value` to a column of text."""
    return column.map({text: normalise_value(text) for text in column.unique()}).astype(str)


def make_categorical(column: pd.Series) -> pd.Series:
    """Return `column` with one spelling for each value, in natural order: 'visit 2', 'visit 10'."""
    keys = normalise_values(column)
    spellings = column.groupby(keys).first()

    def get_sort_key(key: str) -> tuple[bool, list[str | int]]:
        parts = re.split(r"(\d+)", key)
        numbered = [int(part) if index % 2 else part for index, part in enumerate(parts)]
        return not _REFERENCE_LEVEL.fullmatch(key), numbered

    levels = [spellings[key] for key in sorted(spellings.index, key=get_sort_key)]
    return keys.map(spellings).astype(pd.CategoricalDtype(levels))


def extract_pattern_fields(pattern: str, paths: pd.Series) -> pd.DataFrame:
    """Return the fields that a pattern finds at the end of each path.

    Args:
        pattern: Text such as `{participant}_{visit}`. `*` stands for any text, and `/` separates
            directories. A field never holds the punctuation that lies beside a field.
        paths: The recordings.

    Returns:
        A column for each field under its normalised name, with "" where the path does not match.

    Raises:
        CrossemoError: If `pattern` is malformed, or matches no path.
    """
    argument = format_argument("pattern", pattern)
    parts = re.split(r"\{([^{}]+)\}", "/".join(_split_path(pattern)))
    literals, names = parts[::2], [normalise_column_name(name) for name in parts[1::2]]
    has_stray_brace = any("{" in literal or "}" in literal for literal in literals)
    if not names or len(set(names)) < len(names) or has_stray_brace or "" in literals[1:-1]:
        raise CrossemoError(
            f"{argument} needs distinct fields in braces with text between them, as in "
            "{participant}_{visit}."
        )
    neighbours = [text[-1:] for text in literals[:-1]] + [text[:1] for text in literals[1:]]
    separators = re.escape("".join(each for each in neighbours if not each.isalnum()))
    expression = re.compile(
        "(?:^|/)"
        + f"([^/{separators}]+)".join(
            "[^/]*?".join(map(re.escape, literal.split("*"))) for literal in literals
        )
        + "$",
        re.IGNORECASE,
    )
    fields = {
        path: match.groups()
        for path in paths.unique()
        if (match := expression.search("/".join(_split_path(path))))
    }
    if not fields:
        raise CrossemoError(f"{argument} matches no recording, such as {paths.iloc[0]}.")
    table = pd.DataFrame(list(fields.values()), index=list(fields), columns=names)
    return table.reindex(paths, fill_value="").set_axis(paths.index)


def match_recordings(
    names: Iterable[str], sources: Mapping[str, str], table_name: str
) -> dict[str, str]:
    """Return the run's `path` for each of `names`, or "" if it has none.

    A name matches if it ends with a recording's `path`, or is an end of its absolute path. Letter
    case and the suffix only matter where they tell two recordings apart.

    Args:
        names: Paths as a table gives them.
        sources: The absolute path of each recording, by its `path` in the run.
        table_name: The table's name, for error messages.

    Raises:
        CrossemoError: If a name matches several recordings.
    """

    def list_tails(path: str) -> list[tuple[str, ...]]:
        parts = _split_path(normalise_file_name(path))
        return [parts[index:] for index in range(len(parts))]

    by_source_tail, by_path = defaultdict(list), defaultdict(list)
    for path, source in sources.items():
        for tail in list_tails(source):
            by_source_tail[tail].append(path)
        by_path[_split_path(normalise_file_name(path))].append(path)

    matches = {}
    for name in set(names):
        tails = list_tails(name) or [()]
        candidates = by_source_tail.get(tails[0]) or next(
            (by_path[tail] for tail in tails if tail in by_path), [""]
        )
        if len(candidates) > 1:
            exact = [path for path in candidates if name in (path, sources[path])]
            if len(exact) != 1:
                raise CrossemoError(
                    f"{table_name}: '{name}' could be {candidates[0]} or {candidates[1]}. Write "
                    "the path as it is in predictions.csv."
                )
            candidates = exact
        matches[name] = candidates[0]
    return matches


def _split_path(text: str) -> tuple[str, ...]:
    path = PurePosixPath(text.replace("\\", "/"))
    path = path.with_suffix("") if path.suffix.lower() in AUDIO_SUFFIXES else path
    return tuple(part for part in path.parts if part not in ("/", ".."))
