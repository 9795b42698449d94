"""Labelling audio while it arrives."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, BinaryIO, cast

from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from crossemo.audio import streaming
from crossemo.core.errors import CrossemoError
from crossemo.core.executor import get_cpu_count
from crossemo.core.files import PathLike
from crossemo.model.inference import label_stream
from crossemo.model.model import Model
from crossemo.workflows.inputs import resolve_model


def stream(
    audio: BinaryIO | Iterable[bytes | NDArray[Any]],
    *,
    sample_rate: int | None = None,
    model: Model | PathLike | None = None,
    labels: str | Sequence[str] | None = None,
    hop: float = 1.0,
    smoothing: float = 0.5,
    device: str | None = None,
) -> Iterator[dict[str, Any]]:
    """Yield `start`, `end`, `prediction`, `confidence` and `p_<label>` for each 2 s of speech.

    Args:
        audio: A binary file, or chunks: arrays, or bytes of 16-bit little-endian mono samples.
        sample_rate: The rate of chunks or of a file of raw samples. Without it, `audio` must be
            a file in a format that states its rate, such as WAV.
        model: A model or its file. The default is the bundled model.
        labels: Some of the model's labels, or 'sentiment'.
        hop: Seconds from one window to the next.
        smoothing: The weight of the previous window's probabilities, from 0 to under 1.
        device: 'cpu', 'cuda' or 'cuda:N', for the encoder and for a neural method.

    Raises:
        CrossemoError: If an argument is invalid, or the stream cannot be decoded.
    """
    if hasattr(audio, "read"):
        file = cast(BinaryIO, audio)
        chunks = (
            streaming.decode_stream(file)
            if sample_rate is None
            else streaming.decode_chunks(streaming.iter_raw_chunks(file), sample_rate)
        )
    elif sample_rate is None:
        raise CrossemoError("Chunks need their rate: stream(chunks, sample_rate=16000).")
    else:
        is_one_chunk = hasattr(audio, "shape") or isinstance(audio, bytes)
        chunks = streaming.decode_chunks(cast(Any, [audio]) if is_one_chunk else audio, sample_rate)
    return _limit_blas_threads(
        label_stream(
            resolve_model(model, labels).to_device(device), chunks, hop, smoothing, get_cpu_count()
        )
    )


def _limit_blas_threads(segments: Iterator[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Keep BLAS to one thread during each window, since its idle threads slow the encoder."""
    controller = ThreadpoolController()
    while True:
        with controller.limit(limits=1):
            segment = next(segments, None)
        if segment is None:
            return
        yield segment
