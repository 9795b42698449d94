"""SubRip (SRT) subtitles. pysubs2 writes them."""

import re
from collections.abc import Sequence
from pathlib import Path

from crossemo.data.turns import Turn
from crossemo.formats.annotations.cues import escape_cue_text, escape_match, read_cue_turns

# SRT has no escapes of its own, so only what a player would take for markup is replaced.
_MARKUP_START = re.compile(r"&(?=#?\w+;)|<(?=[/\w])|(?<=--)>|^>")


def read_srt(path: Path) -> dict[str, list[Turn]]:
    """Return the turns of an SRT file under the id "".

    Raises:
        CrossemoError: If a timing line is malformed, or the file has text but no cue.
    """
    return {"": read_cue_turns(path)}


def encode_srt(turns: Sequence[Turn], recording_path: str, duration: float) -> bytes:
    """Return a cue for each turn, with its speaker as the prefix `[Name]: `, as WhisperX does."""
    from pysubs2 import SSAEvent, SSAFile

    subtitles = SSAFile()
    for turn in turns:
        speaker, text = (
            escape_cue_text(_MARKUP_START.sub(escape_match, part))
            for part in (turn.speaker, turn.text)
        )
        if speaker:
            text = f"[{re.sub(r'[\[\]]', escape_match, speaker)}]: {text}"
        subtitles.append(SSAEvent(round(turn.start * 1000), round(turn.end * 1000), text))
    return subtitles.to_string("srt", keep_ssa_tags=True).encode(errors="replace")
