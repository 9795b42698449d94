"""A real scheduler and two worker processes on the loopback interface."""

import json
import socket
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from factories import make_clusters, make_speech, write_audio, write_vector_corpora

import crossemo
from crossemo import CrossemoError
from crossemo.core import executor
from crossemo.core.progress import collect_warnings
from crossemo.extraction import extract as extraction

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    directory = tmp_path_factory.mktemp("cluster")
    file = directory / "scheduler.json"
    common_arguments = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
    ]

    def start_process(*arguments):
        command = [
            sys.executable,
            "-m",
            "dask",
            *arguments,
            *common_arguments,
            "--scheduler-file",
            file,
        ]
        return subprocess.Popen(command, cwd=directory, stderr=subprocess.DEVNULL)

    processes = [start_process("scheduler", "--port", "0")]
    processes += [start_process("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]
    try:
        with distributed.Client(scheduler_file=str(file), timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
        yield json.loads(file.read_text())["address"], processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.mark.slow
def test_cells_on_a_cluster_equal_local_ones(cluster, tmp_path):
    tables, file = write_vector_corpora(tmp_path, a=make_clusters(0), b=make_clusters(1, shift=0.5))
    local, remote = (
        crossemo.bench(tables, features=file, scheduler=address).results.drop(columns="fit_seconds")
        for address in (None, cluster[0])
    )
    pd.testing.assert_frame_equal(local, remote, atol=1e-5)


@pytest.mark.slow
def test_killing_a_worker_part_way_changes_no_feature(cluster, corpora, empty_cache, monkeypatch):
    address, workers = cluster
    results = []

    def map_and_kill_worker(*arguments, **options):
        for result in executor.map_unordered(*arguments, **options):
            results.append(result)
            if len(results) == 10:
                workers[0].kill()
            yield result

    with monkeypatch.context() as patch:
        patch.setattr(extraction, "map_unordered", map_and_kill_worker)
        remote = crossemo.extract_features(
            list(corpora), features="whisper-tiny", scheduler=address
        )
    assert len(results) > 20
    assert workers[0].wait(10) != 0 and workers[1].poll() is None
    (empty_cache / "vectors.sqlite").unlink()
    local = crossemo.extract_features(list(corpora), features="whisper-tiny")
    np.testing.assert_array_equal(remote.X, local.X)
    assert len(local.X) == 72


@pytest.mark.slow
def test_decoder_notes_from_a_worker_name_the_file(cluster, tmp_path, empty_cache):
    path = write_audio(tmp_path / "cut.wav", make_speech(seconds=4))
    path.write_bytes(path.read_bytes()[:64_000])
    with collect_warnings() as messages:
        crossemo.extract_features(path, features="cao2022", scheduler=cluster[0])
    assert any("cut.wav is cut off" in message for message in messages)


def test_no_scheduler_is_a_clear_error(monkeypatch):
    monkeypatch.setattr(executor, "CONNECT_SECONDS", 0.3)
    with socket.socket() as unused_socket, pytest.raises(CrossemoError, match="No Dask scheduler"):
        unused_socket.bind(("127.0.0.1", 0))
        list(
            executor.map_unordered(
                abs, [1], scheduler=f"tcp://127.0.0.1:{unused_socket.getsockname()[1]}"
            )
        )
