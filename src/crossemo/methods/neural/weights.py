"""A network's weights under stored keys that do not depend on its attribute names."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
import torch
from torch import nn

from crossemo.core.errors import CrossemoError
from crossemo.core.types import Array


class StoredModule(nn.Module):
    """A module whose submodules and parameters have literal keys in a model file.

    PyTorch's own layers keep PyTorch's names, such as `0.weight`.
    """

    #: The attribute of each stored key. A released key never changes.
    stored_keys: ClassVar[dict[str, str]]


def export_weights(network: nn.Module) -> dict[str, Array]:
    """Copy a network's parameters and buffers to arrays.

    Args:
        network: A network on any device.

    Returns:
        Each array by its stored key, such as `judge.0.weight`.
    """
    return {
        _get_stored_key(network, name): tensor.cpu().numpy()
        for name, tensor in network.state_dict().items()
    }


def load_weights(network: nn.Module, weights: Mapping[str, Array]) -> None:
    """Replace a network's parameters and buffers with copies of stored arrays.

    Args:
        network: The network, which may be on the meta device. It ends up on the CPU.
        weights: The result of `export_weights`.

    Raises:
        CrossemoError: If a key is unknown or missing, or an array has the wrong shape.
    """
    state = network.state_dict()
    names = {_get_stored_key(network, name): name for name in state}
    problems = [f"unknown key {key!r}" for key in weights if key not in names]
    problems += [f"missing key {key!r}" for key in names if key not in weights]
    problems += [
        f"{key!r} has shape {np.shape(weights[key])}, expected {tuple(state[name].shape)}"
        for key, name in names.items()
        if key in weights and np.shape(weights[key]) != state[name].shape
    ]
    if problems:
        raise CrossemoError(f"weights_ does not match the network: {'; '.join(problems)}.")
    tensors = {name: torch.tensor(weights[key]) for key, name in names.items()}
    network.load_state_dict(tensors, assign=True)


def _get_stored_key(module: nn.Module, name: str) -> str:
    """Translate a dotted name in `module.state_dict()` to its stored key."""
    key, _, remainder = name.partition(".")
    child = getattr(module, key)
    if isinstance(module, StoredModule):
        key = {attribute: stored for stored, attribute in module.stored_keys.items()}[key]
    return f"{key}.{_get_stored_key(child, remainder)}" if remainder else key
