"""Encoded recordings with tone bursts at known times, and with faults in their packets."""

import io
from fractions import Fraction
from functools import cache

import av
import numpy as np

from crossemo.audio.decode import read_blocks
from crossemo.data.recording import SAMPLE_RATE, Audio, Region

DURATION = 12
BURST_TIMES = (1, 4, 10)


def decode(source, start=None, end=None, channel=None):
    """Return the samples of a region and its notes."""
    source = source if isinstance(source, Audio | bytes) else str(source)
    notes = []
    return np.concatenate(list(read_blocks(Region(source, start, end, channel), notes))), notes


def find_burst_times(waveform, offset=0):
    """Return the start of each burst in seconds."""
    loud_times = np.flatnonzero(np.abs(waveform) > 0.25) / SAMPLE_RATE
    return list(offset + loud_times[np.diff(loud_times, prepend=-1) > 0.5])


@cache
def encode_bursts(
    container,
    codec,
    *,
    rate=SAMPLE_RATE,
    layout="mono",
    tracks=(BURST_TIMES,),
    default_track=None,
    has_video=False,
    edit_packet=None,
    **options,
):
    """Return a file of 12 s with a 0.3 s tone at each time in each of `tracks`.

    `edit_packet(seconds, data)` returns an audio packet's new time and data, or None to drop it.
    """
    buffer, packets = io.BytesIO(), []
    time = np.arange(DURATION * rate) / rate
    with av.open(buffer, "w", format=container, container_options=options) as file:
        video = file.add_stream("mpeg2video", rate=25, width=32, height=32) if has_video else None
        streams = [file.add_stream(codec, rate=rate, layout=layout) for _ in tracks]
        for index, stream in enumerate(streams):
            if codec == "libopus":
                stream.codec_context.options = {"compression_level": "0"}
            if index == default_track:
                stream.disposition = av.stream.Disposition.default
        for index in range(25 * DURATION * has_video):
            picture = av.VideoFrame.from_ndarray(np.zeros((48, 32), np.uint8), "yuv420p")
            picture.pts, picture.time_base = index, Fraction(1, 25)
            packets += video.encode(picture)
        for stream, burst_times in zip(streams, tracks, strict=True):
            envelope = sum((start <= time) & (time < start + 0.3) for start in burst_times)
            samples = 0.5 * np.sin(2 * np.pi * 500 * time) * envelope
            samples += np.random.default_rng(0).normal(0, 0.003, len(time))
            for index, chunk in enumerate(np.split(samples.astype(np.float32), DURATION * 10)):
                channels = np.tile(chunk, (av.AudioLayout(layout).nb_channels, 1))
                frame = av.AudioFrame.from_ndarray(channels, "fltp", layout)
                frame.sample_rate, frame.pts = rate, index * len(chunk)
                packets += _edit_packets(stream.encode(frame), edit_packet)
            packets += _edit_packets(stream.encode(None), edit_packet)
        file.mux(sorted(packets, key=lambda packet: (packet.dts or 0) * packet.time_base))
    return buffer.getvalue()


def _edit_packets(packets, edit_packet):
    for packet in packets:
        if edit_packet is None or not packet.size:
            yield packet
        elif edited := edit_packet(packet.pts * packet.time_base, bytes(packet)):
            packet.pts = packet.dts = round(edited[0] / packet.time_base)
            packet.update(edited[1])
            yield packet
