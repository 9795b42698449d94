"""The commands that keep running."""

import json
import sys
from typing import Annotated

from typer import Option

import crossemo
from crossemo.cli import options, printing
from crossemo.core.errors import CrossemoError


def stream(
    model: options.Model = None,
    labels: options.Labels = None,
    hop: Annotated[float, Option(metavar="SECONDS", help="From one window to the next.")] = 1.0,
    smoothing: Annotated[
        float, Option(metavar="WEIGHT", help="The previous window's weight, from 0 to under 1.")
    ] = 0.5,
    rate: Annotated[
        int | None, Option(metavar="HZ", help="Read raw 16-bit mono samples at this rate.")
    ] = None,
    device: options.Device = None,
) -> None:
    """Label audio on standard input, a JSON line a window."""
    if sys.stdin.isatty():
        raise CrossemoError("Pipe audio in, as in: ffmpeg -i INPUT -f wav - | crossemo stream")
    for segment in crossemo.stream(
        sys.stdin.buffer,
        sample_rate=rate,
        model=model,
        labels=labels,
        hop=hop,
        smoothing=smoothing,
        device=device,
    ):
        printing.write_stdout(json.dumps(segment).encode() + b"\n")


def serve(
    model: options.Model = None,
    labels: options.Labels = None,
    target: Annotated[
        str | None, Option(metavar="CORPUS", help="Recordings to label in the page.")
    ] = None,
    out: Annotated[
        str, Option(metavar="FILE.csv", help="Where the page's labels go.")
    ] = "labels.csv",
    channels: options.Channels = False,
    turns: options.Turns = None,
    without: options.Without = None,
    port: Annotated[int, Option(metavar="N", min=0, max=65535)] = 8000,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any address but loopback needs a token.")
    ] = "127.0.0.1",
    token: Annotated[
        str | None,
        Option(metavar="SECRET", envvar="CROSSEMO_TOKEN", help="What clients must send."),
    ] = None,
    allow_host: Annotated[
        list[str] | None, Option(metavar="NAME", help="A further name that the server goes by.")
    ] = None,
    device: options.Device = None,
) -> None:
    """Serve a web page and an HTTP API."""
    crossemo.serve(
        model=model,
        labels=labels,
        target=target,
        out=out,
        channels=channels,
        turns=turns,
        without=without or (),
        port=port,
        host=host,
        token=token,
        allow_hosts=allow_host or (),
        device=device,
    )
