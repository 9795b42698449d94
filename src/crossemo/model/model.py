"""A feature set and a fitted method, and how they label a feature table."""

import copy
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from crossemo.core.errors import CrossemoError
from crossemo.core.parameters import format_parameter
from crossemo.core.types import Array
from crossemo.data.labels import LabelMapping
from crossemo.data.segments import SegmentTable
from crossemo.features.sets import FeatureSet
from crossemo.model.compatibility import assign_device
from crossemo.model.projection import DisplayProjection
from crossemo.model.provenance import Provenance

if TYPE_CHECKING:
    from crossemo.methods.estimator import Method
    from crossemo.methods.gaussian import Unadapted


@dataclass(frozen=True, eq=False)
class SourceState:
    """What a model keeps of its source corpora. Every adaptation starts from here.

    Attributes:
        corpora: Each corpus's `name`, `layout` and number of `clips`.
        classifier: The unadapted classifier, with the statistics that adaptation needs.
        projection: The plane that the report draws the classes in.
        provenance: The audio and the speakers that were learned from.
    """

    corpora: list[dict[str, Any]]
    classifier: Unadapted
    projection: DisplayProjection
    provenance: Provenance


@dataclass(frozen=True, eq=False)
class Model:
    """A feature set and a fitted method. `run` makes one, and `load_model` reads one.

    Attributes:
        features: The full specification of the features.
        source: What remains of the source corpora.
        method: The fitted method.
        label_mappings: Applied in turn, these take a class or a true label to an output label.
        labelled_provenance: The target's labelled segments that the method learned from, if any.
        speaker_groups: The id that the method knows each target speaker by, for their
            `directory_speaker_id`.
        balances_sentiments: Whether a sentiment's probability is corrected for its number of
            classes. False in a model file of format 1, where it is their plain sum.
    """

    features: FeatureSet
    source: SourceState
    method: Method
    label_mappings: tuple[LabelMapping, ...] = ()
    labelled_provenance: Provenance | None = None
    speaker_groups: dict[str, str] = field(default_factory=dict)
    balances_sentiments: bool = True

    @property
    def labels(self) -> list[str]:
        """The labels that the model gives, in alphabetical order."""
        return sorted({self.map_output_label(str(name)) for name in self.method.classes_} - {""})

    @property
    def feature_count(self) -> int:
        """The length of the vectors that the model takes."""
        return int(self.source.classifier.n_features_in_)

    @property
    def provenance(self) -> Provenance:
        """All the audio and speakers that the model learned labels from."""
        if self.labelled_provenance is None:
            return self.source.provenance
        return self.source.provenance | self.labelled_provenance

    def map_output_label(self, label: str) -> str:
        """Return the output label for a class or a true label, or '' if it is dropped."""
        for label_mapping in self.label_mappings:
            label = label_mapping.map_output_label(label)
        return label

    def apply_label_mapping(self, label_mapping: LabelMapping) -> Model:
        """Return the same model with its labels renamed, dropped or merged."""
        if label_mapping == LabelMapping():
            return self
        return replace(self, label_mappings=(*self.label_mappings, label_mapping))

    def to_device(self, device: str | None, remote: bool = False) -> Model:
        """Return a copy that runs on `device`. Arguments and errors are as in `assign_device`."""
        method = copy.copy(self.method)
        (features,) = assign_device([self.features], [method], device, remote)
        return replace(self, features=features, method=method)

    def to_unadapted(self) -> Model:
        """Return the source's own classifier, under the same label mappings."""
        return replace(
            self, method=self.source.classifier, labelled_provenance=None, speaker_groups={}
        )

    def validate_labels(self) -> Model:
        """Return the model, or raise `CrossemoError` if it has under two output labels."""
        if len(self.labels) < 2:
            raise CrossemoError(
                f"A model needs at least two labels, but of {', '.join(self.method.classes_)} "
                f"only {', '.join(self.labels) or 'none'} is left. Check "
                f"{format_parameter('labels')} and {format_parameter('mapping')}."
            )
        return self

    def check_feature_count(self, X: Array) -> None:
        """Raise `CrossemoError` if `X` has rows, and they are not of length `feature_count`."""
        if len(X) and X.shape[1] != self.feature_count:
            raise CrossemoError(
                f"The model takes vectors of {self.feature_count} values, but these have "
                f"{X.shape[1]}."
            )

    def merge_class_probabilities(self, probabilities: Array) -> Array:
        """Sum the last axis from the method's classes to `labels`, and scale it to add up to 1."""
        names = [self.map_output_label(str(name)) for name in self.method.classes_]
        # The floor keeps a row defined when all its weight is on classes that were dropped.
        merged = np.asarray(probabilities, float) @ np.equal.outer(names, self.labels) + 1e-300
        return np.asarray(merged / merged.sum(axis=-1, keepdims=True))

    def get_speaker_ids(self, segments: SegmentTable) -> Array:
        """Return the id that the method knows each segment's speaker by, or '' if unknown."""
        ids = segments.directory_speaker_id.tolist(), segments.adaptation_group.tolist()
        return np.array(list(map(self.speaker_groups.get, *ids, strict=True)), str)
