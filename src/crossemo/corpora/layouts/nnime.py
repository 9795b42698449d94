"""NNIME, with the labels that EMO-SUPERB publishes. A file's prefix is its scene, not its label."""

import re

import pandas as pd

from crossemo.core.progress import record_warning
from crossemo.corpora.layouts.base import (
    Layout,
    exclude_duplicates,
    find_files_upwards,
    get_file_stems,
    join_columns,
)
from crossemo.data.labels import normalise_label
from crossemo.formats.tables import find_table, read_rows
from crossemo.formats.values import parse_numbers

_VOTE_COLUMNS = [
    "angry", "frustrated", "disappointed", "sad", "fear", "neutral", "surprise", "excited",
    "happy", "relax", "joy",
]  # fmt: skip
_METADATA_COLUMNS = {
    "Gender": "gender",
    "EmoAct": "EmoAct",
    "EmoVal": "EmoVal",
    "Split_Set": "Split_Set",
}


def _parse_match(match: re.Match[str]) -> dict[str, str]:
    scene, team, side = match.groups()
    speaker = f"{team}_{side.upper()}"
    # One actor played in two teams.
    return {"speaker": "04_B" if speaker == "22_A" else speaker, "scene": scene, "language": "zh"}


def _complete_table(table: pd.DataFrame) -> pd.DataFrame:
    table = exclude_duplicates(table)
    name = "labels_consensus*.csv"
    label_paths = find_files_upwards(table, [name, f"*/{name}"], max_levels=2)
    if not label_paths:
        record_warning(
            "NNIME: no labels_consensus_N.csv of EMO-SUPERB is near the audio, so it is unlabelled."
        )
        return table
    # The files differ only in how they split the clips, so the first serves.
    labels = find_table(read_rows(label_paths[0]), ["spkrid"], label_paths[0].name)
    votes = pd.DataFrame(
        {
            name: parse_numbers(labels[name], label_paths[0].name)
            for name in _VOTE_COLUMNS
            if name in labels
        }
    )
    # Smoothing gives every column a minimum, which merging `happy` and `joy` would count twice.
    votes = votes.fillna(0)
    votes = votes.sub(votes.min(axis=1), axis=0).T.groupby(normalise_label).sum().T.round(6)
    has_majority = votes.eq(votes.max(axis=1), axis=0).sum(axis=1) == 1
    metadata = labels.filter(list(_METADATA_COLUMNS)).rename(columns=_METADATA_COLUMNS)
    metadata["emotion"] = votes.idxmax(axis=1).where(has_majority, "")
    metadata.index = pd.Index(get_file_stems(labels.iloc[:, 0].to_frame("path")))
    return join_columns(table, get_file_stems(table), metadata)


LAYOUT = Layout(
    "nnime",
    "NNIME, Mandarin: angry_01_A_002.wav",
    r"([a-z]+)_(\d\d)_([ab])_\d{3}",
    _parse_match,
    _complete_table,
)
