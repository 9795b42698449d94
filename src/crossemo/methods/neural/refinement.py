"""The two layers that are particular to AFSR."""

from typing import ClassVar

import torch
from torch import Tensor, nn

from crossemo.methods.neural.weights import StoredModule


class Attention(StoredModule):
    """Multi-head self-attention among the `token_count` equal parts of one vector, added to it.

    Each head learns a bias for every signed distance from one token to another.
    """

    stored_keys: ClassVar = {
        "project": "input_projection",
        "fuse": "output_projection",
        "bias": "bias",
    }

    def __init__(self, width: int, token_count: int, head_count: int) -> None:
        super().__init__()
        self.token_count, self.head_count = token_count, head_count
        self.input_projection = nn.Linear(
            width // token_count, 3 * width // token_count, bias=False
        )
        self.output_projection = nn.Linear(width // token_count, width // token_count)
        self.bias = nn.Parameter(torch.zeros(head_count, 2 * token_count - 1))

    def forward(self, x: Tensor) -> Tensor:
        projected = self.input_projection(x.view(len(x), self.token_count, -1))
        # The products below are too small to gain from bfloat16.
        with torch.autocast(x.device.type, enabled=False):
            projected = projected.to(self.bias.dtype).view(
                len(x), self.token_count, 3, self.head_count, -1
            )
            query, key, value = projected.permute(2, 0, 3, 1, 4)
            position_bias = self.bias.unfold(1, self.token_count, 1).flip(1)
            scores = query @ key.mT * query.shape[-1] ** -0.5 + position_bias
            attended = (scores.softmax(dim=-1) @ value).transpose(1, 2).flatten(2)
        return x + self.output_projection(attended).flatten(1)


class SeparateAndReconstruct(StoredModule):
    """The spatial reconstruction unit (Li, Wen & He 2023) on vectors of an even width.

    A gate on the batch norm's output marks each value as informative or not. The two halves of the
    vector keep their informative values and swap the others. The gate is hard in the forward pass
    and has the sigmoid's gradient (a straight-through estimator), so that its scales can learn.
    """

    stored_keys: ClassVar = {"norm": "norm"}

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm1d(width)

    def forward(self, x: Tensor) -> Tensor:
        scale_sum = self.norm.weight.sum()
        normalised_scales = self.norm.weight / scale_sum.abs().clamp_min(1e-6).copysign(scale_sum)
        gate_logits = self.norm(x) * normalised_scales
        soft_gate = gate_logits.sigmoid()
        informative = x * ((gate_logits >= 0) + (soft_gate - soft_gate.detach()))
        return informative + (x - informative).roll(x.shape[1] // 2, dims=1)
