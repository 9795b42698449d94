"""Exclusive use of a directory by one job."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from crossemo.core.errors import CrossemoError
from crossemo.core.parameters import format_parameter
from crossemo.core.progress import logger

LOCK_FILE_NAME = ".crossemo-lock"


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Hold an operating-system lock on `directory`, which ends with the process if it is killed.

    Args:
        directory: Created if absent, with its parents. On exit, those that were created and are
            still empty are removed.

    Raises:
        CrossemoError: If another process or thread holds the lock.
    """
    created_directories = [
        path for path in (directory, *directory.absolute().parents) if not path.exists()
    ]
    directory.mkdir(parents=True, exist_ok=True)
    try:
        with hold_lock(directory / LOCK_FILE_NAME, directory, "job"):
            yield
    finally:
        with suppress(OSError):
            for path in created_directories:
                path.rmdir()


@contextmanager
def hold_lock(lock_path: Path, protected_path: Path, holder: str) -> Iterator[None]:
    """Hold an exclusive file lock for the duration of the block, and then remove its file.

    Args:
        lock_path: The lock's file.
        protected_path: The output that the lock stands for, which messages name.
        holder: What messages call a process that uses it, such as "job".

    Raises:
        CrossemoError: If another process or thread holds the lock.
    """
    from filelock import FileLock, Timeout

    # A soft lock is a marker file, which would outlive a job that is killed on another machine.
    lock = FileLock(lock_path, blocking=False, thread_local=False, fallback_to_soft=False)
    try:
        lock.acquire()
    except Timeout:
        raise CrossemoError(
            f"{protected_path} is in use by another crossemo {holder}. Wait until that {holder} "
            f"ends, or choose another {format_parameter('out')}."
        ) from None
    except OSError as error:
        logger.warning(
            "%s cannot be locked (%s), so run only one %s in it at a time.",
            protected_path,
            error.strerror,
            holder,
        )
    try:
        yield
    finally:
        # Unlinking before the release is safe, since filelock rejects a lock on an unlinked
        # file. On Windows it fails, and filelock unlinks the file itself.
        with suppress(OSError):
            lock_path.unlink()
        lock.release()
