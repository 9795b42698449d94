"""A study's tests as plain sentences, each with the checks that bear on it."""

import math
from dataclasses import dataclass
from typing import Any

from crossemo.analysis.conditions import CONDITIONS
from crossemo.analysis.design import Term
from crossemo.analysis.estimation import SIGNIFICANCE_LEVEL
from crossemo.analysis.study import AROUSAL, StudyAnalysis
from crossemo.report.page import format_percent

_ADAPTATION_CAUTIONS = {
    "same direction": "Without adaptation it has the same direction, but is not significant.",
    "does not hold": "It does not hold without adaptation, so adaptation may have caused it.",
}


@dataclass(frozen=True)
class Finding:
    """A comparison whose p-value is under 0.05.

    Attributes:
        outcome: Its `outcome` in `tests.csv`.
        term: Its `term` there.
        is_significant: Whether it remains so after the correction for multiple tests.
        sentence: The result, with its interval.
        checks: The checks for artefacts that it passed, as sentences.
        cautions: Those that it failed.
    """

    outcome: str
    term: str
    is_significant: bool
    sentence: str
    checks: list[str]
    cautions: list[str]


def describe_findings(analysis: StudyAnalysis) -> list[Finding]:
    """Return a finding for each test with a p-value under 0.05, the lowest first."""
    tests = analysis.tests[analysis.tests["p"] < SIGNIFICANCE_LEVEL].sort_values("p", kind="stable")
    return [_describe_test(analysis, row) for row in tests.to_dict("records")]


def describe_term(term: Term) -> str:
    """Return a comparison as a heading, such as 'Change from visit 1 to 2'."""
    groups, change = term.between, term.within
    difference = f"{groups.factor} {groups.level} minus {groups.reference}" if groups else ""
    if change is None:
        return f"Difference: {difference}"
    heading = f"Change from {change.factor} {change.reference} to {change.level}"
    return f"{heading}: {difference}" if difference else heading


def describe_outcome(analysis: StudyAnalysis, outcome: str) -> str:
    """Return the name of the column `outcome` in a sentence, such as 'the share of sadness'."""
    return AROUSAL if outcome == AROUSAL else f"the share of {analysis.outcomes[outcome]}"


def format_value(outcome: str, value: float, sign: str = "") -> str:
    """Return a share in percentage points, or arousal on its scale of 0 to 1.

    Args:
        outcome: The column that `value` belongs to.
        value: A fraction, or NaN for a dash.
        sign: '+' to show the sign of a positive value.
    """
    if outcome == AROUSAL and not math.isnan(value):
        return f"{round(value, 3) + 0:{sign}.3f}"
    return format_percent(value, 1, sign)


def describe_conditions(analysis: StudyAnalysis, term_name: str) -> str:
    """Return the recording conditions that differ in a comparison and by how much, or ""."""
    tests = analysis.condition_tests
    differing = tests[(tests["term"] == term_name) & tests["differs"]]
    return ", ".join(
        f"{condition.description} {estimate * condition.scale:+,.0f} {condition.unit}"
        for name, estimate in zip(differing["condition"], differing["estimate"], strict=True)
        for condition in [CONDITIONS[name]]
    )


def describe_label_need(further_count: float) -> str:
    """Return a sentence for a value of `labels_to_halve`, or "" for NaN."""
    if math.isinf(further_count):
        return "No number of labels would halve this interval: that takes more participants."
    if math.isnan(further_count):
        return ""
    return f"About {further_count:,.0f} more labels would halve this interval."


def _describe_test(analysis: StudyAnalysis, row: dict[Any, Any]) -> Finding:
    checks, cautions = [], []
    verdict = row.get("without_adaptation", "")
    if verdict == "holds":
        checks.append("It also holds without adaptation.")
    # A corrected share is unbiased whatever adaptation did.
    elif verdict and analysis.correction is None:
        cautions.append(_ADAPTATION_CAUTIONS[verdict])
    conditions = analysis.condition_tests
    if differences := describe_conditions(analysis, row["term"]):
        cautions.append(f"The recordings differ too, which could explain it: {differences}.")
    elif ((conditions["term"] == row["term"]) & (conditions["condition"] == "snr_db")).any():
        checks.append("No difference in bandwidth, noise or level was found.")
    else:
        cautions.append("Recording conditions could not be checked.")
    sentence = _format_sentence(analysis, row)
    is_significant = bool(row["p_adjusted"] < SIGNIFICANCE_LEVEL)
    return Finding(row["outcome"], row["term"], is_significant, sentence, checks, cautions)


def _format_sentence(analysis: StudyAnalysis, row: dict[Any, Any]) -> str:
    term, outcome = analysis.terms[row["term"]], row["outcome"]
    groups, change, is_positive = term.between, term.within, row["estimate"] > 0
    size = format_value(outcome, abs(row["estimate"])) + " points" * (outcome != AROUSAL)
    lower, upper = (
        format_value(outcome, x) for x in sorted(map(abs, (row["lower"], row["upper"])))
    )
    subject = describe_outcome(analysis, outcome)
    period = f"from {change.factor} {change.reference} to {change.level}" if change else ""
    if groups is None:
        statement = f"{subject} {'rose' if is_positive else 'fell'} by {size} {period}"
    else:
        subject = f"the change in {subject} {period}" if change else subject
        statement = (
            f"{subject} was {size} {'higher' if is_positive else 'lower'} for {groups.factor} "
            f"{groups.level} than for {groups.reference}"
        )
    sentence = f"{statement[0].upper()}{statement[1:]} (95% interval {lower} to {upper})."
    if groups is None or change is None:
        return sentence
    values = analysis.cell_values.get(f"corrected_{outcome}", analysis.cell_values[outcome])
    changes, is_member = term.scores @ values.to_numpy(), term.regressors[:, 0] == 1
    first, second = (
        format_value(outcome, changes[mask].mean(), "+") for mask in (is_member, ~is_member)
    )
    return (
        f"{sentence} On average it was {first} for {groups.level} and {second} for "
        f"{groups.reference}."
    )
