"""Keeping the rows of a corpus that meet a condition such as `age>=60`."""

import operator
import re
from dataclasses import replace

import pandas as pd

from crossemo.core.errors import CrossemoError, make_choice_error
from crossemo.core.progress import format_counts
from crossemo.corpora.corpus import Corpus
from crossemo.data.labels import normalise_label
from crossemo.formats.tables import normalise_column_name

_CONDITION = re.compile(r"\s*(.+?)\s*(>=|<=|!=|==|=|>|<)\s*(.*?)\s*")
_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}


def filter_corpus(corpus: Corpus, condition: str) -> Corpus:
    """Return the rows that meet a condition, with the condition appended to the corpus's name.

    Args:
        corpus: The corpus to filter.
        condition: A column, an operator and a value. `=` and `!=` ignore letter case, and take
            several values separated by commas.

    Raises:
        CrossemoError: If `condition` is malformed or names no column, or no row meets it.
    """
    match = _CONDITION.fullmatch(condition)
    if match is None:
        raise CrossemoError(
            f"Cannot parse the condition '{condition}'. Write it like age>=60 or split=test."
        )
    name, relation, value = match.groups()
    column = corpus.table[find_column(corpus, name)]
    if relation in _COMPARISONS:
        bound = pd.to_numeric(value.replace(",", "."), errors="coerce")
        if pd.isna(bound):
            raise CrossemoError(f"'{condition}' needs a number after {relation}.")
        keep_mask = _COMPARISONS[relation](coerce_numbers(column), bound)
    else:
        requested_values = [part.strip().lower() for part in value.split(",")]
        if column.name == "emotion":
            requested_values = [normalise_label(part) for part in requested_values]
        if pd.api.types.is_numeric_dtype(column):
            keep_mask = column.isin(coerce_numbers(pd.Series(requested_values)).dropna())
        else:
            keep_mask = column.fillna("").str.lower().isin(requested_values)
        keep_mask = ~keep_mask if relation == "!=" else keep_mask
    if not keep_mask.any():
        counts = format_counts(
            {str(key) or "(empty)": count for key, count in column.value_counts().items()}
        )
        raise CrossemoError(f"No clip of {corpus.name} has {condition}. It has: {counts}.")
    table = corpus.table[keep_mask].reset_index(drop=True)
    return replace(corpus, name=f"{corpus.name} {condition.strip()}", table=table)


def find_column(corpus: Corpus, name: str) -> str:
    """Return a column's name as the corpus spells it.

    Args:
        corpus: The corpus to search.
        name: The name, in any letter case and spacing.

    Raises:
        CrossemoError: If the corpus has no such public column.
    """
    columns = {
        normalise_column_name(column): column for column in corpus.table.columns if column[0] != "_"
    }
    if normalise_column_name(name) not in columns:
        raise make_choice_error(f"column of {corpus.name}", name, columns.values())
    return columns[normalise_column_name(name)]


def coerce_numbers(column: pd.Series) -> pd.Series:
    """Return `column` as floats, with NaN for a cell that is not a number."""
    return pd.to_numeric(column.astype(str).str.replace(",", "."), errors="coerce").astype(float)
