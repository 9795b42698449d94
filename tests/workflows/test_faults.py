"""After a fault, the next run gives what an undisturbed one does."""

import errno
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import av
import pandas as pd
import pytest
from factories import make_clusters, make_speech, write_audio, write_vector_corpora

import crossemo
from crossemo import CrossemoError
from crossemo.core import limits
from crossemo.core.outputs import lock_output_directory
from crossemo.methods.memory import check_memory


def start_run(corpora, output_directory):
    options = "--source", corpora[0], "--target", corpora[1], "--features", "whisper-tiny"
    return subprocess.Popen(
        [sys.executable, "-m", "crossemo", "run", *options, "--out", output_directory],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        # A shell that starts the tests in the background makes them ignore Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals")
@pytest.mark.parametrize("signal_name", ["SIGKILL", "SIGINT"])
def test_a_stopped_run_and_then_two_that_share_the_cache(
    corpora, first_run, empty_cache, tmp_path, signal_name
):
    process = start_run(corpora, tmp_path / "a")
    while process.poll() is None and not any(empty_cache.glob("encoders/probe-*.onnx")):
        time.sleep(0.005)
    process.send_signal(getattr(signal, signal_name))
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode != 0
    assert not list(tmp_path.glob("a/[!.]*"))
    expected = pd.read_csv(first_run.report.parent / "predictions.csv")
    for name, process in [(name, start_run(corpora, tmp_path / name)) for name in "ab"]:
        messages = process.communicate()[1]
        assert process.returncode == 0, messages
        predictions = pd.read_csv(tmp_path / name / "predictions.csv")
        pd.testing.assert_frame_equal(predictions, expected, atol=1e-3)


def test_a_full_disk_leaves_the_old_outputs_together(tmp_path, cli, monkeypatch):
    (a, b), vector_file = write_vector_corpora(tmp_path, a=make_clusters(0), b=make_clusters(1))
    directory = tmp_path / "out"
    command = "run", "--features", vector_file, "--out", directory
    cli(*command, "--source", a, "--target", b)
    expected = {path.name: path.read_bytes() for path in directory.glob("[!.]*")}
    open_path = Path.open

    def open_until_full(path, *arguments, **options):
        if path.suffix == ".part" and len([*directory.glob(".*.part")]) >= 3:
            raise OSError(errno.ENOSPC, "No space left")
        return open_path(path, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", open_until_full)
        status, _, messages = cli(*command, "--source", b, "--target", a)
    assert status == 2
    assert "No space left" in messages
    assert {path.name: path.read_bytes() for path in directory.glob("[!.]*")} == expected
    assert not list(directory.glob(".*.part"))
    assert cli(*command, "--source", b, "--target", a)[0] == 0


def test_run_stops_if_its_directory_is_in_use_and_removes_stale_formats(tmp_path):
    (a, b), vector_file = write_vector_corpora(tmp_path, a=make_clusters(0), b=make_clusters(1))
    options = {"source": a, "features": vector_file, "out": tmp_path / "out"}
    with lock_output_directory(tmp_path / "out"), pytest.raises(CrossemoError, match="in use"):
        crossemo.run(b, **options)
    crossemo.run(b, formats=["jsonl"], **options)
    assert (tmp_path / "out" / "predictions.jsonl").exists()
    crossemo.run(b, **options)
    assert not (tmp_path / "out" / "predictions.jsonl").exists()


@pytest.mark.slow
def test_video_with_no_audio_is_skipped_with_that_reason(tmp_path):
    with av.open(str(tmp_path / "mute.mp4"), "w") as file:
        video = file.add_stream("mpeg4", rate=5, width=32, height=32)
        file.mux([*video.encode(av.VideoFrame(32, 32)), *video.encode(None)])
    write_audio(tmp_path / "take 1: [a].wav", make_speech())
    result = crossemo.extract_features(tmp_path, features="whisper-tiny")
    assert (len(result.X), result.skipped) == (1, {"mute.mp4": "has no audio track"})


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("MAX_TABLE_BYTES", 99, "Split it"),
        ("MAX_CORPUS_ROWS", 9, "Split it"),
        ("MAX_CLASS_COUNT", 3, "4 different labels"),
        ("get_available_memory", lambda: 1000, "needs about"),
    ],
)
def test_input_past_a_limit_is_refused(tmp_path, monkeypatch, name, value, message):
    (a, b), vector_file = write_vector_corpora(tmp_path, a=make_clusters(0), b=make_clusters(1))
    monkeypatch.setattr(limits, name, value)
    with pytest.raises(CrossemoError, match=message):
        crossemo.run(b, source=a, features=vector_file)


@pytest.mark.slow
def test_a_method_that_would_exhaust_memory_names_one_that_would_not(tmp_path, monkeypatch):
    (a, b), vector_file = write_vector_corpora(
        tmp_path, a=make_clusters(0, each=500), b=make_clusters(1, each=500)
    )
    estimates = [
        crossemo.make_method(name).estimate_memory(8000, 8000, 12) for name in ("mixture", "coral")
    ]
    monkeypatch.setattr(limits, "get_available_memory", lambda: sum(estimates) // 2)
    with pytest.raises(CrossemoError, match=r"method.*mixture.* would fit"):
        crossemo.run(b, source=a, features=vector_file, method="coral")


def test_an_exact_kernel_of_many_rows_is_refused_before_it_is_computed():
    method = crossemo.make_method("ksr").set_settings({"landmarks": 10**6})
    with pytest.raises(CrossemoError, match="needs about"):
        check_memory(method, 500_000, 500_000, 88)
