"""The corpora of a run, and their features."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import pandas as pd

from crossemo.core.errors import CrossemoError
from crossemo.core.parameters import format_parameter
from crossemo.corpora.corpus import Corpus
from crossemo.corpora.load import CorpusLike, load_corpus
from crossemo.data.feature_table import FeatureTable
from crossemo.data.label_table import LabelTable
from crossemo.extraction.pipeline import build_feature_tables, tabulate_failures
from crossemo.features.sets import DEFAULT_FEATURES, FeatureSet, resolve_feature_set
from crossemo.model.compatibility import assign_device, find_incompatibility
from crossemo.model.fitting import TrainingData, join_training_data
from crossemo.model.model import Model
from crossemo.model.serialisation import load_model
from crossemo.workflows.inputs import (
    bind_features,
    get_corpus_labels,
    load_corpora,
    load_targets,
    select_training_rows,
)
from crossemo.workflows.run.config import RunConfig


@dataclass(frozen=True, eq=False)
class RunInputs:
    """What a run reads before it decodes any audio.

    Attributes:
        target: The corpus to label, split by speaker.
        sources: The source corpora as they were read. Empty if the run starts from `model`.
        labelled: The target's labelled clips as they were read, if any.
        training_corpora: The rows of `sources` and then of `labelled` that are learned from.
        truth: The rows that replace the target's labels in the scores, if any.
        model: The unadapted model to start from, or None if one is fitted to `sources`.
        feature_set: The features, on the run's device.
    """

    target: Corpus
    sources: list[Corpus]
    labelled: Corpus | None
    training_corpora: list[Corpus]
    truth: Corpus | None
    model: Model | None
    feature_set: FeatureSet


@dataclass(frozen=True, eq=False)
class RunData:
    """The features of a run's corpora, and the `path`, `reason` and `corpus` of skipped clips."""

    target: FeatureTable
    source: TrainingData | None
    labelled: TrainingData | None
    truth: LabelTable | None
    skipped: pd.DataFrame


def load_inputs(config: RunConfig) -> RunInputs:
    """Read the corpora and the model, and check all that can be checked without audio.

    Raises:
        CrossemoError: If an input cannot be read, or the inputs do not suit each other.
    """
    label_mapping, method = config.label_mapping, config.method
    truth = None if config.truth is None else _load_truth(config.truth)
    sources, model = load_corpora(config.source), None
    if sources:
        feature_set = resolve_feature_set(config.features or DEFAULT_FEATURES)
        training_labels = {label for corpus in sources for label in get_corpus_labels(corpus)}
    else:
        model = (
            config.model
            if isinstance(config.model, Model)
            else load_model(config.model, method=method)
        )
        model = bind_features(model.to_unadapted(), config.features)
        feature_set, training_labels = model.features, set(model.labels)
    if reason := find_incompatibility(feature_set, method):
        raise CrossemoError(reason)
    (feature_set,) = assign_device([feature_set], [method], config.device, bool(config.scheduler))
    labelled = [] if config.labelled is None else load_corpora([config.labelled])
    training_labels |= {label for corpus in labelled for label in get_corpus_labels(corpus)}
    (target,) = load_targets(
        [config.target], {*training_labels, *label_mapping.renames}, config.speaker_options
    )
    label_mapping.check(training_labels, target.table["emotion"])
    training_corpora = [
        select_training_rows(corpus, label_mapping) for corpus in sources + labelled
    ]
    model = model and replace(model, features=feature_set).apply_label_mapping(label_mapping)
    _check_classes(training_labels, target, (model or label_mapping).map_output_label)
    return RunInputs(
        target, sources, next(iter(labelled), None), training_corpora, truth, model, feature_set
    )


def extract_inputs(inputs: RunInputs, scheduler: str | None) -> RunData:
    """Extract the features of every corpus of a run in one pass.

    Arguments and errors are as in `build_feature_tables`.
    """
    corpora = [inputs.target, *inputs.training_corpora, *([inputs.truth] if inputs.truth else [])]
    tables = build_feature_tables(corpora, inputs.feature_set, scheduler=scheduler)
    sources = slice(1, 1 + len(inputs.sources))
    labelled = slice(sources.stop, 1 + len(inputs.training_corpora))
    return RunData(
        tables[0],
        join_training_data(corpora[sources], tables[sources]) if inputs.sources else None,
        join_training_data(corpora[labelled], tables[labelled]) if inputs.labelled else None,
        inputs.truth.align_labels(tables[-1].segments) if inputs.truth else None,
        tabulate_failures(tables),
    )


def _load_truth(truth: CorpusLike) -> Corpus:
    corpus = load_corpus(truth)
    table = corpus.table[corpus.table["emotion"] != ""].reset_index(drop=True)
    if table.empty:
        raise CrossemoError(f"{corpus.name} has no labels to score with. Fill in `emotion`.")
    return replace(corpus, table=table)


def _check_classes(
    training_labels: set[str], target: Corpus, map_output_label: Callable[[str], str]
) -> None:
    classes = set(map(map_output_label, training_labels)) - {""}
    if len(classes) < 2:
        raise CrossemoError(
            f"At least two classes are needed, but there is {', '.join(classes) or 'none'}. Check "
            f"the source's labels, {format_parameter('labels')} and {format_parameter('mapping')}."
        )
    target_labels = set(target.table["emotion"]) - {""}
    if target_labels and classes.isdisjoint(map(map_output_label, target_labels)):
        raise CrossemoError(
            f"The target and the source have no class in common: {target.name} has "
            f"{', '.join(sorted(target_labels)[:12])}, the source {', '.join(sorted(classes))}. "
            f"Join them with {format_parameter('mapping')}, or give the target without labels."
        )
