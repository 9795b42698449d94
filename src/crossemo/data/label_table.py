"""Labels of segments, kept apart from their features so that neither carries the other."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from crossemo.core.types import Array
from crossemo.data.segments import RowSelection, SegmentTable, make_row_index

#: Labels carry over to a segment if their spans cover more than this share of it.
_MIN_COVERED_SHARE = 0.5


@dataclass(frozen=True, eq=False)
class LabelTable:
    """A class for each segment.

    Attributes:
        segments: The labelled segments.
        classes: Strings of shape (segment_count,), with "" for a segment without a label.

    Raises:
        ValueError: If `classes` does not have one item per segment.
    """

    segments: SegmentTable
    classes: Array

    def __post_init__(self) -> None:
        if len(self.classes) != len(self.segments):
            raise ValueError(
                f"classes has {len(self.classes)} items; expected {len(self.segments)}: one per "
                "segment."
            )

    def select(self, rows: RowSelection) -> LabelTable:
        """Return the rows of a boolean mask, of row indices or of a slice."""
        index = make_row_index(rows)
        return LabelTable(self.segments.select(index), self.classes[index])

    def transfer_to(self, segments: SegmentTable) -> LabelTable:
        """Return the labels of other segments that hold the same speech.

        A segment takes the class of the labelled segments that have its samples, or that cover
        most of it in the same recording. It gets "" if there is none, or if they disagree.
        """
        names = "recording_digest", "waveform_digest", "start", "end"
        labelled = self.segments.to_frame(*names).assign(label=self.classes)
        labelled = labelled[(self.classes != "") & self.segments.has_speech].drop_duplicates()
        rows = segments.to_frame(*names).reset_index(names="row")
        labels_by_waveform = labelled[["waveform_digest", "label"]].drop_duplicates()
        matches = pd.concat([_find_covered_rows(rows, labelled), rows.merge(labels_by_waveform)])[
            ["row", "label"]
        ].drop_duplicates()
        labels = matches.drop_duplicates("row", keep=False).set_index("row")["label"]
        return LabelTable(segments, labels.reindex(rows["row"], fill_value="").to_numpy(str))


def _find_covered_rows(rows: pd.DataFrame, labelled: pd.DataFrame) -> pd.DataFrame:
    """Return the pairs of `row` and `label` in which the label's spans cover most of the row.

    Memory is linear in the rows and the spans, however many of them share a recording.
    """
    spans = labelled.dropna(subset=["start", "end"]).sort_values("start")
    keys = ["recording_digest", "label"]
    spans["group"] = groups = spans.groupby(keys).ngroup()
    # Each span is clipped to the part that no earlier span of its group covers.
    spans["end"] = spans["end"].groupby(groups).cummax()
    clipped_start = np.fmax(spans["start"], spans["end"].groupby(groups).shift())
    spans["total_seconds"] = (spans["end"] - clipped_start).groupby(groups).cumsum()
    pairs = rows.dropna(subset=["start", "end"]).merge(spans[[*keys, "group"]].drop_duplicates())

    def count_covered_seconds(times: pd.Series) -> pd.Series:
        """Return the seconds that each pair's group covers before its item of `times`."""
        queries = pd.DataFrame({"group": pairs["group"], "start": times}).sort_values("start")
        last = pd.merge_asof(queries, spans, on="start", by="group").set_axis(queries.index)
        seconds = last["total_seconds"] - (last["end"] - last["start"]).clip(lower=0)
        return seconds.fillna(0).sort_index()

    covered_seconds = count_covered_seconds(pairs["end"]) - count_covered_seconds(pairs["start"])
    return pairs[covered_seconds.round(6) > _MIN_COVERED_SHARE * (pairs["end"] - pairs["start"])]
