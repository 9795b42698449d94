"""The audio that bundled weights may be trained on, read from a data directory.

`docs/training.md` describes the directory, and `docs/model-card.md` gives each set's terms.
"""

import json
import re
import subprocess
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import batched
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from crossemo.audio.decode import read_blocks
from crossemo.audio.synthesis import Prosody, Voice, apply_telephone_channel, synthesise_speech
from crossemo.core.errors import AudioInputError
from crossemo.core.progress import logger
from crossemo.corpora.corpus import SOURCE_COLUMN
from crossemo.corpora.load import load_corpus
from crossemo.data.recording import SAMPLE_RATE, Region, Waveform

_MAX_UTTERANCES_PER_CALL_SPEAKER = 220
_SOUND_SECONDS = 4
_ESPEAK_LANGUAGES = "am ar bn cmn el fa fi he hi hu id ja ko pl pt sw ta th tr uk ur vi yue"


class Utterance(NamedTuple):
    """A waveform at 16 kHz. `speaker` and `emotion` are empty where they are unknown."""

    waveform: Waveform
    speaker: str = ""
    emotion: str = ""
    is_speech: bool = True


def is_test_speaker(speaker_id: int) -> bool:
    """Return whether a HarperValleyBank speaker is in the test split, which is never trained on."""
    return speaker_id % 4 == 0


def read_waveform(source: Path | bytes) -> Waveform:
    """Return a whole file, given as a path or as its bytes, as samples at 16 kHz.

    A few of the packaged files are empty. They give a silence, which preparation drops.
    """
    region = Region(source if isinstance(source, bytes) else str(source))
    try:
        return np.concatenate(list(read_blocks(region)))
    except AudioInputError as error:
        logger.warning("Skipped %s: %s", region.source, error)
        return np.zeros(SAMPLE_RATE, np.float32)


def _read_acted_corpus(name: str, root: Path) -> Iterator[Utterance]:
    table = load_corpus(root / name).table
    for path, speaker, emotion in table[[SOURCE_COLUMN, "speaker", "emotion"]].to_numpy():
        yield Utterance(read_waveform(Path(path)), speaker, emotion)


def _read_calls(root: Path) -> Iterator[Utterance]:
    directory = root / "harper-valley"
    utterance_counts: Counter[int] = Counter()
    for transcript in sorted(directory.glob("transcript/*.json")):
        metadata = json.loads((directory / "metadata" / transcript.name).read_bytes())
        for role in "agent", "caller":
            speaker_id = metadata[role]["speaker_id"]
            if is_test_speaker(speaker_id):
                continue
            is_full = utterance_counts[speaker_id] >= _MAX_UTTERANCES_PER_CALL_SPEAKER
            waveform = None
            for turn in json.loads(transcript.read_bytes()):
                text = turn["human_transcript"].strip()
                is_speech = bool(re.sub(r"\[.*?\]|<.*?>|\s", "", text))
                is_vocalisation = not is_speech and ("[laughter]" in text or "[cough]" in text)
                if turn["speaker_role"] == role and (
                    is_vocalisation or (is_speech and not is_full)
                ):
                    if waveform is None:
                        waveform = read_waveform(directory / f"audio/{role}/{transcript.stem}.wav")
                    start, length = (turn[key] * 16 for key in ("start_ms", "duration_ms"))
                    utterance_counts[speaker_id] += 1
                    yield Utterance(waveform[start:][:length], str(speaker_id), "", is_speech)


def _read_words(paths: list[Path], speaker: str, word_count: int) -> Iterator[Utterance]:
    for words in batched(paths, word_count, strict=False):
        yield Utterance(np.concatenate([read_waveform(path) for path in words]), speaker)


def _read_digits(root: Path) -> Iterator[Utterance]:
    rng = np.random.default_rng(0)
    for directory in sorted(root.glob("audiomnist/[0-9][0-9]")):
        paths = sorted(directory.glob("*.wav"))
        selected = [paths[index] for index in rng.permutation(len(paths))[:100]]
        yield from _read_words(selected, directory.name, 4)


def _read_prompts(root: Path) -> Iterator[Utterance]:
    for directory in sorted(root.glob("packages/usr/share/asterisk/sounds/??_??_*")):
        for path in sorted(directory.glob("*.g722")):
            if not re.search("tone|beep|monkeys|confbridge-(join|leave)", path.name):
                yield Utterance(read_waveform(path), directory.name.rpartition("_")[2])
    for path in sorted(root.glob("packages/usr/share/festival/voices/russian/*/wav/*.wav"))[::3]:
        yield Utterance(read_waveform(path), "festvox")


def _read_dialogue(root: Path) -> Iterator[Utterance]:
    for language in "cs", "nl":
        pattern = f"packages/usr/share/games/fillets-ng/sound/**/{language}/*.ogg"
        for path in sorted(root.glob(pattern)):
            # The two main characters are marked in the file names. Some other lines are effects.
            if character := re.search("-([mv])-", path.name):
                yield Utterance(read_waveform(path), language + character[1])
            elif "-x-" not in path.name:
                yield Utterance(read_waveform(path))


def _read_descriptions(root: Path) -> Iterator[Utterance]:
    share = root / "packages/usr/share"
    for path in sorted(share.glob("tuxpaint/stamps/**/*_desc_*.ogg")):
        if path.stat().st_size > 14_000:  # Shorter files hold a single word.
            yield Utterance(read_waveform(path), path.stem.rpartition("_desc_")[2])
    for directory in sorted(share.glob("ktuberling/sounds/[a-z][a-z]")):
        yield from _read_words(sorted(directory.glob("*.*"))[:120], f"words-{directory.name}", 2)


def _synthesise_voices(root: Path) -> Iterator[Utterance]:
    rng = np.random.default_rng(0)
    for index in range(300):
        voice = Voice(rng.uniform(85, 210), rng.uniform(0.92, 1.18))
        prosody = Prosody(*rng.uniform([0.85, 0.3, 2.8, 0], [1.5, 4.2, 6, 1]))
        waveform = synthesise_speech(voice, prosody, rng, rng.uniform(0.8, 3.5))
        yield Utterance(apply_telephone_channel(waveform, rng) if index % 3 == 0 else waveform)
    for language in _ESPEAK_LANGUAGES.split() * 12:
        speaker = f"{language}+{rng.choice(['m1', 'm3', 'm5', 'f1', 'f3', 'f4'])}"
        options = [
            "-v",
            speaker,
            "-p",
            str(rng.integers(25, 80)),
            "-s",
            str(rng.integers(140, 220)),
        ]
        text = f"{rng.integers(1000, 99_999)}{rng.choice(list('.?!'))}"
        command = ["espeak-ng", "--stdout", *options, text]
        yield Utterance(read_waveform(subprocess.check_output(command)))


def _read_sounds(root: Path) -> Iterator[Utterance]:
    table = pd.read_csv(root / "esc-50/meta/esc50.csv").query("esc10 and fold != 5")
    share = root / "packages/usr/share"
    stamps = share.glob("tuxpaint/stamps/**/*.ogg")
    paths = [
        *(root / "esc-50/audio" / name for name in table["filename"]),
        *sorted(share.glob("asterisk/moh/*.g722")),
        *sorted(share.glob("games/fillets-ng/music/*.ogg")),
        *sorted(share.glob("games/fillets-ng/sound/share/*.ogg")),
        *sorted(share.glob("games/fillets-ng/sound/*/en/*-x-*.ogg")),
        # The stamps of symbols, such as letters and digits, are spoken.
        *sorted(p for p in stamps if "_desc" not in p.name and "symbols" not in p.parts),
    ]
    for path in paths:
        waveform = read_waveform(path)
        part_count = max(len(waveform) // (_SOUND_SECONDS * SAMPLE_RATE), 1)
        for part in np.array_split(waveform, part_count)[:12]:
            yield Utterance(part, is_speech=False)
    rng = np.random.default_rng(0)
    for _ in range(80):
        time = np.arange(int(rng.uniform(0.5, 3) * SAMPLE_RATE)) / SAMPLE_RATE
        notes = np.exp(rng.uniform(np.log(100), np.log(2500), rng.integers(1, 8)))
        frequency = notes[(time / time[-1] * (len(notes) - 1e-6)).astype(int)]
        phase = 2 * np.pi * np.cumsum(frequency * rng.choice([1, 1, 1.5]) ** time) / SAMPLE_RATE
        envelope = np.sin(2 * np.pi * rng.uniform(0.5, 6) * time) > rng.uniform(-1.2, 0.3)
        tone = np.tanh(rng.choice([0.1, 3]) * np.sin(phase)) * envelope
        yield Utterance(tone.astype(np.float32), is_speech=False)


#: The reader of each set, which takes the data directory.
SOURCES: dict[str, Callable[[Path], Iterator[Utterance]]] = {
    "crema-d": partial(_read_acted_corpus, "crema-d"),
    "emodb": partial(_read_acted_corpus, "emodb"),
    "calls": _read_calls,
    "dialogue": _read_dialogue,
    "descriptions": _read_descriptions,
    "prompts": _read_prompts,
    "digits": _read_digits,
    "synthetic": _synthesise_voices,
    "sounds": _read_sounds,
}
