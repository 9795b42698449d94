"""Fitting `mixture` to 10,000 clips, against encoding 500 of them."""

import argparse
import os
import tempfile
import time

import numpy as np

import crossemo
from crossemo.corpora.corpus import SOURCE_COLUMN
from crossemo.features.sets import DEFAULT_FEATURES, resolve_feature_set


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source")
    parser.add_argument("target")
    arguments = parser.parse_args()
    source, target = (
        crossemo.extract_features(corpus) for corpus in (arguments.source, arguments.target)
    )
    rng = np.random.default_rng(0)
    rows = np.arange(10_000) % len(target.X)
    X = target.X[rows] + 0.3 * target.X.std(axis=0) * rng.normal(
        size=(len(rows), target.X.shape[1])
    )
    # Each round of copies has speakers of its own.
    speakers = np.char.add(
        target.clips["speaker"].to_numpy(str)[rows],
        (np.arange(10_000) // len(target.X)).astype(str),
    )

    start_time = time.perf_counter()
    crossemo.make_method("mixture").fit(
        source.X,
        source.clips["emotion"],
        speakers=source.clips["speaker"],
        target=crossemo.Target(X.astype(np.float32), speakers),
    )
    print(f"Fitting {len(source.X):,} and 10,000 clips: {time.perf_counter() - start_time:.1f} s")

    files = crossemo.load_corpus(arguments.target).table[SOURCE_COLUMN].head(500).tolist()
    resolve_feature_set(DEFAULT_FEATURES).load_extractor()
    with tempfile.TemporaryDirectory() as cache:
        os.environ["CROSSEMO_CACHE"] = cache
        start_time = time.perf_counter()
        crossemo.extract_features(files)
        print(f"Encoding {len(files)} clips: {time.perf_counter() - start_time:.1f} s")


if __name__ == "__main__":
    main()
