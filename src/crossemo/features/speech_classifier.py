"""Rejection of coughs, laughter, music and noise, by a classifier of feature vectors."""

from collections.abc import Sequence
from importlib import resources

import numpy as np

from crossemo.core.errors import CrossemoError
from crossemo.core.types import FloatArray
from crossemo.data.recording import Waveform
from crossemo.features.base import Extractor

#: The key in a feature set's settings that names its classifier.
SPEECH_CLASSIFIER_SETTING = "speech_classifier"
#: Holds `NAME.npy`: weights and then a bias. Stored models name these files, so none may change.
WEIGHTS_DIRECTORY = resources.files(__package__) / "speech_classifiers"


class SpeechOnlyExtractor(Extractor):
    """Returns another extractor's vector, or None if the classifier scores it under zero.

    Args:
        extractor: An extractor of vectors.
        weights: The classifier, of shape (feature_count + 1,).
    """

    def __init__(self, extractor: Extractor, weights: FloatArray) -> None:
        self.extractor, self.weights = extractor, weights
        self.batch_size = extractor.batch_size

    def extract(self, waveform: Waveform) -> FloatArray | None:
        return self._select_speech(self.extractor.extract(waveform))

    def extract_batch(self, waveforms: Sequence[Waveform]) -> Sequence[FloatArray | None]:
        return [self._select_speech(vector) for vector in self.extractor.extract_batch(waveforms)]

    def with_threads(self, thread_count: int) -> Extractor:
        return SpeechOnlyExtractor(self.extractor.with_threads(thread_count), self.weights)

    def _select_speech(self, vector: FloatArray | None) -> FloatArray | None:
        is_speech = vector is not None and vector @ self.weights[:-1] + self.weights[-1] >= 0
        return vector if is_speech else None


def load_speech_classifier(name: str) -> FloatArray:
    """Return the weights of a bundled classifier, or raise `CrossemoError` if there is none."""
    files = {file.name: file for file in WEIGHTS_DIRECTORY.iterdir()}
    if f"{name}.npy" not in files:
        raise CrossemoError(f"This version has no speech classifier '{name}'. Upgrade crossemo.")
    with files[f"{name}.npy"].open("rb") as file:
        return np.asarray(np.load(file))
