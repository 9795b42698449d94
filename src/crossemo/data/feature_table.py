"""Segments with their feature vectors, and the corpus rows that produced none."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from crossemo.core.types import Array, FloatArray
from crossemo.data.segments import (
    RowSelection,
    SegmentTable,
    concatenate_segment_tables,
    make_row_index,
)


class Failure(NamedTuple):
    """A corpus row that produced no segment. The first three fields are output columns."""

    #: The recording's path as the corpus gives it.
    path: str
    #: A phrase that can follow the path, such as "file not found".
    reason: str
    corpus_name: str
    #: The index of the row in the corpus's table.
    corpus_row: int


@dataclass(frozen=True, eq=False)
class FeatureTable:
    """One feature vector per segment.

    Attributes:
        segments: The segments, including those without speech.
        X: Shape (segment_count, feature_count). Rows without speech are zero.
        frames: For a feature set of frames, an object array of shape (segment_count,) whose
            items have shape (frame_count, band_count), or are None without speech. `X` then
            holds each band's mean and standard deviation. None for other feature sets.
        failures: The corpus rows that were skipped. Selecting rows does not change them.

    Raises:
        ValueError: If `X` or `frames` does not have one row per segment.
    """

    segments: SegmentTable
    X: FloatArray
    frames: Array | None = None
    failures: tuple[Failure, ...] = ()

    def __post_init__(self) -> None:
        for name, array in ("X", self.X), ("frames", self.frames):
            if array is not None and len(array) != len(self):
                raise ValueError(
                    f"{name} has {len(array)} rows; expected {len(self)}: one per segment."
                )

    def __len__(self) -> int:
        return len(self.segments)

    def select(self, rows: RowSelection) -> FeatureTable:
        """Return the selected rows. A mask that selects every row returns this table uncopied.

        Args:
            rows: A boolean mask of shape (segment_count,), row indices, or a slice.
        """
        index = make_row_index(rows)
        if isinstance(index, np.ndarray) and index.dtype == bool and index.sum() == len(self):
            return self
        frames = None if self.frames is None else self.frames[index]
        return replace(self, segments=self.segments.select(index), X=self.X[index], frames=frames)

    def select_speech(self) -> FeatureTable:
        """Return the rows whose segments contain speech."""
        return self.select(self.segments.has_speech)

    def get_inputs(self, takes_frames: bool) -> Array:
        """Return a method's input: `frames` if it takes frames and they exist, else `X`.

        Args:
            takes_frames: The method's attribute of that name.
        """
        return self.frames if takes_frames and self.frames is not None else self.X


def concatenate_feature_tables(tables: Sequence[FeatureTable]) -> FeatureTable:
    """Return the rows and failures of all tables in order.

    Args:
        tables: At least one table, all of the same feature set.
    """
    failures = tuple(failure for table in tables for failure in table.failures)
    tables = [table for table in tables if len(table)] or tables[:1]
    if len(tables) == 1:
        return replace(tables[0], failures=failures)
    frames = [table.frames for table in tables if table.frames is not None]
    return FeatureTable(
        concatenate_segment_tables([table.segments for table in tables]),
        np.concatenate([table.X for table in tables]),
        np.concatenate(frames) if frames else None,
        failures,
    )
