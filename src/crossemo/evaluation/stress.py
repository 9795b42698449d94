"""Targets that violate the usual assumptions of adaptation.

Each function takes `target`, rows of `build_segment_frame`, and `seed`, the seed of its sampling.
It returns one or more subsets of the rows, and raises `CrossemoError` if `target` lacks the
speaker ids or classes that it requires.
"""

from itertools import combinations

import pandas as pd

from crossemo.core.errors import CrossemoError
from crossemo.evaluation.splits import (
    get_speaker_name,
    group_by_speaker,
    make_keyed_generator,
    shuffle_rows,
)

_NEUTRAL_PROPORTION = 0.7
_MAX_EMOTION_PROPORTION = 0.6
_MAX_DRAW_COUNT = 20


def sample_mostly_neutral(target: pd.DataFrame, seed: int) -> list[pd.DataFrame]:
    """Return all neutral rows and equal samples of the other classes, so that 70% is neutral."""
    neutral, others = _split_neutral(shuffle_rows(target, seed))
    count_per_class = len(neutral) * (1 / _NEUTRAL_PROPORTION - 1) / others["emotion"].nunique()
    return [pd.concat([neutral, others.groupby("emotion").head(max(round(count_per_class), 1))])]


def sample_two_emotions(target: pd.DataFrame, seed: int) -> list[pd.DataFrame]:
    """Return one target with two random classes of each speaker."""
    subsets = []
    for rows in group_by_speaker(target):
        emotions = make_keyed_generator(seed, get_speaker_name(rows)).permutation(
            sorted(set(rows["emotion"]))
        )
        subsets.append(rows[rows["emotion"].isin(emotions[:2])])
    return [pd.concat(subsets)]


def sample_emotion_proportions(target: pd.DataFrame, seed: int) -> list[pd.DataFrame]:
    """Return one target in which each speaker has neutral rows and 0 to 60% of one emotion."""
    _split_neutral(target)
    subsets = []
    for rows in group_by_speaker(shuffle_rows(target, seed)):
        neutral = rows[rows["emotion"] == "neutral"]
        emotions = sorted(set(rows["emotion"]) - {"neutral"})
        if len(neutral) and emotions:
            rng = make_keyed_generator(seed, get_speaker_name(rows))
            emotional_rows = rows[rows["emotion"] == emotions[rng.integers(len(emotions))]]
            proportion = rng.uniform(0, _MAX_EMOTION_PROPORTION)
            total = min(len(neutral) / (1 - proportion), len(emotional_rows) / proportion)
            subsets += [
                neutral.head(round(total * (1 - proportion))),
                emotional_rows.head(round(total * proportion)),
            ]
    if not subsets:
        raise CrossemoError("This protocol requires a speaker with both neutral and other clips.")
    return [pd.concat(subsets)]


def sample_small_targets(size: int, target: pd.DataFrame, seed: int) -> list[pd.DataFrame]:
    """Return up to 20 disjoint targets of `size` rows each."""
    rows = shuffle_rows(target, seed).head(size * _MAX_DRAW_COUNT)
    return [rows.iloc[offset : offset + size] for offset in range(0, len(rows), size)]


def split_target_by_speaker(target: pd.DataFrame, seed: int) -> list[pd.DataFrame]:
    """Return one target for each speaker."""
    return group_by_speaker(target)


def split_target_by_emotion(target: pd.DataFrame, seed: int) -> list[pd.DataFrame]:
    """Return one target for each class."""
    return [rows for _, rows in target.groupby("emotion")]


def drop_class_pairs(target: pd.DataFrame, seed: int) -> list[pd.DataFrame]:
    """Return up to five targets, each without a different pair of classes."""
    classes = sorted(set(target["emotion"]))
    if len(classes) < 3:
        raise CrossemoError(f"Leaving out two classes needs at least three, got {classes}.")
    pairs = make_keyed_generator(seed).permutation(list(combinations(classes, 2)))[:5]
    return [target[~target["emotion"].isin(pair)] for pair in pairs]


def _split_neutral(target: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    neutral = target["emotion"] == "neutral"
    if not neutral.any():
        raise CrossemoError("This protocol needs 'neutral' among the shared classes.")
    return target[neutral], target[~neutral]
