"""The tables of a study: each participant's shares, each group's means, and the tests."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from statsmodels.stats.multitest import multipletests

from crossemo.analysis.cells import StudyData
from crossemo.analysis.conditions import CONDITIONS, compare_conditions
from crossemo.analysis.correction import Correction, correct_shares, estimate_corrected_term
from crossemo.analysis.design import Design, Term, build_terms, iter_mean_terms
from crossemo.analysis.estimation import (
    SIGNIFICANCE_LEVEL,
    Estimates,
    compute_effect_sizes,
    estimate_term,
)
from crossemo.core.types import Array
from crossemo.data.predictions import UNCERTAIN, make_unique_column_name

AROUSAL = "arousal"
_TEST_COLUMNS = [
    "outcome", "term", "estimate", "lower", "upper", "p", "p_adjusted", "kind", "participants",
    "standard_error", "df", "g", "g_lower", "g_upper", "not_tested",
]  # fmt: skip

type _Columns = dict[str, Array | float | str]


@dataclass(frozen=True, eq=False)
class StudyAnalysis:
    """The results of a study. `docs/study.md` lists the tables' columns.

    Attributes:
        design: The cells.
        terms: The comparisons, by name.
        outcomes: The label or `AROUSAL` that each outcome's column name stands for.
        cell_values: The measures of each cell, in the order of `design.cells`.
        group_values: The mean of each outcome, indexed by tuples of the factors' levels.
        tests: A row for each term and tested outcome.
        condition_tests: The result of `compare_conditions`.
        correction: The correction by true labels, if there were any.
    """

    design: Design
    terms: dict[str, Term]
    outcomes: dict[str, str]
    cell_values: pd.DataFrame
    group_values: pd.DataFrame
    tests: pd.DataFrame
    condition_tests: pd.DataFrame
    correction: Correction | None

    def tabulate_participants(self) -> pd.DataFrame:
        """Return the rows of `participants.csv`."""
        return _prepend_columns(self.design.cells.astype(str), self.cell_values)

    def tabulate_groups(self) -> pd.DataFrame:
        """Return the rows of `groups.csv`."""
        levels = pd.DataFrame(list(self.group_values.index), columns=self.design.factors)
        return _prepend_columns(levels, self.group_values.reset_index(drop=True))


def name_share_columns(labels: Sequence[str]) -> dict[str, str]:
    """Return each of `labels` by the name of its share's column, which is as in `summary.csv`."""
    columns: dict[str, str] = {}
    for label in labels:
        name = "share_" + re.sub(r"\W+", "_", label)
        while name in columns:
            name = f"given_{name}"
        columns[name] = label
    return columns


def analyse_study(
    data: StudyData, tested: Sequence[str] = (), conditions: pd.DataFrame | None = None
) -> StudyAnalysis:
    """Compute a study's shares, and test its terms.

    Args:
        data: The segments. With `truth`, the means and tests use corrected shares.
        tested: The labels, or `AROUSAL`, to test. By default, all outcomes.
        conditions: Columns of `CONDITIONS`, with a row for each cell.

    Returns:
        The tables. Shares and their differences are fractions of speech time.
    """
    design, outcomes = data.design, name_share_columns(data.labels)
    correction = None if data.truth is None else correct_shares(data)
    cell_values = _compute_cell_values(data, list(outcomes), correction)
    if data.arousal is not None:
        outcomes[AROUSAL] = AROUSAL
    if conditions is not None:
        cell_values = cell_values.join(conditions)
    estimator = _OutcomeEstimator(cell_values, list(outcomes), correction)
    terms = build_terms(design)
    condition_tests = compare_conditions(design, cell_values.filter(list(CONDITIONS)))

    tests = pd.DataFrame(columns=_TEST_COLUMNS)
    if terms:
        tests = pd.concat([pd.DataFrame(estimator.test_term(term)) for term in terms])
        is_tested = tests["outcome"].map(outcomes).isin(tested or outcomes.values())
        tests = _add_verdicts(tests[is_tested].reset_index(drop=True), condition_tests)
    means = [(levels, estimator.estimate_mean(term)) for levels, term in iter_mean_terms(design)]
    group_values = pd.concat([pd.DataFrame(columns) for _, columns in means])
    group_values.index = pd.Index(
        [levels for levels, _ in means for _ in outcomes], tupleize_cols=False
    )
    terms_by_name = {term.name: term for term in terms}
    return StudyAnalysis(
        design, terms_by_name, outcomes, cell_values, group_values, tests, condition_tests,
        correction,
    )  # fmt: skip


def _compute_cell_values(
    data: StudyData, names: list[str], correction: Correction | None
) -> pd.DataFrame:
    columns = {
        "segments": np.bincount(data.cell_index),
        "speech_seconds": np.bincount(data.cell_index, data.seconds).round(3),
    }
    columns |= zip(names, data.compute_shares(data.labels).T, strict=True)
    if (data.prediction == UNCERTAIN).any():
        columns[f"share_{UNCERTAIN}"] = data.compute_shares([UNCERTAIN])[:, 0]
    if data.arousal is not None:
        columns[AROUSAL] = data.compute_cell_means(data.arousal[:, None])[:, 0]
    variants = {
        "unadapted": None if data.unadapted is None else data.compute_cell_means(data.unadapted),
        "corrected": None if correction is None else correction.shares,
    }
    for prefix, shares in variants.items():
        if shares is not None:
            columns |= zip([f"{prefix}_{name}" for name in names], shares.T, strict=True)
    return pd.DataFrame(columns)


class _OutcomeEstimator:
    """Estimates a term for every outcome: the shares, then arousal if there is any."""

    def __init__(
        self, cell_values: pd.DataFrame, names: list[str], correction: Correction | None
    ) -> None:
        self.names, self.correction = names, correction
        self.values = cell_values[names].to_numpy(float)
        unadapted = cell_values.filter(regex="^unadapted_")
        self.unadapted = unadapted.to_numpy(float) if len(unadapted.columns) else None

    def test_term(self, term: Term) -> _Columns:
        plain = estimate_term(term, self.values)
        estimates, columns = self._apply_correction(term, plain)
        effect_sizes = compute_effect_sizes(plain)
        if self.correction is not None:
            # The spread of corrected shares is mostly the sample's noise, and so is no unit.
            is_arousal = np.equal(self.names, AROUSAL)
            effect_sizes = tuple(np.where(is_arousal, effect_sizes, np.nan))
            columns |= {"uncorrected_estimate": plain.estimate, "uncorrected_p": plain.p}
        if self.unadapted is not None:
            unadapted = estimate_term(term, self.unadapted)
            columns["unadapted_estimate"] = self._extend(unadapted.estimate)
            columns["unadapted_p"] = self._extend(unadapted.p)
        reason = term.refusal or "the participants do not vary in it"
        return {
            **self._describe(term, estimates, "estimate"),
            "term": term.name,
            "kind": term.kind,
            "p": estimates.p,
            "standard_error": estimates.standard_error,
            "df": estimates.degrees_of_freedom,
            **dict(zip(("g", "g_lower", "g_upper"), effect_sizes, strict=True)),
            "not_tested": np.where(np.isnan(estimates.p), reason, ""),
            **columns,
        }

    def estimate_mean(self, term: Term) -> _Columns:
        estimates, columns = self._apply_correction(term, estimate_term(term, self.values))
        plain_means = (term.scores @ self.values).mean(axis=0)
        means = plain_means
        if self.correction is not None:
            means = self._extend((term.scores @ self.correction.shares).mean(axis=0), means)
            columns["uncorrected_mean"] = plain_means
        description = self._describe(term, estimates, "mean") | {"mean": means}
        clipped = {key: np.clip(description[key], 0, 1) for key in ("mean", "lower", "upper")}
        return description | clipped | columns

    def _describe(self, term: Term, estimates: Estimates, name: str) -> _Columns:
        lower, upper = estimates.interval
        return {
            "outcome": np.array(self.names),
            "participants": len(term.regressors),
            name: estimates.estimate,
            "lower": lower,
            "upper": upper,
        }

    def _apply_correction(self, term: Term, plain: Estimates) -> tuple[Estimates, _Columns]:
        if self.correction is None:
            return plain, {}
        corrected, further_count = estimate_corrected_term(term, self.correction)
        estimates = Estimates(
            self._extend(corrected.estimate, plain.estimate),
            self._extend(corrected.standard_error, plain.standard_error),
            plain.deviation,
            plain.degrees_of_freedom,
            plain.cell_weights,
        )
        return estimates, {"labels_to_halve": self._extend(further_count)}

    def _extend(self, share_values: Array, defaults: Array | None = None) -> Array:
        """Return the values of the shares, followed by arousal's from `defaults` or NaN."""
        defaults = np.full(len(self.names), np.nan) if defaults is None else defaults
        return np.concatenate([share_values, defaults[len(share_values) :]])


def _add_verdicts(tests: pd.DataFrame, condition_tests: pd.DataFrame) -> pd.DataFrame:
    """Add Holm's adjusted p-values, and the results of the checks for artefacts."""
    p, adjusted = tests["p"].to_numpy(), np.full(len(tests), np.nan)
    if (has_p := ~np.isnan(p)).any():
        adjusted[has_p] = multipletests(p[has_p], method="holm")[1]
    tests["p_adjusted"] = adjusted
    if "unadapted_p" in tests:
        is_same_sign = tests["estimate"] * tests["unadapted_estimate"] > 0
        tests["without_adaptation"] = np.select(
            [
                ~(tests["p"] < SIGNIFICANCE_LEVEL) | tests["unadapted_estimate"].isna(),
                is_same_sign & (tests["unadapted_p"] < SIGNIFICANCE_LEVEL),
                is_same_sign,
            ],
            ["", "holds", "same direction"],
            "does not hold",
        )
    differing = condition_tests[condition_tests["differs"]].groupby("term")["condition"]
    names = {term: " ".join(conditions) for term, conditions in differing}
    tests["conditions_differ"] = [names.get(term, "") for term in tests["term"]]
    return tests[_TEST_COLUMNS + [name for name in tests.columns if name not in _TEST_COLUMNS]]


def _prepend_columns(columns: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    table = table.copy()
    for index, (name, column) in enumerate(columns.items()):
        table.insert(index, make_unique_column_name(str(name), table), column)
    return table
