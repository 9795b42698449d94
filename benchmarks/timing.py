"""Timing a command in a process of its own. Peak memory is read as Linux reports it."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

CROSSEMO = [sys.executable, "-m", "crossemo"]


class ResourceUsage(NamedTuple):
    seconds: float
    megabytes: float
    processor_seconds: float


def measure_command(command: list, cache: Path | None = None) -> ResourceUsage:
    """Run a command to completion, and exit with its messages if it fails.

    Args:
        command: The program and its arguments.
        cache: The directory for `CROSSEMO_CACHE`. None inherits the variable.

    Returns:
        Wall-clock seconds, peak resident memory in MiB, and CPU seconds.
    """
    environment = os.environ | ({"CROSSEMO_CACHE": str(cache)} if cache else {})
    start_time = time.perf_counter()
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        messages = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(messages)
    return ResourceUsage(
        time.perf_counter() - start_time, usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime
    )


def clear_feature_cache(cache: Path) -> None:
    """Empty the feature cache, but keep the converted encoders.

    Args:
        cache: The cache directory.
    """
    for file in cache.glob("vectors.sqlite*"):
        file.unlink()
