"""Decoded frames of any rate and layout to 16 kHz arrays, and channels to mono."""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby

import av
import numpy as np

from crossemo.audio.timeline import Silence
from crossemo.core.errors import AudioInputError
from crossemo.data.recording import MAX_CHANNEL_COUNT, SAMPLE_RATE, Waveform

_MIN_SAMPLE_RATE = 1000
_MERGED_FRAME_SAMPLES = 2**14


def resample_frames(
    events: Iterable[av.AudioFrame | Silence],
    chunk_samples: int | None = SAMPLE_RATE,
    start_index: int = 0,
) -> Iterator[Waveform]:
    """Convert frames to float32 at 16 kHz. Their rate and layout may change at any frame.

    Args:
        events: Frames, and the silences between them.
        chunk_samples: The preferred length of a chunk. If None, samples are yielded at once.
        start_index: The sample index of the first event, from which a `Silence` is measured.

    Yields:
        Consecutive chunks of shape (channels, time). Silence comes a second at a time.

    Raises:
        AudioInputError: If a frame has over 64 channels, or a rate under 1,000 Hz.
    """
    index, channel_count = start_index, 1
    if chunk_samples is not None:
        events = _merge_frames(events)
    for frame_format, group in groupby(events, key=_get_frame_format):
        if isinstance(frame_format, Silence):
            end_index = round(frame_format.end * SAMPLE_RATE)
            chunks = _iter_silence(channel_count, end_index - index)
        elif frame_format == (SAMPLE_RATE, "s16", "mono"):
            chunks = map(_convert_native_frame, group)  # type: ignore[arg-type]
        else:
            chunks = _resample_uniform_frames(group, chunk_samples)  # type: ignore[arg-type]
        for chunk in chunks:
            channel_count = len(chunk)
            index += chunk.shape[1]
            yield chunk


def downmix_channels(channels: Waveform) -> Waveform:
    """Average channels to mono, first inverting those in opposite phase to the loudest.

    Args:
        channels: Shape (channels, time).

    Returns:
        Shape (time,).

    Raises:
        AudioInputError: If a sample is NaN or infinite.
    """
    if not np.isfinite(channels).all():
        raise AudioInputError("has samples that are NaN or infinite")
    if len(channels) == 1:
        return channels[0]
    centred = channels - channels.mean(axis=1, keepdims=True, dtype=np.float64)
    loudest = centred[np.einsum("ct,ct->c", centred, centred).argmax()]
    signs = np.where(centred @ loudest < 0, -1, 1)
    return (signs * signs[0] / len(channels)).astype(np.float32) @ channels


def make_mono_frame(samples: Waveform, rate: int) -> av.AudioFrame:
    """Return a PyAV frame of `samples`, float32 of shape (time,), at `rate` hertz."""
    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples[None]), "flt", "mono")
    frame.sample_rate = int(rate)
    return frame


def _merge_frames(events: Iterable[av.AudioFrame | Silence]) -> Iterator[av.AudioFrame | Silence]:
    """Join frames of one format, since a call of the resampler costs as much as decoding one."""
    fifo, buffered_count = av.AudioFifo(), 0
    for event in events:
        if isinstance(event, Silence) or event.samples >= _MERGED_FRAME_SAMPLES:
            if buffered_count and (frame := fifo.read()):
                yield frame
            buffered_count = 0
            yield event
            continue
        # The FIFO would reject timestamps that do not count samples from 0.
        event.pts = None
        try:
            fifo.write(event)
        except ValueError:
            # The rate, the sample format or the layout has changed.
            if buffered_count and (frame := fifo.read()):
                yield frame
            fifo, buffered_count = av.AudioFifo(), 0
            fifo.write(event)
        buffered_count += event.samples
        if buffered_count >= _MERGED_FRAME_SAMPLES and (frame := fifo.read()):
            buffered_count = 0
            yield frame
    if buffered_count and (frame := fifo.read()):
        yield frame


def _get_frame_format(event: av.AudioFrame | Silence) -> tuple[int, str, str] | Silence:
    if isinstance(event, Silence):
        return event
    return event.sample_rate, event.format.name, event.layout.name


def _iter_silence(channel_count: int, sample_count: int) -> Iterator[Waveform]:
    for index in range(0, sample_count, SAMPLE_RATE):
        yield np.zeros((channel_count, min(SAMPLE_RATE, sample_count - index)), np.float32)


def _convert_native_frame(frame: av.AudioFrame) -> Waveform:
    """Scale 16-bit mono samples at 16 kHz, for which FFmpeg's filter costs more than decoding."""
    samples = np.frombuffer(memoryview(frame.planes[0]), np.int16, frame.samples)
    return samples[None] * np.float32(2**-15)


def _resample_uniform_frames(
    frames: Iterator[av.AudioFrame], chunk_samples: int | None
) -> Iterator[Waveform]:
    first_frame = next(frames)
    if (channel_count := first_frame.layout.nb_channels) > MAX_CHANNEL_COUNT:
        raise AudioInputError(f"has {channel_count} channels; the limit is {MAX_CHANNEL_COUNT}")
    if (rate := first_frame.sample_rate) < _MIN_SAMPLE_RATE:
        raise AudioInputError(f"has a sample rate of {rate} Hz, under {_MIN_SAMPLE_RATE:,} Hz")
    resampler = av.AudioResampler(format="flt", rate=SAMPLE_RATE, frame_size=chunk_samples)
    try:
        for frame in chain([first_frame], frames, [None]):
            for output in resampler.resample(frame):
                yield np.asarray(output.to_ndarray(), np.float32).reshape(output.samples, -1).T
    except av.FFmpegError as error:
        raise AudioInputError(
            f"cannot be decoded: {channel_count}-channel audio at {rate:,} Hz cannot be resampled"
        ) from error
