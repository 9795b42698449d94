"""A model's output for a table of segments, and the one rule that turns it into labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from crossemo.core.errors import CrossemoError
from crossemo.core.parameters import format_argument
from crossemo.core.types import Array
from crossemo.data.labels import NO_SPEECH
from crossemo.data.segments import RowSelection, SegmentTable, make_row_index

#: The prediction of a segment whose confidence is under `min_confidence`.
UNCERTAIN = "uncertain"
#: The output column that says whether a `human` or the `model` gave a segment's label.
LABEL_SOURCE_COLUMN = "label_source"


def check_min_confidence(min_confidence: float | None) -> None:
    """Raise `CrossemoError` unless `min_confidence` is None or a probability."""
    if min_confidence is not None and not 0 <= min_confidence <= 1:
        raise CrossemoError(
            f"{format_argument('min_confidence', min_confidence)} must be from 0 to 1."
        )


def decide_labels(
    class_names: Sequence[str], probabilities: Array, min_confidence: float | None = None
) -> Array:
    """Return each row's most probable class, `NO_SPEECH` or `UNCERTAIN`.

    Args:
        class_names: The class of each column.
        probabilities: Shape (row_count, class_count), with NaN in the rows without speech.
        min_confidence: Rows whose highest probability is lower are `UNCERTAIN`.

    Returns:
        Strings of shape (row_count,).
    """
    # Rounded as in the outputs, so that a written confidence never contradicts its label.
    confidence = probabilities.max(axis=1).round(6)
    return np.select(
        [np.isnan(confidence), confidence < (min_confidence or 0)],
        [NO_SPEECH, UNCERTAIN],
        np.array(class_names)[probabilities.argmax(axis=1)],
    )


@dataclass(frozen=True, eq=False)
class Predictions:
    """Class probabilities for each segment, and the labels that follow from them.

    Attributes:
        segments: The segments, including those without speech.
        class_names: The class of each column of `probabilities`.
        probabilities: Shape (segment_count, class_count), with NaN in the rows without speech.
        min_confidence: The confidence under which a segment is `UNCERTAIN`, if any.
        human_labels: Shape (segment_count,): the label that a person gave, which replaces the
            model's, or "". None if the job was given no labels.
    """

    segments: SegmentTable
    class_names: list[str]
    probabilities: Array
    min_confidence: float | None = None
    human_labels: Array | None = None

    @classmethod
    def from_probabilities(
        cls, segments: SegmentTable, class_names: Sequence[str], probabilities: Array
    ) -> Predictions:
        """Return predictions that give every segment of speech its most probable class."""
        return cls(segments, list(class_names), probabilities)

    def __len__(self) -> int:
        return len(self.segments)

    @property
    def is_human(self) -> Array:
        """Whether a person gave each segment's label."""
        return np.zeros(len(self), bool) if self.human_labels is None else self.human_labels != ""

    @cached_property
    def label(self) -> Array:
        """Each segment's class, `NO_SPEECH` or `UNCERTAIN`."""
        labels = decide_labels(self.class_names, self.probabilities, self.min_confidence)
        if self.human_labels is None:
            return labels
        return np.where(self.is_human, self.human_labels, labels)

    @property
    def confidence(self) -> Array:
        """The highest probability of each segment, or NaN without speech."""
        return np.asarray(self.probabilities.max(axis=1))

    def select(self, rows: RowSelection) -> Predictions:
        """Return the rows of a boolean mask, of row indices or of a slice."""
        index = make_row_index(rows)
        return replace(
            self,
            segments=self.segments.select(index),
            probabilities=self.probabilities[index],
            human_labels=None if self.human_labels is None else self.human_labels[index],
        )

    def with_human_labels(self, labels: Array) -> Predictions:
        """Return a copy in which each non-empty item of `labels` is certain for its segment."""
        is_label = np.equal.outer(labels, self.class_names)
        is_human = is_label.any(axis=1) & self.segments.has_speech
        probabilities = np.where(is_human[:, None], is_label, self.probabilities)
        return replace(
            self, probabilities=probabilities, human_labels=np.where(is_human, labels, "")
        )

    def to_frame(self, true_labels: Array) -> pd.DataFrame:
        """Return the rows of `predictions.csv`.

        Args:
            true_labels: The corpus's own label of each segment, or "". Shape (segment_count,).
        """
        frame = self.segments.to_frame("path", "start", "end", "speaker")
        frame["prediction"] = self.label
        frame["confidence"] = self.confidence.round(6)
        frame[[f"p_{name}" for name in self.class_names]] = self.probabilities.round(6)
        if self.human_labels is not None:
            frame[LABEL_SOURCE_COLUMN] = np.where(self.is_human, "human", "model")
        for name, column in get_corpus_columns(self.segments, true_labels).items():
            frame[make_unique_column_name(str(name), frame)] = column
        return frame


def get_corpus_columns(segments: SegmentTable, true_labels: Array) -> pd.DataFrame:
    """Return the corpus's own columns, which go with its rows into the outputs.

    Args:
        segments: The rows.
        true_labels: Their labels, which become a first column `emotion` unless all are empty.
    """
    columns = segments.metadata.copy(deep=False)
    if (true_labels != "").any():
        columns.insert(0, "emotion", true_labels)
    return columns


def make_unique_column_name(name: str, frame: pd.DataFrame) -> str:
    """Return `name`, prefixed with `given_` as often as it takes to be new in `frame`."""
    return make_unique_column_name(f"given_{name}", frame) if name in frame else name
