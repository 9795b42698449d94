"""Finding the audio in a directory, and deciding what the directory's structure means."""

import os
import re
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

import pandas as pd

from crossemo.core.errors import CrossemoError, make_choice_error
from crossemo.core.limits import check_row_count
from crossemo.core.progress import format_count, format_counts, record_warning
from crossemo.corpora.corpus import ORIGIN_COLUMN, SOURCE_COLUMN
from crossemo.corpora.huggingface import (
    find_metadata_files,
    find_shards,
    read_audio_folder,
    read_shards,
)
from crossemo.corpora.layouts import LAYOUTS
from crossemo.corpora.layouts.base import EXCLUSION_COLUMN, Layout
from crossemo.corpora.manifest import read_manifest
from crossemo.corpora.manifests import MANIFEST_FORMATS
from crossemo.data.labels import EMOTIONS, SENTIMENTS, normalise_label
from crossemo.data.recording import AUDIO_SUFFIXES

#: The description of each layout that is not a known corpus or a toolkit's manifest.
GENERIC_LAYOUTS = {
    "emotions": "a subdirectory for each emotion, or for each of your own classes",
    "speakers": "unlabelled audio, with a subdirectory for each speaker",
    "unlabelled": "any directory of audio",
    "audiofolder": "a Hugging Face audio folder, with metadata.csv or metadata.jsonl",
    "shards": "a Hugging Face data set as Parquet or Arrow files with embedded audio",
}


def read_directory(
    root: Path, layout: str | None, classes: Collection[str] | None, data_root: Path | None = None
) -> tuple[str, pd.DataFrame]:
    """Return the name of a directory's layout, and a table of its clips for `build_corpus`.

    Args:
        root: The directory's absolute path.
        layout: The layout to use, or None to detect it.
        classes: As for `load_corpus`.
        data_root: As for `read_manifest`, if the directory has a manifest.

    Raises:
        CrossemoError: If `layout` is unknown or does not fit, or the directory has no clips.
    """
    manifest_names = {
        name: manifest_format.file_name
        for name, manifest_format in MANIFEST_FORMATS.items()
        if manifest_format.file_name
    }
    layout_names = [*LAYOUTS, *GENERIC_LAYOUTS, *manifest_names]
    if layout is not None and layout not in layout_names:
        raise make_choice_error("layout", layout, layout_names)
    if layout in (None, "audiofolder"):
        if metadata_paths := find_metadata_files(root):
            return "audiofolder", read_audio_folder(root, metadata_paths)
        if layout:
            raise CrossemoError(f"{root} has no metadata.csv, nor have its subdirectories.")
    for name, file_name in manifest_names.items():
        if layout == name or (layout is None and (root / file_name).is_file()):
            return read_manifest(root / file_name, data_root)
    files = [] if layout == "shards" else _list_audio_files(root)
    if not files:
        if layout in (None, "shards") and (shard_paths := find_shards(root)):
            return "shards", read_shards(root, shard_paths)
        raise CrossemoError(
            f"{root} holds no audio files. If they have unusual extensions, list them in a table. "
            "If it holds a manifest, give that file's path."
        )
    prefix_length = len(str(root / "x")) - 1
    paths = [file[prefix_length:].replace(os.sep, "/") for file in files]
    table = pd.DataFrame({"path": paths, SOURCE_COLUMN: pd.Series(files, dtype=object)})
    for candidate in LAYOUTS.values():
        if layout in (None, candidate.name):
            matches = candidate.match_files(files)
            if 2 * len(matches) > len(files) or (layout and matches):
                return candidate.name, _apply_layout(candidate, table, matches, root.name)
    if layout in LAYOUTS:
        raise CrossemoError(
            f"No file in {root} is named as in {layout}: {LAYOUTS[layout].description}."
        )
    return _apply_generic_layout(table, layout, classes, root.name)


def detect_speakers(files: Sequence[str]) -> pd.DataFrame:
    """Return `speaker` and `ORIGIN_COLUMN` for the files that are named as in a known corpus.

    Args:
        files: Absolute paths. The result is indexed by position in this sequence.
    """
    rows = {}
    for layout in LAYOUTS.values():
        if layout.has_speaker_in_path:
            for index, match in layout.match_files(files).items():
                rows[index] = layout.parse_match(match)["speaker"], layout.name
    return pd.DataFrame(list(rows.values()), list(rows), ["speaker", ORIGIN_COLUMN], dtype="str")


def _list_audio_files(root: Path) -> list[str]:
    """Return the audio files under `root`. Links are followed, to each directory once."""

    def raise_listing_error(error: OSError) -> None:
        raise CrossemoError(f"Cannot list {error.filename}: {error.strerror}.")

    files, visited = [], set()
    for directory, subdirectories, names in os.walk(
        root, followlinks=True, onerror=raise_listing_error
    ):
        real_path = Path(directory).resolve()
        if real_path in visited or real_path in root.resolve().parents:
            subdirectories.clear()
            continue
        visited.add(real_path)
        subdirectories[:] = sorted(filter(_is_visible, subdirectories))
        files += [
            f"{directory}{os.sep}{name}"
            for name in sorted(names)
            if _is_visible(name) and name[name.rfind(".") :].lower() in AUDIO_SUFFIXES
        ]
        check_row_count(len(files), str(root))
    return files


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name != "__MACOSX"


def _apply_layout(
    layout: Layout, table: pd.DataFrame, matches: dict[int, re.Match[str]], corpus_name: str
) -> pd.DataFrame:
    fields = pd.DataFrame([layout.parse_match(match) for match in matches.values()], list(matches))
    table = table.join(fields)
    table[ORIGIN_COLUMN] = layout.name
    if layout.complete_table:
        table = layout.complete_table(table)
    if len(unmatched := table.index.difference(fields.index)):
        record_warning(
            f"{corpus_name}: {format_count(len(unmatched), 'file')} not named as in {layout.name} "
            f"(first: {table['path'][unmatched[0]]}). They are kept, without a label."
        )
    if EXCLUSION_COLUMN in table:
        reasons = table.pop(EXCLUSION_COLUMN).dropna()
        if len(reasons):
            record_warning(f"{corpus_name}: left out {format_counts(Counter(reasons))}.")
        table = table.drop(index=reasons.index)
        if table.empty:
            raise CrossemoError(
                f"{corpus_name} has no clip of {layout.name} that is normally used."
            )
    return table.fillna(dict.fromkeys(table.select_dtypes(["object", "str"]).columns, ""))


def _apply_generic_layout(
    table: pd.DataFrame, layout: str | None, classes: Collection[str] | None, corpus_name: str
) -> tuple[str, pd.DataFrame]:
    parent_names = table["path"].str.split("/").str[:-1]
    if layout == "unlabelled" or not parent_names.str.len().any():
        if layout not in (None, "unlabelled"):
            raise CrossemoError(f"{corpus_name} has no subdirectories to take as {layout}.")
        return "unlabelled", table
    directories = pd.DataFrame([dict(enumerate(names)) for names in parent_names]).fillna("")
    if layout == "speakers":
        return layout, table.assign(speaker=directories[0])
    vocabulary = {*EMOTIONS, *SENTIMENTS, *(classes or ())}
    labels_by_depth = {
        depth: set(map(normalise_label, directories[depth].unique())) - {""}
        for depth in directories
    }
    depth = max(labels_by_depth, key=lambda depth: len(labels_by_depth[depth] & vocabulary))
    labels = labels_by_depth[depth]
    known_labels = labels & vocabulary
    counts = format_counts(Counter(filter(None, directories[depth])), 4)
    if layout is None and classes is not None and 2 * len(known_labels) < max(len(labels), 1):
        record_warning(
            f"{corpus_name}: read as unlabelled, since its subdirectories ({counts}) are not "
            "classes. Add ::layout=speakers or ::layout=emotions to its path if that is what they "
            "are."
        )
        return "unlabelled", table
    if layout is None and known_labels != labels:
        record_warning(
            f"{corpus_name}: its subdirectories ({counts}) are read as classes. "
            "Add ::layout=speakers or ::layout=unlabelled to its path if they are not."
        )
    table = table.assign(emotion=directories[depth])
    return "emotions", table.assign(folder=directories[0]) if depth else table
