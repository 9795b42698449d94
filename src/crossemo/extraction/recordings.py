"""Identifying audio sources by their content."""

import hashlib
import stat
from pathlib import Path

from crossemo.core.errors import AudioInputError, make_read_error
from crossemo.core.files import compute_digest, compute_file_digest
from crossemo.data.recording import Audio, AudioSource, Recording


class RecordingIndex:
    """Computes each source's digest once, however many regions refer to it."""

    def __init__(self) -> None:
        self._recordings: dict[AudioSource, Recording] = {}
        self._file_states: dict[str, tuple[int, int]] = {}

    def get_recording(self, source: AudioSource) -> Recording:
        """Return `source` with the digest of its content.

        Raises:
            AudioInputError: If `source` is a path that is not a readable regular file.
        """
        if source not in self._recordings:
            self._recordings[source] = Recording(source, self._compute_digest(source))
        return self._recordings[source]

    def has_changed(self, source: AudioSource) -> bool:
        """Return whether `source` is a file that was modified or removed since it was digested."""
        try:
            return isinstance(source, str) and _read_file_state(source) != self._file_states[source]
        except OSError, AudioInputError:
            return True

    def _compute_digest(self, source: AudioSource) -> str:
        if isinstance(source, Audio):
            samples = source.channels()
            return compute_digest(samples.tobytes(), samples.shape, int(source.rate))
        if isinstance(source, bytes):
            return hashlib.sha256(source).hexdigest()
        try:
            self._file_states[source] = _read_file_state(source)
            return compute_file_digest(source)
        except OSError as error:
            raise make_read_error(error) from error


def _read_file_state(path: str) -> tuple[int, int]:
    """Return a regular file's size in bytes and modification time in nanoseconds."""
    status = Path(path).stat()
    if not stat.S_ISREG(status.st_mode):
        raise AudioInputError("is not a regular file")
    return status.st_size, status.st_mtime_ns
