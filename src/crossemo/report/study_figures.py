"""A study's figures, one column of a journal wide, as SVG and as PNG at 300 dpi."""

import io
import re
import textwrap
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle, islice

import matplotlib.style
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crossemo.analysis.design import PARTICIPANT
from crossemo.analysis.estimation import SIGNIFICANCE_LEVEL
from crossemo.analysis.study import AROUSAL, StudyAnalysis
from crossemo.core.progress import record_warning
from crossemo.report.study_findings import describe_term

#: The most figures of each kind. The tables hold everything.
MAX_FIGURE_COUNT = 12
_WIDTH_INCHES = 3.5
# Okabe and Ito's colours. Each series has a marker too, for print in grey.
_SERIES_STYLES = list(
    zip(["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"], "os^DvP", strict=True)
)
_STYLE = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 8.5,
    "font.family": "sans-serif",
    "font.size": 8,
    "legend.frameon": False,
    "savefig.dpi": 300,
    # Text stays editable, ids are reproducible, and a dollar sign is not mathematics.
    "svg.fonttype": "none",
    "svg.hashsalt": "crossemo",
    "text.parse_math": False,
}


@dataclass(frozen=True)
class StudyFigure:
    """A figure's file name without a suffix, its title, and the content of its two files."""

    name: str
    title: str
    svg: bytes
    png: bytes


def draw_study_figures(analysis: StudyAnalysis) -> list[StudyFigure]:
    """Return `participants-<outcome>` for each outcome, and `differences-<n>` for each term."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings(record=True) as log:
        warnings.simplefilter("always")
        figures = [_encode_figure(*item) for item in _iter_figures(analysis)]
    if any("missing from font" in str(warning.message) for warning in log):
        record_warning("The font of the PNG figures lacks some characters. Use the SVG files.")
    return figures


def _iter_figures(analysis: StudyAnalysis) -> Iterator[tuple[str, str, Figure]]:
    tests = analysis.tests[analysis.tests["p"].notna()]
    outcomes = sorted(analysis.outcomes, key=lambda name: name not in set(tests["outcome"]))
    for outcome in outcomes[:MAX_FIGURE_COUNT]:
        title = f"{analysis.outcomes[outcome].capitalize()}, for each participant"
        name = re.sub(r"^share_", "", outcome)[:60]
        yield f"participants-{name}", title, _draw_participants(analysis, outcome)
    terms = islice(tests.groupby("term", sort=False), MAX_FIGURE_COUNT)
    for number, (term_name, rows) in enumerate(terms, 1):
        title = describe_term(analysis.terms[str(term_name)])
        yield f"differences-{number}", title, _draw_differences(analysis, title, rows)


def _draw_participants(analysis: StudyAnalysis, outcome: str) -> Figure:
    """Draw each participant's values over the first within factor, under each group's mean."""
    design = analysis.design
    x_factor = next(iter(design.within + design.between), None)
    series_factors = [name for name in design.factors if name != x_factor]
    x_levels = design.get_levels(x_factor) if x_factor else ["all participants"]
    scale = 1 if outcome == AROUSAL else 100
    cells = design.cells
    x = cells[x_factor].cat.codes.to_numpy() if x_factor else np.zeros(len(cells))
    y = analysis.cell_values[outcome].to_numpy() * scale
    participants = cells[PARTICIPANT].cat.codes.to_numpy()
    means = analysis.group_values[analysis.group_values["outcome"] == outcome]
    mean_levels = pd.DataFrame(list(means.index), columns=design.factors)
    mean_x = mean_levels[x_factor].map(x_levels.index).to_numpy() if x_factor else np.zeros(1)

    figure = Figure((_WIDTH_INCHES, 2.8), layout="constrained")
    axes = figure.add_subplot()
    cell_series, mean_series = (_join_levels(each, series_factors) for each in (cells, mean_levels))
    names, handles = list(dict.fromkeys(mean_series)), []
    # The golden ratio spreads the points evenly without a random generator.
    jitter = (participants * 0.618034 % 1 - 0.5) * (0.06 if design.within else 0.4 / len(names))
    opacity = float(np.clip(2.5 / np.sqrt(participants.max() + 1), 0.1, 0.5))
    for index, (name, (colour, marker)) in enumerate(zip(names, cycle(_SERIES_STYLES))):
        shift = (index - (len(names) - 1) / 2) * (0.25 if design.within else 0.8) / len(names)
        rows = np.flatnonzero(cell_series == name)
        rows = rows[np.lexsort((x[rows], participants[rows]))]
        # NaN lifts the pen, so one line holds all participants.
        breaks = np.flatnonzero(np.diff(participants[rows])) + 1
        line = (np.insert(each[rows], breaks, np.nan) for each in (x + shift + jitter, y))
        axes.plot(*line, color=colour, marker=marker, ms=2.5, mew=0, lw=0.5, alpha=opacity)
        is_series = mean_series == name
        mean, lower, upper = means[["mean", "lower", "upper"]].to_numpy(float)[is_series].T * scale
        positions, line_style = mean_x[is_series] + shift, "-" if design.within else ""
        axes.vlines(positions, lower, upper, colour, lw=1.6, zorder=3)
        handles += axes.plot(
            positions, mean, ls=line_style, color=colour, marker=marker, mec="white", zorder=4
        )
    _label_levels(axes, x_levels)
    axes.set_xlabel(_wrap_label(x_factor or "", 50))
    label = _wrap_label(analysis.outcomes[outcome].capitalize(), 36)
    axes.set_ylabel(f"{label} (0 to 1)" if outcome == AROUSAL else f"{label} (% of speech time)")
    if series_factors:
        labels = [_wrap_label(name, 24) for name in names]
        title = _wrap_label(", ".join(series_factors), 50)
        figure.legend(handles, labels, title=title, loc="outside upper center", ncols=2)
        line_count = sum(text.count("\n") + 1 for text in labels)
        figure.set_figheight(2.8 + 0.08 * line_count)
    return figure


def _draw_differences(analysis: StudyAnalysis, title: str, rows: pd.DataFrame) -> Figure:
    """Draw a term's estimate and interval for each outcome."""
    figure = Figure((_WIDTH_INCHES, 1.35 + 0.26 * len(rows)), layout="constrained")
    axes = figure.add_subplot()
    y = np.arange(len(rows))
    estimate, lower, upper = rows[["estimate", "lower", "upper"]].to_numpy(float).T * 100
    colour = _SERIES_STYLES[0][0]
    axes.axvline(0, color="0.6", lw=0.7)
    axes.hlines(y, lower, upper, colour, lw=1.4)
    is_significant = (rows["p_adjusted"] < SIGNIFICANCE_LEVEL).to_numpy()
    markers = {
        "adjusted p < 0.05": (is_significant, colour),
        "adjusted p \N{GREATER-THAN OR EQUAL TO} 0.05": (~is_significant, "white"),
    }
    for name, (mask, fill) in markers.items():
        axes.plot(estimate[mask], y[mask], "o", color=colour, mfc=fill, ms=5, label=name)
    if "unadapted_estimate" in rows:
        unadapted = rows["unadapted_estimate"].to_numpy(float) * 100
        axes.plot(unadapted, y + 0.28, "x", color="0.35", ms=3.5, label="without adaptation")
    names = [
        "arousal x 100" if outcome == AROUSAL else _wrap_label(analysis.outcomes[outcome], 18)
        for outcome in rows["outcome"]
    ]
    axes.set_yticks(y, names)
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.set_xlabel("Percentage points, with 95% interval")
    figure.suptitle(_wrap_label(title, 48), fontsize=8.5)
    figure.legend(
        loc="outside lower center", ncols=3, fontsize=6.5, handletextpad=0, columnspacing=0.4
    )
    return figure


def _label_levels(axes: Axes, levels: list[str]) -> None:
    width = 48 // len(levels)
    if max(len(word) for level in levels for word in [*level.split(), ""]) <= width:
        axes.set_xticks(range(len(levels)), [_wrap_label(level, width) for level in levels])
    else:
        labels = [_wrap_label(level, 20) for level in levels]
        axes.set_xticks(range(len(levels)), labels, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_xlim(-0.45, len(levels) - 0.55)


def _join_levels(table: pd.DataFrame, factors: list[str]) -> np.ndarray:
    return np.array([", ".join(levels) for levels in table[factors].to_numpy(str)])


def _wrap_label(text: str, width: int) -> str:
    # XML cannot hold control characters.
    printable = "".join(each if each.isprintable() else " " for each in text)
    return textwrap.fill(printable, width, max_lines=4)


def _encode_figure(name: str, title: str, figure: Figure) -> StudyFigure:
    svg, png = io.BytesIO(), io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    figure.set_layout_engine("none")
    figure.savefig(png, format="png")
    return StudyFigure(name, title, svg.getvalue(), png.getvalue())
