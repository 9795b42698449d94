"""The report of a study."""

import base64
from collections.abc import Iterator
from typing import Any

import pandas as pd

from crossemo.analysis.estimation import SIGNIFICANCE_LEVEL
from crossemo.analysis.study import AROUSAL, StudyAnalysis
from crossemo.report.page import render_template
from crossemo.report.study_figures import StudyFigure
from crossemo.report.study_findings import (
    Finding,
    describe_conditions,
    describe_label_need,
    describe_outcome,
    describe_term,
    format_value,
)
from crossemo.report.study_methods import format_duration

_MAX_ROWS = 50


def render_study_page(
    analysis: StudyAnalysis,
    findings: list[Finding],
    figures: list[StudyFigure],
    unmatched: pd.DataFrame,
    record: dict[str, Any],
) -> str:
    """Return `report.html`.

    Args:
        analysis: The results.
        findings: The result of `describe_findings`.
        figures: The result of `draw_study_figures`.
        unmatched: The rows of `unmatched.csv`.
        record: The content of `study.json`.
    """
    tests = analysis.tests
    images = [
        {"name": each.name, "title": each.title, "svg": base64.b64encode(each.svg).decode()}
        for each in figures
    ]
    return render_template(
        "study.html",
        record=record | {"notes": []},
        notes=record["notes"],
        duration=format_duration(record["speech_seconds"]),
        design=analysis.design,
        findings=findings,
        test_count=int(tests["p"].notna().sum()),
        terms=list(_iter_terms(analysis, images)),
        images=[image for image in images if image["name"].startswith("participants-")],
        means=_tabulate_means(analysis),
        has_arousal=AROUSAL in analysis.outcomes,
        is_corrected=analysis.correction is not None,
        unadapted_only=_list_other_findings(
            analysis, "unadapted_p", "p" if analysis.correction is None else "uncorrected_p"
        ),
        uncorrected_only=_list_other_findings(analysis, "uncorrected_p", "p"),
        label_need=_describe_label_need(analysis),
        unmatched=unmatched.to_dict("records"),
        format_value=format_value,
        outcome_names=analysis.outcomes,
        significance_level=SIGNIFICANCE_LEVEL,
        skipped=[],
        max_rows=_MAX_ROWS,
    )


def _iter_terms(analysis: StudyAnalysis, images: list[dict[str, str]]) -> Iterator[dict[str, Any]]:
    for name, rows in analysis.tests.groupby("term", sort=False):
        term = analysis.terms[str(name)]
        title = describe_term(term)
        yield {
            "title": title,
            "refusal": term.refusal,
            "participants": len(term.regressors),
            "conditions": describe_conditions(analysis, term.name),
            "rows": rows.to_dict("records"),
            "image": next((image for image in images if image["title"] == title), None),
        }


def _tabulate_means(analysis: StudyAnalysis) -> pd.DataFrame:
    rows: dict[Any, dict[str, Any]] = {}
    values = analysis.group_values
    for levels, row in zip(values.index, values.to_dict("records"), strict=True):
        cells = rows.setdefault(levels, {"": ", ".join(levels) or "all", "n": row["participants"]})
        mean, lower, upper = (
            format_value(row["outcome"], row[key]) for key in ("mean", "lower", "upper")
        )
        interval = (
            "" if lower == "-" else f" ({lower}\N{NO-BREAK SPACE}to\N{NO-BREAK SPACE}{upper})"
        )
        cells[f"{analysis.outcomes[row['outcome']]} "] = mean + interval
    table = pd.DataFrame(list(rows.values()))
    return table.rename(columns={"": ", ".join(analysis.design.factors)})


def _list_other_findings(analysis: StudyAnalysis, p_column: str, other_column: str) -> list[str]:
    """Return the tests that pass Bonferroni's bound in `p_column`, but fail in `other_column`."""
    tests = analysis.tests
    if p_column not in tests:
        return []
    level = SIGNIFICANCE_LEVEL / max(tests[p_column].notna().sum(), 1)
    rows = tests[(tests[p_column] < level) & ~(tests[other_column] < SIGNIFICANCE_LEVEL)]
    return [
        f"{describe_outcome(analysis, outcome)} ({term})"
        for outcome, term in zip(rows["outcome"], rows["term"], strict=True)
    ]


def _describe_label_need(analysis: StudyAnalysis) -> str:
    """Return how many labels would halve the interval of the strongest result of the classifier."""
    tests = analysis.tests
    if analysis.correction is None or tests.get("labels_to_halve", pd.Series()).isna().all():
        return ""
    row = tests.dropna(subset="labels_to_halve").sort_values("uncorrected_p").iloc[0]
    return (
        f"The classifier's strongest result is in {describe_outcome(analysis, row['outcome'])} "
        f"({row['term']}). {describe_label_need(row['labels_to_halve'])}"
    )
