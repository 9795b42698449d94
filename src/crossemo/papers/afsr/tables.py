"""The recipe's tables, from the results of `bench`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from crossemo.papers.afsr import published
from crossemo.papers.afsr.published import PROPOSED
from crossemo.papers.tables import (
    MEAN_COLUMN,
    compute_confusion_matrices,
    format_task_name,
    get_first_cells,
    index_to_column,
    pivot_by_task,
)
from crossemo.report.page import format_percent
from crossemo.report.paper import Section
from crossemo.workflows.bench.job import BenchResult

_ORACLE_CAVEAT = (
    "These are scores on the target, so whatever is picked from them is an oracle's choice."
)


@dataclass(frozen=True)
class SectionBuilder:
    """Builds the report's sections.

    `layouts` has each corpus's layout if the results are comparable with the paper's, and is empty
    otherwise.
    """

    layouts: dict[str, str]

    def build_methods(self, results: pd.DataFrame, methods: list[str]) -> Section:
        """Tabulate each method's UAR.

        Args:
            results: The main benchmark's `results`.
            methods: The methods' names, in order.

        Returns:
            The section, with the standard deviation between seeds if there are several.
        """
        table = self._add_published(pivot_by_task(results, "uar", methods), published.BY_METHOD)
        means = results.groupby(["method", "seed"])["uar"].mean(skipna=False).groupby("method")
        if (seed_count := results["seed"].nunique()) > 1:
            table.insert(1, "Deviation", means.std().map(format_percent))
        caption = (
            f"UAR as in Table 6, as the mean of {seed_count} seeds, and the deviation between them."
        )
        return Section(
            "Methods",
            self._format_caption(caption if seed_count > 1 else "UAR as in Table 6."),
            index_to_column(table),
        )

    def build_confusions(self, main_result: BenchResult) -> Section:
        """Tabulate the proposed method's macro scores.

        Args:
            main_result: The main benchmark's result.

        Returns:
            The section, with confusion matrices and loss curves.
        """
        cells = get_first_cells(main_result, PROPOSED)
        grid = pd.DataFrame(cells, index=list(published.BY_MEASURE)).astype(float)
        grid.insert(0, MEAN_COLUMN, grid.mean(axis=1))
        table = self._add_published(grid, published.BY_MEASURE).rename(
            {"macro_precision": "Precision", "macro_recall": "Recall", "macro_f1": "F1"}
        )
        caption = (
            f"Macro averages of {PROPOSED} with the first seed, as in Table 7, and then counts "
            "with a row for each true emotion, as in Figure 5."
        )
        curves = {task: main_result.curves[cell["predictions"]] for task, cell in cells.items()}
        matrices = compute_confusion_matrices(main_result, PROPOSED)
        return Section(
            "Confusions",
            self._format_caption(caption),
            index_to_column(table, "Score"),
            matrices,
            curves,
        )

    def build_ablation(self, results: pd.DataFrame, variants: list[str]) -> Section:
        """Tabulate the UAR of the proposed method's variants.

        Args:
            results: The `results` of the variants and of the proposed method.
            variants: The variants' names, in order.

        Returns:
            The section.
        """
        caption = "UAR with one seed. The first two variants are those of Figure 3."
        return Section("Ablation", caption, _build_variant_table(results, variants, "Variant"))

    def build_sweeps(
        self, results: pd.DataFrame, points: list[str], default_weights: dict[str, float]
    ) -> Section:
        """Tabulate the UAR at each weight of each loss.

        Args:
            results: The `results` of the sweeps and of the proposed method.
            points: The swept configurations' names, in order.
            default_weights: Each swept weight's default.

        Returns:
            The section.
        """
        weights = ", ".join(f"{name} = {value:g}" for name, value in default_weights.items())
        caption = (
            f"UAR with one seed, as in Figure 4. {PROPOSED} itself has {weights}. A dash marks a "
            f"fit that failed, as by diverging. {_ORACLE_CAVEAT}"
        )
        return Section(
            "Weights of the losses", caption, _build_variant_table(results, points, "Weight")
        )

    def build_feature_sets(self, results: pd.DataFrame) -> Section:
        """Tabulate the proposed method's UAR on each feature set.

        Args:
            results: Its `results` on all feature sets.

        Returns:
            The section.
        """
        grid = pivot_by_task(results, "uar", list(published.BY_FEATURES), by="features")
        caption = self._format_caption(
            f"UAR of {PROPOSED} with one seed, as in Table 5. {_ORACLE_CAVEAT}"
        )
        table = self._add_published(grid, published.BY_FEATURES)
        return Section("Feature sets", caption, index_to_column(table, "Features"))

    def format_margins(self, results: pd.DataFrame) -> list[str]:
        """Compare the proposed method's mean UAR with that of two baselines.

        Args:
            results: The main benchmark's `results`.

        Returns:
            Remarks for the report.
        """
        proposed, svm, standardised = pivot_by_task(
            results, "uar", [PROPOSED, "svm", "standardise"]
        )[MEAN_COLUMN]
        published_margin = np.mean(published.BY_METHOD[PROPOSED]) - np.mean(
            published.BY_METHOD["svm"]
        )
        return [
            f"In points of mean UAR, {PROPOSED} is {format_percent(proposed - svm, sign='+')} "
            f"against a plain SVM and {format_percent(proposed - standardised, sign='+')} against "
            f"standardise. In the paper it is {published_margin:+.1f} against the SVM.",
            *[published.DISCREPANCY] * bool(self.layouts),
        ]

    def _add_published(
        self, grid: pd.DataFrame, figures: Mapping[str, Sequence[float]]
    ) -> pd.DataFrame:
        """Return a grid as text, with the published figure in brackets wherever there is one."""
        task_indices = {
            format_task_name(source, target): published.TASKS.index(layout_pair)
            for source in self.layouts
            for target in self.layouts
            if (layout_pair := (self.layouts[source], self.layouts[target])) in published.TASKS
        }
        table = grid.map(format_percent)
        tasks = [task for task in grid.columns if task in task_indices]
        for row in figures if tasks else ():
            published_row = {task: figures[row][task_indices[task]] for task in tasks}
            if len(tasks) == len(grid.columns) - 1:
                published_row[MEAN_COLUMN] = sum(published_row.values()) / len(tasks)
            for task, figure in published_row.items():
                table.at[row, task] = f"{table[task][row]} ({figure:.1f})"
        return table

    def _format_caption(self, text: str) -> str:
        return f"{text} The published figure is in brackets." if self.layouts else text


def _build_variant_table(results: pd.DataFrame, variants: list[str], heading: str) -> pd.DataFrame:
    rows = [PROPOSED, *variants]
    table = pivot_by_task(results, "uar", rows).map(format_percent)
    code_spread = pivot_by_task(results, "code_spread", rows)[MEAN_COLUMN]
    table["Spread of codes"] = code_spread.map(
        lambda value: "-" if value != value else f"{value:.2g}"
    )
    return index_to_column(table, heading)
