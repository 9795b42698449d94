"""Matching a feature set, a method and a device to each other."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from crossemo.core.devices import CPU, check_torch_device, parse_device
from crossemo.core.errors import CrossemoError
from crossemo.core.parameters import format_argument, format_parameter
from crossemo.features.sets import FeatureSet
from crossemo.methods.base import Predictor
from crossemo.methods.registry import get_method_name

if TYPE_CHECKING:
    from crossemo.methods.estimator import Method


def find_incompatibility(feature_set: FeatureSet, method: Method) -> str:
    """Return why `method` cannot learn from `feature_set`, or '' if it can."""
    name, returns_frames = get_method_name(method), feature_set.tags.returns_frames
    if method.takes_frames and not returns_frames:
        return (
            f"The method {name} needs frames, and {feature_set.name} gives one vector for a clip. "
            f"Give {format_argument('features', 'logmel')}, or another method."
        )
    if returns_frames and not method.takes_frames:
        return (
            f"The method {name} needs one vector for a clip, and {feature_set.name} gives frames. "
            f"Give other {format_parameter('features')}, or {format_argument('method', 'cnn')} or "
            f"addog with {format_parameter('source')}."
        )
    return ""


def get_block_weight_settings(method: Method, feature_set: FeatureSet) -> dict[str, Any]:
    """Return the setting that gives a feature set's block weights to a method that has none."""
    is_unset = method.get_settings().get("block_weights", False) is None
    return (
        {"block_weights": feature_set.block_weights}
        if feature_set.block_weights and is_unset
        else {}
    )


def assign_device(
    feature_sets: list[FeatureSet],
    methods: Sequence[Predictor],
    device: str | None,
    remote: bool = False,
) -> list[FeatureSet]:
    """Set `device` on `methods` in place, and return copies of `feature_sets` for that device.

    Args:
        feature_sets: The job's feature sets.
        methods: The job's methods.
        device: "cpu", "cuda" or "cuda:N". If None, nothing is changed.
        remote: If True, skip the local availability check, because Dask workers run the job.

    Raises:
        CrossemoError: If `device` is a GPU that is unavailable, or that no method or feature set
            supports. This is checked now, not after extraction or at the first cache miss.
    """
    if device is None:
        return feature_sets
    device = parse_device(device)
    gpu_methods = [method for method in methods if method.set_device(device)]
    feature_sets = [feature_set.to_device(device) for feature_set in feature_sets]
    if device == CPU:
        return feature_sets
    gpu_feature_sets = [each for each in feature_sets if each.device == device]
    if not (gpu_methods or gpu_feature_sets):
        raise CrossemoError(
            f"Nothing in this job can run on {device}: only the Whisper and hf: features and the "
            f"neural methods do. Drop {format_parameter('device')}."
        )
    if gpu_methods and not remote:
        check_torch_device(device)
    for feature_set in [] if remote else gpu_feature_sets:
        feature_set.load_extractor()
    return feature_sets
