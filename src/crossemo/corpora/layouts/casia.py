"""CASIA, the Chinese emotional speech corpus."""

import re

from crossemo.corpora.layouts.base import Layout

# The part with shared sentences has the first spellings, including `liuchanhg`. The part with
# different sentences has the same four people under the second ones.
_SPEAKER_BY_SPELLING = {
    **dict.fromkeys(["liuchanhg", "chang.liu"], "liuchanhg"),
    **dict.fromkeys(["wangzhe", "zhe.wang"], "wangzhe"),
    **dict.fromkeys(["zhaoquanyin", "quanyin.zhao"], "zhaoquanyin"),
    **dict.fromkeys(["zhaozuoxiang", "zuoxiang.zhao"], "zhaozuoxiang"),
}
_SPEAKER = f"({'|'.join(map(re.escape, _SPEAKER_BY_SPELLING))})"
_EMOTION = "(angry|fear|happy|neutral|normal|sad|surprise)"


def _parse_match(match: re.Match[str]) -> dict[str, str]:
    speaker, emotion, sentence = match.group(1, 2, 3) if match[1] else match.group(6, 5, 4)
    return {
        "speaker": _SPEAKER_BY_SPELLING[speaker],
        "emotion": "neutral" if emotion == "normal" else emotion,
        "sentence": sentence,
        "language": "zh",
    }


LAYOUT = Layout(
    "casia",
    "CASIA, Mandarin: wangzhe/angry/201.wav or 201-angry-wangzhe.wav",
    rf"{_SPEAKER}/{_EMOTION}/(\d+)|(\d+)-{_EMOTION}-{_SPEAKER}",
    _parse_match,
)
