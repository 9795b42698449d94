"""Transcripts in JSON from Whisper, WhisperX, whisper.cpp and the Transformers pipeline.

pysubs2's loader for these keeps no speakers, so the standard library reads them.
"""

import json
from itertools import groupby
from pathlib import Path
from typing import Any

from crossemo.core.errors import CrossemoError
from crossemo.data.turns import Turn
from crossemo.formats.annotations.text import is_non_speech, read_lines, warn_non_speech

_SEGMENT_KEYS = "segments", "speakers", "chunks", "transcription"


def read_whisper(path: Path) -> dict[str, list[Turn]]:
    """Return under the id "" a turn for each segment, or for each speaker's words within it.

    Raises:
        CrossemoError: If the file is not JSON, has no segments, or has a segment without times.
    """
    try:
        content = json.loads("\n".join(read_lines(path)))
    except (ValueError, RecursionError) as error:
        raise CrossemoError(f"{path.name} is not valid JSON: {error}.") from error
    if isinstance(content, dict):
        lists = [content[key] for key in _SEGMENT_KEYS if isinstance(content.get(key), list)]
        content = max(lists, key=bool, default=None)
    if not isinstance(content, list):
        raise CrossemoError(f"{path.name} is not a Whisper transcript: it has no list 'segments'.")
    turns = []
    for number, segment in enumerate(content, 1):
        try:
            turns += _read_segment(segment)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise CrossemoError(
                f"{path.name}, segment {number}: expected 'start' and 'end' in seconds, got "
                f"{json.dumps(segment, ensure_ascii=False)[:120]}."
            ) from error
    non_speech = {turn.text for turn in turns if is_non_speech(turn.text, is_transcript=True)}
    warn_non_speech((turn.text for turn in turns if turn.text in non_speech), path.name)
    return {"": [turn for turn in turns if turn.text not in non_speech]}


def _read_segment(segment: dict[str, Any]) -> list[Turn]:
    if "offsets" in segment:
        start, end = (segment["offsets"][key] / 1000 for key in ("from", "to"))
    else:
        start, end = map(float, segment.get("timestamp") or (segment["start"], segment["end"]))
    speaker = _get_speaker(segment)
    # WhisperX cannot align some words, such as numerals. They stay with the word before them.
    words: list[Turn] = []
    for word in segment.get("words") or ():
        text = str(word.get("word") or word.get("text") or "").strip()
        previous = words[-1] if words else Turn(start, start, speaker)
        if word.get("start") is None or word.get("end") is None:
            words.append(Turn(previous.end, previous.end, previous.speaker, text))
        else:
            word_speaker = _get_speaker(word) or previous.speaker
            words.append(Turn(float(word["start"]), float(word["end"]), word_speaker, text))
    word_speakers = {word.speaker for word in words} - {""}
    if len(word_speakers) < 2:
        speaker = speaker or next(iter(word_speakers), "")
        return [Turn(start, end, speaker, str(segment.get("text") or ""))]
    runs = [list(run) for _, run in groupby(words, lambda word: word.speaker)]
    return [run[0]._replace(end=run[-1].end, text=" ".join(w.text for w in run)) for run in runs]


def _get_speaker(record: dict[str, Any]) -> str:
    return "" if record.get("speaker") is None else str(record["speaker"])
