"""Attention-driven feature refinement and spatial reconstruction."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from crossemo.core.devices import limit_torch_threads
from crossemo.core.errors import CrossemoError
from crossemo.core.types import Array
from crossemo.methods.domains import Domains
from crossemo.methods.neural.base import Batch, ClassLoss, DenseNetworkMethod, parse_layer_widths
from crossemo.methods.neural.layers import build_dense_layers, compute_reconstruction_losses
from crossemo.methods.neural.optimisers import OptimiserStep, make_sgd_step
from crossemo.methods.neural.refinement import Attention, SeparateAndReconstruct
from crossemo.methods.neural.training import Losses
from crossemo.methods.neural.weights import StoredModule
from crossemo.methods.parameter_validation import (
    check_boolean,
    check_choice,
    check_integer,
    check_range,
)
from crossemo.methods.state import StoredKeys
from crossemo.methods.subspace.algebra import sample_even_indices

_SMOOTHING = 1e-3
_MAX_DIAGNOSTIC_ROWS = 2048


@dataclass(kw_only=True, eq=False, repr=False)
class Afsr(DenseNetworkMethod):
    """An autoencoder with attention, a gate at its bottleneck, and a classifier. Method `afsr`.

    `min_max`, `attention` and `unit` switch those parts off. The classifier reads the `decoder`'s
    output or the `bottleneck`. The four weights of the losses are `classification`, `alignment`,
    `source_reconstruction` and `target_reconstruction`. With `pairing="rows"` the Charbonnier loss
    is taken between random pairs of codes, and with "means" between the two batches' means.

    On random pairs that loss also shrinks every code, so `alignment` is low by default.
    `code_spread_` is the mean deviation of the source's codes, which nears 0 if they collapse.
    """

    stored_keys: ClassVar[StoredKeys] = {"code_spread_": "code_spread_"}

    learning_rate: float = 0.01
    momentum: float = 0.0
    steps: int = 5040
    widths: Any = "512,256,128"
    min_max: bool = True
    attention: bool = True
    tokens: int = 8
    heads: int = 2
    unit: bool = True
    reads: str = "decoder"
    pairing: str = "rows"
    classification: float = 1.0
    alignment: float = 0.01
    source_reconstruction: float = 1.0
    target_reconstruction: float = 1.0

    def _compute_moments(self, rows: Array, fallback: Array) -> tuple[Array, Array]:
        mean, deviation = super()._compute_moments(rows, np.zeros_like(fallback))
        if not check_boolean("min_max", self.min_max):
            return mean, np.where(deviation, deviation, fallback)
        minimum = rows.min(axis=0).astype(float)
        return minimum, np.where(deviation, rows.max(axis=0) - minimum, fallback)

    def _build_network(self) -> nn.Module:
        widths = parse_layer_widths(self.widths)
        check_choice("pairing", self.pairing, ("rows", "means"))
        if check_boolean("unit", self.unit) and widths[-1] % 2:
            raise CrossemoError(
                f"unit=True halves the last width, so it must be even, got widths={self.widths!r}."
            )
        if check_boolean("attention", self.attention):
            divisor = check_integer("tokens", self.tokens) * check_integer("heads", self.heads)
            if len(widths) < 2 or widths[-2] % divisor:
                raise CrossemoError(
                    "With attention=True, the second-to-last width must be a multiple of tokens "
                    f"times heads ({divisor}), got widths={self.widths!r}."
                )
        return _AfsrNetwork(
            [len(self.columns_), *widths],
            len(self.classes_),
            (self.tokens, self.heads) if self.attention else None,
            self.unit,
            check_choice("reads", self.reads, ("decoder", "bottleneck")) == "decoder",
        )

    def _make_optimiser_step(self, network: nn.Module) -> OptimiserStep:
        return make_sgd_step(
            network, self.learning_rate, check_range("momentum", self.momentum, 0, 0.999)
        )

    def _get_loss_weights(self) -> dict[str, float]:
        settings = {
            "classes": "classification",
            "Charbonnier": "alignment",
            "source reconstruction": "source_reconstruction",
            "target reconstruction": "target_reconstruction",
        }
        return {loss: check_range(name, getattr(self, name), 0) for loss, name in settings.items()}

    def _compute_losses(
        self, network: Any, batch: Batch, class_loss: ClassLoss, progress: float
    ) -> Losses:
        rows, labels = batch
        codes, output, head_input = network.run_autoencoder(rows)
        source, target = codes.float().chunk(2)
        differences = source - target
        return {
            "classes": class_loss(network.head(head_input[: len(labels)]), labels),
            **compute_reconstruction_losses(output, rows),
            "Charbonnier": compute_charbonnier_loss(
                differences if self.pairing == "rows" else differences.mean(dim=0)
            ),
        }

    def _fit_domains(self, domains: Domains) -> None:
        super()._fit_domains(domains)
        sample = domains.source[sample_even_indices(len(domains.source), _MAX_DIAGNOSTIC_ROWS)]
        with torch.inference_mode(), limit_torch_threads(1):
            codes = self._get_network().encoder(self._to_tensor(sample))
            self.code_spread_ = float(codes.std(dim=0).mean())


def compute_charbonnier_loss(differences: Tensor) -> Tensor:
    """Compute the mean Euclidean norm, smoothed so that it has a gradient at 0.

    Args:
        differences: Shape (..., width).

    Returns:
        A scalar.
    """
    return (differences.square().sum(dim=-1) + _SMOOTHING**2).sqrt().mean()


class _AfsrNetwork(StoredModule):
    stored_keys: ClassVar = {"encoder": "encoder", "decoder": "decoder", "head": "head"}

    def __init__(
        self,
        widths: list[int],
        class_count: int,
        attention: tuple[int, int] | None,
        has_unit: bool,
        reads_output: bool,
    ) -> None:
        super().__init__()

        def build_attention() -> nn.Module:
            return Attention(widths[-2], *attention) if attention else nn.Identity()

        refinement = SeparateAndReconstruct(widths[-1]) if has_unit else nn.Identity()
        self.encoder = nn.Sequential(
            build_dense_layers(widths[:-1]),
            build_attention(),
            build_dense_layers(widths[-2:]),
            refinement,
        )
        decoder_widths = widths[:0:-1]
        self.decoder = nn.Sequential(
            build_dense_layers(decoder_widths[:2]),
            build_attention(),
            build_dense_layers(decoder_widths[1:]),
            nn.Linear(widths[1], widths[0]),
        )
        self.reads_output = reads_output
        self.head = nn.Linear(widths[0 if reads_output else -1], class_count)

    def run_autoencoder(self, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the codes, the reconstruction, and whichever of them the classifier reads."""
        codes = self.encoder(rows)
        output = self.decoder(codes)
        return codes, output, output if self.reads_output else codes

    def forward(self, rows: Tensor) -> Tensor:
        return self.head(self.run_autoencoder(rows)[2])
