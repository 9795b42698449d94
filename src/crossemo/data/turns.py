"""The speaker turn, which annotation files and diarisation both produce."""

from typing import NamedTuple


class Turn(NamedTuple):
    """An interval of a recording, and who speaks in it.

    Attributes:
        start: Seconds from the start of the recording.
        end: Seconds from the start of the recording.
        speaker: The speaker's name within the recording, or "" if it is unknown.
        text: The transcript or label of the interval, or "" if it has none.
        channel: The audio channel, counted from 1, or None for the mix of all channels.
    """

    start: float
    end: float
    speaker: str = ""
    text: str = ""
    channel: int | None = None
