"""XGBoost with the library's defaults: 100 rounds of trees of depth 6, at a rate of 0.3."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from crossemo.core.errors import require_extra
from crossemo.core.executor import get_cpu_count
from crossemo.core.types import Array

BOOSTING_ROUND_COUNT = 100


def make_booster_trainer(Z: Array, labels: Array) -> Callable[[Array], tuple[Array, Array]]:
    """Bin the rows once, for training with several sets of sample weights.

    Args:
        Z: Shape (rows, features).
        labels: Class indices, shape (rows,).

    Returns:
        A function from sample weights of shape (rows,) to the serialised booster, as a uint8 array,
        and its probabilities for `Z`, shape (rows, classes).

    Raises:
        CrossemoError: If XGBoost is not installed.
    """
    xgboost, thread_count = _import_xgboost(), _get_thread_count()
    rows = xgboost.QuantileDMatrix(Z, labels, nthread=thread_count)
    settings = {
        "objective": "multi:softprob",
        "num_class": labels.max() + 1,
        "nthread": thread_count,
    }

    def train_booster(weights: Array) -> tuple[Array, Array]:
        rows.set_weight(weights)
        booster = xgboost.Booster(settings, [rows])
        for round_index in range(BOOSTING_ROUND_COUNT):
            booster.update(rows, round_index)
        return np.frombuffer(booster.save_raw("ubj"), np.uint8), booster.predict(rows).astype(float)

    return train_booster


def predict_booster(model: Array, Z: Array) -> Array:
    """Predict with a serialised booster.

    Args:
        model: Its bytes, as a uint8 array.
        Z: Shape (rows, features).

    Returns:
        Probabilities of shape (rows, classes).

    Raises:
        CrossemoError: If XGBoost is not installed.
    """
    booster = _import_xgboost().Booster(
        {"nthread": _get_thread_count()}, model_file=bytearray(model)
    )
    return np.asarray(booster.inplace_predict(Z), float)


def _import_xgboost() -> Any:
    require_extra("xgboost", "boost", "The classifier xgboost")
    import xgboost

    return xgboost


def _get_thread_count() -> int:
    """Return 1 in a worker thread, since other fits occupy the other cores."""
    return get_cpu_count() if threading.current_thread() is threading.main_thread() else 1
