"""The time and memory of `crossemo run` on one recording of an hour, and one of ten hours.

The recordings repeat a corpus's clips, each followed by a pause of 1 to 5 s.
"""

import argparse
import tempfile
import wave
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from timing import CROSSEMO, measure_command


def write_recording(corpus: str, path: Path, hours: float) -> None:
    """Write a WAV file of at least `hours` hours from `corpus` to `path`."""
    import numpy as np

    import crossemo
    from crossemo.audio.decode import read_blocks
    from crossemo.data.recording import SAMPLE_RATE

    rng = np.random.default_rng(0)
    waveforms = [
        next(read_blocks(region)) for region in crossemo.load_corpus(corpus).list_regions()
    ]
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        while file.tell() < hours * 3600 * SAMPLE_RATE:
            waveform = np.pad(
                waveforms[rng.integers(len(waveforms))],
                (0, rng.integers(SAMPLE_RATE, 5 * SAMPLE_RATE)),
            )
            file.writeframesraw(
                (waveform * 20_000 + rng.uniform(-9, 9, len(waveform))).astype("<i2").tobytes()
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--hours", type=float, nargs="+", default=[1, 10])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        # The first is a warm-up, which converts the encoder.
        for hours in 0.01, *arguments.hours:
            # In another process, since a command's peak memory starts from that of its parent.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(
                    write_recording, arguments.corpus, directory / "long.wav", hours
                ).result()
            command = ["run", "--target", directory / "long.wav", "--out", directory / "out"]
            usage = measure_command([*CROSSEMO, *command], directory / "cache")
            if hours in arguments.hours:
                print(
                    f"{hours:g} h: {usage.processor_seconds:.0f} core-s, {usage.megabytes:.0f} MB",
                    flush=True,
                )


if __name__ == "__main__":
    main()
