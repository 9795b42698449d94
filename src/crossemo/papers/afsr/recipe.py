"""The experiments of the AFSR paper."""

from functools import partial
from itertools import combinations
from typing import Any

import pandas as pd

from crossemo.core.errors import CrossemoError, require_extra
from crossemo.methods.estimator import Method
from crossemo.methods.registry import make_method
from crossemo.methods.weighting.base import SourceOnly
from crossemo.papers.afsr import published, tables
from crossemo.papers.afsr.published import PROPOSED
from crossemo.papers.recipe import (
    ReproductionContext,
    ReproductionTables,
    format_comparability_remarks,
)

_NO_RECONSTRUCTION = {"source_reconstruction": 0, "target_reconstruction": 0}
#: The first two are the paper's "no FRSR" and "no re".
ABLATIONS: dict[str, dict[str, Any]] = {
    "no unit": {"unit": False},
    "no reconstruction, no attention": {"attention": False, **_NO_RECONSTRUCTION},
    "no attention": {"attention": False},
    "no Charbonnier loss": {"alignment": 0},
    "Charbonnier between means": {"pairing": "means"},
    "z-scores for min-max": {"min_max": False},
}
#: The settings that each sweep moves together.
SWEEPS = {
    "classification": ["classification"],
    "alignment": ["alignment"],
    "reconstruction": list(_NO_RECONSTRUCTION),
}
_SWEPT_VALUES = 0.01, 1, 100
_SEED_COUNT, _SWEEP_PAIR_COUNT, _QUICK_ROWS_PER_CLASS, _QUICK_STEPS = 3, 2, 20, 100


def run_recipe(context: ReproductionContext) -> ReproductionTables:
    """Compare the methods on every pair; then on a few, the feature sets, parts and weights.

    Args:
        context: The corpora and options. Its `parts` collects the benchmarks.

    Returns:
        The tables and remarks.

    Raises:
        CrossemoError: If there are fewer than 2 corpora, or a required extra is not installed.
    """
    if len(context.corpora) < 2:
        raise CrossemoError(
            f"afsr trains on one corpus and tests on another, so it needs at least 2 corpora, "
            f"got {len(context.corpora)}."
        )
    features = context.features or published.FEATURES
    if context.features is None:
        require_extra("opensmile", "opensmile", "The recipe afsr")
    corpora = [
        context.subsample_corpus(corpus, _QUICK_ROWS_PER_CLASS) for corpus in context.corpora
    ]
    pairs = list(combinations(corpora, 2))
    layouts = {corpus.name: corpus.layout for corpus in corpora}
    other_corpora = [name for name, layout in layouts.items() if layout not in published.LAYOUTS]
    reasons = {
        f"the paper uses EmoDB, eNTERFACE and CASIA, "
        f"and not {', '.join(other_corpora)}": other_corpora,
        f"the features are {features}": features != published.FEATURES,
        "some classes are merged": context.mapping,
        f"this quick run has at most {_QUICK_ROWS_PER_CLASS} clips of each emotion, one seed and "
        f"{_QUICK_STEPS} steps": context.quick,
    }
    builder = tables.SectionBuilder({} if any(reasons.values()) else layouts)

    def make_network(name: str, **settings: Any) -> Method:
        return make_method(name).set_settings(
            settings | ({"steps": _QUICK_STEPS} if context.quick else {})
        )

    svm = partial(SourceOnly, classifier="svm")
    methods = {
        "svm": svm(scaling="source"),
        "svm, each corpus standardised": svm(scaling="corpus"),
        **{name: name for name in ("standardise", "tca", "tsdsl", "jdar")},
        **{name: make_network(name) for name in ("dann", "dasa", PROPOSED)},
    }
    bench = partial(context.run_bidirectional_benchmark, use_device=True, features=features)
    seed_count = 1 if context.quick else _SEED_COUNT
    main_result = bench("methods", pairs, methods=methods, baseline="svm", repeats=seed_count)
    sections = [
        builder.build_methods(main_result.results, list(methods)),
        builder.build_confusions(main_result),
    ]

    if sweep_pairs := context.select_sweep_pairs(
        pairs, _SWEEP_PAIR_COUNT if other_corpora else len(pairs)
    ):
        default_cells = main_result.results[
            main_result.results["method"] == PROPOSED
        ].drop_duplicates(["source", "target"])

        def run_variants(part: str, **options: Any) -> pd.DataFrame:
            results = bench(part, sweep_pairs, **options).results
            return pd.concat(
                [results, default_cells.merge(results[["source", "target"]].drop_duplicates())]
            )

        variants = {
            name: make_network(PROPOSED, **settings) for name, settings in ABLATIONS.items()
        }
        sections.append(
            builder.build_ablation(run_variants("ablation", methods=variants), list(variants))
        )
        default_settings = make_network(PROPOSED).get_settings()
        weights = {name: default_settings[settings[0]] for name, settings in SWEEPS.items()}
        points = {
            f"{name} = {value}": make_network(PROPOSED, **dict.fromkeys(settings, value))
            for name, settings in SWEEPS.items()
            for value in _SWEPT_VALUES
            if value != weights[name]
        }
        sections.append(
            builder.build_sweeps(run_variants("sweeps", methods=points), list(points), weights)
        )
        if context.features is None:
            other_features = [name for name in published.BY_FEATURES if name != features]
            results = run_variants(
                "features", features=other_features, methods=[make_network(PROPOSED)]
            )
            sections.append(builder.build_feature_sets(results))

    remarks = [
        *format_comparability_remarks(reasons),
        *builder.format_margins(main_result.results),
        "Scores are in percent. Every method but svm adapts on the clips that are scored, without "
        "their labels. The paper chose its feature set and its weights by the target's labels. "
        "TSDSL and DASA are reconstructions from abstracts.",
    ]
    return ReproductionTables("AFSR: attention-driven feature refinement", remarks, sections)
