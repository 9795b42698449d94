"""Whisper's encoder weights to an ONNX graph from a segment's log-mel to its vector.

Three changes of form leave the float32 result as it is and keep the int8 one close to it.

- Each layer norm's scale and bias are folded into the product that follows it.
- The residual stream is centred and rotated by a fixed orthogonal matrix. That spreads its few
  huge channels over all of them, and reduces layer norm to division by the root mean square.
- The feed-forward activations are scaled frame by frame before they are quantised, since one
  frame's can be twenty times as large as the others'.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from crossemo.core.types import Array

type WeightReader = Callable[[str], Array]
_CONTRIB_DOMAIN = "com.microsoft"
_HEAD_WIDTH = 64
_FLOAT = onnx.TensorProto.FLOAT


def build_graph(
    read_weight: WeightReader, layers: tuple[int, int], precision: str, is_masked: bool
) -> onnx.ModelProto:
    """Build the encoder's graph.

    Its output is the mean, over time and `layers`, of each frame's hidden state normalised to zero
    mean and unit variance.

    Args:
        read_weight: Returns a float32 tensor by its name inside the encoder.
        layers: The first and the last pooled layer, counted from 1.
        precision: "float32", "float16", "int8", or "int8-narrow" for a CPU whose int8 kernel
            can overflow.
        is_masked: Whether the graph takes zero-padded batches.

    Returns:
        A graph from `mel` (1, frames, bands) to a vector (width,). If `is_masked`, from `mel`
        (batch, frames, bands) and `mask` (batch, frames), 0 in the padding, to (batch, width).
    """
    graph = (_MaskedGraphBuilder if is_masked else _GraphBuilder)(read_weight, precision)
    state = graph.add_embedding("mel")
    normalised = graph.add_norm(state)
    pooled = []
    for layer in range(1, layers[1] + 1):
        prefix = f"layers.{layer - 1}."
        state = graph.add_node("Add", state, graph.add_attention_block(normalised, prefix))
        state = graph.add_node(
            "Add", state, graph.add_feed_forward_block(graph.add_norm(state), prefix)
        )
        normalised = graph.add_norm(state)
        if layer >= layers[0]:
            pooled.append(graph.add_pooling(normalised))
    return graph.build_model(graph.invert_rotation(pooled))


def quantise_matrix(matrix: Array, is_narrow: bool) -> tuple[Array, Array]:
    """Quantise each column of a matrix to int8.

    Without VNNI, x86 adds the products of rows 2k and 2k + 1 with inputs of up to 255 in 16 bits.

    Args:
        matrix: Shape (input_count, output_count).
        is_narrow: If True, widen the steps until no such pair of weights sums to more than 128,
            so that the sum fits. That costs half a bit; ONNX Runtime's own remedy costs speed.

    Returns:
        The int8 matrix, and the step of each column, of shape (output_count,).
    """
    max_magnitude = np.abs(matrix).max(axis=0)
    if is_narrow:
        max_magnitude = np.maximum(max_magnitude, np.abs(matrix[::2] + matrix[1::2]).max(axis=0))
    step = np.maximum(max_magnitude, 1e-12) / 127
    return np.round(matrix / step).astype(np.int8), step


def _make_rotation(width: int) -> Array:
    """An orthonormal cosine transform with signs from a fixed sequence, the same everywhere."""
    index = np.arange(width)
    basis = np.cos(np.pi * (index[:, None] + 0.5) * (index + 0.5) / width) * np.sqrt(2 / width)
    signs = 1 - 2 * (index * index * 2654435761 >> 16 & 1)
    rotation: Array = signs[:, None] * basis
    return rotation


class _GraphBuilder:
    def __init__(self, read_weight: WeightReader, precision: str) -> None:
        self.read_weight, self.use_int8 = read_weight, precision.startswith("int8")
        self.is_narrow = precision == "int8-narrow"
        self.float_dtype = np.dtype(np.float16 if precision == "float16" else np.float32)
        self.width, self.bands, _ = read_weight("conv1.weight").shape
        self.rotation = _make_rotation(self.width)
        self.residual_projection = self.rotation - self.rotation.mean(axis=0)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def add_embedding(self, mel: str) -> str:
        # The first convolution is small and sets the precision of all the rest: it stays float.
        x = self.add_convolution(mel, "conv1", stride=1, use_int8=False)
        x = self.add_convolution(self.zero_padding(x), "conv2", stride=2, use_int8=self.use_int8)
        frames = self.add_node("Shape", x, start=1, end=2)
        positions = self.add_node(
            "Slice", self.read_weight("embed_positions.weight"), [0], frames, [0]
        )
        return self.add_node("MatMul", self.add_node("Add", x, positions), self.residual_projection)

    def zero_padding(self, x: str) -> str:
        return x

    def add_pooling(self, x: str) -> str:
        return self.add_node("ReduceMean", x, axes=[0, 1], keepdims=0)

    def invert_rotation(self, pooled: list[str]) -> str:
        return self.add_node("MatMul", self.add_node("Mean", *pooled), self.rotation.T)

    def add_attention(self, *inputs: str) -> str:
        heads = self.width // _HEAD_WIDTH
        return self.add_node("MultiHeadAttention", *inputs, domain=_CONTRIB_DOMAIN, num_heads=heads)

    def add_convolution(self, x: str, name: str, stride: int, use_int8: bool) -> str:
        """A convolution of width 3 over time, as one product with three shifted copies."""
        padded = self.add_node("Pad", x, [0, 1, 0, 0, 1, 0])
        shifted = [
            self.add_node("Slice", padded, [start], [end], [1], [stride])
            for start, end in enumerate([-2, -1, 2**31])
        ]
        kernel = self.read_weight(f"{name}.weight").transpose(2, 1, 0).reshape(-1, self.width)
        stacked = self.add_node("Concat", *shifted, axis=2)
        y = self.add_linear(stacked, kernel, self.read_weight(f"{name}.bias"), use_int8)
        return self.add_node("Gelu", y, domain=_CONTRIB_DOMAIN)

    def add_attention_block(self, normalised: str, prefix: str) -> str:
        name = prefix + "self_attn."
        matrix = np.concatenate([self.read_weight(f"{name}{part}_proj.weight") for part in "qkv"]).T
        query, value = (
            self.read_weight(name + "q_proj.bias"),
            self.read_weight(name + "v_proj.bias"),
        )
        bias = np.concatenate([query, np.zeros_like(query), value])
        fused = self.project_from_residual(
            normalised, prefix + "self_attn_layer_norm", matrix, bias
        )
        parts = [f"{fused}{part}" for part in "qkv"]
        self.nodes.append(helper.make_node("Split", [fused], parts, axis=2))
        return self.add_linear(
            self.add_attention(*parts),
            *self.fold_residual_projection(name + "out_proj"),
            self.use_int8,
        )

    def add_feed_forward_block(self, normalised: str, prefix: str) -> str:
        matrix, bias = (
            self.read_weight(prefix + "fc1.weight").T,
            self.read_weight(prefix + "fc1.bias"),
        )
        hidden = self.project_from_residual(normalised, prefix + "final_layer_norm", matrix, bias)
        hidden = self.add_node("Gelu", hidden, domain=_CONTRIB_DOMAIN)
        matrix, bias = self.fold_residual_projection(prefix + "fc2")
        if not self.use_int8:
            return self.add_linear(hidden, matrix, bias, use_int8=False)
        size = self.add_node("Max", self.add_node("ReduceMax", hidden, axes=[2]), np.array(0.5))
        scaled = self.add_node("Mul", hidden, self.add_node("Reciprocal", size))
        y = self.add_linear(scaled, matrix, np.zeros_like(bias), self.use_int8)
        return self.add_node("Add", self.add_node("Mul", y, size), bias)

    def add_norm(self, x: str) -> str:
        ones = np.ones(self.width)
        return self.add_node("SimplifiedLayerNormalization", x, ones, axis=-1, epsilon=1e-5)

    def project_from_residual(self, normalised: str, norm: str, matrix: Array, bias: Array) -> str:
        scale, shift = self.read_weight(f"{norm}.weight"), self.read_weight(f"{norm}.bias")
        folded = (self.rotation.T * scale) @ matrix
        return self.add_linear(
            normalised, folded, bias + shift.astype(float) @ matrix, self.use_int8
        )

    def fold_residual_projection(self, name: str) -> tuple[Array, Array]:
        matrix, bias = self.read_weight(f"{name}.weight").T, self.read_weight(f"{name}.bias")
        return matrix @ self.residual_projection, bias @ self.residual_projection

    def add_linear(self, x: str, matrix: Array, bias: Array, use_int8: bool) -> str:
        if not use_int8:
            return self.add_node("Add", self.add_node("MatMul", x, matrix), bias)
        rounded, step = quantise_matrix(matrix, self.is_narrow)
        return self.add_node(
            "DynamicQuantizeMatMul", x, rounded, step, "", bias, domain=_CONTRIB_DOMAIN
        )

    def add_node(self, op_type: str, *inputs: str | Array | list[int], **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self.add_constant(value) for value in inputs]
        output = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, names, [output], **attributes))
        return output

    def add_constant(self, value: Array | list[int]) -> str:
        array = np.array(value, np.int64) if isinstance(value, list) else value
        if array.dtype.kind == "f":
            array = array.astype(self.float_dtype)
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def describe_interface(self, output: str) -> list[onnx.ValueInfoProto]:
        """Return the descriptions of the inputs, followed by that of the output."""
        return [
            helper.make_tensor_value_info("mel", _FLOAT, [1, "frames", self.bands]),
            helper.make_tensor_value_info(output, _FLOAT, [self.width]),
        ]

    def build_model(self, output: str) -> onnx.ModelProto:
        *inputs, end = self.describe_interface(output)
        graph = helper.make_graph(self.nodes, "whisper-encoder", inputs, [end], self.constants)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid(_CONTRIB_DOMAIN, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9)


class _MaskedGraphBuilder(_GraphBuilder):
    """Padding is kept out of the second convolution, the attention and the mean."""

    def add_embedding(self, mel: str) -> str:
        self.tensor_type = helper.np_dtype_to_tensor_dtype(self.float_dtype)
        self.position_mask = self.add_node("Slice", "mask", [0], [2**31], [1], [2])
        self.key_lengths = self.add_node("ReduceSum", self.position_mask, [1], keepdims=0)
        return super().add_embedding(self.add_node("Cast", mel, to=self.tensor_type))

    def zero_padding(self, x: str) -> str:
        return self.add_node("Mul", x, self.expand_mask("mask", self.tensor_type))

    def add_attention(self, *inputs: str) -> str:
        # Key lengths, because a 2-D mask rules out every fused CUDA attention kernel.
        return super().add_attention(*inputs, "", self.key_lengths)

    def add_pooling(self, x: str) -> str:
        # In single precision, since a sum over 1,500 frames would lose too much in half.
        position_mask = self.expand_mask(self.position_mask, _FLOAT)
        masked_states = self.add_node("Mul", self.add_node("Cast", x, to=_FLOAT), position_mask)
        return self.add_node(
            "Div",
            *(
                self.add_node("ReduceSum", v, [1], keepdims=0)
                for v in (masked_states, position_mask)
            ),
        )

    def invert_rotation(self, pooled: list[str]) -> str:
        self.float_dtype = np.dtype(np.float32)
        inverse_rotation = self.rotation.T / len(pooled)
        return self.add_node("MatMul", self.add_node("Sum", *pooled), inverse_rotation)

    def expand_mask(self, mask: str, tensor_type: int) -> str:
        return self.add_node("Unsqueeze", self.add_node("Cast", mask, to=tensor_type), [2])

    def describe_interface(self, output: str) -> list[onnx.ValueInfoProto]:
        return [
            helper.make_tensor_value_info("mel", _FLOAT, ["batch", "frames", self.bands]),
            helper.make_tensor_value_info("mask", onnx.TensorProto.INT32, ["batch", "frames"]),
            helper.make_tensor_value_info(output, _FLOAT, ["batch", self.width]),
        ]
