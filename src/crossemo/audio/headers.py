"""What a file's own bytes say about it, where FFmpeg would say nothing or the wrong thing."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

from crossemo.core.errors import AudioInputError, make_read_error

_PREFIX_BYTES = 1024
# A recorder that cannot seek back writes about this, or more, as a 32-bit size.
_UNKNOWN_SIZE_BYTES = 0x7F000000
# Some writers count a few header bytes too many.
_SIZE_TOLERANCE_BYTES = 64
_MAX_OGG_PAGE_BYTES = 65_307
_MAX_CHUNK_COUNT = 100_000
_MATROSKA_MAGIC, _MATROSKA_SEGMENT_ID = b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67"
_ASF_MAGIC, _ASF_FILE_PROPERTIES_ID = b"\x30\x26\xb2\x75", b"\xa1\xdc\xab\x8c\x47\xa9\xcf\x11"
_OTHER_FILE_TYPES = {
    b"PK\x03\x04": "a ZIP archive or an Office document",
    b"\x1f\x8b": "a gzip archive",
    b"%PDF": "a PDF document",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
    b"\x00\x05\x16\x07": "a macOS metadata file",
}


class Header(NamedTuple):
    """The result of `inspect_header`.

    Attributes:
        prefix: The first 1,024 bytes.
        is_truncated: Whether the file is shorter than its header or its last block states.
        is_chained: Whether it is several Ogg or Matroska files in a row, each starting at 0.
    """

    prefix: bytes
    is_truncated: bool = False
    is_chained: bool = False

    @property
    def is_wav(self) -> bool:
        """Whether the file is a little-endian RIFF WAV file."""
        return self.prefix.startswith(b"RIFF") and self.prefix[8:12] == b"WAVE"


@contextmanager
def open_source(source: str | bytes) -> Iterator[BinaryIO]:
    """Open a recording as a seekable binary file.

    Args:
        source: A path, or the bytes of a file.

    Raises:
        AudioInputError: If the file cannot be opened or read.
    """
    try:
        with io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb") as file:
            yield file
    except OSError as error:
        raise make_read_error(error) from error


def inspect_header(file: BinaryIO) -> Header:
    """Compare a file's size with the size that its format states.

    Args:
        file: A seekable file at offset 0. Its offset afterwards is unspecified.

    Raises:
        AudioInputError: If the file is empty, or is a Git LFS pointer.
    """
    prefix, file_size = file.read(_PREFIX_BYTES), file.seek(0, io.SEEK_END)
    if not file_size:
        raise AudioInputError("the file is empty")
    if prefix.startswith(b"version https://git-lfs"):
        raise AudioInputError("is a Git LFS pointer, not audio: run `git lfs pull`")
    if prefix.startswith(b"OggS"):
        return _inspect_ogg(file, prefix, file_size)
    stated_size, is_chained = _read_stated_size(file, prefix), False
    if prefix.startswith(_MATROSKA_MAGIC) and 0 < stated_size < file_size:
        file.seek(stated_size)
        is_chained = file.read(4) == _MATROSKA_MAGIC
    return Header(prefix, stated_size > file_size + _SIZE_TOLERANCE_BYTES, is_chained)


def make_format_error(header: Header) -> AudioInputError:
    """Return the reason why a file that FFmpeg cannot open is unusable, from its `header`."""
    prefix = header.prefix
    file_types = [name for magic, name in _OTHER_FILE_TYPES.items() if prefix.startswith(magic)]
    if prefix[4:8] == b"ftyp":
        cause = "its MP4 index is missing or damaged, as when a recording or a copy is cut off"
    elif header.is_truncated:
        cause = "it is cut off before its audio starts"
    elif file_types:
        cause = f"it is {file_types[0]}, not audio"
    elif re.match(rb"\s*<(!doctype html|html)", prefix, re.IGNORECASE):
        cause = "it is a web page, not audio, as when a download fails"
    elif not prefix.strip(b"\0"):
        cause = "it starts with zero bytes in place of a header, as when a copy fails"
    elif not re.search(rb"[\x00-\x08\x0e-\x1a]", prefix):
        cause = "it is text, not audio"
    else:
        cause = "it is not in a supported audio format, or its header is damaged"
    return AudioInputError(f"cannot be decoded: {cause}")


def _read_stated_size(file: BinaryIO, prefix: bytes) -> int:
    """Return the file size in bytes that the header implies, or 0 if it implies none."""
    magic = prefix[:4]
    if magic in (b"RIFF", b"RIFX", b"FORM"):
        size = int.from_bytes(prefix[4:8], "little" if magic == b"RIFF" else "big")
        return size if size < _UNKNOWN_SIZE_BYTES else 0
    if magic == b".snd":
        size = int.from_bytes(prefix[8:12])
        return int.from_bytes(prefix[4:8]) + size if size < _UNKNOWN_SIZE_BYTES else 0
    if magic in (b"RF64", b"BW64", b"riff"):
        offset = 16 if magic == b"riff" else 20
        size = int.from_bytes(prefix[offset : offset + 8], "little")
        return size if size < 2**62 else 0
    if magic == b"NIST":
        return _read_sphere_size(prefix)
    if magic == _MATROSKA_MAGIC:
        return _read_matroska_size(prefix)
    if magic == _ASF_MAGIC and (offset := prefix.find(_ASF_FILE_PROPERTIES_ID)) >= 0:
        is_broadcast = int.from_bytes(prefix[offset + 88 : offset + 89]) & 1
        return 0 if is_broadcast else int.from_bytes(prefix[offset + 40 : offset + 48], "little")
    if magic == b"caff":
        return _read_caf_size(file)
    return _read_mp4_size(file) if prefix[4:8] == b"ftyp" else 0


def _read_sphere_size(prefix: bytes) -> int:
    if b"shorten" in prefix or b"wavpack" in prefix:
        return 0
    size = 1
    for field in b"sample_count", b"sample_n_bytes", b"channel_count":
        match = re.search(field + rb" -i (\d{1,18})", prefix)
        size *= int(match[1]) if match else 0
    return size + _PREFIX_BYTES if size else 0


def _read_matroska_size(prefix: bytes) -> int:
    offset = prefix.find(_MATROSKA_SEGMENT_ID) + 4
    if not 4 <= offset < len(prefix):
        return 0
    # An EBML size has as many bytes as its first set bit says. All ones means unknown.
    byte_count = 9 - prefix[offset].bit_length()
    mask = (1 << 7 * byte_count) - 1
    size = int.from_bytes(prefix[offset : offset + byte_count]) & mask
    return 0 if size == mask or byte_count > 8 else offset + byte_count + size


def _read_caf_size(file: BinaryIO) -> int:
    offset = 8
    for _ in range(_MAX_CHUNK_COUNT):
        file.seek(offset)
        chunk_header = file.read(12)
        size = int.from_bytes(chunk_header[4:], signed=True)
        if len(chunk_header) < 12 or not 0 <= size < 2**40:
            break
        offset += 12 + size
        if chunk_header.startswith(b"data"):
            return offset
    return 0


def _read_mp4_size(file: BinaryIO) -> int:
    """Return the end of the last top-level box that holds media or its index."""
    offset = stated_size = 0
    for _ in range(_MAX_CHUNK_COUNT):
        file.seek(offset)
        box_header = file.read(16)
        size = int.from_bytes(box_header[:4])
        if size == 1:
            size = int.from_bytes(box_header[8:])
        if len(box_header) < 8 or not 8 <= size < 2**40:
            break
        offset += size
        if box_header[4:8] in (b"mdat", b"moov", b"moof"):
            stated_size = offset
    return stated_size


def _inspect_ogg(file: BinaryIO, prefix: bytes, file_size: int) -> Header:
    file.seek(max(file_size - _MAX_OGG_PAGE_BYTES, 0))
    # Offsets are those of RFC 3533, less the five bytes of the capture pattern and the version.
    _, pattern, page = file.read().rpartition(b"OggS\0")
    if not pattern or len(page) < 22:
        return Header(prefix, is_truncated=True)
    segment_count = page[21]
    page_size = 22 + segment_count + sum(page[22 : 22 + segment_count])
    return Header(prefix, len(page) < page_size, is_chained=page[9:13] not in prefix)
