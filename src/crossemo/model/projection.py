"""The plane in which a source's classes lie furthest apart, for drawing."""

from dataclasses import dataclass

import numpy as np

from crossemo.core.types import Array

_MAX_ROW_COUNT = 3000


@dataclass(frozen=True, eq=False)
class DisplayProjection:
    """A linear map from vectors to two coordinates, and each source class's position there.

    Attributes:
        origin: Shape (feature_count,).
        axes: Shape (feature_count, 2).
        classes: The class names, with shape (class_count,).
        centres: The class means, with shape (class_count, 2).
        covariances: The class covariances, with shape (class_count, 2, 2).
    """

    origin: Array
    axes: Array
    classes: Array
    centres: Array
    covariances: Array

    @classmethod
    def fit(cls, X: Array, y: Array) -> DisplayProjection:
        """Return the two leading directions of a ridge regression from `X` to the classes.

        Args:
            X: Shape (row_count, feature_count).
            y: Each row's class, of at least two.
        """
        # Imported here, since `predict` loads this module and must not wait for scikit-learn.
        from sklearn.utils.extmath import randomized_svd

        classes, class_indices = np.unique(y, return_inverse=True)
        rows = np.unique(np.linspace(0, len(X) - 1, _MAX_ROW_COUNT).astype(int))
        origin, scale = X[rows].mean(axis=0), X[rows].std(axis=0)
        scale[scale == 0] = np.inf
        Z = (X[rows] - origin) / scale
        Y = np.eye(len(classes), dtype=Z.dtype)[class_indices[rows]]
        if len(classes) == 2:
            # Two classes give one direction. The other is the first principal component.
            component = Z @ randomized_svd(Z, 1, random_state=0)[2][0]
            Y = np.column_stack([Y, 0.1 * component / (component.std() or 1)])
        weights = _solve_ridge(Z, Y - Y.mean(axis=0), max(Z.shape))
        _, singular_values, directions = np.linalg.svd(Z @ weights, full_matrices=False)
        axes = weights @ directions[:2].T * np.sqrt(len(Z)) / np.maximum(singular_values[:2], 1e-6)
        axes = (axes / scale[:, None]).astype(np.float32)
        points = X @ axes - origin @ axes
        class_points = [points[class_indices == index] for index in range(len(classes))]
        centres = np.array([each.mean(axis=0) for each in class_points])
        covariances = np.array([np.cov(each.T, ddof=0) for each in class_points])
        return cls(origin, axes, classes, centres, covariances)

    def project(self, X: Array) -> Array:
        """Return the coordinates of `X` (row_count, feature_count), with shape (row_count, 2)."""
        return np.asarray((X - self.origin) @ self.axes)


def _solve_ridge(Z: Array, Y: Array, alpha: float) -> Array:
    """Return the ridge weights from `Z` to `Y`, with shape (feature_count, output_count)."""
    # Importing `sklearn.linear_model` would add 5% to a `run` on cached vectors.
    regulariser = alpha * np.eye(min(Z.shape), dtype=Z.dtype)
    if len(Z) < Z.shape[1]:
        return np.asarray(Z.T @ np.linalg.solve(Z @ Z.T + regulariser, Y))
    return np.linalg.solve(Z.T @ Z + regulariser, Z.T @ Y)
