"""MELD (Poria et al. 2019). Each split numbers its dialogues from 0, so file names repeat."""

import re

import pandas as pd

from crossemo.core.errors import CrossemoError
from crossemo.core.progress import format_count, record_warning
from crossemo.corpora.layouts.base import (
    EXCLUSION_COLUMN,
    Layout,
    exclude_duplicates,
    find_files_upwards,
    get_file_stems,
    join_columns,
    make_missing_labels_error,
)
from crossemo.formats.tables import find_table, read_rows

# `StartTime` and `EndTime` are positions in the episode, so they are not read.
_COLUMN_RENAMES = {
    "Speaker": "speaker", "Emotion": "emotion", "Sentiment": "sentiment", "Utterance": "text",
    "Season": "season", "Episode": "episode",
}  # fmt: skip
_REQUIRED_COLUMNS = ["Dialogue_ID", "Utterance_ID", "Speaker", "Emotion"]
# The test split has a second, corrected cut of some utterances, under this prefix.
_CORRECTED_PREFIX = "final_videos_test"


def _parse_match(match: re.Match[str]) -> dict[str, str]:
    split, dialogue, utterance = match.groups()
    return {
        "split": "dev" if split == "val" else split,
        "dialogue": dialogue,
        "utterance": utterance,
        "language": "en",
    }


def _read_labels(clips: pd.DataFrame, split: str) -> pd.DataFrame:
    name = f"{split}_sent_emo.csv"
    paths = find_files_upwards(clips, [name], 3) or find_files_upwards(clips, [f"*/{name}"], 2)
    if not paths:
        raise make_missing_labels_error("MELD", name)
    labels = find_table(read_rows(paths[0]), ["dialogue_id"], paths[0].name)
    if missing_names := [column for column in _REQUIRED_COLUMNS if column not in labels]:
        raise CrossemoError(f"{paths[0]} lacks the columns {', '.join(missing_names)}.")
    labels.index = pd.Index(f"{split}/" + labels["Dialogue_ID"] + "/" + labels["Utterance_ID"])
    return labels.filter(list(_COLUMN_RENAMES)).rename(columns=_COLUMN_RENAMES)


def _complete_table(table: pd.DataFrame) -> pd.DataFrame:
    clip_ids = table["split"] + "/" + table["dialogue"] + "/" + table["utterance"]
    labels = pd.concat(_read_labels(clips, str(split)) for split, clips in table.groupby("split"))
    if len(absent_ids := labels.index.difference(clip_ids.dropna().tolist())):
        record_warning(
            f"MELD: no file for {format_count(len(absent_ids), 'labelled utterance')} (first: "
            f"split/dialogue/utterance {absent_ids[0]})."
        )
    table = join_columns(table, clip_ids, labels)
    if unlabelled_count := int((table["emotion"].isna() & clip_ids.notna()).sum()):
        record_warning(
            f"MELD: no label for {format_count(unlabelled_count, 'file')}. They are kept."
        )
    is_corrected = get_file_stems(table).str.startswith(_CORRECTED_PREFIX)
    is_superseded = ~is_corrected & clip_ids.isin(clip_ids[is_corrected].dropna())
    table = exclude_duplicates(table, clip_ids.mask(is_superseded, table["path"]))
    table.loc[is_superseded, EXCLUSION_COLUMN] = "files that have a corrected version"
    return table


LAYOUT = Layout(
    "meld",
    "MELD, English video: train_splits/dia0_utt0.mp4",
    r"(?:[^/]*[_.-])?(train|dev|val|test)[^/]*/(?:(?:audio|video|wav)s?/)?"
    rf"(?:{_CORRECTED_PREFIX})?dia(\d+)_utt(\d+)",
    _parse_match,
    _complete_table,
    has_speaker_in_path=False,
)
