"""The files that `run` writes."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from crossemo.core.errors import CrossemoError
from crossemo.core.outputs import encode_json
from crossemo.core.progress import record_warning
from crossemo.data.predictions import Predictions
from crossemo.formats.predictions import build_prediction_files
from crossemo.formats.tables import encode_csv
from crossemo.methods.registry import get_method_name
from crossemo.model.manifest import encode_fields
from crossemo.model.model import Model
from crossemo.model.serialisation import serialise_model
from crossemo.report.run import render_run_page
from crossemo.workflows.run.config import RunConfig
from crossemo.workflows.run.loading import RunData, RunInputs
from crossemo.workflows.run_metadata import describe_corpus, describe_environment

RESULT_FILE_NAMES = (
    "predictions.csv", "summary.csv", "metrics.json", "skipped.csv", "model.crossemo",
    "report.html", "run.json", "unadapted.csv",
)  # fmt: skip
_SEGMENT_COLUMNS = ["path", "start", "end", "speaker"]


@dataclass(frozen=True, eq=False)
class RunOutcome:
    """The adapted model, its and the source classifier's predictions, and the result tables."""

    model: Model
    adapted: Predictions
    unadapted: Predictions
    predictions: pd.DataFrame
    summary: pd.DataFrame
    metrics: dict[str, Any] | None
    #: The result of `assess_target`.
    target_fit: dict[str, Any]


def build_result_files(
    config: RunConfig, inputs: RunInputs, data: RunData, outcome: RunOutcome, notes: list[str]
) -> dict[str, bytes | None]:
    """Return the content of each output by its relative path, or None where the run has none.

    Args:
        config: The run's arguments.
        inputs: Its corpora.
        data: Their features.
        outcome: Its results.
        notes: The list that collects the run's warnings.
    """
    model, metrics, skipped = outcome.model, outcome.metrics, data.skipped
    try:
        model_bytes = serialise_model(model)
    except CrossemoError as error:
        record_warning(f"No model file is written. {error}")
        model_bytes = None
    metadata = (
        _describe_run(config, inputs, model)
        | {"target_fit": outcome.target_fit, "notes": notes}
        | describe_environment()
    )
    page = render_run_page(
        model, data.target, outcome.unadapted, outcome.adapted, metrics, skipped, metadata
    )
    unadapted = outcome.predictions[_SEGMENT_COLUMNS].assign(prediction=outcome.unadapted.label)
    contents = (
        encode_csv(outcome.predictions),
        encode_csv(outcome.summary),
        encode_json(metrics) if metrics else None,
        encode_csv(skipped[["path", "reason"]]) if len(skipped) else None,
        model_bytes,
        page.encode(errors="replace"),
        encode_json(metadata),
        encode_csv(unadapted),
    )
    files = dict(zip(RESULT_FILE_NAMES, contents, strict=True))
    for file_format in config.formats:
        files |= build_prediction_files(outcome.predictions, file_format, "timelines/")
    return files


def _describe_run(config: RunConfig, inputs: RunInputs, model: Model) -> dict[str, Any]:
    return {
        "target": describe_corpus(inputs.target),
        "sources": [describe_corpus(corpus) for corpus in inputs.sources] or model.source.corpora,
        "model": None if inputs.sources else config.model_name,
        "labelled": inputs.labelled and describe_corpus(inputs.labelled),
        "truth": inputs.truth and describe_corpus(inputs.truth),
        "features": model.features.spec,
        "method": get_method_name(model.method),
        "settings": model.method.get_settings(),
        "diagnostics": model.method.get_diagnostics(),
        "labels": model.labels,
        "scheme": encode_fields(config.label_mapping),
        "channels": config.speaker_options.channels,
        "turns": config.speaker_options.turns,
        "without": config.speaker_options.without,
        "speaker_ids": config.speaker_ids,
        "min_confidence": config.min_confidence,
        "seed": config.seed,
        "device": config.device,
        "scheduler": config.scheduler,
    }
