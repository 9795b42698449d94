"""Terms and their estimates, against SciPy's tests and dense formulas."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import optimize, stats
from study_factories import make_design

from crossemo.analysis.design import build_terms
from crossemo.analysis.estimation import compute_effect_sizes, estimate_term


def make_visits(count=12):
    participants = np.repeat(np.arange(count), 2)
    groups = np.where(participants < count // 2, "a", "b")
    return make_design(participant=participants, group=groups, visit=["1", "2"] * count)


def draw_values(count):
    return np.random.default_rng(0).normal(size=(count, 1))


def test_factors_are_classified_and_terms_are_named():
    design = make_visits()
    assert (design.between, design.within) == (["group"], ["visit"])
    assert {term.name: term.kind for term in build_terms(design)} == {
        "group: b vs a": "between",
        "visit: 2 vs 1": "within",
        "group: b vs a x visit: 2 vs 1": "interaction",
    }


def test_balanced_design_matches_the_t_tests():
    values = draw_values(24)
    first, second = values.reshape(12, 2).T
    means, changes = (first + second) / 2, second - first
    references = [
        stats.ttest_ind(means[6:], means[:6]),
        stats.ttest_rel(second, first),
        stats.ttest_ind(changes[6:], changes[:6]),
    ]
    for term, reference in zip(build_terms(make_visits()), references, strict=True):
        estimates = estimate_term(term, values)
        assert estimates.p[0] == pytest.approx(reference.pvalue)
        assert np.ravel(estimates.interval) == pytest.approx(reference.confidence_interval())
        assert estimates.cell_weights @ values == pytest.approx(estimates.estimate)


def test_unequal_groups_have_welch_statistic():
    values = draw_values(20) * np.repeat([3, 1], [6, 14])[:, None]
    (term,) = build_terms(make_design(participant=range(20), group=["a"] * 6 + ["b"] * 14))
    estimates = estimate_term(term, values)
    assert estimates.t == pytest.approx(stats.ttest_ind(values[6:], values[:6], equal_var=False)[0])
    expected_freedom = (1 / 6 + 1 / 14) ** 2 / (1 / 6**2 / 5 + 1 / 14**2 / 13)
    assert estimates.degrees_of_freedom == pytest.approx(expected_freedom)


def test_second_group_factor_is_a_covariate():
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"group": list("ab") * 12, "site": rng.choice(list("xyz"), 24)})
    values = draw_values(24)
    estimates = estimate_term(build_terms(make_design(participant=range(24), **table))[0], values)
    fit = smf.ols("y ~ group + site", table.assign(y=values)).fit(cov_type="HC2")
    assert estimates.estimate[0] == pytest.approx(fit.params["group[T.b]"])
    assert estimates.standard_error[0] == pytest.approx(fit.bse["group[T.b]"])

    X = fit.model.exog
    residual_maker = np.eye(24) - X @ np.linalg.pinv(X)
    factors = residual_maker * np.linalg.pinv(X)[1] / np.sqrt(np.diag(residual_maker))
    eigenvalues = np.linalg.eigvalsh(factors.T @ factors)
    expected_freedom = eigenvalues.sum() ** 2 / (eigenvalues**2).sum()
    assert estimates.degrees_of_freedom == pytest.approx(expected_freedom)


@pytest.mark.parametrize("missing_cells", [[23], [17, 19, 21, 23], list(range(13, 24, 2))])
def test_dropout_is_not_taken_for_a_group_difference(missing_cells):
    design = make_visits().select(~np.isin(np.arange(24), missing_cells))
    values = (design.cells[["visit"]] == "2").to_numpy(float) + 1e-3 * draw_values(
        len(design.cells)
    )
    group_term, change_term, _ = build_terms(design)
    estimates = estimate_term(group_term, values)
    assert abs(estimates.estimate[0]) < 0.01
    assert np.isfinite(estimates.p).all()
    assert len(change_term.regressors) == 12 - len(missing_cells)
    assert estimate_term(change_term, values).estimate[0] == pytest.approx(1, abs=0.01)


def test_change_pairs_cells_that_agree_in_the_other_within_factor():
    design = make_design(
        participant=np.repeat(np.arange(6), 3), task=["x", "x", "y"] * 6, visit=["1", "2", "2"] * 6
    )
    values = np.tile([0.0, 1, 100], 6)[:, None]
    estimates = {term.name: estimate_term(term, values).estimate[0] for term in build_terms(design)}
    assert estimates == pytest.approx({"task: y vs x": 99, "visit: 2 vs 1": 1})


def test_small_group_is_refused():
    (term,) = build_terms(make_design(participant=range(20), group=["a"] * 4 + ["b"] * 16))
    assert term.refusal.startswith("4 participants in a")
    assert np.isnan(estimate_term(term, draw_values(20)).p).all()


@pytest.mark.parametrize("first_site", ["x", "y"])
def test_confounded_factors_are_refused(first_site):
    sites = [first_site, *"yx" * 5, "y"]
    design = make_design(participant=range(12), group=list("ab") * 6, site=sites)
    assert build_terms(design)[0].refusal == "group is confounded with site"


def test_constant_scores_have_no_p_value():
    estimates = estimate_term(build_terms(make_visits())[0], np.full((24, 1), 0.3))
    assert np.isnan([estimates.p, *estimates.interval, *compute_effect_sizes(estimates)]).all()


@pytest.mark.parametrize("shift", [-1, 0, 8])
def test_effect_size_inverts_the_noncentral_t(shift):
    values = draw_values(20) + np.repeat([0, shift], 10)[:, None]
    (term,) = build_terms(make_design(participant=range(20), group=np.repeat(["a", "b"], 10)))
    t = stats.ttest_ind(values[10:, 0], values[:10, 0]).statistic
    spread = 4 + abs(t) / 2
    bounds = [
        optimize.brentq(lambda x, q=q: stats.nct.cdf(t, 18, x) - q, t - spread, t + spread)
        for q in (0.975, 0.025)
    ]
    expected = np.array([t * (1 - 3 / 71), *bounds]) * np.sqrt(2 / 10)
    assert np.ravel(compute_effect_sizes(estimate_term(term, values))) == pytest.approx(expected)
