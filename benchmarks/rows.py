"""`crossemo run` on tables of 20,000 and 200,000 rows whose vectors are in the cache.

The cache is filled with a real corpus's vectors plus noise, filed as segments of stand-in
recordings, with a speaker for every hundred rows. Only the time and the memory mean anything.
"""

import argparse
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from timing import CROSSEMO, measure_command

_SEGMENTS_PER_RECORDING = 100


def populate_cache(corpus: str, directory: Path, sizes: list[int]) -> None:
    """Write placeholder recordings, cached vectors and a table of each size to `directory`."""
    import numpy as np
    import pandas as pd

    import crossemo
    from crossemo.core.files import compute_file_digest
    from crossemo.data.recording import Recording, Region
    from crossemo.extraction.cache import open_cache
    from crossemo.extraction.keys import compute_environment_key, make_region_key
    from crossemo.extraction.records import make_record_dtype
    from crossemo.features.sets import DEFAULT_FEATURES, resolve_feature_set

    real = crossemo.extract_features(corpus)
    labels, noise_scale = real.clips["emotion"].to_numpy(), 0.3 * real.X.std(axis=0)
    os.environ["CROSSEMO_CACHE"] = str(directory / "cache")
    rng, rows = np.random.default_rng(0), []
    environment_key = compute_environment_key(resolve_feature_set(DEFAULT_FEATURES))
    dtype = make_record_dtype(real.X.shape[1])
    with open_cache() as cache:
        for recording_index in range(max(sizes) // _SEGMENTS_PER_RECORDING):
            file = directory / f"{recording_index}.wav"
            file.write_text(file.name)
            recording = Recording(str(file), compute_file_digest(file))
            indices = rng.integers(len(labels), size=_SEGMENTS_PER_RECORDING)
            X = real.X[indices] + noise_scale * rng.normal(
                size=(_SEGMENTS_PER_RECORDING, len(noise_scale))
            )
            for segment_index, (vector, label) in enumerate(zip(X, labels[indices], strict=True)):
                region = Region(str(file), 3.0 * segment_index, 3.0 * segment_index + 2.5)
                record = np.zeros(1, dtype)
                record["start"], record["end"] = region.start, region.end
                record["has_speech"], record["waveform_digest"] = True, len(rows)
                record["vector"] = vector
                cache.put(make_region_key(environment_key, recording, region), record)
                rows.append((file.name, region.start, region.end, recording_index, label))
    table = pd.DataFrame(rows, columns=["path", "start", "end", "speaker", "emotion"])
    for size in sizes:
        table.head(size).to_csv(directory / f"{size}.csv", index=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    sizes, seconds = [20_000, 200_000], []
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        # In another process, since a command's peak memory starts from that of its parent.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(populate_cache, parser.parse_args().corpus, directory, sizes).result()
        for size in sizes:
            command = [
                "run",
                "--target",
                directory / f"{size}.csv",
                "--out",
                directory / f"out{size}",
            ]
            usage = measure_command([*CROSSEMO, *command], directory / "cache")
            seconds.append(usage.seconds)
            print(f"{size:,} rows: {usage.seconds:.1f} s, {usage.megabytes:,.0f} MB")
    print(f"Ten times the rows take {seconds[1] / seconds[0]:.1f} times as long.")


if __name__ == "__main__":
    main()
