"""The input and the result of every recipe."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from crossemo.corpora.corpus import Corpus
from crossemo.evaluation.splits import shuffle_rows
from crossemo.report.paper import Section
from crossemo.workflows.bench.job import BenchResult, bench

type CorpusPair = tuple[Corpus, Corpus]


@dataclass(frozen=True, eq=False)
class ReproductionContext:
    """The options of one reproduction, and the benchmarks that it has run so far."""

    corpora: list[Corpus]
    quick: bool
    features: str | None
    sweep_pairs: int | None
    mapping: dict[str, str]
    seed: int
    output_directory: Path | None
    device: str | None
    scheduler: str | None
    parts: dict[str, BenchResult] = field(default_factory=dict)

    def run_benchmark(
        self, part: str, corpora: list[Corpus], use_device: bool = False, **options: Any
    ) -> BenchResult:
        """Run a benchmark, and record its result in `parts`.

        Args:
            part: The subdirectory of `output_directory` for its files and cached cells.
            corpora: The corpora of its tasks.
            use_device: Whether its features or methods can run on `device`.
            **options: Further arguments of `bench`.

        Returns:
            The benchmark's result.

        Raises:
            CrossemoError: As `bench` does.
        """
        self.parts[part] = bench(
            corpora,
            mapping=self.mapping,
            seed=self.seed,
            out=self.output_directory and self.output_directory / part,
            device=self.device if use_device else None,
            scheduler=self.scheduler,
            **options,
        )
        return self.parts[part]

    def run_bidirectional_benchmark(
        self, part: str, pairs: list[CorpusPair], **options: Any
    ) -> BenchResult:
        """Run a benchmark with a task in each direction of every pair.

        Args:
            part: See `run_benchmark`.
            pairs: The pairs of corpora.
            **options: Further arguments of `run_benchmark`.

        Returns:
            The benchmark's result.
        """
        names = dict.fromkeys(corpus.name for corpus in self.corpora)
        corpora_by_name = {corpus.name: corpus for pair in pairs for corpus in pair}
        tasks = [(a.name, b.name) for pair in pairs for a, b in (pair, pair[::-1])]
        return self.run_benchmark(
            part,
            [corpora_by_name[name] for name in names if name in corpora_by_name],
            tasks=tasks,
            **options,
        )

    def select_sweep_pairs(self, pairs: list[CorpusPair], default_count: int) -> list[CorpusPair]:
        """Select the pairs for the sweeps and other slow parts.

        Args:
            pairs: All pairs, in order of priority.
            default_count: The count if `sweep_pairs` is None and `quick` is false.

        Returns:
            The first pairs.
        """
        requested_count = self.sweep_pairs
        return pairs[
            : requested_count if requested_count is not None else 1 if self.quick else default_count
        ]

    def subsample_corpus(self, corpus: Corpus, max_rows_per_class: int) -> Corpus:
        """Sample a corpus's rows if `quick` is set.

        Args:
            corpus: A labelled corpus.
            max_rows_per_class: The sample size for each emotion.

        Returns:
            The sample, or `corpus` itself if `quick` is false.
        """
        if not self.quick:
            return corpus
        sample: pd.DataFrame = (
            shuffle_rows(corpus.table, self.seed).groupby("emotion").head(max_rows_per_class)
        )
        return replace(corpus, table=sample.sort_index().reset_index(drop=True))


@dataclass(frozen=True, eq=False)
class ReproductionTables:
    """A recipe's tables, with the remarks that have to be read before them."""

    title: str
    remarks: list[str]
    sections: list[Section]


def format_comparability_remarks(reasons: dict[str, Any]) -> list[str]:
    """Explain why the results are not comparable with the paper's.

    Args:
        reasons: Whether each reason applies, by its text.

    Returns:
        A sentence for each reason that applies.
    """
    return [
        f"Not comparable with the paper's figures: {reason}."
        for reason, applies in reasons.items()
        if applies
    ]
