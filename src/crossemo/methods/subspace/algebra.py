"""Linear algebra that several projections share."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, eigsh
from sklearn.neighbors import NearestNeighbors

from crossemo.core.types import Array
from crossemo.methods.arrays import sum_by_group

_MAX_DENSE_SIZE = 300


def sample_even_indices(row_count: int, max_count: int) -> Array:
    """Return evenly spaced row indices.

    Args:
        row_count: The number of rows to sample from.
        max_count: The maximum number of indices.

    Returns:
        Increasing indices, shape (min(row_count, max_count),).
    """
    return np.arange(min(row_count, max_count)) * row_count // min(row_count, max_count)


def normalise_signs(axes: Array) -> Array:
    """Flip each column so that its entry of largest magnitude is positive.

    Args:
        axes: Shape (features, dimensions).

    Returns:
        A new array of the same shape.
    """
    largest = axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])]
    return axes * np.where(largest < 0, -1, 1)


def compute_principal_axes(rows: Array, max_count: int | None = None) -> tuple[Array, Array]:
    """Compute the principal components of non-zero variance.

    Args:
        rows: Shape (rows, features).
        max_count: The maximum number of components, or None for all.

    Returns:
        Variances in descending order, shape (components,), and axes, shape (features, components).
    """
    centred = rows - rows.mean(axis=0)
    is_wide = len(rows) < rows.shape[1]
    scatter = centred @ centred.T if is_wide else centred.T @ centred
    values, vectors = compute_top_eigenpairs(
        scatter.__matmul__, len(scatter), max_count or len(scatter)
    )
    keep_mask = values > 1e-10 * values.max(initial=1e-10)
    values, vectors = values[keep_mask], vectors[:, keep_mask]
    axes = centred.T @ vectors / np.sqrt(values) if is_wide else vectors
    return values / max(len(rows) - 1, 1), np.ascontiguousarray(normalise_signs(axes))


def reduce_to_row_space(rows: Array) -> tuple[Array, Callable[[Array], Array]]:
    """Project a wide matrix onto its principal axes, and leave a tall one unchanged.

    Args:
        rows: Shape (rows, features).

    Returns:
        The rows with fewer columns than rows, and a function that maps axes in those coordinates
        back to shape (features, dimensions).
    """
    if rows.shape[1] < len(rows):
        return rows, lambda axes: axes
    basis = compute_principal_axes(rows)[1]
    return rows @ basis, lambda axes: basis @ axes


def compute_top_eigenpairs(
    multiply: Callable[[Array], Array], size: int, count: int
) -> tuple[Array, Array]:
    """Compute the largest non-zero eigenpairs of a positive semi-definite operator.

    Args:
        multiply: Applies the operator to an array of shape (size,) or (size, k).
        size: The operator's order.
        count: The maximum number of eigenpairs.

    Returns:
        Eigenvalues in descending order, shape (k,), and eigenvectors, shape (size, k), for k <=
        count.
    """
    if size <= max(_MAX_DENSE_SIZE, 3 * count):
        values, vectors = np.linalg.eigh(multiply(np.eye(size)))
    else:
        operator = LinearOperator((size, size), multiply, dtype=float)
        start = np.random.default_rng(0).standard_normal(size)
        if not multiply(start).any():
            return np.empty(0), np.empty((size, 0))
        values, vectors = eigsh(operator, count, which="LA", v0=start, tol=1e-7)
    order = np.argsort(-values)[:count]
    order = order[values[order] > 1e-12 * max(values.max(), 0)]
    return values[order], vectors[:, order]


def decompose_by_class(rows: Array, labels: Array) -> tuple[Array, Array]:
    """Split rows into within-class residuals and between-class scatter.

    Args:
        rows: Shape (rows, features).
        labels: Class indices, shape (rows,). No class may be empty.

    Returns:
        Each row minus its class mean, and the scatter, shape (features, features).
    """
    class_counts = np.bincount(labels)
    means = sum_by_group(rows, labels, len(class_counts)) / class_counts[:, None]
    offsets = means - rows.mean(axis=0)
    return rows - means[labels], (offsets.T * class_counts / len(rows)) @ offsets


def build_neighbour_graph(
    rows: Array, neighbour_count: int, candidates: Array | None = None
) -> sparse.csr_array:
    """Build a directed nearest-neighbour graph.

    Args:
        rows: Shape (rows, features).
        neighbour_count: Edges per row, reduced if there are too few candidates.
        candidates: The rows to search, shape (candidates, features). None searches `rows`, without
            self-loops.

    Returns:
        The 0/1 adjacency matrix, shape (rows, candidates).
    """
    searched_rows = rows if candidates is None else candidates
    neighbour_count = min(neighbour_count, len(searched_rows) - (candidates is None))
    if neighbour_count < 1:
        return sparse.csr_array((len(rows), len(searched_rows)))
    index = NearestNeighbors(n_neighbors=neighbour_count, algorithm="brute").fit(searched_rows)
    return sparse.csr_array(index.kneighbors_graph(None if candidates is None else rows))
