"""UAR as target labels are added, scored on speakers who gave none.

Each corpus is the target of the others. Its speakers are halved: one half may be labelled and the
other is scored, both ways round and for several seeds.
"""

import argparse

import numpy as np
import pandas as pd

import crossemo
from crossemo import Labelled, Target
from crossemo.methods.mixture import Mixture, select_informative_rows

LABEL_COUNTS = 12, 30, 60, 120


def compute_learning_curve(method: Mixture, X, y, speakers, pool_mask, seed: int) -> list[dict]:
    """Return the UAR of the rows outside `pool_mask`, for each count and way of choosing."""

    def compute_uar() -> float:
        is_correct = method.predict(X[~pool_mask], speakers[~pool_mask]) == y[~pool_mask]
        return 100 * pd.Series(is_correct).groupby(y[~pool_mask]).mean().mean()

    pool = np.flatnonzero(pool_mask)
    method.adapt(Target(X, speakers))
    selections = {
        "suggested": {
            n: pool[select_informative_rows(method, Target(X[pool], speakers[pool]), n, seed)]
            for n in LABEL_COUNTS
        },
        "random": {n: np.random.default_rng(seed).permutation(pool)[:n] for n in LABEL_COUNTS},
    }
    points = [{"strategy": strategy, "labels": 0, "uar": compute_uar()} for strategy in selections]
    for strategy, draws in selections.items():
        for count, rows in draws.items():
            unlabelled_rows = np.setdiff1d(np.arange(len(X)), rows)
            method.adapt(
                Target(X[unlabelled_rows], speakers[unlabelled_rows]),
                Labelled(X[rows], y[rows], speakers[rows]),
            )
            points.append({"strategy": strategy, "labels": count, "uar": compute_uar()})
    return points


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    feature_results = [crossemo.extract_features(corpus) for corpus in arguments.corpora]
    shared = set.intersection(*(set(result.clips["emotion"]) for result in feature_results))
    table = pd.concat([result.clips.assign(part=n) for n, result in enumerate(feature_results)])
    keep_mask = table["emotion"].isin(shared).to_numpy()
    X, table = np.vstack([result.X for result in feature_results])[keep_mask], table[keep_mask]
    y, part = table["emotion"].to_numpy(str), table["part"].to_numpy()
    speakers = (table["part"].astype(str) + "/" + table["speaker"]).to_numpy(str)

    points = []
    for target in range(len(feature_results)):
        target_mask = part == target
        method = Mixture().fit(
            X[~target_mask],
            y[~target_mask],
            speakers=speakers[~target_mask],
            corpora=part[~target_mask],
        )
        for seed in range(arguments.repeats):
            half = np.random.default_rng(seed).permutation(np.unique(speakers[target_mask]))[::2]
            for invert in False, True:
                pool_mask = np.isin(speakers[target_mask], half, invert=invert)
                points += compute_learning_curve(
                    method, X[target_mask], y[target_mask], speakers[target_mask], pool_mask, seed
                )
    print(pd.DataFrame(points).pivot_table("uar", "strategy", "labels").round(1))


if __name__ == "__main__":
    main()
