"""CREMA-D (Cao et al. 2014)."""

import re

import pandas as pd

from crossemo.core.progress import record_warning
from crossemo.corpora.layouts.base import (
    Layout,
    exclude_duplicates,
    find_files_upwards,
    join_columns,
)
from crossemo.formats.tables import find_table, read_rows


def _parse_match(match: re.Match[str]) -> dict[str, str]:
    speaker, sentence, emotion, intensity = match.groups()
    return {
        "speaker": speaker,
        "emotion": emotion,
        "sentence": sentence.upper(),
        "intensity": intensity.upper(),
        "language": "en",
    }


def _complete_table(table: pd.DataFrame) -> pd.DataFrame:
    table = exclude_duplicates(table)
    demographics_paths = find_files_upwards(table, ["videodemographics.csv"], max_levels=2)
    if not demographics_paths:
        record_warning(
            "CREMA-D: VideoDemographics.csv is not beside or above the audio, so no ages are known."
        )
        return table
    actors = find_table(
        read_rows(demographics_paths[0]), ["actorid"], demographics_paths[0].name
    ).rename(columns=str.lower)
    metadata = actors.set_index("actorid").reindex(columns=["age", "sex"])
    return join_columns(table, table["speaker"], metadata.rename(columns={"sex": "gender"}))


LAYOUT = Layout(
    "crema-d",
    "CREMA-D, English, with ages: 1001_DFA_ANG_XX.wav",
    r"(1\d{3})_([a-z]{3})_(ang|dis|fea|hap|neu|sad)_(xx?|lo|md|hi)",
    _parse_match,
    _complete_table,
)
