"""Projections that align nothing: PCA, LDA and kernel spectral regression."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse
from sklearn.covariance import ledoit_wolf

from crossemo.core.types import Array
from crossemo.methods.domains import Domains
from crossemo.methods.parameter_validation import (
    check_bounded_integer,
    check_choice,
    check_positive,
)
from crossemo.methods.subspace.algebra import (
    compute_principal_axes,
    decompose_by_class,
    normalise_signs,
    reduce_to_row_space,
)
from crossemo.methods.subspace.base import Projection
from crossemo.methods.subspace.kernels import EmbeddingMap, KernelMatrix

_EXPLAINED_VARIANCE_RATIO = 0.98


@dataclass(kw_only=True, eq=False, repr=False)
class Pca(Projection):
    """Principal components of "both" domains or of the "source". Method `pca`.

    By default there are as many as keep 98% of the variance.
    """

    of: str = "both"

    def _project(self, domains: Domains) -> tuple[Array, EmbeddingMap]:
        is_pooled = check_choice("value for of", self.of, ("both", "source")) == "both"
        variances, axes = compute_principal_axes(domains.stacked if is_pooled else domains.source)
        default_dimensions = (
            int((np.cumsum(variances) < _EXPLAINED_VARIANCE_RATIO * variances.sum()).sum()) + 1
        )
        dimension_count = check_bounded_integer(
            "dimensions", self.dimensions, default_dimensions, len(variances), "the rows' rank"
        )
        axes = axes[:, :dimension_count].copy()
        return domains.source @ axes, {"axes": axes}


@dataclass(kw_only=True, eq=False, repr=False)
class _SupervisedProjection(Projection):
    """A projection that is learned from the source alone."""

    @property
    def uses_target(self) -> bool:  # type: ignore[override]
        """Whether the target is standardised by its own moments."""
        return self.scaling == "corpus"

    def _resolve_dimensions(self, domains: Domains, rank: int) -> int:
        max_dimensions = min(domains.class_count - 1, rank)
        limit_reason = "one less than the classes" if max_dimensions < rank else "the rows' rank"
        return check_bounded_integer(
            "dimensions", self.dimensions, max_dimensions, max_dimensions, limit_reason
        )


@dataclass(kw_only=True, eq=False, repr=False)
class Lda(_SupervisedProjection):
    """Fisher's discriminants, with Ledoit and Wolf's shrinkage within classes. Method `lda`."""

    def _project(self, domains: Domains) -> tuple[Array, EmbeddingMap]:
        rows, to_feature_space = reduce_to_row_space(domains.source)
        dimension_count = self._resolve_dimensions(domains, rows.shape[1])
        residuals, between_scatter = decompose_by_class(rows, domains.labels)
        within_scatter = ledoit_wolf(residuals, assume_centered=True)[0]
        within_scatter[np.diag_indices_from(within_scatter)] += 1e-8
        index_range = len(within_scatter) - dimension_count, len(within_scatter) - 1
        axes = normalise_signs(
            to_feature_space(
                linalg.eigh(between_scatter, within_scatter, subset_by_index=index_range)[1][
                    :, ::-1
                ]
            )
        )
        return domains.source @ axes, {"axes": axes}


@dataclass(kw_only=True, eq=False, repr=False)
class Ksr(_SupervisedProjection):
    """Kernel spectral regression (Cai, He & Han 2011) with an RBF kernel. Method `ksr`.

    It regresses orthonormal class contrasts on the source's kernel, so it solves no eigenproblem.
    """

    ridge: float = 0.01
    gamma: float | None = None
    landmarks: int | None = None

    def _project(self, domains: Domains) -> tuple[Array, EmbeddingMap]:
        row_count, ridge = len(domains.source), check_positive("ridge", self.ridge)
        indicators = np.eye(domains.class_count)[
            domains.labels, : self._resolve_dimensions(domains, row_count)
        ]
        responses = np.linalg.qr(np.column_stack([np.ones(row_count), indicators]))[0][:, 1:]
        kernel_matrix = KernelMatrix(domains.source, "rbf", self.gamma, self.landmarks)
        A = kernel_matrix.make_solver(sparse.eye_array(row_count, format="csr"), ridge)(responses)
        A /= np.sqrt((A * responses).sum(axis=0))
        return kernel_matrix @ A, kernel_matrix.build_map(A)
