"""What decoding found in a recording that the user should know, and its wording."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from crossemo.core.progress import format_timestamp

_MAX_LISTED_SPANS = 5
# Spans closer than this are reported as one.
_MAX_MERGE_GAP_SECONDS = 0.5

type NoteKind = Literal[
    "damaged", "gap", "timestamp_jump", "truncated", "shortfall", "multiple_tracks"
]


class DecodeNote(NamedTuple):
    """One finding about a recording. Every field is a JSON value, so a cache can store it.

    Attributes:
        kind: `damaged` is a span that does not decode and `gap` one with no packets; both are
            replaced by silence. `timestamp_jump` is a jump too long to be a gap. `truncated` is
            a file that is cut off, `shortfall` a complete file that decodes to less than its
            stated duration, and `multiple_tracks` one with several audio tracks.
        start: Seconds in the recording. For `truncated` and `shortfall`, where the audio ends.
        end: Seconds in the recording. For those two, the stated duration, if there is one.
        detail: For `multiple_tracks`, a phrase that says which track is used.
    """

    kind: NoteKind
    start: float | None = None
    end: float | None = None
    detail: str = ""


def describe_notes(notes: Iterable[DecodeNote]) -> list[str]:
    """Describe the notes of one recording.

    Args:
        notes: Notes from any number of its regions. Duplicates are merged.

    Returns:
        At most one sentence for each kind, written to follow the recording's name.
    """
    notes_by_kind: dict[str, list[DecodeNote]] = {}
    for note in notes:
        notes_by_kind.setdefault(note.kind, []).append(note)
    sentences = []
    if track_notes := notes_by_kind.get("multiple_tracks"):
        sentences.append(f"has several audio tracks: {track_notes[0].detail}.")
    if damage_notes := notes_by_kind.get("damaged"):
        sentences.append(
            f"has damaged audio (invalid packets) {_format_spans(damage_notes)}. The rest is used."
        )
    if gap_notes := notes_by_kind.get("gap"):
        sentences.append(
            f"has no audio {_format_spans(gap_notes)}: packets are missing or damaged. "
            "That time counts as silence."
        )
    if jump_notes := notes_by_kind.get("timestamp_jump"):
        sentences.append(
            f"has an implausible jump in its timestamps {_format_spans(jump_notes)}. The jump is "
            "ignored, so later times may differ from a player's."
        )
    if truncation_notes := notes_by_kind.get("truncated"):
        note = truncation_notes[0]
        stated_duration = f", but its header states {_format_time(note.end)}" if note.end else ""
        sentences.append(
            f"is cut off: its audio ends at {_format_time(note.start or 0)}{stated_duration}. "
            "The audio up to there is used."
        )
    if shortfall_notes := notes_by_kind.get("shortfall"):
        note = shortfall_notes[0]
        sentences.append(
            f"decodes to {_format_time(note.start or 0)}, but its header states "
            f"{_format_time(note.end or 0)}. Audio is missing, so later times may be early."
        )
    return sentences


def _format_time(seconds: float) -> str:
    return f"{seconds:.1f} s" + (f" ({format_timestamp(seconds)})" if seconds >= 60 else "")


def _format_spans(notes: list[DecodeNote]) -> str:
    spans: list[list[float]] = []
    for start, end in sorted((note.start or 0, note.end or 0) for note in notes):
        if spans and start <= spans[-1][1] + _MAX_MERGE_GAP_SECONDS:
            spans[-1][1] = max(spans[-1][1], end)
        else:
            spans.append([start, end])
    phrases = [
        f"at {_format_time(start)}"
        if end - start < 0.1
        else f"from {_format_time(start)} to {_format_time(end)}"
        for start, end in spans[:_MAX_LISTED_SPANS]
    ]
    if len(spans) > _MAX_LISTED_SPANS:
        phrases.append(f"and in {len(spans) - _MAX_LISTED_SPANS:,} more spans")
    return ", ".join(phrases)
