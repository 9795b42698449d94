"""Sampling and partitioning rows of a `build_segment_frame` table.

A draw depends on the seed and on each row's own name, not on the order of the rows or on which
others exist, so that every feature set and method gets the same segments.
"""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from crossemo.core.errors import CrossemoError
from crossemo.core.files import compute_digest
from crossemo.core.types import Array
from crossemo.evaluation.segment_frame import (
    CORPUS_NAME,
    SPEAKER_ID,
)


@dataclass(frozen=True, eq=False)
class Fold:
    """Indices of the rows that are learned from, adapted on without labels, and scored."""

    train: Array
    adapt: Array
    test: Array
    #: The source's official development rows, if it has any, for choosing settings.
    dev: Array = field(default_factory=lambda: np.empty(0, int))
    #: Target rows whose labels a method may learn from. None of them is adapted on or scored.
    labelled: Array = field(default_factory=lambda: np.empty(0, int))


def get_row_indices(table: pd.DataFrame) -> Array:
    """Return the sorted index of `table`, shape (row_count,)."""
    return np.sort(table.index.to_numpy())


def shuffle_rows(table: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Return the rows of `table` in an order that depends on `seed` and each row's name."""
    names = table["path"] + table["start"].fillna(0).round(2).astype(str)
    keys = pd.util.hash_array(names.to_numpy(object), hash_key=compute_digest(seed))
    return table.iloc[np.argsort(keys, kind="stable")]


def make_keyed_generator(seed: int, *names: str) -> np.random.Generator:
    """Return a generator that depends only on `seed` and `names`, such as a speaker's id."""
    return np.random.default_rng(int(compute_digest(seed, *names), 16))


def group_by_speaker(table: pd.DataFrame) -> list[pd.DataFrame]:
    """Return each speaker's rows, sorted by id. Rows without a speaker id are omitted.

    Args:
        table: Rows of `build_segment_frame`.

    Raises:
        CrossemoError: If no row has a speaker id.
    """
    rows_with_speaker = table[table[SPEAKER_ID] != ""]
    if rows_with_speaker.empty:
        raise CrossemoError(
            f"{table[CORPUS_NAME].iloc[0]} has no speaker ids, which a split by speaker requires."
        )
    return sorted((rows for _, rows in rows_with_speaker.groupby(SPEAKER_ID)), key=get_speaker_name)


def get_speaker_name(rows: pd.DataFrame) -> str:
    """Return the id of the speaker in the first of `rows`."""
    return str(rows["speaker"].iloc[0])


def partition_speakers(table: pd.DataFrame, count: int, seed: int) -> list[pd.DataFrame]:
    """Divide the known speakers into `count` parts, or as many as there are speakers.

    Args:
        table: Rows of `build_segment_frame`.
        count: The maximum number of parts.
        seed: The seed of the assignment.

    Raises:
        CrossemoError: If there are fewer than two speakers.
    """
    speakers = sorted(
        group_by_speaker(table), key=lambda rows: compute_digest(seed, get_speaker_name(rows))
    )
    if len(speakers) < 2:
        raise CrossemoError(
            f"{table[CORPUS_NAME].iloc[0]} has one speaker; a split by speaker requires at least 2."
        )
    count = min(count, len(speakers))
    return [pd.concat(speakers[part::count]) for part in range(count)]


def make_inductive_folds(fold: Fold, table: pd.DataFrame, seed: int) -> list[Fold]:
    """Halve the target's speakers: adapt on each half in turn, and score the other.

    Args:
        fold: The fold whose test rows are split.
        table: The rows that `fold` indexes.
        seed: The seed of the split.

    Raises:
        CrossemoError: If there are fewer than two speakers.
    """
    first, second = map(get_row_indices, partition_speakers(table.loc[fold.test], 2, seed))
    return [replace(fold, adapt=first, test=second), replace(fold, adapt=second, test=first)]
