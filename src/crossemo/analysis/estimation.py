"""Estimates, intervals and p-values of a term.

The standard error is HC2 with the degrees of freedom of Bell and McCaffrey (2002). For one sample
that is the paired t-test, and for two groups it has Welch's standard error.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special
from statsmodels.regression.linear_model import OLS

from crossemo.analysis.design import Term, compute_leverage
from crossemo.core.types import Array

SIGNIFICANCE_LEVEL = 0.05
#: A standard error under this is rounding error: all scores of each group are equal.
MIN_STANDARD_ERROR = 1e-9


@dataclass(frozen=True, eq=False)
class Estimates:
    """A term's estimate for several outcomes. Arrays have shape (outcome_count,).

    Attributes:
        estimate: In the outcome's unit. NaN if the term is refused.
        standard_error: In the same unit.
        deviation: The residual standard deviation of the participants' scores.
        degrees_of_freedom: Of the t distribution.
        cell_weights: Shape (cell_count,). The estimate is these times the cells' values.
    """

    estimate: Array
    standard_error: Array
    deviation: Array
    degrees_of_freedom: float
    cell_weights: Array

    @property
    def t(self) -> Array:
        """The t statistic, or NaN where the scores do not vary."""
        has_variance = self.standard_error > MIN_STANDARD_ERROR
        return np.asarray(self.estimate / np.where(has_variance, self.standard_error, np.nan))

    @property
    def p(self) -> Array:
        """The two-sided p-value."""
        return np.asarray(2 * special.stdtr(self.degrees_of_freedom, -np.abs(self.t)))

    @property
    def interval(self) -> tuple[Array, Array]:
        """The 95% bounds, which exclude 0 exactly where `p` is under 0.05."""
        quantile = special.stdtrit(self.degrees_of_freedom, 1 - SIGNIFICANCE_LEVEL / 2)
        margin = np.where(np.isnan(self.t), np.nan, quantile * self.standard_error)
        return self.estimate - margin, self.estimate + margin


def estimate_term(term: Term, values: Array) -> Estimates:
    """Fit a term's regression to each outcome.

    Args:
        term: The comparison.
        values: Finite values of shape (cell_count, outcome_count).

    Returns:
        The estimates, which are all NaN if `term.refusal` is set.
    """
    if term.refusal:
        missing = np.full(values.shape[1], np.nan)
        return Estimates(missing, missing, missing, np.nan, np.full(len(values), np.nan))
    regressors, scores = term.regressors, term.scores
    fits = [OLS(column, regressors, hasconst=True).fit() for column in (scores @ values).T]
    weights = np.linalg.pinv(regressors)[0]
    return Estimates(
        np.array([fit.params[0] for fit in fits]),
        np.array([fit.HC2_se[0] for fit in fits]),
        np.sqrt([fit.scale for fit in fits]),
        _compute_degrees_of_freedom(regressors, weights),
        weights @ scores,
    )


def compute_effect_sizes(estimates: Estimates) -> tuple[Array, Array, Array]:
    """Return Hedges' g and its 95% bounds, each of shape (outcome_count,).

    The unit is the standard deviation of the scores: of the changes, for a term within
    participants. The bounds invert the noncentral t distribution.

    Args:
        estimates: The result of `estimate_term`.
    """
    t, freedom = estimates.t, estimates.degrees_of_freedom
    scale = estimates.standard_error / np.where(np.isnan(t), np.nan, estimates.deviation)
    lower, upper = (
        scale * special.nctdtrinc(freedom, probability, t)
        for probability in (1 - SIGNIFICANCE_LEVEL / 2, SIGNIFICANCE_LEVEL / 2)
    )
    return t * scale * (1 - 3 / (4 * freedom - 1)), lower, upper


def _compute_degrees_of_freedom(regressors: Array, weights: Array) -> float:
    """Return tr(A)^2 / tr(A^2) for the variance's quadratic form A, without building A."""
    inverse, leverage = np.linalg.pinv(regressors), compute_leverage(regressors)
    squares = weights**2 / (1 - leverage)
    product = (inverse * squares) @ regressors
    square_trace = squares**2 @ (1 - 2 * leverage) + np.trace(product @ product)
    return float((weights @ weights) ** 2 / square_trace)
