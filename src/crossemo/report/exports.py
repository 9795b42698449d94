"""A benchmark's tables as Markdown and LaTeX."""

import re
from collections.abc import Iterator, Sequence

import pandas as pd

from crossemo.evaluation.assessment import PROTOCOL_FLAGS
from crossemo.report.page import format_percent

_FLAG_LETTERS = dict(zip(PROTOCOL_FLAGS, "TSLD", strict=True))
LEGEND = (
    "Scores are in percent. Marks: T, transductive (adapted on the clips that are scored, without "
    "their labels); S, used the target's speaker ids; L, used target labels; D, speaker-dependent."
)
_ORACLE_REMARK = "Oracle UAR is the best value of the sweep, chosen with the target's labels."
_LATEX_ESCAPES = str.maketrans({
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "\n": " ",
    **{special: "\\" + special for special in "&%$#_{}"},
})  # fmt: skip


def build_ranking_table(summary: pd.DataFrame) -> pd.DataFrame:
    """Return one protocol's rows of the summary as text.

    Args:
        summary: The rows of `summary.csv` that belong to one protocol.
    """
    table = pd.DataFrame(
        {
            "Rank": summary["rank"].astype(str).fillna("-"),
            "Features": summary["features"],
            "Method": summary["method"],
            "Marks": format_protocol_flags(summary),
            "UAR": summary["uar"].map(format_percent),
            "Accuracy": summary["accuracy"].map(format_percent),
            "Macro-F1": summary["macro_f1"].map(format_percent),
            "Calibration error": summary["calibration_error"].map(format_percent),
            f"Gain over {summary['baseline'].iloc[0]}": summary["gain"].map(
                lambda g: format_percent(g, 1, "+")
            ),
            "Worst gain": summary["worst_gain"].map(lambda gain: format_percent(gain, 1, "+")),
        }
    )
    if "oracle_uar" in summary:
        table["Settings"] = summary["selection"]
        table["Oracle UAR"] = summary["oracle_uar"].map(format_percent)
    if (summary["cells"] < summary["cells_asked"]).any():
        table["Cells"] = summary["cells"].astype(str) + " of " + summary["cells_asked"].astype(str)
    return table


def format_protocol_flags(summary: pd.DataFrame) -> pd.Series:
    """Return the letters of `LEGEND` for each row of `summary`."""
    letters = [
        " ".join(_FLAG_LETTERS[m] for m in PROTOCOL_FLAGS if line[m])
        for _, line in summary.iterrows()
    ]
    return pd.Series(letters, summary.index).replace("", "-")


def format_markdown(results: pd.DataFrame, summary: pd.DataFrame, remarks: Sequence[str]) -> str:
    """Return each protocol's ranked table and its UAR by task.

    Args:
        results: The table of `results.csv`.
        summary: The table of `summary.csv`.
        remarks: Sentences that follow the legend.
    """
    parts = [
        f"## {title}\n\n{format_markdown_table(table)}"
        for title, table in _iter_tables(results, summary)
    ]
    return "\n\n".join([*parts, _make_caption(summary, remarks)]) + "\n"


def escape_markdown(text: str) -> str:
    """Return `text` on one line, with Markdown's inline syntax escaped."""
    return " ".join(re.sub(r"([\\`*_|<>\[\]&~$])", r"\\\1", text).split())


def format_markdown_table(table: pd.DataFrame) -> str:
    """Return `table` as Markdown, with its text escaped."""

    def format_row(cells: Sequence[object]) -> str:
        return "| " + " | ".join(escape_markdown(str(cell)) for cell in cells) + " |"

    rule = "|---" * table.shape[1] + "|"
    return "\n".join([format_row(list(table)), rule, *map(format_row, table.to_numpy().tolist())])


def format_latex(results: pd.DataFrame, summary: pd.DataFrame, remarks: Sequence[str]) -> str:
    """Return each protocol's tables as LaTeX, for the booktabs and graphicx packages.

    Args:
        results: The table of `results.csv`.
        summary: The table of `summary.csv`.
        remarks: Sentences that are appended to every caption.
    """
    lines = [r"% Needs \usepackage{booktabs,graphicx}"]
    for title, table in _iter_tables(results, summary):
        styler = table.map(_escape_latex).rename(columns=_escape_latex).style.hide()
        alignment = "".join("l" if index < 3 else "r" for index in range(table.shape[1]))
        lines += [
            r"\begin{table*}\centering",
            rf"\caption{{{_escape_latex(f'{title}. {_make_caption(summary, remarks)}')}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            styler.to_latex(column_format=alignment, hrules=True).rstrip() + "}",
            r"\end{table*}",
            "",
        ]
    return "\n".join(lines)


def _escape_latex(value: object) -> str:
    """Escape text. pandas' `escape="latex"` omits `<`, `>`, `|` and `[`, and captions."""
    return str(value).translate(_LATEX_ESCAPES)


def _make_caption(summary: pd.DataFrame, remarks: Sequence[str]) -> str:
    return " ".join([LEGEND, *[_ORACLE_REMARK] * ("oracle_uar" in summary), *remarks])


def _iter_tables(
    results: pd.DataFrame, summary: pd.DataFrame
) -> Iterator[tuple[str, pd.DataFrame]]:
    for protocol, lines in summary.groupby("protocol", sort=False):
        ranking = build_ranking_table(lines)
        yield f"{protocol}: mean over tasks and seeds", ranking
        by_task = ranking[["Features", "Method", "Marks"]].copy()
        cells = results[results["protocol"] == protocol]
        has_one_source_per_target = (
            cells.groupby("target")["source"].nunique().max() == 1 and protocol != "pairs"
        )
        for (source, target), task in cells.groupby(["source", "target"], sort=False):
            means = task.groupby(["features", "method"])["uar"].mean()
            keys = zip(lines["features"], lines["method"], strict=True)
            title = str(target) if has_one_source_per_target else f"{source} to {target}"
            by_task[title] = [format_percent(means[key]) for key in keys]
        yield f"{protocol}: UAR of each task", by_task
