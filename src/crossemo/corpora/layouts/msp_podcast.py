"""MSP-Podcast."""

import pandas as pd

from crossemo.core.errors import CrossemoError
from crossemo.corpora.layouts.base import (
    Layout,
    exclude_duplicates,
    find_files_upwards,
    get_file_stems,
    join_columns,
    make_missing_labels_error,
)
from crossemo.formats.tables import find_table, read_rows

#: The MSP corpora's classes. X, for no agreement, is no label.
EMOTION_BY_CODE = {
    "a": "anger", "s": "sadness", "h": "happiness", "n": "neutral", "f": "fear", "d": "disgust",
    "c": "contempt", "u": "surprise", "o": "other",
}  # fmt: skip
_COLUMN_RENAMES = {
    "FileName": "path",
    "EmoClass": "emotion",
    "SpkrID": "speaker",
    "Gender": "gender",
}


def _complete_table(table: pd.DataFrame) -> pd.DataFrame:
    name = "labels_con?ensus.csv"
    label_paths = find_files_upwards(table, [f"labels/{name}", name], max_levels=2)
    if not label_paths:
        raise make_missing_labels_error("MSP-Podcast", "Labels/labels_consensus.csv")
    metadata = find_table(read_rows(label_paths[0]), ["filename"], label_paths[0].name).rename(
        columns=_COLUMN_RENAMES
    )
    if not {"path", "emotion", "speaker"} <= set(metadata.columns):
        raise CrossemoError(f"{label_paths[0]} needs the columns FileName, EmoClass and SpkrID.")
    metadata["emotion"] = metadata["emotion"].str.lower().map(EMOTION_BY_CODE)
    metadata = metadata.set_index(get_file_stems(metadata)).drop(columns="path")
    return exclude_duplicates(join_columns(table, get_file_stems(table), metadata))


LAYOUT = Layout(
    "msp-podcast",
    "MSP-Podcast, English: Audios/MSP-PODCAST_0001_0008.wav",
    r"msp-podcast(?:_\d+){2,}",
    lambda match: {"language": "en"},
    _complete_table,
    has_speaker_in_path=False,
)
