"""EMOVO (Costantini et al. 2014)."""

import re

from crossemo.corpora.layouts.base import Layout, exclude_duplicates

_EMOTION_BY_CODE = {
    "dis": "disgust", "gio": "happiness", "neu": "neutral", "pau": "fear", "rab": "anger",
    "sor": "surprise", "tri": "sadness",
}  # fmt: skip


def _parse_match(match: re.Match[str]) -> dict[str, str]:
    emotion, speaker, sentence = match.groups()
    return {
        "speaker": speaker,
        "emotion": _EMOTION_BY_CODE[emotion],
        "sentence": sentence,
        "gender": speaker[0],
        "language": "it",
    }


LAYOUT = Layout(
    "emovo",
    "EMOVO, Italian: f1/dis-f1-b1.wav",
    rf"({'|'.join(_EMOTION_BY_CODE)})-([fm]\d)-([a-z]\d)",
    _parse_match,
    exclude_duplicates,
)
