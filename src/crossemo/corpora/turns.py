"""Matching annotation files of speaker turns to recordings by name."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from crossemo.core.errors import CrossemoError
from crossemo.core.parameters import format_argument, format_parameter
from crossemo.core.progress import format_count, record_warning
from crossemo.corpora.paths import normalise_file_name
from crossemo.data.turns import Turn
from crossemo.formats.annotations import (
    ANNOTATION_FORMATS,
    infer_annotation_format,
    read_annotation,
)


class _Entry(NamedTuple):
    """The turns of one recording in a file. `turns` is None until the file has been read."""

    path: Path
    recording_id: str = ""
    turns: list[Turn] | None = None


def load_turns(path: Path, recording_paths: Sequence[str]) -> list[list[Turn]]:
    """Return the turns of each recording, from an annotation file or a directory of them.

    A file applies to the recording that it is named after. Failing that, an RTTM file applies to
    the recordings that its ids name. One recording and one file need not match.

    Args:
        path: The file, or a directory that is searched recursively.
        recording_paths: Distinct audio files.

    Returns:
        For each of `recording_paths`, its turns. A file may list none.

    Raises:
        CrossemoError: If a file is malformed, or a recording matches no file or several equally.
    """
    entries = _list_entries(path)
    entries_by_name, entries_by_id = defaultdict(list), defaultdict(list)
    for file_entries in entries.values():
        for entry in file_entries:
            entries_by_id[_normalise_name(entry.recording_id)].append(entry)
        if len(file_entries) == 1:
            # talk.en.vtt and talk.wav.json are named after talk.wav too.
            parts = _normalise_name(file_entries[0].path.stem).split(".")
            for count in range(len(parts)):
                name = ".".join(parts[: len(parts) - count])
                entries_by_name[name].append((count, file_entries[0]))
    only_entries = next(iter(entries.values())) if len(entries) == 1 else []
    if len(recording_paths) == len(only_entries) == 1:
        return [_read_entry(only_entries[0])]

    recording_by_entry: dict[tuple[Path, str], str] = {}
    unread_paths: list[Path] = []
    turns = []
    for recording_path in recording_paths:
        recording = Path(recording_path)
        candidates = _find_candidates(recording, entries_by_name, entries_by_id)
        if not candidates:
            raise CrossemoError(
                f"{format_argument('turns', str(path))} has nothing for {recording_path}. Name its "
                f"file or its RTTM recording id '{recording.stem}', or leave it out of the corpus."
            )
        selected = _select_entries(recording, candidates)
        unread_paths += [
            entry.path for entry in candidates if entry.path.suffix != selected[0].path.suffix
        ]
        for entry in selected:
            other_path = recording_by_entry.setdefault(entry[:2], recording_path)
            if other_path != recording_path:
                raise CrossemoError(
                    f"{format_parameter('turns')} matches recordings by name, and {other_path} and "
                    f"{recording_path} both match {entry.path}. Give each a file of its own."
                )
        turns.append([turn for entry in selected for turn in _read_entry(entry)])
    if unread_paths:
        record_warning(
            f"{path}: ignored {format_count(len(unread_paths), 'file')}, such as "
            f"{unread_paths[0].name}, whose recording has turns in another format. The order of "
            f"preference is {', '.join(format.suffix for format in ANNOTATION_FORMATS.values())}."
        )
    return turns


def _normalise_name(name: str) -> str:
    return normalise_file_name("_".join(name.split()))


def _list_entries(path: Path) -> dict[Path, list[_Entry]]:
    """Return the entries of each annotation file. Only RTTM is read now, for its recording ids."""
    if not path.exists():
        raise CrossemoError(
            f"{path} does not exist. Give {format_parameter('turns')} a file of speaker turns or "
            "a directory of them."
        )
    paths = sorted(path.rglob("[!.]*")) if path.is_dir() else [path]
    entries = {
        file: [_Entry(file, name, turns) for name, turns in read_annotation(file).items()]
        if format_name == "rttm"
        else [_Entry(file)]
        for file in paths
        if (format_name := infer_annotation_format(file)) and not file.is_dir()
    }
    if not entries:
        suffixes = ", ".join(format.suffix for format in ANNOTATION_FORMATS.values())
        raise CrossemoError(f"{path} holds no speaker turns. They come in {suffixes} files.")
    return entries


def _read_entry(entry: _Entry) -> list[Turn]:
    return read_annotation(entry.path)[""] if entry.turns is None else entry.turns


def _find_candidates(
    recording: Path,
    entries_by_name: dict[str, list[tuple[int, _Entry]]],
    entries_by_id: dict[str, list[_Entry]],
) -> list[_Entry]:
    """Return the entries that are named after `recording`, or else those whose id names it."""
    stem, name = _normalise_name(recording.stem), _normalise_name(recording.name)
    matches = entries_by_name.get(name) or entries_by_name.get(stem, [])
    # Each match counts the dotted parts removed from its name. In talk.2.rttm, `2` is no suffix.
    matches = [
        (count, entry)
        for count, entry in matches
        if count == 0 or all(part[:1].isalpha() for part in entry.path.stem.split(".")[-count:])
    ]
    min_count = min((count for count, _ in matches), default=0)
    named = [entry for count, entry in matches if count == min_count]
    identified = entries_by_id.get(stem) or entries_by_id.get(name, [])
    if not named:
        return identified
    # An id such as `audio` may be a diariser's placeholder in files of other recordings.
    return named + [
        entry
        for entry in identified
        if entry not in named
        and (_normalise_name(entry.path.stem).startswith(stem) or named[0].turns is None)
    ]


def _select_entries(recording: Path, candidates: list[_Entry]) -> list[_Entry]:
    """Return the candidates in the preferred format whose directories best mirror `recording`."""
    format_names = list(ANNOTATION_FORMATS)
    ranks = [
        (
            -_count_shared_directories(recording, entry.path),
            format_names.index(str(infer_annotation_format(entry.path))),
        )
        for entry in candidates
    ]
    selected = [entry for entry, rank in zip(candidates, ranks, strict=True) if rank == min(ranks)]
    stem = _normalise_name(recording.stem)
    # talk_A.rttm and talk_B.rttm, side by side with the id `talk`, are parts of one annotation.
    are_parts = all(
        _normalise_name(entry.recording_id) == stem
        and _normalise_name(entry.path.stem).startswith(stem)
        and entry.path.parent == selected[0].path.parent
        for entry in selected
    )
    if len(selected) > 1 and not are_parts:
        raise CrossemoError(
            f"{format_parameter('turns')} has both {selected[0].path} and {selected[1].path} for "
            f"{recording}. Keep one, or name each file after its recording."
        )
    return selected


def _count_shared_directories(recording: Path, annotation: Path) -> int:
    """Return how many innermost directory names two paths share, as audio/a/ and turns/a/ do."""
    pairs = zip(
        reversed(recording.parent.parts), reversed(annotation.absolute().parent.parts), strict=False
    )
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
