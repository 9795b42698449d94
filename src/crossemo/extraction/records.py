"""The results of extraction, per region and concatenated."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crossemo.audio.notes import DecodeNote
from crossemo.core.types import Array, FloatArray

#: The fields that describe one segment, with the meanings that they have in `SegmentTable`.
SEGMENT_FIELDS = [
    ("start", "<f8"),
    ("end", "<f8"),
    ("has_speech", "?"),
    ("is_detected", "?"),
    ("waveform_digest", "<u8"),
    ("recording_digest", "<u8"),
]


@cache
def make_record_dtype(feature_count: int) -> np.dtype[Any]:
    """Return the structured type of `SEGMENT_FIELDS` plus a `vector` of shape (feature_count,)."""
    return np.dtype([*SEGMENT_FIELDS, ("vector", "<f4", (feature_count,))])


class RegionResult(NamedTuple):
    """The segments of one region, or the reason why it has none."""

    #: One record of `make_record_dtype` per segment. Vectors have length 0 if none has speech.
    records: Array = np.zeros(0, make_record_dtype(0))
    #: For a feature set of frames, one array (frame_count, band_count) per segment with speech.
    frames: Sequence[FloatArray] = ()
    #: What the decoder reported about the region.
    notes: Sequence[DecodeNote] = ()
    #: Why the region cannot be used. If set, `records` is empty.
    error: str | None = None


@dataclass(frozen=True)
class ExtractionResult:
    """The segments of a list of regions, in order.

    Attributes:
        rows: One row per segment, with `SEGMENT_FIELDS` and `region_index`.
        X: Shape (segment_count, feature_count). Rows without speech are zero.
        errors: The reason why a region has no row, by region index.
        extracted_count: The number of distinct regions that were not in the cache.
        frames: As in `FeatureTable`.
        notes: The decoder's notes, by region index, for the regions that have any.
    """

    rows: pd.DataFrame
    X: FloatArray
    errors: dict[int, str]
    extracted_count: int = 0
    frames: Array | None = None
    notes: dict[int, Sequence[DecodeNote]] = field(default_factory=dict)


def concatenate_records(results: Sequence[RegionResult], extracted_count: int) -> ExtractionResult:
    """Return the results of several regions as one table.

    Args:
        results: One result per region.
        extracted_count: The number of distinct regions that were not in the cache.
    """
    counts = [len(result.records) for result in results]
    feature_count = max((result.records.dtype["vector"].shape[0] for result in results), default=0)
    X = np.zeros((sum(counts), feature_count), np.float32)
    segments = np.zeros(len(X), SEGMENT_FIELDS)
    field_names = [name for name, _ in SEGMENT_FIELDS]
    for result, stop in zip(results, np.cumsum(counts).tolist(), strict=True):
        records = result.records
        row_slice = slice(stop - len(records), stop)
        segments[row_slice] = records[field_names]
        if records["vector"].size:
            X[row_slice] = records["vector"]
    rows = pd.DataFrame(segments)
    rows["region_index"] = np.repeat(np.arange(len(results)), counts)
    frames = None
    if speech_frames := [array for result in results for array in result.frames]:
        frames = np.empty(len(rows), object)
        frames[segments["has_speech"]] = np.fromiter(speech_frames, object)
    errors = {index: each.error for index, each in enumerate(results) if each.error is not None}
    notes = {index: result.notes for index, result in enumerate(results) if result.notes}
    return ExtractionResult(rows, X, errors, extracted_count, frames, notes)
