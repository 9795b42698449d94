"""The sample rate and duration of a recording, for interpreting a table's times."""

from typing import NamedTuple

from crossemo.core.errors import AudioInputError
from crossemo.data.recording import Audio

_MICROSECONDS_PER_SECOND = 1e6


class AudioHeader(NamedTuple):
    """A recording's sample rate in Hz and duration in seconds. An unknown value is NaN."""

    sample_rate: float = float("nan")
    duration: float = float("nan")


def read_audio_header(source: str | bytes | Audio) -> AudioHeader:
    """Return what a recording's header states, without decoding the samples.

    Args:
        source: A path, the content of a file, or samples.

    Returns:
        NaN values if the recording cannot be opened. Extraction reports the reason.
    """
    if isinstance(source, Audio):
        return AudioHeader(source.rate, source.channels().shape[1] / source.rate)
    from crossemo.audio.container import open_audio

    try:
        with open_audio(source) as (container, track):
            duration = (container.duration or float("nan")) / _MICROSECONDS_PER_SECOND
            return AudioHeader(track.codec_context.sample_rate or float("nan"), duration)
    except AudioInputError:
        return AudioHeader()
