"""`reproduce`, from its arguments to its files."""

import importlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from crossemo.core.devices import parse_device
from crossemo.core.errors import CrossemoError, make_choice_error
from crossemo.core.files import PathLike
from crossemo.core.outputs import encode_json, lock_output_directory
from crossemo.core.parameters import format_parameter
from crossemo.core.progress import collect_warnings, format_count, logger
from crossemo.formats.tables import encode_csv
from crossemo.papers.recipe import ReproductionContext, ReproductionTables
from crossemo.report.paper import format_paper_markdown, render_paper_page
from crossemo.workflows.inputs import Corpora, load_corpora
from crossemo.workflows.run_metadata import describe_corpus, describe_environment

#: Each is a package here whose `recipe` module has a function `run_recipe`.
PAPERS = "cao2022", "afsr", "gasparini2022"
OUTPUT_FILE_NAMES = "results.csv", "results.md", "report.html", "run.json"


@dataclass(frozen=True, eq=False)
class Reproduction:
    """A paper's tables as text, and every cell behind them. `report` is None without `out`."""

    findings: ReproductionTables
    #: The rows of each benchmark's `results.csv`, with its subdirectory under `part`.
    results: pd.DataFrame
    notes: list[str]
    report: Path | None


def reproduce(
    paper: str,
    corpora: Corpora,
    *,
    quick: bool = False,
    features: PathLike | None = None,
    sweep_pairs: int | None = None,
    mapping: Mapping[str, str] | None = None,
    seed: int = 0,
    out: PathLike | None = None,
    device: str | None = None,
    scheduler: str | None = None,
) -> Reproduction:
    """Run a paper's experiments, and set the results beside the published ones.

    Args:
        paper: One of `PAPERS`.
        corpora: The paper's corpora, or others to run its protocol on.
        quick: Use a sample of the rows, to see in minutes that everything works.
        features: A feature set in place of the paper's.
        sweep_pairs: How many pairs of corpora the sweeps and other slow parts use, both ways.
        mapping: Classes to merge, from old name to new.
        seed: Seeds all that is random.
        out: A directory for the tables and the report. Finished cells are cached there.
        device: 'cpu', 'cuda' or 'cuda:N', for the encoder and for a neural method.
        scheduler: The address of a Dask scheduler that does the extraction and the fitting.

    Returns:
        The tables, every benchmark's results, and the warnings of all benchmarks in `notes`.

    Raises:
        CrossemoError: If an argument is invalid, the corpora do not suit the recipe, or an extra
            that it needs is not installed.
    """
    if paper.lower() not in PAPERS:
        raise make_choice_error("paper", paper, PAPERS)
    if sweep_pairs is not None and sweep_pairs < 0:
        raise CrossemoError(
            f"{format_parameter('sweep_pairs')} must be at least 0, got {sweep_pairs}."
        )
    device = device and parse_device(device)
    options: dict[str, Any] = {
        "quick": quick,
        "features": features and str(features),
        "sweep_pairs": sweep_pairs,
        "mapping": dict(mapping or {}),
        "seed": seed,
        "device": device,
        "scheduler": scheduler,
    }
    recipe = importlib.import_module(f"crossemo.papers.{paper.lower()}.recipe")
    with lock_output_directory(out, OUTPUT_FILE_NAMES) as outputs, collect_warnings() as notes:
        output_directory = None if outputs is None else outputs.path
        context = ReproductionContext(
            load_corpora(corpora), output_directory=output_directory, **options
        )
        findings: ReproductionTables = recipe.run_recipe(context)
        parts = [result.results.assign(part=part) for part, result in context.parts.items()]
        results = pd.concat(parts, ignore_index=True)
        if failed_count := int((results["status"] != "ok").sum()):
            findings.remarks.append(
                f"{format_count(failed_count, 'cell')} failed. results.csv says why."
            )
        if outputs is None:
            return Reproduction(findings, results, notes, None)

        run_metadata = {
            "paper": paper.lower(),
            "corpora": [describe_corpus(corpus) for corpus in context.corpora],
            **options,
            "parts": list(context.parts),
            "notes": notes,
            **describe_environment(),
        }
        outputs.write_results(_encode_files(findings, results, run_metadata))
    logger.info("Wrote %s", outputs.path)
    return Reproduction(findings, results, notes, outputs.path / "report.html")


def _encode_files(
    findings: ReproductionTables, results: pd.DataFrame, run_metadata: dict[str, Any]
) -> dict[str, bytes]:
    """Return the content of each of `OUTPUT_FILE_NAMES`."""
    report = findings.title, findings.remarks, findings.sections
    return {
        "results.csv": encode_csv(results),
        "results.md": format_paper_markdown(*report).encode(errors="replace"),
        "report.html": render_paper_page(*report, run_metadata).encode(errors="replace"),
        "run.json": encode_json(run_metadata),
    }
