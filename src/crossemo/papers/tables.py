"""What the recipes' tables have in common."""

import pandas as pd

from crossemo.workflows.bench.job import BenchResult

MEAN_COLUMN = "Mean"


def format_task_name(source: str, target: str) -> str:
    """Format a task's column heading.

    Args:
        source: The source corpus's name.
        target: The target corpus's name.

    Returns:
        A heading such as "emodb to casia".
    """
    return f"{source} to {target}"


def pivot_by_task(
    results: pd.DataFrame, metric: str, row_names: list[str], by: str = "method"
) -> pd.DataFrame:
    """Tabulate one metric, averaged over seeds.

    Args:
        results: The rows of a benchmark's `results.csv`.
        metric: The column to average.
        row_names: The values of `by` to list, in order.
        by: The column that identifies a row of the table.

    Returns:
        A column for the mean and then for each task, with NaN where any seed failed.
    """
    cells = results.reindex(columns=[by, metric])
    cells["task"] = list(map(format_task_name, results["source"], results["target"], strict=False))
    means = cells.groupby([by, "task"])[metric].mean(skipna=False)
    grid = means.unstack().reindex(index=row_names, columns=cells["task"].unique())
    grid.insert(0, MEAN_COLUMN, grid.mean(axis=1, skipna=False))
    return grid


def index_to_column(table: pd.DataFrame, heading: str = "Method") -> pd.DataFrame:
    """Move a table's index to its first column.

    Args:
        table: The table.
        heading: The new column's name.

    Returns:
        A new table.
    """
    return table.rename_axis(index=heading, columns=None).reset_index()


def get_first_cells(result: BenchResult, method: str) -> dict[str, dict[str, str]]:
    """Get a method's results for the first seed that succeeded.

    Args:
        result: A benchmark's result.
        method: The method's name in it.

    Returns:
        A row of `result.results` by task heading.
    """
    successful_cells = result.results[
        (result.results["method"] == method) & (result.results["status"] == "ok")
    ]
    cells = successful_cells.drop_duplicates(["source", "target"]).to_dict("records")
    return {format_task_name(cell["source"], cell["target"]): cell for cell in cells}  # type: ignore[misc]


def compute_confusion_matrices(result: BenchResult, method: str) -> dict[str, pd.DataFrame]:
    """Count the confusions in each of `get_first_cells`.

    Args:
        result: A benchmark's result.
        method: The method's name in it.

    Returns:
        Counts by task heading, with a row for each true class and a column for each predicted one.
    """
    matrices = {}
    for task, cell in get_first_cells(result, method).items():
        predictions, class_names = (
            result.predictions[cell["predictions"]],
            cell["classes"].split(","),
        )
        predictions = predictions[predictions["scored"]]
        counts = pd.crosstab(predictions["emotion"], predictions["prediction"])
        matrices[task] = counts.reindex(index=class_names, columns=class_names, fill_value=0)
    return matrices
