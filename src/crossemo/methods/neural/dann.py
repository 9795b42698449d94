"""Domain-adversarial training (Ganin et al. 2016; for speech, Abdelwahab & Busso 2018)."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from crossemo.methods.neural.base import (
    Batch,
    ClassLoss,
    DenseNetworkMethod,
    compute_ramp_weight,
    parse_layer_widths,
)
from crossemo.methods.neural.layers import build_dense_layers
from crossemo.methods.neural.training import Losses
from crossemo.methods.neural.weights import StoredModule
from crossemo.methods.parameter_validation import check_range

_DOMAIN_CLASSIFIER_WIDTH = 128


@dataclass(kw_only=True, eq=False, repr=False)
class Dann(DenseNetworkMethod):
    """An encoder trained against a domain classifier. Method `dann`.

    Its gradient reaches the encoder reversed, with a weight that rises to `alignment`.

    >>> from crossemo import Target
    >>> X, y = [[0.0], [1.0], [4.0], [5.0]], ["low", "low", "high", "high"]
    >>> Dann(steps=50).fit(X, y, target=Target([[100], [101], [104], [105]])).predict([[105]])
    array(['high'], dtype='<U4')
    """

    widths: Any = "256,256"
    dropout: float = 0.5
    alignment: float = 1.0

    def _build_network(self) -> nn.Module:
        check_range("alignment", self.alignment, 0)
        widths = [len(self.columns_), *parse_layer_widths(self.widths)]
        return DannNetwork(
            widths, len(self.classes_), check_range("dropout", self.dropout, 0, 0.95)
        )

    def _compute_losses(
        self, network: Any, batch: Batch, class_loss: ClassLoss, progress: float
    ) -> Losses:
        rows, labels = batch
        codes = network.encoder(rows)
        domain_logits = network.domain_classifier(
            reverse_gradient(codes, self.alignment * compute_ramp_weight(progress))
        )
        is_target = torch.arange(len(rows), device=rows.device)[:, None] >= len(labels)
        return {
            "classes": class_loss(network.head(codes[: len(labels)]), labels),
            "domains": nn.functional.binary_cross_entropy_with_logits(
                domain_logits, is_target.float()
            ),
        }


class DannNetwork(StoredModule):
    """An encoder, a class head and a domain classifier."""

    stored_keys: ClassVar = {"encoder": "encoder", "head": "head", "judge": "domain_classifier"}

    def __init__(self, widths: list[int], class_count: int, dropout: float) -> None:
        super().__init__()
        self.encoder = build_dense_layers(widths, nn.ReLU, dropout)
        self.head = nn.Linear(widths[-1], class_count)
        self.domain_classifier = nn.Sequential(
            nn.Linear(widths[-1], _DOMAIN_CLASSIFIER_WIDTH),
            nn.ReLU(),
            nn.Linear(_DOMAIN_CLASSIFIER_WIDTH, 1),
        )

    def forward(self, rows: Tensor) -> Tensor:
        return self.head(self.encoder(rows))


def reverse_gradient(x: Tensor, factor: float) -> Tensor:
    """Apply a gradient reversal layer.

    Args:
        x: A tensor of any shape.
        factor: The backward pass multiplies the gradient by `-factor`.

    Returns:
        A tensor equal to `x`.
    """
    detached = x.detach()
    return detached.add(x - detached, alpha=-factor)
