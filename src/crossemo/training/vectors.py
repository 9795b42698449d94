"""Vectors of the training audio, as recorded and through simulated channels."""

import io
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from crossemo.audio.normalisation import trim_and_normalise
from crossemo.core.executor import map_unordered
from crossemo.core.files import write_atomically
from crossemo.core.progress import logger
from crossemo.core.types import FloatArray
from crossemo.data.recording import SAMPLE_RATE, Waveform
from crossemo.features.base import Extractor
from crossemo.features.sets import RECIPE
from crossemo.segmentation.segmenter import preprocess_speech
from crossemo.training.augmentation import apply_telephone, degrade_channel
from crossemo.training.dataset import Dataset

CHANNELS = "recorded", "degraded", "telephone"
#: How many utterances of each set are encoded through each of `CHANNELS`. Every kind of speech goes
#: through random channels, so that no channel is evidence of a label.
ROW_COUNTS = {
    "crema-d": (4442, 2000, 120),
    "emodb": (535, 535, 60),
    "calls": (800, 300, 0),
    "digits": (120, 100, 50),
    "prompts": (100, 80, 30),
    "descriptions": (200, 150, 50),
    "dialogue": (250, 100, 50),
    "synthetic": (150, 30, 0),
    "sounds": (900, 100, 0),
}
_DEGRADATION_PROBABILITY = 0.65


def extract_training_vectors(
    dataset: Dataset, extractor: Extractor, directory: Path, seed: int
) -> tuple[pd.DataFrame, FloatArray]:
    """Return rows of the dataset's table with a column `channel`, and a vector for each.

    Args:
        dataset: The prepared audio.
        extractor: The encoder.
        directory: Keeps each finished part, so that an interrupted run resumes.
        seed: Seeds the choice of utterances and their channels.
    """
    table = dataset.table
    sources = table["source"].where(table["is_speech"], "sounds")
    encode = partial(_encode_utterance, extractor)
    tables, matrices = [], []
    for source, row_counts in ROW_COUNTS.items():
        order = table[sources == source].sample(frac=1, random_state=seed).index
        for channel, row_count in zip(CHANNELS, row_counts, strict=True):
            # Degraded copies start from the other end, so that more utterances are used.
            indices = (order[::-1] if channel == "degraded" else order)[:row_count]
            if not row_count:
                continue
            path = directory / f"{source}-{channel}.npy"
            if not path.exists():
                torch.manual_seed(seed)
                rng = np.random.default_rng(seed)
                waveforms = (_apply_channel(dataset, index, channel, rng) for index in indices)
                vectors = dict(map_unordered(encode, waveforms))
                buffer = io.BytesIO()
                np.save(buffer, np.array([vectors[position] for position in sorted(vectors)]))
                write_atomically({path: buffer.getvalue()})
                logger.info("Encoded %s.", path.stem)
            tables.append(table.loc[indices].assign(channel=channel))
            matrices.append(np.load(path))
    return pd.concat(tables, ignore_index=True), np.concatenate(matrices)


def _encode_utterance(extractor: Extractor, waveform: Waveform) -> FloatArray | None:
    # What voice activity detection rejects is kept, as the speech classifier must learn it too.
    speech = preprocess_speech(waveform, recipe=RECIPE)
    return extractor.extract(waveform if speech is None else speech)


def _apply_channel(
    dataset: Dataset, index: int, channel: str, rng: np.random.Generator
) -> Waveform:
    waveform = dataset.get_waveform(index)
    if channel == "recorded":
        return waveform
    batch = torch.from_numpy(np.pad(waveform, (0, SAMPLE_RATE // 4))[None])
    if channel == "telephone":
        return trim_and_normalise(apply_telephone(batch)[0].numpy())
    sound_index = int(rng.choice(np.flatnonzero(~dataset.table["is_speech"])))
    background = torch.from_numpy(np.resize(dataset.get_waveform(sound_index), tuple(batch.shape)))
    return trim_and_normalise(
        degrade_channel(batch, background, _DEGRADATION_PROBABILITY)[0].numpy()
    )
