"""Reweighting of classes with low recall, which never reads the rows that will be scored."""

from typing import Any

import numpy as np

from crossemo.core.types import Array
from crossemo.methods import classifiers
from crossemo.methods.cross_validation import iter_holdout_masks
from crossemo.methods.domains import Domains

_MAX_ROUND_COUNT = 10


def fit_with_class_reweighting(
    classifier: Any, domains: Domains, threshold: float
) -> tuple[classifiers.ClassifierState, Array]:
    """Double the weight of each class whose recall is under `threshold`, and refit.

    As in the paper, this ends when no class is under it, or as many as in the previous round.

    Args:
        classifier: A classifier's name or a scikit-learn estimator.
        domains: The embedded rows. Recall is measured on its labelled target rows, or else on
            held-out source speakers.
        threshold: A recall from 0 to 1.

    Returns:
        The classifier's state, and the class weights, shape (classes,).

    Raises:
        CrossemoError: If `classifier` takes no sample weights.
    """
    classifiers.require_sample_weights(classifier, "Retraining")
    Z, labels = domains.source, domains.labels

    def fit_rows(rows: Array | slice) -> classifiers.ClassifierState:
        weights = (domains.balanced_weights * class_weights[labels])[rows]
        return classifiers.fit_classifier(
            classifier, Z[rows], labels[rows], weights / weights.mean(), domains.speakers[rows]
        )

    class_weights, previous_weak_count = np.ones(domains.class_count), 0
    for _ in range(_MAX_ROUND_COUNT):
        if domains.labelled is None:
            masks = iter_holdout_masks(labels, Z, domains.speakers)
            validations = [
                (fit_rows(~holdout_mask), Z[holdout_mask], labels[holdout_mask])
                for holdout_mask in masks
            ]
        else:
            validations = [(fit_rows(slice(None)), domains.labelled.X, domains.labelled.y)]
        correct_counts, counts = np.zeros((2, domains.class_count))
        for state, rows, y_true in validations:
            np.add.at(counts, y_true, 1)
            np.add.at(
                correct_counts,
                y_true,
                classifiers.predict_probabilities(state, rows).argmax(axis=1) == y_true,
            )
        weak_class_mask = correct_counts < threshold * counts
        if weak_class_mask.sum() in (0, previous_weak_count):
            break
        class_weights[weak_class_mask] *= 2
        previous_weak_count = int(weak_class_mask.sum())
    return fit_rows(slice(None)), class_weights
