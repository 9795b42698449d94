"""Exporting feature vectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crossemo.core.errors import CrossemoError, require_extra
from crossemo.core.files import PathLike
from crossemo.core.outputs import OutputFile
from crossemo.core.parameters import format_argument
from crossemo.core.progress import logger
from crossemo.corpora.corpus import Corpus
from crossemo.data.feature_table import FeatureTable, concatenate_feature_tables
from crossemo.extraction.pipeline import build_feature_tables, tabulate_failures
from crossemo.features.sets import DEFAULT_FEATURES, resolve_feature_set
from crossemo.formats.vector_files import VECTOR_FILE_SUFFIXES, encode_vectors
from crossemo.model.compatibility import assign_device
from crossemo.workflows.inputs import Corpora, load_corpora, log_skipped


@dataclass(frozen=True, eq=False)
class Features:
    """The result of `extract_features`.

    Attributes:
        clips: One row per segment with speech: the corpus's columns, with times in seconds.
        X: Shape (segment_count, feature_count).
        skipped: The reason for each path that is unreadable or has no speech.
        frames: For `logmel`, one array of shape (frame_count, band_count) per row. `X` then holds
            their means and standard deviations.
    """

    clips: pd.DataFrame
    X: NDArray[np.float32]
    skipped: dict[str, str]
    frames: NDArray[Any] | None = None


def extract_features(
    corpus: Corpora,
    *,
    features: PathLike = DEFAULT_FEATURES,
    out: PathLike | None = None,
    device: str | None = None,
    scheduler: str | None = None,
) -> Features:
    """Return the vectors of one or more corpora.

    Args:
        corpus: Files, directories, tables or `Audio`.
        features: The name of a feature set.
        out: A `.npz`, `.csv` or `.parquet` file to write as well, which `features=` reads back.
        device: 'cpu', 'cuda' or 'cuda:N', for the encoder.
        scheduler: The address of a Dask scheduler that does the extraction.

    Returns:
        One row and one vector per segment with speech.

    Raises:
        CrossemoError: If an argument is invalid, or no recording can be read.
    """
    output_file = None if out is None else OutputFile(out, VECTOR_FILE_SUFFIXES)
    suffix = output_file.path.suffix.lower() if output_file else None
    if suffix == ".parquet":
        require_extra("pyarrow", "parquet", "Writing Parquet")
    feature_set = resolve_feature_set(features)
    if feature_set.tags.returns_frames and suffix not in (None, ".npz"):
        raise CrossemoError(
            f"{feature_set.name} gives frames, which only a .npz file can hold; got "
            f"{format_argument('out', str(out))}."
        )
    (feature_set,) = assign_device([feature_set], [], device, bool(scheduler))
    corpora = load_corpora(corpus, classes=())
    tables = build_feature_tables(corpora, feature_set, scheduler=scheduler, require_each=False)
    table = concatenate_feature_tables(tables)
    clips = _join_corpus_rows(corpora, tables)
    has_speech = table.segments.has_speech
    silent_clips = clips.loc[~has_speech, ["path"]].assign(reason="no speech")
    skipped = log_skipped(pd.concat([tabulate_failures(tables), silent_clips]))
    clips, table = clips[has_speech].reset_index(drop=True), table.select_speech()
    if feature_set.licence:
        logger.warning(feature_set.licence)
    if output_file:
        file_names = np.array([str(source) for source in table.segments.source], str)
        rows = clips[["path", "start", "end"]].assign(file=file_names)
        output_file.write(encode_vectors(rows, table.X, output_file.path.suffix, table.frames))
        logger.info("Wrote %s", output_file.path)
    return Features(clips, table.X, skipped, table.frames)


def _join_corpus_rows(corpora: Sequence[Corpus], tables: Sequence[FeatureTable]) -> pd.DataFrame:
    """Return each segment's public corpus columns, including its label, with its own times."""
    parts = [
        corpus.table.iloc[table.segments.corpus_row].assign(
            start=table.segments.start, end=table.segments.end
        )
        for corpus, table in zip(corpora, tables, strict=True)
        if len(table)
    ]
    rows = pd.concat(parts, ignore_index=True)
    return rows[[name for name in rows.columns if not name.startswith("_")]]
