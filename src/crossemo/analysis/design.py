"""A study's factors, and the comparisons that they define.

A cell is one participant under one combination of the factors. Every comparison reduces a
participant's cells to one score, so the participant is the unit of each test.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal

import numpy as np
import pandas as pd
from scipy import linalg, sparse

from crossemo.core.progress import format_count
from crossemo.core.types import Array

PARTICIPANT = "participant"
#: The fewest participants in each group, or with both visits, for which a comparison is tested.
MIN_PARTICIPANT_COUNT = 5
_RANK_TOLERANCE = 1e-8


@dataclass(frozen=True, eq=False)
class Design:
    """The cells of a study.

    Attributes:
        cells: A categorical column for `PARTICIPANT` and for each factor, with a default index.
        between: The factors that are constant within every participant, such as a group.
        within: The other factors, such as a visit.
    """

    cells: pd.DataFrame
    between: list[str]
    within: list[str]

    @property
    def factors(self) -> list[str]:
        """The names of all factors, in the order of the columns."""
        return list(self.cells.columns[1:])

    def get_levels(self, factor: str) -> list[str]:
        """Return the values of the column `factor`, with the reference level first."""
        return list(self.cells[factor].cat.categories)

    def select(self, mask: Array) -> Design:
        """Return the cells of a boolean mask of shape (cell_count,), with the same factors."""
        return replace(self, cells=self.cells[mask].reset_index(drop=True))


@dataclass(frozen=True)
class Contrast:
    """One level of a factor minus another."""

    factor: str
    level: str
    reference: str

    def __str__(self) -> str:
        return f"{self.factor}: {self.level} vs {self.reference}"


@dataclass(frozen=True, eq=False)
class Term:
    """A comparison, as a regression on one score for each participant.

    Attributes:
        scores: Maps cell values to scores. Sparse, of shape (participant_count, cell_count).
        regressors: Shape (participant_count, regressor_count). The first one's coefficient is
            the estimate.
        refusal: Why the comparison is not tested, or "".
        between: The groups that are compared, if any.
        within: The levels that are compared within each participant, if any.
    """

    scores: sparse.csr_array
    regressors: Array
    refusal: str = ""
    between: Contrast | None = None
    within: Contrast | None = None

    @property
    def name(self) -> str:
        """The comparison as text, such as 'group: b vs a x visit: 2 vs 1'."""
        return " x ".join(str(contrast) for contrast in (self.between, self.within) if contrast)

    @property
    def kind(self) -> Literal["between", "within", "interaction"]:
        """Whether it compares groups, levels within participants, or the groups' changes."""
        if self.within is None:
            return "between"
        return "interaction" if self.between else "within"


def build_design(assignments: pd.DataFrame) -> tuple[Design, Array]:
    """Return the design of a study, and each segment's cell index, of shape (segment_count,).

    Args:
        assignments: A row for each segment: `PARTICIPANT`, then the factors, all categorical.
    """
    groups = assignments.groupby(list(assignments.columns), observed=True)
    cells = groups.size().index.to_frame(index=False)
    level_counts = cells.groupby(PARTICIPANT, observed=True).nunique()
    within = [name for name in cells.columns[1:] if level_counts[name].max() > 1]
    between = [name for name in cells.columns[1:] if name not in within]
    return Design(cells, between, within), groups.ngroup().to_numpy()


def build_terms(design: Design) -> list[Term]:
    """Return every pair of groups, each level's change from the first, and their interactions."""
    group_contrasts = [
        Contrast(factor, level, reference)
        for factor in design.between
        for reference, level in combinations(design.get_levels(factor), 2)
    ]
    terms = [_build_group_term(design, contrast) for contrast in group_contrasts]
    for factor in design.within:
        reference, *levels = design.get_levels(factor)
        for level in levels:
            change = Contrast(factor, level, reference)
            weights = _compute_change_weights(design, change)
            terms.append(replace(_build_mean_term(design, weights), within=change))
            terms += [
                replace(_compare_groups(design, contrast, weights), within=change)
                for contrast in group_contrasts
            ]
    return terms


def iter_mean_terms(design: Design) -> Iterator[tuple[tuple[str, ...], Term]]:
    """Yield each combination of the factors' levels, with the term for its participants' mean."""
    cells = design.cells
    groups = cells.groupby(design.factors, observed=True) if design.factors else [((), cells)]
    for levels, rows in groups:
        is_member = cells.index.isin(rows.index)
        yield tuple(map(str, levels)), _build_mean_term(design, is_member.astype(float))


def compute_leverage(regressors: Array) -> Array:
    """Return the diagonal of the hat matrix of `regressors`, of shape (row_count,)."""
    return np.asarray((linalg.orth(regressors, _RANK_TOLERANCE) ** 2).sum(axis=1))


def _build_scores(design: Design, weights: Array) -> tuple[sparse.csr_array, Array]:
    """Return the matrix that sums each participant's weighted cells, and one cell of each."""
    cell_indices = np.flatnonzero(weights)
    codes = design.cells[PARTICIPANT].cat.codes.to_numpy()[cell_indices]
    _, first_indices, rows = np.unique(codes, return_index=True, return_inverse=True)
    shape = len(first_indices), len(weights)
    scores = sparse.csr_array((weights[cell_indices], (rows, cell_indices)), shape)
    return scores, cell_indices[first_indices]


def _average_per_participant(design: Design, mask: Array) -> Array:
    """Return cell weights that add up to 1 over each participant's cells in `mask`."""
    codes = design.cells[PARTICIPANT].cat.codes.to_numpy()
    return np.asarray(mask / np.maximum(np.bincount(codes, mask)[codes], 1))


def _encode_combinations(design: Design, columns: list[str]) -> Array:
    codes = np.zeros(len(design.cells), np.int64)
    for name in columns:
        column = design.cells[name].cat
        codes = codes * len(column.categories) + column.codes.to_numpy()
    return codes


def _get_masks(design: Design, contrast: Contrast) -> tuple[Array, Array]:
    values = design.cells[contrast.factor].to_numpy()
    return values == contrast.level, values == contrast.reference


def _compute_change_weights(design: Design, change: Contrast) -> Array:
    """Return the cell weights of a participant's change, over pairs equal in the other factors."""
    is_level, is_reference = _get_masks(design, change)
    other_factors = [name for name in design.within if name != change.factor]
    pairs = _encode_combinations(design, [PARTICIPANT, *other_factors])
    is_paired = np.isin(pairs, pairs[is_level]) & np.isin(pairs, pairs[is_reference])
    later = _average_per_participant(design, is_level & is_paired)
    return np.asarray(later - _average_per_participant(design, is_reference & is_paired))


def _build_mean_term(design: Design, weights: Array) -> Term:
    scores, first_cells = _build_scores(design, weights)
    count = len(first_cells)
    return Term(scores, np.ones((count, 1)), _explain_shortage({"": count}))


def _build_group_term(design: Design, contrast: Contrast) -> Term:
    """Compare the participants' means over the visits that occur in both groups."""
    is_level, is_reference = _get_masks(design, contrast)
    visits = _encode_combinations(design, design.within)
    shared_visits = np.intersect1d(visits[is_level], visits[is_reference])
    weights = _average_per_participant(design, np.isin(visits, shared_visits))
    # Which visits a participant attended is a covariate, so dropout is not taken for a difference.
    return _compare_groups(design, contrast, weights, np.equal.outer(visits, shared_visits))


def _compare_groups(
    design: Design, contrast: Contrast, weights: Array, cell_covariates: Array | None = None
) -> Term:
    """Return the difference of two groups' scores, adjusted for the other between factors."""
    is_level, is_reference = _get_masks(design, contrast)
    scores, first_cells = _build_scores(design, weights * (is_level | is_reference))
    is_member = is_level[first_cells]
    counts = {contrast.reference: int((~is_member).sum()), contrast.level: int(is_member.sum())}
    if refusal := _explain_shortage(counts):
        return Term(scores, is_member[:, None].astype(float), refusal, contrast)

    other_factors = [name for name in design.between if name != contrast.factor]
    columns = [np.ones(len(first_cells))]
    for name in other_factors:
        codes = design.cells[name].cat.codes.to_numpy()[first_cells]
        columns.append(np.equal.outer(codes, np.unique(codes)).astype(float))
    if cell_covariates is not None:
        columns.append(scores @ cell_covariates.astype(float))
    covariates = np.column_stack(columns)
    # A participant with leverage 1 only determines a coefficient, and HC2 would divide by zero.
    is_kept = compute_leverage(np.column_stack([is_member, covariates])) < 1 - _RANK_TOLERANCE
    # An orthonormal basis removes the redundant indicator columns.
    basis = linalg.orth(covariates[is_kept], _RANK_TOLERANCE)
    scores, regressors = scores[is_kept], np.column_stack([is_member[is_kept], basis])
    rank = np.linalg.matrix_rank(regressors, _RANK_TOLERANCE)
    if rank < regressors.shape[1] or len(regressors) < rank + 2:
        names = " and ".join(other_factors + design.within * (cell_covariates is not None))
        refusal = f"{contrast.factor} is confounded with {names}"
    return Term(scores, regressors, refusal, contrast)


def _explain_shortage(counts: dict[str, int]) -> str:
    level = min(counts, key=counts.__getitem__)
    if counts[level] >= MIN_PARTICIPANT_COUNT:
        return ""
    location = f" in {level}" if level else ""
    return (
        f"{format_count(counts[level], 'participant')}{location} with the data for it, and at "
        f"least {MIN_PARTICIPANT_COUNT} are needed"
    )
