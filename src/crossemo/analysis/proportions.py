"""How much of each recording and speaker has each label."""

import re

import numpy as np
import pandas as pd

from crossemo.core.types import Array
from crossemo.data.predictions import (
    UNCERTAIN,
    Predictions,
    get_corpus_columns,
    make_unique_column_name,
)


def aggregate_predictions(
    adapted: Predictions, unadapted: Predictions, true_labels: Array
) -> pd.DataFrame:
    """Return the rows of `summary.csv`: one for each recording and speaker.

    A share is the part of the seconds of speech that got that label. With `min_confidence`,
    `uncertain` has a share too. A column of the corpus is filled in where all the segments of a
    row agree on it.

    Args:
        adapted: The predictions of the adapted model.
        unadapted: The predictions of the source's classifier, for the same segments.
        true_labels: The corpus's own label of each segment, or "". Shape (segment_count,).
    """
    segments = adapted.segments
    table = segments.to_frame("path", "speaker", "has_speech", "is_single_speaker")
    table["seconds"] = np.where(
        segments.has_speech, segments.end - np.nan_to_num(segments.start), 0
    )
    keys = [table["path"], table["speaker"]]
    groups = table.groupby(keys, sort=False)
    summary = pd.DataFrame(
        {
            "covers": groups["is_single_speaker"]
            .all()
            .map({True: "one speaker", False: "all voices"}),
            "segments": groups["has_speech"].sum(),
            "speech_seconds": groups["seconds"].sum(min_count=1).round(3),
        }
    )
    # Precomputed vectors may have no times. Their rows then have equal weights.
    weights = table["seconds"].fillna(1).to_numpy()[:, None]
    labels = adapted.class_names + [UNCERTAIN] * (adapted.min_confidence is not None)
    for prefix, predictions in ("share", adapted), ("unadapted_share", unadapted):
        seconds = pd.DataFrame(np.equal.outer(predictions.label, labels) * weights)
        totals = seconds.groupby(keys, sort=False).sum()
        shares = totals.div(totals.sum(axis=1), axis=0).round(6)
        for column, label in enumerate(labels):
            name = make_unique_column_name(prefix + "_" + re.sub(r"\W+", "_", label), summary)
            summary[name] = shares[column]
    for column_name, values in get_corpus_columns(segments, true_labels).items():
        grouped = values.groupby(keys, sort=False)
        name = make_unique_column_name(str(column_name), summary)
        summary[name] = grouped.first().where(grouped.nunique() == 1)
    return summary.reset_index()
