"""Kernel matrices, whole or as a low-rank factor, and the maps that embed new rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.spatial.distance import pdist
from sklearn.metrics.pairwise import rbf_kernel

from crossemo.core.types import Array
from crossemo.methods.arrays import list_row_blocks
from crossemo.methods.parameter_validation import check_integer, check_positive
from crossemo.methods.subspace.algebra import sample_even_indices

#: `axes`, which multiply a row; or with `anchors` and `gamma`, its RBF kernel with those rows.
type EmbeddingMap = dict[str, Any]
#: Above this many rows, an RBF kernel is approximated from landmarks.
MAX_EXACT_KERNEL_ROWS, DEFAULT_LANDMARK_COUNT = 6000, 1500


def apply_map(embedding_map: EmbeddingMap, rows: Array) -> Array:
    """Embed rows with a fitted map.

    Args:
        embedding_map: The map.
        rows: Shape (rows, features).

    Returns:
        Shape (rows, dimensions).
    """
    if "anchors" not in embedding_map:
        return rows @ embedding_map["axes"]
    blocks = [
        rbf_kernel(rows[block], embedding_map["anchors"], gamma=embedding_map["gamma"])
        @ embedding_map["axes"]
        for block in list_row_blocks(len(rows))
    ]
    return np.vstack(blocks)


def compute_median_gamma(rows: Array) -> float:
    """Compute the RBF kernel's `gamma` by the median heuristic, from at most 500 rows.

    Args:
        rows: Shape (rows, features).

    Returns:
        1 over the median non-zero squared distance, or 1 if all rows are equal.
    """
    squared_distances = pdist(rows[sample_even_indices(len(rows), 500)], "sqeuclidean")
    return (
        1 / float(np.median(squared_distances[squared_distances > 0]))
        if squared_distances.any()
        else 1.0
    )


def count_anchors(row_count: int, landmarks: int | None) -> int:
    """Count the rows that an RBF kernel is evaluated against.

    Args:
        row_count: The number of training rows.
        landmarks: The method's setting. None selects by `MAX_EXACT_KERNEL_ROWS`.

    Returns:
        A count of at most `row_count`.

    Raises:
        CrossemoError: If `landmarks` is not a positive integer.
    """
    if landmarks is None:
        return row_count if row_count <= MAX_EXACT_KERNEL_ROWS else DEFAULT_LANDMARK_COUNT
    return min(row_count, check_integer("landmarks", landmarks))


class KernelMatrix:
    """The kernel matrix K of some rows: `matrix` itself, or a `factor` F with K = F F'.

    A linear kernel's factor is exact. An RBF kernel is exact too, unless there are more rows than
    `landmarks`; the factor is then Nystroem's. `gamma` defaults to `compute_median_gamma`.

    Args:
        rows: Shape (rows, features).
        kernel: "linear" or "rbf".
        gamma: The RBF kernel's inverse squared width.
        landmarks: See `count_anchors`.

    Raises:
        CrossemoError: If `gamma` or `landmarks` is not positive.
    """

    def __init__(
        self, rows: Array, kernel: str, gamma: float | None = None, landmarks: int | None = None
    ) -> None:
        self.size = len(rows)
        self.matrix: Array | None = None
        self.factor = rows
        self._kernel_parameters: EmbeddingMap = {}
        if kernel == "linear":
            return
        gamma = compute_median_gamma(rows) if gamma is None else check_positive("gamma", gamma)
        anchors = rows[sample_even_indices(len(rows), count_anchors(len(rows), landmarks))]
        anchor_kernel = rbf_kernel(anchors, gamma=gamma)
        self._kernel_parameters = {"anchors": anchors, "gamma": gamma}
        if len(anchors) == len(rows):
            self.matrix = anchor_kernel
            return
        values, vectors = linalg.eigh(anchor_kernel, driver="evd")
        keep_mask = values > 1e-10 * values[-1]
        self._inverse_root = vectors[:, keep_mask] / np.sqrt(values[keep_mask])
        self.factor = apply_map(self._kernel_parameters | {"axes": self._inverse_root}, rows)

    def __matmul__(self, A: Array) -> Array:
        if self.matrix is None:
            return self.factor @ (self.factor.T @ A)
        if A.ndim == 1:
            # Lanczos iteration is memory-bound, and `dsymv` reads only one triangle.
            return linalg.blas.dsymv(1.0, self.matrix.T, A)
        return self.matrix @ A

    def make_solver(self, left: sparse.sparray, ridge: float) -> Callable[[Array], Array]:
        """Factorise `left` K + `ridge` I once.

        Args:
            left: Shape (rows, rows).
            ridge: A positive regularisation weight.

        Returns:
            A function that solves the system for a right-hand side of shape (rows, k).
        """
        system = self.factor.T @ (left @ self.factor) if self.matrix is None else left @ self.matrix
        system[np.diag_indices_from(system)] += ridge
        factors = linalg.lu_factor(system, overwrite_a=True, check_finite=False)
        if self.matrix is not None:
            return lambda B: linalg.lu_solve(factors, B, check_finite=False)
        F = self.factor
        return lambda B: (B - left @ (F @ linalg.lu_solve(factors, F.T @ B))) / ridge

    def build_map(self, A: Array) -> EmbeddingMap:
        """Build the map that embeds the training rows as K A, and new rows likewise.

        Args:
            A: Dual coefficients, shape (rows, dimensions).

        Returns:
            The argument for `apply_map`.
        """
        if self.matrix is not None:
            return self._kernel_parameters | {"axes": A}
        axes = self.factor.T @ A
        return self._kernel_parameters | {
            "axes": self._inverse_root @ axes if self._kernel_parameters else axes
        }
