"""The tables that `reproduce` writes, as a page and as Markdown."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from crossemo.methods.base import Curves
from crossemo.report.exports import format_markdown_table
from crossemo.report.page import render_template


@dataclass(frozen=True, eq=False)
class Section:
    """A table of text under a title and a line on how to read it."""

    title: str
    lead: str
    table: pd.DataFrame
    #: Confusion matrices by their titles, with a row for each true class.
    confusions: dict[str, pd.DataFrame] = field(default_factory=dict)
    #: Loss curves by their titles, which only the page shows.
    curves: dict[str, Curves] = field(default_factory=dict)


def render_paper_page(
    title: str, remarks: Sequence[str], sections: Sequence[Section], record: dict[str, Any]
) -> str:
    """Return the report of a reproduction.

    Args:
        title: The heading.
        remarks: Paragraphs that precede the tables.
        sections: The tables.
        record: The content of `run.json`.
    """
    return render_template(
        "paper.html",
        title=title,
        remarks=remarks,
        sections=sections,
        record=record,
        skipped=[],
        max_rows=len(record["notes"]),
    )


def format_paper_markdown(title: str, remarks: Sequence[str], sections: Sequence[Section]) -> str:
    """Return the same remarks and tables as Markdown.

    Args:
        title: The heading.
        remarks: Paragraphs that precede the tables.
        sections: The tables.
    """
    parts = [f"# {title}", *remarks]
    for section in sections:
        parts += [f"## {section.title}", section.lead, format_markdown_table(section.table)]
        for name, counts in section.confusions.items():
            parts.append(format_markdown_table(counts.rename_axis(name).reset_index()))
    return "\n\n".join(parts) + "\n"
