"""The two mutual informations of Shi & Sha 2012 under a soft neighbour model, and their descent."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.special import entr

from crossemo.core.types import Array

#: The most neighbour probabilities in a block, and the most that are cached between two passes.
MAX_BLOCK_VALUES, MAX_CACHED_VALUES = 2**18, 2**25
# Smaller probabilities would go subnormal in single precision, which is many times slower.
_MIN_LOGIT = -40.0
_TOLERANCE = 1e-3

#: A value, and a function that computes its gradient.
type Evaluation = tuple[float, Callable[[], Array]]


def evaluate_mutual_information(
    L: Array, references: Array, labels: Array, queries: Array | None
) -> Evaluation:
    """Evaluate the mutual information between a projected query and its soft neighbour's label.

    It is computed in the precision of `references`, for a block of queries at a time.

    Args:
        L: The projection, shape (features, dimensions).
        references: Shape (references, features).
        labels: Their class indices, shape (references,).
        queries: Shape (queries, features). If None, each reference is a query, and is excluded from
            its own neighbours.

    Returns:
        The information in nats, and a function that computes its gradient with respect to `L`.
    """
    L = L.astype(references.dtype)
    query_rows = references if queries is None else queries
    R = references @ L
    Q = R if queries is None else queries @ L
    one_hot_labels = np.eye(labels.max() + 1, dtype=R.dtype)[labels]
    squared_norms, block_rows = (R * R).sum(axis=1), max(MAX_BLOCK_VALUES // len(R), 128)

    def iter_neighbour_weights() -> Iterator[tuple[slice, Array]]:
        """Yield the probabilities of each query's neighbours, before they are normalised."""
        for start in range(0, len(Q), block_rows):
            block = slice(start, start + block_rows)
            logits = (2 * Q[block]) @ R.T
            logits -= squared_norms
            if queries is None:
                np.fill_diagonal(logits[:, block], -np.inf)
            logits -= logits.max(axis=1, keepdims=True)
            yield block, np.exp(np.maximum(logits, _MIN_LOGIT, out=logits), out=logits)

    cached_blocks = list(iter_neighbour_weights()) if len(R) * len(Q) <= MAX_CACHED_VALUES else None
    mass = np.vstack(
        [p @ one_hot_labels for _, p in cached_blocks or iter_neighbour_weights()]
    ).astype(np.float64)
    totals = mass.sum(axis=1, keepdims=True)
    posteriors = mass / totals
    prior = posteriors.mean(axis=0)

    def compute_gradient() -> Array:
        log_ratios = np.log(posteriors / prior)
        logit_gradients = (
            (log_ratios * posteriors).sum(axis=1, keepdims=True) - log_ratios
        ) / totals
        column_sums, weighted_queries = np.zeros(len(R), R.dtype), np.zeros_like(R)
        weighted_references = np.empty_like(Q)
        for block, p in cached_blocks or iter_neighbour_weights():
            gamma = logit_gradients[block].astype(R.dtype) @ one_hot_labels.T
            gamma *= p
            column_sums += gamma.sum(axis=0)
            weighted_queries += gamma.T @ Q[block]
            weighted_references[block] = gamma @ R
        total: Array = (
            references.T @ (column_sums[:, None] * R - weighted_queries)
            - query_rows.T @ weighted_references
        )
        return 2 * total.astype(np.float64) / len(Q)

    return float(entr(prior).sum() - entr(posteriors).sum() / len(Q)), compute_gradient


def evaluate_objective(L: Array, rows: Array, labels: Array, weight: float) -> Evaluation:
    """Evaluate `weight` times the domain information, less the target's class information.

    Args:
        L: The projection, shape (features, dimensions).
        rows: The source's rows and then the target's, shape (rows, features).
        labels: The source's class indices, shape (source rows,).
        weight: The paper's lambda.

    Returns:
        The value in nats, and a function that computes its gradient with respect to `L`.
    """
    source_count = len(labels)
    domain_information, compute_domain_gradient = evaluate_mutual_information(
        L, rows, (np.arange(len(rows)) >= source_count) * 1, None
    )
    class_information, compute_class_gradient = evaluate_mutual_information(
        L, rows[:source_count], labels, rows[source_count:]
    )
    return (
        weight * domain_information - class_information,
        lambda: weight * compute_domain_gradient() - compute_class_gradient(),
    )


def minimise_objective(
    evaluate: Callable[[Array], Evaluation], L: Array, max_steps: int
) -> tuple[Array, list[float]]:
    """Run gradient descent with tr L'L held constant.

    A step that raises the value is rejected and halves the step size. The descent ends early when
    three consecutive steps change the value by less than `_TOLERANCE`.

    Args:
        evaluate: The objective as a function of `L`.
        L: The initial projection, shape (features, dimensions).
        max_steps: The maximum number of steps.

    Returns:
        The final projection, and the value before the first step and after each one.
    """
    norm, step_size, plateau_count = np.linalg.norm(L), 1.0, 0
    value, compute_gradient = evaluate(L)
    values, gradient = [value], None
    while len(values) <= max_steps and plateau_count < 3:
        gradient = compute_gradient() if gradient is None else gradient
        trial = L - step_size * gradient
        trial *= norm / np.linalg.norm(trial)
        trial_value, compute_gradient = evaluate(trial)
        plateau_count = plateau_count + 1 if abs(trial_value - value) < _TOLERANCE else 0
        if trial_value < value:
            L, value, gradient, step_size = trial, trial_value, None, min(1.1 * step_size, 20)
        else:
            step_size /= 2
        values.append(value)
    return L, values
