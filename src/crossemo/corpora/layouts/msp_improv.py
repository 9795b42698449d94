"""MSP-IMPROV. The label is the emotion that raters perceived, not the one in the file's name."""

import re

import pandas as pd

from crossemo.corpora.layouts.base import (
    Layout,
    exclude_duplicates,
    find_files_upwards,
    get_file_stems,
    join_columns,
    make_missing_labels_error,
)
from crossemo.corpora.layouts.msp_podcast import EMOTION_BY_CODE

_LABEL_LINE = re.compile(r"^(?:utd|msp)-improv-(\S+?)\.\w+; *(\w);", re.M)


def _parse_match(match: re.Match[str]) -> dict[str, str]:
    sentence, speaker, scenario = match.groups()
    return {
        "speaker": speaker.upper(),
        "sentence": sentence.upper(),
        "scenario": scenario.upper(),
        "gender": speaker[0],
        "language": "en",
    }


def _complete_table(table: pd.DataFrame) -> pd.DataFrame:
    label_paths = find_files_upwards(table, ["evaluation.txt", "evalution.txt"], max_levels=4)
    if not label_paths:
        raise make_missing_labels_error("MSP-IMPROV", "Evaluation.txt")
    labels = _LABEL_LINE.findall(label_paths[0].read_text("latin-1").lower())
    metadata = pd.Series(
        {f"msp-improv-{clip}": EMOTION_BY_CODE.get(code, "") for clip, code in labels}
    )
    return join_columns(
        exclude_duplicates(table), get_file_stems(table), metadata.to_frame("emotion")
    )


LAYOUT = Layout(
    "msp-improv",
    "MSP-IMPROV, English: session1/S01A/P/MSP-IMPROV-S01A-F01-P-FM01.wav",
    r"msp-improv-(s\d\d)[a-z]-([fm]\d\d)-([prst])-[a-z]{2}\d+",
    _parse_match,
    _complete_table,
)
