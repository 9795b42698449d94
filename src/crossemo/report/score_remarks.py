"""Sentences that put a run's accuracy in context, for the report and the terminal."""

from typing import Any

from crossemo.core.progress import format_count
from crossemo.report.page import format_percent


def get_displayed_scores(metrics: dict[str, Any] | None) -> dict[str, Any] | None:
    """Return the held-out scores, else those on training audio, or None if nothing was scored.

    Args:
        metrics: The content of `metrics.json`, or None for an unlabelled target.
    """
    scores = metrics and metrics.get("trained_on", metrics)
    return scores if scores and scores["clips"] else None


def is_above_majority(scores: dict[str, Any]) -> bool:
    """Return whether the interval of the accuracy lies above the majority baseline.

    Args:
        scores: The result of `get_displayed_scores`.
    """
    return bool(scores["intervals"]["accuracy"][0] > scores["majority"]["accuracy"])


def describe_majority_baseline(scores: dict[str, Any]) -> str:
    """Return a sentence that compares the accuracy with always guessing the commonest class.

    Args:
        scores: The result of `get_displayed_scores`.
    """
    per_class, baseline = scores["per_class"], scores["majority"]["accuracy"]
    majority_class = max(per_class, key=lambda name: per_class[name]["clips"])
    if is_above_majority(scores):
        comparison = "clearly better"
    else:
        comparison = "not clearly better" if scores["accuracy"] > baseline else "no better"
    return (
        f"Always guessing {majority_class} would be right for {format_percent(baseline, 0)}%, "
        f"so the model is {comparison} than that."
    )


def describe_missed_classes(scores: dict[str, Any]) -> str:
    """Return a sentence on the classes that occur and have a recall of 0, or "" if none has.

    Args:
        scores: The result of `get_displayed_scores`.
    """
    missed_classes = [
        f"{name} (0 of {format_count(class_scores['clips'], 'clip')})"
        for name, class_scores in scores["per_class"].items()
        if class_scores["recall"] == 0
    ]
    return f"The model never recognised {', '.join(missed_classes)}." if missed_classes else ""
