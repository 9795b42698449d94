"""Berlin EmoDB (Burkhardt et al. 2005)."""

import re

from crossemo.corpora.layouts.base import EXCLUSION_COLUMN, Download, Layout, exclude_duplicates

_EMOTION_BY_CODE = {
    "w": "anger", "l": "boredom", "e": "disgust", "a": "fear", "f": "happiness", "t": "sadness",
    "n": "neutral",
}  # fmt: skip


def _parse_match(match: re.Match[str]) -> dict[str, str]:
    speaker, sentence, emotion, laryngograph = match.groups()
    row = {
        "speaker": speaker,
        "emotion": _EMOTION_BY_CODE[emotion],
        "sentence": sentence,
        "gender": "female" if speaker in ("08", "09", "13", "14", "16") else "male",
        "language": "de",
    }
    return row | {EXCLUSION_COLUMN: "laryngograph files"} if laryngograph else row


LAYOUT = Layout(
    "emodb",
    "Berlin EmoDB, German: 03a01Fa.wav",
    r"(\d\d)([ab]\d\d)([wleaftn])[a-z]([_.-]?[xel]gg)?",
    _parse_match,
    exclude_duplicates,
    download=Download(
        "https://zenodo.org/records/7447302/files/emodb.zip",
        "md5:9d21362dbc5676ef3ab4745d83ced0db",
        "listed as CC0 1.0 and as CC BY 4.0 (https://creativecommons.org/licenses/by/4.0/). To "
        "satisfy both, state any changes and credit it: Berlin Database of Emotional Speech, by "
        "F. Burkhardt, A. Paeschke, M. Rolfes, W. Sendlmeier and B. Weiss (2005), "
        "https://zenodo.org/records/7447302.",
    ),
)
