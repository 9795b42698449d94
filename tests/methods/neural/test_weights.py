"""The stored keys of a network's weights."""

import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="needs the 'deep' extra")

from crossemo import CrossemoError  # noqa: E402
from crossemo.methods.neural.dann import DannNetwork  # noqa: E402
from crossemo.methods.neural.weights import export_weights, load_weights  # noqa: E402


def make_network():
    return DannNetwork([4, 8], class_count=3, dropout=0)


def test_renamed_attribute_keeps_its_stored_key():
    original, restored = make_network(), make_network()
    weights = export_weights(original)
    np.testing.assert_array_equal(
        weights["judge.0.weight"], original.domain_classifier[0].weight.detach()
    )
    load_weights(restored, weights)
    torch.testing.assert_close(restored.state_dict(), original.state_dict(), atol=0, rtol=0)


def test_unknown_and_missing_keys_are_named():
    weights = export_weights(make_network())
    weights["critic.0.bias"] = weights.pop("judge.0.bias")
    with pytest.raises(CrossemoError, match=r"unknown key 'critic.0.bias'; missing key 'judge.0"):
        load_weights(make_network(), weights)


def test_wrong_shape_is_named():
    weights = export_weights(make_network()) | {"head.bias": np.zeros(2, np.float32)}
    with pytest.raises(CrossemoError, match=r"'head.bias' has shape \(2,\), expected \(3,\)"):
        load_weights(make_network(), weights)
