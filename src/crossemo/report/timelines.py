"""Recordings as lanes of labelled time, for the report."""

from itertools import islice
from typing import Any

import numpy as np

from crossemo.core.progress import format_timestamp
from crossemo.core.types import Array
from crossemo.data.segments import SegmentTable

MAX_TIMELINE_COUNT = 40
#: The width of a lane in the drawing's units. Segments are merged at this resolution.
LANE_WIDTH = 860
_TICK_INTERVALS_SECONDS = (
    1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 36_000, 360_000, 10**7,
)  # fmt: skip


def build_timelines(
    segments: SegmentTable, unadapted_indices: Array, adapted_indices: Array, class_count: int
) -> dict[str, Any]:
    """Return a timeline for each recording and speaker that comes in several segments.

    Args:
        segments: Segments with speech.
        unadapted_indices: Predicted class indices before adaptation, shape (segment_count,).
        adapted_indices: Predicted class indices after adaptation, shape (segment_count,).
        class_count: The number of classes.

    Returns:
        The first `MAX_TIMELINE_COUNT` timelines as `rows`, `total_count` and `lane_width`.
    """
    table = segments.to_frame("path", "speaker", "start", "end", "is_single_speaker")
    table = table.assign(adapted=adapted_indices, unadapted=unadapted_indices)
    table = table[segments.is_partial & table["end"].notna() & table.duplicated("path", keep=False)]
    lengths = table.groupby("path")["end"].max()
    groups = table.groupby(["path", "speaker"], sort=False)
    timelines = []
    for (path, speaker), rows in islice(groups, MAX_TIMELINE_COUNT):
        length, starts = lengths[str(path)], rows["start"].fillna(0)
        seconds = (rows["end"] - starts).to_numpy()
        lanes = np.zeros((class_count, LANE_WIDTH + 2), int)
        for start, end, label in zip(starts, rows["end"], rows["adapted"], strict=True):
            first = min(int(LANE_WIDTH * start / length), LANE_WIDTH - 1)
            lanes[label, 1 + first : 1 + max(int(LANE_WIDTH * end / length), first + 1)] = 1
        tick = next(step for step in _TICK_INTERVALS_SECONDS if length / step <= 9)
        timelines.append(
            {
                "path": path,
                "speaker": speaker,
                "is_single_speaker": rows["is_single_speaker"].all(),
                "speech": format_timestamp(seconds.sum()),
                "lanes": [np.flatnonzero(np.diff(lane)).reshape(-1, 2).tolist() for lane in lanes],
                "ticks": [
                    (offset / length, format_timestamp(offset))
                    for offset in np.arange(0, length, tick)
                ],
                "adapted": np.bincount(rows["adapted"], seconds, class_count) / seconds.sum(),
                "unadapted": np.bincount(rows["unadapted"], seconds, class_count) / seconds.sum(),
            }
        )
    return {"rows": timelines, "total_count": groups.ngroups, "lane_width": LANE_WIDTH}
