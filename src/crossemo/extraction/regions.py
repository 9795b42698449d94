"""Decoding, segmenting and extracting regions in one pass."""

from collections.abc import Iterator, Sequence
from itertools import batched
from typing import Any, NamedTuple

import numpy as np

from crossemo.audio.notes import DecodeNote
from crossemo.core.errors import AudioInputError
from crossemo.core.executor import map_unordered
from crossemo.core.files import compute_digest
from crossemo.core.progress import format_timestamp, show_progress_detail
from crossemo.core.types import FloatArray
from crossemo.data.recording import Region, Waveform
from crossemo.extraction.records import RegionResult, make_record_dtype
from crossemo.features.base import Extractor, pool_frames
from crossemo.features.sets import RECIPE, FeatureSet
from crossemo.segmentation.segmenter import SegmentAudio, iter_segments


class _PendingSegment(NamedTuple):
    region_index: int
    segment_index: int
    audio: SegmentAudio


class _EmptyExtractor(Extractor):
    """Returns vectors of length 0, for segmentation without features."""

    def extract(self, waveform: Waveform) -> FloatArray:
        return np.empty(0, np.float32)


def process_regions(
    regions: Sequence[Region],
    feature_set: FeatureSet | None,
    thread_count: int = 1,
    detected_segment_extractor: Extractor | None = None,
) -> list[RegionResult]:
    """Decode, segment and extract each region, without the cache.

    Args:
        regions: The regions to process.
        feature_set: The features to compute. If None, the vectors have length 0.
        thread_count: Detected segments are distributed over this many threads. A region that is
            one segment uses them all in one call.
        detected_segment_extractor: Replaces the feature set's extractor on detected segments.

    Returns:
        One result per region. `recording_digest` is 0 in its records.

    Raises:
        CrossemoError: If the extractor cannot be loaded.
    """
    extractor = feature_set.load_extractor() if feature_set else _EmptyExtractor()
    normalise = feature_set is None or feature_set.is_normalised
    recipe = feature_set.recipe if feature_set else RECIPE
    accumulators = [_RegionAccumulator() for _ in regions]

    def iter_pending_segments() -> Iterator[_PendingSegment]:
        for region_index, accumulator in enumerate(accumulators):
            region, notes = regions[region_index], accumulator.notes
            try:
                for index, audio in enumerate(
                    iter_segments(region, recipe=recipe, normalise=normalise, notes=notes)
                ):
                    if accumulator.error is not None:
                        break
                    yield _PendingSegment(region_index, index, audio)
            except AudioInputError as error:
                accumulator.error = str(error)

    def extract_batch(
        batch: Sequence[_PendingSegment],
    ) -> list[tuple[_PendingSegment, FloatArray | None]]:
        waveforms = [each.audio.waveform for each in batch if each.audio.waveform is not None]
        if all(segment.audio.is_detected for segment in batch):
            batch_extractor = detected_segment_extractor or extractor
        else:
            batch_extractor = extractor.with_threads(thread_count)
        try:
            outputs = iter(batch_extractor.extract_batch(waveforms))
        except AudioInputError as error:
            if len(batch) > 1:  # Retry singly, so that only the responsible region fails.
                return [pair for segment in batch for pair in extract_batch([segment])]
            accumulators[batch[0].region_index].error = str(error)
            return []
        return [(each, None if each.audio.waveform is None else next(outputs)) for each in batch]

    batches = batched(iter_pending_segments(), extractor.batch_size, strict=False)
    completed_batches = (
        map_unordered(extract_batch, batches, threads=thread_count)
        if thread_count > 1
        else enumerate(map(extract_batch, batches))
    )
    for _, pairs in completed_batches:
        for segment, output in pairs:
            if segment.audio.is_detected:
                show_progress_detail(f"at {format_timestamp(segment.audio.end)}")
            accumulators[segment.region_index].add_segment(segment, output)
    return [accumulator.build_result() for accumulator in accumulators]


class _RegionAccumulator:
    """Collects one region's segments, which arrive in any order."""

    def __init__(self) -> None:
        self.notes: list[DecodeNote] = []
        self.error: str | None = None
        self._fields: dict[int, tuple[Any, ...]] = {}
        self._frames: dict[int, FloatArray] = {}
        # One buffer, because thousands of small long-lived arrays fragment the heap.
        self._vector_buffer = bytearray()
        self._vector_indices: list[int] = []

    def add_segment(self, segment: _PendingSegment, output: FloatArray | None) -> None:
        """Store a segment. An `output` of None marks it as having no speech."""
        index, (start, end, waveform, is_detected) = segment.segment_index, segment.audio
        waveform_digest = 0
        if output is not None and waveform is not None:
            waveform_digest = int(compute_digest(waveform.tobytes()), 16)
            self._vector_buffer += pool_frames(output).astype(np.float32).tobytes()
            self._vector_indices.append(index)
            if output.ndim == 2:
                self._frames[index] = output
        self._fields[index] = start, end, output is not None, is_detected, waveform_digest, 0

    def build_result(self) -> RegionResult:
        if self.error is not None:
            return RegionResult(error=self.error)
        values = np.frombuffer(self._vector_buffer, np.float32)
        vector_count = len(self._vector_indices)
        vectors = values.reshape(vector_count, len(values) // max(vector_count, 1))
        records = np.zeros(len(self._fields), make_record_dtype(vectors.shape[1]))
        for index, fields in self._fields.items():
            records[index] = (*fields, 0)
        records["vector"][self._vector_indices] = vectors
        frames = [self._frames[index] for index in sorted(self._frames)]
        return RegionResult(records, frames, self.notes)
