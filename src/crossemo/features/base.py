"""The interface of a feature extractor, and the capabilities that one declares."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crossemo.core.types import FloatArray
from crossemo.data.recording import Waveform


@dataclass(frozen=True)
class ExtractorTags:
    """What is known about an extractor without importing or loading it.

    Attributes:
        returns_frames: Whether the output has shape (frame_count, band_count), not one vector.
        supports_gpu: Whether the constructor takes a `device`.
        is_precomputed: Whether the vectors are read from a file, so that no audio is decoded.
        licence: Terms that also apply to the features, and to models fitted on them.
        libraries: The distributions, besides those of decoding and segmentation, whose versions
            can change the output. They are part of the cache key.
        revision: Part of the cache key. Increment it when the output's rounding changes.
    """

    returns_frames: bool = False
    supports_gpu: bool = False
    is_precomputed: bool = False
    licence: str | None = None
    libraries: tuple[str, ...] = ()
    revision: int | tuple[int, ...] = 1


class Extractor(ABC):
    """Maps a waveform to an array. Implementations are thread-safe."""

    #: The preferred number of waveforms per call of `extract_batch`.
    batch_size = 1

    @abstractmethod
    def extract(self, waveform: Waveform) -> FloatArray | None:
        """Compute the features of one segment.

        Args:
            waveform: Mono samples at 16 kHz, of shape (sample_count,).

        Returns:
            Shape (feature_count,), or (frame_count, band_count) if tagged `returns_frames`.
            None if the extractor rejects the waveform as not speech, which gives a `no_speech` row.

        Raises:
            AudioInputError: If this waveform has no features, for example as it is too short.
        """

    def extract_batch(self, waveforms: Sequence[Waveform]) -> Sequence[FloatArray | None]:
        """Return the result of `extract` for each waveform, in order.

        Args:
            waveforms: Any number of waveforms, of any lengths.

        Raises:
            AudioInputError: If any waveform has no features.
        """
        return [self.extract(waveform) for waveform in waveforms]

    def with_threads(self, thread_count: int) -> Extractor:
        """Return an extractor with identical output that may use several threads per waveform.

        Args:
            thread_count: The maximum number of threads per call.
        """
        return self


def pool_frames(features: FloatArray) -> FloatArray:
    """Return an extractor's output as one vector.

    Args:
        features: A vector, or frames of shape (frame_count, band_count).

    Returns:
        The vector unchanged, or each band's mean and then each band's standard deviation, of
        shape (2 * band_count,).
    """
    if features.ndim == 1:
        return features
    return np.concatenate([features.mean(axis=0), features.std(axis=0)])
