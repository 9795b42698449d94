"""Falling back on the unadapted classifier where held-out source speakers show that it is safer."""

from dataclasses import replace

import numpy as np

from crossemo.core.types import Array
from crossemo.methods.mixture.inference import Posterior, SourceStatistics

#: Adaptation has no weight, and full weight, if held-out source speakers' class means lie this
#: many within-class standard deviations from their centre. Closer classes leave no shape to infer.
SEPARATION_RANGE = 0.5, 1.0
#: A target is certainly, and certainly not, among the held-out source speakers at these distances.
NEAR_DISTANCE_RANGE = 0.8, 1.0
#: Two class mixes contradict each other a little, and fully, at these total variation distances.
MIX_DISTANCE_RANGE = 0.2, 0.45
#: The number of labels that halves both safeguards, since labels settle what they guard against.
HALVING_LABEL_COUNT = 10.0


def apply_safeguards(
    posterior: Posterior,
    source: SourceStatistics,
    unadapted: Array,
    distance: float | None,
    label_count: int,
) -> Posterior:
    """Return the posterior with the weight of doubtful hypotheses given to `Unadapted`.

    Every hypothesis is doubtful if the source barely separates its own held-out speakers' classes.
    The free mix is doubtful if it contradicts the unadapted classifier's, although the target lies
    among those speakers: no offset explains that, so the classes are probably not Gaussian.

    Args:
        posterior: The uniform and the free hypothesis.
        source: The source's statistics.
        unadapted: The unadapted classifier's probabilities, shape (rows, classes).
        distance: The median of the rows' `compute_distances`, or None if it is unknown.
        label_count: The number of labelled rows.
    """
    if posterior.evidence_weights is None:
        return posterior
    separation = source.gain * np.sqrt((source.centres**2).sum(axis=1).mean() / source.noise)
    free_mix = posterior.hypotheses[1].probabilities.mean(axis=0)
    unadapted_mix = np.bincount(unadapted.argmax(axis=1), minlength=len(free_mix)) / len(unadapted)
    contradiction = np.interp(
        np.abs(free_mix - unadapted_mix).sum() / 2, MIX_DISTANCE_RANGE, [0, 1]
    )
    nearness = 0 if distance is None else np.interp(distance, NEAR_DISTANCE_RANGE, [1, 0])
    reliability = (
        np.interp(separation, SEPARATION_RANGE, [0, 1]) * np.r_[1, 1 - nearness * contradiction]
    )
    strength = HALVING_LABEL_COUNT / (HALVING_LABEL_COUNT + label_count)
    weights = posterior.hypothesis_weights * (1 - strength * (1 - reliability)) + 1e-100
    return replace(
        posterior,
        hypothesis_weights=weights / weights.sum(),
        adaptation_weight=posterior.adaptation_weight * min(float(weights.sum()), 1.0),
        evidence_weights=posterior.evidence_weights * [1, reliability[1]],
    )
