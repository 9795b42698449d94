"""Extraction on one and on two Dask workers of one thread each, on the loopback interface."""

import argparse
import os
import tempfile
import time
from pathlib import Path

from distributed import Client, LocalCluster
from timing import clear_feature_cache

import crossemo


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    corpus = crossemo.load_corpus(parser.parse_args().corpus)
    seconds = {}
    with tempfile.TemporaryDirectory() as cache:
        os.environ["CROSSEMO_CACHE"] = cache
        for count in 1, 2:
            options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
            with LocalCluster(n_workers=count, **options) as cluster:
                with Client(cluster) as client:
                    client.run(warm_up)
                clear_feature_cache(Path(cache))
                start_time = time.perf_counter()
                crossemo.extract_features(corpus, scheduler=cluster.scheduler_address)
                seconds[count] = time.perf_counter() - start_time
            print(f"{count} worker(s): {seconds[count]:.1f} s for {len(corpus):,} clips")
    print(f"Two are {seconds[1] / seconds[2]:.2f} times as fast as one.")


def warm_up() -> None:
    """Import and load the encoder, as a worker that has had any task before will have."""

    import crossemo.extraction.regions  # noqa: F401
    from crossemo.features.sets import DEFAULT_FEATURES, resolve_feature_set

    resolve_feature_set(DEFAULT_FEATURES).load_extractor()


if __name__ == "__main__":
    main()
