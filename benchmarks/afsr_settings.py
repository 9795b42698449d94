"""AFSR's widths and alignment, judged inside each corpus on a quarter of its speakers."""

import argparse

import numpy as np
import pandas as pd
from sklearn.metrics import balanced_accuracy_score

import crossemo
from crossemo.core.executor import map_unordered
from crossemo.methods.cross_validation import iter_holdout_masks

SETTINGS = [
    {},
    {"alignment": 0.1},
    {"alignment": 1},
    {"alignment": 0.1, "pairing": "means"},
    {"alignment": 1, "pairing": "means"},
    {"widths": "256,128,64"},
    {"widths": "1024,512,256"},
]


def score_settings(task: tuple) -> dict:
    """Return the held-out UAR, in percent, of a corpus name, its features and AFSR's settings."""
    name, features, settings = task
    X, y, speakers = features.X, *features.clips[["emotion", "speaker"]].to_numpy(str).T
    holdout_mask = next(iter_holdout_masks(np.unique(y, return_inverse=True)[1], X, speakers))
    method = crossemo.make_method("afsr").set_settings(settings)
    method.fit(X[~holdout_mask], y[~holdout_mask], target=crossemo.Target(X[holdout_mask]))
    uar = 100 * balanced_accuracy_score(y[holdout_mask], method.predict(X[holdout_mask]))
    return {"corpus": name, "settings": str(settings), "UAR": uar, **method.get_diagnostics()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+")
    corpora = map(crossemo.load_corpus, parser.parse_args().corpora)
    features_by_name = {
        corpus.name: crossemo.extract_features(corpus, features="is10") for corpus in corpora
    }
    tasks = [(*corpus, settings) for settings in SETTINGS for corpus in features_by_name.items()]
    scores = pd.DataFrame([row for _, row in map_unordered(score_settings, tasks)])
    print(scores.groupby("settings")[["UAR", "code_spread"]].mean().round(2))


if __name__ == "__main__":
    main()
