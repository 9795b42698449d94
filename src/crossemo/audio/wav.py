"""Reading 16-bit PCM WAV at 16 kHz directly, since opening FFmpeg costs more than the samples."""

import io
import struct
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import numpy as np

from crossemo.audio.headers import Header
from crossemo.data.recording import SAMPLE_RATE, Waveform

_PCM_FORMAT_TAG = 1
_READ_SAMPLES = 30 * SAMPLE_RATE


class PcmExtent(NamedTuple):
    """The byte offset of a mono file's first sample, and its number of samples."""

    offset: int
    sample_count: int


def find_pcm_extent(file: BinaryIO, header: Header) -> PcmExtent | None:
    """Locate the samples of a mono, 16-bit, 16 kHz WAV file whose sizes are consistent.

    Args:
        file: The seekable file.
        header: The result of `inspect_header` for it.

    Returns:
        None for any other file, which FFmpeg then decodes.
    """
    if not header.is_wav or header.is_truncated:
        return None
    prefix, offset, has_expected_format = header.prefix, 12, False
    while offset + 8 <= len(prefix):
        chunk_id, size = struct.unpack_from("<4sI", prefix, offset)
        offset += 8
        if chunk_id == b"fmt " and size >= 16 and offset + 16 <= len(prefix):
            fields = struct.unpack_from("<HHI4xHH", prefix, offset)
            has_expected_format = fields == (_PCM_FORMAT_TAG, 1, SAMPLE_RATE, 2, 16)
        elif chunk_id == b"data":
            is_complete = size > 1 and offset + size <= file.seek(0, io.SEEK_END)
            return PcmExtent(offset, size // 2) if has_expected_format and is_complete else None
        offset += size + size % 2
    return None


def read_pcm_chunks(
    file: BinaryIO, extent: PcmExtent, start_index: int, end_index: int | None
) -> Iterator[tuple[int, Waveform]]:
    """Read a range of samples, scaled as FFmpeg scales them.

    Args:
        file: The seekable file.
        extent: The result of `find_pcm_extent` for it.
        start_index: The first sample. If it is past the end, only the last sample is read.
        end_index: The sample after the last, or None for the end of the file.

    Yields:
        The index of a chunk's first sample, and the chunk, of shape (1, time).
    """
    start_index = min(max(start_index, 0), extent.sample_count - 1)
    stop_index = extent.sample_count if end_index is None else min(end_index, extent.sample_count)
    stop_index = max(stop_index, start_index + 1)
    file.seek(extent.offset + 2 * start_index)
    for index in range(start_index, stop_index, _READ_SAMPLES):
        data = file.read(2 * min(_READ_SAMPLES, stop_index - index))
        yield index, np.frombuffer(data, "<i2", len(data) // 2)[None] * np.float32(2**-15)
