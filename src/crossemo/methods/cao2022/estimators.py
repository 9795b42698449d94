"""The method of Cao et al. 2022, and each of its halves alone."""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np
from scipy import linalg, sparse
from sklearn.metrics.pairwise import euclidean_distances

from crossemo.core.types import Array
from crossemo.methods import classifiers
from crossemo.methods.cao2022 import hessian
from crossemo.methods.cao2022.information import evaluate_objective, minimise_objective
from crossemo.methods.cao2022.retraining import fit_with_class_reweighting
from crossemo.methods.domains import Domains
from crossemo.methods.parameter_validation import (
    check_bounded_integer,
    check_choice,
    check_integer,
    check_positive,
    check_range,
)
from crossemo.methods.state import StoredKeys, check_keys
from crossemo.methods.subspace.algebra import (
    compute_principal_axes,
    normalise_signs,
    sample_even_indices,
)
from crossemo.methods.subspace.base import Projection
from crossemo.methods.subspace.kernels import EmbeddingMap

DEFAULT_DIMENSIONS = 169
BASES = "shared", "joint", "separate"
#: The most rows in a non-linear embedding. The others are interpolated, as new rows are.
MAX_ANCHOR_COUNT = 4000
_LOGIT_DEVIATION = 3.0


@dataclass(kw_only=True, eq=False, repr=False)
class _RetrainingProjection(Projection):
    """With `retrain`, classes whose recall is under `threshold` gain weight, and are refitted.

    Recall is measured on held-out source speakers. Labelled target rows take their place, and
    turn `retrain` on.
    """

    takes_labelled: ClassVar[bool] = True
    optional_stored_keys: ClassVar[StoredKeys] = {"class_weights_": "class_weights_"}

    retrain: bool = False
    threshold: float = 0.45

    def _fit_classifier(self, source: Array, domains: Domains) -> classifiers.ClassifierState:
        threshold, labelled = check_range("threshold", self.threshold, 0, 1), domains.labelled
        if not self.retrain and labelled is None:
            return super()._fit_classifier(source, domains)
        labelled = labelled and replace(labelled, X=self._embed(labelled.X))
        embedded = replace(domains, source=source, labelled=labelled)
        state, self.class_weights_ = fit_with_class_reweighting(
            self.classifier, embedded, threshold
        )
        return state


@dataclass(kw_only=True, eq=False, repr=False)
class Hessian(_RetrainingProjection):
    """Coordinates that curve least over each corpus's neighbourhoods. Method `hessian`.

    `neighbours` is the paper's K and counts the row itself. `exponent` is its mu. Coordinates are
    clipped at `outliers` robust deviations from their median, unless that is None. `basis` is

    - "shared": one linear map for both corpora;
    - "joint": one non-linear embedding of both;
    - "separate": one for each, as printed, which leaves their coordinates unrelated.

    The paper gives every coordinate the same variance, which magnifies noise. The shared map does
    so only with `whiten`, and otherwise has orthonormal axes that span the same subspace.
    """

    basis: str = "shared"
    whiten: bool = False
    neighbours: int = 6
    tangents: int | None = None
    exponent: float = 0.25
    outliers: float | None = 3.0

    def _project(self, domains: Domains) -> tuple[Array, EmbeddingMap]:
        check_range("exponent", self.exponent, -4, 4)
        tangents = hessian.resolve_tangent_dimension(self.neighbours, self.tangents)
        if check_choice("basis", self.basis, BASES) == "shared":
            source_map = target_map = self._fit_linear_map(domains, tangents)
        elif self.basis == "joint":
            source_map = target_map = self._fit_nonlinear_map(
                domains.stacked, len(domains.stacked), tangents
            )
        else:
            parts = domains.source, domains.target
            source_map, target_map = (
                self._fit_nonlinear_map(rows, min(map(len, parts)), tangents) for rows in parts
            )
        return self._apply_map(source_map, domains.source), target_map

    def _validate_map(self, embedding_map: EmbeddingMap) -> None:
        keys = ["axes"] if self.basis == "shared" else ["axes", "anchors"]
        check_keys("map_", embedding_map, keys if self.outliers is None else [*keys, "fences"])

    def _embed(self, rows: Array) -> Array:
        return self._apply_map(self.map_, rows)

    def _apply_map(self, embedding_map: EmbeddingMap, rows: Array) -> Array:
        if "anchors" in embedding_map:
            Y = hessian.interpolate_coordinates(
                rows, embedding_map["anchors"], embedding_map["axes"], self.neighbours
            )
        else:
            Y = rows @ embedding_map["axes"]
        return np.clip(Y, *embedding_map["fences"]) if "fences" in embedding_map else Y

    def _fit_linear_map(self, domains: Domains, tangents: int) -> EmbeddingMap:
        rows, parts = domains.stacked, (domains.source, domains.target)
        variances, axes = compute_principal_axes(rows)
        count = check_bounded_integer(
            "dimensions", self.dimensions, DEFAULT_DIMENSIONS, len(variances), "the rows' rank"
        )
        neighbour_indices = [hessian.find_neighbourhoods(part, self.neighbours) for part in parts]
        forms = map(
            partial(hessian.build_hessian_form, tangents=tangents),
            parts,
            neighbour_indices,
            strict=False,
        )
        # With nearly as many axes as rows, some would be flat by chance.
        retained_axis_count = max(count, len(rows) // 4)
        whitening = axes[:, :retained_axis_count] / np.sqrt(variances[:retained_axis_count])
        whitened = (rows - rows.mean(axis=0)) @ whitening
        curvature = whitened.T @ (sparse.block_diag(list(forms), "csr") @ whitened)
        flat_axes = normalise_signs(linalg.eigh(curvature, subset_by_index=(0, count - 1))[1])
        stacked_indices = np.vstack(
            [neighbour_indices[0], neighbour_indices[1] + len(neighbour_indices[0])]
        )
        axes = hessian.compute_scaling_matrix(whitened @ flat_axes, stacked_indices, self.exponent)
        axes = (
            whitening @ flat_axes if self.whiten else linalg.polar(whitening @ flat_axes)[0]
        ) @ axes
        return {"axes": axes} | self._fit_outlier_bounds(rows @ axes)

    def _fit_nonlinear_map(self, rows: Array, min_row_count: int, tangents: int) -> EmbeddingMap:
        upper_bound = (
            min(min_row_count, MAX_ANCHOR_COUNT) - 1,
            "one less than the rows that are embedded",
        )
        count = check_bounded_integer(
            "dimensions", self.dimensions, DEFAULT_DIMENSIONS, *upper_bound
        )
        anchors = rows[sample_even_indices(len(rows), MAX_ANCHOR_COUNT)]
        neighbour_indices = hessian.find_neighbourhoods(anchors, self.neighbours)
        U = hessian.compute_flattest_functions(
            hessian.build_hessian_form(anchors, neighbour_indices, tangents), count
        )
        Y = U @ hessian.compute_scaling_matrix(U, neighbour_indices, self.exponent)
        return {"anchors": anchors, "axes": Y} | self._fit_outlier_bounds(Y)

    def _fit_outlier_bounds(self, coordinates: Array) -> EmbeddingMap:
        if self.outliers is None:
            return {}
        return {
            "fences": hessian.compute_outlier_bounds(
                coordinates, check_positive("outliers", self.outliers)
            )
        }


@dataclass(kw_only=True, eq=False, repr=False)
class Entropy(_RetrainingProjection):
    """A linear map under which neighbours tell the class and not the corpus. Method `entropy`.

    `alignment` is the paper's lambda, the weight of the information about the corpus. A higher
    `temperature` spreads a row's neighbourhood over more rows. `costs_` holds the objective
    before the descent and after each of its `iterations_`, of which there are at most `rounds`.
    """

    stored_keys: ClassVar[StoredKeys] = {"costs_": "costs_", "iterations_": "iterations_"}

    alignment: float = 10.0
    temperature: float = 1.0
    rounds: int = 100

    def _project(self, domains: Domains) -> tuple[Array, EmbeddingMap]:
        initial_axes = compute_principal_axes(domains.target)[1]
        upper_bound = initial_axes.shape[1], "the target's rank"
        initial_axes = initial_axes[
            :,
            : check_bounded_integer(
                "dimensions", self.dimensions, DEFAULT_DIMENSIONS, *upper_bound
            ),
        ]
        axes = self._fit_information_map(domains.stacked, domains.labels, initial_axes)
        return domains.source @ axes, {"axes": axes}

    def _fit_information_map(self, rows: Array, labels: Array, initial_axes: Array) -> Array:
        weight, steps = (
            check_range("alignment", self.alignment, 0),
            check_integer("rounds", self.rounds, 0),
        )
        # The rows' scale is the softmax's temperature, so it is set from their distances.
        squared_distances = euclidean_distances(
            rows[sample_even_indices(len(rows), 500)] @ initial_axes, squared=True
        )
        np.fill_diagonal(squared_distances, np.nan)
        deviation = float(np.nanstd(squared_distances, axis=1).mean()) or 1.0
        scale = np.sqrt(
            _LOGIT_DEVIATION / deviation / check_positive("temperature", self.temperature)
        )
        scaled = (scale * (rows - rows.mean(axis=0))).astype(np.float32)
        cost = partial(evaluate_objective, rows=scaled, labels=labels, weight=weight)
        axes, costs = minimise_objective(cost, initial_axes, steps)
        self.costs_, self.iterations_ = np.array(costs), len(costs) - 1
        return axes


@dataclass(kw_only=True, eq=False, repr=False)
class HessianEntropy(Hessian, Entropy):
    """`Hessian`, and then `Entropy` in its coordinates. Method `hessian-entropy`."""

    stored_keys: ClassVar[StoredKeys] = {"common_": "information_map_"}

    def _project(self, domains: Domains) -> tuple[Array, EmbeddingMap]:
        source, embedding_map = Hessian._project(self, domains)
        rows = np.vstack([source, self._apply_map(embedding_map, domains.target)])
        # The paper starts from a square orthogonal matrix, which changes no distance.
        self.information_map_ = self._fit_information_map(
            rows, domains.labels, np.eye(rows.shape[1])
        )
        return source @ self.information_map_, embedding_map

    def _embed(self, rows: Array) -> Array:
        return super()._embed(rows) @ self.information_map_
