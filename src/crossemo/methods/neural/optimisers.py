"""Adam and stochastic gradient descent, as functions from a loss to updated weights.

They call PyTorch's own fused updates. Its optimiser classes would add a fifth to a step of these
small networks, and seconds of imports to the first.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.optim.adam import adam as adam_update
from torch.optim.sgd import sgd as sgd_update

#: Takes losses and a weight for each, and updates the network to reduce their weighted sum.
type OptimiserStep = Callable[[Tensor, Tensor | None], None]


def make_adam_step(network: nn.Module, learning_rate: float) -> OptimiserStep:
    """Create an Adam optimiser with PyTorch's default betas and epsilon.

    Args:
        network: The module whose parameters are updated.
        learning_rate: The step size.

    Returns:
        A function that takes one step.
    """
    weights: list[Tensor] = list(network.parameters())
    first_moments, second_moments = (
        [torch.zeros_like(weight) for weight in weights] for _ in range(2)
    )
    step_counts = [weight.new_zeros(()) for weight in weights]

    def update(gradients: list[Tensor]) -> None:
        adam_update(
            weights,
            gradients,
            first_moments,
            second_moments,
            [],
            step_counts,
            lr=learning_rate,
            beta1=0.9,
            beta2=0.999,
            eps=1e-8,
            weight_decay=0,
            amsgrad=False,
            maximize=False,
            fused=True,
        )

    return _make_step(weights, update)


def make_sgd_step(network: nn.Module, learning_rate: float, momentum: float) -> OptimiserStep:
    """Create a stochastic gradient descent optimiser.

    Args:
        network: The module whose parameters are updated.
        learning_rate: The step size.
        momentum: The decay of the momentum buffers, or 0 for none.

    Returns:
        A function that takes one step.
    """
    weights: list[Tensor] = list(network.parameters())
    momentum_buffers: list[Tensor | None] = [
        torch.zeros_like(weight) for weight in weights if momentum
    ]

    def update(gradients: list[Tensor]) -> None:
        sgd_update(
            weights,
            gradients,
            momentum_buffers,
            lr=learning_rate,
            momentum=momentum,
            dampening=0,
            weight_decay=0,
            nesterov=False,
            maximize=False,
            fused=True,
        )

    return _make_step(weights, update)


def _make_step(weights: list[Tensor], update: Callable[[list[Tensor]], None]) -> OptimiserStep:
    def take_step(losses: Tensor, loss_weights: Tensor | None) -> None:
        gradients = torch.autograd.grad(losses, weights, loss_weights)
        with torch.no_grad():
            # A fused update reads both as flat memory, so their layouts have to agree.
            update([gradient.contiguous() for gradient in gradients])

    return take_step
