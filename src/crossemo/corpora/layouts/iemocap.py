"""IEMOCAP."""

import re

import pandas as pd

from crossemo.corpora.layouts.base import (
    EXCLUSION_COLUMN,
    Layout,
    exclude_duplicates,
    find_files_upwards,
    get_file_stems,
    join_columns,
    make_missing_labels_error,
)

_LABEL_LINE = re.compile(r"^\[[^\]]+\]\s+(\S+)\s+(\w+)\s+\[([\d.]+), *([\d.]+), *([\d.]+)\]", re.M)
_LABEL_COLUMNS = ["turn", "emotion", "valence", "arousal", "dominance"]


def _parse_match(match: re.Match[str]) -> dict[str, str]:
    session, style, sex = match.groups("")
    # The letter after the session's number is who wore the markers, not who speaks.
    row = {
        "speaker": f"Ses{session}{sex.upper()}",
        "session": str(int(session)),
        "style": style,
        "gender": sex,
        "language": "en",
    }
    return row if sex else row | {EXCLUSION_COLUMN: "whole dialogues"}


def _complete_table(table: pd.DataFrame) -> pd.DataFrame:
    table = exclude_duplicates(table)
    turns = table[table["session"].notna() & table[EXCLUSION_COLUMN].isna()]
    labels = []
    for session, clips in turns.groupby("session"):
        label_paths = find_files_upwards(clips, ["dialog/emoevaluation/ses*.txt"], max_levels=3)
        if not label_paths:
            raise make_missing_labels_error("IEMOCAP", f"Session{session}/dialog/EmoEvaluation")
        for path in label_paths:
            labels += _LABEL_LINE.findall(path.read_text("latin-1").lower())
    return join_columns(
        table, get_file_stems(table), pd.DataFrame(labels, columns=_LABEL_COLUMNS).set_index("turn")
    )


LAYOUT = Layout(
    "iemocap",
    "IEMOCAP, English: Session1/sentences/wav/<dialog>/Ses01F_impro01_M000.wav",
    r"ses(\d\d)[fm]_(impro|script)\d\d[ab]?(?:_\d[ab]?)?(?:_([fm])\d{3})?",
    _parse_match,
    _complete_table,
)
