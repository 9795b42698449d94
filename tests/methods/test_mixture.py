"""The mixture method: its algebra against dense solutions, its safety, and its interface."""

import json
import tracemalloc
from dataclasses import dataclass
from itertools import product

import numpy as np
import pytest
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal
from sklearn.exceptions import NotFittedError

from crossemo.core.errors import CrossemoError
from crossemo.methods.base import Labelled, Target
from crossemo.methods.gaussian import Unadapted
from crossemo.methods.mixture import (
    Mixture,
    directions,
    expectation_maximisation,
    select_informative_rows,
    speakers,
)

CLASSES = np.array(["a", "b", "c", "d"])
FEATURE_COUNT = 60
CLASS_RNG = np.random.default_rng(0)
MEANS = 3.2 * np.linalg.qr(CLASS_RNG.normal(size=(FEATURE_COUNT, 4)))[0].T
#: Half of the way from class b to class a, and more in directions that no class uses.
OFFSET = 0.5 * (MEANS[0] - MEANS[1]) + 0.7 * CLASS_RNG.normal(size=FEATURE_COUNT)
DEVIATIONS = 0.15 * CLASS_RNG.normal(size=(4, FEATURE_COUNT))
UNIFORM_MIX = np.full(4, 0.25)


@dataclass
class SyntheticCorpus:
    X: np.ndarray
    y: np.ndarray
    speakers: np.ndarray

    def __getitem__(self, rows):
        return SyntheticCorpus(self.X[rows], self.y[rows], self.speakers[rows])

    @property
    def target(self):
        return Target(self.X, self.speakers)

    @property
    def labelled(self):
        return Labelled(self.X, self.y, self.speakers)

    def predict_probabilities(self, method):
        return method.predict_proba(self.X, self.speakers)

    def compute_accuracy(self, method):
        return (method.predict(self.X, self.speakers) == self.y).mean()


def make_corpus(mixes, rows_per_speaker=30, seed=1, shifted=True, expression=1.0):
    """Draw `rows_per_speaker` rows for each speaker, whose class mix is a row of `mixes`."""
    rng = np.random.default_rng(seed)
    y = np.concatenate([rng.choice(4, rows_per_speaker, p=mix) for mix in mixes])
    speaker_index = np.repeat(np.arange(len(mixes)), rows_per_speaker)
    means = 0.85 * MEANS + DEVIATIONS if shifted else MEANS
    strength = np.broadcast_to(expression, len(mixes))[speaker_index, None]
    X = strength * (means - means.mean(axis=0))[y] + means.mean(axis=0) + shifted * OFFSET
    X += 0.45 * rng.normal(size=(len(mixes), FEATURE_COUNT))[speaker_index] + rng.normal(
        size=X.shape
    )
    return SyntheticCorpus(X, CLASSES[y], np.char.add(f"{seed}/", speaker_index.astype(str)))


SOURCE = make_corpus([UNIFORM_MIX] * 30, seed=0, shifted=False)
UNADAPTED = Unadapted().fit(SOURCE.X, SOURCE.y, speakers=SOURCE.speakers)
BALANCED = make_corpus([UNIFORM_MIX] * 12)


def adapt_mixture(target, labelled=None, source=UNADAPTED, **parameters):
    return Mixture(**parameters).set_state(source.get_state()).adapt(target, labelled)


# The algebra

VARIANCE_RATIO = 0.3


def build_row_covariance(index, speaker_count):
    """Return the covariance between rows that speaker offsets and unit noise give."""
    same = (index[:, None] == index) & (index < speaker_count)
    return np.eye(len(index)) + same * VARIANCE_RATIO


def test_regression_equals_dense_leave_one_out_ridge():
    rng = np.random.default_rng(0)
    index = np.array([0, 0, 0, 0, 1, 1, 1, 2, 3, 3, 3])
    Z, centres = 10 * rng.normal(size=(11, 7)) + 5, rng.normal(size=(3, 7))
    centres -= centres.mean(axis=0)
    probabilities = rng.dirichlet(np.ones(3), 11)
    ridge = directions.DiscriminantRegression(
        Z.astype(np.float32), centres, speakers.SpeakerGroups(index, 3, VARIANCE_RATIO)
    )
    weights, outputs = ridge.regress(probabilities)

    prior = 1 + 11 / directions.MAX_EFFECTIVE_TARGET_ROWS
    examples = directions.RETAINED_SEPARATION * centres
    covariance = build_row_covariance(index, 3) + 1

    def solve(rows):
        weighted = np.linalg.solve(covariance[np.ix_(rows, rows)], Z[rows]).T
        return np.linalg.solve(
            weighted @ Z[rows]
            + prior * directions.MEAN_PRIOR_ROWS * examples.T @ examples
            + prior * directions.COVARIANCE_PRIOR_ROWS * np.eye(7),
            weighted @ (probabilities - probabilities.mean(axis=0))[rows]
            + prior * directions.MEAN_PRIOR_ROWS * examples.T,
        )

    all_rows = np.arange(11)
    np.testing.assert_allclose(ridge.basis @ weights, solve(all_rows), atol=1e-5)
    held_out = [(Z[row] - Z.mean(axis=0)) @ solve(np.delete(all_rows, row)) for row in all_rows]
    np.testing.assert_allclose(outputs, held_out, atol=1e-4)


def test_assignment_equals_explicit_sum_over_candidate_mixes():
    rng = np.random.default_rng(1)
    x, means, mix = rng.normal(size=(9, 2)), rng.normal(size=(3, 2)), np.array([0.5, 0.3, 0.2])
    index = np.array([0, 1, 0, 1, 0, 0, 2, 1, 2])
    class_prior = speakers.SpeakerClassPrior(
        speakers.SpeakerGroups(index, 2, VARIANCE_RATIO), np.ones((9, 3), bool)
    )
    assignment = class_prior.assign_classes(x, means, mix, 0.4)

    def compute_log_joint(rows, centres, proportions):
        return np.log(proportions) - ((rows[:, None] - centres) ** 2).sum(axis=2) / 2

    def score_candidate(rows, proportions, centres):
        """Return the log likelihood of a speaker's rows under one mix, and their classes."""
        total = len(rows) + 1 / VARIANCE_RATIO
        offset = (rows - proportions @ means).sum(axis=0) / total
        probabilities = softmax(compute_log_joint(rows - offset, means, proportions), axis=1)
        refined_offset = (rows - probabilities @ means).sum(axis=0) / total
        fit = logsumexp(compute_log_joint(rows - offset, centres, proportions), axis=1).sum()
        fit += (
            total * ((refined_offset - offset) ** 2).sum() - offset @ offset / VARIANCE_RATIO
        ) / 2
        return fit, probabilities

    unknown = compute_log_joint(x[index == 2], means, mix)
    np.testing.assert_allclose(assignment.probabilities[index == 2], softmax(unknown, axis=1))
    log_likelihood = logsumexp(unknown, axis=1).sum()
    attenuated = mix @ means + speakers.ATTENUATION * (means - mix @ means)
    options = [
        (0.6 * (1 - speakers.ATTENUATED_SPEAKER_PRIOR), mix, means),
        (0.6 * speakers.ATTENUATED_SPEAKER_PRIOR, mix, attenuated),
    ]
    for first_class, second_class in product(range(3), repeat=2):
        own_mix = np.eye(3)[[first_class, second_class]].mean(axis=0)
        second = (1 - speakers.SINGLE_CLASS_PROBABILITY) * mix[
            second_class
        ] + speakers.SINGLE_CLASS_PROBABILITY * (first_class == second_class)
        options.append(
            (
                0.4 * mix[first_class] * second,
                own_mix + speakers.CORPUS_MIX_FRACTION * (mix - own_mix),
                means,
            )
        )
    for speaker in range(2):
        rows = x[index == speaker]
        tempering = speakers.MAX_EFFECTIVE_SPEAKER_ROWS / (
            speakers.MAX_EFFECTIVE_SPEAKER_ROWS + len(rows)
        )
        fits, candidate_probabilities = zip(
            *(score_candidate(rows, *option[1:]) for option in options), strict=True
        )
        scores = tempering * np.array(fits) + np.log([option[0] for option in options])
        expected = np.tensordot(softmax(scores), candidate_probabilities, 1)
        np.testing.assert_allclose(assignment.probabilities[index == speaker], expected)
        log_likelihood += logsumexp(scores) / tempering
    assert assignment.log_likelihood == pytest.approx(log_likelihood)


@pytest.mark.parametrize("ratio", [0.04, 0.1, 1.0])
def test_speaker_variance_ratio_is_estimated(ratio):
    rng = np.random.default_rng(7)
    index = np.r_[np.repeat(np.arange(200), rng.integers(1, 9, 200)), np.full(300, 200)]
    Z = ratio**0.5 * rng.normal(size=(201, 40))[index] + rng.normal(size=(len(index), 40)) + 3
    Z[index == 200] *= 10
    measured = speakers.estimate_speaker_variance_ratio(Z, index, 200)
    expected = min(speakers.CLASS_AXIS_VARIANCE_FACTOR * ratio, speakers.SPEAKER_VARIANCE_RATIO)
    assert measured == pytest.approx(expected, rel=0.15)


def test_evidence_equals_the_marginal_likelihood_where_labels_are_known(monkeypatch):
    # With the gain and the noise pinned and nothing tempered, both models are plain Gaussians.
    for name, value in {
        "MAX_EFFECTIVE_CORPUS_ROWS": 1e12,
        "NOISE_PRIOR_ROWS": 1e7,
        "GAIN_PRIOR_LOG_STD": 1e-5,
    }.items():
        monkeypatch.setattr(expectation_maximisation, name, value)
    monkeypatch.setattr(
        expectation_maximisation,
        "_estimate_gain",
        lambda *_: expectation_maximisation.GAIN_PRIOR_MEDIAN,
    )
    rng = np.random.default_rng(2)
    means, labels = rng.normal(size=(3, 2)), np.eye(3)[np.arange(12) % 3]
    x = labels @ means + rng.normal(size=(12, 2)) + 1
    class_prior = speakers.SpeakerClassPrior(
        speakers.SpeakerGroups(np.zeros(12, int), 0, VARIANCE_RATIO), labels > 0
    )
    model = expectation_maximisation.HierarchicalMixture(means, np.zeros(3, bool), 0.5, class_prior)

    def compute_log_density(residuals, effects):
        covariance = expectation_maximisation.NOISE_PRIOR_VARIANCE * (np.eye(12) + effects)
        return multivariate_normal(cov=covariance).logpdf(residuals.T).sum()

    offset, deviation, gain = (
        expectation_maximisation.CORPUS_OFFSET_VARIANCE + 0.5,
        expectation_maximisation.CLASS_DEVIATION_VARIANCE,
        expectation_maximisation.GAIN_PRIOR_MEDIAN,
    )
    class_evidence = compute_log_density(
        x - gain * labels @ means, offset + deviation * labels @ labels.T
    )
    null_evidence = compute_log_density(x, offset + deviation + gain**2 * (means**2).mean())
    evidence = model.fit(x, labels, np.full(3, 1 / 3), 2).evidence
    assert evidence == pytest.approx(class_evidence - null_evidence, abs=1e-3)


# Accuracy and safety


@pytest.mark.parametrize("with_ids", [True, False])
@pytest.mark.parametrize(
    "mix", [UNIFORM_MIX, [0.1, 0.7, 0.1, 0.1], [0.1, 0.1, 0.1, 0.7], [0, 0.5, 0.5, 0]], ids=str
)
def test_the_offset_is_removed_and_the_mix_recovered(mix, with_ids):
    data = make_corpus([mix] * 16)
    if not with_ids:
        data.speakers = np.full(len(data.y), "")
    method = adapt_mixture(data.target)
    assert data.compute_accuracy(method) > max(0.88, data.compute_accuracy(UNADAPTED) + 0.03)
    proportions = (data.y[:, None] == CLASSES).mean(axis=0)
    np.testing.assert_allclose(method.class_mix_, proportions, atol=0.06)
    assert method.trust_ > 0.95


@pytest.mark.parametrize("dominant_class_count", [1, 2])
def test_dominant_classes_are_not_absorbed_by_speaker_offset(dominant_class_count):
    rng = np.random.default_rng(3)
    data = make_corpus(
        [
            np.eye(4)[rng.choice(4, dominant_class_count, replace=False)].mean(axis=0)
            for _ in range(16)
        ]
    )
    with_ids, without = adapt_mixture(data.target), adapt_mixture(Target(data.X))
    assert data.compute_accuracy(with_ids) > max(0.95, data.compute_accuracy(without))


@pytest.mark.parametrize("others", [UNIFORM_MIX, [0.85, 0.05, 0.05, 0.05]], ids=str)
def test_single_class_speaker_keeps_that_class(others):
    draws = [make_corpus([others] * 15 + [[0, 0, 0, 1]], seed=seed) for seed in range(1, 7)]
    accuracy = np.mean([data[-30:].compute_accuracy(adapt_mixture(data.target)) for data in draws])
    assert accuracy > max(0.6, np.mean([data[-30:].compute_accuracy(UNADAPTED) for data in draws]))


def test_attenuated_speaker_is_not_assigned_one_class():
    data = make_corpus([UNIFORM_MIX] * 8, rows_per_speaker=80, expression=[1] * 7 + [0.4])
    attenuated = data[-80:]
    assert attenuated.predict_probabilities(adapt_mixture(data.target)).mean(axis=0).max() < 0.4


def test_targets_of_one_class_are_not_split():
    for mix in np.eye(4):
        data = make_corpus([mix] * 8)
        assert (
            data.compute_accuracy(adapt_mixture(data.target))
            >= data.compute_accuracy(UNADAPTED) - 0.02
        )


def test_target_without_class_structure_has_low_trust():
    assert adapt_mixture(make_corpus([UNIFORM_MIX] * 12, expression=0).target).trust_ < 0.2


@pytest.mark.parametrize("rows", [0, 1, 5])
def test_target_below_minimum_rows_is_unadapted(rows):
    method = adapt_mixture(BALANCED[:rows].target)
    assert method.trust_ == 0
    np.testing.assert_allclose(
        BALANCED.predict_probabilities(method), BALANCED.predict_probabilities(UNADAPTED)
    )


def test_identical_rows_give_finite_probabilities():
    data = BALANCED[np.zeros(40, int)]
    np.testing.assert_allclose(
        data.predict_probabilities(adapt_mixture(data.target)).sum(axis=1), 1
    )


def test_unseen_speakers_gain_accuracy():
    method, others = adapt_mixture(BALANCED.target), make_corpus([UNIFORM_MIX] * 12, seed=2)
    assert others.compute_accuracy(method) > others.compute_accuracy(UNADAPTED) + 0.03
    np.testing.assert_array_equal(
        others.predict_probabilities(method), method.predict_proba(others.X)
    )


def test_two_classes_and_a_source_without_speaker_ids():
    source, data = SOURCE[SOURCE.y <= "b"], BALANCED[BALANCED.y <= "b"]
    method = Mixture().fit(source.X, source.y, target=data.target)
    assert data.compute_accuracy(method) > max(
        0.93, data.compute_accuracy(Unadapted().fit(source.X, source.y))
    )


def test_more_classes_than_features_or_than_are_paired():
    rng = np.random.default_rng(4)
    classes = speakers.MAX_PAIRED_CLASS_COUNT + 2
    means, y = 4 * rng.normal(size=(classes, 5)), np.arange(420) % classes
    X, transformed = means[y] + rng.normal(size=(2, 420, 5))
    ids = np.arange(420) // 70
    method = Mixture().fit(X, y, target=Target(transformed + 2, ids))
    assert (method.predict(transformed + 2, ids) == y).mean() > 0.95


def test_wide_features_with_extreme_scales_and_constant_columns():
    rng = np.random.default_rng(5)
    mixing_matrix = rng.normal(size=(FEATURE_COUNT, 1500)) * 10.0 ** rng.uniform(-6, 6, 1500)
    mixing_matrix[:, ::10] = 0
    source, data = (
        SOURCE[:450],
        SyntheticCorpus(BALANCED.X @ mixing_matrix, BALANCED.y, BALANCED.speakers),
    )
    method = Mixture().fit(source.X @ mixing_matrix, source.y, target=data.target)
    assert data.compute_accuracy(method) > 0.88


# Invariances and state


def test_adapt_is_invariant_to_row_order_and_names():
    data = make_corpus([[0.5, 0.3, 0.1, 0.1]] * 8)
    shuffled = data[np.random.default_rng(6).permutation(len(data.y))]
    renamed = np.array([name[::-1] for name in shuffled.speakers])
    source = Unadapted().fit(
        SOURCE.X, -np.searchsorted(CLASSES, SOURCE.y), speakers=SOURCE.speakers
    )
    reordered = adapt_mixture(Target(shuffled.X, renamed), source=source)
    np.testing.assert_allclose(
        reordered.predict_proba(shuffled.X, renamed)[:, ::-1],
        shuffled.predict_probabilities(adapt_mixture(data.target)),
        atol=1e-3,
    )


def test_a_rows_result_does_not_depend_on_the_other_rows():
    method = adapt_mixture(BALANCED.target)
    np.testing.assert_allclose(
        BALANCED[40:41].predict_probabilities(method), BALANCED.predict_probabilities(method)[40:41]
    )


def test_empty_ids_are_not_one_speaker():
    blank = adapt_mixture(Target(BALANCED.X, np.full(len(BALANCED.y), "")))
    assert not len(blank.speakers_)
    np.testing.assert_array_equal(
        BALANCED.predict_probabilities(blank),
        BALANCED.predict_probabilities(adapt_mixture(Target(BALANCED.X))),
    )


def test_adapt_replaces_earlier_adaptation():
    direct = Mixture().fit(SOURCE.X, SOURCE.y, speakers=SOURCE.speakers, target=BALANCED.target)
    readapted = adapt_mixture(
        make_corpus([[1, 0, 0, 0]] * 4).target, Labelled(SOURCE.X[:2], np.array(["z", "z"]))
    )
    readapted.adapt(BALANCED.target)
    np.testing.assert_array_equal(
        BALANCED.predict_probabilities(readapted), BALANCED.predict_probabilities(direct)
    )
    readapted.fit(SOURCE.X, SOURCE.y, speakers=SOURCE.speakers)
    np.testing.assert_array_equal(
        BALANCED.predict_probabilities(readapted), BALANCED.predict_probabilities(UNADAPTED)
    )


def test_adapt_does_not_modify_input():
    X = BALANCED.X.astype(np.float32)
    adapt_mixture(Target(X))
    np.testing.assert_array_equal(X, BALANCED.X.astype(np.float32))


def test_state_restores_both_the_adapted_and_the_unadapted_classifier():
    method = adapt_mixture(BALANCED.target, Labelled(SOURCE.X[:2], np.array(["new", "new"])))
    state = {
        name: value if isinstance(value, np.ndarray) else json.loads(json.dumps(value))
        for name, value in method.get_state().items()
    }
    assert not any(np.asarray(value).dtype.hasobject for value in state.values())
    source_state = {key: state[key] for key in UNADAPTED.get_state()}
    restored = Mixture().set_state(state)
    unadapted = Unadapted().set_state(source_state | {"classes_": state["source_classes_"]})
    np.testing.assert_array_equal(
        BALANCED.predict_probabilities(restored), BALANCED.predict_probabilities(method)
    )
    np.testing.assert_array_equal(restored.transform(SOURCE.X), method.transform(SOURCE.X))
    assert restored.classes_.tolist() == [*CLASSES, "new"]
    assert unadapted.classes_.tolist() == [*CLASSES]
    np.testing.assert_array_equal(
        BALANCED.predict_probabilities(unadapted), BALANCED.predict_probabilities(UNADAPTED)
    )


def test_restrict_classes_keeps_adaptation():
    method = adapt_mixture(BALANCED.target)
    restricted, data = method.restrict_classes(["b", "a"]), BALANCED[BALANCED.y <= "b"]
    assert restricted.classes_.tolist() == ["a", "b"]
    assert restricted.class_mix_.sum() == pytest.approx(1)
    assert (
        data.compute_accuracy(restricted)
        >= data.compute_accuracy(method)
        > data.compute_accuracy(UNADAPTED)
    )


def test_transform_removes_offsets_but_not_the_class_mix():
    data = make_corpus([[0.7, 0.1, 0.1, 0.1]] * 12)
    transformed = adapt_mixture(data.target).transform(data.X, data.speakers)
    residuals = transformed - MEANS[np.searchsorted(CLASSES, data.y)]
    assert np.linalg.norm(residuals.mean(axis=0)) < 0.2 * np.linalg.norm(OFFSET)
    assert residuals.reshape(12, 30, FEATURE_COUNT).mean(axis=1).std(axis=0).mean() < 0.15


def test_memory_does_not_grow_with_rows_times_speakers():
    data = make_corpus([UNIFORM_MIX] * 2000, rows_per_speaker=2)
    tracemalloc.start()
    adapt_mixture(data.target)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000 * 2000 * 4 / 2


# Stated class mixes and labelled rows


def test_stated_mix_resolves_ambiguous_offset():
    data = make_corpus([[0, 1, 0, 0]] * 8)
    data.X += MEANS[0] - MEANS[1]
    method = adapt_mixture(data.target, class_mix={"a": 2, "b": 94, "c": 2, "d": 2})
    assert (
        data.compute_accuracy(adapt_mixture(data.target))
        < 0.1
        < 0.95
        < data.compute_accuracy(method)
    )
    np.testing.assert_allclose(method.class_mix_, [0.02, 0.94, 0.02, 0.02])


def test_zero_share_excludes_class():
    method = adapt_mixture(BALANCED.target, class_mix={"a": 1, "b": 1, "c": 1, "d": 0})
    assert "d" not in method.predict(BALANCED.X, BALANCED.speakers)


@pytest.mark.parametrize(
    ("class_mix", "message"),
    [
        ([0.25] * 4, "must map each class"),
        ({"a": 1, "b": 1, "c": 1, "e": 1}, "Unknown class in class_mix 'e'"),
        ({"a": 1, "b": 1}, "lacks c, d"),
        ({"a": -1, "b": 1, "c": 1, "d": 1}, "0 or more"),
        ({"a": "most", "b": 1, "c": 1, "d": 1}, "0 or more"),
        (dict.fromkeys("abcd", 0), "at least one share above 0"),
    ],
)
def test_invalid_class_mix_raises(class_mix, message):
    with pytest.raises(CrossemoError, match=message):
        adapt_mixture(BALANCED.target, class_mix=class_mix)


def test_labelled_rows_resolve_ambiguous_offset():
    data = make_corpus([[0, 1, 0, 0]] * 8)
    data.X += MEANS[0] - MEANS[1]
    labelled_mask = np.arange(len(data.y)) % 24 == 0
    assert (
        data[~labelled_mask].compute_accuracy(
            adapt_mixture(data[~labelled_mask].target, data[labelled_mask].labelled)
        )
        > 0.85
    )


def test_labelled_rows_add_new_class():
    labelled_mask = np.isin(np.arange(len(BALANCED.y)), np.flatnonzero(BALANCED.y == "b")[::12])
    unlabelled, source = BALANCED[~labelled_mask], UNADAPTED.restrict_classes(["a", "c", "d"])
    method = adapt_mixture(unlabelled.target, BALANCED[labelled_mask].labelled, source=source)
    assert method.classes_.tolist() == [*CLASSES]
    assert unlabelled[unlabelled.y == "b"].compute_accuracy(method) > 0.8
    assert unlabelled.compute_accuracy(method) > 0.88


def test_labelled_rows_alone_are_enough():
    method = Mixture().fit(SOURCE.X, SOURCE.y, labelled=BALANCED[::8].labelled)
    others = make_corpus([UNIFORM_MIX] * 12, seed=2)
    assert others.compute_accuracy(method) > others.compute_accuracy(UNADAPTED) + 0.03


def test_invalid_target_raises():
    with pytest.raises(NotFittedError):
        Mixture().adapt(BALANCED.target)
    with pytest.raises(CrossemoError, match="fitted on 60 features, got 5"):
        adapt_mixture(Target(BALANCED.X[:, :5]))
    with pytest.raises(CrossemoError, match="all names or all numbers"):
        adapt_mixture(BALANCED.target, Labelled(BALANCED.X[:2], np.array([0, 1])))


def test_selected_rows_have_low_accuracy():
    method = adapt_mixture(BALANCED.target)
    selected_indices = select_informative_rows(method, BALANCED.target, 20)
    assert len(set(selected_indices)) == 20
    assert (
        BALANCED[selected_indices].compute_accuracy(method)
        < BALANCED.compute_accuracy(method) - 0.2
    )
    np.testing.assert_array_equal(
        select_informative_rows(method, BALANCED.target, 5), selected_indices[:5]
    )
    assert sorted(select_informative_rows(method, BALANCED[:7].target, 20)) == list(range(7))
    with pytest.raises(CrossemoError, match="0 or more"):
        select_informative_rows(method, BALANCED.target, -1)
