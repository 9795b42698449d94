"""Loading a `Corpus` from any supported input."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from crossemo.core.errors import CrossemoError
from crossemo.core.files import PathLike, compute_digest
from crossemo.corpora.corpus import ORIGIN_COLUMN, SOURCE_COLUMN, Corpus, build_corpus
from crossemo.corpora.directory import detect_speakers, read_directory
from crossemo.corpora.filtering import filter_corpus
from crossemo.corpora.huggingface import (
    HuggingFaceDataset,
    convert_dataset_to_frame,
    is_huggingface_dataset,
)
from crossemo.corpora.manifest import MANIFEST_SUFFIXES, TABLE_LAYOUT, read_manifest
from crossemo.corpora.table import standardise_table
from crossemo.corpora.validation import warn_about_ambiguous_values
from crossemo.data.recording import AUDIO_SUFFIXES, Audio
from crossemo.formats.text import get_format_suffix

type CorpusLike = (
    PathLike | pd.DataFrame | Corpus | Audio | HuggingFaceDataset | Sequence[PathLike | Audio]
)

_OPTION_NAMES = "layout", "data_root"


def load_corpus(corpus: CorpusLike, *, classes: Collection[str] | None = None) -> Corpus:
    """Return the clips of a directory, a table, a manifest, a data set or some recordings.

    >>> frame = pd.DataFrame({"File": ["a.wav", "b.wav"], "Label": ["Angry", "joy"]})
    >>> load_corpus(frame).table["emotion"].tolist()
    ['anger', 'happiness']

    Args:
        corpus: A path, a data frame, a Hugging Face `Dataset`, an `Audio`, or a list of audio
            paths and `Audio`. A path may end with conditions and options, as in
            `crema-d::age>=60::gender=female`, `calls::layout=speakers` or
            `train.json::data_root=/data`.
        classes: The subdirectory names that count as classes, besides the emotions. A directory
            with other subdirectories is unlabelled. If None, any name counts.

    Returns:
        The corpus. No audio is decoded, and a missing audio file is not an error here.

    Raises:
        CrossemoError: If the input does not exist, is malformed or ambiguous, or no clip meets a
            condition.
    """
    if isinstance(corpus, Corpus):
        return corpus
    if isinstance(corpus, str | os.PathLike):
        result = _load_path(os.fspath(corpus), classes)
    elif isinstance(corpus, pd.DataFrame):
        result = _load_frame(corpus, str(corpus.attrs.get("name", "table")), "The data frame")
    elif is_huggingface_dataset(corpus):
        result = _load_frame(convert_dataset_to_frame(corpus), "dataset", "The data set")
    else:
        result = _load_recordings([corpus] if isinstance(corpus, Audio) else corpus)
    warn_about_ambiguous_values(result)
    return result


def is_recording(value: object) -> bool:
    """Return whether `value` names one recording, which need not exist, and not a corpus."""
    if not isinstance(value, str | os.PathLike):
        return isinstance(value, Audio)
    path, _ = _split_specification(os.fspath(value))
    if path.exists():
        return not path.is_dir() and get_format_suffix(path) not in MANIFEST_SUFFIXES
    return path.suffix.lower() in AUDIO_SUFFIXES


def make_names_unique(corpora: Sequence[Corpus]) -> list[Corpus]:
    """Return `corpora` with a number after each name that more than one of them has."""
    names = [corpus.name for corpus in corpora]
    return [
        replace(corpus, name=f"{corpus.name} ({names[: index + 1].count(corpus.name)})")
        if names.count(corpus.name) > 1
        else corpus
        for index, corpus in enumerate(corpora)
    ]


def _split_specification(specification: str) -> tuple[Path, list[str]]:
    """Return the path, and the conditions and options that follow it."""
    if not specification.strip():
        raise CrossemoError("The path of a corpus is empty.")
    if Path(specification).expanduser().exists():
        return Path(specification).expanduser(), []
    path, *clauses = specification.split("::")
    return Path(path).expanduser(), clauses


def _load_path(specification: str, classes: Collection[str] | None) -> Corpus:
    path, clauses = _split_specification(specification)
    options, conditions = {}, []
    for clause in clauses:
        name, separator, value = clause.partition("=")
        if separator and name.lower() in _OPTION_NAMES:
            options[name.lower()] = value
        else:
            conditions.append(clause)
    layout = options["layout"].lower() if "layout" in options else None
    data_root = (
        Path(options["data_root"]).expanduser().resolve() if "data_root" in options else None
    )
    if data_root and not data_root.is_dir():
        raise CrossemoError(f"data_root must be a directory, got '{options['data_root']}'.")
    if not path.exists():
        raise CrossemoError(
            f"{path} does not exist. Give a directory of audio or a table of clips."
        )
    if path.is_dir():
        root = path.resolve()
        layout, table = read_directory(root, layout, classes, data_root)
        corpus = build_corpus(root.name, layout, table, str(root))
    elif is_recording(path):
        corpus = _load_recordings([path])
    else:
        file = Path(_make_absolute(path))
        layout, table = read_manifest(file, data_root, detect_format=layout != TABLE_LAYOUT)
        corpus = build_corpus(Path(file.name.removesuffix(".gz")).stem, layout, table, str(file))
    corpus = replace(corpus, place=str(path.absolute()))
    for condition in conditions:
        corpus = filter_corpus(corpus, condition)
    return corpus


def _load_frame(frame: pd.DataFrame, name: str, source_name: str) -> Corpus:
    table = standardise_table(frame, Path.cwd(), source_name)
    # Nothing says that two data frames share their speakers, except where their audio is.
    origin = compute_digest([str(source) for source in table[SOURCE_COLUMN]])
    return build_corpus(name, TABLE_LAYOUT, table, origin)


def _load_recordings(recordings: Any) -> Corpus:
    if not (
        isinstance(recordings, Collection)
        and len(recordings)
        and all(isinstance(recording, str | os.PathLike | Audio) for recording in recordings)
    ):
        raise CrossemoError(
            "Expected a path, a data frame, a Hugging Face Dataset or a list of audio files, got "
            f"a value of type {type(recordings).__name__}. Wrap samples as "
            "crossemo.Audio(samples, rate)."
        )
    sources = [
        recording if isinstance(recording, Audio) else _make_absolute(Path(recording))
        for recording in recordings
    ]
    paths = [str(recording) for recording in recordings]
    table = pd.DataFrame({"path": paths, SOURCE_COLUMN: pd.Series(sources, dtype=object)})
    # A clip of a known corpus has the same speaker whether it is named alone or by its directory.
    speakers = detect_speakers([str(source) for source in sources])
    table = table.join(speakers).fillna({ORIGIN_COLUMN: ""})
    return build_corpus(Path(paths[0]).name if len(paths) == 1 else "files", "files", table, "")


def _make_absolute(path: Path) -> str:
    return str(path.expanduser().parent.resolve() / path.name)
