"""The loop that trains every network."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from crossemo.core.errors import CrossemoError
from crossemo.core.executor import raise_if_cancelled
from crossemo.core.progress import show_progress
from crossemo.core.types import Array
from crossemo.methods.base import Curves
from crossemo.methods.neural.layers import Dropout
from crossemo.methods.neural.optimisers import OptimiserStep

type Losses = dict[str, Tensor]

_CURVE_POINT_COUNT = 100
_seed_lock = threading.Lock()


@dataclass(frozen=True)
class TrainingPlan:
    """The method-specific inputs of `train_network`."""

    optimiser_step: OptimiserStep
    step_count: int
    #: The losses of the next batch, given the fraction of the steps that is done.
    compute_losses: Callable[[float], Losses]
    #: The weight of each loss, where that is not 1.
    loss_weights: dict[str, float] = field(default_factory=dict)
    #: Scores held-out source rows at each evaluation. The best state is kept, not the last.
    compute_score: Callable[[], float] | None = None
    evaluation_count: int = _CURVE_POINT_COUNT


def train_network(network: nn.Module, plan: TrainingPlan, use_bfloat16: bool) -> Curves:
    """Train a network in place.

    Args:
        network: The network, on its device.
        plan: The losses, optimiser and number of steps.
        use_bfloat16: Whether to compute the losses under bfloat16 autocast.

    Returns:
        `step` at each evaluation, and each loss's mean over the steps since the previous one.

    Raises:
        CrossemoError: If a loss or a weight becomes infinite or NaN.
    """
    device = next(network.parameters()).device.type
    boundaries = np.unique(
        np.linspace(0, plan.step_count, plan.evaluation_count + 1).round().astype(int)
    )
    curves: Curves = {"step": boundaries[1:].tolist()}
    best_score, best_state = -np.inf, None
    with show_progress("Training", plan.step_count) as advance:
        for start_step, stop_step in pairwise(boundaries.tolist()):
            network.train()
            loss_history = []
            for step in range(start_step, stop_step):
                raise_if_cancelled()
                with torch.autocast(device, torch.bfloat16, enabled=use_bfloat16):
                    losses = plan.compute_losses(step / plan.step_count)
                values = torch.stack(list(losses.values()))
                if not step:
                    loss_weights = values.new_tensor(
                        [plan.loss_weights.get(name, 1) for name in losses]
                    )
                plan.optimiser_step(values, loss_weights)
                loss_history.append(values.detach())
            metrics = dict(zip(losses, torch.stack(loss_history).mean(dim=0).tolist(), strict=True))
            if not np.isfinite(list(metrics.values())).all():
                raise _make_divergence_error(stop_step)
            network.eval()
            if plan.compute_score:
                metrics["held-out source UAR"] = score = plan.compute_score()
                if score >= best_score:
                    best_score, best_state = (
                        score,
                        {key: tensor.clone() for key, tensor in network.state_dict().items()},
                    )
            for name, value in metrics.items():
                curves.setdefault(name, []).append(value)
            advance(stop_step - start_step)
    if best_state:
        network.load_state_dict(best_state)
    if not all(value.isfinite().all() for value in network.state_dict().values()):
        raise _make_divergence_error(plan.step_count)
    return curves


def _make_divergence_error(step: int) -> CrossemoError:
    return CrossemoError(
        f"Training diverged by step {step:,}: a loss or weight is not finite. Set a lower "
        "learning_rate, or lower weights on the losses."
    )


def iter_batch_indices(
    row_count: int, batch_size: int, rng: np.random.Generator
) -> Iterator[Array]:
    """Sample batches indefinitely, using every row once before any is repeated.

    Args:
        row_count: The number of rows.
        batch_size: The number of indices in a batch.
        rng: The source of randomness.

    Yields:
        Row indices, shape (batch_size,).
    """
    queue = np.empty(0, int)
    while True:
        while len(queue) < batch_size:
            queue = np.concatenate([queue, rng.permutation(row_count)])
        yield queue[:batch_size]
        queue = queue[batch_size:]


def call_with_seed[T](factory: Callable[[], T], rng: np.random.Generator) -> T:
    """Call a function with PyTorch's global generator seeded, and restore that afterwards.

    Args:
        factory: The function, typically a network's constructor.
        rng: The source of the seed.

    Returns:
        The result of `factory`.
    """
    with _seed_lock, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(rng.integers(2**63)))
        return factory()


def move_to_device(network: nn.Module, device: str, rng: np.random.Generator) -> nn.Module:
    """Move a network to a device, and give its dropout layers a private generator.

    Args:
        network: The network, changed in place.
        device: "cpu", "cuda" or "cuda:N".
        rng: The source of the generator's seed.

    Returns:
        `network`.
    """
    generator = torch.Generator(device).manual_seed(int(rng.integers(2**63)))
    for module in network.modules():
        if isinstance(module, Dropout):
            module.generator = generator
    return network.to(device)


def has_bfloat16(device: str) -> bool:
    """Test for native bfloat16 multiplication on the CPU.

    Args:
        device: "cpu", "cuda" or "cuda:N".

    Returns:
        Whether it is available. False for a GPU, which is fast enough in float32.
    """
    capabilities = torch.cpu.get_capabilities()
    return device == "cpu" and any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))
