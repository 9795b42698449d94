"""Prepared training audio, held as one array."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from crossemo.core.types import Array, FloatArray

#: Stored samples are the normalised ones times this, which leaves 6 dB for peaks over 1.
INT16_SCALE = 16_384


@dataclass(frozen=True, eq=False)
class Dataset:
    """Utterances, one after another.

    Attributes:
        samples: int16 samples at 16 kHz, of shape (time,).
        table: A row for each utterance: its `source`, `speaker`, `emotion` and `is_speech`, and its
            `start` and `length` in samples.
    """

    samples: Array
    table: pd.DataFrame

    def get_waveform(self, index: int) -> FloatArray:
        """Return the normalised samples of the utterance in row `index`."""
        start, length = self.table["start"].iat[index], self.table["length"].iat[index]
        return self.samples[start:][:length].astype(np.float32) / np.float32(INT16_SCALE)


def load_dataset(directory: Path) -> Dataset:
    """Return all the sets that `prepare_sources` wrote into `directory`."""
    paths = sorted(directory.glob("*.csv"))
    tables = [
        pd.read_csv(path, dtype={"speaker": str}, keep_default_na=False).assign(source=path.stem)
        for path in paths
    ]
    table = pd.concat(tables, ignore_index=True)
    table["start"] = table["length"].cumsum() - table["length"]
    arrays = [np.load(path.with_suffix(".npy"), mmap_mode="r") for path in paths]
    return Dataset(np.concatenate(arrays), table)
