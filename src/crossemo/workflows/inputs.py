"""Turning a caller's arguments into corpora, models and training rows."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import pandas as pd

from crossemo.core import limits
from crossemo.core.errors import CrossemoError
from crossemo.core.files import PathLike
from crossemo.core.parameters import format_argument, format_parameter
from crossemo.core.progress import format_count, format_counts, logger, record_warning
from crossemo.corpora.corpus import Corpus
from crossemo.corpora.load import CorpusLike, is_recording, load_corpus, make_names_unique
from crossemo.corpora.speaker_split import SpeakerSplitOptions, split_by_speaker
from crossemo.data.labels import LabelMapping, suggest_label_spelling
from crossemo.features.sets import resolve_feature_set
from crossemo.model.model import Model
from crossemo.model.serialisation import read_model

type Corpora = CorpusLike | Sequence[CorpusLike]


def ensure_list(value: Any) -> list[Any]:
    """Return the items of a list or tuple, no item for None, and any other value as one item."""
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def load_corpora(inputs: Corpora | None, *, classes: Collection[str] | None = None) -> list[Corpus]:
    """Return a corpus for each input. Consecutive recordings form one corpus.

    Args:
        inputs: One or several values that `load_corpus` takes, or None.
        classes: As in `load_corpus`.

    Raises:
        CrossemoError: If an input cannot be read.
    """
    corpora = []
    for are_recordings, items in groupby(ensure_list(inputs), is_recording):
        for item in [list(items)] if are_recordings else items:
            corpus = load_corpus(item, classes=classes)
            logger.info(
                "%s: %s (%s).", corpus.name, format_count(len(corpus), "clip"), corpus.layout
            )
            corpora.append(corpus)
    return make_names_unique(corpora)


def load_targets(
    inputs: Corpora, classes: Collection[str], speaker_options: SpeakerSplitOptions
) -> list[Corpus]:
    """Return the corpora that are to be labelled, with a row for each channel or turn.

    Arguments and errors are as in `load_corpora` and `split_by_speaker`.
    """
    corpora = load_corpora(inputs, classes=classes)
    return [split_by_speaker(corpus, speaker_options) for corpus in corpora]


def resolve_model(
    model: Model | PathLike | None,
    labels: str | Sequence[str] | None = None,
    mapping: Mapping[str, str] | None = None,
    method: Any = None,
    *,
    fitting: bool = False,
) -> Model:
    """Return a model with its labels restricted and merged.

    Args:
        model: A model, its file, or None for the bundled model.
        labels: Some of the model's labels, or 'sentiment'.
        mapping: Labels to merge, from old name to new.
        method: The user's method, for a model file that was fitted with it.
        fitting: If True, the model can also be adapted, and takes longer to load.

    Raises:
        CrossemoError: If the file cannot be read, or `labels` or `mapping` does not suit it.
    """
    resolved = model if isinstance(model, Model) else read_model(model, method, fitting=fitting)
    label_mapping = LabelMapping.parse(labels, mapping)
    label_mapping.check(resolved.labels)
    return resolved.apply_label_mapping(label_mapping).validate_labels()


def bind_features(model: Model, features: PathLike | None) -> Model:
    """Return `model` with the present location of its features.

    Args:
        model: The model.
        features: None, the model's own feature set, a file of vectors for a model of precomputed
            vectors, or the new directory of an `hf:` encoder.

    Raises:
        CrossemoError: If `features` would change the model's features, or is needed and is None.
    """
    stored = model.features
    requested = stored if features is None else resolve_feature_set(features)
    if stored.tags.is_precomputed:
        if not (requested.tags.is_precomputed and requested.settings):
            raise CrossemoError(
                f"This model takes precomputed vectors. Give {format_parameter('features')} "
                "a file of the same kind of vectors for these clips."
            )
        return replace(model, features=requested)
    if requested.name == stored.name:
        return model
    if "model" in stored.settings and (
        requested.settings | {"model": stored.settings["model"]} == stored.settings
    ):
        return replace(model, features=replace(requested, recipe=stored.recipe))
    raise CrossemoError(
        f"The model takes {stored.name}, not {features}. Drop {format_parameter('features')}, "
        f"or give {format_parameter('source')} to fit a new model."
    )


def get_corpus_labels(corpus: Corpus) -> set[str]:
    """Return the labels of a corpus to learn from, or raise `CrossemoError` if it has none."""
    labels = set(corpus.table["emotion"]) - {""}
    if not labels:
        raise CrossemoError(
            f"{corpus.name} has no labels to learn from. Give a table with an `emotion` column "
            "filled in, or a directory with a subdirectory for each emotion."
        )
    return labels


def select_training_rows(corpus: Corpus, label_mapping: LabelMapping) -> Corpus:
    """Return the rows that `label_mapping` keeps, with the class to learn, and record the counts.

    Raises:
        CrossemoError: If there are too many labels, one looks misspelt, or no row is left.
    """
    counts = pd.Series(corpus.table["emotion"].value_counts()).sort_index().to_dict()
    if len(counts) > limits.MAX_CLASS_COUNT:
        raise CrossemoError(
            f"{corpus.name} has {len(counts):,} different labels, and the limit is "
            f"{limits.MAX_CLASS_COUNT}. Is its `emotion` column the right one?"
        )
    for label in counts.keys() - {*label_mapping.renames, *(label_mapping.keep or ())}:
        if spelling := suggest_label_spelling(str(label)):
            path = corpus.table["path"][corpus.table["emotion"] == label].iloc[0]
            raise CrossemoError(
                f"{corpus.name}: {path} has the label '{label}'. Did you mean '{spelling}'? Fix "
                f"it, or give {format_rename(str(label), spelling)}. Name a class of your own in "
                f"{format_parameter('labels')}."
            )
    merged_counts, dropped_counts = {}, {}
    for label, count in counts.items():
        if not (output_label := label_mapping.map_output_label(str(label))):
            dropped_counts[str(label or "unlabelled")] = count
        elif output_label != label:
            merged_counts[f"{label} into {output_label}"] = count
    record_warning(
        f"{corpus.name}: kept {format_count(len(corpus) - sum(dropped_counts.values()), 'clip')}, "
        f"merged {_format_total(merged_counts)}, dropped {_format_total(dropped_counts)}."
    )
    table = corpus.table.assign(
        emotion=corpus.table["emotion"].map(label_mapping.map_training_label)
    )
    table = table[table["emotion"] != ""].reset_index(drop=True)
    if table.empty:
        raise CrossemoError(
            f"{format_parameter('labels')} leaves no clip of {corpus.name} to learn from."
        )
    return replace(corpus, table=table)


def format_rename(old_label: str, new_label: str) -> str:
    """Return the argument that renames a label, as the caller would type it."""
    is_flag = format_parameter("mapping").startswith("-")
    return format_argument(
        "mapping", f"'{old_label}={new_label}'" if is_flag else {old_label: new_label}
    )


def log_skipped(skipped: pd.DataFrame) -> dict[str, str]:
    """Log each row's `path` and `reason`, for a job with no `skipped.csv`, and return them."""
    for path, reason in zip(skipped["path"], skipped["reason"], strict=True):
        logger.warning("Skipped %s: %s", path, reason)
    return dict(zip(skipped["path"], skipped["reason"], strict=True))


def _format_total(counts: dict[str, int]) -> str:
    return f"{sum(counts.values()):,}" + (f" ({format_counts(counts)})" if counts else "")
