"""Scoring fitted cells: the rows of `results.csv` and its companions."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from crossemo.core.files import compute_digest
from crossemo.core.progress import format_count, record_warning
from crossemo.data.predictions import Predictions
from crossemo.evaluation.assessment import PROTOCOL_FLAGS, get_protocol_flags, score_predictions
from crossemo.evaluation.fitting import FitFailure, FitResult
from crossemo.evaluation.protocols import PROTOCOLS
from crossemo.evaluation.scoring import PRIMARY_METRICS
from crossemo.methods.base import Curves
from crossemo.model.provenance import Provenance
from crossemo.workflows.bench.cells import BenchmarkConfig, Cell, Trial

_SCORE_COLUMNS = (
    *PRIMARY_METRICS, "macro_precision", "macro_recall", "calibration_error",
    "share_error", "share_rank",
)  # fmt: skip


@dataclass
class ResultAccumulator:
    """Rows for each table of results, and each cell's predictions and curves by a file's name."""

    results: list[dict[str, Any]] = field(default_factory=list)
    sweeps: list[dict[str, Any]] = field(default_factory=list)
    breakdowns: list[dict[str, Any]] = field(default_factory=list)
    predictions: dict[str, pd.DataFrame] = field(default_factory=dict)
    curves: dict[str, Curves] = field(default_factory=dict)


def score_trial(
    trial: Trial, cells: Sequence[Cell], config: BenchmarkConfig, tables: ResultAccumulator
) -> None:
    """Score the cells of one trial, and record a warning for each failed cell.

    Args:
        trial: The trial.
        cells: Its cells, each with a `result`, including the baseline's.
        config: The benchmark's options.
        tables: Receives the rows, predictions and curves.
    """
    scorer = None if trial.error else _Scorer(trial, cells, config)
    sweep_rows: dict[str, list[dict[str, Any]]] = {}
    for cell in sorted(cells, key=lambda cell: cell.swept_settings is None):
        if not cell.method_config.is_reported:
            continue
        identity = _get_cell_identity(cell)
        row = {
            **identity,
            **dict.fromkeys(PRIMARY_METRICS, np.nan),
            "status": "failed",
            "error": cell.result.reason if isinstance(cell.result, FitFailure) else "",
        }
        if scorer and isinstance(cell.result, FitResult):
            predictions = scorer.build_predictions(cell.result)
            scores = scorer.compute_scores(predictions)
            row = identity | scorer.build_row(cell, cell.result, scores)
            if cell.swept_settings is None:
                tables.breakdowns += _build_breakdown_rows(row, identity, scores)
                row["predictions"] = _make_file_name(identity)
                tables.predictions[row["predictions"]] = scorer.tabulate_predictions(predictions)
                if curves := json.loads(cell.result.curves):
                    tables.curves[row["predictions"]] = curves
        if cell.swept_settings is not None:
            sweep_rows.setdefault(cell.method_config.name, []).append(
                row | {"swept": _format_settings(cell.swept_settings)}
            )
            continue
        if points := [
            point
            for point in sweep_rows.get(cell.method_config.name, [])
            if point["status"] == "ok"
        ]:
            best = max(points, key=lambda point: point["uar"])
            row |= {"oracle_uar": best["uar"], "oracle_settings": best["swept"]}
        if row["status"] != "ok":
            task_name = f"{trial.task.source} to {trial.task.target}, {trial.features}"
            record_warning(
                f"Failed: {cell.method_config.name} on {task_name} ({trial.protocol}): "
                f"{row['error']}"
            )
        tables.results.append(row)
    tables.sweeps += [point for points in sweep_rows.values() for point in points]


class _Scorer:
    """The true labels, overlap masks and baseline predictions that the cells of a trial share."""

    def __init__(self, trial: Trial, cells: Sequence[Cell], config: BenchmarkConfig) -> None:
        self.trial, self.config = trial, config
        data, segments = trial.data, trial.data.features.segments
        self.segments = segments.select(trial.test)
        self.true_labels = data.output_labels[trial.test]
        output_label_of = dict(
            zip(data.training_labels.tolist(), data.output_labels.tolist(), strict=True)
        )
        output_labels = [output_label_of[name] for name in trial.classes]
        self.labels = sorted(set(output_labels))
        self.merge_matrix = np.equal.outer(output_labels, self.labels)
        audio_overlap_mask, speaker_overlap_mask = [], []
        for fold in trial.folds:
            training_rows = np.concatenate([fold.train, fold.labelled])
            provenance = Provenance.from_segments(segments.select(training_rows))
            test_segments = segments.select(fold.test)
            audio_overlap_mask.append(provenance.find_audio_overlap(test_segments))
            speaker_overlap_mask.append(provenance.find_speaker_overlap(test_segments))
        self.audio_overlap_mask, self.speaker_overlap_mask = (
            np.concatenate(audio_overlap_mask),
            np.concatenate(speaker_overlap_mask),
        )
        result = next(
            cell.result
            for cell in cells
            if cell.method_config.name == config.baseline and cell.swept_settings is None
        )
        self.baseline = self.build_predictions(result) if isinstance(result, FitResult) else None
        task_name = f"{trial.task.source} to {trial.task.target} ({trial.protocol})"
        if overlap_count := int(self.audio_overlap_mask.sum()):
            record_warning(
                f"{task_name}: left {format_count(overlap_count, 'clip')} unscored, "
                f"as that audio was trained on."
            )
        if (self.speaker_overlap_mask & ~self.audio_overlap_mask).any():
            record_warning(
                f"{task_name}: speaker-dependent, as some of the target's speakers were trained on."
            )

    def build_predictions(self, fit_result: FitResult) -> Predictions:
        probabilities = fit_result.probabilities @ self.merge_matrix
        return Predictions.from_probabilities(self.segments, self.labels, probabilities)

    def compute_scores(self, predictions: Predictions) -> dict[str, Any]:
        return score_predictions(
            predictions,
            self.true_labels,
            self.audio_overlap_mask,
            self.speaker_overlap_mask,
            self.baseline,
            self.trial.seed,
        )

    def tabulate_predictions(self, predictions: Predictions) -> pd.DataFrame:
        sizes = [len(fold.test) for fold in self.trial.folds]
        segments = replace(self.segments, metadata=self.segments.metadata[[]])
        return (
            replace(predictions, segments=segments)
            .to_frame(self.true_labels)
            .assign(
                fold=np.repeat(np.arange(len(sizes)) + 1, sizes), scored=~self.audio_overlap_mask
            )
        )

    def build_row(
        self, cell: Cell, fit_result: FitResult, scores: dict[str, Any]
    ) -> dict[str, Any]:
        if not scores["clips"]:
            error = "Every clip of the target was trained on."
            return dict.fromkeys(PRIMARY_METRICS, np.nan) | {"status": "failed", "error": error}
        config, method_config = self.config, cell.method_config
        gain = scores.get("gain", {"uar": np.nan, "interval": [np.nan] * 2, "p_value": np.nan})
        is_selected = cell.swept_settings is None and config.select and method_config.grid
        selected_points = (
            [method_config.grid[index] for index in fit_result.candidate_indices]
            if is_selected
            else [cell.swept_settings or {}]
        )
        protocol_flags = get_protocol_flags(
            method_config.method,
            self.segments,
            inductive=config.inductive,
            speaker_ids=config.speaker_ids,
            labelled=method_config.method.takes_labelled
            and PROTOCOLS[self.trial.protocol].labelled,
        )
        return {
            **{name: scores.get(name, np.nan) for name in _SCORE_COLUMNS},
            **{
                f"{name}_{side}": bound
                for name in PRIMARY_METRICS
                for side, bound in zip(("low", "high"), scores["intervals"][name], strict=True)
            },
            **{f"majority_{name}": scores["majority"][name] for name in PRIMARY_METRICS},
            "baseline": config.baseline,
            "gain": gain["uar"],
            "gain_low": gain["interval"][0],
            "gain_high": gain["interval"][1],
            "p_value": gain["p_value"],
            "fit_seconds": round(fit_result.seconds, 4),
            **json.loads(fit_result.diagnostics),
            **protocol_flags,
            "speaker_dependent": scores["speaker_dependent"],
            "disjoint_uar": scores.get("speaker_disjoint", scores)["uar"],
            "clips": scores["clips"],
            "trained_on_clips": scores["unscored"]["trained_on"],
            "classes": ",".join(self.labels),
            "selection": config.select if is_selected else "fixed",
            "settings": " | ".join(
                dict.fromkeys(
                    _format_settings(method_config.settings | point) for point in selected_points
                )
            ),
            "status": "ok",
            "error": "",
        }


def _get_cell_identity(cell: Cell) -> dict[str, Any]:
    trial = cell.trial
    return {
        "source": trial.task.source,
        "target": trial.task.target,
        "features": trial.features,
        "method": cell.method_config.name,
        "seed": trial.seed,
        "protocol": trial.protocol,
    }


def _build_breakdown_rows(
    row: dict[str, Any], identity: dict[str, Any], scores: dict[str, Any]
) -> list[dict[str, Any]]:
    flags = {name: row[name] for name in PROTOCOL_FLAGS if name in row}
    return [
        {**identity, "by": kind, "group": group, **values, **flags}
        for kind in ("class", "gender", "age")
        for group, values in scores.get(f"per_{kind}", {}).items()
    ]


def _make_file_name(identity: dict[str, Any]) -> str:
    """Return a portable file name. The digest separates identities that sanitise alike."""
    parts = [re.sub(r"[^\w-]+", "-", str(part), flags=re.ASCII)[:30] for part in identity.values()]
    return f"predictions/{'_'.join(parts)}_{compute_digest(identity)[:6]}.csv"


def _format_settings(settings: dict[str, Any]) -> str:
    return json.dumps(settings, default=str)
