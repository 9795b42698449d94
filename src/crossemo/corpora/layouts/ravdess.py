"""RAVDESS (Livingstone & Russo 2018)."""

import re

import pandas as pd

from crossemo.corpora.layouts.base import (
    EXCLUSION_COLUMN,
    Download,
    Layout,
    exclude_duplicates,
    get_file_stems,
)

_EMOTIONS = "neutral", "calm", "happiness", "sadness", "anger", "fear", "disgust", "surprise"


def _parse_match(match: re.Match[str]) -> dict[str, str]:
    modality, channel, emotion, intensity, statement, actor = match.groups()
    row = {
        "speaker": actor,
        "emotion": _EMOTIONS[int(emotion) - 1],
        "sentence": statement,
        "intensity": "strong" if intensity == "02" else "normal",
        "channel": "song" if channel == "02" else "speech",
        "gender": "male" if int(actor) % 2 else "female",
        "language": "en",
    }
    return row | {EXCLUSION_COLUMN: "silent videos"} if modality == "02" else row


def _complete_table(table: pd.DataFrame) -> pd.DataFrame:
    # A take's video differs from its audio file only in the first field of its name.
    takes = get_file_stems(table).str.replace(r"^01-", "03-", regex=True)
    table = exclude_duplicates(table, takes)
    if (table["channel"] == "speech").any():
        table.loc[table["channel"] == "song", EXCLUSION_COLUMN] = "songs"
    return table


LAYOUT = Layout(
    "ravdess",
    "RAVDESS, English: Actor_01/03-01-05-01-02-01-01.wav",
    r"(0[1-3])-(0[12])-(0[1-8])-(0[12])-(0[12])-0[12]-(\d\d)",
    _parse_match,
    _complete_table,
    download=Download(
        "https://zenodo.org/records/1188976/files/Audio_Speech_Actors_01-24.zip",
        "md5:bc696df654c87fed845eb13823edef8a",
        "CC BY-NC-SA 4.0: non-commercial use only. Cite Livingstone & Russo 2018.",
    ),
)
