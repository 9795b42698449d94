"""Looking up regions in a file of precomputed vectors, in place of running an extractor."""

import os
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from crossemo.core.errors import CrossemoError
from crossemo.core.files import compute_digest
from crossemo.data.recording import Region
from crossemo.extraction.records import ExtractionResult
from crossemo.formats.values import parse_seconds
from crossemo.formats.vector_files import read_vectors

# Times are compared to the millisecond.
_TIME_DECIMALS = 3


def look_up_vectors(
    regions: Sequence[Region], paths: Sequence[str] | None, vector_file: Path
) -> ExtractionResult:
    """Return the stored vectors of some regions, without opening their audio.

    A stored row belongs to a region if it names the region's file, or else has the region's path
    as its corpus gives it. A region with times takes the row with those times, or else the rows
    within them.

    Args:
        regions: The regions to look up.
        paths: Each region's path as its corpus gives it, or None to match by file only.
        vector_file: A file that `read_vectors` reads.

    Returns:
        The matching rows, in the order of `regions`. A region with no row, or with a NaN in its
        vector, has an error instead.

    Raises:
        CrossemoError: If the file is malformed, a stored path matches files of several corpora,
            or a region has two different vectors.
    """
    keys, X = read_vectors(vector_file)
    stored = _normalise_keys(keys, vector_file)
    requested = pd.DataFrame(
        {
            "file": _normalise_paths(str(region.source) for region in regions),
            "region_start": np.array([region.start for region in regions], float),
            "region_end": np.array([region.end for region in regions], float),
            "region_index": np.arange(len(regions)),
        }
    )
    requested["path"] = _normalise_paths(paths) if paths else requested["file"]
    matches = _match_regions(requested, stored, vector_file)
    row_indices = matches["row_index"].to_numpy(int)
    if not np.array_equal(row_indices, np.arange(len(X))):
        X = X[row_indices]

    is_repeat = matches.duplicated(["region_index", "start", "end"]).to_numpy()
    conflicts = np.flatnonzero(is_repeat)[(X[is_repeat] != X[np.roll(is_repeat, -1)]).any(axis=1)]
    if len(conflicts):
        raise CrossemoError(
            f"{vector_file} has different vectors for '{matches['path'].iloc[conflicts[0]]}'. Give "
            "full paths in that file, and `start` and `end` for segments."
        )
    unmatched_indices = np.setdiff1d(requested["region_index"], matches["region_index"]).tolist()
    invalid_indices = matches["region_index"][~np.isfinite(X).all(axis=1)].tolist()
    errors = dict.fromkeys(unmatched_indices, f"has no vector in {vector_file.name}")
    errors |= dict.fromkeys(invalid_indices, f"its vector in {vector_file.name} has a NaN")
    keep_mask = ~is_repeat & ~matches["region_index"].isin(errors).to_numpy()
    matches, X = matches[keep_mask], X if keep_mask.all() else X[keep_mask]

    vector_digests = [int(compute_digest(vector.tobytes()), 16) for vector in X]
    rows = pd.DataFrame(
        {
            "start": matches["start"].fillna(matches["region_start"]),
            "end": matches["end"].fillna(matches["region_end"]),
            "has_speech": True,
            "is_detected": matches.duplicated("region_index", keep=False),
            "waveform_digest": np.array(vector_digests, np.uint64),
            "recording_digest": pd.util.hash_array(matches["file"].to_numpy(object)),
            "region_index": matches["region_index"],
        }
    )
    return ExtractionResult(rows.reset_index(drop=True), X, dict(sorted(errors.items())))


def _normalise_paths(paths: Iterable[str]) -> list[str]:
    return [unicodedata.normalize("NFC", path.replace("\\", "/")) for path in paths]


def _normalise_keys(keys: pd.DataFrame, vector_file: Path) -> pd.DataFrame:
    """Return `path`, the absolute `file`, times in seconds and the `row_index` of each vector."""
    paths = _normalise_paths(keys["path" if "path" in keys else "file"].fillna("").map(str))
    files = _normalise_paths(keys["file"].fillna("").map(str)) if "file" in keys else paths
    directory = str(vector_file.parent)
    stored = pd.DataFrame({"path": paths, "row_index": np.arange(len(keys))}, keys.index)
    stored["file"] = _normalise_paths(
        os.path.normpath(os.path.join(directory, file))  # noqa: PTH118
        for file in files
    )
    for name in "start", "end":
        stored[name] = parse_seconds(keys[name], vector_file.name) if name in keys else np.nan
    return stored


def _match_regions(
    requested: pd.DataFrame, stored: pd.DataFrame, vector_file: Path
) -> pd.DataFrame:
    """Return the pairs of a region and a stored row, by file where possible and else by path."""
    has_stored_file = requested["file"].isin(stored["file"])
    unclaimed = stored[~stored["file"].isin(requested["file"])]
    by_path = _match_times(requested[~has_stored_file], unclaimed.drop(columns="file"), "path")
    file_counts = by_path.groupby("row_index")["file"].nunique()
    if len(shared_rows := file_counts.index[file_counts > 1]):
        raise CrossemoError(
            f"{vector_file} has '{stored['path'].iloc[shared_rows[0]]}', which is a clip in more "
            "than one corpus. Give full paths in that file."
        )
    by_file = _match_times(requested[has_stored_file], stored.drop(columns="path"), "file")
    matches = pd.concat([by_file, by_path])
    return matches.sort_values(["region_index", "start"], kind="stable", ignore_index=True)


def _match_times(requested: pd.DataFrame, stored: pd.DataFrame, key: str) -> pd.DataFrame:
    """Join on `key` and equal times, or for a region without such a row, on inclusion."""
    requested = requested.assign(
        lower=requested["region_start"].fillna(0).round(_TIME_DECIMALS),
        upper=requested["region_end"].round(_TIME_DECIMALS),
    )
    stored = stored.assign(
        lower=stored["start"].fillna(0).round(_TIME_DECIMALS),
        upper=stored["end"].round(_TIME_DECIMALS),
    )
    exact_matches = requested.merge(stored, on=[key, "lower", "upper"])
    remainder = requested[~requested["region_index"].isin(exact_matches["region_index"])]
    pairs = remainder.merge(stored, on=key, suffixes=("", "_stored"))
    is_inside = (pairs["lower_stored"] >= pairs["lower"]) & (
        pairs["upper"].isna() | (pairs["upper_stored"] <= pairs["upper"])
    )
    return pd.concat([exact_matches, pairs[is_inside]])
