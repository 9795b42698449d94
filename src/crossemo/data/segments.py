"""The table of segments: the spans of audio that each get one prediction."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crossemo.data.recording import SAMPLE_RATE

#: A boolean mask with one value per row, an array of row indices, or a slice.
type RowSelection = NDArray[Any] | pd.Series | Sequence[int] | slice


class BoundarySource(StrEnum):
    """What determined a segment's `start` and `end`."""

    #: The segment is its entire recording.
    WHOLE = "whole"
    #: The corpus row has a start or an end.
    GIVEN = "given"
    #: Voice activity detection found the segment in a longer region.
    DETECTED = "detected"


@dataclass(frozen=True, eq=False)
class SegmentTable:
    """Segments in corpus order, without labels. Every array has shape (segment_count,).

    Attributes:
        path: The recording's path as the corpus gives it (objects of type `str`).
        source: The recording's absolute path, encoded bytes or `Audio` (objects).
        channel: The channel, counted from 1, or 0 for the mix of all channels.
        start: Seconds from the start of the recording. NaN if precomputed vectors omit it.
        end: Seconds from the start of the recording. NaN if precomputed vectors omit it.
        boundary_source: A `BoundarySource` value.
        has_speech: Whether the segment contains speech, and therefore has features.
        recording_digest: A digest of the recording's content and `channel`.
        waveform_digest: A digest of the segment's preprocessed samples, or 0 without speech.
        corpus_name: The name of the corpus that lists the segment.
        corpus_row: The index of the segment's row in that corpus's table.
        speaker: The speaker as the corpus names them, or "" if unknown.
        corpus_speaker_id: An opaque id of the speaker within their corpus, or "".
        directory_speaker_id: An opaque id of the speaker within the audio's directory, or "".
        adaptation_group: The speaker id that methods receive: `corpus_speaker_id` if known,
            else an id of the recording if the segment is part of one, else "".
        is_single_speaker: Whether a turn or a channel restricts the segment to its speaker.
        metadata: The corpus's other columns, one row per segment, with a default index.

    Raises:
        ValueError: If the fields differ in length.
    """

    path: NDArray[np.object_]
    source: NDArray[np.object_]
    channel: NDArray[np.int64]
    start: NDArray[np.float64]
    end: NDArray[np.float64]
    boundary_source: NDArray[np.str_]
    has_speech: NDArray[np.bool_]
    recording_digest: NDArray[np.uint64]
    waveform_digest: NDArray[np.uint64]
    corpus_name: NDArray[np.str_]
    corpus_row: NDArray[np.int64]
    speaker: NDArray[np.str_]
    corpus_speaker_id: NDArray[np.str_]
    directory_speaker_id: NDArray[np.str_]
    adaptation_group: NDArray[np.str_]
    is_single_speaker: NDArray[np.bool_]
    metadata: pd.DataFrame

    def __post_init__(self) -> None:
        for name in (*_ARRAY_FIELDS, "metadata"):
            if (row_count := len(getattr(self, name))) != len(self):
                raise ValueError(f"{name} has {row_count} rows; expected {len(self)}, as in path.")

    def __len__(self) -> int:
        return len(self.path)

    @cached_property
    def segment_id(self) -> NDArray[np.uint64]:
        """A digest of each segment's recording content, channel and sample range.

        It is independent of paths, row order and feature set. Rows that refer to the same
        samples, such as two copies of a file, therefore share an id.
        """
        digest = _mix_bits(self.recording_digest)
        for seconds in self.start, self.end:
            sample_index = np.nan_to_num(np.rint(seconds * SAMPLE_RATE), nan=-1).astype(np.int64)
            digest = _mix_bits(digest ^ sample_index.view(np.uint64))
        return digest

    @property
    def is_partial(self) -> NDArray[np.bool_]:
        """Whether each segment has given or detected boundaries within its recording."""
        return np.asarray(self.boundary_source != BoundarySource.WHOLE.value)

    @property
    def domain(self) -> NDArray[np.str_]:
        """Each segment's value in the `corpus` metadata column if set, else its `corpus_name`."""
        if "corpus" not in self.metadata:
            return self.corpus_name
        names = self.metadata["corpus"].fillna("").to_numpy(str)
        return np.where(names != "", names, self.corpus_name)

    def select(self, rows: RowSelection) -> SegmentTable:
        """Return the selected rows as a new table.

        Args:
            rows: A boolean mask of shape (segment_count,), row indices, or a slice.
        """
        index = make_row_index(rows)
        return replace(
            self,
            metadata=self.metadata.iloc[index].reset_index(drop=True),
            **{name: getattr(self, name)[index] for name in _ARRAY_FIELDS},
        )

    def to_frame(self, *names: str) -> pd.DataFrame:
        """Return attributes as the columns of a new data frame, for grouping and joining.

        Args:
            names: Array fields or properties. By default, every array field.
        """
        return pd.DataFrame({name: getattr(self, name) for name in names or _ARRAY_FIELDS})


_ARRAY_FIELDS = tuple(field.name for field in fields(SegmentTable) if field.name != "metadata")


def concatenate_segment_tables(tables: Sequence[SegmentTable]) -> SegmentTable:
    """Return the rows of all tables in order. Metadata that a table lacks is NaN in its rows.

    Args:
        tables: At least one table. Empty tables contribute no metadata columns.
    """
    tables = [table for table in tables if len(table)] or tables[:1]
    if len(tables) == 1:
        return tables[0]
    return SegmentTable(
        metadata=pd.concat([table.metadata for table in tables], ignore_index=True),
        **{
            name: np.concatenate([getattr(table, name) for table in tables])
            for name in _ARRAY_FIELDS
        },
    )


def make_row_index(rows: RowSelection) -> NDArray[Any] | slice:
    """Return a row selection in a form that indexes both arrays and `DataFrame.iloc`.

    Args:
        rows: A boolean mask, row indices, or a slice.
    """
    if isinstance(rows, slice):
        return rows
    index = np.asarray(rows)
    return index if index.size else index.astype(np.intp)


def _mix_bits(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Apply SplitMix64, a bijective hash of 64-bit integers, to each value."""
    values = values.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))
