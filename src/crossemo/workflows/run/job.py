"""`run`: validate, load, extract, fit, predict, score and write."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from crossemo.analysis.proportions import aggregate_predictions
from crossemo.core.files import PathLike
from crossemo.core.outputs import lock_output_directory
from crossemo.core.progress import collect_warnings, logger, record_warning
from crossemo.corpora.load import CorpusLike
from crossemo.corpora.speaker_split import SpeakerSplitOptions
from crossemo.data.labels import LabelMapping
from crossemo.formats.predictions import get_format
from crossemo.methods.registry import DEFAULT_METHOD, configure_method, make_method
from crossemo.model.adaptation import adapt_model
from crossemo.model.familiarity import assess_target
from crossemo.model.fitting import fit_model
from crossemo.model.model import Model
from crossemo.model.prediction import predict_segments, predict_unadapted
from crossemo.workflows.inputs import Corpora, ensure_list
from crossemo.workflows.run.config import RunConfig
from crossemo.workflows.run.loading import extract_inputs, load_inputs
from crossemo.workflows.run.outputs import RESULT_FILE_NAMES, RunOutcome, build_result_files
from crossemo.workflows.run.scoring import get_reference_labels, score_run


@dataclass(frozen=True, eq=False)
class RunResult:
    """What `run` found.

    Attributes:
        predictions: The rows of `predictions.csv`.
        summary: The share of each label in each recording and speaker.
        metrics: The content of `metrics.json`, or None for an unlabelled target.
        skipped: The `path`, `reason` and `corpus` of each clip that could not be used.
        model: The adapted model.
        notes: The warnings about the data.
        report: The path of `report.html`, or None without `out`.
    """

    predictions: pd.DataFrame
    summary: pd.DataFrame
    metrics: dict[str, Any] | None
    skipped: pd.DataFrame
    model: Model
    notes: list[str]
    report: Path | None


def run(
    target: CorpusLike,
    *,
    source: Corpora | None = None,
    model: Model | PathLike | None = None,
    labelled: CorpusLike | None = None,
    truth: CorpusLike | None = None,
    features: PathLike | None = None,
    method: Any = DEFAULT_METHOD,
    settings: Mapping[str, Any] | None = None,
    labels: str | Sequence[str] | None = None,
    mapping: Mapping[str, str] | None = None,
    channels: bool = False,
    turns: PathLike | None = None,
    without: str | Sequence[str] = (),
    speaker_ids: bool = True,
    min_confidence: float | None = None,
    seed: int = 0,
    out: PathLike | None = None,
    formats: str | Sequence[str] = (),
    device: str | None = None,
    scheduler: str | None = None,
) -> RunResult:
    """Learn from the sources or start from a model, adapt to the target, and label it.

    Args:
        target: The clips to adapt to and label. Their labels, if any, are only used for scoring.
        source: One or more labelled corpora.
        model: A model or its file, in place of `source`. With neither, the bundled model.
        labelled: Target clips whose labels are learned from. They are left out of the scores.
        truth: Labels for some of the target's clips, to score with in place of its own.
        features: A feature set's name or a file of vectors. The default is whisper-small.
        method: A method's name, `module:Class`, or an estimator.
        settings: The method's parameters.
        labels: The classes to keep, or 'sentiment'.
        mapping: Classes to merge, from old name to new.
        channels: Take each channel of a recording for a speaker of its own.
        turns: An annotation file, or a directory of them, that says who speaks when.
        without: Speakers to leave out, such as the interviewer.
        speaker_ids: Whether the method is told who speaks in each target clip.
        min_confidence: Segments with a lower confidence get the prediction `uncertain`.
        seed: Seeds the method, if it is random, and the intervals.
        out: A directory for the predictions, scores, model and report.
        formats: Further output formats: jsonl, textgrid, elan, rttm, audacity, vtt or srt.
        device: 'cpu', 'cuda' or 'cuda:N', for the encoder and for a neural method.
        scheduler: The address of a Dask scheduler that does the extraction.

    Returns:
        The tables, the scores and the adapted model.

    Raises:
        CrossemoError: If an argument is invalid, an input cannot be used, or `out` is in use.
    """
    config = RunConfig(
        target=target,
        source=source,
        model=model,
        labelled=labelled,
        truth=truth,
        features=features,
        method=configure_method(make_method(method), settings or {}, seed),
        label_mapping=LabelMapping.parse(labels, mapping),
        speaker_options=SpeakerSplitOptions(channels, turns and str(turns), ensure_list(without)),
        speaker_ids=speaker_ids,
        min_confidence=min_confidence,
        seed=seed,
        formats=[get_format(name) for name in ensure_list(formats)],
        device=device,
        scheduler=scheduler,
    )
    with lock_output_directory(out, RESULT_FILE_NAMES) as directory, collect_warnings() as notes:
        inputs = load_inputs(config)
        data = extract_inputs(inputs, scheduler)

        source_model = inputs.model
        if source_model is None:
            assert data.source is not None
            source_model = fit_model(data.source, inputs.sources, inputs.feature_set)
            source_model = source_model.apply_label_mapping(config.label_mapping)
        adapted_model = adapt_model(
            source_model,
            config.method,
            data.target,
            labelled=data.labelled,
            source=data.source,
            speaker_ids=speaker_ids,
        ).validate_labels()

        labelled_classes = data.labelled and data.labelled[1]
        adapted = predict_segments(adapted_model, data.target, min_confidence, labelled_classes)
        unadapted = predict_unadapted(adapted_model, data.target, min_confidence)

        true_labels = get_reference_labels(inputs, data)
        metrics = score_run(config, inputs, adapted_model, adapted, unadapted, true_labels)
        target_fit = assess_target(adapted_model, data.target)
        if inputs.feature_set.licence:
            record_warning(inputs.feature_set.licence)

        outcome = RunOutcome(
            adapted_model,
            adapted,
            unadapted,
            adapted.to_frame(true_labels),
            aggregate_predictions(adapted, unadapted, true_labels),
            metrics,
            target_fit,
        )
        if directory:
            directory.write_results(build_result_files(config, inputs, data, outcome, notes))
            logger.info("Wrote %s", directory.path)
    report = directory.path / "report.html" if directory else None
    return RunResult(
        outcome.predictions, outcome.summary, metrics, data.skipped, adapted_model, notes, report
    )
