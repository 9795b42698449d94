"""CPU time of everything before the encoder, for each audio recipe.

It covers decoding, speech detection, normalisation, the log-mel spectrogram and the digest.
"""

import argparse
import time

from threadpoolctl import threadpool_limits

import crossemo
from crossemo.audio.decode import read_blocks
from crossemo.core.files import compute_digest
from crossemo.data.recording import SAMPLE_RATE, Region
from crossemo.features.whisper.mel import compute_log_mel
from crossemo.segmentation.segmenter import iter_segments

_REPEAT_COUNT = 3


def measure_cpu_seconds(regions: list[Region], recipe: int) -> float:
    """Return the CPU time of one pass over `regions`."""
    start_time = time.process_time()
    for region in regions:
        for segment in iter_segments(region, recipe=recipe):
            if segment.waveform is not None:
                compute_log_mel(segment.waveform, 80)
                compute_digest(segment.waveform.tobytes())
    return time.process_time() - start_time


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+")
    parser.add_argument("--rows", type=int, default=150, help="the approximate sample size")
    arguments = parser.parse_args()
    threadpool_limits(1)
    for corpus in arguments.corpora:
        regions = crossemo.load_corpus(corpus).list_regions()
        regions = regions[:: max(len(regions) // arguments.rows, 1)]
        seconds = sum(len(block) for each in regions for block in read_blocks(each)) / SAMPLE_RATE
        for recipe in 1, 2:
            cpu_seconds = min(measure_cpu_seconds(regions, recipe) for _ in range(_REPEAT_COUNT))
            print(f"{corpus}, recipe {recipe}: {1000 * cpu_seconds / seconds:.2f} ms per second")


if __name__ == "__main__":
    main()
