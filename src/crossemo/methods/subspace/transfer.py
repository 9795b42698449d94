"""TCA, JDA, BDA and TJM: projections that keep variance and bring the domains' means together."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from crossemo.core.types import Array
from crossemo.methods import classifiers
from crossemo.methods.domains import Domains
from crossemo.methods.parameter_validation import (
    check_choice,
    check_integer,
    check_positive,
    check_range,
)
from crossemo.methods.state import StoredKeys
from crossemo.methods.subspace.base import Projection
from crossemo.methods.subspace.discrepancy import (
    MmdEigenproblem,
    build_mmd_factor,
    weight_mmd_factor,
)
from crossemo.methods.subspace.kernels import EmbeddingMap, KernelMatrix


@dataclass(kw_only=True, eq=False, repr=False)
class Tca(Projection):
    """Transfer component analysis (Pan et al. 2011): matches the overall means. Method `tca`.

    `kernel` is "rbf", "linear", or "primal" for none. `penalty` is the papers' lambda.
    """

    kernel: str = "rbf"
    penalty: float = 1.0
    gamma: float | None = None
    landmarks: int | None = None

    def _project(self, domains: Domains) -> tuple[Array, EmbeddingMap]:
        check_positive("penalty", self.penalty)
        rows = domains.stacked
        # The papers' penalties assume rows of about unit norm.
        scale = 1.0 if self.kernel == "rbf" else rows.shape[1] ** -0.5
        features: Array | KernelMatrix = rows * scale
        if check_choice("kernel", self.kernel, ("rbf", "linear", "primal")) != "primal":
            features = KernelMatrix(rows * scale, self.kernel, self.gamma, self.landmarks)
        problem = MmdEigenproblem(features, self.dimensions, 30)
        A = self._solve(problem, domains)
        return (features @ A)[: len(domains.source)], problem.build_map(A * scale)

    def _solve(self, problem: MmdEigenproblem, domains: Domains) -> Array:
        return problem.solve(_build_marginal_factor(domains), self.penalty)


@dataclass(kw_only=True, eq=False, repr=False)
class Jda(Tca):
    """Joint distribution adaptation (Long et al. 2013). Method `jda`.

    It also matches each class's means, by pseudo-labels, until those converge.
    """

    stored_keys: ClassVar[StoredKeys] = {"iterations_": "iterations_"}

    kernel: str = "primal"
    rounds: int = 10

    def _solve(self, problem: MmdEigenproblem, domains: Domains) -> Array:
        marginal_weight, conditional_weight = self._get_term_weights()
        A, pseudo_labels, source_count = super()._solve(problem, domains), None, len(domains.source)
        self.iterations_ = 1
        for _ in range(check_integer("rounds", self.rounds) - 1):
            Z = problem.features @ A
            classifier_state = classifiers.fit_classifier(
                self.classifier, Z[:source_count], domains.labels, domains.balanced_weights
            )
            previous_labels, pseudo_labels = (
                pseudo_labels,
                classifiers.predict_probabilities(classifier_state, Z[source_count:]).argmax(
                    axis=1
                ),
            )
            if previous_labels is not None and np.array_equal(previous_labels, pseudo_labels):
                break
            E = build_mmd_factor(domains.labels, len(pseudo_labels), pseudo_labels)
            A = problem.solve(
                weight_mmd_factor(E, marginal_weight * domains.class_count, conditional_weight),
                self.penalty,
            )
            self.iterations_ += 1
        return A

    def _get_term_weights(self) -> tuple[float, float]:
        return 1.0, 1.0


@dataclass(kw_only=True, eq=False, repr=False)
class Bda(Jda):
    """Balanced distribution adaptation (Wang et al. 2017). Method `bda`.

    `balance` is the weight of the classes' means against the overall one. At 0.5 this is JDA.
    """

    balance: float = 0.5

    def _get_term_weights(self) -> tuple[float, float]:
        balance = check_range("balance", self.balance, 0, 1)
        return 1 - balance, balance


@dataclass(kw_only=True, eq=False, repr=False)
class Tjm(Tca):
    """Transfer joint matching (Long et al. 2014). Method `tjm`.

    It is TCA with a penalty that drives the coefficients of unhelpful source rows to zero.
    """

    kernel: str = "linear"
    rounds: int = 10

    def _solve(self, problem: MmdEigenproblem, domains: Domains) -> Array:
        check_choice("kernel for tjm", self.kernel, ("rbf", "linear"))
        problem.default_dimensions, source_count = 20, len(domains.source)
        E, penalties = _build_marginal_factor(domains), np.ones(problem.size)
        for _ in range(check_integer("rounds", self.rounds)):
            A = problem.solve(E, self.penalty * penalties)
            penalties[:source_count] = 1 / (2 * np.linalg.norm(A[:source_count], axis=1) + 1e-12)
        return A


def _build_marginal_factor(domains: Domains) -> Array:
    return weight_mmd_factor(build_mmd_factor(domains.labels, len(domains.target)), 1, 1)
