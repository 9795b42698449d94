"""The experiments of Gasparini & Grossi 2022, and the same tasks with crossemo's defaults."""

from dataclasses import replace
from functools import partial
from typing import Any

from crossemo.core.errors import CrossemoError, require_extra
from crossemo.core.parameters import format_argument
from crossemo.core.progress import record_warning
from crossemo.corpora.corpus import Corpus
from crossemo.corpora.filtering import coerce_numbers
from crossemo.data.labels import SENTIMENTS
from crossemo.features.sets import DEFAULT_FEATURES, resolve_feature_set
from crossemo.methods.registry import DEFAULT_METHOD
from crossemo.methods.weighting.base import Pooled, SourceOnly, TargetOnly
from crossemo.methods.weighting.kliep import Kliep
from crossemo.methods.weighting.tradaboost import TrAdaBoost
from crossemo.model.compatibility import assign_device
from crossemo.papers.gasparini2022 import tables
from crossemo.papers.gasparini2022.published import ADULTS, ELDERLY, ITALIAN, ROW_COUNTS
from crossemo.papers.recipe import (
    ReproductionContext,
    ReproductionTables,
    format_comparability_remarks,
)
from crossemo.report.exports import LEGEND

FEATURES = "gasparini2022"
#: What every method shares: z-scores from the source, three classes, rebalancing and XGBoost.
PIPELINE: dict[str, Any] = {
    "scaling": "source",
    "merge": SENTIMENTS,
    "rebalance": True,
    "classifier": "xgboost",
}
_LABELLED_PROTOCOLS = "speaker-out", "sentence-out"
_QUICK_ROWS_PER_CLASS = 30


def run_recipe(context: ReproductionContext) -> ReproductionTables:
    """Run the paper's pipeline, the baselines that it lacks, and then the defaults.

    Args:
        context: The corpora and options. Its `parts` collects the benchmarks.

    Returns:
        The tables and remarks.

    Raises:
        CrossemoError: If the corpora are unsuitable, `sweep_pairs` is set, or a required extra is
            not installed.
    """
    for module in "xgboost", "imblearn":
        require_extra(module, "boost", "The recipe gasparini2022")
    if context.sweep_pairs is not None:
        raise CrossemoError(
            "gasparini2022 has no sweeps, "
            f"got {format_argument('sweep_pairs', context.sweep_pairs)}. "
            "Omit it."
        )
    corpora = [
        context.subsample_corpus(corpus, _QUICK_ROWS_PER_CLASS)
        for corpus in split_corpora(context.corpora)
    ]
    features = context.features or FEATURES
    assign_device(
        [resolve_feature_set(DEFAULT_FEATURES)], [], context.device, bool(context.scheduler)
    )
    remarks = _build_remarks(corpora, features)
    tasks = [(ADULTS, ELDERLY), (ADULTS, ITALIAN)]
    bench = partial(context.run_benchmark, corpora=corpora, labels="sentiment", tasks=tasks)

    kliep = partial(Kliep, gamma=[0.1, 1.0], transductive=False, **PIPELINE)
    unadapted = {"source-only": SourceOnly(**PIPELINE)}
    adapted = {
        "kliep": kliep(pool=False),
        "tradaboost": TrAdaBoost(**PIPELINE),
        "kliep, pooled": kliep(pool=True),
        "pooled": Pooled(**PIPELINE),
        "target-only": TargetOnly(**PIPELINE),
    }
    paper_bench = partial(bench, features=features, baseline="source-only")
    paper_results = [
        paper_bench("unadapted", methods=unadapted),
        paper_bench("adapted", methods=unadapted | adapted, protocols=_LABELLED_PROTOCOLS),
    ]
    default_result = bench(
        "defaults",
        use_device=True,
        features=DEFAULT_FEATURES,
        methods=["none", DEFAULT_METHOD],
        protocols=["pairs", *_LABELLED_PROTOCOLS],
    )
    sections = [
        section
        for _, target in tasks
        for section in tables.build_target_sections(target, paper_results, default_result)
    ]
    return ReproductionTables("Gasparini & Grossi 2022", [*remarks, LEGEND], sections)


def split_corpora(corpora: list[Corpus]) -> list[Corpus]:
    """Split CREMA-D by age, and keep only the emotions that have a sentiment.

    Args:
        corpora: CREMA-D with an `age` column, and EMOVO.

    Returns:
        The source (under 60), the elderly target and the Italian target.

    Raises:
        CrossemoError: If there are not two corpora, or an age group is empty.
    """
    if [corpus.layout for corpus in corpora] == ["emovo", "crema-d"]:
        corpora = corpora[::-1]
    if len(corpora) != 2 or corpora[0].layout == "emovo":
        raise CrossemoError(
            "gasparini2022 needs two corpora: CREMA-D, and then EMOVO. "
            f"Got {', '.join(corpus.name for corpus in corpora)}."
        )
    english, italian = corpora
    ages = coerce_numbers(english.table.reindex(columns=["age"])["age"].astype(str))
    if not ((ages < 60).any() and (ages >= 60).any()):
        raise CrossemoError(
            f"{english.name} needs speakers both under 60 and of 60 or over. For CREMA-D's ages, "
            "put VideoDemographics.csv beside the audio."
        )
    parts = {
        ADULTS: (english, english.table[ages < 60]),
        ELDERLY: (english, english.table[ages >= 60]),
        ITALIAN: (italian, italian.table),
    }
    return [
        replace(
            corpus, name=name, table=rows[rows["emotion"].isin(SENTIMENTS)].reset_index(drop=True)
        )
        for name, (corpus, rows) in parts.items()
    ]


def _build_remarks(corpora: list[Corpus], features: str) -> list[str]:
    """Describe how the data differs from the paper's, and warn of it before the benchmarks run."""
    reasons = [
        f"{corpus.name} has {len(corpus):,} clips here, "
        f"and {ROW_COUNTS[corpus.name]:,} in the paper"
        for corpus in corpora
        if len(corpus) != ROW_COUNTS[corpus.name]
    ]
    reasons += [f"the features are {features}"] * (features != FEATURES)
    if not reasons:
        return ["The corpora have the paper's numbers of clips: 6,950, 492 and 504."]
    (remark,) = format_comparability_remarks({"; ".join(reasons): True})
    record_warning(remark)
    return [remark]
