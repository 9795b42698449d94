"""Splitting recordings among their speakers, by channel or by turn."""

import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crossemo.audio.decode import count_channels
from crossemo.core.errors import AudioInputError, CrossemoError, make_choice_error
from crossemo.core.files import PathLike
from crossemo.core.parameters import format_argument, format_parameter
from crossemo.core.progress import format_count, record_warning
from crossemo.corpora.corpus import (
    CHANNEL_COLUMN,
    ORIGIN_COLUMN,
    SOURCE_COLUMN,
    TURN_COLUMN,
    Corpus,
)
from crossemo.corpora.paths import normalise_file_name
from crossemo.corpora.turns import load_turns
from crossemo.corpora.validation import warn_about_speaker_spellings
from crossemo.data.turns import Turn

# A speaker's turns with a shorter gap between them are one turn, as are the words of a transcript.
_MAX_MERGE_GAP_SECONDS = 0.3
# Turns with text are merged only up to the length of a segment, so that a row has its own words.
_MAX_TRANSCRIPT_SECONDS = 8.0
_MIN_TRANSCRIPT_SECONDS = 1.0
_MAX_LISTED_SPEAKER_COUNT = 20


@dataclass(frozen=True)
class SpeakerSplitOptions:
    """How to tell who speaks within a recording, and whom to leave out.

    Attributes:
        channels: Whether each audio channel is a speaker.
        turns: An annotation file of speaker turns, or a directory of them.
        without: The names of speakers to leave out, in any letter case.
    """

    channels: bool = False
    turns: PathLike | None = None
    without: Collection[str] = ()


def split_by_speaker(corpus: Corpus, options: SpeakerSplitOptions) -> Corpus:
    """Return a row for each channel or turn of each row, less the speakers that are left out.

    Args:
        corpus: The recordings.
        options: With neither `channels` nor `turns`, only `without` applies.

    Raises:
        CrossemoError: If both `channels` and `turns` are given, the turns cannot be read or
            matched, or `without` names an unknown speaker or leaves no row.
    """
    if options.turns is None:
        table = _split_by_channel(corpus.table) if options.channels else corpus.table
        return _exclude_speakers(replace(corpus, table=table), options.without)
    if options.channels:
        raise CrossemoError(
            f"Give {format_argument('channels', True)} or "
            f"{format_argument('turns', str(options.turns))}, not both."
        )
    sources = list(dict.fromkeys(corpus.table[SOURCE_COLUMN]))
    turns = load_turns(Path(options.turns).expanduser(), list(map(str, sources)))
    if not any(turns):
        raise CrossemoError(f"{options.turns} holds no speaker turns for {corpus.name}.")
    return split_by_turns(corpus, dict(zip(sources, turns, strict=True)), options.without)


def split_by_turns(
    corpus: Corpus, turns: Mapping[Hashable, Sequence[Turn]], without: Collection[str] = ()
) -> Corpus:
    """Return a row for each turn within each row, less the speakers that are left out.

    A speaker's turns less than 0.3 s apart are merged. Their text becomes the column `text`, or
    `turn_text` if the corpus has that column.

    Args:
        corpus: The recordings.
        turns: Each recording's turns, by its value in `SOURCE_COLUMN`. The rows of a recording
            that is not a key stay as they are. A row with no turn is left out with a warning.
        without: Speakers to leave out, with the time in which they overlap other speakers.

    Raises:
        CrossemoError: If no row has a turn, or `without` names an unknown speaker or leaves no row.
    """
    table = corpus.table.reset_index(drop=True)
    excluded = set(map(_normalise_speaker, without))
    prepared = {
        source: _subtract_speakers(_merge_turns(_resolve_channels(source, source_turns)), excluded)
        for source, source_turns in turns.items()
    }
    is_split = np.array([source in prepared for source in table[SOURCE_COLUMN]], dtype=bool)
    row_turns = list(_iter_row_turns(table[is_split], prepared))
    indices = [index for index, _ in row_turns]
    if not indices and is_split.all():
        raise CrossemoError(f"No speaker turn lies within the recordings of {corpus.name}.")
    if len(unmatched := table[is_split].drop(index=list(set(indices)))):
        record_warning(
            f"Left out {format_count(len(unmatched), 'row')} of {corpus.name} with no speaker "
            f"turn, first {unmatched['path'].iloc[0]}."
        )
    split = _repeat_rows(table, indices, [turn.speaker for _, turn in row_turns])
    split["start"] = np.array([turn.start for _, turn in row_turns], dtype=float)
    split["end"] = np.array([turn.end for _, turn in row_turns], dtype=float)
    split[TURN_COLUMN] = True
    if any(turn.channel for _, turn in row_turns):
        split[CHANNEL_COLUMN] = [str(turn.channel or "") for _, turn in row_turns]
    if any(turn.text for _, turn in row_turns):
        split["turn_text" if "text" in table else "text"] = [turn.text for _, turn in row_turns]
    warn_about_speaker_spellings(split["speaker"], corpus.name)
    if not is_split.all():
        defaults = {name: "" for name in split.columns if name not in table} | {TURN_COLUMN: False}
        unsplit = table[~is_split].assign(**defaults)
        split = pd.concat([split.set_axis(indices), unsplit]).sort_index(kind="stable")
    return _exclude_speakers(replace(corpus, table=split), without)


def _normalise_speaker(name: str) -> str:
    # RTTM spells a space as an underscore.
    return normalise_file_name(name).replace("_", " ")


def _exclude_speakers(corpus: Corpus, without: Collection[str]) -> Corpus:
    table = corpus.table
    speakers = {speaker: _normalise_speaker(speaker) for speaker in table["speaker"].unique()}
    for name in without:
        if _normalise_speaker(name) not in speakers.values():
            valid_names = sorted(set(speakers) - {""})[:_MAX_LISTED_SPEAKER_COUNT]
            raise make_choice_error(f"speaker in {format_parameter('without')}", name, valid_names)
    table = table[~table["speaker"].map(speakers).isin(set(map(_normalise_speaker, without)))]
    if table.empty:
        raise CrossemoError(
            f"{format_argument('without', ', '.join(without))} leaves no speech in {corpus.name}."
        )
    return replace(corpus, table=table.reset_index(drop=True))


def _split_by_channel(table: pd.DataFrame) -> pd.DataFrame:
    sources = table[SOURCE_COLUMN].tolist()
    channel_counts = {source: _get_channel_count(source) for source in dict.fromkeys(sources)}
    if mono_count := sum(count == 1 for count in channel_counts.values()):
        record_warning(
            f"{format_parameter('channels')}: {format_count(mono_count, 'recording')} with one "
            "channel, which covers all voices."
        )
    pairs = [
        (index, channel)
        for index, source in enumerate(sources)
        for channel in range(1, channel_counts[source] + 1)
    ]
    split = _repeat_rows(
        table, [index for index, _ in pairs], [f"channel {channel}" for _, channel in pairs]
    )
    split[CHANNEL_COLUMN] = [
        str(channel) if channel_counts[sources[index]] > 1 else "" for index, channel in pairs
    ]
    return split


def _get_channel_count(source: Any) -> int:
    try:
        return max(count_channels(source), 1)
    except AudioInputError:
        return 1  # Extraction raises the same error, and reports it.


def _resolve_channels(source: Hashable, turns: Sequence[Turn]) -> Sequence[Turn]:
    """Return `turns`, without their channels if the recording is mono or has too few."""
    max_channel = max((turn.channel or 0 for turn in turns), default=0)
    if not max_channel:
        return turns
    channel_count = _get_channel_count(source)
    if max_channel > channel_count:
        record_warning(
            f"{source} has {format_count(channel_count, 'channel')}, but its turns name channel "
            f"{max_channel}. Their channels are ignored."
        )
    elif channel_count > 1:
        return turns
    return [turn._replace(channel=None) for turn in turns]


def _merge_turns(turns: Sequence[Turn]) -> list[Turn]:
    """Merge the overlapping and close turns of each speaker and channel."""
    grouped = defaultdict(list)
    for turn in sorted(turns, key=lambda turn: (turn.start, turn.end)):
        grouped[turn.speaker, turn.channel].append(turn)
    merged = []
    for speaker_turns in grouped.values():
        # Sentences of unknown speakers may be different people's, so they stay apart.
        is_anonymous = not speaker_turns[0].speaker and any(" " in t.text for t in speaker_turns)
        max_gap = 0.0 if is_anonymous else _MAX_MERGE_GAP_SECONDS
        runs: list[list[Turn]] = []
        run_end = -math.inf
        for turn in speaker_turns:
            if turn.start - run_end >= max_gap:
                runs.append([])
            runs[-1].append(turn)
            run_end = max(run_end, turn.end)
        merged += [turn for run in runs for turn in _merge_run(run)]
    return merged


def _merge_run(run: list[Turn]) -> Iterator[Turn]:
    """Yield one turn for `run`, or several of about a segment's length if it has text."""
    run_end = max(turn.end for turn in run)
    current = run[0]
    for turn in run[1:]:
        start = max(turn.start, current.end)
        if (
            turn.text
            and turn.end > start
            and turn.end - current.start > _MAX_TRANSCRIPT_SECONDS
            and min(current.end - current.start, run_end - start) >= _MIN_TRANSCRIPT_SECONDS
        ):
            yield current
            current = turn._replace(start=start)
        else:
            text = f"{current.text} {turn.text}".strip()
            current = current._replace(end=max(current.end, turn.end), text=text)
    yield current


def _subtract_speakers(turns: list[Turn], excluded: set[str]) -> list[Turn]:
    """Return `turns` in time order, less the time that they overlap an `excluded` speaker's."""
    turns = sorted(turns, key=lambda turn: (turn.start, turn.end, turn.speaker))
    excluded_turns = [turn for turn in turns if _normalise_speaker(turn.speaker) in excluded]
    remaining = []
    for turn in turns:
        start = turn.start
        for other in () if _normalise_speaker(turn.speaker) in excluded else excluded_turns:
            if other.start < turn.end and other.end > start and _share_channel(turn, other):
                if other.start > start:
                    remaining.append(turn._replace(start=start, end=other.start))
                start = other.end
        if start < turn.end:
            remaining.append(turn._replace(start=start))
    return remaining


def _share_channel(first: Turn, second: Turn) -> bool:
    return None in (first.channel, second.channel) or first.channel == second.channel


def _iter_row_turns(
    table: pd.DataFrame, turns: Mapping[Hashable, list[Turn]]
) -> Iterator[tuple[int, Turn]]:
    """Yield each row's index with each turn that overlaps it, clipped to its times and channel."""
    columns = table[SOURCE_COLUMN], table["start"].fillna(0), table["end"].fillna(math.inf)
    channels = table.get(CHANNEL_COLUMN, [""] * len(table))
    for index, source, start, end, channel in zip(table.index, *columns, channels, strict=True):
        row = Turn(start, end, channel=int(channel) if channel else None)
        for turn in turns[source]:
            if turn.start < end and turn.end > start and _share_channel(turn, row):
                clipped = turn._replace(start=max(turn.start, start), end=min(turn.end, end))
                yield index, clipped._replace(channel=turn.channel or row.channel)


def _repeat_rows(table: pd.DataFrame, positions: list[int], speakers: list[str]) -> pd.DataFrame:
    """Repeat rows for new speakers, each of whom is known only within their recording."""
    repeated = table.iloc[positions].reset_index(drop=True)
    if (repeated["speaker"] != "").any():
        repeated["recording_speaker"] = repeated["speaker"]
    repeated["speaker"] = pd.Series(speakers, dtype="str")
    repeated[ORIGIN_COLUMN] = repeated[SOURCE_COLUMN].map(str)
    return repeated
