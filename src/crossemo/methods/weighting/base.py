"""A weighted vote of classifiers, and the baselines that use no sample weights."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from crossemo.core.errors import CrossemoError
from crossemo.core.parameters import format_argument, format_parameter
from crossemo.core.types import Array
from crossemo.methods import classifiers
from crossemo.methods.base import Labelled
from crossemo.methods.domains import DomainAdaptationMethod, Domains
from crossemo.methods.parameter_validation import make_random_generator
from crossemo.methods.registry import get_method_name
from crossemo.methods.state import StoredKeys, check_keys
from crossemo.methods.weighting.resampling import rebalance_classes

#: Stored keys: the classifier's state (`trained`), the group index of each of its output columns
#: (`groups`), and its weight in the vote (`say`).
type Voter = dict[str, Any]


@dataclass(kw_only=True, eq=False, repr=False)
class SourceOnly(DomainAdaptationMethod):
    """The classifier, trained on the source's rows alone. Method `source-only`.

    `classifier` is a name from `classifiers.CLASSIFIER_NAMES` or a scikit-learn estimator. `merge`
    maps classes to groups that are fitted as one; a group's probability is shared equally among its
    classes. `rebalance` resamples the source, and apart from it the labelled rows.
    """

    stored_keys: ClassVar[StoredKeys] = {"groups_": "groups_", "voters_": "voters_"}

    classifier: Any = "logistic"
    merge: dict[str, str] | None = None
    rebalance: bool = False
    random_state: int | None = None

    @property
    def uses_target(self) -> bool:  # type: ignore[override]
        """Whether the target is standardised by its own moments."""
        return self.scaling == "corpus"

    def predict_proba(self, X: ArrayLike, speakers: ArrayLike | None = None) -> Array:
        """Return probabilities of shape (rows, classes). Speaker ids are ignored."""
        rows, group_sizes = self._prepare_rows(X), np.bincount(self.groups_)
        votes = np.zeros((len(rows), len(group_sizes)))
        for voter in self.voters_:
            votes[:, voter["groups"]] += voter["say"] * classifiers.predict_probabilities(
                voter["trained"], rows
            )
        probabilities: Array = (votes / votes.sum(axis=1, keepdims=True) / group_sizes)[
            :, self.groups_
        ]
        return probabilities

    def _validate_state(self, state: dict[str, Any]) -> None:
        for index, voter in enumerate(state["voters_"]):
            check_keys(f"voters_[{index}]", voter, ("trained", "groups", "say"))
            classifiers.validate_classifier_state(f"voters_[{index}].trained", voter["trained"])

    def _fit_domains(self, domains: Domains) -> None:
        if not isinstance(self.merge, dict | None):
            raise CrossemoError(
                f"merge maps classes to groups, as in fear:bad, got {self.merge!r}."
            )
        group_names = [str((self.merge or {}).get(name, name)) for name in self.classes_.tolist()]
        self.groups_ = np.unique(group_names, return_inverse=True)[1]
        if not self.groups_.any():
            raise CrossemoError(f"merge must leave at least 2 groups, got 1 from {self.merge!r}.")
        rng = make_random_generator(self.random_state)

        def merge_and_rebalance(rows: Array, labels: Array) -> tuple[Array, Array]:
            groups = self.groups_[labels]
            return (
                rebalance_classes(rows, groups, labels, rng) if self.rebalance else (rows, groups)
            )

        source, labels = merge_and_rebalance(domains.source, domains.labels)
        labelled = domains.labelled and Labelled(
            *merge_and_rebalance(domains.labelled.X, domains.labelled.y)
        )
        resampled = replace(domains, source=source, labels=labels, labelled=labelled)
        self.voters_ = self._fit_voters(resampled, domains)

    def _fit_voters(self, resampled: Domains, original: Domains) -> list[Voter]:
        """Fit to `resampled`, whose classes are merged. `original` has no synthetic rows."""
        return [self._fit_voter(resampled.source, resampled.labels)]

    def _fit_voter(self, rows: Array, groups: Array, weights: Array | None = None) -> Voter:
        present_groups, labels = np.unique(groups, return_inverse=True)
        if len(present_groups) < 2:
            names = self.classes_[np.isin(self.groups_, present_groups)].tolist()
            raise CrossemoError(
                f"{format_parameter('labelled')} must have at least 2 classes, got 1: {names}."
            )
        classifier_state = classifiers.fit_classifier(self.classifier, rows, labels, weights)
        return {"trained": classifier_state, "groups": present_groups, "say": 1.0}

    def _require_labelled(self, domains: Domains) -> Labelled:
        if domains.labelled is None:
            raise CrossemoError(
                f"The method {get_method_name(self)} needs labelled target rows, got none. Pass "
                f"{format_parameter('labelled')} to run, or "
                f"{format_argument('protocols', 'speaker-out')} to bench."
            )
        return domains.labelled


@dataclass(kw_only=True, eq=False, repr=False)
class TargetOnly(SourceOnly):
    """The classifier, trained on the labelled target rows alone. Method `target-only`."""

    takes_labelled: ClassVar[bool] = True

    def _fit_voters(self, resampled: Domains, original: Domains) -> list[Voter]:
        labelled = self._require_labelled(resampled)
        return [self._fit_voter(labelled.X, labelled.y)]


@dataclass(kw_only=True, eq=False, repr=False)
class Pooled(SourceOnly):
    """The classifier, trained on the source and the labelled target rows. Method `pooled`."""

    takes_labelled: ClassVar[bool] = True

    def _fit_voters(self, resampled: Domains, original: Domains) -> list[Voter]:
        return [self._fit_voter(*self._pool_rows(resampled))]

    def _pool_rows(self, domains: Domains) -> tuple[Array, Array]:
        labelled = self._require_labelled(domains)
        return np.vstack([domains.source, labelled.X]), np.r_[domains.labels, labelled.y]
