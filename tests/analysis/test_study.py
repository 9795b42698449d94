"""The tables of a study."""

from dataclasses import fields, replace

import numpy as np
import pytest
from study_factories import LABELS, make_study_data

from crossemo.analysis.study import analyse_study


def get_sadness(analysis):
    return analysis.tests.set_index("outcome").loc["share_sadness"]


def test_shares_and_arousal_are_weighted_by_time():
    data, _ = make_study_data()
    arousal = np.random.default_rng(0).random(len(data.seconds))
    prediction = np.where(arousal < 0.1, "uncertain", data.prediction)
    analysis = analyse_study(replace(data, arousal=arousal, prediction=prediction))
    row, is_first = analysis.tabulate_participants().iloc[0], data.cell_index == 0
    seconds = data.seconds[is_first]
    assert row["speech_seconds"] == pytest.approx(seconds.sum(), abs=1e-3)
    assert row["arousal"] == pytest.approx(np.average(arousal[is_first], weights=seconds))
    for label in *LABELS, "uncertain":
        expected = np.average(prediction[is_first] == label, weights=seconds)
        assert row[f"share_{label}"] == pytest.approx(expected)
    assert list(analysis.tests["outcome"]) == [*(f"share_{name}" for name in LABELS), "arousal"]


def test_more_segments_of_the_same_participants_change_no_test():
    data, _ = make_study_data()
    arrays = {each.name: getattr(data, each.name) for each in fields(data)}
    repeated = {
        name: np.repeat(value, 10, axis=0)
        for name, value in arrays.items()
        if isinstance(value, np.ndarray)
    }
    expected = analyse_study(data).tests["p"].to_numpy()
    assert analyse_study(replace(data, **repeated)).tests["p"].to_numpy() == pytest.approx(expected)


def test_holm_adjusts_over_the_tested_outcomes():
    data, _ = make_study_data()
    tests = analyse_study(data).tests.sort_values("p")
    expected = np.minimum(np.maximum.accumulate(tests["p"].to_numpy() * [3, 2, 1]), 1)
    assert tests["p_adjusted"].to_numpy() == pytest.approx(expected)
    (row,) = analyse_study(data, ["sadness"]).tests.itertuples()
    assert row.p_adjusted == row.p


def test_finding_is_checked_without_adaptation():
    data, _ = make_study_data()
    agreeing, opposed = data.probabilities, data.probabilities[:, [0, 2, 1]]
    one_participant = agreeing * (data.cell_index == 1)[:, None]
    verdicts = [
        get_sadness(analyse_study(replace(data, unadapted=unadapted)))["without_adaptation"]
        for unadapted in (agreeing, one_participant, opposed)
    ]
    assert verdicts == ["holds", "same direction", "does not hold"]


def test_true_labels_widen_the_intervals_of_shares_but_not_of_arousal():
    data, true_labels = make_study_data()
    data = replace(data, arousal=np.random.default_rng(0).random(len(true_labels)))
    truth = np.where(np.arange(len(true_labels)) % 9 == 0, true_labels, "")
    plain, corrected = analyse_study(data).tests, analyse_study(replace(data, truth=truth)).tests
    assert (corrected["standard_error"] > plain["standard_error"]).tolist() == [True] * 3 + [False]
    assert corrected["uncorrected_p"].equals(plain["p"])
    assert corrected["g"].notna().tolist() == [False] * 3 + [True]


def test_small_groups_get_means_but_no_tests():
    analysis = analyse_study(make_study_data(participant_count=8)[0])
    assert analysis.tests[["estimate", "p", "p_adjusted"]].isna().all(axis=None)
    assert analysis.tests["not_tested"].str.contains("at least 5").all()
    groups = analysis.tabulate_groups()
    assert groups.groupby("group")["mean"].sum().to_numpy() == pytest.approx(1)
    assert groups["lower"].isna().all()
