"""Prediction-powered shares: bias, coverage and the number of further labels."""

from dataclasses import replace

import numpy as np
import pytest
from study_factories import LABELS, make_study_data

from crossemo.analysis.correction import correct_shares, estimate_corrected_term
from crossemo.analysis.design import build_terms
from crossemo.analysis.estimation import estimate_term


def correct_with_sample(data, true_labels, count, seed=0):
    is_sampled = np.random.default_rng(seed).permutation(len(true_labels)) < count
    return correct_shares(replace(data, truth=np.where(is_sampled, true_labels, "")))


def test_labelling_everything_gives_the_test_on_true_labels():
    data, true_labels = make_study_data()
    true_shares = replace(data, prediction=true_labels).compute_shares(LABELS)
    correction = correct_shares(replace(data, truth=true_labels))
    assert correction.shares == pytest.approx(true_shares)
    (term,) = build_terms(data.design)
    estimates, further_count = estimate_corrected_term(term, correction)
    assert estimates.p == pytest.approx(estimate_term(term, true_shares).p)
    assert np.isinf(further_count).all()


def test_equal_durations_match_the_published_mean_estimator():
    data, true_labels = make_study_data()
    data = replace(data, seconds=np.ones(len(true_labels)))
    is_sampled = np.arange(len(true_labels)) % 8 == 0
    f, y = data.probabilities, np.equal.outer(true_labels, LABELS)[is_sampled]
    covariances = [np.cov(f[is_sampled, index], y[:, index]) for index in range(3)]
    weight = sum(each[0, 1] for each in covariances) / sum(each[0, 0] for each in covariances)
    expected = weight * f.mean(axis=0) + (y - weight * f[is_sampled]).mean(axis=0)
    correction = correct_shares(replace(data, truth=np.where(is_sampled, true_labels, "")))
    assert correction.shares.mean(axis=0) == pytest.approx(expected)
    assert correction.shares.sum(axis=1) == pytest.approx(1)


def test_human_labelled_segments_are_exact():
    data, true_labels = make_study_data()
    is_human = data.cell_index == 0
    data = replace(data, is_human=is_human)
    correction = correct_with_sample(data, true_labels, 100)
    assert correction.shares[0] == pytest.approx(data.compute_shares(LABELS)[0])
    assert correction.population_count == (~is_human).sum()


@pytest.mark.slow
def test_corrected_intervals_cover_a_difference_that_the_classifier_halves():
    covered, estimates, uncorrected = [], [], []
    for seed in range(300):
        data, true_labels = make_study_data(seed, accuracy=0.5)
        (term,) = build_terms(data.design)
        corrected, _ = estimate_corrected_term(term, correct_with_sample(data, true_labels, 80))
        lower, upper = corrected.interval
        covered.append(lower[2] <= 0.2 <= upper[2])
        estimates.append(corrected.estimate[2])
        uncorrected.append(estimate_term(term, data.compute_shares(LABELS)).estimate[2])
    assert np.mean(covered) >= 0.92
    assert np.mean(estimates) == pytest.approx(0.2, abs=0.02)
    assert np.mean(uncorrected) == pytest.approx(0.1, abs=0.02)


def test_further_labels_halve_the_interval():
    data, true_labels = make_study_data(participant_count=200, accuracy=0.5)
    (term,) = build_terms(data.design)
    ratios = []
    for seed in range(8):
        correction = correct_with_sample(data, true_labels, 100, seed)
        before, further_count = estimate_corrected_term(term, correction)
        if np.isfinite(further_count[2]):
            correction = correct_with_sample(data, true_labels, 100 + further_count[2], seed)
            after, _ = estimate_corrected_term(term, correction)
            ratios.append(after.standard_error[2] / before.standard_error[2])
    assert len(ratios) >= 6
    assert np.median(ratios) == pytest.approx(0.5, abs=0.06)
