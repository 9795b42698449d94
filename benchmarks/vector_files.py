"""`crossemo run` on 20,000 vectors: `.npz` against CSV, and 200 against 10,000 speakers.

The vectors are random, so only the processor time and the peak memory mean anything.
"""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from timing import CROSSEMO, measure_command

_ROW_COUNT = 20_000
_SOURCE_ROW_COUNT = 2_000
_CLASSES = "anger", "happiness", "neutral", "sadness"
_FEW_SPEAKERS, _MANY_SPEAKERS = 200, 10_000


def write_inputs(directory: Path, feature_count: int) -> None:
    """Write a source table, a target table for each speaker count, and their vectors twice."""
    import numpy as np
    import pandas as pd

    rng = np.random.default_rng(0)
    row_count = _SOURCE_ROW_COUNT + _ROW_COUNT
    class_indices = rng.integers(len(_CLASSES), size=row_count)
    means = 0.1 * rng.normal(size=(len(_CLASSES), feature_count))
    X = (means[class_indices] + rng.normal(size=(row_count, feature_count))).astype(np.float32)
    paths = [f"{index}.wav" for index in range(row_count)]
    np.savez(directory / "vectors.npz", path=paths, X=X)
    pd.DataFrame(X, pd.Index(paths, name="path")).add_prefix("x").to_csv(directory / "vectors.csv")

    table = pd.DataFrame({"path": paths, "emotion": np.array(_CLASSES)[class_indices]})
    source, target = table[:_SOURCE_ROW_COUNT], table[_SOURCE_ROW_COUNT:]
    source.assign(speaker=[f"s{index % 20}" for index in source.index]).to_csv(
        directory / "source.csv", index=False
    )
    for speaker_count in _FEW_SPEAKERS, _MANY_SPEAKERS:
        speakers = [f"t{index % speaker_count}" for index in target.index]
        target.assign(speaker=speakers).to_csv(directory / f"{speaker_count}.csv", index=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--feature-count", type=int, default=768)
    feature_count = parser.parse_args().feature_count
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        # In another process, since a command's peak memory starts from that of its parent.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_inputs, directory, feature_count).result()
        for suffix, speaker_count in [
            ("npz", _FEW_SPEAKERS),
            ("csv", _FEW_SPEAKERS),
            ("npz", _MANY_SPEAKERS),
        ]:
            command = [
                *CROSSEMO, "run",
                "--source", directory / "source.csv",
                "--target", directory / f"{speaker_count}.csv",
                "--features", directory / f"vectors.{suffix}",
                "--out", directory / f"out-{suffix}-{speaker_count}",
            ]  # fmt: skip
            usage = measure_command(command, directory / "cache")
            print(
                f".{suffix}, {speaker_count:,} speakers: {usage.processor_seconds:.1f} s of "
                f"processor time, {usage.megabytes:,.0f} MB"
            )


if __name__ == "__main__":
    main()
