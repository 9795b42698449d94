"""The audio that `speed.py` times things on."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from timing import CROSSEMO, clear_feature_cache, measure_command

from crossemo import Corpus
from crossemo.audio.decode import read_blocks
from crossemo.audio.synthesis import encode_wav
from crossemo.corpora.corpus import SOURCE_COLUMN
from crossemo.data.recording import SAMPLE_RATE, Region

LONG_RECORDING_COUNT, LONG_SECONDS = 4, 900


@dataclass
class BenchmarkData:
    """The four corpora, and the tables that are derived from them in `directory`."""

    directory: Path
    crema_d: Corpus
    emovo: Corpus
    emodb: Corpus
    ravdess: Corpus

    @cached_property
    def cache(self) -> Path:
        """A cache in which the encoder is already converted."""
        usage = measure_command(
            [*CROSSEMO, "predict", list_files(self.emodb)[0]], self.directory / "cache"
        )
        print(
            f"The first call converts the encoder: {usage.seconds:.1f} s, {usage.megabytes:.0f} MB"
        )
        return self.directory / "cache"

    def get_empty_cache(self) -> Path:
        """Return the cache, with no vector in it."""
        clear_feature_cache(self.cache)
        return self.cache

    def write_short_table(self, count: int) -> Path:
        """Return a table of clips that are drawn from CREMA-D."""
        return self.write_table(
            f"short-{count}", self.crema_d.table.sample(count, random_state=count)
        )

    @cached_property
    def long_table(self) -> Path:
        """A table of an hour of recordings, each RAVDESS's clips end to end."""
        waveforms, paths = map(read_waveform, list_files(self.ravdess)), []
        for index in range(LONG_RECORDING_COUNT):
            parts = []
            while sum(map(len, parts)) < LONG_SECONDS * SAMPLE_RATE:
                parts.append(next(waveforms))
            paths.append(self.directory / f"long-{index}.wav")
            paths[-1].write_bytes(encode_wav(np.concatenate(parts)[: LONG_SECONDS * SAMPLE_RATE]))
        return self.write_table(
            "long", pd.DataFrame({SOURCE_COLUMN: paths, "emotion": "", "speaker": ""})
        )

    def write_resampled_table(self, name: str, rows: pd.DataFrame) -> Path:
        """Return a table of copies at 16 kHz in mono, for a peer that does not resample."""
        copies = [self.directory / f"{name}-{index}.wav" for index in range(len(rows))]
        for file, copy in zip(rows[SOURCE_COLUMN], copies, strict=True):
            copy.write_bytes(encode_wav(read_waveform(file)))
        return self.write_table(name, rows.assign(**{SOURCE_COLUMN: copies}))

    def write_table(self, name: str, rows: pd.DataFrame) -> Path:
        """Write rows as a table that nkululeko reads too."""
        path = self.directory / f"{name}.csv"
        rows.assign(file=rows[SOURCE_COLUMN])[["file", "emotion", "speaker"]].to_csv(
            path, index=False
        )
        return path


def list_files(corpus: Corpus | Path) -> list[str]:
    """Return the audio paths of a corpus, or of a table that `write_table` wrote."""
    return list(
        corpus.table[SOURCE_COLUMN] if isinstance(corpus, Corpus) else pd.read_csv(corpus)["file"]
    )


def read_waveform(file: str) -> np.ndarray:
    """Return a file's samples at 16 kHz in mono, shape (samples,)."""
    return np.concatenate(list(read_blocks(Region(file))))


def compute_duration(paths: list[str]) -> float:
    """Return the total duration of audio files, in seconds."""
    return sum(len(read_waveform(file)) for file in paths) / SAMPLE_RATE
