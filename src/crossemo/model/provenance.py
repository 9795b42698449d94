"""Which audio and which speakers a model has learned labels from."""

from dataclasses import dataclass, fields

import numpy as np
import pandas as pd

from crossemo.core.types import Array
from crossemo.data.segments import SegmentTable

# Segments that overlap by less than this are adjacent.
_OVERLAP_TOLERANCE_SECONDS = 0.05


@dataclass(frozen=True, eq=False)
class Provenance:
    """Digests of training audio and speakers, with no names or labels.

    Attributes:
        waveform_digests: The set of the segments' waveform digests.
        recording_digests: Each segment's recording digest.
        start: Each segment's start in seconds.
        end: Each segment's end in seconds.
        speaker_ids: The set of the speakers' opaque ids.
    """

    waveform_digests: Array
    recording_digests: Array
    start: Array
    end: Array
    speaker_ids: Array

    @classmethod
    def from_segments(cls, segments: SegmentTable) -> Provenance:
        """Return the provenance of a model that learns the labels of `segments`."""
        speaker_ids = {*segments.corpus_speaker_id, *segments.directory_speaker_id} - {""}
        return cls(
            np.unique(segments.waveform_digest),
            segments.recording_digest,
            *_get_spans(segments),
            np.array(sorted(speaker_ids), dtype="U16"),
        )

    def __or__(self, other: Provenance) -> Provenance:
        names = [field.name for field in fields(self)]
        return Provenance(*(np.r_[getattr(self, name), getattr(other, name)] for name in names))

    def find_audio_overlap(self, segments: SegmentTable) -> Array:
        """Return which segments have a recorded one's samples, or overlap it in the same file."""
        start, end = _get_spans(segments)
        spans = pd.DataFrame({"file": self.recording_digests, "time": self.start, "end": self.end})
        spans = spans.sort_values("time")
        spans["end"] = spans.groupby("file")["end"].cummax()
        queries = pd.DataFrame(
            {"file": segments.recording_digest, "time": end - _OVERLAP_TOLERANCE_SECONDS}
        ).sort_values("time")
        # The latest end among the recorded spans that start before a segment ends.
        latest_end = pd.merge_asof(queries, spans, on="time", by="file")["end"]
        latest_end = latest_end.set_axis(queries.index).sort_index()
        overlap_mask = latest_end.to_numpy() > start + _OVERLAP_TOLERANCE_SECONDS
        return np.asarray(overlap_mask | np.isin(segments.waveform_digest, self.waveform_digests))

    def find_speaker_overlap(self, segments: SegmentTable) -> Array:
        """Return which segments are spoken by someone whose labelled speech is recorded."""
        speaker_ids = segments.corpus_speaker_id
        mask = np.isin(speaker_ids, self.speaker_ids) | self.find_audio_overlap(segments)
        mask |= np.isin(segments.directory_speaker_id, self.speaker_ids)
        # With no speaker id, the other segments of a recording count as the same speaker's.
        mask |= (speaker_ids == "") & np.isin(segments.recording_digest, self.recording_digests)
        return np.asarray(mask | np.isin(speaker_ids, speaker_ids[mask & (speaker_ids != "")]))


def _get_spans(segments: SegmentTable) -> tuple[Array, Array]:
    return np.nan_to_num(segments.start), np.nan_to_num(segments.end, nan=1e9)
