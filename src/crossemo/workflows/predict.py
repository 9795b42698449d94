"""Labelling clips with a model as it is."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crossemo.core.errors import CrossemoError
from crossemo.core.files import PathLike
from crossemo.core.outputs import OutputFile, lock_output_directory
from crossemo.core.parameters import format_argument, format_parameter
from crossemo.core.progress import logger
from crossemo.corpora.speaker_split import SpeakerSplitOptions
from crossemo.data.feature_table import concatenate_feature_tables
from crossemo.data.predictions import check_min_confidence
from crossemo.data.recording import Audio
from crossemo.extraction.pipeline import build_feature_tables, tabulate_failures
from crossemo.formats.predictions import (
    FORMATS,
    build_prediction_files,
    format_predictions,
    get_format,
    infer_format,
)
from crossemo.model.model import Model
from crossemo.model.prediction import predict_segments
from crossemo.workflows.inputs import (
    Corpora,
    bind_features,
    ensure_list,
    load_targets,
    log_skipped,
    resolve_model,
)


def predict(
    audio: Corpora | np.ndarray,
    *,
    model: Model | PathLike | None = None,
    sample_rate: int | None = None,
    labels: str | Sequence[str] | None = None,
    mapping: Mapping[str, str] | None = None,
    features: PathLike | None = None,
    method: Any = None,
    channels: bool = False,
    turns: PathLike | None = None,
    without: str | Sequence[str] = (),
    min_confidence: float | None = None,
    out: PathLike | None = None,
    format: str | None = None,
    device: str | None = None,
    scheduler: str | None = None,
) -> pd.DataFrame:
    """Label recordings or corpora. No clip's result depends on the others in the call.

    Args:
        audio: Files, directories, tables, `Audio`, or samples with their `sample_rate`.
        model: A model or its file. The default is the bundled model.
        sample_rate: The rate of `audio` in hertz, if it is an array.
        labels: Some of the model's labels, or 'sentiment'.
        mapping: Labels to merge, from old name to new.
        features: A file of vectors, for a model that was fitted on such a file.
        method: Your own method's class, for a model file that was fitted with it.
        channels: Take each channel of a recording for a speaker of its own.
        turns: An annotation file, or a directory of them, that says who speaks when.
        without: Speakers to leave out, such as the interviewer.
        min_confidence: Segments with a lower confidence get the prediction `uncertain`.
        out: A file to write as well, or with `format` a directory for a file for each recording.
        format: csv, jsonl, textgrid, elan, rttm, audacity, vtt or srt. By default the suffix of
            `out` decides.
        device: 'cpu', 'cuda' or 'cuda:N', for the encoder and for a neural method.
        scheduler: The address of a Dask scheduler that does the extraction.

    Returns:
        The rows of `predictions.csv`. `attrs["skipped"]` maps each unusable clip to the reason.

    Raises:
        CrossemoError: If an argument is invalid, or no clip can be used.

    >>> table = predict(np.zeros(16_000), sample_rate=16_000, labels="sentiment")
    >>> table["prediction"].tolist()
    ['no_speech']
    >>> list(table.columns[-3:])
    ['p_negative', 'p_neutral', 'p_positive']
    """
    check_min_confidence(min_confidence)
    if isinstance(audio, np.ndarray):
        if sample_rate is None:
            raise CrossemoError("Samples need their rate: predict(samples, sample_rate=16000).")
        audio = Audio(audio, sample_rate)
    with _open_writer(out, format) as write_predictions:
        model = bind_features(resolve_model(model, labels, mapping, method), features)
        model = model.to_device(device, bool(scheduler))
        speaker_options = SpeakerSplitOptions(channels, turns, ensure_list(without))
        corpora = load_targets(audio, model.labels, speaker_options)
        tables = build_feature_tables(
            corpora, model.features, scheduler=scheduler, require_each=False
        )
        predictions = predict_segments(model, concatenate_feature_tables(tables), min_confidence)
        true_labels = [
            corpus.align_labels(table.segments).classes
            for corpus, table in zip(corpora, tables, strict=True)
        ]
        frame = predictions.to_frame(np.concatenate(true_labels))
        frame.attrs["skipped"] = log_skipped(tabulate_failures(tables))
        write_predictions(frame)
    return frame


@contextmanager
def _open_writer(
    out: PathLike | None, format_name: str | None
) -> Iterator[Callable[[pd.DataFrame], None]]:
    """Check and reserve `out` now, and yield the function that writes it later."""
    if out is None:
        yield lambda frame: None
        return
    implied_format = infer_format(Path(out))
    file_format = implied_format if format_name is None else get_format(format_name)
    if file_format is None:
        suffixes = ", ".join(each.suffix for each in FORMATS.values())
        raise CrossemoError(
            f"{format_argument('out', str(out))} must end in one of {suffixes}, or be a directory, "
            f"with {format_parameter('format')}."
        )
    with lock_output_directory(None if implied_format else out) as directory:
        if directory:
            yield lambda frame: directory.write(build_prediction_files(frame, file_format))
        else:
            file = OutputFile(out, [file_format.suffix.lower()])
            yield lambda frame: file.write(format_predictions(frame, file_format))
    logger.info("Wrote %s", out)
