"""Fitting and predicting the folds of one cell, without access to the labels that are scored."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from crossemo.core.errors import CrossemoError
from crossemo.core.progress import capture_warnings
from crossemo.core.types import Array
from crossemo.data.feature_table import FeatureTable
from crossemo.evaluation.selection import select_candidate
from crossemo.evaluation.splits import Fold
from crossemo.methods.estimator import Method
from crossemo.model.fitting import fit_method, make_labelled, make_target
from crossemo.model.prediction import predict_checked_probabilities


@dataclass(frozen=True, eq=False)
class FitTask:
    """All that a worker needs for one cell. With several candidates, `rule` chooses one."""

    features: FeatureTable
    #: The class that is learned, shape (segment_count,).
    labels: Array
    folds: Sequence[Fold]
    classes: list[str]
    candidates: Sequence[Method]
    rule: str | None
    speaker_ids: bool
    seed: int

    def select_used_rows(self) -> FitTask:
        """Return the task with only the rows that it uses, and labels only where it may learn."""
        learned = [rows for fold in self.folds for rows in (fold.train, fold.dev, fold.labelled)]
        unlabelled = [rows for fold in self.folds for rows in (fold.adapt, fold.test)]
        used = np.unique(np.concatenate(learned + unlabelled))
        features = self.features.select(used)
        # Workers need neither the audio, which may be in memory, nor the metadata.
        segments = replace(
            features.segments,
            source=features.segments.path,
            corpus_name=features.segments.domain,
            metadata=pd.DataFrame(index=range(len(used))),
        )
        labels = np.where(np.isin(used, np.concatenate(learned)), self.labels[used], "")
        folds = [
            Fold(*(np.searchsorted(used, part) for part in vars(fold).values()))
            for fold in self.folds
        ]
        return replace(
            self,
            features=replace(features, segments=segments, failures=()),
            labels=labels,
            folds=folds,
        )


@dataclass(frozen=True, eq=False)
class FitResult:
    """Probabilities of the task's classes for every fold's test rows, one fold after another."""

    probabilities: Array
    seconds: float
    #: The candidate that each fold used.
    candidate_indices: Array
    #: The mean over the folds of each of the method's diagnostics, as JSON.
    diagnostics: str
    #: The last fold's loss curves, as JSON.
    curves: str
    #: The warnings that were recorded during the fit, to be repeated when the result is reused.
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class FitFailure:
    """Why a cell has no predictions, and the warnings that were recorded before it failed."""

    reason: str
    warnings: tuple[str, ...] = ()


def run_fit_task(task: FitTask) -> FitResult | FitFailure:
    """Fit and predict every fold of `task`. Warnings are returned, not logged."""
    result: FitResult | FitFailure
    with capture_warnings() as messages:
        try:
            result = _fit_folds(task)
        except CrossemoError as error:
            result = FitFailure(str(error))
        except Exception as error:  # A user's method may raise anything; other cells continue.
            result = FitFailure(f"{type(error).__name__}: {error}")
    return replace(result, warnings=tuple(messages))


def _fit_folds(task: FitTask) -> FitResult:
    probabilities, candidate_indices, fold_diagnostics, seconds = [], [], [], 0.0
    previous: tuple[Fold, int, Any] | None = None
    for fold in task.folds:
        target = make_target(task.features.select(fold.adapt), task.candidates[0], task.speaker_ids)
        extras = {}
        if len(fold.labelled) and task.candidates[0].takes_labelled:
            extras["labelled"] = make_labelled(
                task.features.select(fold.labelled), task.labels[fold.labelled], task.speaker_ids
            )
        start_time = time.perf_counter()
        candidate_index = 0
        if task.rule:
            candidate_index = select_candidate(
                task.candidates,
                task.rule,
                task.features,
                task.labels,
                fold,
                target,
                task.speaker_ids,
                task.seed,
            )
        if (
            previous
            and previous[1] == candidate_index
            and _is_reusable(previous[2], bool(extras))
            and _has_same_source(previous[0], fold)
        ):
            method = previous[2].adapt(target, **extras) if previous[2].uses_target else previous[2]
        else:
            method = fit_method(
                clone(task.candidates[candidate_index]),
                task.features.select(fold.train),
                task.labels[fold.train],
                target,
                **extras,
            )
        seconds += time.perf_counter() - start_time
        previous = fold, candidate_index, method
        test = task.features.select(fold.test)
        fold_probabilities = predict_checked_probabilities(
            method,
            test.get_inputs(method.takes_frames),
            test.segments.adaptation_group if task.speaker_ids else None,
        )
        class_permutation = np.equal.outer(np.asarray(method.classes_, str), task.classes)
        if not class_permutation.any(axis=1).all():
            raise CrossemoError(
                f"The method's classes_ are {method.classes_}, not the source's {task.classes}."
            )
        probabilities.append(fold_probabilities @ class_permutation)
        candidate_indices.append(candidate_index)
        fold_diagnostics.append(method.get_diagnostics())
    diagnostics = pd.DataFrame(fold_diagnostics).mean().to_json()
    return FitResult(
        np.concatenate(probabilities),
        seconds,
        np.array(candidate_indices),
        diagnostics,
        json.dumps(method.get_curves()),
    )


def _is_reusable(method: Method, labelled: bool) -> bool:
    """Whether a fitted method is known to carry nothing over from one target to the next."""
    ignores_target = not (method.uses_target or labelled)
    return method.is_builtin and ((method.is_resumable and method.uses_target) or ignores_target)


def _has_same_source(first: Fold, second: Fold) -> bool:
    return np.array_equal(first.train, second.train)
