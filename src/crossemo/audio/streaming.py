"""Audio that is still arriving, to overlapping windows."""

from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import av
import numpy as np
from numpy.typing import NDArray

from crossemo.audio.container import SANDBOXED_OPEN_OPTIONS, make_track_notes, select_track
from crossemo.audio.notes import describe_notes
from crossemo.audio.resampling import downmix_channels, make_mono_frame, resample_frames
from crossemo.audio.timeline import Timeline
from crossemo.core.errors import AudioInputError, CrossemoError
from crossemo.core.parameters import format_parameter
from crossemo.core.progress import record_warning
from crossemo.data.recording import SAMPLE_RATE, Audio, Waveform

WINDOW_SAMPLES = 2 * SAMPLE_RATE
# The audio after the last whole window gets a window of its own if it is at least this long.
_MIN_REMAINDER_SAMPLES = SAMPLE_RATE // 2


def iter_windows(chunks: Iterable[Waveform], hop: float) -> Iterator[tuple[float, float, Waveform]]:
    """Cut a stream into windows of 2 s.

    Args:
        chunks: Consecutive samples at 16 kHz, of shape (channels, time).
        hop: Seconds between the starts of consecutive windows.

    Yields:
        The start and end in seconds, and the mono samples, of shape (time,).

    Raises:
        AudioInputError: If a sample is NaN or infinite.
    """
    buffer: Waveform | None = None
    received_count, covered_count, window_end = 0, 0, WINDOW_SAMPLES
    for chunk in chunks:
        if buffer is None or not buffer.size:
            buffer = chunk
        else:
            history = buffer[:, -WINDOW_SAMPLES:]
            if len(history) != len(chunk):
                history = np.tile(downmix_channels(history), (len(chunk), 1))
            buffer = np.concatenate([history, chunk], axis=1)
        received_count += chunk.shape[1]
        while window_end <= received_count:
            stop = buffer.shape[1] - (received_count - window_end)
            yield (
                (window_end - WINDOW_SAMPLES) / SAMPLE_RATE,
                window_end / SAMPLE_RATE,
                downmix_channels(buffer[:, stop - WINDOW_SAMPLES : stop]),
            )
            covered_count, window_end = window_end, window_end + round(hop * SAMPLE_RATE)
    if (
        buffer is not None
        and received_count - covered_count >= _MIN_REMAINDER_SAMPLES
        and received_count > window_end - WINDOW_SAMPLES
    ):
        yield (
            max(received_count - WINDOW_SAMPLES, 0) / SAMPLE_RATE,
            received_count / SAMPLE_RATE,
            downmix_channels(buffer[:, -WINDOW_SAMPLES:]),
        )


def decode_stream(file: BinaryIO) -> Iterator[Waveform]:
    """Decode a stream as it arrives. Gaps and damaged packets become silence, with a warning.

    Args:
        file: A stream in a format that FFmpeg recognises. It need not be seekable.

    Yields:
        Chunks at 16 kHz, of shape (channels, time).

    Raises:
        CrossemoError: If the format is not recognised, or has no audio that can be decoded.
    """
    options = SANDBOXED_OPEN_OPTIONS | {"max_probe_packets": "1", "analyzeduration": "100000"}
    try:
        container = av.open(_UnbufferedReader(file), "r", options=options, buffer_size=4096)
    except av.FFmpegError as error:
        raise CrossemoError(
            "Cannot decode the stream: its format is not recognised. Send WAV, FLAC, MP3, Ogg or "
            f"WebM, or give the {format_parameter('rate')} of raw 16-bit samples."
        ) from error
    with container:
        try:
            track = select_track(container)
            notes = make_track_notes(container, track)
            timeline = Timeline(container, track, notes)
            for chunk in resample_frames(timeline.iter_events(), None):
                for sentence in describe_notes(notes):
                    record_warning(f"The stream {sentence}")
                notes.clear()
                yield chunk
            if timeline.has_read_error:
                raise AudioInputError(f"cannot be decoded after {timeline.position:.1f} s")
        except AudioInputError as error:
            raise CrossemoError(f"The stream {error}.") from error


def decode_chunks(chunks: Iterable[bytes | NDArray[Any]], rate: int) -> Iterator[Waveform]:
    """Resample uncompressed audio as it arrives.

    Args:
        chunks: Arrays in a shape that `Audio` accepts, or mono 16-bit little-endian bytes, which
            may be split anywhere.
        rate: The sample rate in hertz.

    Returns:
        An iterator of chunks at 16 kHz, of shape (1, time).

    Raises:
        CrossemoError: During iteration, if `rate` or an array is not valid audio.
    """

    def iter_frames() -> Iterator[av.AudioFrame]:
        remainder = b""
        for chunk in chunks:
            if isinstance(chunk, bytes | bytearray):
                data = remainder + chunk
                sample_count = len(data) // 2
                chunk = np.frombuffer(data, "<i2", sample_count)
                remainder = data[2 * sample_count :]
            if np.size(chunk):
                yield make_mono_frame(downmix_channels(Audio(chunk, rate).channels()), rate)

    return resample_frames(iter_frames(), None)


def iter_raw_chunks(file: BinaryIO) -> Iterator[bytes]:
    """Return an iterator of the bytes of `file` as they arrive, at most 8,192 at a time."""
    reader = _UnbufferedReader(file)
    return iter(lambda: reader.read(8192), b"")


class _UnbufferedReader:
    """A reader that cannot seek, and does not wait for a whole buffer."""

    def __init__(self, file: BinaryIO) -> None:
        self.read = getattr(file, "read1", file.read)
