"""Layers that several networks share."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn


class Dropout(nn.Module):
    """Dropout from its own `generator`, since PyTorch's shares one among all threads."""

    generator: torch.Generator | None = None

    def __init__(self, probability: float) -> None:
        super().__init__()
        self.probability = probability

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.probability):
            return x
        draws = torch.rand(x.shape, generator=self.generator, device=x.device)
        return x * draws.ge_(self.probability).div_(1 - self.probability).to(x.dtype)


def build_dense_layers(
    widths: Sequence[int], activation: type[nn.Module] = nn.ELU, dropout: float = 0
) -> nn.Sequential:
    """Build a block of linear layer, batch norm and activation from each width to the next.

    Args:
        widths: The input width, then each block's output width.
        activation: The activation's class.
        dropout: The dropout probability after each block, or 0 for no dropout layer.

    Returns:
        The layers in order.
    """
    layers: list[nn.Module] = []
    for input_width, output_width in pairwise(widths):
        # Batch norm would cancel a bias.
        layers += [
            nn.Linear(input_width, output_width, bias=False),
            nn.BatchNorm1d(output_width),
            activation(),
        ]
        layers += [Dropout(dropout)] * bool(dropout)
    return nn.Sequential(*layers)


def compute_reconstruction_losses(output: Tensor, rows: Tensor) -> dict[str, Tensor]:
    """Compute an autoencoder's mean squared error on each domain.

    Args:
        output: The reconstruction, shape (2 * batch, features).
        rows: The input, of the same shape: the source's rows, then the target's.

    Returns:
        Two scalar losses, by name.
    """
    errors = nn.functional.mse_loss(output, rows, reduction="none").view(2, -1).mean(dim=1)
    return dict(zip(("source reconstruction", "target reconstruction"), errors, strict=True))
