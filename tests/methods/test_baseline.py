"""Ordinary conversation: the neutral baseline, its algebra, and the classifier that knows it."""

import numpy as np
import pytest

from crossemo.methods.base import Labelled, Target
from crossemo.methods.gaussian import Unadapted
from crossemo.methods.mixture import Mixture, baseline
from crossemo.methods.mixture.speakers import SpeakerGroups
from crossemo.methods.ordinary_speech import OrdinarySpeech
from crossemo.methods.state import StoredKeyError

CLASSES = np.array(["anger", "happiness", "neutral", "sadness"])
FEATURE_COUNT = 60
AXES = np.linalg.qr(np.random.default_rng(0).normal(size=(FEATURE_COUNT, 5)))[0].T
MEANS = 3.6 * AXES[:4]
#: Conversation lies most of the way to acted sadness, and off the actors' plane.
OFFSET = 0.7 * (MEANS[3] - MEANS[2]) + 8 * AXES[4]
MOSTLY_NEUTRAL = [0.05, 0.05, 0.85, 0.05]


def make_rows(mixes, seed, offset=OFFSET, rows_per_speaker=50):
    rng = np.random.default_rng(seed)
    labels = np.concatenate([rng.choice(4, rows_per_speaker, p=mix) for mix in mixes])
    speakers = np.repeat(np.arange(len(mixes)), rows_per_speaker)
    X = MEANS[labels] + offset + 0.4 * rng.normal(size=(len(mixes), FEATURE_COUNT))[speakers]
    return X + rng.normal(size=X.shape), CLASSES[labels], speakers.astype(str)


def fit_actors():
    X, y, speakers = make_rows([[0.25] * 4] * 30, seed=0, offset=0)
    return Unadapted().fit(X, y, speakers=speakers)


def fit_with_ordinary_speech():
    source = fit_actors()
    offset = OFFSET / source.scale_
    covariance = np.linalg.inv(source.basis_ @ source.basis_.T) + 5 * np.outer(offset, offset)
    basis = np.linalg.cholesky(np.linalg.inv(covariance)).astype(np.float32)
    weights = AXES[4] * source.scale_
    source.ordinary_speech_ = OrdinarySpeech(basis, 1.0, weights, -4.0, 0.0, 1.0).get_state()
    return source


SOURCE = fit_with_ordinary_speech()


def adapt_mixture(X, speakers, labelled=None):
    return Mixture().set_state(SOURCE.get_state()).adapt(Target(X, speakers), labelled)


def test_scores_equal_explicit_leave_one_out_discriminant():
    rng = np.random.default_rng(0)
    Z, means = rng.normal(size=(12, 5)).astype(np.float32), rng.normal(size=(3, 5))
    centre, membership = Z.mean(axis=0), rng.random(12)
    _, scores = baseline._compute_discriminant(Z, centre, means, membership)
    ridge = baseline.COVARIANCE_ROW_COUNT * (1 + len(Z) / baseline.MAX_TARGET_ROW_COUNT)
    for row in range(len(Z)):
        others, weights = np.delete(Z - centre, row, axis=0), np.delete(membership, row)
        covariance = others.T * weights @ others / ridge + np.eye(5)
        expected = means @ np.linalg.solve(covariance, Z[row] - centre)
        np.testing.assert_allclose(scores[row], expected, atol=1e-4)


def test_speaker_baseline_excludes_its_own_row():
    rng = np.random.default_rng(0)
    scores, membership, index = rng.normal(size=(9, 2)), rng.random(9), np.arange(9) % 3
    _, residuals = baseline._subtract_offsets(scores, membership, SpeakerGroups(index, 2, 1), 0.5)
    centred = scores - np.average(scores, axis=0, weights=membership)
    for row in range(9):
        weights = membership * (index == index[row]) * (np.arange(9) != row) * (index[row] < 2)
        expected = centred[row] - weights @ centred / (weights.sum() + 2)
        np.testing.assert_allclose(residuals[row], expected)


def test_conversation_is_neutral_only_to_the_classifier_that_knows_it():
    X, _, _ = make_rows([[0, 0, 1, 0]] * 6, seed=1)
    assert (fit_actors().predict(X) == "sadness").mean() > 0.6
    assert (SOURCE.predict(X) == "neutral").mean() > 0.9


def test_conversation_prior_is_bounded_however_typical_the_channel():
    X, _, _ = make_rows([[1, 0, 0, 0]] * 6, seed=1)
    assert (SOURCE.predict(X) == "anger").mean() > 0.85
    log_odds = OrdinarySpeech.from_state(SOURCE.ordinary_speech_).compute_log_odds(1e3 * X)
    assert log_odds.min() >= 0
    assert log_odds.max() <= 1


def test_rare_classes_keep_their_recall_in_conversation():
    X, y, speakers = make_rows([MOSTLY_NEUTRAL] * 12, seed=2)
    method = adapt_mixture(X, speakers)
    y_pred = method.predict(X, speakers)
    assert method.baseline_weight > 0.9
    assert min((y_pred[y == name] == name).mean() for name in CLASSES) > 0.75
    assert method.class_mix_[2] == pytest.approx((y == "neutral").mean(), abs=0.08)


@pytest.mark.parametrize("mix", [[0.25] * 4, [1, 0, 0, 0]], ids=["balanced", "angry"])
def test_other_targets_are_not_taken_for_conversation(mix):
    X, y, speakers = make_rows([mix] * 12, seed=3)
    method = adapt_mixture(X, speakers)
    assert method.baseline_weight < 0.05
    assert (method.predict(X, speakers) == y).mean() > 0.85


@pytest.mark.parametrize("sad_share", [0.4, 1.0])
def test_speaker_baselines_keep_a_difference_between_groups(sad_share):
    sad_mix = [0, 0, 1 - sad_share, sad_share]
    X, y, speakers = make_rows([MOSTLY_NEUTRAL] * 14 + [sad_mix] * 2, seed=4)
    y_pred = adapt_mixture(X, speakers).predict(X, speakers)
    assert (y_pred[-100:] == "sadness").mean() == pytest.approx(
        (y[-100:] == "sadness").mean(), abs=0.15
    )


def test_a_few_corrections_do_not_move_the_other_rows():
    X, _, speakers = make_rows([MOSTLY_NEUTRAL] * 12, seed=5)
    before = adapt_mixture(X, speakers).predict(X, speakers)
    rows = np.flatnonzero(before == "neutral")[:4]
    corrections = Labelled(X[rows], np.array(["sadness"] * 3 + ["boredom"]), speakers[rows])
    after = adapt_mixture(X, speakers, corrections).predict(X, speakers)
    assert (before != after).mean() < 0.03


def test_baseline_is_invariant_to_row_order():
    X, _, speakers = make_rows([MOSTLY_NEUTRAL] * 6, seed=6)
    expected = adapt_mixture(X, speakers).predict_proba(X, speakers)
    actual = adapt_mixture(X[::-1], speakers[::-1]).predict_proba(X, speakers)
    np.testing.assert_allclose(actual, expected, atol=1e-3)


def test_confidence_falls_with_distance_and_labels_stay():
    source = fit_actors()
    X, _, _ = make_rows([[0.25] * 4] * 6, seed=7, offset=0)
    assert (source.compute_distances(X) < 1).mean() == pytest.approx(0.9, abs=0.07)
    # A direction that changes no logit, so that only the distance can change the confidence.
    weights, _ = source._compute_linear_parameters()
    null_space = np.linalg.svd(weights.T)[2][4:]
    direction = null_space.sum(axis=0) / len(null_space) ** 0.5 * source.scale_
    confidence = [
        source.predict_proba(X + step * direction).max(axis=1).mean() for step in (0, 12, 40)
    ]
    assert confidence[0] > confidence[1] > confidence[2] + 0.1
    np.testing.assert_array_equal(source.predict(X + 8 * direction), source.predict(X))


def test_unknown_key_of_ordinary_speech_is_named():
    with pytest.raises(StoredKeyError, match="unknown key 'bases'"):
        OrdinarySpeech.from_state(SOURCE.ordinary_speech_ | {"bases": 0})
