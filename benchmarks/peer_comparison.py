"""Whole commands against their peers, each in a process of its own, one after the other."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from benchmark_data import BenchmarkData, compute_duration, list_files, read_waveform
from timing import CROSSEMO, measure_command

import crossemo
from crossemo.core.executor import get_cpu_count
from crossemo.data.recording import SAMPLE_RATE

SHARED_EMOTIONS = ["anger", "disgust", "fear", "happiness", "neutral", "sadness"]
PEERS_SCRIPT = Path(__file__).with_name("peers.py")
OPENSMILE_SCRIPT = """
import sys, opensmile
smile = opensmile.Smile(opensmile.FeatureSet.eGeMAPSv02, opensmile.FeatureLevel.Functionals)
print(smile.process_file(sys.argv[1]).to_csv())
"""
DOWNLOAD_SCRIPT = """
from transformers import AutoFeatureExtractor, WhisperModel
for name in "openai/whisper-base", "openai/whisper-small":
    WhisperModel.from_pretrained(name), AutoFeatureExtractor.from_pretrained(name)
"""
NKULULEKO_CONFIG = """
[EXP]
root = {root}
name = comparison
[DATA]
databases = ['train', 'test']
train = {train}
train.type = csv
train.absolute_path = True
train.split_strategy = train
test = {test}
test.type = csv
test.absolute_path = True
test.split_strategy = test
target = emotion
labels = {labels}
[FEATS]
type = ['{features}']
scale = standard
[MODEL]
type = svm
n_jobs = {cores}
"""
#: A job, its peer, and the seconds of each.
type Comparison = tuple[str, str, float, float]


def print_comparisons(data: BenchmarkData, python: str) -> None:
    """Print every comparison. `python` is the interpreter of the peers' environment."""
    data.get_empty_cache()
    measure_command([python, "-c", DOWNLOAD_SCRIPT])  # So that no download is timed.
    print("\n| Job | Peer | crossemo, s | Peer, s | Times as fast |\n|---|---|---|---|---|")
    for compare in compare_start_up, compare_streaming, compare_extraction, compare_run:
        for job, peer, crossemo_seconds, peer_seconds in compare(data, python):
            print(
                f"| {job} | {peer} | {crossemo_seconds:.3g} | {peer_seconds:.3g} | "
                f"{peer_seconds / crossemo_seconds:.2f} |",
                flush=True,
            )


def compare_extraction(data: BenchmarkData, python: str) -> Iterator[Comparison]:
    """Compare `features` with openSMILE and transformers."""
    out = ["--out", data.directory / "vectors.npz"]
    tables = {
        "EmoDB": data.write_table("emodb", data.emodb.table),
        "RAVDESS": data.write_table("ravdess", data.ravdess.table),
        "CREMA-D": data.write_short_table(1500),
        "an hour in four recordings": data.long_table,
    }
    for name, table in tables.items():
        crossemo_seconds = measure_command(
            [*CROSSEMO, "features", table, *out], data.get_empty_cache()
        ).seconds
        peer_seconds = measure_command(
            [python, PEERS_SCRIPT, "opensmile", str(get_cpu_count()), *list_files(table)]
        ).seconds
        job = f"`features`: {name}, {compute_duration(list_files(table)) / 60:.0f} minutes"
        yield job, "openSMILE eGeMAPS, a process a core", crossemo_seconds, peer_seconds
    sample = list_files(tables["CREMA-D"])[:20]
    crossemo_seconds = measure_command(
        [*CROSSEMO, "features", *sample, *out], data.get_empty_cache()
    ).seconds
    yield (
        "`features`: 20 clips",
        "transformers, once loaded",
        crossemo_seconds,
        measure_peer(python, "transformers", sample),
    )


def compare_run(data: BenchmarkData, python: str) -> Iterator[Comparison]:
    """Compare `run` with nkululeko."""

    def measure_run(source: Path, target: Path, cache: Path) -> float:
        out = ["--out", data.directory / "run"]
        return measure_command(
            [*CROSSEMO, "run", "--source", source, "--target", target, *out], cache
        ).seconds

    def measure_nkululeko(source: Path, target: Path, features: str) -> float:
        root, config = data.directory / "nkululeko", data.directory / "comparison.ini"
        shutil.rmtree(root, ignore_errors=True)
        values = {"train": source, "test": target, "labels": SHARED_EMOTIONS, "features": features}
        config.write_text(
            NKULULEKO_CONFIG.format(root=root, cores=get_cpu_count(), **values), "utf-8"
        )
        return measure_command([python, "-m", "nkululeko.nkululeko", "--config", config]).seconds

    corpora = {"emovo": data.emovo.table, "emodb": data.emodb.table}
    rows = {name: table[table["emotion"].isin(SHARED_EMOTIONS)] for name, table in corpora.items()}
    full_tables = [data.write_table(f"six-{name}", table) for name, table in rows.items()]
    job, cold_seconds = (
        f"`measure_run`: EMOVO to EmoDB, {sum(map(len, rows.values()))} clips",
        measure_run(*full_tables, data.get_empty_cache()),
    )
    cached_seconds = measure_run(*full_tables, data.cache)
    yield job, "nkululeko, openSMILE and SVM", cold_seconds, measure_nkululeko(*full_tables, "os")
    yield "The same `measure_run` again", "its first time", cached_seconds, cold_seconds

    def write_sampled_tables(rows_per_class: int) -> list[Path]:
        return [
            data.write_resampled_table(
                f"{name}-{rows_per_class}",
                t.groupby("emotion").sample(rows_per_class, random_state=0),
            )
            for name, t in rows.items()
        ]

    sample = write_sampled_tables(5)
    seconds_for_12, seconds_for_60 = (
        measure_nkululeko(*tables, "whisper") for tables in (write_sampled_tables(1), sample)
    )
    crossemo_seconds = measure_run(*sample, data.get_empty_cache())
    yield (
        "`measure_run`: 60 of those clips",
        "nkululeko, Whisper base and SVM",
        crossemo_seconds,
        seconds_for_60,
    )
    # Along the line through both times, so that its start is counted once.
    scaled = seconds_for_60 + (seconds_for_60 - seconds_for_12) / 48 * (
        sum(map(len, rows.values())) - 60
    )
    yield job, "the same, scaled up from 12 and 60 clips", cold_seconds, scaled


def compare_start_up(data: BenchmarkData, python: str) -> Iterator[Comparison]:
    """Compare the times of commands that are dominated by imports."""

    def measure_medians(crossemo_command: list, peer_command: list) -> np.ndarray:
        times = [
            [
                measure_command(command, data.get_empty_cache()).seconds
                for command in (crossemo_command, peer_command)
            ]
            for _ in range(9)
        ]
        return np.median(times, axis=0)

    clip, numpy = list_files(data.write_short_table(1))[0], [sys.executable, "-c", "import numpy"]
    yield "`--help`", "`import numpy`", *measure_medians([*CROSSEMO, "--help"], numpy)
    times = measure_medians([*CROSSEMO, "predict", clip], [python, "-c", OPENSMILE_SCRIPT, clip])
    yield "`predict`: one clip, from a cold process", "an openSMILE script", *times


def compare_streaming(data: BenchmarkData, python: str) -> Iterator[Comparison]:
    """Compare the latency of `stream` with that of eGeMAPS and XGBoost."""
    os.environ["CROSSEMO_CACHE"] = str(data.cache)
    waveforms = {file: read_waveform(file) for file in list_files(data.emodb)}
    windows = {
        file: x[: 2 * SAMPLE_RATE] for file, x in waveforms.items() if len(x) >= 2 * SAMPLE_RATE
    }
    sample = list(windows)[:150]
    predictions = crossemo.stream(
        [windows[file] for file in sample], sample_rate=SAMPLE_RATE, hop=2
    )
    crossemo_seconds = np.median(np.diff([time.perf_counter() for _ in predictions]))
    yield (
        "`stream`: a 2 s window",
        "eGeMAPS and XGBoost",
        crossemo_seconds,
        measure_peer(python, "window", sample),
    )


def measure_peer(python: str, peer: str, paths: list[str]) -> float:
    """Return the time that a peer measures for itself."""
    command = [python, PEERS_SCRIPT, peer, str(get_cpu_count()), *paths]
    return float(subprocess.run(command, check=True, capture_output=True).stdout)
