"""Estimation of the subspace that separates the classes in the target."""

from dataclasses import dataclass

import numpy as np

from crossemo.core.types import Array
from crossemo.methods.arrays import list_row_blocks
from crossemo.methods.gaussian import compute_whitening_matrix
from crossemo.methods.mixture.speakers import SpeakerGroups

#: The weight of the source's covariance, in target rows.
COVARIANCE_PRIOR_ROWS = 600.0
#: The weight of each of the source's class means, in target rows.
MEAN_PRIOR_ROWS = 100.0
#: The fraction of the source's class separation that a target is expected to retain.
RETAINED_SEPARATION = 0.8
#: The upper bound on the target's effective sample size in the regression.
MAX_EFFECTIVE_TARGET_ROWS = 3000.0


@dataclass(frozen=True)
class Subspace:
    """Low-dimensional coordinates, approximately `whitened rows @ weights + shift`.

    Attributes:
        x: Shape (rows, rank). If `weights` were fitted to the target, these are leave-one-out.
        weights: Shape (dimensions, rank).
        shift: Shape (rank,).
    """

    x: Array
    weights: Array
    shift: Array


class DiscriminantRegression:
    """Ridge regression from whitened rows to class probabilities.

    The source's class means join the target's rows as further examples, and corpus and speaker
    offsets are integrated out. The design does not depend on the probabilities, so it is factorised
    once, and each fit with its exact leave-one-out outputs costs two thin products.

    Args:
        Z: Whitened float32 rows, shape (rows, dimensions). It is overwritten.
        centres: The source's whitened class means, shape (classes, dimensions), summing to zero.
        speakers: The rows' groups.
    """

    def __init__(self, Z: Array, centres: Array, speakers: SpeakerGroups) -> None:
        self.speakers = speakers
        prior_scale = 1 + len(Z) / MAX_EFFECTIVE_TARGET_ROWS
        self.mean = Z.mean(axis=0, dtype=np.float64)
        Z -= self.mean.astype(np.float32)
        # With both offsets, the rows' precision is centring by speaker less a rank-one term.
        unexplained = 1 - (speakers.shrinkage * speakers.sizes)[speakers.index]
        self.corpus_factor = unexplained / np.sqrt(1 + unexplained.sum())
        sums = speakers.sum_rows(Z) + np.outer(speakers.sizes, self.mean)
        offsets: Array = sums * speakers.shrinkage[:, None]
        corpus_component = (
            (1 - speakers.shrinkage * speakers.sizes) @ sums / np.sqrt(1 + unexplained.sum())
        )

        scatter = len(Z) * np.outer(self.mean, self.mean) - np.outer(
            corpus_component, corpus_component
        )
        scatter += (
            prior_scale * MEAN_PRIOR_ROWS * RETAINED_SEPARATION**2 * centres.T @ centres
            - sums.T @ offsets
        )
        for block in list_row_blocks(len(Z)):
            scatter += Z[block].T @ Z[block]
        self.basis = compute_whitening_matrix(scatter, prior_scale * COVARIANCE_PRIOR_ROWS)

        self.centres = centres.astype(np.float32) @ self.basis
        self.prior_term = prior_scale * MEAN_PRIOR_ROWS * RETAINED_SEPARATION * self.centres.T
        self.origin = self.mean.astype(np.float32) @ self.basis
        offsets = offsets.astype(np.float32) @ self.basis - self.origin
        corpus_component = corpus_component.astype(np.float32) @ self.basis
        self.leverage = np.empty(len(Z))
        for block in list_row_blocks(len(Z)):
            Z[block] = Z[block] @ self.basis
            index, corpus_factor = speakers.index[block], self.corpus_factor[block]
            residuals = (
                Z[block]
                - offsets[index]
                - np.outer(corpus_factor.astype(np.float32), corpus_component)
            )
            residual_variance = (
                1
                - speakers.shrinkage[index]
                - corpus_factor**2
                - np.einsum("ij,ij->i", residuals, residuals)
            )
            self.leverage[block] = np.einsum("ij,ij->i", Z[block], residuals) / np.maximum(
                residual_variance, 1e-6
            )
        self.rows = Z

    def _apply_precision(self, values: Array) -> Array:
        """Multiply by the rows' precision, which takes out corpus and speaker offsets."""
        return self.speakers.subtract_offsets(values) - np.outer(
            self.corpus_factor, self.corpus_factor @ values
        )

    def regress(self, probabilities: Array) -> tuple[Array, Array]:
        """Fit the regression.

        Args:
            probabilities: The regression targets, shape (rows, classes).

        Returns:
            The weights in the factorised space, shape (dimensions, classes), and the centred rows'
            leave-one-out outputs, shape (rows, classes).
        """
        soft_targets = self._apply_precision(probabilities - probabilities.mean(axis=0))
        weights = (soft_targets.T.astype(np.float32) @ self.rows).T + self.prior_term
        weights += np.outer(self.origin, soft_targets.sum(axis=0))
        outputs = self.rows @ weights
        error = soft_targets - self._apply_precision(
            outputs + (self.origin @ weights).astype(np.float64)
        )
        return weights, outputs - self.leverage[:, None] * error

    def compute_subspace(
        self, probabilities: Array, source: Subspace, means: Array, new_class_mask: Array
    ) -> Subspace:
        """Compute the subspace that best separates the classes, on the scale of `source`.

        Args:
            probabilities: The rows' class probabilities, shape (rows, classes).
            source: The subspace of the source's class means.
            means: The class means in `source`, shape (classes, rank).
            new_class_mask: The classes that the source lacks, shape (classes,).

        Returns:
            A subspace with the rank of `source`, plus one coordinate for each new class.
        """
        weights, outputs = self.regress(probabilities)
        rank = source.x.shape[1]
        images = (self.centres @ weights).astype(np.float64)
        back_projection = np.zeros((len(new_class_mask), rank + new_class_mask.sum()))
        back_projection[~new_class_mask, :rank] = (
            np.linalg.pinv(images[np.ix_(~new_class_mask, ~new_class_mask)], rcond=1e-5)
            @ means[~new_class_mask]
        )
        output_mean = outputs.mean(axis=0)
        outputs -= output_mean
        output_energy = ((outputs @ back_projection) ** 2).sum()
        if output_energy > 1e-9:
            back_projection *= np.sqrt(source.x.var(axis=0).sum() * len(outputs) / output_energy)
        for column, label in enumerate(np.flatnonzero(new_class_mask), rank):
            explained = np.linalg.lstsq(outputs @ back_projection, outputs[:, label], rcond=1e-6)[0]
            extra = np.eye(len(new_class_mask))[label] - back_projection @ explained
            back_projection[:, column] = 1.5 * extra / ((outputs @ extra).std() + 1e-6)
        # The offset is estimated in the source's subspace, where its prior holds.
        position = np.r_[source.x.mean(axis=0), np.zeros(new_class_mask.sum())]
        whitened_weights = (self.basis @ weights) @ back_projection
        return Subspace(
            outputs @ back_projection + position,
            whitened_weights,
            position - self.mean @ whitened_weights - output_mean @ back_projection,
        )
