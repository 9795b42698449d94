"""eNTERFACE'05. The directories are trusted, since some file names are wrong."""

import re

from crossemo.corpora.layouts.base import EXCLUSION_COLUMN, Layout


def _parse_match(match: re.Match[str]) -> dict[str, str]:
    subject, emotion, sentence = match.groups("")
    row = {"speaker": subject, "emotion": emotion, "sentence": sentence, "language": "en"}
    is_unsegmented = subject == "6" and not sentence
    return row | {EXCLUSION_COLUMN: "unsegmented videos of subject 6"} if is_unsegmented else row


LAYOUT = Layout(
    "enterface",
    "eNTERFACE'05, English video: subject 1/anger/sentence 1/s1_an_1.avi",
    r"subject (\d+)/(anger|disgust|fear|happiness|sadness|surprise)/(?:sentence (\d)/)?[^/]+",
    _parse_match,
)
