"""Deep autoencoder subdomain adaptation, reconstructed from the abstract of Zhuang et al. 2021."""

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
from crossemo.methods.neural.layers import build_dense_layers, compute_reconstruction_losses
from crossemo.methods.neural.training import Losses
from crossemo.methods.neural.weights import StoredModule
from crossemo.methods.parameter_validation import check_range


@dataclass(kw_only=True, eq=False, repr=False)
class Dasa(DenseNetworkMethod):
    """One autoencoder for both domains, whose codes are matched class by class. Method `dasa`.

    The widths, the weights of the losses and the sharing of the autoencoder are our choices. The
    weight of the matching rises to `alignment`.
    """

    widths: Any = "512,256,128"
    reconstruction: float = 1.0
    alignment: float = 1.0

    def _build_network(self) -> nn.Module:
        check_range("alignment", self.alignment, 0)
        return _DasaNetwork(
            [len(self.columns_), *parse_layer_widths(self.widths)], len(self.classes_)
        )

    def _get_loss_weights(self) -> dict[str, float]:
        weight = check_range("reconstruction", self.reconstruction, 0)
        return {"source reconstruction": weight, "target reconstruction": weight}

    def _compute_losses(
        self, network: Any, batch: Batch, class_loss: ClassLoss, progress: float
    ) -> Losses:
        rows, labels = batch
        codes = network.encoder(rows)
        source, target = network.head(codes).chunk(2)
        with torch.autocast(rows.device.type, enabled=False):
            discrepancy = compute_lmmd(
                codes.float(), labels, target.detach().float().softmax(dim=1)
            )
        return {
            "classes": class_loss(source, labels),
            **compute_reconstruction_losses(network.decoder(codes), rows),
            "weighted LMMD": self.alignment * compute_ramp_weight(progress) * discrepancy,
        }


class _DasaNetwork(StoredModule):
    stored_keys: ClassVar = {"encoder": "encoder", "decoder": "decoder", "head": "head"}

    def __init__(self, widths: list[int], class_count: int) -> None:
        super().__init__()
        self.encoder = build_dense_layers(widths)
        self.decoder = nn.Sequential(
            build_dense_layers(widths[:0:-1]), nn.Linear(widths[1], widths[0])
        )
        self.head = nn.Linear(widths[-1], class_count)

    def forward(self, rows: Tensor) -> Tensor:
        return self.head(self.encoder(rows))


def compute_lmmd(codes: Tensor, labels: Tensor, target_probabilities: Tensor) -> Tensor:
    """Compute the local maximum mean discrepancy (Zhu et al. 2021).

    Args:
        codes: The source's rows and then the target's, shape (rows, width).
        labels: The source's class indices, shape (source rows,).
        target_probabilities: Shape (target rows, classes).

    Returns:
        A scalar: the mean over the classes that occur in both domains of this batch.
    """
    classes = torch.arange(target_probabilities.shape[1], device=codes.device)
    one_hot = (labels[:, None] == classes).to(codes.dtype)
    shared_mask = one_hot.any(dim=0) & (
        target_probabilities.argmax(dim=1, keepdim=True) == classes
    ).any(dim=0)
    class_weights = [
        part / part.sum(dim=0).clamp_min(1e-12) for part in (one_hot, target_probabilities)
    ]
    contrast = torch.cat([class_weights[0], -class_weights[1]]) * shared_mask

    gram = codes @ codes.T
    squared_norms = gram.diagonal()
    distances = (squared_norms[:, None] + squared_norms - 2 * gram).clamp_min(0)
    mean_distance = (distances.detach().sum() / (len(codes) * (len(codes) - 1))).clamp_min(1e-12)
    bandwidths = mean_distance * codes.new_tensor([0.25, 0.5, 1, 2, 4])
    kernel = (distances / -bandwidths[:, None, None]).exp().sum(dim=0)
    return (contrast * (kernel @ contrast)).sum() / shared_mask.sum().clamp_min(1)
