import numpy as np
import pytest
from scipy import stats

from crossemo.evaluation.uncertainty import compare_paired_uar, compute_score_intervals


def test_four_correct_segments_get_the_wilson_interval():
    y_true = np.array([0, 0, 1, 1])
    expected = stats.binomtest(4, 4).proportion_ci(method="wilson")
    for interval in compute_score_intervals(y_true, y_true, 2, np.arange(4), 0).values():
        assert interval == pytest.approx(expected)


def test_one_wrong_segment_gets_a_wide_interval():
    zeros = np.zeros(1, int)
    intervals = compute_score_intervals(zeros, zeros + 1, 2, zeros, 0)
    assert intervals["accuracy"] == pytest.approx([0, 0.79], abs=0.01)


def test_a_rare_class_widens_the_interval_of_uar():
    y_true = np.repeat([0, 1], [198, 2])
    intervals = compute_score_intervals(y_true, y_true, 2, np.arange(200), 0)
    assert intervals["uar"][0] < 0.7 < 0.98 < intervals["accuracy"][0]


def test_intervals_allow_for_dependence_within_speakers():
    y_true, speakers = np.tile([0, 1], 500), np.repeat(np.arange(10), 100)
    y_pred = np.where(speakers < 5, y_true, 1 - y_true)
    by_speaker, by_segment = (
        np.ptp(compute_score_intervals(y_true, y_pred, 2, groups, 0)["uar"])
        for groups in (speakers, np.arange(1000))
    )
    assert by_speaker == pytest.approx(0.6, abs=0.02)
    assert by_segment == pytest.approx(2 * 1.96 * np.sqrt(0.25 / 1000), abs=0.005)


@pytest.mark.slow
@pytest.mark.parametrize(("speaker_count", "speaker_size"), [(4, 1), (3, 30), (10, 30)])
def test_intervals_cover_the_true_accuracy(speaker_count, speaker_size):
    rng, coverage = np.random.default_rng(0), []
    groups = np.repeat(np.arange(speaker_count), speaker_size)
    y_true = np.arange(len(groups)) % 2
    for seed in range(200):
        is_correct = rng.random(len(groups)) < rng.beta(8, 2, speaker_count)[groups]
        y_pred = np.where(is_correct, y_true, 1 - y_true)
        lower, upper = compute_score_intervals(y_true, y_pred, 2, groups, seed)["accuracy"]
        coverage.append(lower <= 0.8 <= upper)
    assert np.mean(coverage) >= 0.92


@pytest.mark.parametrize("speaker_count", [8, 15])
def test_p_value_matches_the_permutation_test_of_scipy(speaker_count):
    rng, groups = np.random.default_rng(1), np.repeat(np.arange(speaker_count), 30)
    y_true = rng.integers(3, size=len(groups))
    y_pred, y_baseline = (np.where(rng.random(len(y_true)) < p, y_true, 0) for p in (0.6, 0.55))
    weights = 1 / (3 * np.bincount(y_true)[y_true])
    contributions = [np.bincount(groups, weights * (y == y_true)) for y in (y_pred, y_baseline)]
    expected = stats.permutation_test(
        contributions,
        lambda a, b, axis: (a - b).sum(axis),
        permutation_type="samples",
        n_resamples=np.inf,
    )
    gain = compare_paired_uar(y_true, y_pred, y_baseline, groups, 0)
    assert gain["uar"] == pytest.approx(expected.statistic)
    assert gain["p_value"] == pytest.approx(expected.pvalue, abs=0.01)


def test_gain_interval_excludes_zero_exactly_if_the_test_is_significant():
    rng, significant_count = np.random.default_rng(0), 0
    for seed in range(100):
        groups = np.repeat(np.arange(rng.integers(1, 17)), rng.integers(1, 20))
        y_true = rng.integers(3, size=len(groups))
        y_pred, y_baseline = (
            np.where(rng.random(len(y_true)) < p, y_true, 0) for p in rng.random(2)
        )
        gain = compare_paired_uar(y_true, y_pred, y_baseline, groups, seed)
        lower, upper = gain["interval"]
        assert lower < upper
        assert lower - 1e-9 <= gain["uar"] <= upper + 1e-9
        assert (lower > 0 or upper < 0) == (gain["p_value"] < 0.05)
        significant_count += gain["p_value"] < 0.05
    assert 20 < significant_count < 80


@pytest.mark.parametrize(("speaker_count", "expected_lower"), [(5, -1), (6, 0.735)])
def test_a_unanimous_gain_needs_six_speakers(speaker_count, expected_lower):
    y_true, groups = np.tile([0, 1], speaker_count), np.repeat(np.arange(speaker_count), 2)
    gain = compare_paired_uar(y_true, y_true, 1 - y_true, groups, 0)
    assert gain["p_value"] == 2 / 2**speaker_count
    assert gain["interval"] == pytest.approx([expected_lower, 1], abs=0.001)


def test_equal_predictions_get_an_interval_around_zero():
    y_true = np.arange(20) % 2
    gain = compare_paired_uar(y_true, y_true, y_true, np.arange(20), 0)
    assert gain["p_value"] == 1
    assert gain["interval"] == pytest.approx([-0.168, 0.168], abs=0.001)
