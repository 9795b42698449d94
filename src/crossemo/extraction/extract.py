"""Regions to segments and vectors: from the cache, or else computed in parallel."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import batched

import numpy as np

from crossemo.core.devices import CPU
from crossemo.core.errors import AudioInputError
from crossemo.core.executor import get_cpu_count, map_unordered
from crossemo.core.progress import show_progress
from crossemo.core.types import FloatArray
from crossemo.data.recording import Recording, Region, Waveform
from crossemo.extraction.cache import FeatureCache, open_cache
from crossemo.extraction.keys import compute_environment_key, make_region_key, make_waveform_key
from crossemo.extraction.recordings import RecordingIndex
from crossemo.extraction.records import (
    ExtractionResult,
    RegionResult,
    concatenate_records,
    make_record_dtype,
)
from crossemo.features.base import Extractor
from crossemo.features.sets import FeatureSet

_MAX_CPU_BATCH_SIZE, _MAX_GPU_BATCH_SIZE = 8, 128
_LOOKUP_PROGRESS_THRESHOLD = 2000


def extract_regions(
    regions: Sequence[Region], feature_set: FeatureSet | None, *, scheduler: str | None = None
) -> ExtractionResult:
    """Return the segments and vectors of regions, and store new ones in the cache.

    Args:
        regions: The regions. Those with the same content and span are processed once.
        feature_set: Features that are computed from audio, or None for segmentation alone.
        scheduler: The address of a Dask scheduler. If None, local threads do the work.

    Raises:
        CrossemoError: If the extractor, the cache or the scheduler is unavailable.
    """
    environment_key = _resolve_environment_key(feature_set, scheduler)
    # Frames are large, and take less time to compute than the audio does to decode.
    is_cacheable = not (feature_set and feature_set.tags.returns_frames)
    recordings = RecordingIndex()
    with open_cache() as cache:
        results, index_groups = _look_up_regions(regions, environment_key, recordings, cache)
        uncached_regions = [regions[indices[0]] for indices in index_groups]
        segment_cache = cache if is_cacheable and not scheduler else None
        for group_index, worker_key, result in _compute_results(
            uncached_regions, feature_set, scheduler, segment_cache
        ):
            region = uncached_regions[group_index]
            if result.error is None and recordings.has_changed(region.source):
                result = RegionResult(error="the file changed while it was being read")
            if result.error is None:
                recording = recordings.get_recording(region.source)
                result = _attach_recording_digest(result, recording, region.channel)
                if is_cacheable:
                    key = make_region_key(worker_key, recording, region)
                    cache.put(key, result.records, result.notes)
            for index in index_groups[group_index]:
                results[index] = result
    return concatenate_records(results, len(index_groups))


def _resolve_environment_key(feature_set: FeatureSet | None, scheduler: str | None) -> str:
    """Return the environment key of the process that would compute an uncached region."""
    if not scheduler:
        return compute_environment_key(feature_set)
    ((_, key),) = map_unordered(compute_environment_key, [feature_set], scheduler=scheduler)
    return key


def _look_up_regions(
    regions: Sequence[Region], environment_key: str, recordings: RecordingIndex, cache: FeatureCache
) -> tuple[list[RegionResult], list[list[int]]]:
    """Return each region's result, empty if uncached, and the uncached indices grouped by key."""
    results = [RegionResult()] * len(regions)
    uncached_indices: dict[str, list[int]] = defaultdict(list)
    progress_total = len(regions) if len(regions) > _LOOKUP_PROGRESS_THRESHOLD else 0
    with show_progress("Looking up", progress_total) as advance:
        for index, region in enumerate(regions):
            advance(1)
            try:
                recording = recordings.get_recording(region.source)
            except AudioInputError as error:
                results[index] = RegionResult(error=str(error))
                continue
            key = make_region_key(environment_key, recording, region)
            if (result := cache.get(key)) is None:
                uncached_indices[key].append(index)
            else:
                results[index] = result
    return results, list(uncached_indices.values())


def _attach_recording_digest(
    result: RegionResult, recording: Recording, channel: int | None
) -> RegionResult:
    # Arrays from a Dask worker may be read-only.
    records = np.require(result.records, requirements="W")
    # Each channel counts as a separate recording. Model files store this value.
    records["recording_digest"] = int(recording.digest[:16], 16) ^ (channel or 0)
    return result._replace(records=records)


def _compute_results(
    regions: Sequence[Region],
    feature_set: FeatureSet | None,
    scheduler: str | None,
    segment_cache: FeatureCache | None,
) -> Iterator[tuple[int, str, RegionResult]]:
    """Yield each region's index, its worker's environment key and its result, in any order."""
    if not regions:
        return
    if feature_set and not scheduler:
        feature_set.load_extractor()  # Downloading and converting precede the progress bar.
    batch_size = min(1 + len(regions) // 64, _MAX_CPU_BATCH_SIZE)
    if feature_set and feature_set.device != CPU:
        batch_size = min(-(-len(regions) // get_cpu_count()), _MAX_GPU_BATCH_SIZE)
    # With fewer regions than cores, the segments of each are distributed over the idle cores.
    thread_count = 1 if scheduler else -(-get_cpu_count() // len(regions))
    task = partial(_process_batch, feature_set, thread_count, segment_cache)
    batches = batched(regions, batch_size, strict=False)
    description = f"Extracting {feature_set.name}" if feature_set else "Detecting speech"
    with show_progress(description, len(regions)) as advance:
        for batch_index, (worker_key, results) in map_unordered(task, batches, scheduler=scheduler):
            for index, result in enumerate(results, batch_index * batch_size):
                yield index, worker_key, result
            advance(len(results))


def _process_batch(
    feature_set: FeatureSet | None,
    thread_count: int,
    segment_cache: FeatureCache | None,
    regions: Sequence[Region],
) -> tuple[str, list[RegionResult]]:
    # Imported here, so that a fully cached job loads neither the decoder nor the detector.
    from crossemo.extraction.regions import process_regions

    environment_key = compute_environment_key(feature_set)
    cached_extractor = None
    # Looking segments up singly would defeat an extractor's batching.
    if (
        feature_set
        and segment_cache
        and (extractor := feature_set.load_extractor()).batch_size == 1
    ):
        cached_extractor = _CachedExtractor(extractor, environment_key, segment_cache)
    return environment_key, process_regions(regions, feature_set, thread_count, cached_extractor)


class _CachedExtractor(Extractor):
    """Caches each vector by its waveform, so that an interrupted long recording resumes."""

    def __init__(self, extractor: Extractor, environment_key: str, cache: FeatureCache) -> None:
        self._extractor, self._environment_key, self._cache = extractor, environment_key, cache

    def extract(self, waveform: Waveform) -> FloatArray | None:
        key = make_waveform_key(self._environment_key, waveform)
        if (result := self._cache.get(key)) is not None:
            (record,) = result.records
            return np.asarray(record["vector"]) if record["has_speech"] else None
        vector = self._extractor.extract(waveform)
        records = np.zeros(1, make_record_dtype(0 if vector is None else len(vector)))
        if vector is not None:
            records["vector"], records["has_speech"] = vector, True
        self._cache.put(key, records)
        return vector
