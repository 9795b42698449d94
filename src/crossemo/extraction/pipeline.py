"""Corpora to segment tables and feature tables."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from crossemo.core.progress import format_count, logger
from crossemo.corpora.corpus import CHANNEL_COLUMN, SOURCE_COLUMN, Corpus, compute_speaker_ids
from crossemo.data.feature_table import Failure, FeatureTable
from crossemo.data.segments import BoundarySource, SegmentTable
from crossemo.extraction.diagnostics import (
    make_no_segments_error,
    warn_about_decoding,
    warn_about_segments,
)
from crossemo.extraction.extract import extract_regions
from crossemo.extraction.precomputed import look_up_vectors
from crossemo.extraction.records import ExtractionResult
from crossemo.features.sets import FeatureSet

_NON_METADATA_COLUMNS = "path", "start", "end", "emotion", "speaker"


def build_feature_tables(
    corpora: Sequence[Corpus],
    feature_set: FeatureSet,
    *,
    scheduler: str | None = None,
    require_each: bool = True,
) -> list[FeatureTable]:
    """Segment several corpora and extract their features in one parallel, cached pass.

    Skipped rows, rows without speech and damaged audio are recorded as warnings.

    Args:
        corpora: The corpora. Their labels are not read.
        feature_set: The features to compute or look up.
        scheduler: The address of a Dask scheduler. If None, local threads do the work.
        require_each: If False, a corpus may have no usable row, provided that another has one.

    Returns:
        One table per corpus. `segments.corpus_row` indexes the rows of that corpus.

    Raises:
        CrossemoError: If no row is usable, or the extractor, cache or scheduler is unavailable.
    """
    return _build_tables(corpora, feature_set, scheduler, require_each)


def build_feature_table(
    corpus: Corpus, feature_set: FeatureSet, *, scheduler: str | None = None
) -> FeatureTable:
    """Return the table of one corpus. Arguments and errors are as in `build_feature_tables`."""
    return _build_tables([corpus], feature_set, scheduler, require_each=True)[0]


def detect_segments(corpus: Corpus, *, scheduler: str | None = None) -> SegmentTable:
    """Return the segments that `build_feature_table` would give, without loading an encoder.

    Args:
        corpus: The corpus. Unreadable rows are omitted, with a warning.
        scheduler: The address of a Dask scheduler. If None, local threads do the work.

    Raises:
        CrossemoError: If no row is usable, or the cache or scheduler is unavailable.
    """
    return _build_tables([corpus], None, scheduler, require_each=True)[0].segments


def tabulate_failures(tables: Sequence[FeatureTable]) -> pd.DataFrame:
    """Return the failures of `tables` with the columns `path`, `reason` and `corpus`."""
    rows = [failure[:3] for table in tables for failure in table.failures]
    return pd.DataFrame(rows, columns=["path", "reason", "corpus"], dtype="str")


def _build_tables(
    corpora: Sequence[Corpus],
    feature_set: FeatureSet | None,
    scheduler: str | None,
    require_each: bool,
) -> list[FeatureTable]:
    regions = [region for corpus in corpora for region in corpus.list_regions()]
    paths = [path for corpus in corpora for path in corpus.table["path"].tolist()]
    if feature_set and feature_set.tags.is_precomputed:
        result = look_up_vectors(regions, paths, Path(feature_set.settings["file"]))
    else:
        result = extract_regions(regions, feature_set, scheduler=scheduler)
    logger.info(
        "%s: %s, of which %s extracted.",
        feature_set.name if feature_set else "Segmentation",
        format_count(len(regions), "clip"),
        f"{result.extracted_count:,}",
    )
    warn_about_decoding((paths[index], notes) for index, notes in result.notes.items())
    tables, region_offset = [], 0
    for corpus in corpora:
        table = _slice_result(result, corpus, region_offset, paths)
        if require_each and not len(table):
            raise make_no_segments_error(table.failures, corpus.name)
        warn_about_segments(corpus.name, len(corpus), table)
        tables.append(table)
        region_offset += len(corpus)
    if not len(result.rows):
        raise make_no_segments_error([each for table in tables for each in table.failures], None)
    return tables


def _slice_result(
    result: ExtractionResult, corpus: Corpus, region_offset: int, paths: Sequence[str]
) -> FeatureTable:
    """Return the part of `result` for a corpus whose first region has index `region_offset`."""
    region_stop = region_offset + len(corpus)
    row_slice = slice(*np.searchsorted(result.rows["region_index"], [region_offset, region_stop]))
    failures = tuple(
        Failure(paths[index], reason, corpus.name, index - region_offset)
        for index, reason in result.errors.items()
        if region_offset <= index < region_stop
    )
    segments = _build_segment_table(corpus, result.rows.iloc[row_slice], region_offset)
    frames = None if result.frames is None else result.frames[row_slice]
    return FeatureTable(segments, result.X[row_slice], frames, failures)


def _build_segment_table(corpus: Corpus, rows: pd.DataFrame, region_offset: int) -> SegmentTable:
    """Join rows of an `ExtractionResult` to the corpus rows that they came from."""
    corpus_row = rows["region_index"].to_numpy(np.int64) - region_offset
    table = corpus.table.iloc[corpus_row].reset_index(drop=True)
    is_detected = rows["is_detected"].to_numpy(bool)
    given_times = table[["start", "end"]].to_numpy(float)
    measured_times = rows[["start", "end"]].to_numpy(float).round(4)
    times = np.where(is_detected[:, None] | np.isnan(given_times), measured_times, given_times)
    has_given_times = ~np.isnan(given_times).all(axis=1)
    channel = np.zeros(len(table), np.int64)
    if CHANNEL_COLUMN in table:
        channel[:] = table[CHANNEL_COLUMN].replace("", "0").astype(np.int64)
    speaker = table["speaker"].to_numpy(str)
    recording_digest = rows["recording_digest"].to_numpy(np.uint64)
    corpus_speaker_id, directory_speaker_id = compute_speaker_ids(table).to_numpy("U16").T
    adaptation_group = corpus_speaker_id.copy()
    is_anonymous = (is_detected | has_given_times) & (adaptation_group == "")
    adaptation_group[is_anonymous] = [f"{each:016x}" for each in recording_digest[is_anonymous]]
    metadata_columns = [
        name
        for name in table
        if name not in _NON_METADATA_COLUMNS and not str(name).startswith("_")
    ]
    return SegmentTable(
        path=table["path"].to_numpy(object),
        source=table[SOURCE_COLUMN].to_numpy(object),
        channel=channel,
        start=times[:, 0],
        end=times[:, 1],
        boundary_source=np.select(
            [is_detected, has_given_times],
            [BoundarySource.DETECTED.value, BoundarySource.GIVEN.value],
            BoundarySource.WHOLE.value,
        ),
        has_speech=rows["has_speech"].to_numpy(bool),
        recording_digest=recording_digest,
        waveform_digest=rows["waveform_digest"].to_numpy(np.uint64),
        corpus_name=np.full(len(table), corpus.name),
        corpus_row=corpus_row,
        speaker=speaker,
        corpus_speaker_id=corpus_speaker_id,
        directory_speaker_id=directory_speaker_id,
        adaptation_group=adaptation_group,
        is_single_speaker=(has_given_times & (speaker != "")) | (channel > 0),
        metadata=table[metadata_columns],
    )
