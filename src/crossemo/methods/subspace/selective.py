"""Linear methods from speech research whose l2,1 penalty drops whole features."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import laplacian

from crossemo.core.types import Array
from crossemo.methods.domains import Domains
from crossemo.methods.parameter_validation import (
    check_bounded_integer,
    check_integer,
    check_positive,
    check_range,
)
from crossemo.methods.state import StoredKeys
from crossemo.methods.subspace.algebra import (
    build_neighbour_graph,
    decompose_by_class,
    normalise_signs,
    reduce_to_row_space,
)
from crossemo.methods.subspace.base import LeastSquaresMethod, Projection
from crossemo.methods.subspace.discrepancy import build_mmd_factor
from crossemo.methods.subspace.kernels import EmbeddingMap

#: Takes a penalty for each row of P, and returns the best P and its cost without the penalty.
type PenalisedSolver = Callable[[Array], tuple[Array, float]]


@dataclass(kw_only=True, eq=False, repr=False)
class Tsdsl(Projection):
    """Transfer sparse discriminant subspace learning (Zhang & Song 2020). Method `tsdsl`.

    This is a reconstruction from the paper's abstract. Orthonormal axes minimise the scatter
    within classes, less `separation` times that between them, plus `smoothness` times a graph
    that links neighbours within and across the corpora, plus `sparsity` times their l2,1 norm.
    """

    stored_keys: ClassVar[StoredKeys] = {"costs_": "costs_", "iterations_": "iterations_"}

    separation: float = 1.0
    smoothness: float = 0.1
    sparsity: float = 0.1
    neighbours: int = 5
    rounds: int = 20

    def _project(self, domains: Domains) -> tuple[Array, EmbeddingMap]:
        rows, to_feature_space = reduce_to_row_space(domains.stacked)
        dimension_count = check_bounded_integer(
            "dimensions", self.dimensions, 30, rows.shape[1], "the rows' width"
        )
        source, target = np.split(rows, [len(domains.source)])
        build_graph = partial(
            build_neighbour_graph, neighbour_count=check_integer("neighbours", self.neighbours)
        )
        graph = sparse.block_array(
            [
                [build_graph(source), build_graph(source, candidates=target)],
                [build_graph(target, candidates=source), build_graph(target)],
            ]
        )
        graph_penalty = rows.T @ (laplacian(graph.maximum(graph.T)).tocsr() @ rows) / len(rows)
        residuals, between_scatter = decompose_by_class(source, domains.labels)
        cost = residuals.T @ residuals / len(source)
        cost += check_range("smoothness", self.smoothness, 0) * graph_penalty
        cost -= check_range("separation", self.separation, 0) * between_scatter

        def solve_penalised(penalties: Array) -> tuple[Array, float]:
            P = linalg.eigh(cost + np.diag(penalties), subset_by_index=(0, dimension_count - 1))[1]
            return P, float((P * (cost @ P)).sum())

        sparsity = check_range("sparsity", self.sparsity, 0)
        P, self.costs_ = minimise_l21(
            solve_penalised, len(cost), sparsity, check_integer("rounds", self.rounds)
        )
        self.iterations_ = len(self.costs_)
        axes = normalise_signs(to_feature_space(P))
        return domains.source @ axes, {"axes": axes}


@dataclass(kw_only=True, eq=False, repr=False)
class Jdar(LeastSquaresMethod):
    """Joint distribution adaptive regression (Zhang et al. 2021). Method `jdar`.

    Least squares on one-hot labels, plus `alignment` times the distances between the domains'
    overall and class means, plus `sparsity` times the l2,1 norm. `alignment` is per source row.
    """

    stored_keys: ClassVar[StoredKeys] = {"iterations_": "iterations_"}

    alignment: float = 1.0
    sparsity: float = 1.0
    rounds: int = 10

    def _fit_domains(self, domains: Domains) -> None:
        weight = np.sqrt(check_range("alignment", self.alignment, 0) * len(domains.source))
        sparsity, pseudo_labels = check_positive("sparsity", self.sparsity), None
        Y = np.eye(domains.class_count)[domains.labels]
        for round_index in range(check_integer("rounds", self.rounds)):
            self.iterations_ = round_index + 1
            E = build_mmd_factor(domains.labels, len(domains.target), pseudo_labels)
            rows = np.vstack([domains.source, weight * E.T @ domains.stacked])
            P = fit_sparse_regression(rows, np.pad(Y, ((0, E.shape[1]), (0, 0))), sparsity)
            previous_labels, pseudo_labels = pseudo_labels, (domains.target @ P).argmax(axis=1)
            if previous_labels is not None and np.array_equal(previous_labels, pseudo_labels):
                break
        self.map_ = {"axes": P}


def fit_sparse_regression(
    rows: Array, responses: Array, sparsity: float, rounds: int = 20
) -> Array:
    """Minimise |responses - rows P|^2 + `sparsity` times the l2,1 norm of P.

    Args:
        rows: Shape (rows, features).
        responses: Shape (rows, outputs).
        sparsity: A positive weight.
        rounds: The maximum number of iterations.

    Returns:
        P, shape (features, outputs).
    """
    is_wide = rows.shape[1] > len(rows)
    scatter, products = None if is_wide else rows.T @ rows, rows.T @ responses

    def solve_penalised(penalties: Array) -> tuple[Array, float]:
        if is_wide:
            scaled = rows / np.sqrt(penalties)
            system = linalg.cho_factor(scaled @ scaled.T + np.eye(len(rows)))
            P = rows.T @ linalg.cho_solve(system, responses) / penalties[:, None]
        else:
            P = linalg.cho_solve(linalg.cho_factor(scatter + np.diag(penalties)), products)
        return P, float(((responses - rows @ P) ** 2).sum())

    return minimise_l21(solve_penalised, rows.shape[1], sparsity, rounds)[0]


def minimise_l21(
    solve_penalised: PenalisedSolver, size: int, sparsity: float, rounds: int
) -> tuple[Array, Array]:
    """Minimise a cost plus an l2,1 norm by iteratively reweighted quadratic bounds.

    Args:
        solve_penalised: Minimises the cost plus a quadratic penalty on each row of P.
        size: The number of rows of P.
        sparsity: The weight of the norm.
        rounds: The maximum number of iterations.

    Returns:
        P, shape (size, outputs), and the objective after each iteration, shape (iterations,).
    """
    penalties, costs = np.full(size, sparsity), []
    for _ in range(rounds):
        P, cost = solve_penalised(penalties)
        row_norms = np.linalg.norm(P, axis=1)
        costs.append(cost + sparsity * row_norms.sum())
        if len(costs) > 1 and costs[-2] - costs[-1] < 1e-4 * abs(costs[-2]):
            break
        penalties = sparsity / (2 * row_norms + 1e-8)
    return P, np.array(costs)
