"""The page that `bench` writes."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from crossemo.evaluation.protocols import PROTOCOLS
from crossemo.evaluation.ranking import RANKING_KEYS
from crossemo.evaluation.selection import SELECTION_RULES
from crossemo.evaluation.uncertainty import SIGNIFICANCE_LEVEL
from crossemo.methods.base import Curves
from crossemo.report.exports import LEGEND, build_ranking_table, format_protocol_flags
from crossemo.report.page import format_percent, render_template
from crossemo.report.run import MAX_TABLE_ROWS

_MAX_CURVE_COUNT = 60


def render_bench_page(
    results: pd.DataFrame,
    summary: pd.DataFrame,
    breakdowns: pd.DataFrame,
    sweeps: pd.DataFrame,
    skipped: pd.DataFrame,
    curves: dict[str, Curves],
    record: dict[str, Any],
) -> str:
    """Return the report of a benchmark.

    Args:
        results: The table of `results.csv`.
        summary: The table of `summary.csv`.
        breakdowns: The table of `breakdowns.csv`.
        sweeps: The table of `sweeps.csv`.
        skipped: The table of `skipped.csv`.
        curves: Loss curves, by the `predictions` column of `results`.
        record: The content of `run.json`.
    """
    successful_results = results[results["status"] == "ok"]
    sections = [
        _build_section(str(name), protocol_summary, successful_results, breakdowns, sweeps)
        for name, protocol_summary in summary.groupby("protocol", sort=False)
    ]
    return render_template(
        "bench.html",
        record=record,
        sections=sections,
        cells=len(results),
        failed=results[results["status"] != "ok"].to_dict("records"),
        skipped=skipped.to_dict("records"),
        trained=successful_results[successful_results["predictions"].isin(curves)]
        .head(_MAX_CURVE_COUNT)
        .to_dict("records"),
        curves=curves,
        legend=LEGEND,
        rule=SELECTION_RULES.get(record["select"]),
        significance=SIGNIFICANCE_LEVEL,
        max_rows=MAX_TABLE_ROWS,
    )


def _build_section(
    name: str,
    protocol_summary: pd.DataFrame,
    successful_results: pd.DataFrame,
    breakdowns: pd.DataFrame,
    sweeps: pd.DataFrame,
) -> dict[str, Any]:
    cells = successful_results[successful_results["protocol"] == name]
    ranking = build_ranking_table(protocol_summary)
    ranking["Better / worse"] = (
        protocol_summary["cells_better"].astype(str)
        + " / "
        + protocol_summary["cells_worse"].astype(str)
    )
    ranking["Fit, s"] = protocol_summary["fit_seconds"].map("{:.2f}".format)
    return {
        "name": name,
        "description": PROTOCOLS[name].about.removesuffix(" (default)"),
        "ranked": ranking,
        "majority": protocol_summary["majority_uar"].mean(),
        "ceiling": name == "pairs" and (successful_results["protocol"] == "within").any(),
        "maps": list(_iter_heat_maps(name, protocol_summary, successful_results)),
        "groups": _build_breakdown_tables(breakdowns[breakdowns["protocol"] == name]),
        "sweeps": list(_iter_sweep_curves(sweeps[sweeps["protocol"] == name]))
        if len(sweeps)
        else [],
        "cells": cells.assign(marks=format_protocol_flags(cells))
        .head(5 * MAX_TABLE_ROWS)
        .to_dict("records"),
    }


def _iter_heat_maps(
    name: str, protocol_summary: pd.DataFrame, successful_results: pd.DataFrame
) -> Iterator[dict[str, Any]]:
    """Yield a map of source by target for each line, or a single one of line by target."""
    titles = (
        protocol_summary["features"]
        + ", "
        + protocol_summary["method"]
        + " "
        + format_protocol_flags(protocol_summary)
    ).str.removesuffix(" -")
    # The ceiling goes on the diagonal of the pairs' maps, where both protocols were run.
    cells = successful_results[
        successful_results["protocol"].isin([name, "within"] if name == "pairs" else [name])
    ]
    cells = cells.merge(protocol_summary[RANKING_KEYS[1:]].assign(line=titles))
    sources = list(cells["source"].unique())
    targets = sorted(cells["target"].unique(), key=lambda t: [*sources, t].index(t))

    def build_heat_map(
        title: str, cell_results: pd.DataFrame, by: str, rows: list[str]
    ) -> dict[str, Any]:
        grid = cell_results.pivot_table("uar", by, "target").reindex(index=rows, columns=targets)
        return {
            "title": title,
            "rows": rows,
            "columns": targets,
            "values": grid.to_numpy().tolist(),
        }

    if name in ("pairs", "splits") or PROTOCOLS[name].labelled:
        for title in titles:
            yield build_heat_map(title, cells[cells["line"] == title], "source", sources)
    else:
        yield build_heat_map("", cells, "line", list(titles))


def _build_breakdown_tables(breakdowns: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    """Return mean recall by class, and mean UAR by gender and by age."""
    tables = []
    for kind, rows in breakdowns.groupby("by", sort=False):
        value = "recall" if kind == "class" else "uar"
        means = (
            rows.pivot_table(value, RANKING_KEYS[1:], "group", sort=False)
            .map(format_percent)
            .reset_index()
        )
        title = f"{'Recall' if kind == 'class' else 'UAR'} by {kind}"
        tables.append((title, means.rename(columns={"features": "Features", "method": "Method"})))
    return tables


def _iter_sweep_curves(sweeps: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Yield mean UAR against each swept setting, averaged over tasks and the other settings."""
    for (features, method), points in sweeps.groupby(RANKING_KEYS[1:], sort=False):
        settings = [json.loads(text) for text in points["swept"]]
        for key in settings[0]:
            values = np.array([str(setting[key]) for setting in settings])
            by_task = points.assign(value=values).pivot_table("uar", ["source", "target"], "value")
            by_task = by_task.reindex(columns=list(dict.fromkeys(values))).dropna(axis=1, how="all")
            if by_task.size:
                low, high = np.nanmin(by_task.to_numpy()), np.nanmax(by_task.to_numpy())
                yield {
                    "title": f"{features}, {method}",
                    "key": key,
                    "ticks": list(by_task.columns),
                    "mean": by_task.mean().tolist(),
                    "tasks": by_task.dropna().to_numpy().tolist(),
                    "range": (np.floor(low * 10 - 0.01) / 10, np.ceil(high * 10 + 0.01) / 10),
                }
