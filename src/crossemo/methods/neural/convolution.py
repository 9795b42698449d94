"""The convolutional network of Gideon, McInnis & Mower Provost 2021, on segments of any length."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from crossemo.core.types import Array
from crossemo.methods.neural.layers import Dropout
from crossemo.methods.neural.weights import StoredModule

CHANNEL_COUNT = 128
# Half of the wider kernel, so this much padding isolates adjacent segments.
_PADDING_FRAMES = 7
# A padded segment is a whole number of blocks. The packed length is rounded up too, because
# PyTorch has a set-up cost for each new input shape.
_BLOCK_FRAMES, _LENGTH_MULTIPLE_FRAMES = 8, 512


class PackedFrames(NamedTuple):
    """Segments concatenated with zero padding, which is smaller than padding to the longest."""

    #: Shape (frames, bands).
    frames: Tensor
    #: Shape (frames, 1): true in a segment, false in the padding.
    mask: Tensor
    #: Shape (blocks,): the segment that each block of frames belongs to.
    segment_indices: Tensor
    segment_count: int

    @classmethod
    def pack(cls, segments: Sequence[Array], device: str = "cpu") -> PackedFrames:
        """Concatenate segments.

        Args:
            segments: An array of shape (frames, bands) for each segment.
            device: The device of the tensors.

        Returns:
            The packed batch.
        """
        block_counts = np.array(
            [-(-(len(segment) + _PADDING_FRAMES) // _BLOCK_FRAMES) for segment in segments]
        )
        block_counts[-1] += -block_counts.sum() % (_LENGTH_MULTIPLE_FRAMES // _BLOCK_FRAMES)
        frames = np.zeros((block_counts.sum() * _BLOCK_FRAMES, segments[0].shape[1]), np.float32)
        mask = np.zeros((len(frames), 1), bool)
        for segment, start in zip(
            segments, (np.cumsum(block_counts) - block_counts) * _BLOCK_FRAMES, strict=True
        ):
            frames[start : start + len(segment)], mask[start : start + len(segment)] = segment, True
        arrays = frames, mask, np.repeat(np.arange(len(segments)), block_counts)
        frame_tensor, mask_tensor, segment_indices = (
            torch.from_numpy(array).to(device) for array in arrays
        )
        return cls(frame_tensor, mask_tensor, segment_indices, len(segments))


class ConvolutionalNetwork(StoredModule):
    """Two convolutions over time, each channel's maximum, and three dense layers. No biases."""

    stored_keys: ClassVar = {
        "first": "first_convolution",
        "second": "second_convolution",
        "head": "head",
    }

    def __init__(self, band_count: int, class_count: int) -> None:
        super().__init__()
        # One row high, since only two-dimensional convolutions keep the channels last.
        self.first_convolution = nn.Conv2d(
            band_count, CHANNEL_COUNT, (1, 15), padding=(0, _PADDING_FRAMES), bias=False
        )
        self.second_convolution = nn.Conv2d(
            CHANNEL_COUNT, CHANNEL_COUNT, (1, 5), padding=(0, 4), dilation=2, bias=False
        )
        self.dropout = Dropout(0.2)
        self.head = build_head(class_count)

    def encode(self, packed: PackedFrames) -> Tensor:
        """Encode each segment independently of the others.

        Args:
            packed: The batch.

        Returns:
            Shape (segments, channels).
        """
        x = packed.frames
        for convolve in self.first_convolution, self.second_convolution:
            x = convolve(x[None, None].permute(0, 3, 1, 2)).permute(0, 2, 3, 1)[0, 0]
            x = (x * packed.mask.to(x.dtype)).relu()
        # After the ReLU no value is negative, so the zero padding cannot change a maximum.
        block_maxima = nn.functional.max_pool2d(
            x[None, None].permute(0, 3, 1, 2), (1, _BLOCK_FRAMES)
        )[0, :, 0].T
        segment_indices = packed.segment_indices[:, None].expand_as(block_maxima)
        pooled = block_maxima.new_zeros(packed.segment_count, CHANNEL_COUNT).scatter_reduce(
            0, segment_indices, block_maxima, "amax"
        )
        return self.dropout(pooled)

    def forward(self, packed: PackedFrames) -> Tensor:
        return self.head(self.encode(packed))


def build_head(output_count: int) -> nn.Sequential:
    """Build the dense layers of the classifier, or of ADDoG's critic.

    Args:
        output_count: The number of outputs.

    Returns:
        Layers from shape (segments, channels) to (segments, output_count).
    """
    return nn.Sequential(
        nn.Linear(CHANNEL_COUNT, CHANNEL_COUNT, bias=False),
        nn.ReLU(),
        nn.Linear(CHANNEL_COUNT, CHANNEL_COUNT, bias=False),
        nn.ReLU(),
        nn.Linear(CHANNEL_COUNT, output_count, bias=False),
    )
