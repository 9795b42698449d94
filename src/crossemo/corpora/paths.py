"""Resolving the paths in a table to files.

Paths are joined as strings, because `pathlib` takes seconds over a large table.
"""

# ruff: noqa: PTH110, PTH111, PTH117, PTH118, PTH208

import os
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from crossemo.core.errors import CrossemoError
from crossemo.core.progress import format_count, record_warning

_MAX_PARENT_LEVELS = 4
_MAX_PROBED_PATHS = 50


def normalise_file_name(name: str) -> str:
    """Return `name` in a form that ignores letter case and Unicode normalisation."""
    return unicodedata.normalize("NFC", name.casefold())


def resolve_paths(paths: Sequence[str], base_directory: Path, source_name: str) -> list[str]:
    """Return the absolute path of each file, as the file system spells it.

    A name that does not exist matches the one entry that differs from it only in Unicode
    normalisation or letter case, as it would on macOS. Any other path is kept as it is.

    Args:
        paths: Absolute or relative paths, with slashes or backslashes.
        base_directory: The directory that relative paths start from.
        source_name: The table's name, for the warning about letter case.
    """

    @cache
    def list_directory(directory: str) -> frozenset[str]:
        try:
            return frozenset(os.listdir(directory))
        except OSError:
            return frozenset()

    @cache
    def index_directory(directory: str) -> dict[str, list[str]]:
        entries = defaultdict(list)
        for entry in list_directory(directory):
            entries[normalise_file_name(entry)].append(entry)
        return entries

    def match_entry(path: str) -> str:
        directory, name = os.path.split(path)
        if not name:
            return path
        directory = match_directory(directory)
        if (entries := list_directory(directory)) and name not in entries:
            matches = index_directory(directory).get(normalise_file_name(name), [])
            if len(matches) > 1:
                matches = [
                    match
                    for match in matches
                    if _normalise_unicode(match) == _normalise_unicode(name)
                ]
            name = matches[0] if len(matches) == 1 else name
        return os.path.join(directory, name)

    match_directory = cache(match_entry)
    base = str(base_directory)
    resolved_paths, case_mismatches = {}, []
    for path in dict.fromkeys(paths):
        absolute_path = _join_path(base, path)
        resolved_paths[path] = resolved_path = match_entry(absolute_path)
        if resolved_path != absolute_path and _normalise_unicode(
            resolved_path
        ) != _normalise_unicode(absolute_path):
            case_mismatches.append(path)
    if case_mismatches:
        record_warning(
            f"{source_name}: matched {format_count(len(case_mismatches), 'path')} to a file whose "
            f"name has another letter case (first: {case_mismatches[0]})."
        )
    return [resolved_paths[path] for path in paths]


def find_base_directory(paths: Sequence[str], manifest_path: Path) -> Path:
    """Return the directory that a toolkit manifest's relative paths start from.

    Toolkits resolve paths against the directory that a recipe runs in, which the manifest does
    not record. The candidates are the manifest's directory, its parents and the working directory.

    Args:
        paths: The manifest's audio paths.
        manifest_path: The manifest's absolute path.

    Returns:
        The candidate that has the most of the files, or else the manifest's directory.

    Raises:
        CrossemoError: If the working directory and another candidate have different files under
            the same relative paths.
    """
    relative_paths = [path for path in dict.fromkeys(paths) if not os.path.isabs(path)]
    probes = relative_paths[:: len(relative_paths) // _MAX_PROBED_PATHS + 1]

    def find_files(directory: Path) -> set[str]:
        files = (_join_path(str(directory), path) for path in probes)
        return {os.path.realpath(file) for file in files if os.path.exists(file)}

    candidates = [*manifest_path.parents[: _MAX_PARENT_LEVELS + 1], Path.cwd()]
    files = {directory: find_files(directory) for directory in candidates}
    best = max(files, key=lambda directory: len(files[directory]))
    if len(files[best]) == len(files[Path.cwd()]) and files[best] != files[Path.cwd()]:
        raise CrossemoError(
            f"{manifest_path.name}: its relative paths, such as {probes[0]}, exist under both "
            f"{best} and {Path.cwd()}. Add ::data_root=DIRECTORY to the path to choose one."
        )
    return best


def _join_path(base: str, path: str) -> str:
    if "\\" in path and not os.path.exists(os.path.join(base, path)):
        path = path.replace("\\", "/")
    return os.path.normpath(os.path.join(base, os.path.expanduser(path)))


def _normalise_unicode(name: str) -> str:
    return unicodedata.normalize("NFC", name)
