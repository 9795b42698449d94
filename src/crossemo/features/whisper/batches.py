"""Whisper's encoder on padded batches, for a GPU."""

import threading
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import onnxruntime

from crossemo.core.types import FloatArray
from crossemo.data.recording import Waveform
from crossemo.features.base import Extractor
from crossemo.features.whisper.mel import compute_log_mel_chunks

# A chunk is padded to a multiple of this many frames, so its padding depends on no other chunk.
_PADDING_MULTIPLE = 100
#: The maximum frame count of one call, which bounds the GPU's memory.
MAX_BATCH_FRAMES = 24_000


class BatchedEncoder(Extractor):
    """Runs the masked graph on batches of similar length.

    Args:
        session: A session of the masked graph.
        band_count: The number of mel bands in its input.
    """

    batch_size = 128

    def __init__(self, session: onnxruntime.InferenceSession, band_count: int) -> None:
        self.session, self.band_count = session, band_count
        self._run_lock = threading.Lock()

    def extract(self, waveform: Waveform) -> FloatArray:
        """Return the pooled hidden state, of shape (width,)."""
        return self.extract_batch([waveform])[0]

    def extract_batch(self, waveforms: Sequence[Waveform]) -> list[FloatArray]:
        """Return each waveform's pooled hidden state, of shape (width,)."""
        chunks_by_length: dict[int, list[tuple[int, FloatArray]]] = defaultdict(list)
        for index, waveform in enumerate(waveforms):
            for mel in compute_log_mel_chunks(waveform, self.band_count):
                chunks_by_length[-(-len(mel) // _PADDING_MULTIPLE) * _PADDING_MULTIPLE].append(
                    (index, mel)
                )
        vectors: list[list[FloatArray]] = [[] for _ in waveforms]
        for length, chunks in chunks_by_length.items():
            for offset in range(0, len(chunks), chunk_count := MAX_BATCH_FRAMES // length):
                indices, mels = zip(*chunks[offset : offset + chunk_count], strict=True)
                for index, vector in zip(indices, self._run_batch(mels, length), strict=True):
                    vectors[index].append(vector)
        return [np.mean(chunk_vectors, axis=0) for chunk_vectors in vectors]

    def _run_batch(self, mels: Sequence[FloatArray], length: int) -> FloatArray:
        padded = np.stack([np.pad(mel, [(0, length - len(mel)), (0, 0)]) for mel in mels])
        mask = np.arange(length) < np.array([[len(mel)] for mel in mels])
        with self._run_lock:
            vectors: FloatArray = self.session.run(
                None, {"mel": padded, "mask": mask.astype(np.int32)}
            )[0]
        return vectors
