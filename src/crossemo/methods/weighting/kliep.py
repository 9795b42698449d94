"""The Kullback-Leibler importance estimation procedure.

The ratio of the target's density to the source's is a mixture of RBF kernels at some target rows.
Each kernel is scaled to a mean of 1 over the source, so the mixture weights sum to 1. The
computation uses logarithms, since narrow kernels underflow in many dimensions.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import linalg, optimize
from sklearn.metrics.pairwise import euclidean_distances

from crossemo.core.progress import record_warning
from crossemo.core.types import Array
from crossemo.methods import classifiers
from crossemo.methods.domains import Domains
from crossemo.methods.parameter_validation import check_integer, check_positive
from crossemo.methods.state import StoredKeys
from crossemo.methods.subspace.algebra import sample_even_indices
from crossemo.methods.subspace.kernels import compute_median_gamma
from crossemo.methods.weighting.base import Pooled, Voter

#: The default candidates of gamma, as multiples of 1 over the median squared distance.
GAMMA_MULTIPLIERS = 0.5, 1, 2, 4, 8
_FOLD_COUNT, _MAX_ITERATIONS, _MIN_EFFECTIVE_FRACTION = 5, 100, 0.01


@dataclass(kw_only=True, eq=False, repr=False)
class Kliep(Pooled):
    """Weights source rows by how typical of the target they are (Sugiyama et al. 2007).

    `gamma` is a value or a list to choose from by held-out likelihood. Labelled rows count as
    target rows, and with `pool` are also trained on, with a weight of 1. Without `transductive`,
    they are the only target rows that the weights are estimated from. Method `kliep`.

    Fitted state includes the chosen `gamma_` and the weights' `effective_sample_size_`.
    """

    stored_keys: ClassVar[StoredKeys] = {
        "gamma_": "gamma_",
        "effective_sample_size_": "effective_sample_size_",
    }

    gamma: float | list[float] | None = None
    centres: int = 100
    pool: bool = True
    transductive: bool = True

    @property
    def uses_target(self) -> bool:  # type: ignore[override]
        """Whether the unlabelled rows shape the weights or the standardising."""
        return self.transductive or super().uses_target

    def _fit_voters(self, resampled: Domains, original: Domains) -> list[Voter]:
        classifiers.require_sample_weights(self.classifier, "kliep")
        # Synthetic rows lie between real ones, and would inflate the held-out likelihood.
        ratio = self._build_density_ratio(original)
        self.gamma_ = ratio.select_gamma(self._list_gamma_candidates(original))
        weights = (
            self._build_density_ratio(resampled) if self.rebalance else ratio
        ).compute_weights(self.gamma_)
        self.effective_sample_size_ = float(weights.sum() ** 2 / (weights**2).sum())
        if self.effective_sample_size_ < _MIN_EFFECTIVE_FRACTION * len(weights):
            record_warning(
                "kliep put nearly all weight on under 1% of the source, with "
                f"gamma={self.gamma_:.3g}. Try a smaller gamma."
            )
        if not self.pool or resampled.labelled is None:
            return [self._fit_voter(resampled.source, resampled.labels, weights)]
        weights = np.r_[weights, np.ones(len(resampled.labelled.X))]
        return [self._fit_voter(*self._pool_rows(resampled), weights)]

    def _build_density_ratio(self, domains: Domains) -> DensityRatio:
        target = domains.target if self.transductive else self._require_labelled(domains).X
        if self.transductive and domains.labelled is not None:
            target = np.vstack([target, domains.labelled.X])
        return DensityRatio(
            domains.source,
            target,
            sample_even_indices(len(target), check_integer("centres", self.centres)),
        )

    def _list_gamma_candidates(self, domains: Domains) -> list[float]:
        if self.gamma is None:
            return np.multiply(GAMMA_MULTIPLIERS, compute_median_gamma(domains.source)).tolist()
        candidates = (
            self.gamma if isinstance(self.gamma, list | tuple) and self.gamma else [self.gamma]
        )
        return [check_positive("gamma", value) for value in candidates]


class DensityRatio:
    """The ratio of the target's density to the source's, as a mixture of RBF kernels.

    Args:
        source: Shape (source rows, features).
        target: Shape (target rows, features).
        centres: The indices in `target` of the kernels' centres, shape (kernels,).
    """

    def __init__(self, source: Array, target: Array, centres: Array) -> None:
        self.centres = centres
        self._source_distances, self._target_distances = (
            euclidean_distances(rows, target[centres], squared=True) for rows in (source, target)
        )
        self._kernel_cache: dict[float, tuple[Array, Array]] = {}

    def select_gamma(self, gammas: Sequence[float]) -> float:
        """Select the kernel width by likelihood cross-validation.

        Args:
            gammas: The candidates, each positive.

        Returns:
            The best candidate, or the smallest if there are fewer than 2 centres.
        """
        if len(gammas) == 1 or len(self.centres) < 2:
            return min(gammas)
        return max(gammas, key=self.compute_holdout_likelihood)

    def compute_holdout_likelihood(self, gamma: float) -> float:
        """Cross-validate one kernel width.

        Args:
            gamma: The inverse squared width.

        Returns:
            The mean log ratio of target rows that were neither fitted to nor used as centres.
        """
        log_kernels, total = self._compute_kernels(gamma)[1], 0.0
        # Assigning the centres first spreads them evenly over the folds.
        order = np.r_[self.centres, np.setdiff1d(np.arange(len(log_kernels)), self.centres)]
        folds = np.argsort(order) % _FOLD_COUNT
        for fold in np.unique(folds):
            training_kernels = log_kernels[:, folds[self.centres] != fold]
            mixture_weights = fit_mixture_weights(training_kernels[folds != fold], 1e-3)
            total += compute_log_mixture(training_kernels[folds == fold], mixture_weights).sum()
        return total / len(log_kernels)

    def compute_weights(self, gamma: float) -> Array:
        """Estimate the ratio at each source row.

        Args:
            gamma: The inverse squared kernel width.

        Returns:
            Weights of mean 1, shape (source rows,).
        """
        source_kernels, log_kernels = self._compute_kernels(gamma)
        return source_kernels @ fit_mixture_weights(log_kernels)

    def compute_log_ratios(self, gamma: float) -> Array:
        """Estimate the log ratio at each target row. Its mean is KLIEP's objective.

        Args:
            gamma: The inverse squared kernel width.

        Returns:
            Shape (target rows,).
        """
        log_kernels = self._compute_kernels(gamma)[1]
        return compute_log_mixture(log_kernels, fit_mixture_weights(log_kernels))

    def _compute_kernels(self, gamma: float) -> tuple[Array, Array]:
        """Return the scaled kernels at the source's rows, and their logarithms at the target's."""
        if gamma not in self._kernel_cache:
            min_distances = self._source_distances.min(axis=0)
            kernels = _compute_clipped_exp(gamma * (min_distances - self._source_distances))
            means = kernels.mean(axis=0)
            kernels /= means
            self._kernel_cache[gamma] = (
                kernels,
                gamma * (min_distances - self._target_distances) - np.log(means),
            )
        return self._kernel_cache[gamma]


def compute_log_mixture(log_kernels: Array, mixture_weights: Array) -> Array:
    """Compute the logarithm of each row's weighted sum of kernels.

    Args:
        log_kernels: Shape (rows, kernels).
        mixture_weights: Non-negative, shape (kernels,).

    Returns:
        Shape (rows,).
    """
    active_kernels = log_kernels[:, mixture_weights > 0]
    row_maxima = active_kernels.max(axis=1)
    return row_maxima + np.log(
        _compute_clipped_exp(active_kernels - row_maxima[:, None])
        @ mixture_weights[mixture_weights > 0]
    )


def fit_mixture_weights(log_kernels: Array, tolerance: float = 1e-8) -> Array:
    """Maximise the mean of `compute_log_mixture`.

    Each iteration takes expectation-maximisation steps, which are monotonic, and then a Newton
    step, whose bounds make it a non-negative least-squares problem.

    Args:
        log_kernels: Shape (rows, kernels).
        tolerance: The maximum distance of the objective from its optimum, in nats.

    Returns:
        Non-negative weights that sum to 1, shape (kernels,).
    """
    kernels = _compute_clipped_exp(log_kernels - log_kernels.max(axis=1, keepdims=True))
    row_count, kernel_count = kernels.shape
    mixture_weights = np.full(kernel_count, 1 / kernel_count)

    def compute_gradient() -> Array:
        return (1 / (kernels @ mixture_weights)) @ kernels / row_count

    for _ in range(_MAX_ITERATIONS):
        for _ in range(5):
            mixture_weights = mixture_weights * compute_gradient()
        gradient, mixture = compute_gradient(), kernels @ mixture_weights
        if np.log(gradient.max()) < tolerance:
            break
        # Exclude kernels whose weight is near 0 and whose gradient would not increase it.
        active_mask = (mixture_weights > 1e-10) | (gradient > 1)
        scaled = kernels[:, active_mask] / mixture[:, None]
        hessian = scaled.T @ scaled / row_count
        hessian[np.diag_indices_from(hessian)] += 1e-10 * (1 + hessian.diagonal())
        factor = linalg.cholesky(hessian, check_finite=False)
        whitened_gradient = linalg.solve_triangular(
            factor, gradient[active_mask] - 1, trans="T", check_finite=False
        )
        newton_point = np.zeros(kernel_count)
        newton_point[active_mask] = optimize.nnls(
            factor,
            whitened_gradient + factor @ mixture_weights[active_mask],
            maxiter=30 * kernel_count,
        )[0]
        relative_change, step_size = (
            kernels @ (newton_point / newton_point.sum()) / mixture - 1,
            0.999,
        )
        while step_size > 1e-6 and np.log1p(step_size * relative_change).sum() < 0:
            step_size /= 2
        mixture_weights = mixture_weights + step_size * (
            newton_point / newton_point.sum() - mixture_weights
        )
    return mixture_weights


def _compute_clipped_exp(exponents: Array) -> Array:
    """Exponentiate in place, stopping well short of subnormal products, which are slow."""
    return np.exp(np.maximum(exponents, -100, out=exponents), out=exponents)
