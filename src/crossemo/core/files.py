"""The cache directory, atomic writes and digests."""

import hashlib
import json
import os
import platform
import shutil
import uuid
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import platformdirs

# Not a `type` alias, because callers pass it to `isinstance`.
PathLike = str | os.PathLike[str]
# Temporary files are named by machine and process, since a directory may be shared.
_TEMPORARY_PREFIX = f".crossemo-{zlib.crc32(platform.node().encode()):08x}-"


def get_cache_directory() -> Path:
    """Return the directory for converted encoders and extracted vectors, creating it if absent."""
    directory = Path(os.environ.get("CROSSEMO_CACHE") or platformdirs.user_cache_dir("crossemo"))
    directory = directory.expanduser()
    directory.mkdir(parents=True, exist_ok=True)
    return directory


def write_atomically(files: Mapping[Path, bytes], *, durable: bool = False) -> None:
    """Write files so that a reader sees the old or the new content of each, never a part.

    None is replaced until all are written, so a full disk leaves the old ones together.

    Args:
        files: The content of each path. Parent directories are created.
        durable: If True, the content is flushed to the disk before this returns.

    Raises:
        OSError: If a file cannot be written. Its `filename` is the destination.
    """
    with stage_files(files, durable=durable) as temporary_paths:
        for path, temporary_path in temporary_paths.items():
            with _attribute_errors_to(path):
                temporary_path.replace(path)


@contextmanager
def stage_files(
    files: Mapping[Path, bytes], *, durable: bool = False
) -> Iterator[dict[Path, Path]]:
    """Write each content to a temporary file beside its destination.

    Args:
        files: The content of each destination. Parent directories are created.
        durable: If True, the content is flushed to the disk.

    Yields:
        The temporary path of each destination. Those still present are removed on exit.

    Raises:
        OSError: If a file cannot be written. Its `filename` is the destination.
    """
    for directory in {path.parent for path in files}:
        directory.mkdir(parents=True, exist_ok=True)
        remove_abandoned_files(directory)
    with _allocate_temporary_paths(files) as temporary_paths:
        for path, temporary_path in temporary_paths.items():
            with _attribute_errors_to(path), temporary_path.open("wb") as file:
                file.write(files[path])
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
        yield temporary_paths


@contextmanager
def back_up_files(paths: Iterable[Path]) -> Iterator[dict[Path, Path]]:
    """Keep a hard link to each file, or a copy where the file system has no hard links.

    Args:
        paths: Existing files.

    Yields:
        The backup of each path. Those still present are removed on exit.

    Raises:
        OSError: If a backup cannot be made. Its `filename` is the original.
    """
    with _allocate_temporary_paths(paths) as backup_paths:
        for path, backup_path in backup_paths.items():
            with _attribute_errors_to(path):
                try:
                    backup_path.hardlink_to(path)
                except OSError:
                    shutil.copyfile(path, backup_path)
        yield backup_paths


def remove_abandoned_files(directory: Path) -> None:
    """Remove the temporary files that killed processes on this machine left in `directory`."""
    for path in directory.glob(f"{_TEMPORARY_PREFIX}*.part"):
        from psutil import pid_exists

        process_id = path.name.removeprefix(_TEMPORARY_PREFIX).partition("-")[0]
        if process_id.isdecimal() and not pid_exists(int(process_id)):
            with suppress(OSError):
                path.unlink()


def compute_file_digest(path: PathLike) -> str:
    """Return the SHA-256 of a file's bytes, as 64 hexadecimal digits.

    Raises:
        OSError: If `path` cannot be read.
    """
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def compute_digest(*parts: Any) -> str:
    """Return a 64-bit digest, as 16 hexadecimal digits.

    Args:
        *parts: Bytes and JSON-serialisable values. Their order and boundaries matter.
    """
    hasher = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else json.dumps(part, sort_keys=True).encode()
        hasher.update(len(data).to_bytes(8, "little"))
        hasher.update(data)
    return hasher.hexdigest()[:16]


@contextmanager
def _allocate_temporary_paths(paths: Iterable[Path]) -> Iterator[dict[Path, Path]]:
    temporary_paths = {
        path: path.with_name(f"{_TEMPORARY_PREFIX}{os.getpid()}-{uuid.uuid4().hex}.part")
        for path in paths
    }
    try:
        yield temporary_paths
    finally:
        for temporary_path in temporary_paths.values():
            # Windows refuses to unlink a hard link to a file that another program has open.
            with suppress(OSError):
                temporary_path.unlink()


@contextmanager
def _attribute_errors_to(path: Path) -> Iterator[None]:
    """Name `path` in an `OSError`, in place of a temporary file that the user never sees."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
