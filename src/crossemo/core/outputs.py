"""Writing results without destroying anything that crossemo did not write."""

import hashlib
import json
import math
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath
from typing import Any

from crossemo.core.errors import CrossemoError
from crossemo.core.files import (
    PathLike,
    back_up_files,
    compute_file_digest,
    remove_abandoned_files,
    stage_files,
    write_atomically,
)
from crossemo.core.locking import lock_directory
from crossemo.core.parameters import format_argument, format_parameter
from crossemo.core.progress import record_warning

#: The SHA-256 of every file that crossemo has written in the directory, one on each line.
CHECKSUM_FILE_NAME = ".crossemo-outputs"
#: A JSON list of the names that the last `write_results` wrote.
MANIFEST_FILE_NAME = ".crossemo-results"
#: Present only while files are being replaced, and so after a kill at that moment.
INCOMPLETE_FILE_NAME = "INCOMPLETE.txt"
_INCOMPLETE_TEXT = (
    b"crossemo was stopped while it replaced the files in this directory, so they may come from\n"
    b"two different runs. Run the command again; it removes this file when it has finished.\n"
)
# Version 0.2 wrote no manifest. These are the results whose names varied between its runs.
_UNLISTED_RESULT_PATTERNS = "predictions.jsonl", "timelines/*", "predictions/*.csv"
_MAX_LISTED_NAMES = 5


class OutputDirectory:
    """Named files in one directory, beside a checksum file that lists what crossemo wrote.

    A file is replaced or removed only while its digest is listed, so a user's own file and an
    output that they have edited are both safe. A job gets one from `lock_output_directory`.

    Args:
        path: The directory. It is created by the first write.
        names: Relative paths to check now, so that a job can stop before it starts.

    Raises:
        CrossemoError: If `path` is not a writable directory, or a named file is not an unedited
            output or is open in another program.
    """

    def __init__(self, path: PathLike, names: Iterable[str] = ()) -> None:
        self.path = Path(path).expanduser()
        ancestors = self.path, *self.path.absolute().parents
        existing_path = next(ancestor for ancestor in ancestors if ancestor.exists())
        if not existing_path.is_dir():
            raise CrossemoError(
                f"{existing_path} is a file. Give {format_parameter('out')} a directory."
            )
        if not os.access(existing_path, os.W_OK):
            raise CrossemoError(
                f"{existing_path} cannot be written to. Choose another {format_parameter('out')}."
            )
        self.check_replaceable(names)

    def write(self, files: Mapping[str, bytes | None]) -> None:
        """Write all of `files` or none of them, and leave other files as they are.

        Args:
            files: The content of each relative path, or None to remove that file.

        Raises:
            CrossemoError: If a file is not an unedited output, or is open in another program.
            OSError: If a file cannot be written, as on a full disk.
        """
        self.check_replaceable(files)
        was_incomplete = (self.path / INCOMPLETE_FILE_NAME).exists()
        # Only a complete set of results can clear the marker that a killed set left.
        keeps_marker = was_incomplete and (self.path / MANIFEST_FILE_NAME).exists()
        self._commit(files, clears_marker=not keeps_marker and (len(files) > 1))

    def write_results(self, files: Mapping[str, bytes | None]) -> None:
        """Replace the previous job's results with `files`, all or none of them.

        Previous results that are not in `files` are removed if unedited. Edited ones are kept
        and named in a warning.

        Args:
            files: The content of each relative path, or None if the job has no such file.

        Raises:
            CrossemoError: If a file is not an unedited output, or is open in another program.
            OSError: If a file cannot be written, as on a full disk.
        """
        self.check_replaceable(files)
        written_names = sorted(name for name, data in files.items() if data is not None)
        stale_names, edited_names = self._find_previous_results(files)
        self.check_replaceable(stale_names)
        # Both sets are listed meanwhile, so that the run after a kill finds either's files.
        previous_names = [name for name in files if (self.path / name).exists()]
        self._write_manifest({*written_names, *previous_names, *stale_names, *edited_names})
        # Removals come first: where case is ignored, a stale name may be a new file's too.
        self._commit(dict.fromkeys(stale_names) | dict(files), clears_marker=True)
        self._write_manifest({*written_names, *edited_names})
        for directory in {(self.path / name).parent for name in stale_names} - {self.path}:
            remove_abandoned_files(directory)
            with suppress(OSError):
                directory.rmdir()
        if edited_names:
            listed_names = edited_names[:_MAX_LISTED_NAMES]
            if unlisted_count := len(edited_names) - len(listed_names):
                listed_names.append(f"and {unlisted_count:,} more")
            record_warning(
                f"These files in {self.path} are not results of this run, and are kept because "
                f"they were edited or added: {', '.join(listed_names)}."
            )

    def is_intact(self, name: str) -> bool:
        """Return whether the file at the relative path `name` is exactly as crossemo wrote it."""
        return _has_listed_digest(self.path / name, self._read_checksums())

    def check_replaceable(self, names: Iterable[str]) -> None:
        """Check that each file is absent, empty or an unedited output.

        Args:
            names: Relative paths.

        Raises:
            CrossemoError: If a file is not an unedited output, or is open in another program.
        """
        existing_paths = [path for name in names if (path := self.path / name).exists()]
        checksums = self._read_checksums() if existing_paths else set()
        for path in existing_paths:
            try:
                is_empty = path.is_file() and path.stat().st_size == 0
                if not is_empty and not _has_listed_digest(path, checksums):
                    raise CrossemoError(
                        f"{path} was not written by crossemo, or has been edited since, so it is "
                        f"left as it is. Move it away, or choose another {format_parameter('out')}."
                    )
                if os.name == "nt":
                    # A spreadsheet program shares an open file for reading only.
                    path.open("r+b").close()
            except PermissionError as error:
                raise _make_in_use_error(path) from error

    def _read_checksums(self) -> set[str]:
        try:
            lines = (self.path / CHECKSUM_FILE_NAME).read_text("ascii", "replace").split()
        except FileNotFoundError:
            return set()
        # A kill can leave a partial line, to which the next digest is appended.
        return {line[-64:] for line in lines}

    def _find_previous_results(self, current_names: Collection[str]) -> tuple[list[str], list[str]]:
        """Return the previous results outside `current_names`: the unedited, and the edited."""
        checksums = self._read_checksums()
        try:
            names = [str(name) for name in json.loads((self.path / MANIFEST_FILE_NAME).read_text())]
        except FileNotFoundError, ValueError, TypeError:
            patterns = _UNLISTED_RESULT_PATTERNS if checksums else ()
            paths = (path for pattern in patterns for path in self.path.glob(pattern))
            names = [path.relative_to(self.path).as_posix() for path in paths]
        stale_names: list[str] = []
        edited_names: list[str] = []
        for name in sorted(set(names).difference(current_names)):
            path, relative_path = self.path / name, PurePath(name)
            is_inside = not relative_path.anchor and ".." not in relative_path.parts
            if is_inside and path.is_file() and not path.match(".crossemo-*"):
                (stale_names if _has_listed_digest(path, checksums) else edited_names).append(name)
        return stale_names, edited_names

    def _write_manifest(self, names: Iterable[str]) -> None:
        write_atomically({self.path / MANIFEST_FILE_NAME: encode_json(sorted(names))})

    def _commit(self, files: Mapping[str, bytes | None], *, clears_marker: bool) -> None:
        """Apply `files` in order, and restore the previous files if one step fails."""
        self.path.mkdir(parents=True, exist_ok=True)
        paths = [self.path / name for name in files]
        contents = {self.path / name: data for name, data in files.items() if data is not None}
        # Checksums go first: after a kill, whichever version is on disk is listed.
        with (self.path / CHECKSUM_FILE_NAME).open("a", encoding="ascii") as checksum_file:
            checksum_file.writelines(
                f"{hashlib.sha256(data).hexdigest()}\n" for data in contents.values()
            )
        marker_path = self.path / INCOMPLETE_FILE_NAME
        # One file is replaced in one step, which needs neither a marker nor a backup.
        creates_marker = len(paths) > 1 and not marker_path.exists()
        existing_paths = [path for path in paths if path.exists()] if len(paths) > 1 else []
        with stage_files(contents) as staged_paths, back_up_files(existing_paths) as backup_paths:
            if creates_marker:
                write_atomically({marker_path: _INCOMPLETE_TEXT})
            changed_paths: list[Path] = []
            try:
                for path in paths:
                    _replace_file(path, staged_paths.get(path))
                    changed_paths.append(path)
            except OSError, CrossemoError:
                for path in reversed(changed_paths):
                    _replace_file(path, backup_paths.get(path))
                if creates_marker:
                    marker_path.unlink()
                raise
        if creates_marker or clears_marker:
            marker_path.unlink(missing_ok=True)


@contextmanager
def lock_output_directory(
    path: PathLike | None, names: Iterable[str] = ()
) -> Iterator[OutputDirectory | None]:
    """Reserve a directory for one job, for the duration of the block.

    Args:
        path: The directory, or None if the job writes nothing.
        names: Relative paths of the job's outputs, which are checked before the job starts.

    Yields:
        The directory, or None if `path` is None.

    Raises:
        CrossemoError: If another job is using `path`, or `OutputDirectory` refuses it.
    """
    if path is None:
        yield None
        return
    output_directory = OutputDirectory(path)
    with lock_directory(output_directory.path):
        output_directory.check_replaceable(names)
        yield output_directory


class OutputFile:
    """One output file, under the same protection as `OutputDirectory`.

    Args:
        path: The file.
        suffixes: The permitted suffixes, in lower case with the dot. If empty, any is permitted.

    Raises:
        CrossemoError: If `path` is a directory, has another suffix, or cannot be replaced.
    """

    def __init__(self, path: PathLike, suffixes: Sequence[str] = ()) -> None:
        self.path = Path(path).expanduser()
        if self.path.is_dir():
            raise CrossemoError(
                f"{self.path} is a directory. Give {format_parameter('out')} a file name."
            )
        if suffixes and self.path.suffix.lower() not in suffixes:
            raise CrossemoError(
                f"{format_argument('out', self.path.name)} must end in {' or '.join(suffixes)}."
            )
        self._directory = OutputDirectory(self.path.parent, [self.path.name])

    def write(self, content: bytes) -> None:
        """Replace the file atomically with `content`.

        Raises:
            CrossemoError: If the file is not an unedited output, or is open in another program.
            OSError: If it cannot be written.
        """
        self._directory.write({self.path.name: content})


def encode_json(value: Any) -> bytes:
    """Return strict, indented JSON in UTF-8.

    Args:
        value: Nested containers and arrays. NaN and infinity become null, and other objects
            their `repr`.
    """
    text = json.dumps(_convert_to_builtins(value), indent=2, allow_nan=False, default=repr)
    return f"{text}\n".encode()


def _convert_to_builtins(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _convert_to_builtins(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_convert_to_builtins(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _has_listed_digest(path: Path, checksums: Collection[str]) -> bool:
    return bool(checksums) and path.is_file() and compute_file_digest(path) in checksums


def _replace_file(path: Path, replacement_path: Path | None) -> None:
    """Rename `replacement_path` to `path`, or remove `path` if it is None."""
    try:
        if replacement_path is None:
            path.unlink(missing_ok=True)
        else:
            replacement_path.replace(path)
    except PermissionError as error:
        raise _make_in_use_error(path) from error
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error


def _make_in_use_error(path: Path) -> CrossemoError:
    return CrossemoError(
        f"{path} cannot be replaced: it is open in another program, such as Excel, or is "
        "read-only. Close it and run the command again. The previous outputs are unchanged."
    )
