"""Segments and their labels as one data frame, for grouping and splitting."""

import pandas as pd

from crossemo.core.types import Array
from crossemo.data.segments import SegmentTable

# The underscore keeps these columns apart from the corpus's metadata columns.
CORPUS_NAME = "_corpus_name"
SPEAKER_ID = "_corpus_speaker_id"
RECORDING_DIGEST = "_recording_digest"
#: The label that is scored, where `emotion` is the label that is learned.
OUTPUT_LABEL = "_output_label"


def build_segment_frame(segments: SegmentTable, labels: Array) -> pd.DataFrame:
    """Return a row for each segment, indexed by its row in `segments`.

    Args:
        segments: The segments.
        labels: Their labels, shape (segment_count,).

    Returns:
        The metadata columns, `path`, `start`, `speaker`, `emotion` (the labels), `CORPUS_NAME`,
        `SPEAKER_ID` and `RECORDING_DIGEST`.
    """
    return segments.metadata.assign(
        path=segments.path,
        start=segments.start,
        speaker=segments.speaker,
        emotion=labels,
        **{
            CORPUS_NAME: segments.corpus_name,
            SPEAKER_ID: segments.corpus_speaker_id,
            RECORDING_DIGEST: segments.recording_digest,
        },
    )
