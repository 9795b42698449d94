"""The cells of a benchmark: planning them, and fitting those that are not cached."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from crossemo.core import __version__
from crossemo.core.errors import CrossemoError
from crossemo.core.executor import map_unordered
from crossemo.core.files import compute_digest
from crossemo.core.outputs import OutputDirectory
from crossemo.core.progress import format_count, logger, record_warning, show_progress
from crossemo.core.types import Array
from crossemo.data.feature_table import FeatureTable
from crossemo.evaluation.fitting import FitFailure, FitResult, FitTask, run_fit_task
from crossemo.evaluation.protocols import PROTOCOLS, Task
from crossemo.evaluation.segment_frame import (
    CORPUS_NAME,
    OUTPUT_LABEL,
    build_segment_frame,
)
from crossemo.evaluation.splits import Fold, make_inductive_folds
from crossemo.methods.code_digest import compute_method_digest
from crossemo.workflows.bench.method_configs import MethodConfig


@dataclass(frozen=True)
class BenchmarkConfig:
    """The options that all cells share, as documented in `bench`. Fields are `run.json` keys."""

    protocols: Sequence[str]
    seeds: Sequence[int]
    baseline: str
    select: str | None
    inductive: bool
    speaker_ids: bool
    split_column: str | None
    tasks: Sequence[tuple[str, str]] | None


@dataclass(frozen=True, eq=False)
class LabelledFeatures:
    """The speech segments of every corpus. Both label arrays have shape (segment_count,)."""

    features: FeatureTable
    #: The class that is learned.
    training_labels: Array
    #: The class that is scored, which may merge several training labels.
    output_labels: Array


@dataclass(frozen=True, eq=False)
class Trial:
    """One task on one feature set with one seed, shared by every method."""

    protocol: str
    task: Task
    features: str
    seed: int
    data: LabelledFeatures
    folds: list[Fold]
    #: The error that prevented the split, if `folds` is empty.
    error: str = ""

    @cached_property
    def classes(self) -> list[str]:
        """The classes that any fold learns or tests."""
        rows = np.concatenate([part for fold in self.folds for part in (fold.train, fold.test)])
        return sorted(set(self.data.training_labels[np.unique(rows)].tolist()))

    @cached_property
    def test(self) -> Array:
        """The test rows of every fold, one fold after another."""
        return np.concatenate([fold.test for fold in self.folds])

    @cached_property
    def digest(self) -> str:
        """Changes with any vector, label or speaker that a method is given, and with the folds."""
        fit_task = FitTask(
            self.data.features,
            self.data.training_labels,
            self.folds,
            self.classes,
            [],
            None,
            True,
            0,
        ).select_used_rows()
        rows = [part.tolist() for fold in fit_task.folds for part in vars(fold).values()]
        segments = fit_task.features.segments
        method_inputs = [
            values.tolist()
            for values in (fit_task.labels, segments.corpus_name, segments.adaptation_group)
        ]
        frames = (
            []
            if fit_task.features.frames is None
            else [each.tobytes() for each in fit_task.features.frames]
        )
        return compute_digest(
            fit_task.features.X.tobytes(), *frames, method_inputs, rows, self.classes
        )


@dataclass(eq=False)
class Cell:
    """A method in a trial. `swept_settings` is one point of the sweep, or None for the main row."""

    trial: Trial
    method_config: MethodConfig
    swept_settings: dict[str, Any] | None
    #: None until fitted. A cell that is created with a `FitFailure` is not fitted.
    result: FitResult | FitFailure | None = None

    def make_fit_task(self, config: BenchmarkConfig) -> FitTask:
        """Return this cell's task, with the selection rule and `speaker_ids` of `config`."""
        trial, method_config = self.trial, self.method_config
        rule = config.select if self.swept_settings is None and method_config.grid else None
        points = method_config.grid if rule else [self.swept_settings or {}]
        methods = [method_config.build_method(point, trial.seed) for point in points]
        return FitTask(
            trial.data.features,
            trial.data.training_labels,
            trial.folds,
            trial.classes,
            methods,
            rule,
            config.speaker_ids,
            trial.seed,
        )


def plan_trials(
    features: str, data: LabelledFeatures, corpus_names: list[str], config: BenchmarkConfig
) -> Iterator[Trial]:
    """Plan the trials of one feature set.

    Args:
        features: The feature set's name.
        data: The segments of all corpora.
        corpus_names: The corpora in `data`, in the order of the results.
        config: The protocols, tasks and seeds.

    Yields:
        A trial per protocol, task and seed. One that cannot be split has an `error` and no folds.

    Raises:
        CrossemoError: If a protocol cannot list its tasks, as when `split_column` is missing.
    """
    table = build_segment_frame(data.features.segments, data.training_labels)
    table[OUTPUT_LABEL] = data.output_labels
    corpora = {name: table[table[CORPUS_NAME] == name] for name in corpus_names}
    for protocol in config.protocols:
        for task in PROTOCOLS[protocol].tasks(corpora, config.split_column):
            if config.tasks is not None and (task.source, task.target) not in config.tasks:
                continue
            for seed in config.seeds:
                try:
                    folds = task.folds(seed)
                    if config.inductive:
                        folds = [
                            half
                            for fold in folds
                            for half in make_inductive_folds(fold, table, seed)
                        ]
                    yield Trial(protocol, task, features, seed, data, folds)
                except CrossemoError as error:
                    yield Trial(protocol, task, features, seed, data, [], str(error))


def fit_cells(
    cells: Sequence[Cell],
    config: BenchmarkConfig,
    cell_cache: OutputDirectory | None,
    scheduler: str | None,
) -> None:
    """Set the `result` of each cell, and record the methods' warnings.

    Args:
        cells: The cells, modified in place. Cells with equal inputs share one fit.
        config: The benchmark's options.
        cell_cache: Where finished fits are read from and stored, or None for no caching.
        scheduler: The address of a Dask scheduler, or None for local threads.
    """
    pending: dict[str, tuple[FitTask, list[Cell]]] = {}
    code_digests = {
        method_config: compute_method_digest(method_config.build_method({}, 0))
        for method_config in {cell.method_config for cell in cells}
    }
    reused_count = 0
    for cell in cells:
        if cell.trial.error:
            cell.result = FitFailure(cell.trial.error)
        if cell.result:
            continue
        fit_task = cell.make_fit_task(config)
        name = f"{_compute_cell_key(fit_task, cell, code_digests[cell.method_config])}.npz"
        if cell_cache and cell_cache.is_intact(name):
            with np.load(cell_cache.path / name) as arrays:
                cell.result = FitResult(
                    arrays["probabilities"],
                    float(arrays["seconds"]),
                    arrays["candidate_indices"],
                    str(arrays["diagnostics"]),
                    str(arrays["curves"]),
                    tuple(arrays["warnings"].tolist()),
                )
            reused_count += 1
        else:
            pending.setdefault(name, (fit_task, []))[1].append(cell)
    logger.info(
        "%s, of which %s kept from before.", format_count(len(cells), "cell"), f"{reused_count:,}"
    )

    names = list(pending)
    fit_tasks = (fit_task.select_used_rows() for fit_task, _ in pending.values())
    # Third-party methods are not known to be thread-safe.
    thread_count = (
        None if all(method_config.method.is_builtin for method_config in code_digests) else 1
    )
    with show_progress("Fitting", len(names)) as advance:
        for index, result in map_unordered(
            run_fit_task, fit_tasks, scheduler=scheduler, threads=thread_count
        ):
            if cell_cache and isinstance(result, FitResult):
                buffer = io.BytesIO()
                np.savez(buffer, **vars(result))
                (cell_cache.path / names[index]).unlink(missing_ok=True)  # A corrupt entry.
                cell_cache.write({names[index]: buffer.getvalue()})
            for cell in pending[names[index]][1]:
                cell.result = result
            advance(1)
    # In cell order, so that the order of the warnings does not depend on the workers or the cache.
    messages = (message for cell in cells if cell.result for message in cell.result.warnings)
    for message in dict.fromkeys(messages):
        record_warning(message)


def _compute_cell_key(fit_task: FitTask, cell: Cell, code_digest: str) -> str:
    # A built-in method is seeded through its settings, so equal folds share one fit.
    seed = fit_task.seed if fit_task.rule or not cell.method_config.method.is_builtin else None
    settings = [repr(sorted(method.get_settings().items())) for method in fit_task.candidates]
    return compute_digest(
        __version__,
        cell.trial.digest,
        code_digest,
        settings,
        fit_task.rule,
        fit_task.speaker_ids,
        seed,
    )
