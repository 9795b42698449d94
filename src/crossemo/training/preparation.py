"""Decoding of the training sets into one array of samples and one table each."""

import io
from pathlib import Path

import numpy as np
import pandas as pd

from crossemo.audio.normalisation import trim_and_normalise
from crossemo.core.executor import map_unordered
from crossemo.core.files import write_atomically
from crossemo.core.progress import logger
from crossemo.data.recording import SAMPLE_RATE
from crossemo.segmentation.pauses import shorten_pauses
from crossemo.training.dataset import INT16_SCALE
from crossemo.training.sources import SOURCES

_MIN_SAMPLES, _MAX_SAMPLES = SAMPLE_RATE * 2 // 5, 12 * SAMPLE_RATE


def prepare_sources(data_directory: Path, output_directory: Path) -> None:
    """Write `NAME.npy` and `NAME.csv` for each set that `output_directory` does not have yet.

    Args:
        data_directory: The directory of the downloaded sets.
        output_directory: The directory that `load_dataset` reads.

    Raises:
        FileNotFoundError: If `data_directory` lacks a set.
    """

    def prepare_source(name: str) -> None:
        waveforms, rows = [], []
        for waveform, *fields in SOURCES[name](data_directory):
            waveform = shorten_pauses(trim_and_normalise(waveform))[:_MAX_SAMPLES]
            if len(waveform) >= _MIN_SAMPLES:
                waveforms.append(np.clip(waveform * INT16_SCALE, -32767, 32767).astype(np.int16))
                rows.append((*fields, len(waveform)))
        if not rows:
            raise FileNotFoundError(f"data_directory={data_directory} has no audio of {name}.")
        table = pd.DataFrame(rows, columns=["speaker", "emotion", "is_speech", "length"])
        buffer = io.BytesIO()
        np.save(buffer, np.concatenate(waveforms))
        write_atomically(
            {
                output_directory / f"{name}.npy": buffer.getvalue(),
                output_directory / f"{name}.csv": table.to_csv(index=False).encode(),
            }
        )
        hours = table["length"].sum() / SAMPLE_RATE / 3600
        logger.info("Prepared %s: %d utterances, %.1f hours.", name, len(table), hours)

    pending = [name for name in SOURCES if not (output_directory / f"{name}.csv").exists()]
    list(map_unordered(prepare_source, pending))
