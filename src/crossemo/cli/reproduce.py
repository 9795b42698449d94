"""The `reproduce` command."""

from typing import Annotated

from typer import Argument, Option

import crossemo
from crossemo.cli import options, printing


def reproduce(
    paper: Annotated[str, Argument(metavar="cao2022|afsr|gasparini2022")],
    corpora: Annotated[list[str], Argument(metavar="CORPUS...")],
    out: options.OutputDirectory,
    quick: Annotated[bool, Option("--quick", help="Use a sample of the clips.")] = False,
    features: Annotated[
        str | None, Option(metavar="NAME", help="A feature set in place of the paper's.")
    ] = None,
    sweep_pairs: Annotated[
        int | None, Option(metavar="N", help="Pairs for the sweeps and other slow parts.")
    ] = None,
    mapping: options.LabelMapping = None,
    seed: options.Seed = 0,
    device: options.Device = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Run a paper's experiments, beside its published figures."""
    result = crossemo.reproduce(
        paper,
        corpora,
        quick=quick,
        features=features,
        sweep_pairs=sweep_pairs,
        mapping=options.parse_pairs(mapping, "--map"),
        seed=seed,
        out=out,
        device=device,
        scheduler=scheduler,
    )
    printing.print_reproduction(result)
