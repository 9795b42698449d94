"""Each job through the command line, Python and HTTP, from one clip to thousands."""

import http.client
import json
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import pandas as pd
from benchmark_data import BenchmarkData, list_files
from timing import CROSSEMO, measure_command

import crossemo

_MULTIPART_HEADER = (
    b'--cut-here\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'
)
_CLIENT_COUNT = 16


def print_timings(data: BenchmarkData, sizes: list[int]) -> None:
    """Print the seconds of each job on tables of `sizes` rows, and on an hour of audio."""
    tables = {f"{size:,}": data.write_short_table(size) for size in sizes} | {
        "An hour": data.long_table
    }
    os.environ["CROSSEMO_CACHE"] = str(data.cache)
    # Python is timed as in a program that is already running, and so has everything loaded.
    crossemo.run(data.write_short_table(20), out=data.directory / "warm")
    with start_server() as port:
        times = {name: dict(iter_timings(data, table, port)) for name, table in tables.items()}
    grid = pd.DataFrame(times).map(lambda s: "-" if s != s else f"{s:.2g}" if s < 1 else f"{s:.1f}")
    print(f"\n| Job | Through | {' | '.join(grid)} |\n{'|---' * (2 + len(times))}|")
    for job, row in grid.iterrows():
        print(f"| {' | '.join([*job, *row])} |")


def iter_timings(
    data: BenchmarkData, table: Path, port: int
) -> Iterator[tuple[tuple[str, str], float]]:
    """Yield the seconds of each job and interface on one table."""
    out = data.directory / f"out-{table.stem}"

    def measure_cli(*arguments: object) -> float:
        return measure_command([*CROSSEMO, *map(str, arguments)], data.cache).seconds

    job = "`predict`, empty cache"
    data.get_empty_cache()
    yield (job, "command"), measure_cli("predict", table, "--out", out / "p.csv")
    data.get_empty_cache()
    yield (job, "Python"), measure_call(partial(crossemo.predict, table))
    yield (
        (job, f"HTTP, {_CLIENT_COUNT} clients"),
        measure_uploads(port, table, pd.read_csv(out / "p.csv")),
    )

    cached = {
        "predict": ([table], {"out": out / "p.csv"}, crossemo.predict),
        "features": ([table], {"out": out / "f.npz"}, crossemo.extract_features),
        "run": (["--target", table], {"out": out / "run"}, crossemo.run),
        "suggest": (["--target", table], {"count": 30, "out": out / "s.csv"}, crossemo.suggest),
    }
    for name, (arguments, options, call) in cached.items():
        flags = [part for key, value in options.items() for part in (f"--{key}", value)]
        yield (f"`{name}`, cached", "command"), measure_cli(name, *arguments, *flags)
        yield (f"`{name}`, cached", "Python"), measure_call(partial(call, table, **options))
    if len(list_files(table)) >= 100:
        job = "`bench --protocol within`, cached"
        yield (
            (job, "command"),
            measure_cli("bench", table, "--protocol", "within", "--out", out / "b"),
        )
        yield (job, "Python"), measure_call(partial(crossemo.bench, table, protocols="within"))
    yield ("`corpus check`", "command"), measure_cli("corpus", "check", table)


def measure_call(call: Callable[[], object]) -> float:
    """Return the wall-clock seconds of `call`."""
    start_time = time.perf_counter()
    call()
    return time.perf_counter() - start_time


@contextmanager
def start_server() -> Iterator[int]:
    """Serve on a free port of the loopback interface."""
    command = [*CROSSEMO, "serve", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield int(process.stderr.readline().rpartition(":")[2].strip("/\n"))
        finally:
            process.kill()


def measure_uploads(port: int, table: Path, expected: pd.DataFrame) -> float:
    """Return the seconds to upload every file, and check the answers against the command's."""

    def post_file(file: str) -> list[dict]:
        body = _MULTIPART_HEADER + Path(file).read_bytes() + b"\r\n--cut-here--\r\n"
        headers = {"Content-Type": "multipart/form-data; boundary=cut-here"}
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=600)) as connection:
            connection.request("POST", "/predict", body, headers)
            return json.load(connection.getresponse())["segments"]

    paths, start_time = list_files(table), time.perf_counter()
    with ThreadPoolExecutor(_CLIENT_COUNT) as clients:
        segments = [segment for response in clients.map(post_file, paths) for segment in response]
    seconds = time.perf_counter() - start_time
    if [segment["prediction"] for segment in segments] != expected["prediction"].tolist():
        raise SystemExit(f"The server's labels for {table.name} differ from the command's.")
    return seconds
