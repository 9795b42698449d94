"""The speed and the accuracy of each size of Whisper, on some labelled corpora."""

import argparse
import logging
import os
import tempfile
from pathlib import Path

from benchmark_data import compute_duration, list_files
from timing import CROSSEMO, clear_feature_cache, measure_command

import crossemo
from crossemo.features.whisper.checkpoints import CHECKPOINTS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+")
    corpora = parser.parse_args().corpora
    logging.disable()
    paths = [file for corpus in corpora for file in list_files(crossemo.load_corpus(corpus))]
    audio_seconds = compute_duration(paths)
    print(
        "| Features | Audio, s a second | Memory, MB | `none` | `pairs` | `pooled` | Worst gain |"
    )
    print("|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as directory:
        cache = Path(directory, "cache")
        os.environ["CROSSEMO_CACHE"] = str(cache)
        for name in sorted(CHECKPOINTS, key=lambda name: CHECKPOINTS[name].layers):
            command = [*CROSSEMO, "features", "--features", name, "--out", Path(directory, "x.npz")]
            measure_command([*command, paths[0]], cache)
            clear_feature_cache(cache)
            usage = measure_command([*command, *corpora], cache)
            summary = crossemo.bench(corpora, features=name, protocols=["pairs", "pooled"]).summary
            summary = 100 * summary.set_index(["method", "protocol"])[["uar", "worst_gain"]]
            scores = [
                summary["uar"]["none", "pooled"],
                *summary["uar"]["mixture"][["pairs", "pooled"]],
            ]
            print(
                f"| `{name}` | {audio_seconds / usage.seconds:.0f} | {usage.megabytes:.0f} | "
                + " | ".join(f"{score:.1f}" for score in scores)
                + f" | {summary['worst_gain']['mixture'].min():+.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
