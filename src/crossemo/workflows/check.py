"""Validating a corpus's audio."""

import hashlib
from dataclasses import dataclass

import numpy as np
import pandas as pd

from crossemo.audio.decode import read_blocks
from crossemo.audio.normalisation import trim_and_normalise
from crossemo.audio.notes import DecodeNote
from crossemo.core.errors import AudioInputError
from crossemo.core.executor import map_unordered
from crossemo.core.progress import show_progress
from crossemo.corpora.load import CorpusLike, load_corpus
from crossemo.data.recording import SAMPLE_RATE, Region
from crossemo.extraction.diagnostics import warn_about_decoding
from crossemo.segmentation.speech_selection import select_speech


@dataclass(frozen=True, eq=False)
class CorpusCheck:
    """The result of `check_corpus`."""

    name: str
    layout: str
    #: `path`, `emotion`, `speaker`, `seconds`, and `problem`, which is empty for a usable row.
    clips: pd.DataFrame
    #: The clips that have the same audio as another, with a `group` number for each set of them.
    duplicates: pd.DataFrame

    @property
    def problems(self) -> pd.DataFrame:
        """The clips that are unreadable, silent or without speech."""
        return self.clips[self.clips["problem"] != ""]

    @property
    def speakers_by_class(self) -> pd.DataFrame:
        """How many clips each speaker has of each class, with totals."""
        speakers = self.clips["speaker"].replace("", "(unknown)")
        classes = self.clips["emotion"].replace("", "(unlabelled)")
        return pd.crosstab(speakers, classes, margins=True, margins_name="(all)")


def check_corpus(corpus: CorpusLike) -> CorpusCheck:
    """Decode every row of a corpus. Damaged or missing spans are logged as warnings.

    Args:
        corpus: Anything that `load_corpus` accepts.

    Returns:
        Each row's duration and problem, and the rows that have identical audio.

    Raises:
        CrossemoError: If `corpus` cannot be loaded.
    """
    loaded_corpus = load_corpus(corpus)
    regions = loaded_corpus.list_regions()
    region_notes: list[list[DecodeNote]] = [[] for _ in regions]
    inspections = {}
    with show_progress("Checking", len(regions)) as advance:
        for index, (inspection, notes) in map_unordered(_inspect_region, regions):
            inspections[index], region_notes[index] = inspection, notes
            advance(1)
    paths = loaded_corpus.table["path"].tolist()
    warn_about_decoding(pair for pair in zip(paths, region_notes, strict=True) if pair[1])
    results = pd.DataFrame.from_dict(inspections, "index", columns=["seconds", "problem", "digest"])
    clips = loaded_corpus.table[["path", "emotion", "speaker"]].join(results)
    duplicates = clips[(clips["digest"] != "") & clips.duplicated("digest", keep=False)]
    duplicates = duplicates.assign(group=pd.factorize(duplicates["digest"])[0] + 1)
    duplicates = duplicates.sort_values("group", kind="stable")
    return CorpusCheck(
        loaded_corpus.name,
        loaded_corpus.layout,
        clips.drop(columns="digest"),
        duplicates[["group", "path", "emotion", "speaker"]],
    )


def _inspect_region(region: Region) -> tuple[tuple[float, str, str], list[DecodeNote]]:
    """Return a region's duration in seconds, problem and digest, and the decoder's notes."""
    sample_count, has_sound, contains_speech, hasher = 0, False, False, hashlib.sha256()
    notes: list[DecodeNote] = []
    try:
        for block in read_blocks(region, notes):
            sample_count += len(block)
            waveform = trim_and_normalise(block)
            hasher.update(waveform.tobytes())
            has_sound = has_sound or bool(len(waveform))
            contains_speech = contains_speech or select_speech(waveform) is not None
    except AudioInputError as error:
        return (np.nan, str(error), ""), []
    problem = "" if contains_speech else "no speech" if has_sound else "silent"
    return (sample_count / SAMPLE_RATE, problem, hasher.hexdigest() if has_sound else ""), notes
