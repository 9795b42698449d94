"""Decoding text files."""

import gzip
import io
from pathlib import Path

from crossemo.core import limits
from crossemo.core.errors import CrossemoError

# Unicode, and the code pages that Windows saves text in.
_ENCODINGS = [
    "ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp932", "cp949", "gb18030", "big5",
    *(f"cp{page}" for page in range(1250, 1258)),
]  # fmt: skip


def open_text(path: Path) -> io.TextIOWrapper:
    """Return a seekable stream of a file's text, with its line endings unchanged.

    Args:
        path: A text file in any common encoding. One that ends in `.gz` is decompressed.

    Raises:
        CrossemoError: If the content is over `limits.MAX_TABLE_BYTES`.
        OSError: If the file cannot be read.
    """
    import chardet

    if path.suffix.lower() == ".gz":
        with gzip.open(path) as file:
            content = file.read(limits.MAX_TABLE_BYTES + 1)
        check_table_size(len(content), path)
    else:
        check_table_size(path.stat().st_size, path)
        content = path.read_bytes()
    detection = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)
    encoding = detection["encoding"] or "utf-8"
    return io.TextIOWrapper(io.BytesIO(content), encoding, "replace", newline="")


def read_text(path: Path) -> str:
    """Return all of a file's text. The argument and the exceptions are those of `open_text`."""
    return open_text(path).read()


def get_format_suffix(path: Path) -> str:
    """Return the suffix of `path` in lower case, ignoring a final `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def check_table_size(byte_count: int, path: Path) -> None:
    """Raise `CrossemoError` if `byte_count`, the size of `path`, is over the limit for a table."""
    if byte_count > limits.MAX_TABLE_BYTES:
        raise CrossemoError(f"{path} is over the limit of 1 GB for a table. Split it.")
