"""Boosting for transfer learning."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from crossemo.methods import classifiers
from crossemo.methods.domains import Domains
from crossemo.methods.parameter_validation import check_integer, check_range
from crossemo.methods.state import StoredKeys
from crossemo.methods.weighting.base import Pooled, Voter


@dataclass(kw_only=True, eq=False, repr=False)
class TrAdaBoost(Pooled):
    """TrAdaBoost (Dai et al. 2007) for any number of classes. Method `tradaboost`.

    In each round, source rows that are misclassified lose weight, and such target rows
    gain it. A row's error is the probability that is not on its class, as in the ADAPT library.
    The later half of the rounds vote. `errors_` has each round's weighted error on the target.
    """

    stored_keys: ClassVar[StoredKeys] = {"errors_": "errors_"}

    rounds: int = 10
    rate: float = 1.0

    def _fit_voters(self, resampled: Domains, original: Domains) -> list[Voter]:
        classifiers.require_sample_weights(self.classifier, "tradaboost")
        rounds, rate = check_integer("rounds", self.rounds), check_range("rate", self.rate, 0, 10)
        (rows, labels), source_count = self._pool_rows(resampled), len(resampled.source)
        refit, groups = (
            classifiers.make_refit_function(self.classifier, rows, labels),
            np.unique(labels),
        )
        source_decay = 1 / (1 + np.sqrt(2 * np.log(source_count) / rounds))
        weights, voters, errors = np.ones(len(rows)), [], []
        for _ in range(rounds):
            classifier_state, probabilities = refit(weights)
            row_errors = 1 - probabilities[np.arange(len(rows)), labels]
            errors.append(np.average(row_errors[source_count:], weights=weights[source_count:]))
            beta = np.clip(errors[-1] / (2 - errors[-1]), 1e-10, 1 - 1e-10)
            voters.append(
                {"trained": classifier_state, "groups": groups, "say": float(-np.log(beta))}
            )
            weights = weights * np.where(
                np.arange(len(rows)) < source_count, source_decay, 1 / beta
            ) ** (rate * row_errors)
            # A classifier's regularisation is relative to the weights' scale.
            weights /= weights.mean()
        self.errors_ = np.array(errors)
        return voters[rounds // 2 :]
