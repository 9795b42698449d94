"""ONNX Runtime's sessions on a GPU, and probes of what the hardware supports."""

from functools import cache

import numpy as np
import onnxruntime

from crossemo.core.devices import get_gpu_index
from crossemo.core.errors import CrossemoError
from crossemo.core.onnx_graphs import get_or_build_graph, open_cpu_session
from crossemo.core.parameters import format_argument, format_parameter

_CUDA_PROVIDER = "CUDAExecutionProvider"


def open_gpu_session(graph: str, device: str) -> onnxruntime.InferenceSession:
    """Return an inference session on a GPU, with no fallback to the CPU.

    Args:
        graph: The path of a graph.
        device: "cuda:N".

    Raises:
        CrossemoError: If ONNX Runtime cannot use `device`.
    """
    if _CUDA_PROVIDER not in onnxruntime.get_available_providers():
        raise CrossemoError(
            f"{format_argument('device', device)} needs an NVIDIA GPU and ONNX Runtime's build "
            'for it. Uninstall onnxruntime and install "onnxruntime-gpu[cuda,cudnn]", or omit '
            f"{format_parameter('device')}."
        )
    onnxruntime.preload_dlls()
    unavailable_message = (
        f"ONNX Runtime cannot use the GPU {device}. Check it with nvidia-smi, "
        f"or omit {format_parameter('device')}."
    )
    providers = [(_CUDA_PROVIDER, {"device_id": get_gpu_index(device)})]
    try:
        session = onnxruntime.InferenceSession(graph, providers=providers, enable_fallback=False)
    except Exception as error:  # Its errors share no base class.
        raise CrossemoError(f"{unavailable_message} The error was: {error}") from error
    if _CUDA_PROVIDER not in session.get_providers():
        raise CrossemoError(unavailable_message)
    return session


def check_gpu(device: str) -> None:
    """Raise `CrossemoError` if ONNX Runtime cannot use `device`, without loading any weights."""
    open_gpu_session(str(get_or_build_graph("probe", _build_probe_graph)), device)


@cache
def detect_int8_saturation() -> bool:
    """Return whether the int8 kernel overflows on maximal inputs, as on x86 without VNNI."""
    session = open_cpu_session(str(get_or_build_graph("probe", _build_probe_graph)))
    product = session.run(None, {"x": np.ones((4, 16), np.float32)})[0]
    return not np.allclose(product, 16 * 127, rtol=1e-3)


def _build_probe_graph() -> bytes:
    from onnx import parser

    weight_values = ",".join(["127"] * 256)
    graph = parser.parse_model(
        '<ir_version: 9, opset_import: ["": 17, "com.microsoft": 1]>'
        "probe (float[4,16] x) => (float[4,16] y)"
        f"<int8[16,16] w = {{{weight_values}}}, float step = {{1}}>"
        "{ y = com.microsoft.DynamicQuantizeMatMul(x, w, step) }"
    )
    content: bytes = graph.SerializeToString()
    return content
