"""A study's segments, and their averages in each cell."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from crossemo.analysis.design import Design
from crossemo.core.types import Array


@dataclass(frozen=True, eq=False)
class StudyData:
    """The segments of speech in a study. Arrays have one row for each segment.

    Attributes:
        design: The cells.
        cell_index: Each segment's row in `design.cells`.
        seconds: Its duration, or NaN if it is unknown.
        labels: The classes, in the order of the columns of the matrices.
        prediction: Its label, which may be `UNCERTAIN`.
        probabilities: Shape (segment_count, label_count).
        is_human: Whether a person gave `prediction`.
        unadapted: Shape (segment_count, label_count): 1 for its label without adaptation. None
            if that is unknown, or the run did not adapt.
        arousal: From 0 to 1, or None if the model has no such output.
        truth: The labels of a random sample, with "" for the other segments, or None.
    """

    design: Design
    cell_index: Array
    seconds: Array
    labels: list[str]
    prediction: Array
    probabilities: Array
    is_human: Array
    unadapted: Array | None = None
    arousal: Array | None = None
    truth: Array | None = None

    @cached_property
    def weights(self) -> Array:
        """Each segment's share of its cell's speech time. Unknown durations count equally."""
        seconds = np.maximum(np.nan_to_num(self.seconds, nan=1), 1e-6)
        return np.asarray(seconds / np.bincount(self.cell_index, seconds)[self.cell_index])

    def compute_cell_means(self, values: Array) -> Array:
        """Return time-weighted means of shape (cell_count, column_count).

        Args:
            values: Shape (segment_count, column_count). NaN is left out of a mean.
        """
        positions = self.cell_index, np.arange(len(values))
        averaging, is_known = sparse.csr_array((self.weights, positions)), ~np.isnan(values)
        totals = averaging @ is_known.astype(float)
        sums = averaging @ np.where(is_known, values, 0.0)
        return np.asarray(sums / np.where(totals > 0, totals, np.nan))

    def compute_shares(self, labels: list[str]) -> Array:
        """Return each cell's time share of each of `labels`, of shape (cell_count, len(labels))."""
        return self.compute_cell_means(np.equal.outer(self.prediction, labels))
