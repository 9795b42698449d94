"""The base classes of the methods that train a network."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from crossemo.core.devices import check_torch_device, limit_torch_threads
from crossemo.core.errors import CrossemoError
from crossemo.core.types import Array
from crossemo.methods.arrays import list_row_blocks
from crossemo.methods.domains import DomainAdaptationMethod, Domains
from crossemo.methods.estimator import Method
from crossemo.methods.neural import training
from crossemo.methods.neural.optimisers import OptimiserStep, make_adam_step
from crossemo.methods.neural.training import Losses, TrainingPlan
from crossemo.methods.neural.weights import export_weights, load_weights
from crossemo.methods.parameter_validation import (
    check_choice,
    check_integer,
    check_positive,
    make_random_generator,
)
from crossemo.methods.state import StoredKeys

#: A batch's source rows and then as many of the target's, and the source rows' classes.
type Batch = tuple[Tensor, Tensor]
type ClassLoss = Callable[[Tensor, Tensor], Tensor]


@dataclass(kw_only=True, eq=False, repr=False)
class NeuralMethod(Method):
    """A subclass gives the network in `_build_network`, and trains it through `_train`.

    `batch` counts the rows of each domain in a step. `precision` is that of the products during
    training: "auto" takes bfloat16 on a processor that has it, and else float32. The same seed,
    `threads` and precision give the same weights on the same machine.

    Fitted state: the network's `weights_`, and the loss curves `curves_`.
    """

    stored_keys: ClassVar[StoredKeys] = {"weights_": "weights_", "curves_": "curves_"}

    learning_rate: float = 1e-3
    batch: int = 32
    precision: str = "auto"
    threads: int = 1
    random_state: int | None = None
    device: str = "cpu"

    #: The trained network on its device, once it has been built from `weights_`.
    _cached_network = None

    def set_device(self, device: str) -> bool:
        """Train and predict on `device` from now on."""
        self.device = device
        self._cached_network = None
        return True

    def get_settings(self) -> dict[str, Any]:
        """Return the parameters without the device, which is no part of a saved model."""
        return {name: value for name, value in super().get_settings().items() if name != "device"}

    def set_state(self, state: dict[str, Any]) -> Self:
        """Restore what `get_state` returned."""
        self._cached_network = None
        return super().set_state(state)

    def _build_network(self) -> nn.Module:
        """Return an untrained network that maps its input to the classes' logits."""
        raise NotImplementedError

    def _get_loss_weights(self) -> dict[str, float]:
        """Return the weight of each loss, where that is not 1."""
        return {}

    def _make_optimiser_step(self, network: nn.Module) -> OptimiserStep:
        return make_adam_step(network, self.learning_rate)

    def _train(self, make_plan: Callable[[Any, np.random.Generator], TrainingPlan]) -> None:
        """Train a new network with the plan that `make_plan` returns for it."""
        check_positive("learning_rate", self.learning_rate)
        check_integer("batch", self.batch, 2)
        precision = check_choice("precision", self.precision, ("auto", "bfloat16", "float32"))
        use_bfloat16 = (
            training.has_bfloat16(self.device) if precision == "auto" else precision != "float32"
        )
        rng = make_random_generator(self.random_state)
        check_torch_device(self.device)
        with limit_torch_threads(check_integer("threads", self.threads)):
            network = training.move_to_device(
                training.call_with_seed(self._build_network, rng), self.device, rng
            )
            curves = training.train_network(network, make_plan(network, rng), use_bfloat16)
        self.weights_, self.curves_ = export_weights(network), curves
        self._cached_network = None

    def _get_network(self) -> Any:
        """Return the trained network in evaluation mode, so that rows are independent."""
        if self._cached_network is None:
            check_torch_device(self.device)
            with torch.device("meta"):
                network = self._build_network()
            load_weights(network, self.weights_)
            self._cached_network = network.to(self.device).eval()
        return self._cached_network

    def _predict_batches(self, batches: Iterator[Any]) -> Array:
        """Return the concatenated probabilities of `batches`, shape (rows, classes)."""
        network = self._get_network()
        with torch.inference_mode(), limit_torch_threads(1):
            logits = torch.cat([network(batch) for batch in batches])
            return logits.cpu().double().softmax(dim=1).numpy()

    def _make_class_loss(self, labels: Array) -> ClassLoss:
        """Return the cross-entropy in which every class of `labels` has the same total weight."""
        return nn.CrossEntropyLoss(self._to_tensor(1 / np.bincount(labels)))

    def _to_tensor(self, values: Array) -> Tensor:
        dtype = torch.float32 if values.dtype.kind == "f" else torch.int64
        return torch.as_tensor(values, dtype=dtype, device=self.device)


@dataclass(kw_only=True, eq=False, repr=False)
class DenseNetworkMethod(NeuralMethod, DomainAdaptationMethod):
    """A network of dense layers that sees both domains in every batch. The last step is kept."""

    steps: int = 2000

    def predict_proba(self, X: ArrayLike, speakers: ArrayLike | None = None) -> Array:
        """Return probabilities of shape (rows, classes). Speaker ids are ignored."""
        rows = self._prepare_rows(X)
        return self._predict_batches(
            self._to_tensor(rows[block]) for block in list_row_blocks(len(rows))
        )

    def estimate_memory(self, source_rows: int, target_rows: int, width: int) -> int:
        """Return roughly how many bytes fitting takes: the rows, and each weight five times."""
        widths = parse_layer_widths(self.get_settings()["widths"])
        return width * 40 * (source_rows + target_rows) + 40 * int(
            np.dot([width, *widths[:-1]], widths)
        )

    def _compute_losses(
        self, network: Any, batch: Batch, class_loss: ClassLoss, progress: float
    ) -> Losses:
        raise NotImplementedError

    def _fit_domains(self, domains: Domains) -> None:
        def make_plan(network: nn.Module, rng: np.random.Generator) -> TrainingPlan:
            rows, labels = self._to_tensor(domains.stacked), self._to_tensor(domains.labels)
            class_loss = self._make_class_loss(domains.labels)
            # The domains are shuffled independently, so row order cannot pair their rows.
            source, target = (
                training.iter_batch_indices(len(part), self.batch, rng)
                for part in (domains.source, domains.target)
            )

            def compute_losses(progress: float) -> Losses:
                indices = self._to_tensor(
                    np.concatenate([next(source), len(labels) + next(target)])
                )
                batch = rows.index_select(0, indices), labels[indices[: self.batch]]
                return self._compute_losses(network, batch, class_loss, progress)

            return TrainingPlan(
                self._make_optimiser_step(network),
                check_integer("steps", self.steps),
                compute_losses,
                self._get_loss_weights(),
            )

        self._train(make_plan)


def parse_layer_widths(widths: Any) -> list[int]:
    """Parse the setting `widths`.

    Args:
        widths: An integer, a sequence of integers, or a string such as "512,256,128".

    Returns:
        Each layer's width.

    Raises:
        CrossemoError: If `widths` is empty, or a width is not a positive integer.
    """
    parts = widths.split(",") if isinstance(widths, str) else widths
    parts = parts if isinstance(parts, Sequence) else [parts]
    if not parts or not all(str(part).strip().isdecimal() and int(part) for part in parts):
        raise CrossemoError(f"widths must be positive integers, as in 256,128, got {widths!r}.")
    return [int(part) for part in parts]


def compute_ramp_weight(progress: float) -> float:
    """Evaluate the adaptation schedule of Ganin et al. 2016.

    Args:
        progress: The fraction of the training steps that is done.

    Returns:
        A weight that rises from 0 to nearly 1.
    """
    return math.tanh(5 * progress)
