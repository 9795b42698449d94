"""The maximum mean discrepancy (MMD) as a thin factor, and the eigenproblem that lowers it.

An MMD matrix is E E' for an E with a column for each pair of means that it compares. Neither it
nor the centring matrix is ever formed.
"""

import numpy as np

from crossemo.core.types import Array
from crossemo.methods.parameter_validation import check_bounded_integer, check_integer
from crossemo.methods.subspace.algebra import compute_top_eigenpairs, normalise_signs
from crossemo.methods.subspace.kernels import EmbeddingMap, KernelMatrix


def build_mmd_factor(labels: Array, target_count: int, pseudo_labels: Array | None = None) -> Array:
    """Build the factor E of the MMD matrix E E'.

    Args:
        labels: The source's class indices, shape (source rows,).
        target_count: The number of target rows.
        pseudo_labels: The target's predicted class indices, shape (target_count,), if any.

    Returns:
        Shape (source rows + target_count, terms): a column for the marginal means, then one for
        each class in `pseudo_labels`.
    """
    groups = [(np.ones(len(labels)), np.ones(target_count))]
    if pseudo_labels is not None:
        groups += [(labels == label, pseudo_labels == label) for label in np.unique(pseudo_labels)]
    return np.column_stack(
        [
            np.r_[source_mask / source_mask.sum(), target_mask / -target_mask.sum()]
            for source_mask, target_mask in groups
        ]
    )


def weight_mmd_factor(E: Array, marginal_weight: float, conditional_weight: float) -> Array:
    """Weight the MMD terms, and scale E E' to a Frobenius norm of 1.

    Args:
        E: The result of `build_mmd_factor`.
        marginal_weight: The weight of the first column's term.
        conditional_weight: The weight of each other column's term.

    Returns:
        A new factor of the same shape.
    """
    if E.shape[1] > 1:
        E = E * np.sqrt([marginal_weight] + [conditional_weight] * (E.shape[1] - 1))
    normalised: Array = E / np.sqrt(np.linalg.norm(E.T @ E))
    return normalised


class MmdEigenproblem:
    """Minimises tr A'(F'E E'F + diag(penalties))A, given that F A has a scatter of I.

    F is the rows themselves, or their kernel matrix. After whitening the left side, which is a
    diagonal plus a few columns, the answer is the top of a symmetric spectrum.

    Args:
        features: F, shape (rows, size).
        dimensions: The method's setting.
        default_dimensions: The maximum number of dimensions if that is None.
    """

    def __init__(
        self, features: Array | KernelMatrix, dimensions: int | None, default_dimensions: int
    ) -> None:
        self.features, self.dimensions, self.default_dimensions = (
            features,
            dimensions,
            default_dimensions,
        )
        if isinstance(features, KernelMatrix):
            self.size = features.size
        else:
            self.size = features.shape[1]
            centred = features - features.mean(axis=0)
            # Cache the scatter matrix only if it is no larger than the data.
            self._scatter = centred.T @ centred if self.size <= len(centred) else None

    def solve(self, E: Array, penalties: Array | float) -> Array:
        """Solve the eigenproblem.

        Args:
            E: The MMD factor, shape (rows, terms).
            penalties: A positive scalar, or shape (size,).

        Returns:
            A, shape (size, dimensions), with columns in order of increasing cost.

        Raises:
            CrossemoError: If `dimensions` exceeds the rank of the centred rows.
        """
        inverse_root = np.broadcast_to(penalties, self.size) ** -0.5
        U, singular_values, _ = np.linalg.svd(
            inverse_root[:, None] * self._multiply_transposed(E), full_matrices=False
        )
        correction = U * ((1 + singular_values**2) ** -0.5 - 1)

        def scale_rows(V: Array) -> Array:
            return (inverse_root * V.T).T

        def whiten(V: Array) -> Array:
            return V + correction @ (U.T @ V)

        def multiply(V: Array) -> Array:
            return whiten(scale_rows(self._multiply_scatter(scale_rows(whiten(V)))))

        requested_dimensions = (
            self.default_dimensions
            if self.dimensions is None
            else check_integer("dimensions", self.dimensions)
        )
        values, vectors = compute_top_eigenpairs(multiply, self.size, requested_dimensions)
        check_bounded_integer(
            "dimensions",
            self.dimensions,
            requested_dimensions,
            len(values),
            "the rank of the centred rows",
        )
        return normalise_signs(scale_rows(whiten(vectors)) / np.sqrt(values))

    def build_map(self, A: Array) -> EmbeddingMap:
        """Build the map that embeds new rows as `features @ A` embeds the training rows.

        Args:
            A: The result of `solve`.

        Returns:
            The argument for `apply_map`.
        """
        return (
            self.features.build_map(A) if isinstance(self.features, KernelMatrix) else {"axes": A}
        )

    def _multiply_transposed(self, V: Array) -> Array:
        return self.features @ V if isinstance(self.features, KernelMatrix) else self.features.T @ V

    def _multiply_scatter(self, V: Array) -> Array:
        if not isinstance(self.features, KernelMatrix) and self._scatter is not None:
            return self._scatter @ V
        Z = self.features @ V
        return self._multiply_transposed(Z - Z.mean(axis=0))
