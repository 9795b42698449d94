"""The experiments of Cao et al. 2022."""

import importlib.util
from functools import partial
from itertools import combinations
from typing import Any

import pandas as pd

from crossemo.core.devices import CPU
from crossemo.core.errors import CrossemoError
from crossemo.corpora.corpus import Corpus
from crossemo.features.sets import resolve_feature_set
from crossemo.methods.cao2022.estimators import HessianEntropy
from crossemo.methods.estimator import Method
from crossemo.methods.registry import make_method
from crossemo.model.compatibility import assign_device
from crossemo.papers.cao2022 import published, tables
from crossemo.papers.cao2022.published import PROPOSED
from crossemo.papers.recipe import (
    CorpusPair,
    ReproductionContext,
    ReproductionTables,
    format_comparability_remarks,
)

_COMPARED_METHODS = "none", "standardise", *published.BASELINES, "tsdsl", "jdar", PROPOSED
_VARIANTS: dict[str, dict[str, Any]] = {
    "whitened": {"whiten": True},
    "joint basis": {"basis": "joint"},
    "separate bases, as printed": {"basis": "separate"},
    "retrained": {"retrain": True},
}
_QUICK_ROWS_PER_CLASS, _QUICK_EPOCHS, _SWEEP_PAIR_COUNT = 40, 3, 3


def run_recipe(context: ReproductionContext) -> ReproductionTables:
    """Run every method on every task, then the ablation, the sweeps and the networks.

    Args:
        context: The corpora and options. Its `parts` collects the benchmarks.

    Returns:
        The tables and remarks.

    Raises:
        CrossemoError: If there are fewer than 2 corpora, or the device is not available.
    """
    if len(context.corpora) < 2:
        raise CrossemoError(
            f"cao2022 trains on one corpus and tests on another, so it needs at least 2 corpora, "
            f"got {len(context.corpora)}."
        )
    corpora = [
        context.subsample_corpus(corpus, _QUICK_ROWS_PER_CLASS) for corpus in context.corpora
    ]
    pairs = _select_pairs(corpora)
    features, networks = context.features or "cao2022", _make_networks(context)

    use_device = resolve_feature_set(features).to_device(context.device or CPU).device != CPU
    bench = partial(
        context.run_bidirectional_benchmark,
        use_device=use_device,
        features=features,
        labels=published.EMOTIONS,
    )

    variants = {
        f"{PROPOSED}, {name}": HessianEntropy(**settings) for name, settings in _VARIANTS.items()
    }
    default_methods = {name: name for name in (*_COMPARED_METHODS, "hessian", "entropy")}
    main_result = bench("methods", pairs, methods=default_methods | variants)
    results, layouts = main_result.results, {corpus.name: corpus.layout for corpus in corpora}
    is_comparable = not context.quick and features == "cao2022" and any(map(_is_in_paper, pairs))
    sections = [
        *tables.build_accuracy_sections(
            results, list(_COMPARED_METHODS), layouts if is_comparable else None
        ),
        tables.build_confusion_section(main_result),
        tables.build_ablation_section(results, ["hessian", "entropy", PROPOSED, *variants]),
        tables.build_convergence_section(results, ["entropy", PROPOSED]),
    ]

    remarks = _build_remarks(context, pairs, features)
    if sweep_pairs := context.select_sweep_pairs(pairs, _SWEEP_PAIR_COUNT):
        points = {
            symbol: {
                f"{symbol} = {value:.4g}": HessianEntropy(**{setting: value})  # type: ignore[arg-type]
                for value in values[:: 3 if context.quick else 1]
            }
            for setting, (symbol, values) in published.SWEEPS.items()
        }
        sweep_result = bench(
            "sweeps",
            sweep_pairs,
            methods={
                name: method
                for sweep_methods in points.values()
                for name, method in sweep_methods.items()
            },
        )
        sections += [
            tables.build_sweep_section(sweep_result.results, name, list(sweep_methods))
            for name, sweep_methods in points.items()
        ]
    if sweep_pairs and isinstance(networks, str):
        remarks.append(f"CNN and ADDoG are left out, since {networks}.")
    elif sweep_pairs:
        cells = bench(
            "networks", sweep_pairs, use_device=True, features="logmel", methods=networks
        ).results
        matching_cells = results.merge(cells[["source", "target"]].drop_duplicates())
        sections += tables.build_network_sections(
            pd.concat([cells, matching_cells]), [*networks, PROPOSED]
        )
    return ReproductionTables("Cao et al. 2022", remarks, sections)


def _make_networks(context: ReproductionContext) -> dict[str, Method] | str:
    """Return CNN and ADDoG, or why they cannot run."""
    if context.features and resolve_feature_set(context.features).tags.is_precomputed:
        return "they need the audio, and the features come from a file"
    if not importlib.util.find_spec("torch") and context.device in (None, CPU):
        return 'they need PyTorch: pip install ".[deep]"'
    settings = {"epochs": _QUICK_EPOCHS} if context.quick else {}
    networks = {name: make_method(name).set_settings(settings) for name in published.NETWORKS}
    assign_device([], list(networks.values()), context.device, bool(context.scheduler))
    return networks


def _select_pairs(corpora: list[Corpus]) -> list[CorpusPair]:
    """Return the paper's pairs in its order, then each that has a corpus that it does not use."""
    paper_layouts = {layout for pair in published.PAIRS for layout in pair}
    all_pairs = list(combinations(corpora, 2))
    paper_pairs = [
        p for layouts in published.PAIRS for p in all_pairs if {c.layout for c in p} == {*layouts}
    ]
    return (
        paper_pairs + [pair for pair in all_pairs if not {c.layout for c in pair} <= paper_layouts]
        or all_pairs
    )


def _is_in_paper(pair: CorpusPair) -> bool:
    return {corpus.layout for corpus in pair} in map(set, published.PAIRS)


def _build_remarks(
    context: ReproductionContext, pairs: list[CorpusPair], features: str
) -> list[str]:
    other_pairs = [f"{a.name} with {b.name}" for a, b in pairs if not _is_in_paper((a, b))]
    reasons = {
        f"the paper does not pair {', '.join(other_pairs)}": other_pairs,
        f"the features are {features}": features != "cao2022",
        f"this quick run has at most {_QUICK_ROWS_PER_CLASS} clips of each emotion": context.quick,
    }
    return [
        *format_comparability_remarks(reasons),
        "Scores are in percent. Every method but none adapts on the clips that are scored, without "
        "their labels. The paper chose its settings and retrained by the target's labels, so its "
        "figures are higher than a label-free run can be expected to give.",
    ]
