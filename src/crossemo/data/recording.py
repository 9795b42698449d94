"""Recordings, and the regions of them that a corpus lists."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crossemo.core.errors import CrossemoError

SAMPLE_RATE = 16_000
MAX_CHANNEL_COUNT = 64
#: Mono samples at `SAMPLE_RATE`, of shape (sample_count,).
type Waveform = NDArray[np.float32]

#: The suffixes that a directory search treats as audio. A file given by path may have any suffix.
AUDIO_SUFFIXES = frozenset(
    f".{suffix}"
    for suffix in "wav wave flac aif aiff aifc au snd caf w64 rf64 sph nist wv ape tta mp3 mp2 m4a "  # noqa: SIM905
    "m4b aac ac3 ogg oga opus spx wma amr awb gsm dss mka weba webm mp4 m4v mov mkv avi flv wmv "
    "asf mpg mpeg mts m2ts ts ogv 3gp 3gpp 3ga 3g2".split()
)


@dataclass(frozen=True, eq=False, repr=False)
class Audio:
    """Audio in memory: `samples` of shape (time,), (time, channels) or (channels, time).

    Args:
        samples: Integers or floats at any scale, in at most 64 channels.
        rate: The sample rate in Hz, from 1,000 to 768,000.
        name: The value of the `path` column in outputs.

    Raises:
        CrossemoError: If `samples` has another shape or type, or `rate` is out of range.
    """

    samples: NDArray[Any]
    rate: int
    name: str = "audio"

    def __post_init__(self) -> None:
        samples = np.asarray(self.samples)
        has_too_many_channels = samples.ndim == 2 and min(samples.shape) > MAX_CHANNEL_COUNT
        if samples.ndim not in (1, 2) or has_too_many_channels or samples.dtype.kind not in "fiu":
            raise CrossemoError(
                f"samples must be numbers in 1 to {MAX_CHANNEL_COUNT} channels, got shape "
                f"{samples.shape} and type {samples.dtype} for '{self.name}'."
            )
        if not 1000 <= self.rate <= 768_000:
            raise CrossemoError(
                f"rate must be a sample rate of 1,000 to 768,000 Hz, got {self.rate}."
            )

    def __repr__(self) -> str:
        return self.name

    def channels(self) -> Waveform:
        """Return the samples with shape (channels, time)."""
        samples = np.atleast_2d(np.asarray(self.samples, dtype=np.float32))
        return np.ascontiguousarray(samples.T if len(samples) > samples.shape[1] else samples)


#: A file's absolute path, the bytes of an encoded file, or samples in memory.
type AudioSource = str | bytes | Audio


class Recording(NamedTuple):
    """An audio source identified by its content."""

    source: AudioSource
    #: A hexadecimal digest of the file's bytes, or of the samples, shape and rate of an `Audio`.
    digest: str


class Region(NamedTuple):
    """The part of an audio source that one corpus row refers to."""

    source: AudioSource
    #: In seconds. None means the start of the recording.
    start: float | None = None
    #: In seconds. None means the end of the recording.
    end: float | None = None
    #: Counted from 1. None means the mix of all channels.
    channel: int | None = None
    #: Whether it is a speaker's turn, which is segmented even if it is shorter than 30 s.
    is_turn: bool = False
    #: Whether it is a whole recording that no corpus declares to be one utterance. From recipe 2,
    #: it then gets a segment for each utterance even if it is shorter than 30 s.
    is_bare: bool = False
