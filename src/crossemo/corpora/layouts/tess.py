"""TESS, the Toronto emotional speech set."""

import re

from crossemo.corpora.layouts.base import Layout, exclude_duplicates


def _parse_match(match: re.Match[str]) -> dict[str, str]:
    age, word, emotion = match.groups()
    return {
        "speaker": f"{age.upper()}AF",
        "emotion": "surprise" if emotion == "ps" else emotion,
        "sentence": word,
        "gender": "female",
        "language": "en",
    }


LAYOUT = Layout(
    "tess",
    "TESS, English: OAF_back_angry.wav",
    # One of the older speaker's files lacks the F.
    r"([oy])af?_([a-z]+)_(angry|disgust|fear|happy|neutral|ps|sad)",
    _parse_match,
    exclude_duplicates,
)
