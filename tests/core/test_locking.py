import subprocess
import sys

import pytest

from crossemo.core.errors import CrossemoError
from crossemo.core.locking import lock_directory

HOLD_LOCK = """
import pathlib, sys
from crossemo.core.locking import lock_directory
with lock_directory(pathlib.Path(sys.argv[1])):
    print(flush=True)
    sys.stdin.read()
"""


def test_a_second_job_stops_at_once_and_leaves_the_lock_held(tmp_path):
    with lock_directory(tmp_path / "out"):
        for _ in range(2):
            with pytest.raises(CrossemoError, match="in use"), lock_directory(tmp_path / "out"):
                pass


def test_a_job_that_writes_nothing_leaves_no_directory(tmp_path):
    with pytest.raises(KeyError), lock_directory(tmp_path / "a" / "b"):
        raise KeyError
    assert not list(tmp_path.iterdir())


def test_the_lock_of_a_killed_process_is_released(tmp_path):
    command = [sys.executable, "-c", HOLD_LOCK, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        with pytest.raises(CrossemoError, match="in use"), lock_directory(tmp_path):
            pass
        process.kill()
    with lock_directory(tmp_path):
        pass
    assert not list(tmp_path.iterdir())
