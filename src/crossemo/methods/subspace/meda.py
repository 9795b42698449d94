"""Manifold embedded distribution alignment."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import laplacian
from sklearn.preprocessing import normalize

from crossemo.core.types import Array
from crossemo.methods import classifiers
from crossemo.methods.domains import Domains, compute_balanced_weights
from crossemo.methods.parameter_validation import check_integer, check_positive, check_range
from crossemo.methods.state import StoredKeys
from crossemo.methods.subspace.algebra import build_neighbour_graph
from crossemo.methods.subspace.base import LeastSquaresMethod
from crossemo.methods.subspace.discrepancy import build_mmd_factor, weight_mmd_factor
from crossemo.methods.subspace.geometry import compute_domain_flow_axes
from crossemo.methods.subspace.kernels import KernelMatrix, apply_map


@dataclass(kw_only=True, eq=False, repr=False)
class Meda(LeastSquaresMethod):
    """Kernel ridge regression on geodesic flow features (Wang et al. 2018). Method `meda`.

    `alignment` (the paper's lambda) weights the MMD, `smoothness` (rho) a neighbour graph, and
    `ridge` is eta. The balance of class and overall means is estimated in each round.
    """

    stored_keys: ClassVar[StoredKeys] = {
        "flow_": "flow_",
        "balance_": "balance_",
        "iterations_": "iterations_",
    }

    dimensions: int | None = None
    alignment: float = 10.0
    smoothness: float = 1.0
    ridge: float = 0.1
    neighbours: int = 10
    gamma: float = 0.5
    rounds: int = 10
    landmarks: int | None = None

    def _fit_domains(self, domains: Domains) -> None:
        alignment, rounds = (
            check_range("alignment", self.alignment, 0),
            check_integer("rounds", self.rounds),
        )
        self.flow_ = compute_domain_flow_axes(domains, self.dimensions)
        flow_features, source_count = domains.stacked @ self.flow_, len(domains.source)
        rows, source_mask = normalize(flow_features), np.arange(len(flow_features)) < source_count
        graph = build_cosine_laplacian(rows, check_integer("neighbours", self.neighbours))
        left = (
            sparse.diags_array(source_mask * 1.0)
            + check_range("smoothness", self.smoothness, 0) * graph
        )
        kernel_matrix = KernelMatrix(rows, "rbf", self.gamma, self.landmarks)
        solve = kernel_matrix.make_solver(left, check_positive("ridge", self.ridge))
        Y = np.zeros((len(rows), domains.class_count))
        Y[np.arange(source_count), domains.labels] = 1
        unaligned = solve(Y)

        nearest_neighbour = classifiers.fit_classifier(
            "nearest", rows[:source_count], domains.labels
        )
        pseudo_labels = classifiers.predict_probabilities(
            nearest_neighbour, rows[source_count:]
        ).argmax(axis=1)
        source_features, target_features = np.split(flow_features, [source_count])
        marginal_distance = compute_proxy_a_distance(source_features, target_features)
        for round_index in range(rounds):
            self.iterations_ = round_index + 1
            class_pairs = (
                (source_features[domains.labels == c], target_features[pseudo_labels == c])
                for c in np.unique(pseudo_labels)
            )
            conditional_distance = np.mean(
                [compute_proxy_a_distance(*pair) for pair in class_pairs]
            )
            self.balance_ = (
                float(conditional_distance / (conditional_distance + marginal_distance))
                if conditional_distance + marginal_distance
                else 0.5
            )
            E = build_mmd_factor(domains.labels, len(pseudo_labels), pseudo_labels)
            E = weight_mmd_factor(E, (1 - self.balance_) * domains.class_count, self.balance_)
            A = add_alignment_term(solve, kernel_matrix, np.sqrt(alignment) * E, unaligned)
            previous_labels, pseudo_labels = (
                pseudo_labels,
                (kernel_matrix @ A)[source_count:].argmax(axis=1),
            )
            if np.array_equal(previous_labels, pseudo_labels):
                break
        self.map_ = kernel_matrix.build_map(A)

    def _embed(self, rows: Array) -> Array:
        return apply_map(self.map_, normalize(rows @ self.flow_))


def add_alignment_term(
    solve: Callable[[Array], Array], kernel_matrix: KernelMatrix, E: Array, solution: Array
) -> Array:
    """Update a solution for the term E E'K added to its system, by Woodbury's identity.

    Args:
        solve: Solves the system without that term.
        kernel_matrix: K.
        E: The MMD factor, shape (rows, terms).
        solution: The solution without that term, shape (rows, classes).

    Returns:
        The new solution, of the same shape.
    """
    solved_factor, KE = solve(E), kernel_matrix @ E
    update: Array = solved_factor @ np.linalg.solve(
        np.eye(E.shape[1]) + KE.T @ solved_factor, KE.T @ solution
    )
    return solution - update


def build_cosine_laplacian(rows: Array, neighbour_count: int) -> sparse.csr_array:
    """Build the normalised Laplacian of a symmetric neighbour graph with cosine weights.

    Args:
        rows: Unit vectors, shape (rows, features).
        neighbour_count: Edges per row before symmetrising.

    Returns:
        Shape (rows, rows).
    """
    adjacency = build_neighbour_graph(rows, neighbour_count).tocoo()
    adjacency.data = np.maximum(np.einsum("ij,ij->i", rows[adjacency.row], rows[adjacency.col]), 0)
    return sparse.csr_array(laplacian(adjacency.maximum(adjacency.T), normed=True))


def compute_proxy_a_distance(first_rows: Array, second_rows: Array) -> float:
    """Estimate the A-distance of two samples from a linear SVM's cross-validated error.

    Args:
        first_rows: Shape (rows, features).
        second_rows: Shape (other rows, features).

    Returns:
        A value from 0 (indistinguishable, or fewer than 2 rows) to 2 (separable).
    """
    if min(len(first_rows), len(second_rows)) < 2:
        return 0.0
    rows, domain_labels = (
        np.vstack([first_rows, second_rows]),
        np.repeat([0, 1], [len(first_rows), len(second_rows)]),
    )
    weights, odd_mask = compute_balanced_weights(domain_labels), np.arange(len(rows)) % 2 == 1
    error = 0.0
    for holdout_mask in odd_mask, ~odd_mask:
        domain_classifier = classifiers.fit_classifier(
            "svm", rows[~holdout_mask], domain_labels[~holdout_mask], weights[~holdout_mask]
        )
        error += weights[holdout_mask] @ (
            classifiers.predict_probabilities(domain_classifier, rows[holdout_mask]).argmax(1)
            != domain_labels[holdout_mask]
        )
    return max(2 * (1 - 2 * error / len(rows)), 0.0)
