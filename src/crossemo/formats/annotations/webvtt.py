"""WebVTT subtitles, as Teams, Zoom, YouTube and Whisper write them."""

import html
from collections.abc import Sequence
from pathlib import Path

from crossemo.data.turns import Turn
from crossemo.formats.annotations.cues import escape_cue_text, read_cue_turns
from crossemo.formats.annotations.text import encode_lines


def read_webvtt(path: Path) -> dict[str, list[Turn]]:
    """Return the turns of a WebVTT file under the id "".

    Raises:
        CrossemoError: If a timing line is malformed.
    """
    return {"": read_cue_turns(path)}


def encode_webvtt(turns: Sequence[Turn], recording_path: str, duration: float) -> bytes:
    """Return a cue for each turn, with its speaker as a `<v Name>` tag."""
    from pysubs2.formats.webvtt import WebVTTFormat

    lines = ["WEBVTT"]
    for turn in turns:
        start, end = (WebVTTFormat.ms_to_timestamp(round(time * 1000)) for time in turn[:2])
        voice = f"<v {html.escape(turn.speaker, quote=False)}>" if turn.speaker else ""
        text = escape_cue_text(html.escape(turn.text, quote=False))
        lines += ["", f"{start} --> {end}", voice + text]
    return encode_lines(lines)
