"""Kill `crossemo run` at random moments, and check that the next run is as if undisturbed."""

import argparse
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from crossemo.audio.synthesis import Voice, apply_telephone_channel
from crossemo.core.outputs import INCOMPLETE_FILE_NAME, OutputDirectory
from crossemo.workflows.demo import synthesise_corpus

_COMPARED_FILES = "predictions.csv", "summary.csv", "metrics.json", "model.crossemo"
_TIMEOUT_SECONDS = 300


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    # Started in the background, this and its children would ignore the interruptions.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    requested_kill_count, rng = parser.parse_args().kills, random.Random(0)
    with tempfile.TemporaryDirectory() as name:
        directory, cache, out = Path(name), Path(name, "cache"), Path(name, "out")
        source = synthesise_corpus(directory, "a", [Voice(100), Voice(120)], takes=4)
        target = synthesise_corpus(
            directory, "b", [Voice(150), Voice(170)], apply_telephone_channel, takes=4
        )
        options = "--source", source, "--target", target, "--features", "whisper-tiny", "--out", out

        def start_run() -> subprocess.Popen:
            return subprocess.Popen(
                [sys.executable, "-m", "crossemo", "run", *options],
                env=os.environ | {"CROSSEMO_CACHE": str(cache)},
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                text=True,
            )

        def run_to_completion() -> list[bytes]:
            messages = (process := start_run()).communicate(timeout=_TIMEOUT_SECONDS)[1]
            assert process.returncode == 0, messages
            assert not list(directory.rglob("*.part")), "an unfinished file was left"
            assert not (out / INCOMPLETE_FILE_NAME).exists(), "the marker file was left"
            return [(out / file).read_bytes() for file in _COMPARED_FILES]

        start_time = time.perf_counter()
        expected, seconds, kill_count = run_to_completion(), time.perf_counter() - start_time, 0
        while kill_count < requested_kill_count:
            for stale in cache, out:
                shutil.rmtree(stale)
            # Up to three in a row, so that a run which is resuming gets killed too.
            for _ in range(rng.randint(1, 3)):
                process = start_run()
                process.stderr.readline()
                time.sleep(rng.uniform(0, 0.7 * seconds))
                process.send_signal(rng.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGINT]))
                messages = process.communicate(timeout=_TIMEOUT_SECONDS)[1]
                assert "Traceback" not in messages, messages
                # A kill between two renames is allowed only if it leaves the marker file.
                assert (out / INCOMPLETE_FILE_NAME).exists() or all(
                    OutputDirectory(out).is_intact(file.name) for file in out.glob("[!.]*")
                )
                kill_count += process.returncode == -signal.SIGKILL
            assert run_to_completion() == expected, "the run after a kill differs"
    print(f"Survived {kill_count} kills, and the interruptions among them.")


if __name__ == "__main__":
    main()
