"""The table that every directory, manifest and list of recordings becomes."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from crossemo.core.errors import CrossemoError
from crossemo.core.files import compute_digest
from crossemo.data.label_table import LabelTable
from crossemo.data.labels import normalise_label
from crossemo.data.missing_values import MISSING_VALUES
from crossemo.data.recording import Region
from crossemo.data.segments import SegmentTable

#: The absolute path of a row's audio, the file's content, or an `Audio`. `str` gives its name.
SOURCE_COLUMN = "_source"
#: The namespace of a row's speaker id.
ORIGIN_COLUMN = "_origin"
#: Whether a row is a speaker's turn.
TURN_COLUMN = "_turn"
#: A row's channel, counted from 1, or '' for all channels.
CHANNEL_COLUMN = "audio_channel"
# The layouts whose rows are recordings, which may contain any number of utterances.
_BARE_LAYOUTS = "files", "unlabelled", "speakers"
_LEADING_COLUMNS = ["path", "start", "end", "emotion", "speaker"]
_GENDER_BY_ALIAS = {"f": "female", "woman": "female", "m": "male", "man": "male"}
# Nan and Nat are names.
_MISSING_SPEAKERS = MISSING_VALUES - {"nat", "nan"}


@dataclass(frozen=True, eq=False)
class Corpus:
    """A row for each clip. `load_corpus` returns one.

    Attributes:
        name: The name in messages and reports.
        layout: The name of the directory layout or manifest format that it was read as.
        table: `path`, `start`, `end`, `emotion` and `speaker`, then any other columns. Times are
            in seconds. An unknown time is NaN, and an unknown label or speaker is ''. Columns
            that begin with an underscore are internal.
        place: The path of the directory or file that it was read from, if any.
    """

    name: str
    layout: str
    table: pd.DataFrame
    place: str | None = None

    def __len__(self) -> int:
        return len(self.table)

    def align_labels(self, segments: SegmentTable) -> LabelTable:
        """Return the `emotion` of the row that each of this corpus's `segments` comes from."""
        return LabelTable(segments, self.table["emotion"].to_numpy(str)[segments.corpus_row])

    def list_regions(self) -> list[Region]:
        """Return the audio region of each row."""
        times = self.table[["start", "end"]].to_numpy(float).T
        starts, ends = np.where(np.isnan(times), np.array(None), times).tolist()
        channels = [
            int(text) if text else None for text in self.table.get(CHANNEL_COLUMN, [""] * len(self))
        ]
        is_turn = self.table.get(TURN_COLUMN, [False] * len(self))
        sources = self.table[SOURCE_COLUMN]
        is_bare = (np.isnan(times).all(axis=0) & (self.layout in _BARE_LAYOUTS)).tolist()
        return list(map(Region, sources, starts, ends, channels, is_turn, is_bare, strict=True))


def build_corpus(name: str, layout: str, table: pd.DataFrame, origin: str) -> Corpus:
    """Return a corpus with default values filled in, and labels and speakers normalised.

    Args:
        name: The corpus's name.
        layout: The name of its layout.
        table: At least `path` and `SOURCE_COLUMN`. The index holds row numbers, for messages.
        origin: The namespace of the speaker ids, unless the table states one.

    Raises:
        CrossemoError: If a row ends before it starts, or has an invalid channel.
    """
    defaults: dict[str, Any] = {"start": np.nan, "end": np.nan, "emotion": "", "speaker": ""}
    defaults[ORIGIN_COLUMN] = origin
    table = table.assign(**{key: value for key, value in defaults.items() if key not in table})
    table["emotion"] = _map_unique_values(table["emotion"], normalise_label)
    table["speaker"] = _map_unique_values(table["speaker"], _normalise_speaker)
    if "gender" in table:
        table["gender"] = _map_unique_values(table["gender"], _normalise_gender)
    if "corpus" in table:
        table[ORIGIN_COLUMN] = (
            table["corpus"].str.lower().where(table["corpus"] != "", table[ORIGIN_COLUMN])
        )
    starts = table["start"].fillna(0)
    if (is_invalid := table["end"] <= starts).any():
        ends = table["end"][is_invalid]
        raise CrossemoError(
            f"{name}, row {ends.index[0]}: the end ({ends.iloc[0]:g} s) must come after the start "
            f"({starts[is_invalid].iloc[0]:g} s)."
        )
    if CHANNEL_COLUMN in table:
        channels = table[CHANNEL_COLUMN]
        if len(invalid_channels := channels[~channels.str.fullmatch(r"([1-9]\d?)?")]):
            raise CrossemoError(
                f"{name}, row {invalid_channels.index[0]}: {CHANNEL_COLUMN} must be 1, 2 and so "
                f"on, got '{invalid_channels.iloc[0]}'."
            )
    other_columns = [column for column in table.columns if column not in _LEADING_COLUMNS]
    return Corpus(name, layout, table[_LEADING_COLUMNS + other_columns].reset_index(drop=True))


def compute_speaker_ids(table: pd.DataFrame) -> pd.DataFrame:
    """Return two opaque ids for each row's speaker. Rows that share either id are one person.

    A row's ids depend on no other row. A `corpus` column overrides both namespaces.

    Args:
        table: Rows of `Corpus.table`.

    Returns:
        The columns `person`, an id within the corpus, and `nearby`, an id within the audio's
        directory, so that two tables of the same recordings agree. Both are '' for an unknown
        speaker.
    """
    origins, speakers = table[ORIGIN_COLUMN].tolist(), table["speaker"].tolist()
    directories = list(map(_get_directory_namespace, table[SOURCE_COLUMN], origins, strict=True))
    if "corpus" in table:
        directories = np.where(table["corpus"].fillna("") != "", origins, directories).tolist()
    ids = {
        "person": _digest_speakers(origins, speakers),
        "nearby": _digest_speakers(directories, speakers),
    }
    return pd.DataFrame(ids, index=table.index, dtype=object)


def _digest_speakers(namespaces: Sequence[str], speakers: Sequence[str]) -> list[str]:
    pairs = list(zip(namespaces, speakers, strict=True))
    # The speaker's digest is first, so that the order of ids does not depend on the corpus's path.
    ids = {
        (namespace, speaker): compute_digest(speaker)[:6] + compute_digest(namespace, speaker)[:10]
        for namespace, speaker in set(pairs)
        if speaker
    }
    return [ids.get(pair, "") for pair in pairs]


def _get_directory_namespace(source: object, origin: str) -> str:
    # An id whose origin is one recording, such as "channel 1", is valid only in that recording.
    if not isinstance(source, str) or source == origin:
        return origin
    return os.path.dirname(source)  # noqa: PTH120


def _normalise_speaker(speaker: str) -> str:
    return "" if speaker.lower() in _MISSING_SPEAKERS or speaker in ("nan", "NaN") else speaker


def _normalise_gender(gender: str) -> str:
    return _GENDER_BY_ALIAS.get(gender.lower(), gender.lower())


def _map_unique_values(column: pd.Series, function: Callable[[str], str]) -> pd.Series:
    text = column.fillna("").astype(str)
    return text.map({value: function(value) for value in text.unique()}).astype(str)
