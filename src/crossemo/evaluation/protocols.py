"""The benchmark's protocols: which corpus is the source, which the target, and the folds."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import permutations, product

import pandas as pd

from crossemo.core.errors import CrossemoError
from crossemo.core.parameters import format_parameter
from crossemo.evaluation import stress
from crossemo.evaluation.segment_frame import (
    OUTPUT_LABEL,
)
from crossemo.evaluation.splits import Fold, get_row_indices, group_by_speaker, partition_speakers
from crossemo.formats.tables import normalise_column_name

_WITHIN_FOLD_COUNT = 5
_SPLIT_COLUMNS = "split", "split_set", "partition", "set", "subset"
_DEVELOPMENT_PREFIXES = "dev", "val"

#: Each corpus's labelled rows, by its name. The index says where each row is among all of them.
type Corpora = dict[str, pd.DataFrame]
type TargetSampler = Callable[[pd.DataFrame, int], list[pd.DataFrame]]


@dataclass(frozen=True)
class Task:
    """One source and one target. `folds` takes a seed, and raises if the task cannot be set."""

    source: str
    target: str
    folds: Callable[[int], list[Fold]]


@dataclass(frozen=True)
class Protocol:
    """A line about a protocol, and its tasks given the corpora and the column of splits."""

    about: str
    tasks: Callable[[Corpora, str | None], Iterator[Task]]
    min_corpus_count: int = 2
    #: Whether some of the target's labels are given to methods.
    labelled: bool = False


def _iter_pair_tasks(corpora: Corpora, column: str | None) -> Iterator[Task]:
    for source, target in permutations(corpora, 2):
        yield Task(
            source,
            target,
            partial(
                _make_cross_corpus_folds, [corpora[source]], corpora[target], _keep_whole_target
            ),
        )


def _iter_leave_one_out_tasks(unit: str, corpora: Corpora, column: str | None) -> Iterator[Task]:
    """Score each speaker or sentence of the target in turn, with all the others labelled."""

    def make_folds(source: str, target: str, seed: int) -> list[Fold]:
        train, rows = _restrict_to_common_classes([corpora[source], corpora[target]])
        if unit == "speaker":
            parts = group_by_speaker(rows)
        else:
            names = rows.reindex(columns=[unit])[unit]
            parts = [part for _, part in rows.groupby(names.mask(names == ""))]
        if len(parts) < 2:
            raise CrossemoError(f"{target} needs two or more values in its `{unit}` column.")
        all_rows = pd.concat(parts)
        return [
            Fold(
                get_row_indices(train),
                get_row_indices(part),
                get_row_indices(part),
                labelled=get_row_indices(all_rows.drop(part.index)),
            )
            for part in parts
        ]

    for source, target in permutations(corpora, 2):
        yield Task(source, target, partial(make_folds, source, target))


def _iter_pooled_tasks(
    sample_targets: TargetSampler, corpora: Corpora, column: str | None
) -> Iterator[Task]:
    for target in corpora:
        others = {name: table for name, table in corpora.items() if name != target}
        folds = partial(
            _make_cross_corpus_folds, list(others.values()), corpora[target], sample_targets
        )
        yield Task(" + ".join(others), target, folds)


def _iter_within_tasks(corpora: Corpora, column: str | None) -> Iterator[Task]:
    def make_folds(table: pd.DataFrame, seed: int) -> list[Fold]:
        parts = partition_speakers(
            _restrict_to_common_classes([table])[0], _WITHIN_FOLD_COUNT, seed
        )
        all_rows = pd.concat(parts)
        return [
            Fold(
                get_row_indices(all_rows.drop(part.index)),
                get_row_indices(part),
                get_row_indices(part),
            )
            for part in parts
        ]

    for name, table in corpora.items():
        yield Task(name, name, partial(make_folds, table))


def _iter_official_split_tasks(corpora: Corpora, column: str | None) -> Iterator[Task]:
    splits = {name: _get_split_names(name, table, column) for name, table in corpora.items()}

    def make_folds(source: str, target: str, split: str, seed: int) -> list[Fold]:
        train = corpora[source][splits[source].str.lower().str.startswith("train")]
        if train.empty:
            raise CrossemoError(f"{source} has no split whose name starts with 'train'.")
        train, test = _restrict_to_common_classes([train, corpora[target][splits[target] == split]])
        dev = corpora[source][splits[source].str.lower().str.startswith(_DEVELOPMENT_PREFIXES)]
        # The split being scored must not also choose the settings.
        dev = dev[dev["emotion"].isin(train["emotion"]) & ~dev.index.isin(test.index)]
        return [
            Fold(
                get_row_indices(train),
                get_row_indices(test),
                get_row_indices(test),
                get_row_indices(dev),
            )
        ]

    for source, target in product(corpora, repeat=2):
        for split in sorted(set(splits[target])):
            if split.lower().startswith(("test", *_DEVELOPMENT_PREFIXES)):
                yield Task(source, f"{target} {split}", partial(make_folds, source, target, split))


def _get_split_names(name: str, table: pd.DataFrame, column: str | None) -> pd.Series:
    # Columns that only other corpora have are empty here.
    columns = {
        normalise_column_name(name): name for name in table.dropna(axis=1, how="all").columns
    }
    for candidate in [normalise_column_name(column)] if column else _SPLIT_COLUMNS:
        if candidate in columns:
            return table[columns[candidate]].fillna("").astype(str)
    raise CrossemoError(
        f"{name} has no column '{column or 'split'}' of train, dev and test. "
        f"Name the right one with {format_parameter('split_column')}."
    )


def _make_cross_corpus_folds(
    sources: list[pd.DataFrame], target: pd.DataFrame, sample_targets: TargetSampler, seed: int
) -> list[Fold]:
    *sources, target = _restrict_to_common_classes([*sources, target])
    train = get_row_indices(pd.concat(sources))
    return [
        Fold(train, get_row_indices(part), get_row_indices(part))
        for part in sample_targets(target, seed)
    ]


def _keep_whole_target(target: pd.DataFrame, seed: int) -> list[pd.DataFrame]:
    return [target]


def _restrict_to_common_classes(tables: list[pd.DataFrame]) -> list[pd.DataFrame]:
    """Restrict each table to the classes that all of them have."""
    classes = [set(table[OUTPUT_LABEL]) for table in tables]
    common = set.intersection(*classes)
    if len(common) < 2:
        class_lists = "; ".join(", ".join(sorted(names)) or "none" for names in classes)
        raise CrossemoError(
            f"Fewer than two classes are in common ({class_lists}). "
            f"{format_parameter('mapping')} merges classes."
        )
    return [table[table[OUTPUT_LABEL].isin(common)] for table in tables]


def _make_stress_protocol(description: str, sample_targets: TargetSampler) -> Protocol:
    return Protocol(f"pooled, {description}", partial(_iter_pooled_tasks, sample_targets))


PROTOCOLS = {
    "pairs": Protocol("every ordered pair of corpora (default)", _iter_pair_tasks),
    "pooled": Protocol(
        "each corpus as the target of all the others",
        partial(_iter_pooled_tasks, _keep_whole_target),
    ),
    "within": Protocol(
        "five speaker-disjoint folds inside each corpus: the ceiling", _iter_within_tasks, 1
    ),
    "splits": Protocol(
        "each official train split against each dev and test split", _iter_official_split_tasks, 1
    ),
    "speaker-out": Protocol(
        "pairs, scoring each target speaker with the others labelled",
        partial(_iter_leave_one_out_tasks, "speaker"),
        labelled=True,
    ),
    "sentence-out": Protocol(
        "pairs, scoring each target sentence with the others labelled: speaker-dependent",
        partial(_iter_leave_one_out_tasks, "sentence"),
        labelled=True,
    ),
    "mostly-neutral": _make_stress_protocol(
        "with a target that is 70% neutral", stress.sample_mostly_neutral
    ),
    "two-moods": _make_stress_protocol(
        "with two emotions for each target speaker", stress.sample_two_emotions
    ),
    "mood-shares": _make_stress_protocol(
        "with neutral speakers who have 0 to 60% of one mood", stress.sample_emotion_proportions
    ),
    "one-speaker": _make_stress_protocol(
        "adapting to each target speaker alone", stress.split_target_by_speaker
    ),
    "one-emotion": _make_stress_protocol(
        "adapting to each emotion alone", stress.split_target_by_emotion
    ),
    "missing-classes": _make_stress_protocol(
        "with two classes missing from the target", stress.drop_class_pairs
    ),
    **{
        f"clips-{size}": _make_stress_protocol(
            f"with targets of {size}", partial(stress.sample_small_targets, size)
        )
        for size in (1, 5, 20)
    },
}
