"""`mixture` against `none` on every protocol that could show harm, as a Markdown table."""

import argparse
from pathlib import Path

import pandas as pd

import crossemo

#: Each protocol, and the score that judges it.
METRICS = {
    "pairs": ["uar"],
    "pooled": ["uar", "calibration_error"],
    "mostly-neutral": ["macro_f1", "accuracy", "calibration_error"],
    "two-moods": ["uar"],
    "mood-shares": ["accuracy", "share_error", "share_rank"],
    **dict.fromkeys(["clips-1", "clips-5", "clips-20"], ("accuracy",)),
    **dict.fromkeys(["one-speaker", "one-emotion", "missing-classes"], ("accuracy",)),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()

    def run_benchmark(name: str, **options) -> pd.DataFrame:
        result = crossemo.bench(
            arguments.corpora, repeats=arguments.repeats, out=arguments.out / name, **options
        )
        return result.results

    results = run_benchmark("ids", protocols=list(METRICS))
    results_without_ids = run_benchmark(
        "no-ids", protocols=["pooled", "mostly-neutral", "two-moods"], speaker_ids=False
    )
    print("| Protocol | Score | `none` | `mixture` | Without speaker ids | Worst task's change |")
    print("|---|---|---|---|---|---|")
    for protocol, metrics in METRICS.items():
        for metric in metrics:
            tasks, tasks_without_ids = (
                table[table["protocol"] == protocol].pivot_table(
                    metric, ["source", "target"], "method"
                )
                * 100
                for table in (results, results_without_ids)
            )
            change = tasks["mixture"] - tasks["none"]
            worst = change.max() if metric.endswith("error") else change.min()
            no_ids = f"{tasks_without_ids['mixture'].mean():.1f}" if len(tasks_without_ids) else ""
            means = " | ".join(f"{tasks[method].mean():.1f}" for method in ("none", "mixture"))
            print(f"| {protocol} | {metric} | {means} | {no_ids} | {worst:+.1f} |")


if __name__ == "__main__":
    main()
