"""Converting a Whisper checkpoint to an ONNX graph once, and running it."""

import copy
import threading
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from onnxruntime import InferenceSession

from crossemo.core.devices import CPU
from crossemo.core.files import compute_digest
from crossemo.core.onnx_graphs import get_or_build_graph, open_cpu_session
from crossemo.core.progress import logger
from crossemo.core.types import FloatArray
from crossemo.data.recording import Waveform
from crossemo.features.base import Extractor
from crossemo.features.whisper.batches import BatchedEncoder
from crossemo.features.whisper.checkpoints import GRAPH_VERSION, MASKED_GRAPH_VERSION, Checkpoint
from crossemo.features.whisper.mel import compute_log_mel_chunks
from crossemo.features.whisper.session import (
    check_gpu,
    detect_int8_saturation,
    open_gpu_session,
)

# One short segment gains nothing from more threads than this.
_MAX_THREAD_COUNT = 4


def load_whisper_encoder(device: str = CPU, **settings: Any) -> Extractor:
    """Return a checkpoint's encoder: in int8 on the CPU, and in float16 on a GPU.

    Args:
        device: "cpu" or "cuda:N".
        **settings: The fields of a `Checkpoint`.

    Raises:
        CrossemoError: If `device` or the weights are unavailable.
    """
    if device == CPU:
        return WhisperEncoder(**settings)
    check_gpu(device)
    checkpoint = Checkpoint(**settings)
    graph_path = _get_graph_path(checkpoint, "float16", is_masked=True)
    return BatchedEncoder(open_gpu_session(graph_path, device), checkpoint.bands)


class WhisperEncoder(Extractor):
    """The int8 encoder. Each call takes one waveform, so segments cannot affect each other.

    Args:
        **settings: The fields of a `Checkpoint`.

    Raises:
        CrossemoError: If the graph is not cached and the weights are unavailable.
    """

    def __init__(self, **settings: Any) -> None:
        self.checkpoint = Checkpoint(**settings)
        self._precision = "int8-narrow" if detect_int8_saturation() else "int8"
        self._graph_path = _get_graph_path(self.checkpoint, self._precision)
        self._thread_count = 1
        # Shared with the copies that `with_threads` makes.
        self._sessions: dict[int, InferenceSession] = {}
        self._session_lock = threading.Lock()

    def get_session(self) -> InferenceSession:
        """Return the session for this encoder's thread count, opening it on first use."""
        with self._session_lock:
            if self._thread_count not in self._sessions:
                if not Path(self._graph_path).is_file():  # The cache may be deleted at any time.
                    self._graph_path = _get_graph_path(self.checkpoint, self._precision)
                session = open_cpu_session(self._graph_path, self._thread_count)
                self._sessions[self._thread_count] = session
            return self._sessions[self._thread_count]

    def with_threads(self, thread_count: int) -> WhisperEncoder:
        """Return an encoder with an open session that uses up to `thread_count` threads."""
        encoder = copy.copy(self)
        encoder._thread_count = min(thread_count, _MAX_THREAD_COUNT)
        encoder.get_session()
        return encoder

    def extract(self, waveform: Waveform) -> FloatArray:
        """Return the pooled hidden state, of shape (width,)."""
        session = self.get_session()
        chunks = compute_log_mel_chunks(waveform, self.checkpoint.bands)
        outputs = [session.run(None, {"mel": chunk[None]})[0] for chunk in chunks]
        vector: FloatArray = np.mean(outputs, axis=0)
        return vector


def _get_graph_path(checkpoint: Checkpoint, precision: str, is_masked: bool = False) -> str:
    """Return the path of a checkpoint's cached graph, converting it on first use."""

    def build_graph() -> bytes:
        logger.info("Preparing %s. This happens once.", checkpoint.repository)
        return convert_checkpoint(checkpoint, precision=precision, is_masked=is_masked)

    version = MASKED_GRAPH_VERSION if is_masked else GRAPH_VERSION
    digest = compute_digest(asdict(checkpoint) | {"precision": precision}, version)
    prefix = "whisper-masked" if is_masked else "whisper"
    return str(get_or_build_graph(f"{prefix}-{digest}", build_graph))


def convert_checkpoint(checkpoint: Checkpoint, *, precision: str, is_masked: bool = False) -> bytes:
    """Return a checkpoint's encoder as a serialised ONNX graph.

    Args:
        checkpoint: The weights and the pooled layers.
        precision: "float32", "float16", "int8" or "int8-narrow".
        is_masked: Whether the graph takes padded batches with a mask.

    Raises:
        CrossemoError: If the weights are unavailable.
    """
    from safetensors import safe_open

    from crossemo.features.whisper.graph import build_graph

    path = checkpoint.fetch_weights()

    def read_weight(name: str) -> FloatArray:
        # Opened for each tensor, so that the mapped pages of the others do not stay in memory.
        with safe_open(path, "np") as file:
            return np.array(file.get_tensor(f"model.encoder.{name}"), np.float32)

    model = build_graph(read_weight, checkpoint.layers, precision, is_masked)
    graph: bytes = model.SerializeToString()
    return graph
