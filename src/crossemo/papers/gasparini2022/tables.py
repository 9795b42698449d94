"""The recipe's tables, from the results of `bench`."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from crossemo.papers.gasparini2022.published import COLUMNS, FIGURES, TABLES
from crossemo.report.exports import format_protocol_flags
from crossemo.report.page import format_percent
from crossemo.report.paper import Section
from crossemo.workflows.bench.job import BenchResult

_LABEL_SOURCES = {
    "pairs": "none",
    "speaker-out": "other speakers",
    "sentence-out": "other sentences",
}
_CLASSES = "negative", "neutral", "positive"
_UNADAPTED = "source-only", "none"


def build_target_sections(
    target: str, paper_results: list[BenchResult], default_result: BenchResult
) -> list[Section]:
    """Tabulate the results on one target.

    Args:
        target: `ELDERLY` or `ITALIAN`.
        paper_results: The benchmarks of the paper's pipeline.
        default_result: The benchmark of crossemo's defaults.

    Returns:
        The paper's table, the added baselines, and the defaults.
    """
    published = FIGURES[target]
    cells = dict(cell for result in paper_results for cell in _iter_cells(result, target))
    paper_rows = [_format_row(key, cells[key], figures) for key, figures in published.items()]
    baseline_rows = [_format_row(key, cell) for key, cell in cells.items() if key not in published]
    source_only = cells["source-only", "pairs"]
    majority = {
        name: source_only.get(f"majority_{name}") for name in ("macro_f1", "accuracy", "uar")
    }
    baseline_rows.append(_format_row(("majority class", "pairs"), majority))
    default_rows = [_format_row(key, cell) for key, cell in _iter_cells(default_result, target)]
    return [
        Section(title, caption, pd.DataFrame(rows).fillna("-"))
        for title, caption, rows in (
            (f"{TABLES[target]}: {target}", "The published figure is in brackets.", paper_rows),
            (f"Added baselines: {target}", "The same pipeline, used in other ways.", baseline_rows),
            (f"crossemo's defaults: {target}", "The same source, clips and folds.", default_rows),
        )
    ]


def _iter_cells(
    result: BenchResult, target: str
) -> Iterator[tuple[tuple[str, str], dict[Any, Any]]]:
    """Yield each method and protocol with its scores. An unadapted method comes only once."""
    for cell in result.results[result.results["target"] == target].to_dict("records"):
        if cell["method"] in _UNADAPTED and cell["protocol"] != "pairs":
            continue
        if cell["status"] == "ok":
            breakdowns = result.breakdowns
            for key in "target", "method", "protocol":
                breakdowns = breakdowns[breakdowns[key] == cell[key]]
            cell |= breakdowns[breakdowns["by"] == "class"].set_index("group")["f1"].to_dict()
            cell["marks"] = format_protocol_flags(pd.DataFrame([cell]))[0]
        yield (cell["method"], cell["protocol"]), cell


def _format_row(
    key: tuple[str, str], cell: dict[Any, Any], published: tuple[int, ...] | None = None
) -> dict[str, Any]:
    scores = [format_percent(cell.get(name)) for name in ("macro_f1", *_CLASSES, "accuracy")]
    if published:
        scores = [f"{score} ({figure})" for score, figure in zip(scores, published, strict=True)]
    row = {"Method": key[0], "Target labels": _LABEL_SOURCES[key[1]], "Marks": cell.get("marks")}
    row |= dict(zip(COLUMNS, scores, strict=True)) | {"UAR": format_percent(cell.get("uar"))}
    if pd.notna(low := cell.get("macro_f1_low")):
        row["Macro-F1, 95%"] = (
            f"{format_percent(low, 0)} to {format_percent(cell['macro_f1_high'], 0)}"
        )
    if pd.notna(size := cell.get("effective_sample_size")):
        row["Effective rows"] = f"{size:,.0f}"
    return row
