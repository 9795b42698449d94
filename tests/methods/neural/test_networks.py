"""The mathematics of the networks, and the loop that trains them."""

import copy
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from factories import make_clusters, make_fast_method, make_frames

torch = pytest.importorskip("torch", reason="needs the 'deep' extra")

from crossemo import CrossemoError, Target, make_method  # noqa: E402
from crossemo.methods.neural import addog, optimisers, training  # noqa: E402
from crossemo.methods.neural.afsr import compute_charbonnier_loss  # noqa: E402
from crossemo.methods.neural.base import compute_ramp_weight  # noqa: E402
from crossemo.methods.neural.convolution import ConvolutionalNetwork, PackedFrames  # noqa: E402
from crossemo.methods.neural.dann import reverse_gradient  # noqa: E402
from crossemo.methods.neural.dasa import compute_lmmd  # noqa: E402
from crossemo.methods.neural.refinement import Attention, SeparateAndReconstruct  # noqa: E402

X, Y, SPEAKERS = make_clusters(0, width=16)
TARGET_X = make_clusters(1, shift=0.3, width=16)[0]
F = torch.nn.functional


@pytest.fixture(autouse=True)
def call_with_seed():
    torch.manual_seed(0)


def test_reconstruction_unit_matches_worked_example():
    # A value is informative if it is above its column's mean: 2, 3, 4 and 6. Others are swapped.
    # The sign of a scale cancels, as it enters both the norm and its own normalised scale.
    #   kept [0, 4, 5, 0] + other [1, 0, 0, 4] swapped = [0, 8, 6, 0]
    #   kept [3, 0, 0, 8] + other [0, 2, 3, 0] swapped = [6, 0, 0, 10]
    unit = SeparateAndReconstruct(4)
    unit.norm.weight.data = torch.tensor([1.0, 2, 1, -1])
    x = torch.tensor([[1.0, 4, 5, 4], [3, 2, 3, 8]])
    assert unit(x).tolist() == [[0, 8, 6, 0], [6, 0, 0, 10]]


def test_reconstruction_unit_preserves_sum_of_halves():
    unit, x = SeparateAndReconstruct(10), torch.randn(7, 10)
    torch.testing.assert_close(sum(unit(x).chunk(2, dim=1)), sum(x.chunk(2, dim=1)))
    assert not torch.equal(unit(x), x)


def test_gradients_reach_the_scales_of_the_gate():
    unit, x, output_gradient = SeparateAndReconstruct(6), torch.randn(9, 6), torch.randn(9, 6)
    (unit(x) * output_gradient).sum().backward()
    scales = torch.ones(6, requires_grad=True)
    gate = (F.batch_norm(x, None, None, scales, training=True) * scales / scales.sum()).sigmoid()
    ((x * gate + (x * (1 - gate)).roll(3, 1)) * output_gradient).sum().backward()
    torch.testing.assert_close(unit.norm.weight.grad, scales.grad)
    assert scales.grad.abs().min() > 0


def test_reconstruction_unit_is_finite_when_scales_sum_to_zero():
    unit = SeparateAndReconstruct(4)
    unit.norm.weight.data = torch.tensor([1.0, -1, 2, -2])
    (output := unit(torch.randn(5, 4))).square().sum().backward()
    assert output.isfinite().all()
    assert unit.norm.weight.grad.isfinite().all()


def test_attention_is_the_formula_with_a_bias_for_each_distance():
    layer, x = Attention(12, token_count=3, head_count=2), torch.randn(2, 12)
    layer.bias.data.normal_()
    for row, actual in zip(x, layer(x), strict=True):
        query, key, value = layer.input_projection(row.view(3, 4)).chunk(3, dim=1)
        heads = []
        for head, head_columns in enumerate([slice(0, 2), slice(2, 4)]):
            bias = torch.tensor(
                [[layer.bias[head, 2 + j - i].item() for j in range(3)] for i in range(3)]
            )
            scores = query[:, head_columns] @ key[:, head_columns].T / math.sqrt(2) + bias
            heads.append(scores.softmax(dim=1) @ value[:, head_columns])
        torch.testing.assert_close(
            actual, row + layer.output_projection(torch.cat(heads, dim=1)).flatten()
        )


def test_charbonnier_loss_value_and_gradient():
    gaps = torch.tensor([[3.0, 4], [0, 0]], requires_grad=True)
    (loss := compute_charbonnier_loss(gaps)).backward()
    assert loss.item() == pytest.approx((5 + 1e-3) / 2)
    torch.testing.assert_close(gaps.grad, torch.tensor([[0.3, 0.4], [0, 0]]))


def test_reverse_gradient_keeps_value_and_negates_gradient():
    x = torch.randn(5, requires_grad=True)
    (output := reverse_gradient(x, 0.3)).sin().sum().backward()
    assert torch.equal(output, x)
    torch.testing.assert_close(x.grad, -0.3 * x.detach().cos())
    assert compute_ramp_weight(0.2) == pytest.approx(2 / (1 + math.exp(-2)) - 1)


def test_lmmd_matches_formula_over_shared_classes():
    codes = torch.randn(11, 3, dtype=torch.float64)
    labels, target_labels = torch.tensor([0, 0, 1, 1, 1, 2]), torch.tensor([0, 1, 1, 3, 0])
    target_probabilities = (
        torch.rand(5, 4, dtype=torch.float64) + 2 * F.one_hot(target_labels)
    ).softmax(dim=1)
    squares = torch.cdist(codes, codes) ** 2
    kernel = sum((-squares / (squares.sum() / 110 * 2.0**j)).exp() for j in range(-2, 3))
    expected = 0
    for label in 0, 1:
        u, v = (labels == label).double(), target_probabilities[:, label]
        u, v = u / u.sum(), v / v.sum()
        expected += u @ kernel[:6, :6] @ u + v @ kernel[6:, 6:] @ v - 2 * u @ kernel[:6, 6:] @ v
    torch.testing.assert_close(compute_lmmd(codes, labels, target_probabilities), expected / 2)
    assert compute_lmmd(codes, torch.full([6], 2), target_probabilities) == 0


def test_packed_frames_match_separate_convolutions():
    network = ConvolutionalNetwork(5, 3).eval()
    segments = [torch.randn(length, 5) for length in (1, 9, 40, 505, 2)]
    first, second = (
        network.first_convolution.weight[:, :, 0],
        network.second_convolution.weight[:, :, 0],
    )
    separate_outputs = [
        F.conv1d(F.conv1d(segment.T, first, padding=7).relu(), second, padding=4, dilation=2)
        for segment in segments
    ]
    expected = torch.stack([item.relu().amax(dim=1) for item in separate_outputs])
    actual = network.encode(PackedFrames.pack([segment.numpy() for segment in segments]))
    torch.testing.assert_close(actual, expected, atol=1e-5, rtol=1e-4)
    actual_gradient, expected_gradient = (
        torch.autograd.grad(x.sum(), network.first_convolution.weight) for x in (actual, expected)
    )
    torch.testing.assert_close(actual_gradient, expected_gradient, atol=1e-4, rtol=1e-3)


def make_shifted_domain(seed, shift):
    """Return two classes with a spurious feature that is predictive in the source only."""
    y = np.arange(96) % 2
    X = np.random.default_rng(seed).normal(size=(96, 6)) * 0.35
    return X + y[:, None] * [1, 1, 1, 0.6, 0.6, 0.6] + [0, 0, 0, shift, shift, shift], y


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "shift", "settings"),
    [
        ("afsr", 2.5, {"steps": 300}),
        ("dann", 2.5, {"steps": 300, "scaling": "source"}),
        ("dasa", 4, {"steps": 300, "scaling": "source"}),
        ("addog", 1.5, {"epochs": 30, "learning_rate": 5e-4, "critic_steps": 3}),
    ],
)
def test_adapting_beats_the_same_network_unadapted(name, shift, settings):
    (X, y), (X_new, y_new) = make_shifted_domain(0, 0), make_shifted_domain(1, shift)
    if name == "addog":
        X, X_new = make_frames(X), make_frames(X_new)
    method = make_fast_method(name).set_settings(settings | {"precision": "float32"})
    adapted = method.fit(X, y, target=Target(X_new)).score(X_new, y_new)
    # Average over seeds, since an unadapted network may ignore the spurious feature by chance.
    unadapted = [
        method.set_settings({"alignment": 0, "random_state": seed}).fit(X, y).score(X_new, y_new)
        for seed in range(1 if name == "addog" else 3)
    ]
    assert adapted > max(0.85, np.mean(unadapted) + 0.15)


def test_charbonnier_loss_reduces_domain_distance():
    def compute_relative_distance(alignment):
        settings = {"scaling": "source", "pairing": "means", "alignment": alignment}
        method = make_fast_method("afsr").set_settings(settings).fit(X, Y, target=Target(TARGET_X))
        return method.get_curves()["Charbonnier"][-1] / method.code_spread_

    assert compute_relative_distance(1) < 0.8 * compute_relative_distance(0)


@pytest.mark.parametrize("name", ["dann", "cnn"])
def test_seed_determines_weights_under_concurrency(name):
    inputs = make_frames(X) if name == "cnn" else X

    def fit_and_predict(seed):
        method = make_fast_method(name).set_settings({"random_state": seed})
        return method.fit(inputs, Y, speakers=SPEAKERS).predict_proba(inputs)

    initial_rng_state = torch.get_rng_state()
    with ThreadPoolExecutor(3) as pool:
        first_result, repeated_result, other_result = pool.map(fit_and_predict, [1, 1, 2])
    np.testing.assert_array_equal(first_result, repeated_result)
    assert not np.allclose(first_result, other_result)
    assert torch.equal(torch.get_rng_state(), initial_rng_state)


def test_target_row_order_does_not_change_predictions():
    first_result, other_result = (
        make_fast_method("afsr").fit(X, Y, target=Target(T)) for T in (TARGET_X, TARGET_X[::-1])
    )
    np.testing.assert_array_equal(
        first_result.predict_proba(TARGET_X), other_result.predict_proba(TARGET_X)
    )


def test_min_max_puts_each_corpus_between_0_and_1():
    method = make_fast_method("afsr").set_settings({"steps": 1}).fit(X, Y, target=Target(TARGET_X))
    scaled = method._prepare_rows(TARGET_X)
    np.testing.assert_allclose(
        [scaled.min(axis=0), scaled.max(axis=0)], [[0] * 16, [1] * 16], atol=1e-12
    )


@pytest.mark.parametrize(
    "settings",
    [
        {"min_max": False}, {"attention": False}, {"unit": False}, {"reads": "bottleneck"},
        {"pairing": "means"}, {"classification": 0}, {"alignment": 0}, {"momentum": 0.5},
        {"source_reconstruction": 0}, {"target_reconstruction": 0},
    ],
)  # fmt: skip
def test_each_part_of_afsr_can_be_changed(settings):
    default, changed = (
        make_fast_method("afsr")
        .set_settings({"steps": 5} | item)
        .fit(X, Y, target=Target(TARGET_X))
        for item in ({}, settings)
    )
    assert np.abs(default.predict_proba(TARGET_X) - changed.predict_proba(TARGET_X)).max() > 1e-5


def test_best_holdout_epoch_is_kept():
    segments = make_frames(X)
    method = (
        make_fast_method("cnn")
        .set_settings({"epochs": 6, "learning_rate": 0.03})
        .fit(segments, Y, speakers=SPEAKERS)
    )
    scores, holdout_mask = method.get_curves()["held-out source UAR"], SPEAKERS == "01"
    assert len(scores) == 6
    assert method.score(segments[holdout_mask], Y[holdout_mask]) == pytest.approx(max(scores))

    network, holdout_scores = torch.nn.Linear(1, 1, bias=False), iter([0.2, 0.9, 0.4])
    network.weight.data.zero_()
    optimiser = optimisers.make_sgd_step(network, 1, 0)
    plan = training.TrainingPlan(
        optimiser, 3, lambda _: {"loss": -network.weight.sum()}, {}, lambda: next(holdout_scores), 3
    )
    assert training.train_network(network, plan, use_bfloat16=False)["loss"] == [0, -1, -2]
    assert network.weight.item() == 2


def test_the_critic_stays_within_its_limit(monkeypatch):
    critics, make = [], addog._build_critic
    monkeypatch.setattr(
        addog, "_build_critic", lambda limit: critics.append(make(limit)) or critics[0]
    )
    make_fast_method("addog").set_settings({"epochs": 1}).fit(
        make_frames(X), Y, target=Target(make_frames(TARGET_X))
    )
    assert max(w.abs().max().item() for w in critics[0].parameters()) == pytest.approx(0.01)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make_step", "make_reference"),
    [
        (
            lambda net: optimisers.make_adam_step(net, 0.01),
            lambda weights: torch.optim.Adam(weights, 0.01),
        ),
        (
            lambda net: optimisers.make_sgd_step(net, 0.1, 0),
            lambda weights: torch.optim.SGD(weights, 0.1),
        ),
        (
            lambda net: optimisers.make_sgd_step(net, 0.1, 0.9),
            lambda w: torch.optim.SGD(w, 0.1, momentum=0.9),
        ),
    ],
)
def test_optimiser_steps_match_torch_optim(make_step, make_reference):
    network, packed = (
        ConvolutionalNetwork(5, 3).eval(),
        PackedFrames.pack([np.eye(9, 5), np.ones((4, 5))]),
    )
    reference_network = copy.deepcopy(network)
    take_step, optimiser = make_step(network), make_reference(reference_network.parameters())
    for _ in range(3):
        take_step(network(packed).exp().mean(dim=1), torch.tensor([1, 0.5]))
        optimiser.zero_grad()
        (reference_network(packed).exp().mean(dim=1) @ torch.tensor([1, 0.5])).backward()
        optimiser.step()
    torch.testing.assert_close(
        network.state_dict(), reference_network.state_dict(), atol=1e-4, rtol=0
    )


def test_batches_sample_without_replacement_per_epoch():
    batches = training.iter_batch_indices(5, 4, np.random.default_rng(0))
    epochs = np.concatenate([next(batches) for _ in range(5)]).reshape(4, 5)
    assert (np.sort(epochs) == np.arange(5)).all()


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("afsr", {"learning_rate": 1e6}, "diverged by step .* lower learning_rate"),
        ("afsr", {"widths": "32,15"}, "halves the last width"),
        ("afsr", {"widths": [30, 16]}, "multiple of tokens times heads"),
        ("afsr", {"unit": "no"}, "true or false"),
        ("dann", {"widths": "256,wide"}, "positive integers"),
        ("dann", {"batch": 1}, "at least 2"),
        ("dasa", {"steps": 0}, "at least 1"),
        ("dasa", {"device": "cuda:63"}, "finds no GPU"),
        ("cnn", {}, r"shape \(frames, bands\)"),
    ],
)
def test_invalid_setting_raises_with_cause(name, settings, message):
    with pytest.raises(CrossemoError, match=message):
        make_method(name).set_settings(settings).fit(X, Y)
