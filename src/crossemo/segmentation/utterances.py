"""Deciding whether a short recording holds one utterance or several (recipe 2)."""

from collections.abc import Sequence
from itertools import pairwise

from crossemo.data.recording import SAMPLE_RATE, Waveform

#: The gap between detected segments that separates two utterances. The segments' padding makes
#: the pause itself about 0.2 s longer.
_MIN_GAP_SECONDS = 0.8
#: Speech that extends over more than this is split at shorter pauses too.
_MAX_UTTERANCE_SECONDS = 10.0
# What `select_speech` removes at least from a pause of `_MIN_GAP_SECONDS`.
_MIN_REMOVED_SECONDS = 0.3


def could_have_several_utterances(
    samples: Waveform, trimmed: Waveform, speech: Waveform | None
) -> bool:
    """Return False if a recording is evidently one utterance, which saves segmenting it.

    Args:
        samples: The recording at 16 kHz, of shape (sample_count,).
        trimmed: The result of `trim_and_normalise` for it.
        speech: The result of `select_speech` for `trimmed`.
    """
    if len(samples) > _MAX_UTTERANCE_SECONDS * SAMPLE_RATE:
        return True
    return speech is not None and len(trimmed) - len(speech) > _MIN_REMOVED_SECONDS * SAMPLE_RATE


def find_utterances(spans: Sequence[tuple[float, float]]) -> list[tuple[float, float]]:
    """Merge detected segments into utterances.

    Args:
        spans: The start and end of each segment in seconds, in order.

    Returns:
        The start and end of each utterance. Speech without any pause is one utterance.
    """
    has_pause = any(start > end for (_, end), (start, _) in pairwise(spans))
    if not has_pause:
        return [(spans[0][0], spans[-1][1])] if spans else []
    return _split_at_largest_gap(spans)


def _split_at_largest_gap(spans: Sequence[tuple[float, float]]) -> list[tuple[float, float]]:
    gaps = [start - end for (_, end), (start, _) in pairwise(spans)]
    start, end = spans[0][0], spans[-1][1]
    if not gaps or (max(gaps) < _MIN_GAP_SECONDS and end - start <= _MAX_UTTERANCE_SECONDS):
        return [(start, end)]
    index = gaps.index(max(gaps)) + 1
    return _split_at_largest_gap(spans[:index]) + _split_at_largest_gap(spans[index:])
