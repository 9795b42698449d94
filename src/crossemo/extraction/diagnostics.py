"""The warnings and errors that describe a corpus's extraction to the user."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from crossemo.audio.notes import DecodeNote, describe_notes
from crossemo.core.errors import CrossemoError
from crossemo.core.progress import format_count, format_counts, record_warning
from crossemo.data.feature_table import Failure, FeatureTable
from crossemo.data.segments import BoundarySource

MAX_DESCRIBED_RECORDINGS = 20
_MAX_LISTED_PATHS = 3
# A trailing explanation that contains a number, such as a time, is specific to one file.
_REASON_DETAIL_PATTERN = re.compile(r"(: | \().*\d.*")


def warn_about_segments(corpus_name: str, row_count: int, table: FeatureTable) -> None:
    """Record warnings about skipped rows, grouped by reason, and silent and segmented rows.

    Args:
        corpus_name: The prefix of each warning.
        row_count: The number of rows in the corpus.
        table: The corpus's features.
    """
    segments = table.segments
    if table.failures:
        reasons = Counter(_REASON_DETAIL_PATTERN.sub("", each.reason) for each in table.failures)
        record_warning(
            f"{corpus_name}: skipped {format_count(len(table.failures), 'clip')} of "
            f"{row_count:,}: {format_counts(dict(reasons.most_common()))}."
        )
    if silent_count := int((~segments.has_speech).sum()):
        record_warning(f"{corpus_name}: no speech in {format_count(silent_count, 'clip')}.")
    detected_rows = segments.corpus_row[segments.boundary_source == BoundarySource.DETECTED.value]
    if len(detected_rows):
        record_warning(
            f"{corpus_name}: cut {format_count(len(np.unique(detected_rows)), 'long clip')} into "
            f"{format_count(len(detected_rows), 'speech segment')}, each with a row of its own."
        )


def warn_about_decoding(region_notes: Iterable[tuple[str, Sequence[DecodeNote]]]) -> None:
    """Record the decoder's notes as warnings, for up to `MAX_DESCRIBED_RECORDINGS` recordings.

    Args:
        region_notes: The path and the notes of each region that has any.
    """
    notes_by_path: dict[str, list[DecodeNote]] = defaultdict(list)
    for path, notes in region_notes:
        notes_by_path[path] += notes
    # Lost audio comes first, so that a corpus of multi-track files cannot hide it.
    paths = sorted(
        notes_by_path,
        key=lambda path: all(note.kind == "multiple_tracks" for note in notes_by_path[path]),
    )
    for path in paths[:MAX_DESCRIBED_RECORDINGS]:
        for sentence in describe_notes(notes_by_path[path]):
            record_warning(f"{path} {sentence}")
    if other_paths := paths[MAX_DESCRIBED_RECORDINGS:]:
        record_warning(
            "Damaged, missing or mistimed audio, or several audio tracks, in "
            f"{format_count(len(other_paths), 'more file')}: {_format_list(other_paths, ', ')}."
        )


def make_no_segments_error(failures: Sequence[Failure], corpus_name: str | None) -> CrossemoError:
    """Return the error for input in which no row produced a segment.

    Args:
        failures: The skipped rows. The first few are listed.
        corpus_name: The corpus, or None if the error concerns all of them.
    """
    reasons = _format_list([f"{failure.path}: {failure.reason}" for failure in failures], "; ")
    scope = "" if corpus_name is None else f" of {corpus_name}"
    return CrossemoError(f"No clip{scope} can be used ({reasons or 'none was given'}).")


def _format_list(items: list[str], separator: str) -> str:
    omitted_count = len(items) - _MAX_LISTED_PATHS
    suffix = [f"and {omitted_count:,} more"] if omitted_count > 0 else []
    return separator.join(items[:_MAX_LISTED_PATHS] + suffix)
