"""`bench`, from its arguments to its files."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crossemo.core.errors import CrossemoError, make_choice_error
from crossemo.core.files import PathLike
from crossemo.core.outputs import OutputDirectory, encode_json, lock_output_directory
from crossemo.core.parameters import format_argument, format_parameter
from crossemo.core.progress import collect_warnings, logger, record_warning
from crossemo.corpora.corpus import Corpus
from crossemo.data.feature_table import concatenate_feature_tables
from crossemo.data.labels import LabelMapping
from crossemo.evaluation.fitting import FitFailure
from crossemo.evaluation.protocols import PROTOCOLS
from crossemo.evaluation.ranking import rank_methods
from crossemo.evaluation.selection import SELECTION_RULES
from crossemo.extraction.pipeline import build_feature_tables, tabulate_failures
from crossemo.features.opensmile import OPENSMILE_LICENCE
from crossemo.features.sets import (
    BENCHMARK_RECIPE,
    DEFAULT_FEATURES,
    FeatureSet,
    resolve_feature_set,
)
from crossemo.formats.tables import encode_csv
from crossemo.methods.base import Curves
from crossemo.methods.estimator import Method
from crossemo.methods.registry import DEFAULT_METHOD
from crossemo.model.compatibility import (
    assign_device,
    find_incompatibility,
    get_block_weight_settings,
)
from crossemo.report.bench import render_bench_page
from crossemo.report.exports import format_latex, format_markdown
from crossemo.workflows.bench.cells import (
    BenchmarkConfig,
    Cell,
    LabelledFeatures,
    fit_cells,
    plan_trials,
)
from crossemo.workflows.bench.method_configs import MethodConfig, build_method_configs
from crossemo.workflows.bench.rows import ResultAccumulator, score_trial
from crossemo.workflows.inputs import (
    Corpora,
    ensure_list,
    get_corpus_labels,
    load_corpora,
    select_training_rows,
)
from crossemo.workflows.run_metadata import describe_corpus, describe_environment

RESULT_FILE_NAMES = (
    "results.csv", "summary.csv", "breakdowns.csv", "sweeps.csv", "skipped.csv", "results.md",
    "results.tex", "report.html", "run.json",
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class BenchResult:
    """The tables that `bench` writes. `report` is None without `out`."""

    results: pd.DataFrame
    summary: pd.DataFrame
    breakdowns: pd.DataFrame
    sweeps: pd.DataFrame
    skipped: pd.DataFrame
    #: Each cell's predictions, by the name in its `predictions` column.
    predictions: dict[str, pd.DataFrame]
    notes: list[str]
    report: Path | None
    #: The loss curves of each cell that trains a network, by the same names.
    curves: dict[str, Curves] = field(default_factory=dict)


def bench(
    corpora: Corpora,
    *,
    features: PathLike | Sequence[PathLike] = DEFAULT_FEATURES,
    methods: Any = ("none", DEFAULT_METHOD),
    protocols: str | Sequence[str] = "pairs",
    tasks: Sequence[tuple[str, str]] | None = None,
    labels: str | Sequence[str] | None = None,
    mapping: Mapping[str, str] | None = None,
    settings: Mapping[str, Any] | None = None,
    sweep: Mapping[str, Sequence[Any]] | None = None,
    select: str | None = None,
    baseline: str = "none",
    inductive: bool = False,
    speaker_ids: bool = True,
    split_column: str | None = None,
    seed: int = 0,
    repeats: int = 1,
    out: PathLike | None = None,
    device: str | None = None,
    scheduler: str | None = None,
) -> BenchResult:
    """Score every feature set and method on every task of some protocols.

    Args:
        corpora: Labelled corpora. Each task cuts its corpora to the classes that they share.
        features: Names of feature sets, or files of vectors.
        methods: Names, `module:Class` or estimators; or a dict from your own names to those.
        protocols: Names from `catalogue()["protocols"]`.
        tasks: The only (source, target) tasks to run, by their names in the results.
        labels: The classes to keep, or 'sentiment'.
        mapping: Classes to merge, from old name to new.
        settings: Parameters, for each method that has them, or for one as `method.key`.
        sweep: Values to try for parameters that are named in the same way.
        select: 'source' or 'reverse', to choose the headline's values from the sweep without
            target labels. By default the headline keeps its fixed settings.
        baseline: The method that the others are tested against.
        inductive: Adapt on half of the target's speakers and score the others, both ways round.
        speaker_ids: Whether methods are told who speaks in each target clip.
        split_column: The column of train, dev and test, for the `splits` protocol.
        seed: The first seed.
        repeats: How many seeds, counting up from `seed`.
        out: A directory for the tables and the report. Finished cells are cached there.
        device: 'cpu', 'cuda' or 'cuda:N', for the encoder and for a neural method.
        scheduler: The address of a Dask scheduler that does the extraction and the fitting.

    Returns:
        The result tables, each cell's predictions, the warnings and the report's path.

    Raises:
        CrossemoError: If an argument or corpus is invalid, `out` is in use, or every cell fails.
    """
    seeds = list(range(seed, seed + repeats))
    protocol_names = list(dict.fromkeys(name.lower() for name in ensure_list(protocols)))
    config = BenchmarkConfig(
        protocol_names, seeds, baseline, select, inductive, speaker_ids, split_column, tasks
    )
    label_mapping = LabelMapping.parse(labels, mapping)
    feature_sets = _resolve_feature_sets(ensure_list(features))
    method_specifications = methods if isinstance(methods, Mapping) else ensure_list(methods)
    method_configs = build_method_configs(
        method_specifications, baseline, settings or {}, sweep or {}
    )
    requested_methods = [
        method_config.method for method_config in method_configs if method_config.is_reported
    ]
    _check_compatibility(feature_sets, requested_methods)
    feature_sets = assign_device(feature_sets, requested_methods, device, bool(scheduler))
    with lock_output_directory(out, RESULT_FILE_NAMES) as outputs, collect_warnings() as notes:
        loaded_corpora = load_corpora(corpora)
        _validate_config(config, len(loaded_corpora), repeats, bool(sweep))
        label_mapping.check(
            {label for corpus in loaded_corpora for label in get_corpus_labels(corpus)}
        )
        cell_cache = outputs and OutputDirectory(outputs.path / "cells")
        training_corpora = [
            select_training_rows(corpus, label_mapping) for corpus in loaded_corpora
        ]
        record_warning("Each task is cut to the classes that all of its corpora have.")
        tables, skipped_tables = ResultAccumulator(), []
        for feature_set in feature_sets:
            skipped_tables.append(
                _benchmark_feature_set(
                    training_corpora,
                    feature_set,
                    label_mapping,
                    method_configs,
                    config,
                    tables,
                    cell_cache,
                    scheduler,
                )
            )

        results = pd.DataFrame(tables.results)
        if results.empty:
            raise CrossemoError("These corpora give no task. `splits` needs a test or dev split.")
        if (results["status"] != "ok").all():
            raise CrossemoError(f"Every cell failed. The first: {results['error'].iloc[0]}")
        # A failed first cell must not decide the order of the columns.
        first_successful_row = next(row for row in tables.results if row["status"] == "ok")
        results = results[list(dict.fromkeys([*first_successful_row, *results.columns]))]
        result = BenchResult(
            results,
            rank_methods(results),
            pd.DataFrame(tables.breakdowns),
            pd.DataFrame(tables.sweeps),
            pd.concat(skipped_tables, ignore_index=True),
            tables.predictions,
            notes,
            None,
            tables.curves,
        )
        if outputs is None:
            return result
        run_metadata = {
            "corpora": [describe_corpus(corpus) for corpus in loaded_corpora],
            "features": [feature_set.spec for feature_set in feature_sets],
            "methods": {
                method_config.name: method_config.build_method({}, seed).get_settings()
                for method_config in method_configs
            },
            "sweep": sweep,
            "scheme": asdict(label_mapping),
            **asdict(config),
            "device": device,
            "scheduler": scheduler,
            "notes": notes,
            **describe_environment(),
        }
        _write_results(outputs, result, run_metadata)
        return replace(result, report=outputs.path / "report.html")


def _resolve_feature_sets(specifications: list[PathLike]) -> list[FeatureSet]:
    feature_sets = [
        resolve_feature_set(name, recipe=BENCHMARK_RECIPE) for name in dict.fromkeys(specifications)
    ]
    names = [feature_set.name for feature_set in feature_sets]
    if not feature_sets or len(set(names)) < len(names):
        raise CrossemoError(
            f"{format_parameter('features')} needs one or more distinct names, got {names}."
        )
    return feature_sets


def _check_compatibility(feature_sets: list[FeatureSet], methods: list[Method]) -> None:
    """Refuse a method that fits none of the feature sets, and a feature set that fits no method."""
    incompatibilities = [
        [find_incompatibility(feature_set, method) for feature_set in feature_sets]
        for method in methods
    ]
    for reasons in *incompatibilities, *zip(*incompatibilities, strict=True):
        if all(reasons):
            raise CrossemoError(reasons[0])


def _validate_config(
    config: BenchmarkConfig, corpus_count: int, repeats: int, has_sweep: bool
) -> None:
    for name in config.protocols:
        if name not in PROTOCOLS:
            raise make_choice_error("protocol", name, PROTOCOLS)
        if corpus_count < PROTOCOLS[name].min_corpus_count:
            raise CrossemoError(
                f"The protocol {name} needs two or more corpora, got {corpus_count}. "
                f"For one, use {format_argument('protocols', 'within')}."
            )
        if config.select and PROTOCOLS[name].labelled:
            raise CrossemoError(
                f"{format_argument('select', config.select)} cannot evaluate settings under "
                f"{format_argument('protocols', name)}. Drop one of them."
            )
    if not 1 <= repeats <= 1000:
        raise CrossemoError(
            f"{format_parameter('repeats')} must be from 1 to 1,000, got {repeats}."
        )
    if config.select is not None and config.select not in SELECTION_RULES:
        raise make_choice_error(
            f"rule for {format_parameter('select')}", config.select, SELECTION_RULES
        )
    if config.select and not has_sweep:
        raise CrossemoError(
            f"{format_argument('select', config.select)} chooses among the values of "
            f"{format_parameter('sweep')}, which is missing."
        )


def _benchmark_feature_set(
    corpora: list[Corpus],
    features: FeatureSet,
    label_mapping: LabelMapping,
    method_configs: list[MethodConfig],
    config: BenchmarkConfig,
    tables: ResultAccumulator,
    cell_cache: OutputDirectory | None,
    scheduler: str | None,
) -> pd.DataFrame:
    """Add one feature set's cells to `tables`, and return its skipped clips."""
    feature_tables = build_feature_tables(
        corpora, features, scheduler=scheduler, require_each=False
    )
    if features.licence:
        record_warning(features.licence)
    all_features = concatenate_feature_tables(feature_tables)
    training_labels = np.concatenate(
        [
            corpus.table["emotion"].to_numpy(str)[table.segments.corpus_row]
            for corpus, table in zip(corpora, feature_tables, strict=True)
        ]
    )[all_features.segments.has_speech]
    output_labels = np.array(
        [label_mapping.map_output_label(y) for y in training_labels.tolist()], str
    )
    data = LabelledFeatures(all_features.select_speech(), training_labels, output_labels)
    method_configs = [
        replace(
            method_config,
            settings=get_block_weight_settings(method_config.method, features)
            | method_config.settings,
        )
        for method_config in method_configs
    ]
    cells = [
        Cell(trial, method_config, swept_settings, _check_method(features, method_config))
        for trial in plan_trials(features.name, data, [c.name for c in corpora], config)
        for method_config in method_configs
        for swept_settings in [None, *method_config.grid]
    ]
    fit_cells(cells, config, cell_cache, scheduler)
    for trial, trial_cells in groupby(cells, lambda cell: cell.trial):
        score_trial(trial, list(trial_cells), config, tables)
    return tabulate_failures(feature_tables).assign(features=features.name)


def _check_method(features: FeatureSet, method_config: MethodConfig) -> FitFailure | None:
    """Return the failure of a requested method that cannot use `features`, or None."""
    reason = find_incompatibility(features, method_config.method)
    return FitFailure(reason) if reason and method_config.is_reported else None


def _write_results(
    outputs: OutputDirectory, result: BenchResult, run_metadata: dict[str, Any]
) -> None:
    tables = result.results, result.summary, result.breakdowns, result.sweeps, result.skipped
    licences = [OPENSMILE_LICENCE] if OPENSMILE_LICENCE in result.notes else []
    texts = (
        format_markdown(result.results, result.summary, licences),
        format_latex(result.results, result.summary, licences),
        render_bench_page(*tables, result.curves, run_metadata),
    )
    contents = [
        *(encode_csv(table) if len(table) else None for table in tables),
        *(text.encode(errors="replace") for text in texts),
        encode_json(run_metadata),
    ]
    outputs.write_results(
        dict(zip(RESULT_FILE_NAMES, contents, strict=True))
        | {name: encode_csv(table) for name, table in result.predictions.items()}
    )
    logger.info("Wrote %s", outputs.path)
