"""The source and the target in one projection, before and after adaptation."""

from typing import Any

import numpy as np

from crossemo.core.types import Array
from crossemo.data.feature_table import FeatureTable
from crossemo.model.model import Model

WIDTH, HEIGHT = 440, 340
_MAX_POINT_COUNT = 900
# An ellipse of this many deviations holds half of a two-dimensional normal distribution.
_MEDIAN_RADIUS = float(np.sqrt(2 * np.log(2)))


def build_scatter_plot(
    model: Model, features: FeatureTable, unadapted_indices: Array, adapted_indices: Array
) -> dict[str, Any]:
    """Return the source's ellipses and the target's points, in the drawing's coordinates.

    Args:
        model: The adapted model.
        features: The target's segments of speech.
        unadapted_indices: Each segment's label index before adaptation, shape (segment_count,).
        adapted_indices: Each segment's label index after adaptation, shape (segment_count,).
    """
    rows = np.random.default_rng(0).permutation(len(features))[:_MAX_POINT_COUNT]
    sample, projection = features.select(rows), model.source.projection
    transform = getattr(model.method, "transform", None)
    transformed = (
        transform(sample.X, model.get_speaker_ids(sample.segments)) if transform else sample.X
    )
    if np.shape(transformed) != sample.X.shape:
        transform, transformed = None, sample.X
    clouds = [projection.project(X) for X in (sample.X, transformed)]

    class_indices = [
        index for index, name in enumerate(projection.classes) if model.map_output_label(str(name))
    ]
    centres = projection.centres[class_indices]
    variances, directions = np.linalg.eigh(projection.covariances[class_indices])
    radii = _MEDIAN_RADIUS * np.sqrt(np.maximum(variances, 0))
    max_radii = radii.max(axis=1, keepdims=True)
    quantiles = np.quantile(np.vstack(clouds), [0.005, 0.995], axis=0)
    extent = np.vstack([quantiles, centres - max_radii, centres + max_radii])
    middle = (extent.max(axis=0) + extent.min(axis=0)) / 2
    size = np.array([WIDTH, HEIGHT])
    zoom = float((0.9 * size / np.maximum(np.ptp(extent, axis=0), 1e-6)).min())

    def to_drawing_coordinates(points: Array) -> list[list[float]]:
        coordinates: list[list[float]] = (
            np.clip((points - middle) * zoom + size / 2, 4, size - 4)
            .astype(float)
            .round(1)
            .tolist()
        )
        return coordinates

    angles = np.degrees(np.arctan2(directions[:, 1, 0], directions[:, 0, 0]))
    ellipses = [
        {
            "name": str(projection.classes[index]),
            "label": model.labels.index(model.map_output_label(str(projection.classes[index]))),
            "centre": centre,
            "radii": (zoom * radius).round(1).tolist(),
            "angle": round(float(angle), 1),
        }
        for index, centre, radius, angle in zip(
            class_indices, to_drawing_coordinates(centres), radii, angles, strict=True
        )
    ]
    panels = [
        list(zip(to_drawing_coordinates(cloud), labels[rows].tolist(), strict=True))
        for cloud, labels in zip(clouds, (unadapted_indices, adapted_indices), strict=True)
    ]
    return {
        "size": (WIDTH, HEIGHT),
        "ellipses": ellipses,
        "panels": panels,
        "is_transformed": transform is not None,
        "point_count": len(rows),
        "segment_count": len(features),
    }
