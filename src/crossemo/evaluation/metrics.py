"""Scores of predictions against true classes.

Classes are indices into a list of labels. A mean over classes takes those that truly occur.
"""

import numpy as np

from crossemo.core.types import Array

_CALIBRATION_BIN_COUNT = 10


def compute_confusion_matrix(y_true: Array, y_pred: Array, class_count: int) -> Array:
    """Return counts with a row for each true class and a column for each predicted one.

    Args:
        y_true: True class indices, shape (segment_count,).
        y_pred: Predicted class indices, shape (segment_count,).
        class_count: The number of classes.

    Returns:
        Shape (class_count, class_count).
    """
    return np.bincount(y_true * class_count + y_pred, minlength=class_count**2).reshape(
        class_count, class_count
    )


def compute_class_metrics(matrix: Array) -> dict[str, Array]:
    """Return recall, precision and F1 from (..., classes, classes). Absent classes get NaN.

    Args:
        matrix: Confusion counts, shape (..., class_count, class_count), true classes in rows.

    Returns:
        Fractions by metric name, each of shape (..., class_count).
    """
    true_positives = np.diagonal(matrix, axis1=-2, axis2=-1)
    true_counts, predicted_counts = matrix.sum(axis=-1), matrix.sum(axis=-2)
    absent_offset = np.where(true_counts > 0, 0, np.nan)
    return {
        "recall": true_positives / np.maximum(true_counts, 1) + absent_offset,
        "precision": true_positives / np.maximum(predicted_counts, 1) + absent_offset,
        "f1": 2 * true_positives / np.maximum(true_counts + predicted_counts, 1) + absent_offset,
    }


def compute_summary_metrics(matrix: Array) -> dict[str, Array]:
    """Return the overall scores of (..., classes, classes).

    Args:
        matrix: Confusion counts, shape (..., class_count, class_count), true classes in rows.

    Returns:
        Fractions by metric name, each of shape (...).
    """
    means = {
        name: np.nanmean(values, axis=-1) for name, values in compute_class_metrics(matrix).items()
    }
    return {
        "uar": means["recall"],
        "accuracy": np.trace(matrix, axis1=-2, axis2=-1) / matrix.sum(axis=(-2, -1)),
        "macro_f1": means["f1"],
        "macro_precision": means["precision"],
        "macro_recall": means["recall"],
    }


def compute_calibration_error(is_correct: Array, confidence: Array) -> float:
    """Return the mean gap between confidence and accuracy, over ten bins of equal width.

    Args:
        is_correct: Whether each predicted label is the true one, shape (segment_count,).
        confidence: The probability of each predicted label, shape (segment_count,).
    """
    bins = np.minimum((confidence * _CALIBRATION_BIN_COUNT).astype(int), _CALIBRATION_BIN_COUNT - 1)
    return float(np.abs(np.bincount(bins, confidence - is_correct)).sum() / len(confidence))


def compute_group_confusions(
    y_true: Array, y_pred: Array, class_count: int, groups: Array
) -> Array:
    """Return a confusion matrix for each of the groups, which are numbered from 0.

    Args:
        y_true: True class indices, shape (segment_count,).
        y_pred: Predicted class indices, shape (segment_count,).
        class_count: The number of classes.
        groups: Each segment's group index, shape (segment_count,).

    Returns:
        Shape (group_count, class_count, class_count).
    """
    cells = (groups * class_count + y_true) * class_count + y_pred
    counts = np.bincount(cells, minlength=(groups.max() + 1) * class_count**2)
    return counts.reshape(-1, class_count, class_count)
