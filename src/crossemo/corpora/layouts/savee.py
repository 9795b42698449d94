"""SAVEE, the Surrey audio-visual expressed emotion corpus."""

import re

from crossemo.corpora.layouts.base import Layout

_EMOTION_BY_CODE = {
    "a": "anger", "d": "disgust", "f": "fear", "h": "happiness", "n": "neutral", "sa": "sadness",
    "su": "surprise",
}  # fmt: skip


def _parse_match(match: re.Match[str]) -> dict[str, str]:
    speaker, emotion = match.groups()
    return {
        "speaker": speaker.upper(),
        "emotion": _EMOTION_BY_CODE[emotion],
        "gender": "male",
        "language": "en",
    }


LAYOUT = Layout(
    "savee",
    "SAVEE, English: DC/a01.wav or DC_a01.wav",
    rf"(dc|je|jk|kl)[/_]({'|'.join(_EMOTION_BY_CODE)})\d\d",
    _parse_match,
)
