"""Adapting a model to a target. The target's own labels never reach this module."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from crossemo.core.errors import CrossemoError
from crossemo.core.parameters import format_parameter
from crossemo.core.progress import format_count, record_warning
from crossemo.core.types import Array
from crossemo.data.feature_table import FeatureTable
from crossemo.data.labels import normalise_label
from crossemo.data.segments import SegmentTable
from crossemo.methods.estimator import Method
from crossemo.methods.memory import check_memory
from crossemo.methods.registry import get_method_name
from crossemo.model.compatibility import get_block_weight_settings
from crossemo.model.fitting import TrainingData, fit_method, make_labelled, make_target
from crossemo.model.model import Model
from crossemo.model.provenance import Provenance

#: What identifies a labelled segment's speaker in the target, from the strongest evidence down.
_SPEAKER_KEYS = (
    ["waveform_digest"], ["recording_digest", "speaker"], ["speaker"], ["recording_digest"],
)  # fmt: skip


def adapt_model(
    model: Model,
    method: Method,
    target: FeatureTable,
    *,
    labelled: TrainingData | None = None,
    source: TrainingData | None = None,
    speaker_ids: bool = True,
) -> Model:
    """Return `model` with `method` adapted to the target.

    Args:
        model: An unadapted model.
        method: An unfitted method, which is fitted in place.
        target: The segments to adapt to.
        labelled: Target segments whose labels are learned from.
        source: The source's segments. If None, `method` starts from the model's statistics.
        speaker_ids: Whether the method is told who speaks in each target segment.

    Raises:
        CrossemoError: If the vectors do not suit the model, `labelled` has no speech, or `method`
            needs `source` or refuses its input.
    """
    speech = unlabelled = target.select_speech()
    model.check_feature_count(speech.X)
    method.set_settings(
        _expand_class_mix(method, model) | get_block_weight_settings(method, model.features)
    )
    fit_arguments, labelled_provenance = {}, None
    if labelled is not None:
        features, classes = _match_labelled(labelled, target.segments, model)
        labelled_provenance = Provenance.from_segments(features.segments)
        unlabelled = speech.select(~labelled_provenance.find_audio_overlap(speech.segments))
        fit_arguments["labelled"] = make_labelled(features, classes, speaker_ids)
    target_rows = make_target(unlabelled, method, speaker_ids)
    if source is not None:
        fit_method(method, source[0], source[1].classes, target_rows, **fit_arguments)
    else:
        _restore_source_state(method, model)
        check_memory(method, 0, *speech.X.shape)
        if method.uses_target and (target_rows or fit_arguments):
            method.adapt(target_rows, **fit_arguments)
    ids = speech.segments.directory_speaker_id.tolist(), speech.segments.adaptation_group.tolist()
    speaker_groups = {key: group for key, group in zip(*ids, strict=True) if key}
    return replace(
        model, method=method, labelled_provenance=labelled_provenance, speaker_groups=speaker_groups
    )


def check_resumable(method: Method) -> None:
    """Raise `CrossemoError` if `method` cannot start from a stored model."""
    if not method.is_resumable:
        raise CrossemoError(
            f"The method {get_method_name(method)} needs the source's clips. Give "
            f"{format_parameter('source')}, or choose mixture, standardise or none."
        )


def _restore_source_state(method: Method, model: Model) -> None:
    """Give `method` the source's statistics, for the classes that the model still outputs."""
    check_resumable(method)
    classifier = model.source.classifier
    for key, source_value in classifier.get_settings().items():
        if (value := method.get_settings().get(key, source_value)) != source_value:
            raise CrossemoError(
                f"The setting {key}={value!r} belongs to fitting the source, which used "
                f"{source_value!r}. Give {format_parameter('source')}."
            )
    classes = [name for name in classifier.classes_ if model.map_output_label(str(name))]
    if len(classes) < 2:
        raise CrossemoError(
            f"{format_parameter('labels')} must keep at least two of the model's classes, but "
            f"keeps {', '.join(classes) or 'none'}."
        )
    method.set_state(classifier.restrict_classes(np.array(classes)).get_state())


def _expand_class_mix(method: Method, model: Model) -> dict[str, Any]:
    """Return a `class_mix` that is stated in output labels as shares of the underlying classes."""
    stated_mix = method.get_settings().get("class_mix")
    if not isinstance(stated_mix, dict):
        return {}
    mix: dict[str, Any] = {}
    classes = model.source.classifier.classes_.tolist()
    for name, share in stated_mix.items():
        label = normalise_label(str(name))
        members = [each for each in classes if model.map_output_label(each) == label] or [label]
        mix |= dict.fromkeys(
            members, share / len(members) if isinstance(share, float | int) else share
        )
    # Classes that are not named share the remainder of 1.
    unnamed = [name for name in classes if model.map_output_label(name) and name not in mix]
    is_numeric = all(isinstance(share, float | int) for share in mix.values())
    if unnamed and is_numeric and (remainder := 1 - sum(mix.values())) > -1e-6:
        mix |= dict.fromkeys(unnamed, max(remainder, 0) / len(unnamed))
    return {"class_mix": mix}


def _match_labelled(
    labelled: TrainingData, target: SegmentTable, model: Model
) -> tuple[FeatureTable, Array]:
    """Return labelled segments with the target's speaker ids, and a model's class for each."""
    features, labels = labelled
    if not len(features):
        raise CrossemoError(f"No clip of {format_parameter('labelled')} has speech.")
    model.check_feature_count(features.X)
    features = replace(features, segments=_match_speakers(features.segments, target))

    # A merged label, such as "negative", goes to the most probable of its classes.
    classifier = model.source.classifier
    output_labels = np.array([model.map_output_label(label) for label in labels.classes.tolist()])
    is_member = np.equal.outer(
        output_labels, [model.map_output_label(str(name)) for name in classifier.classes_]
    )
    is_merged = is_member.any(axis=1) & ~np.isin(labels.classes, classifier.classes_)
    best_member = np.where(is_member, classifier.predict_proba(features.X), -1).argmax(axis=1)
    classes = np.where(is_merged, classifier.classes_[best_member], labels.classes)
    keep_mask = output_labels != ""
    if dropped_count := int((~keep_mask).sum()):
        record_warning(
            f"{format_count(dropped_count, 'labelled clip')} of classes that the model drops went "
            "unused."
        )
    return features.select(keep_mask), classes[keep_mask]


def _match_speakers(segments: SegmentTable, target: SegmentTable) -> SegmentTable:
    """Return `segments` with the id of the one target speaker who matches each, if there is one."""
    columns = "waveform_digest", "recording_digest", "speaker", "adaptation_group"
    rows, candidates = segments.to_frame(*columns[:3]), target.to_frame(*columns)
    candidates = candidates[candidates["adaptation_group"] != ""]
    groups = pd.Series(np.nan, rows.index, dtype=object)
    for keys in _SPEAKER_KEYS:
        owners = candidates.loc[candidates[keys[-1]] != "", [*keys, "adaptation_group"]]
        owners = owners.drop_duplicates().drop_duplicates(keys, keep=False)
        groups = groups.fillna(rows[keys].merge(owners, how="left")["adaptation_group"])
    matched_ids = groups.fillna("").to_numpy(str)
    is_person = (matched_ids != "") & np.isin(matched_ids, target.corpus_speaker_id)
    return replace(
        segments,
        adaptation_group=np.where(matched_ids != "", matched_ids, segments.adaptation_group),
        corpus_speaker_id=np.where(is_person, matched_ids, segments.corpus_speaker_id),
    )
