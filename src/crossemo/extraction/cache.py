"""Extracted vectors on disk, in one SQLite file that several processes may share."""

import json
import sqlite3
import threading
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from crossemo.audio.notes import DecodeNote
from crossemo.core.errors import CrossemoError
from crossemo.core.files import get_cache_directory
from crossemo.core.progress import logger
from crossemo.core.types import Array
from crossemo.extraction.records import RegionResult, make_record_dtype

_CREATE_SQL = (
    "CREATE TABLE IF NOT EXISTS regions "
    "(key TEXT PRIMARY KEY, feature_count, checksum, records, notes)"
)
_SELECT_SQL = (
    "SELECT feature_count + 0, checksum + 0, CAST(records AS BLOB), CAST(notes AS BLOB) "
    "FROM regions WHERE key = ?"
)
_REPLACE_SQL = "REPLACE INTO regions VALUES (?, ?, ?, ?, ?)"
_FLUSH_INTERVAL_SECONDS = 1.0
# A corrupt schema gives the generic SQLITE_ERROR.
_CORRUPTION_CODES = sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR


class FeatureCache:
    """A thread-safe store of segment records by key.

    An entry that fails its checksum counts as missing, and a corrupt file is replaced. Every method
    raises `CrossemoError` if the file cannot be read or written.

    Args:
        path: The SQLite file, which is created on first use.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._pending_rows: list[tuple[str, int, int, memoryview, bytes]] = []
        self._flush_time = time.monotonic()

    def get(self, key: str) -> RegionResult | None:
        """Return the records and notes under `key`, or None if they are absent or corrupt."""
        row = self._run_transaction(
            lambda connection: connection.execute(_SELECT_SQL, (key,)).fetchone()
        )
        if row is None:
            return None
        feature_count, checksum, content, notes_json = row
        if checksum != _compute_checksum(key, feature_count, content or b"", notes_json or b""):
            return None
        records = np.frombuffer(content, make_record_dtype(feature_count))
        notes = [DecodeNote(*fields) for fields in json.loads(notes_json)] if notes_json else ()
        return RegionResult(records, notes=notes)

    def put(self, key: str, records: Array, notes: Sequence[DecodeNote] = ()) -> None:
        """Store an entry. Entries are written to the disk about once a second.

        Args:
            key: A key from `crossemo.extraction.keys`.
            records: A contiguous array of `make_record_dtype`, of shape (segment_count,).
            notes: What the decoder reported about the region.
        """
        feature_count, content = records.dtype["vector"].shape[0], records.view(np.uint8).data
        notes_json = json.dumps(notes).encode() if notes else b""
        checksum = _compute_checksum(key, feature_count, content, notes_json)
        with self._lock:
            self._pending_rows.append((key, feature_count, checksum, content, notes_json))
            if time.monotonic() - self._flush_time > _FLUSH_INTERVAL_SECONDS:
                self._flush()

    def close(self) -> None:
        """Write pending entries. Any later use fails, which ends interrupted tasks."""
        with self._lock:
            try:
                self._flush()
            finally:
                if self._connection:
                    self._connection.close()

    def _flush(self) -> None:
        if self._pending_rows:
            self._run_transaction(
                lambda connection: connection.executemany(_REPLACE_SQL, self._pending_rows)
            )
        self._pending_rows.clear()
        self._flush_time = time.monotonic()

    def _run_transaction[Result](
        self, action: Callable[[sqlite3.Connection], Result], retry: bool = True
    ) -> Result:
        with self._lock:
            try:
                if self._connection is None:
                    self._connection = sqlite3.connect(
                        self._path, timeout=120, check_same_thread=False
                    )
                    # No write-ahead log, which network file systems cannot share.
                    self._connection.execute("PRAGMA journal_mode = TRUNCATE")
                    self._connection.execute("PRAGMA synchronous = NORMAL")
                    self._connection.execute(_CREATE_SQL)
                with self._connection:
                    return action(self._connection)
            except sqlite3.Error as error:
                if (
                    not retry
                    or getattr(error, "sqlite_errorcode", 0) & 0xFF not in _CORRUPTION_CODES
                ):
                    raise CrossemoError(
                        f"Cannot use the feature cache {self._path}: {error}. Free some disk "
                        "space, or set CROSSEMO_CACHE to another directory."
                    ) from error
            logger.warning("The feature cache is damaged, so it is started afresh.")
            if self._connection:
                self._connection.close()
            self._connection = None
            self._path.unlink(missing_ok=True)
            return self._run_transaction(action, retry=False)


@contextmanager
def open_cache() -> Iterator[FeatureCache]:
    """Yield the cache in the cache directory."""
    with closing(FeatureCache(get_cache_directory() / "vectors.sqlite")) as cache:
        yield cache


def _compute_checksum(
    key: str, feature_count: int, content: bytes | memoryview, notes_json: bytes
) -> int:
    return zlib.crc32(content, zlib.crc32(f"{key} {feature_count} ".encode() + notes_json))
