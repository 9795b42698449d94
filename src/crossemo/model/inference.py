"""Labelling one recording or a live stream, with no cache, no files and no tables."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from crossemo.audio.streaming import iter_windows
from crossemo.core.errors import AudioInputError, CrossemoError
from crossemo.core.parameters import format_argument
from crossemo.core.types import Array
from crossemo.data.predictions import decide_labels
from crossemo.data.recording import Region, Waveform
from crossemo.extraction.regions import process_regions
from crossemo.features.base import Extractor, pool_frames
from crossemo.model.model import Model
from crossemo.model.prediction import predict_output_probabilities
from crossemo.segmentation.segmenter import preprocess_speech

#: A segment's `start`, `end`, `prediction`, `confidence` and `p_<label>`, as JSON values.
type SegmentResult = dict[str, Any]


def open_extractor(model: Model, thread_count: int = 1) -> Extractor:
    """Return the model's extractor, loaded for calls on `thread_count` threads.

    Raises:
        CrossemoError: If the model takes precomputed vectors, or its extractor cannot be loaded.
    """
    if model.features.tags.is_precomputed:
        raise CrossemoError(
            "This model was fitted on precomputed vectors, so it cannot take audio."
        )
    return model.features.load_extractor().with_threads(thread_count)


def label_clip(model: Model, region: Region) -> list[SegmentResult]:
    """Return a result for each segment of `region`.

    Raises:
        AudioInputError: If the audio cannot be used.
        CrossemoError: As in `open_extractor`.
    """
    open_extractor(model)
    (result,) = process_regions([region], model.features)
    if result.error is not None:
        raise AudioInputError(result.error)
    records, labels = result.records, model.labels
    probabilities = np.full((len(records), len(labels)), np.nan)
    if (has_speech := records["has_speech"]).any():
        outputs = result.frames or records["vector"][has_speech]
        probabilities[has_speech] = _predict_probabilities(model, outputs)
    return [
        _format_result(record["start"], record["end"], labels, row)
        for record, row in zip(records, probabilities, strict=True)
    ]


def label_stream(
    model: Model, chunks: Iterable[Waveform], hop: float, smoothing: float, thread_count: int = 1
) -> Iterator[SegmentResult]:
    """Return an iterator with a result for each 2 s window that holds speech.

    Args:
        model: The model.
        chunks: Samples at 16 kHz, each of shape (channels, time).
        hop: Seconds from one window to the next.
        smoothing: The weight of the previous window's probabilities. A window without speech
            resets them.
        thread_count: The threads that encode each window.

    Raises:
        CrossemoError: At once, if `hop` or `smoothing` is out of range, or as in `open_extractor`.
    """
    if not 0.1 <= hop <= 60:
        raise CrossemoError(f"{format_argument('hop', hop)} must be from 0.1 to 60 seconds.")
    if not 0 <= smoothing < 1:
        raise CrossemoError(
            f"{format_argument('smoothing', smoothing)} must be at least 0 and under 1."
        )
    extractor, labels = open_extractor(model, thread_count), model.labels

    def iter_results() -> Iterator[SegmentResult]:
        smoothed = None
        for start, end, samples in iter_windows(chunks, hop):
            waveform = preprocess_speech(
                samples, recipe=model.features.recipe, normalise=model.features.is_normalised
            )
            if waveform is None or (output := extractor.extract(waveform)) is None:
                smoothed = None
                continue
            (current,) = _predict_probabilities(model, [output])
            smoothed = (
                current if smoothed is None else smoothing * smoothed + (1 - smoothing) * current
            )
            yield _format_result(start, end, labels, smoothed)

    return iter_results()


def _predict_probabilities(model: Model, outputs: Any) -> Array:
    """Return the probabilities of segments, given the extractor's output for each."""
    X = outputs if model.method.takes_frames else np.array([*map(pool_frames, outputs)])
    return predict_output_probabilities(model, X, None)


def _format_result(
    start: float, end: float, labels: list[str], probabilities: Array
) -> SegmentResult:
    values = np.r_[probabilities.max(), probabilities].round(6)
    names = "confidence", *(f"p_{label}" for label in labels)
    return {
        "start": round(float(start), 4),
        "end": round(float(end), 4),
        "prediction": str(decide_labels(labels, probabilities[None])[0]),
        **dict(
            zip(names, np.where(np.isnan(values), np.array(None), values).tolist(), strict=True)
        ),
    }
