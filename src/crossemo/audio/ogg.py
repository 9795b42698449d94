"""Splitting a chained Ogg file, at whose links FFmpeg stops if the rate or the layout changes."""

import mmap
import re
from collections.abc import Generator
from itertools import pairwise

from crossemo.audio.headers import open_source

# The capture pattern, version 0, the beginning-of-stream flag and a granule position of 0.
_FIRST_PAGE_PATTERN = re.compile(rb"OggS\0\x02\0{8}")
_PAGE_HEADER_BYTES = 27


def iter_ogg_links(source: str | bytes) -> Generator[bytes]:
    """Yield each link of a chained Ogg file, which is a complete Ogg file itself.

    Args:
        source: A path, or the bytes of a file.

    Raises:
        AudioInputError: If the file cannot be read.
    """
    if isinstance(source, bytes):
        yield from _split_links(source)
        return
    with open_source(source) as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        yield from _split_links(data)


def _split_links(data: bytes | mmap.mmap) -> Generator[bytes]:
    offsets, previous_end = [0], 0
    for offset in [match.start() for match in _FIRST_PAGE_PATTERN.finditer(data)]:
        # The first pages of one link's tracks are adjacent.
        if offset != previous_end:
            offsets.append(offset)
        table_start = offset + _PAGE_HEADER_BYTES
        table_end = table_start + int.from_bytes(data[table_start - 1 : table_start])
        previous_end = table_end + sum(data[table_start:table_end])
    for start, end in pairwise([*offsets, len(data)]):
        yield data[start:end]
