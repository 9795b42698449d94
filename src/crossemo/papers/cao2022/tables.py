"""The recipe's tables, from the results of `bench`."""

from itertools import permutations

import numpy as np
import pandas as pd

from crossemo.methods.cao2022.estimators import Entropy
from crossemo.papers.cao2022 import published
from crossemo.papers.cao2022.published import PROPOSED
from crossemo.papers.tables import (
    MEAN_COLUMN,
    compute_confusion_matrices,
    format_task_name,
    index_to_column,
    pivot_by_task,
)
from crossemo.report.page import format_percent
from crossemo.report.paper import Section
from crossemo.workflows.bench.job import BenchResult

_METRICS = {
    "accuracy": ("Weighted accuracy", "The share of clips that are right, as in Table 3."),
    "uar": ("Unweighted accuracy", "The mean of the emotions' recalls (UAR), as in Table 4."),
}
_MAIN_MEAN = "Mean of the six main tasks"


def build_accuracy_sections(
    results: pd.DataFrame, methods: list[str], layouts: dict[str, str] | None
) -> list[Section]:
    """Tabulate weighted and unweighted accuracy by task.

    Args:
        results: The main benchmark's `results`.
        methods: The methods' names, in order.
        layouts: Each corpus's layout by name, or None to omit the published figures.

    Returns:
        A section for each accuracy.
    """
    pairs = results[["source", "target"]].drop_duplicates().to_numpy().tolist()
    layout_pairs = (
        {format_task_name(s, t): (layouts[s], layouts[t]) for s, t in pairs} if layouts else {}
    )
    main_tasks = [
        task
        for task, layout_pair in layout_pairs.items()
        if layout_pair in permutations(published.MAIN, 2)
    ]
    sections = []
    for metric, (title, caption) in _METRICS.items():
        grid = pivot_by_task(results, metric, methods)
        published_scores = published.ACCURACY if metric == "accuracy" else {}
        figures = {
            task: published_scores[layout_pair]
            for task, layout_pair in layout_pairs.items()
            if layout_pair in published_scores
        }
        if len({layout_pairs[task] for task in main_tasks}) == 6:
            grid.insert(0, _MAIN_MEAN, grid[main_tasks].mean(axis=1, skipna=False))
            figures[_MAIN_MEAN] = published.MEANS[metric]
        if figures:
            grid.loc[f"{PROPOSED}, published"] = pd.Series(figures)
        sections.append(Section(title, caption, index_to_column(grid.map(format_percent))))
    return sections


def build_confusion_section(main_result: BenchResult) -> Section:
    """Tabulate the proposed method's recalls.

    Args:
        main_result: The main benchmark's result.

    Returns:
        The section, with a confusion matrix for each task.
    """
    matrices = compute_confusion_matrices(main_result, PROPOSED)
    recalls = {task: np.diag(counts) / counts.sum(axis=1) for task, counts in matrices.items()}
    caption = f"Recall of {PROPOSED}, then counts with a row for each true emotion, as in Figure 4."
    return Section(
        "Confusions",
        caption,
        index_to_column(pd.DataFrame(recalls).T.map(format_percent), "Task"),
        matrices,
    )


def build_ablation_section(results: pd.DataFrame, methods: list[str]) -> Section:
    """Tabulate the weighted accuracy of each half of the method, and of its variants.

    Args:
        results: The main benchmark's `results`.
        methods: The variants' names, in order.

    Returns:
        The section.
    """
    caption = (
        "Weighted accuracy of each half alone, as in Figure 5, and of other readings of the text."
    )
    grid = pivot_by_task(results, "accuracy", methods)
    grid.insert(0, "Mean UAR", pivot_by_task(results, "uar", methods)[MEAN_COLUMN])
    return Section("Ablation", caption, index_to_column(grid.map(format_percent)))


def build_network_sections(results: pd.DataFrame, methods: list[str]) -> list[Section]:
    """Tabulate both accuracies of the networks and of the proposed method.

    Args:
        results: Their `results` on the same tasks.
        methods: Their names, in order.

    Returns:
        A section for each accuracy.
    """
    caption = "CNN and ADDoG (Gideon et al. 2021) learn from logmel frames, on the same clips."
    return [
        Section(
            f"{title} of the networks",
            caption,
            index_to_column(pivot_by_task(results, metric, methods).map(format_percent)),
        )
        for metric, (title, _) in _METRICS.items()
    ]


def build_convergence_section(results: pd.DataFrame, methods: list[str]) -> Section:
    """Tabulate the number of gradient descent iterations.

    Args:
        results: The main benchmark's `results`.
        methods: The iterative methods' names, in order.

    Returns:
        The section.
    """
    caption = (
        f"Steps of descent, which is cut off at {Entropy.rounds}. The paper reports a mean of at "
        f"most {published.MAX_MEAN_ITERATIONS}."
    )
    grid = pivot_by_task(results, "iterations", methods)
    return Section(
        "Iterations",
        caption,
        index_to_column(grid.map(lambda count: "-" if count != count else f"{count:.0f}")),
    )


def build_sweep_section(results: pd.DataFrame, symbol: str, points: list[str]) -> Section:
    """Tabulate the weighted accuracy at each value of one setting, and its variance over tasks.

    Args:
        results: The sweep benchmark's `results`.
        symbol: The setting's symbol in the paper.
        points: The swept configurations' names, in order.

    Returns:
        The section.
    """
    grid = pivot_by_task(results, "accuracy", points)
    table = grid.map(format_percent)
    table.insert(
        1, "Variance", (100 * grid.drop(columns=MEAN_COLUMN).var(axis=1)).map(format_percent)
    )
    caption = (
        "Weighted accuracy, and its variance over the tasks in squared points. These are scores "
        "on the target, so a value that is picked from them is an oracle's."
    )
    return Section(f"Sweep of {symbol}", caption, index_to_column(table, "Setting"))
