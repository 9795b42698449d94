"""A benchmark's cells to one ranked line for each protocol, feature set and method."""

import pandas as pd

from crossemo.evaluation.assessment import PROTOCOL_FLAGS
from crossemo.evaluation.uncertainty import SIGNIFICANCE_LEVEL

RANKING_KEYS = ["protocol", "features", "method"]
_AVERAGED_COLUMNS = [
    "uar", "accuracy", "macro_f1", "calibration_error", "share_error", "share_rank", "majority_uar",
    "gain", "fit_seconds", "oracle_uar",
]  # fmt: skip


def rank_methods(results: pd.DataFrame) -> pd.DataFrame:
    """Average over tasks and seeds, best first.

    A line that lacks a cell which another line of its protocol has is not ranked, since it may
    have missed the hard ones.

    Args:
        results: The table of `results.csv`.

    Returns:
        The table of `summary.csv`.
    """
    successful_results = results[results["status"] == "ok"]
    by_method = successful_results.groupby(RANKING_KEYS, sort=False)
    summary = by_method[[name for name in _AVERAGED_COLUMNS if name in successful_results]].mean()
    by_task = successful_results.groupby([*RANKING_KEYS, "source", "target"], sort=False)[
        "gain"
    ].mean()
    by_seed = successful_results.groupby([*RANKING_KEYS, "seed"], sort=False)["uar"].mean()
    significant = successful_results[successful_results["p_value"] < SIGNIFICANCE_LEVEL]
    summary["uar_sd_over_seeds"] = by_seed.groupby(RANKING_KEYS).std()
    summary["worst_gain"] = by_task.groupby(RANKING_KEYS).min()
    for name, cells in ("better", significant["gain"] > 0), ("worse", significant["gain"] < 0):
        counts = significant[cells].groupby(RANKING_KEYS).size()
        summary[f"cells_{name}"] = counts.reindex(summary.index, fill_value=0)
    summary["cells"] = by_method.size()
    summary["cells_asked"] = results.groupby(RANKING_KEYS).size()
    summary[["baseline", "selection"]] = by_method[["baseline", "selection"]].first()
    summary[list(PROTOCOL_FLAGS)] = by_method[list(PROTOCOL_FLAGS)].any()
    summary = summary.reset_index()
    trial_protocols = successful_results.drop_duplicates(["protocol", "source", "target", "seed"])[
        "protocol"
    ]
    complete = summary["cells"] == summary["protocol"].map(trial_protocols.value_counts())
    ranks = summary["uar"].where(complete).groupby(summary["protocol"]).rank("min", ascending=False)
    summary.insert(1, "rank", ranks.astype("Int64"))
    order = summary.assign(first=pd.factorize(summary["protocol"])[0])
    return summary.loc[order.sort_values(["first", "rank"]).index].reset_index(drop=True)
