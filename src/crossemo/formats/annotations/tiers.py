"""Tiers to and from speaker turns: the conventions that TextGrid and ELAN files share."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from enum import Enum, auto
from itertools import accumulate, pairwise
from typing import NamedTuple

from crossemo.core.errors import CrossemoError
from crossemo.core.progress import format_count, record_warning
from crossemo.data.turns import Turn
from crossemo.formats.annotations.text import is_non_speech, warn_non_speech

type Interval = tuple[float, float, str]


class Tier(NamedTuple):
    """Named intervals of (start, end, label) in seconds, and the participant if it is stated."""

    name: str
    intervals: list[Interval]
    participant: str = ""


class _Content(Enum):
    """What the labels of a tier are. Of a speaker's tiers, the first in this order is read."""

    SPEAKERS = auto()
    WORDS = auto()
    UTTERANCES = auto()
    PHONES = auto()
    EMOTIONS = auto()
    ACTIVITY = auto()
    COMMENTS = auto()


class _Role(NamedTuple):
    content: _Content
    speaker: str = ""
    channel: int | None = None
    #: The name was in double quotes, so no convention applies to it or to the labels.
    is_literal: bool = False


_SPEAKER_TIER = re.compile(
    r"(speakers?|spk|spkr|talkers?)([ _-]?(ids?|names?|labels?|turns?))?|turns?|diari[sz]ation"
    r"|sprecher|locuteurs?|hablantes?",
    re.I,
)
_CONTENT_PATTERNS = {
    _Content.WORDS: r"words?|wrd|ort-mau|ort|tokens?|tokensalign|w(?:ort|örter)|mots?|palabras?",
    _Content.UTTERANCES: r"utterances?|utts?|sentences?|phrases?|transcripts?|transcriptions?"
    r"|text|tx|trn|ortho|orthography|ipus?|segments?|speech|ref|default",
    _Content.PHONES: r"phones?|phonemes?|phonetic|phono?|phn|phonalign|kan-mau|kas-mau|mau|mas"
    r"|syllables?|syll?|syllalign",
    _Content.EMOTIONS: r"emotions?",
    _Content.ACTIVITY: r"silences?|vad|pauses",
    _Content.COMMENTS: r"notes?|comments?|translations?|gloss(?:es)?|noises?|events?|gestures?"
    r"|gaze|tones|breaks|misc",
}
_SEPARATOR = r"[\s_:@./|\u2013-]+"
_NAME_PATTERNS = [
    (content, re.compile(template.format(content=pattern, separator=_SEPARATOR), re.I))
    for template in (
        "(?:{content})(?P<speaker>)",
        r"(?P<speaker>.+?){separator}(?:{content})",
        r"(?P<speaker>.+?)\s*[(\[](?:{content})[)\]]",
        r"(?:{content})\s*[(\[](?P<speaker>.+)[)\]]",
        r"(?:{content}){separator}(?P<speaker>.+)",
    )
    for content, pattern in _CONTENT_PATTERNS.items()
]
_NAME_SUFFIXES = re.compile(r"(.*?)(?: \(channel ([1-9]\d?)\))?\+*", re.S)
_ACTIVITY_LABELS = frozenset({"sounding", "speech", "speaking", "voice", "x"})
_UNKNOWN_SPEAKER_TIER = "emotion"
_MAX_LISTED_SPEAKER_COUNT = 8


def convert_tiers_to_turns(tiers: Sequence[Tier], file_name: str) -> list[Turn]:
    """Return the speaker turns that interval tiers describe, each stretch of speech once.

    Args:
        tiers: The file's tiers, without the empty intervals that only fill gaps.
        file_name: The file's name, for the warnings about tiers and labels that are left out.

    Raises:
        CrossemoError: If most of a transcript lies outside the tiers that would be its speakers.
    """
    grouped: dict[_Role, list[Turn]] = defaultdict(list)
    roles, non_speech_labels = [], []
    for tier in tiers:
        role = _parse_tier_name(tier.name)
        if tier.participant and role.content is not _Content.SPEAKERS:
            role = role._replace(speaker=tier.participant)
        turns, labels = _read_tier(tier, role)
        non_speech_labels += labels
        if turns:
            grouped[role] += turns
            roles.append((tier.name, role))
    selected = _select_roles(grouped)
    turns = [turn for role in selected if not _is_shared(role) for turn in grouped[role]]
    shared_roles = [role for role in selected if _is_shared(role)]
    if turns:
        # Beside tiers that name speakers, only a transcript adds anything.
        transcripts = _Content.WORDS, _Content.UTTERANCES
        selected = [r for r in selected if r not in shared_roles or r.content in transcripts]
    shared_turns = [turn for role in shared_roles if role in selected for turn in grouped[role]]
    if ignored := [f"'{name}'" for name, role in roles if role not in selected]:
        record_warning(
            f"{file_name}: ignored the tiers {', '.join(ignored)}. To read a tier as a speaker, "
            "put its name in double quotes."
        )
    warn_non_speech(non_speech_labels, file_name)
    return _attach_transcript(turns, shared_turns, file_name) if turns else shared_turns


def convert_turns_to_tiers(turns: Sequence[Turn]) -> list[Tier]:
    """Return a tier for each speaker and channel, and further ones where those turns overlap.

    A name is put in double quotes if `convert_tiers_to_turns` would otherwise read it differently.

    Args:
        turns: In time order.
    """
    grouped = defaultdict(list)
    for turn in turns:
        grouped[turn.speaker, turn.channel].append(turn)
    tiers: dict[str, Tier] = {}
    for (speaker, channel), speaker_turns in grouped.items():
        suffix = f" (channel {channel})" if channel and speaker != f"channel {channel}" else ""
        name = (speaker or _UNKNOWN_SPEAKER_TIER) + suffix
        expected = _Role(_Content.UTTERANCES if speaker else _Content.EMOTIONS, speaker, channel)
        intervals = [(turn.start, turn.end, turn.text) for turn in speaker_turns]
        labels = {turn.text for turn in speaker_turns}
        if (
            _parse_tier_name(name) != expected
            or any(is_non_speech(label) or label.lower() in _ACTIVITY_LABELS for label in labels)
            or (len(grouped) > 1 and not speaker)
        ):
            name = f'"{speaker}"' + (f" (channel {channel})" if channel else "")
        for interval in intervals:
            tier_name = name
            while tier_name in tiers and tiers[tier_name].intervals[-1][1] > interval[0]:
                tier_name += "+"
            tiers.setdefault(tier_name, Tier(tier_name, [], speaker)).intervals.append(interval)
    return list(tiers.values()) or [Tier(_UNKNOWN_SPEAKER_TIER, [])]


def _parse_tier_name(tier_name: str) -> _Role:
    suffixes = _NAME_SUFFIXES.fullmatch(tier_name.strip())
    assert suffixes is not None  # The pattern matches any text.
    name, channel = suffixes[1], int(suffixes[2]) if suffixes[2] else None
    if len(name) > 1 and name[0] == name[-1] == '"':
        return _Role(_Content.UTTERANCES, name[1:-1], channel, is_literal=True)
    if match := re.fullmatch(r"channel ([1-9]\d?)", name):
        return _Role(_Content.UTTERANCES, name, channel or int(match[1]))
    if _SPEAKER_TIER.fullmatch(name):
        return _Role(_Content.SPEAKERS, channel=channel)
    for content, pattern in _NAME_PATTERNS:
        if match := pattern.fullmatch(name):
            return _Role(content, match["speaker"], channel)
    return _Role(_Content.UTTERANCES, name, channel)


def _read_tier(tier: Tier, role: _Role) -> tuple[list[Turn], list[str]]:
    """Return the turns of one tier, and the non-speech labels that are left out."""
    intervals = sorted(tier.intervals)
    # A word tier that leaves its pauses empty has no label for them, so `pause` is a word there.
    is_transcript = role.content is _Content.WORDS and any(
        previous[1] < following[0] for previous, following in pairwise(intervals)
    )
    non_speech = {
        label
        for label in {label for _, _, label in intervals}
        if not role.is_literal and is_non_speech(label, is_transcript=is_transcript)
    }
    speech = [interval for interval in intervals if interval[2] not in non_speech]
    has_text = role.is_literal or not (
        role.content in (_Content.PHONES, _Content.ACTIVITY)
        or all(label.strip().lower() in _ACTIVITY_LABELS for _, _, label in speech)
    )
    if role.content is _Content.SPEAKERS:
        turns = [Turn(start, end, label.strip(), "", role.channel) for start, end, label in speech]
    else:
        turns = [
            Turn(start, end, role.speaker, label if has_text else "", role.channel)
            for start, end, label in speech
        ]
    return turns, [label for _, _, label in intervals if label in non_speech]


def _is_shared(role: _Role) -> bool:
    """Return whether a tier covers all speakers without naming them, as `words` does."""
    return not (role.speaker or role.is_literal or role.content is _Content.SPEAKERS)


def _select_roles(grouped: dict[_Role, list[Turn]]) -> list[_Role]:
    """Return the roles to read: one for each speaker and channel, or else the speaker tiers."""
    speaker_tiers = [role for role in grouped if role.content is _Content.SPEAKERS]
    candidates = defaultdict(list)
    for role in sorted(grouped, key=lambda role: role.content.value):
        if role.content is _Content.COMMENTS or role in speaker_tiers:
            continue
        if _is_shared(role) or not speaker_tiers:
            candidates[role.speaker, role.channel].append(role)
    selected = []
    for best, *others in candidates.values():
        # A word tier that marks only some utterances does not say when the speaker talks.
        is_partial = (
            best.content is _Content.WORDS
            and others
            and others[0].content is _Content.UTTERANCES
            and len(set(_find_containing_turns(grouped[others[0]], grouped[best])) - {None})
            < len(grouped[others[0]])
        )
        selected.append(others[0] if is_partial else best)
    return speaker_tiers + selected


def _find_containing_turns(turns: list[Turn], parts: list[Turn]) -> list[int | None]:
    """Return for each of `parts` the index of a turn that holds its midpoint, or None."""
    order = sorted(range(len(turns)), key=lambda index: turns[index].start)
    starts = [turns[index].start for index in order]
    latest_ends = list(accumulate(((turns[index].end, index) for index in order), max))
    indices: list[int | None] = []
    for part in parts:
        midpoint = (part.start + part.end) / 2
        position = bisect_right(starts, midpoint) - 1
        is_inside = position >= 0 and latest_ends[position][0] > midpoint
        indices.append(latest_ends[position][1] if is_inside else None)
    return indices


def _attach_transcript(turns: list[Turn], parts: list[Turn], file_name: str) -> list[Turn]:
    """Give `turns` without text that of the `parts` within them."""
    texts = defaultdict(list)
    for part, index in zip(parts, _find_containing_turns(turns, parts), strict=True):
        texts[index].append(part.text)
    outside_count = len(texts[None])
    if outside_count * 2 > len(parts):
        speakers = list(dict.fromkeys(turn.speaker for turn in turns))[:_MAX_LISTED_SPEAKER_COUNT]
        raise CrossemoError(
            f"{file_name}: {outside_count:,} of the transcript's {len(parts):,} intervals lie "
            f"outside the turns of {', '.join(map(repr, speakers))}. Remove the tiers that are not "
            "speakers, or remove the transcript's."
        )
    if outside_count:
        record_warning(
            f"{file_name}: left out {format_count(outside_count, 'interval')} of the transcript "
            "outside every speaker's turns."
        )
    return [
        turn._replace(text=turn.text or " ".join(texts[index])) for index, turn in enumerate(turns)
    ]
