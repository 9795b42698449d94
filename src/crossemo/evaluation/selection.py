"""Choosing among a method's settings without the target's labels."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.base import clone

from crossemo.core.types import Array
from crossemo.data.feature_table import FeatureTable
from crossemo.evaluation.segment_frame import (
    CORPUS_NAME,
    SPEAKER_ID,
    build_segment_frame,
)
from crossemo.evaluation.splits import Fold, get_row_indices, partition_speakers, shuffle_rows
from crossemo.methods.base import Target
from crossemo.methods.estimator import Method
from crossemo.model.fitting import fit_method, make_target

SELECTION_RULES = {
    "source": "the best UAR on source clips that were held out and treated as a target",
    "reverse": "the best UAR on held-out source clips, after learning from the target's "
    "predicted labels",
}
_HOLDOUT_SPLIT_COUNT = 3


def select_candidate(
    candidates: Sequence[Method],
    rule: str,
    features: FeatureTable,
    labels: Array,
    fold: Fold,
    target: Target | None,
    speaker_ids: bool,
    seed: int,
) -> int:
    """Return the index of the best candidate. The first wins a tie.

    Args:
        candidates: Unfitted methods that differ in their settings.
        rule: A key of `SELECTION_RULES`.
        features: The rows that `fold` indexes.
        labels: Their labels, shape (segment_count,). Only training and development rows are read.
        fold: The training rows, and the development rows if the source has any.
        target: The unlabelled target, for the rule 'reverse'.
        speaker_ids: Whether methods receive the speakers of the rows that they adapt to.
        seed: The seed of the holdout splits.
    """
    if len(fold.dev):
        splits = [(fold.train, fold.dev)]
    else:
        table = build_segment_frame(features.segments, labels).iloc[fold.train]
        splits = _make_holdout_splits(table, seed)

    def score_split(candidate: Method, train_rows: Array, holdout_rows: Array) -> float:
        train, holdout = features.select(train_rows), features.select(holdout_rows)
        if rule == "source" or target is None:
            holdout_target = make_target(holdout, candidate, speaker_ids)
            fitted = fit_method(clone(candidate), train, labels[train_rows], holdout_target)
        else:
            forward = fit_method(clone(candidate), train, labels[train_rows], target)
            pseudo_labels = forward.predict(target.X, target.speakers)
            if len(set(pseudo_labels)) < 2:
                return 0.0
            reverse_target = make_target(train, candidate, speaker_ids)
            fitted = clone(candidate).fit(
                target.X, pseudo_labels, speakers=target.speakers, target=reverse_target
            )
        speakers = holdout.segments.adaptation_group if speaker_ids else None
        y_pred = fitted.predict(holdout.get_inputs(candidate.takes_frames), speakers)
        return _compute_uar(labels[holdout_rows], y_pred)

    scores = [
        np.mean([score_split(candidate, *split) for split in splits]) for candidate in candidates
    ]
    return int(np.argmax(scores))


def _make_holdout_splits(table: pd.DataFrame, seed: int) -> list[tuple[Array, Array]]:
    """Hold out each corpus in turn; of a single corpus, thirds of its speakers or of its rows."""
    if table[CORPUS_NAME].nunique() > 1:
        parts = [rows for _, rows in table.groupby(CORPUS_NAME)]
    elif len(set(table[SPEAKER_ID]) - {""}) > 1:
        parts = partition_speakers(table, _HOLDOUT_SPLIT_COUNT, seed)
    else:
        rows = shuffle_rows(table, seed).sort_values("emotion", kind="stable")
        parts = [rows.iloc[part::_HOLDOUT_SPLIT_COUNT] for part in range(_HOLDOUT_SPLIT_COUNT)]
    return [(get_row_indices(table.drop(part.index)), get_row_indices(part)) for part in parts]


def _compute_uar(y_true: Array, y_pred: Array) -> float:
    return float(np.mean([np.mean(y_pred[y_true == name] == name) for name in np.unique(y_true)]))
