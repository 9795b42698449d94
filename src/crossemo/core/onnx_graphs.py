"""ONNX graphs: their files in the cache directory, and their sessions on the CPU."""

import io
import mmap
import uuid
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import onnxruntime

from crossemo.core.files import get_cache_directory, write_atomically

# Windows maps a file only from a multiple of this.
_ALIGNMENT = 2**16


def get_or_build_graph(name: str, build: Callable[[], bytes]) -> Path:
    """Return the path of a cached graph, building it if it is absent or fails its checksum.

    The weights are stored in a separate file, which ONNX Runtime memory-maps.

    Args:
        name: The prefix of the file name, which identifies the graph.
        build: Returns the serialised graph.
    """
    directory = get_cache_directory() / "encoders"
    for path in directory.glob(f"{name}-*.onnx"):
        stem, _, stored_checksum = path.stem.rpartition("-")
        with (
            suppress(FileNotFoundError, ValueError),
            (directory / f"{stem}.weights").open("rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as weights,
        ):
            if stored_checksum == _compute_checksum(path.read_bytes(), weights):
                return path
        for damaged_path in path, directory / f"{stem}.weights":
            damaged_path.unlink(missing_ok=True)
    # A unique name, since another process may have mapped the weights that it built.
    stem = f"{name}-{uuid.uuid4().hex[:8]}"
    graph, content = _split_external_data(build(), f"{stem}.weights")
    path = directory / f"{stem}-{_compute_checksum(graph, content)}.onnx"
    write_atomically({directory / f"{stem}.weights": content, path: graph})
    return path


def _compute_checksum(graph: bytes, weights: bytes | mmap.mmap) -> str:
    return f"{zlib.crc32(weights, zlib.crc32(graph)):08x}"


def _split_external_data(serialised_model: bytes, location: str) -> tuple[bytes, bytes]:
    """Return a graph without its large tensors, and the content of their file `location`."""
    import onnx

    model, weights = onnx.load_model_from_string(serialised_model), io.BytesIO(b"\0")
    for tensor in model.graph.initializer:
        if len(content := tensor.raw_data) >= _ALIGNMENT:
            offset = weights.seek(weights.tell() + -weights.tell() % _ALIGNMENT)
            onnx.external_data_helper.set_external_data(tensor, location, offset, len(content))
            tensor.ClearField("raw_data")
            weights.write(content)
    return model.SerializeToString(), weights.getvalue()


def open_cpu_session(graph: str | bytes, thread_count: int = 1) -> onnxruntime.InferenceSession:
    """Return an inference session on the CPU.

    Args:
        graph: A serialised graph, or the path of one.
        thread_count: The number of threads per call.
    """
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.log_severity_level = 3
    # Segments differ in length, so a memory plan would never be used twice.
    options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
