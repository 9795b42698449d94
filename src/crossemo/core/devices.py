"""The device that a job runs on."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from crossemo.core.errors import CrossemoError
from crossemo.core.parameters import format_argument, format_parameter

CPU = "cpu"


def parse_device(name: str) -> str:
    """Return the canonical name of a device: 'cpu' or 'cuda:N'.

    Args:
        name: 'cpu', 'cuda' or 'cuda:N', in any letter case.

    Raises:
        CrossemoError: If `name` is none of these.
    """
    if not (match := re.fullmatch(r"cpu|cuda(?::(\d{1,2}))?", str(name).strip().lower())):
        raise CrossemoError(f"Unknown device '{name}'. Choose from: cpu, cuda, cuda:N.")
    return CPU if match[0] == CPU else f"cuda:{int(match[1] or 0)}"


def get_gpu_index(device: str) -> int:
    """Return the N of a `device` that is 'cuda:N', or 0 for 'cuda'."""
    return int(parse_device(device).partition(":")[2])


def check_torch_device(device: str) -> None:
    """Check that PyTorch can use `device`, which is 'cpu', 'cuda' or 'cuda:N'.

    Raises:
        CrossemoError: If PyTorch finds no such GPU.
    """
    import torch

    if parse_device(device) != CPU and get_gpu_index(device) >= torch.cuda.device_count():
        raise CrossemoError(
            f"PyTorch finds no GPU for {format_argument('device', device)}. It needs an NVIDIA "
            f"GPU, its driver and a CUDA build of PyTorch. Or drop {format_parameter('device')}."
        )


@contextmanager
def limit_torch_threads(thread_count: int) -> Iterator[None]:
    """Set PyTorch's `thread_count` inside the block, since the rounding of sums depends on it."""
    import torch

    previous_count = torch.get_num_threads()
    torch.set_num_threads(thread_count)
    try:
        yield
    finally:
        torch.set_num_threads(previous_count)
