"""Fitting a model to source features, and fitting a method to arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from crossemo.core.errors import CrossemoError
from crossemo.core.types import Array
from crossemo.corpora.corpus import Corpus
from crossemo.data.feature_table import FeatureTable, concatenate_feature_tables
from crossemo.data.label_table import LabelTable
from crossemo.features.sets import FeatureSet
from crossemo.methods.base import Labelled, Target
from crossemo.methods.estimator import Method
from crossemo.methods.gaussian import Unadapted
from crossemo.methods.memory import check_memory
from crossemo.model.familiarity import warn_about_source
from crossemo.model.model import Model, SourceState
from crossemo.model.projection import DisplayProjection
from crossemo.model.provenance import Provenance

#: Segments with speech, and the class that is learned for each.
type TrainingData = tuple[FeatureTable, LabelTable]


def join_training_data(corpora: Sequence[Corpus], tables: Sequence[FeatureTable]) -> TrainingData:
    """Return the segments with speech of labelled corpora, one corpus after another.

    Args:
        corpora: At least one corpus.
        tables: The feature table of each.
    """
    tables = [table.select_speech() for table in tables]
    labels = map(Corpus.align_labels, corpora, [table.segments for table in tables], strict=True)
    features = concatenate_feature_tables(tables)
    return features, LabelTable(
        features.segments, np.concatenate([each.classes for each in labels])
    )


def fit_model(source: TrainingData, corpora: Sequence[Corpus], feature_set: FeatureSet) -> Model:
    """Return the unadapted model of a source.

    Args:
        source: The segments to learn from.
        corpora: The corpora that they come from, which the model names.
        feature_set: The specification of their features.

    Raises:
        CrossemoError: If the source has under two classes, or does not fit in memory.
    """
    features, labels = source
    if len(classes := np.unique(labels.classes)) < 2:
        raise CrossemoError(
            "The source needs speech of at least two classes to learn from, but has "
            f"{', '.join(classes) or 'none'}."
        )
    classifier = fit_method(Unadapted(), features, labels.classes, None)
    warn_about_source(classifier, labels.classes)
    descriptions = [
        {
            "name": corpus.name,
            "layout": corpus.layout,
            "clips": int((features.segments.corpus_name == corpus.name).sum()),
        }
        for corpus in corpora
    ]
    projection = DisplayProjection.fit(features.X, labels.classes)
    provenance = Provenance.from_segments(features.segments)
    return Model(
        feature_set, SourceState(descriptions, classifier, projection, provenance), classifier
    )


def fit_method[M: Method](
    method: M, source: FeatureTable, labels: Array, target: Target | None, **fit_arguments: Any
) -> M:
    """Fit `method` in place and return it.

    Args:
        method: An unfitted method.
        source: Source segments with speech.
        labels: The class of each, with shape (segment_count,).
        target: The unlabelled rows to adapt to, if any.
        fit_arguments: Further arguments of `method.fit`, such as `labelled`.

    Raises:
        CrossemoError: If the fit would not fit in memory, or the method refuses its input.
    """
    check_memory(method, len(source), len(target.X) if target else 0, source.X.shape[1])
    return method.fit(
        source.get_inputs(method.takes_frames),
        labels,
        speakers=source.segments.adaptation_group,
        corpora=source.segments.domain,
        target=target,
        **fit_arguments,
    )


def make_target(features: FeatureTable, method: Method, speaker_ids: bool) -> Target | None:
    """Return all that `method` may see of target segments, or None if there are none."""
    if not len(features):
        return None
    speakers = features.segments.adaptation_group if speaker_ids else None
    return Target(features.get_inputs(method.takes_frames), speakers)


def make_labelled(features: FeatureTable, labels: Array, speaker_ids: bool) -> Labelled:
    """Return target segments with the `labels` (segment_count,) that a method may learn from."""
    return Labelled(features.X, labels, features.segments.adaptation_group if speaker_ids else None)
