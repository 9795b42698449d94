"""Hessian eigenmaps (Donoho & Grimes 2003), and the steps that Cao et al. 2022 add to them."""

import numpy as np
from scipy import linalg, sparse, stats
from sklearn.neighbors import NearestNeighbors

from crossemo.core.errors import CrossemoError
from crossemo.core.types import Array
from crossemo.methods.arrays import list_row_blocks
from crossemo.methods.parameter_validation import check_integer
from crossemo.methods.subspace.algebra import build_neighbour_graph, normalise_signs


def resolve_tangent_dimension(neighbours: int, tangents: int | None) -> int:
    """Validate the settings `neighbours` and `tangents` against each other.

    Args:
        neighbours: The size of a neighbourhood, including its own row.
        tangents: The tangent space's dimension. None means 2, or 1 below 6 neighbours.

    Returns:
        The dimension.

    Raises:
        CrossemoError: If `neighbours` is too small to fit a quadratic in that dimension.
    """
    check_integer("neighbours", neighbours, 3)
    dimension = (
        (2 if neighbours >= 6 else 1) if tangents is None else check_integer("tangents", tangents)
    )
    if neighbours < (min_neighbours := 1 + dimension * (dimension + 3) // 2):
        raise CrossemoError(
            f"A tangent space of {dimension} dimensions needs neighbours of at least "
            f"1 + t(t + 3)/2 = {min_neighbours:,}, got {neighbours}. Lower tangents."
        )
    return dimension


def find_neighbourhoods(rows: Array, size: int) -> Array:
    """Find each row's nearest neighbours.

    Args:
        rows: Shape (rows, features).
        size: The size of a neighbourhood, including its own row.

    Returns:
        Row indices of shape (rows, size). The first column is the row's own index.

    Raises:
        CrossemoError: If `size` exceeds the number of rows.
    """
    if len(rows) < size:
        raise CrossemoError(f"neighbours must be at most a corpus's {len(rows)} rows, got {size}.")
    others = build_neighbour_graph(rows, size - 1).indices.reshape(len(rows), -1)
    return np.column_stack([np.arange(len(rows)), others])


def build_hessian_form(rows: Array, neighbour_indices: Array, tangents: int) -> sparse.csr_array:
    """Build the matrix H for which f'H f estimates the squared curvature of a function f.

    Args:
        rows: Shape (rows, features).
        neighbour_indices: The result of `find_neighbourhoods`.
        tangents: The tangent space's dimension.

    Returns:
        A sparse matrix of shape (rows, rows).
    """
    first, second = np.triu_indices(tangents)
    local_forms = []
    for block in list_row_blocks(len(rows)):
        patches = rows[neighbour_indices[block]]
        patches -= patches.mean(axis=1, keepdims=True)
        V = np.linalg.eigh(patches @ patches.mT)[1][:, :, -tangents:]
        design = np.dstack([np.ones(V.shape[:2]), V, V[:, :, first] * V[:, :, second]])
        quadratic_basis = np.linalg.qr(design)[0][:, :, 1 + tangents :]
        local_forms.append(quadratic_basis @ quadratic_basis.mT)
    entry_indices = tuple(
        side.ravel()
        for side in np.broadcast_arrays(neighbour_indices[:, :, None], neighbour_indices[:, None])
    )
    return sparse.csr_array(
        (np.concatenate(local_forms).ravel(), entry_indices), shape=(len(rows),) * 2
    )


def compute_flattest_functions(form: sparse.csr_array, count: int) -> Array:
    """Compute the non-constant functions of the rows with the least curvature.

    Args:
        form: The result of `build_hessian_form`.
        count: The number of functions.

    Returns:
        Their values, shape (rows, count), each with variance 1.
    """
    size = form.shape[0]
    # This lifts the constant's eigenvalue above all others, even in a disconnected graph.
    lifted = form.toarray() + (abs(form).sum(axis=1).max() + 1) / size
    vectors = linalg.eigh(lifted, subset_by_index=(0, count - 1), overwrite_a=True)[1]
    return normalise_signs(vectors) * np.sqrt(size)


def compute_scaling_matrix(coordinates: Array, neighbour_indices: Array, exponent: float) -> Array:
    """Compute the paper's R to the power mu, R being the second moment over all neighbourhoods.

    Args:
        coordinates: Shape (rows, dimensions).
        neighbour_indices: The result of `find_neighbourhoods`.
        exponent: The power mu.

    Returns:
        Shape (dimensions, dimensions).
    """
    row_weights = (
        np.bincount(neighbour_indices.ravel(), minlength=len(coordinates)) / neighbour_indices.size
    )
    values, vectors = np.linalg.eigh((coordinates.T * row_weights) @ coordinates)
    power: Array = (vectors * np.maximum(values, 1e-12) ** exponent) @ vectors.T
    return power


def compute_outlier_bounds(coordinates: Array, deviations: float) -> Array:
    """Compute clipping bounds around each coordinate's median.

    Args:
        coordinates: Shape (rows, dimensions).
        deviations: The distance from the median, in robust standard deviations.

    Returns:
        The lower and upper bounds, shape (2, dimensions).
    """
    robust_deviations = stats.median_abs_deviation(coordinates, scale="normal")
    robust_deviations = np.where(
        robust_deviations > 1e-9, robust_deviations, coordinates.std(axis=0)
    )
    return np.median(coordinates, axis=0) + np.outer([-deviations, deviations], robust_deviations)


def interpolate_coordinates(
    rows: Array, anchors: Array, coordinates: Array, neighbours: int
) -> Array:
    """Embed new rows with the weights that best reconstruct each from its nearest anchors.

    Args:
        rows: Shape (rows, features).
        anchors: The embedded rows, shape (anchors, features).
        coordinates: Their embedding, shape (anchors, dimensions).
        neighbours: The number of anchors for each row.

    Returns:
        Shape (rows, dimensions).
    """
    neighbour_index = NearestNeighbors(n_neighbors=neighbours, algorithm="brute").fit(anchors)
    blocks = []
    for block in list_row_blocks(len(rows)):
        neighbour_indices = neighbour_index.kneighbors(rows[block], return_distance=False)
        offsets = anchors[neighbour_indices] - rows[block, None]
        gram = offsets @ offsets.mT
        # The ridge vanishes at an anchor, which therefore keeps its own coordinates.
        ridge = 1e-3 * gram[:, 0, 0] + 1e-12 * gram[:, -1, -1] + 1e-30
        gram += ridge[:, None, None] * np.eye(neighbours)
        barycentric_weights = np.linalg.solve(gram, np.ones((neighbours, 1)))
        blocks.append(
            (
                barycentric_weights
                / barycentric_weights.sum(axis=1, keepdims=True)
                * coordinates[neighbour_indices]
            ).sum(axis=1)
        )
    return np.vstack(blocks)
