"""How well a model's training data covers a target, and how much the source can teach."""

from typing import Any

import numpy as np

from crossemo.core.progress import format_count, record_warning
from crossemo.core.types import Array
from crossemo.data.feature_table import FeatureTable
from crossemo.methods.discriminant import Discriminant
from crossemo.methods.mixture import Mixture
from crossemo.model.model import Model

#: A segment is unfamiliar if `compute_distances` gives it more than this.
UNFAMILIAR_DISTANCE = 1.4
#: A distant target is familiar after all if `mixture` finds its classes with this much weight.
CLEAR_CLASS_WEIGHT = 0.9
#: A source is too small with fewer segments of some class than this.
MIN_CLASS_SIZE = 20
#: A source is too hard if held-out speakers get under this share of the way from chance to 100%.
MIN_HOLDOUT_SKILL = 0.25
_MAX_MEASURED_ROW_COUNT = 2000


def assess_target(model: Model, target: FeatureTable) -> dict[str, Any]:
    """Return how an adapted model treats a target, and record a warning where that is unusual.

    Returns:
        `unfamiliar_share`: the share of the speech segments that are far from the source, or None
        if the model cannot tell. `is_unfamiliar`: whether that is over a half, and adaptation did
        not find the source's classes in it. `baseline_weight`: the weight of the hypothesis that
        the target is ordinary conversation.
    """
    classifier, X = model.source.classifier, target.select_speech().X
    share = None
    if classifier.holdout_distance_ and len(X):
        sample = X[:: -(-len(X) // _MAX_MEASURED_ROW_COUNT)]
        share = float(np.mean(classifier.compute_distances(sample) > UNFAMILIAR_DISTANCE))
    method, weight, class_weight = model.method, 0.0, 0.0
    if isinstance(method, Mixture) and method.is_adapted:
        weight, class_weight = method.baseline_weight, method.trust_ - method.baseline_weight
    if is_unfamiliar := share is not None and share > 0.5 and class_weight < CLEAR_CLASS_WEIGHT:
        record_warning(
            f"{share:.0%} of the speech is unlike anything that the model was trained on, for "
            "example in age, language or recording quality. The labels may be wrong in ways that "
            "their confidence does not show. Label a random sample to measure the accuracy."
        )
    if weight > 0.5:
        record_warning(
            "The recordings were treated as ordinary conversation: most of each speaker's speech "
            "is taken as their neutral baseline, and emotions are departures from it."
        )
    return {"unfamiliar_share": share, "is_unfamiliar": is_unfamiliar, "baseline_weight": weight}


def warn_about_source(classifier: Discriminant, labels: Array) -> None:
    """Record a warning if a source is too small or too hard to learn from.

    Args:
        classifier: The source's fitted classifier.
        labels: The class of each source segment.
    """
    classes, counts = np.unique(labels, return_counts=True)
    if counts.min() < MIN_CLASS_SIZE:
        record_warning(
            f"The source has only {format_count(int(counts.min()), 'clip')} of "
            f"{classes[counts.argmin()]}. With under {MIN_CLASS_SIZE} of a class, labels of other "
            "recordings can be near chance."
        )
    chance, uar = 1 / len(classes), classifier.holdout_uar_
    if uar is not None and uar < chance + MIN_HOLDOUT_SKILL * (1 - chance):
        record_warning(
            f"The source's own held-out speakers get a UAR of only {100 * uar:.0f}%, where chance "
            f"is {100 * chance:.0f}%. Expect no more on other recordings."
        )
