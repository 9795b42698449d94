"""Projections built from the angles between the two domains' principal subspaces."""

from dataclasses import dataclass

import numpy as np

from crossemo.core.types import Array
from crossemo.methods.domains import Domains
from crossemo.methods.parameter_validation import check_bounded_integer, check_integer
from crossemo.methods.subspace.algebra import compute_principal_axes
from crossemo.methods.subspace.base import Projection
from crossemo.methods.subspace.kernels import EmbeddingMap


@dataclass(kw_only=True, eq=False, repr=False)
class SubspaceAlignment(Projection):
    """Aligns the source's principal axes to the target's (Fernando et al. 2013). Method `sa`."""

    def _project(self, domains: Domains) -> tuple[Array, EmbeddingMap]:
        dimension_limit = domains.source.shape[1] - 1, "one less than the features"
        source_basis, target_basis = _compute_bases(domains, self.dimensions, 30, *dimension_limit)
        # Both domains are centred; the source is then moved to where the map puts the target.
        source = domains.source @ (source_basis @ (source_basis.T @ target_basis))
        return source - source.mean(axis=0) + domains.target.mean(axis=0) @ target_basis, {
            "axes": target_basis
        }


@dataclass(kw_only=True, eq=False, repr=False)
class GeodesicFlow(Projection):
    """Averages all subspaces between source and target (Gong et al. 2012). Method `gfk`.

    `dimensions` is that of the subspaces. The embedding has twice as many.
    """

    def _project(self, domains: Domains) -> tuple[Array, EmbeddingMap]:
        axes = compute_domain_flow_axes(domains, self.dimensions)
        return domains.source @ axes, {"axes": axes}


def compute_domain_flow_axes(domains: Domains, dimensions: int | None) -> Array:
    """Compute the geodesic flow between the two domains' principal subspaces.

    Args:
        domains: The standardised rows.
        dimensions: The subspaces' dimension. None means at most 20.

    Returns:
        Axes of shape (features, 2 * dimensions).

    Raises:
        CrossemoError: If `dimensions` exceeds half of the features or a domain's rank.
    """
    dimension_limit = domains.source.shape[1] // 2, "half of the features"
    return compute_flow_axes(*_compute_bases(domains, dimensions, 20, *dimension_limit))


def compute_flow_axes(source_basis: Array, target_basis: Array) -> Array:
    """Compute A such that A A' is the mean projector along the geodesic between two bases.

    Args:
        source_basis: Orthonormal columns, shape (features, dimensions).
        target_basis: Likewise.

    Returns:
        A, shape (features, 2 * dimensions).
    """
    left, cosines, right = np.linalg.svd(source_basis.T @ target_basis)
    P = source_basis @ left
    residual = target_basis @ right.T - P * cosines
    sines = np.linalg.norm(residual, axis=0)
    Q = residual / np.where(sines > 1e-9, sines, np.inf)
    angles = np.arctan2(sines, cosines) / np.pi
    # The integrals of cos^2, cos sin and sin^2, and then the square root of that 2 x 2 matrix.
    a, b = (1 + np.sinc(2 * angles)) / 2, sines * np.sinc(angles) / 2
    d = 1 - a
    root = np.sqrt(np.maximum(a * d - b * b, 0))
    axes: Array = np.hstack([P * (a + root) + Q * b, P * b + Q * (d + root)])
    return axes / np.tile(np.sqrt(1 + 2 * root), 2)


def _compute_bases(
    domains: Domains,
    dimensions: int | None,
    default_dimensions: int,
    max_dimensions: int,
    limit_reason: str,
) -> tuple[Array, Array]:
    requested_dimensions = (
        default_dimensions if dimensions is None else check_integer("dimensions", dimensions)
    )
    source_basis, target_basis = (
        compute_principal_axes(rows, requested_dimensions)[1]
        for rows in (domains.source, domains.target)
    )
    limit = min(
        (max_dimensions, limit_reason),
        (source_basis.shape[1], "the source's rank"),
        (target_basis.shape[1], "the target's rank"),
    )
    count = check_bounded_integer("dimensions", dimensions, default_dimensions, *limit)
    return source_basis[:, :count].copy(), target_basis[:, :count].copy()
