"""Validation, encoding and reduction of the arrays that a method is given."""

import numpy as np
from numpy.typing import ArrayLike

from crossemo.core.errors import CrossemoError
from crossemo.core.types import Array

#: Standardised values are clipped to this, so that one outlying column cannot decide a row.
MAX_Z_SCORE = 10.0
#: Rows handled at a time, which bounds temporary memory.
BLOCK_ROWS = 2048


def validate_matrix(X: ArrayLike) -> Array:
    """Convert `X` to a finite floating-point matrix.

    Args:
        X: Shape (rows, features).

    Returns:
        A float32 or float64 array, which is `X` itself if it is already one.

    Raises:
        CrossemoError: If `X` is not numeric, not two-dimensional or not finite.
    """
    try:
        rows = np.asarray(X)
        rows = rows if rows.dtype in (np.float32, np.float64) else rows.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise CrossemoError(f"X must be numbers in rows of one length: {error}") from None
    if rows.ndim != 2 or not rows.shape[1]:
        raise CrossemoError(f"X must have shape (rows, features), got {rows.shape}.")
    if not all(np.isfinite(rows[block]).all() for block in list_row_blocks(len(rows))):
        invalid_indices = np.flatnonzero(~np.isfinite(rows).all(axis=1))
        raise CrossemoError(
            f"X has NaN or infinity in {len(invalid_indices)} of {len(rows)} rows, first at index "
            f"{invalid_indices[0]}. Drop or fill those rows."
        )
    return rows


def validate_labels(y: ArrayLike, row_count: int) -> Array:
    """Convert `y` to an array that can be stored without pickle.

    Args:
        y: Class labels, shape (rows,).
        row_count: The expected length.

    Returns:
        Shape (rows,).

    Raises:
        CrossemoError: If `y` has another shape.
    """
    labels = np.asarray(y)
    if labels.shape != (row_count,):
        raise CrossemoError(
            f"y must have one label for each of {row_count} rows, got shape {labels.shape}."
        )
    return np.array(labels.tolist()) if labels.dtype.kind in "OT" else labels


def encode_labels(y: ArrayLike, row_count: int) -> tuple[Array, Array]:
    """Encode the source's labels as class indices.

    Args:
        y: Class labels, shape (rows,).
        row_count: The expected length.

    Returns:
        The sorted classes, shape (classes,), and each row's index into them, shape (rows,).

    Raises:
        CrossemoError: If `y` has another shape, or fewer than 2 classes.
    """
    classes, labels = np.unique(validate_labels(y, row_count), return_inverse=True)
    if len(classes) < 2:
        raise CrossemoError(
            f"The source needs at least 2 classes, got {len(classes)}: {classes.tolist()}."
        )
    return classes, labels


def encode_ids(ids: Array) -> tuple[Array, Array]:
    """Encode string ids as indices.

    Args:
        ids: Shape (rows,), with the empty string where unknown.

    Returns:
        The sorted distinct known ids, and each row's index into them, shape (rows,). An unknown id
        gets the number of known ids.
    """
    names = np.unique(ids[ids != ""])
    return names, np.where(ids == "", len(names), np.searchsorted(names, ids))


def list_row_blocks(row_count: int) -> list[slice]:
    """Return consecutive slices of at most `BLOCK_ROWS` rows that cover `row_count` rows."""
    return [slice(start, start + BLOCK_ROWS) for start in range(0, row_count, BLOCK_ROWS)]


def sum_by_group(values: Array, group_index: Array, group_count: int) -> Array:
    """Sum rows by group.

    Args:
        values: Shape (rows,) or (rows, columns).
        group_index: Each row's group, shape (rows,).
        group_count: The number of groups, including empty ones.

    Returns:
        Shape (groups,) or (groups, columns), in the dtype of `values`.
    """
    from scipy import sparse  # Deferred, so that `discriminant` imports without SciPy.

    row_count = len(group_index)
    membership = sparse.csc_array(
        (np.ones(row_count, values.dtype), group_index, np.arange(row_count + 1)),
        shape=(group_count, row_count),
    )
    return membership @ values


def compute_column_moments(rows: Array, fallback: Array) -> tuple[Array, Array]:
    """Compute each column's mean and standard deviation.

    Args:
        rows: Shape (rows, features).
        fallback: The deviation to return for each constant column, shape (features,).

    Returns:
        The means and the deviations, each of shape (features,).
    """
    mean = rows.mean(axis=0, dtype=np.float64)
    centred = rows - mean
    scale = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(rows))
    return mean, np.where(is_varying(mean, scale), scale, fallback)


def is_varying(mean: Array, deviation: Array) -> Array:
    """Test which columns vary by more than the rounding error of single precision.

    Args:
        mean: The column means, shape (features,).
        deviation: Their standard deviations, shape (features,).

    Returns:
        A mask of shape (features,).
    """
    return deviation > 1e-7 * np.abs(mean) + 1e-30
