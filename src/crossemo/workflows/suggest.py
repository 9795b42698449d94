"""Choosing the clips that are most worth a person's time to label."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd

from crossemo.core.errors import CrossemoError
from crossemo.core.files import PathLike
from crossemo.core.outputs import OutputFile
from crossemo.core.parameters import format_argument, format_parameter
from crossemo.core.progress import format_count, logger, record_warning
from crossemo.core.types import Array
from crossemo.corpora.corpus import CHANNEL_COLUMN
from crossemo.corpora.load import CorpusLike
from crossemo.corpora.speaker_split import SpeakerSplitOptions
from crossemo.data.feature_table import FeatureTable
from crossemo.data.predictions import UNCERTAIN, check_min_confidence
from crossemo.data.segments import SegmentTable
from crossemo.extraction.pipeline import build_feature_table, tabulate_failures
from crossemo.formats.tables import encode_csv
from crossemo.methods.base import Target
from crossemo.methods.mixture import Mixture, select_informative_rows
from crossemo.model.adaptation import adapt_model
from crossemo.model.model import Model
from crossemo.model.prediction import predict_segments
from crossemo.workflows.inputs import (
    bind_features,
    ensure_list,
    load_targets,
    log_skipped,
    resolve_model,
)


def suggest(
    target: CorpusLike,
    count: int,
    *,
    model: Model | PathLike | None = None,
    random: bool = False,
    labels: str | Sequence[str] | None = None,
    features: PathLike | None = None,
    channels: bool = False,
    turns: PathLike | None = None,
    without: str | Sequence[str] = (),
    min_confidence: float | None = None,
    seed: int = 0,
    out: PathLike | None = None,
    device: str | None = None,
    scheduler: str | None = None,
) -> pd.DataFrame:
    """Return a table of clips with an empty `emotion` column, to fill in and give as `labelled`.

    The model's guesses are not shown, so that they cannot sway the person who labels. Clips that
    the model has already learned from are not offered again.

    Args:
        target: The clips to choose from. Their labels, if any, are not read.
        count: How many to choose.
        model: A model or its file. The default is the bundled model.
        random: Draw a fair sample, for measuring accuracy, in place of the most useful clips.
        labels: Some of the model's labels, or 'sentiment'.
        features: A file of vectors, for a model that was fitted on such a file.
        channels: Take each channel of a recording for a speaker of its own.
        turns: An annotation file, or a directory of them, that says who speaks when.
        without: Speakers to leave out, such as the interviewer.
        min_confidence: Offer only clips that the adapted model is less confident of. It cannot
            be combined with `random`, whose sample must not depend on the model.
        seed: Seeds the draw.
        out: A CSV file to write as well. Its paths are relative to its directory.
        device: 'cpu', 'cuda' or 'cuda:N', for the encoder.
        scheduler: The address of a Dask scheduler that does the extraction.

    Raises:
        CrossemoError: If an argument is invalid, or the target has no speech left to label.
    """
    if count < 1:
        raise CrossemoError(f"{format_parameter('count')} must be at least 1, not {count}.")
    check_min_confidence(min_confidence)
    if random and min_confidence is not None:
        raise CrossemoError(
            f"{format_argument('random', True)} draws from all clips, so it cannot be combined "
            f"with {format_argument('min_confidence', min_confidence)}."
        )
    file = None if out is None else OutputFile(out, [".csv"])
    model = bind_features(resolve_model(model, labels, fitting=True), features)
    model = model.to_device(device, bool(scheduler))
    speaker_options = SpeakerSplitOptions(channels, turns, ensure_list(without))
    (corpus,) = load_targets([target], model.labels, speaker_options)
    speech = build_feature_table(corpus, model.features, scheduler=scheduler).select_speech()
    log_skipped(tabulate_failures([speech]))

    is_first_copy = ~pd.Series(speech.segments.waveform_digest).duplicated().to_numpy()
    is_candidate = is_first_copy.copy()
    if model.labelled_provenance:
        is_candidate &= ~model.labelled_provenance.find_audio_overlap(speech.segments)
    # A model that has learned from these clips' labels already knows more than a fresh one.
    is_informed = isinstance(model.method, Mixture) and is_candidate.sum() < is_first_copy.sum()
    if not (random or is_informed):
        model = adapt_model(model.to_unadapted(), Mixture(), speech)
    if min_confidence is not None and is_candidate.any():
        is_candidate &= predict_segments(model, speech, min_confidence).label == UNCERTAIN
        if not is_candidate.any():
            raise CrossemoError(
                "No clip that is still to be labelled has a confidence under "
                f"{format_argument('min_confidence', min_confidence)}."
            )
    candidates = np.flatnonzero(is_candidate)
    if not len(candidates):
        raise CrossemoError("The target has no speech that is still to be labelled.")
    if len(candidates) < count:
        record_warning(f"The target has only {format_count(len(candidates), 'clip')} to label.")
    if random:
        rows = np.random.default_rng(seed).permutation(candidates)[:count]
    else:
        rows = select_informative_segments(model, speech, candidates, count, seed)

    directory = file.path.parent.resolve() if file else Path.cwd()
    table = build_labelling_table(speech.segments.select(rows), directory)
    if file:
        file.write(encode_csv(table))
        logger.info("Wrote %s. Fill in `emotion`: %s.", file.path, ", ".join(model.labels))
    return table


def select_informative_segments(
    model: Model, features: FeatureTable, candidates: Array, count: int, seed: int
) -> Array:
    """Return up to `count` of the row indices `candidates`, the most informative first.

    Args:
        model: A model whose method is an adapted `mixture`.
        features: Segments with speech.
        candidates: The rows to choose from.
        count: The most rows to return.
        seed: Seeds the choice.
    """
    if not len(candidates):
        return candidates
    rows = features.select(candidates)
    target = Target(rows.X, model.get_speaker_ids(rows.segments))
    method = cast(Mixture, model.method)
    return np.asarray(
        candidates[select_informative_rows(method, target, min(count, len(rows)), seed)]
    )


def build_labelling_table(segments: SegmentTable, directory: Path) -> pd.DataFrame:
    """Return a table of `segments` with an empty `emotion`, and paths relative to `directory`."""
    table = pd.DataFrame({"path": [_make_relative(each, directory) for each in segments.source]})
    table["start"] = np.where(segments.is_partial, segments.start, np.nan)
    table["end"] = np.where(segments.is_partial, segments.end, np.nan)
    table = table.assign(speaker=segments.speaker, emotion="")
    if CHANNEL_COLUMN in segments.metadata:
        table[CHANNEL_COLUMN] = segments.metadata[CHANNEL_COLUMN]
    return table


def _make_relative(source: object, directory: Path) -> object:
    if not isinstance(source, str) or Path(source).anchor != directory.anchor:
        return source
    return Path(os.path.relpath(source, directory)).as_posix()
