"""Reading and writing files of feature vectors: `.npz`, `.csv` and `.parquet`."""

import io
from collections.abc import Sequence
from itertools import batched, chain, islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from crossemo.core.errors import CrossemoError
from crossemo.core.types import Array, FloatArray
from crossemo.formats.arrow import read_arrow_frame
from crossemo.formats.delimited import iter_delimited_rows
from crossemo.formats.tables import (
    encode_csv,
    normalise_column_name,
    split_header,
    translate_read_errors,
)
from crossemo.formats.values import parse_number_matrix, parse_numbers
from crossemo.formats.vector_columns import drop_code_columns, select_feature_columns

VECTOR_FILE_SUFFIXES = ".npz", ".csv", ".parquet"

_PATH_COLUMNS = "path", "file"
_KEY_COLUMNS = (*_PATH_COLUMNS, "start", "end")
# A cell costs about 60 bytes as text and 4 as a number, so text is converted in batches.
_BATCH_CELLS = 200_000
_SAMPLE_ROWS = 100


def encode_vectors(
    keys: pd.DataFrame, X: Array, suffix: str, frames: Sequence[Array] | Array | None = None
) -> bytes:
    """Return the content of a file of vectors.

    Args:
        keys: Each vector's `path` as its corpus gives it, absolute `file`, `start` and `end`.
        X: Vectors of shape (rows, features).
        suffix: One of `VECTOR_FILE_SUFFIXES`.
        frames: Each row's array of shape (frames, bands). Only `.npz` stores them.
    """
    buffer = io.BytesIO()
    if suffix.lower() == ".npz":
        arrays: dict[str, Any] = {name: np.array(keys[name].tolist()) for name in keys.columns}
        if frames is not None and len(frames):
            arrays |= {"frames": np.concatenate(frames), "lengths": [*map(len, frames)]}
        # `np.savez` has a parameter named `file`.
        np.savez(buffer, X=X, files=arrays.pop("file"), **arrays)
        return buffer.getvalue()
    values = pd.DataFrame(X, columns=[f"x{column}" for column in range(X.shape[1])])
    table = pd.concat([keys.reset_index(drop=True), values], axis=1)
    if suffix.lower() == ".csv":
        return encode_csv(table)
    table.to_parquet(buffer, index=False)
    return buffer.getvalue()


def read_vectors(path: Path) -> tuple[pd.DataFrame, FloatArray]:
    """Return the keys and the vectors in a file.

    Args:
        path: A file with one of `VECTOR_FILE_SUFFIXES`.

    Returns:
        Those of the columns `path`, `file`, `start` and `end` that the file has, unparsed, and a
        float32 array of shape (rows, features).

    Raises:
        CrossemoError: If the file is unreadable, or lacks paths or numeric features.
    """
    reader = {".npz": _read_npz, ".parquet": _read_parquet}.get(path.suffix.lower(), _read_csv)
    with translate_read_errors(path):
        keys, X = reader(path)
    if X.ndim != 2 or len(X) != len(keys) or not X.shape[1]:
        raise CrossemoError(
            f"{path} needs one vector for each path, got shape {X.shape} for {len(keys):,} paths."
        )
    return keys, X


def _read_npz(path: Path) -> tuple[pd.DataFrame, FloatArray]:
    try:
        with np.load(path) as arrays:
            names = {"path"} | ({"files", "start", "end"} & set(arrays))
            keys = pd.DataFrame({name.removesuffix("s"): arrays[name] for name in names})
            return keys, arrays["X"].astype(np.float32, copy=False)
    except (KeyError, ValueError, TypeError, EOFError, BadZipFile) as error:
        raise CrossemoError(
            f"{path} must hold the arrays `X` (numbers, a row for each clip) and `path` (strings, "
            f"not objects): {error}"
        ) from error


def _read_parquet(path: Path) -> tuple[pd.DataFrame, FloatArray]:
    table = read_arrow_frame(path)
    table = table if table.index.names == [None] else table.reset_index()
    header = [str(name) for name in table.columns]
    key_indices = _find_key_columns(header)
    if not key_indices.keys() & _PATH_COLUMNS:
        raise CrossemoError(f"{path} has no `path` column.")
    sample = table.head(_SAMPLE_ROWS).to_numpy(object)
    feature_indices = select_feature_columns(header, sample, path.name)
    X = np.empty((len(table), len(feature_indices)), np.float32)
    for column, index in enumerate(feature_indices):
        X[:, column] = parse_numbers(table.iloc[:, index], path.name)
    keys = pd.DataFrame({name: table.iloc[:, index] for name, index in key_indices.items()})
    return keys, drop_code_columns(X, [header[index] for index in feature_indices], path.name)


def _read_csv(path: Path) -> tuple[pd.DataFrame, FloatArray]:
    header, body = split_header(iter_delimited_rows(path), _PATH_COLUMNS, path.name)
    key_indices = _find_key_columns(header)
    leading_rows = list(islice(body, _SAMPLE_ROWS))
    sample = np.array([row for _, row in leading_rows], object).reshape(-1, len(header))
    feature_indices = select_feature_columns(header, sample, path.name)
    feature_names = [header[index] for index in feature_indices]
    key_rows, row_numbers = [], []
    # One growing buffer avoids holding the vectors twice, as concatenating batches would.
    buffer = bytearray()
    for batch in batched(chain(leading_rows, body), _BATCH_CELLS // len(header) + 1, strict=False):
        numbers = [number for number, _ in batch]
        cells = np.array([row for _, row in batch], object)
        values = parse_number_matrix(cells[:, feature_indices], numbers, feature_names, path.name)
        buffer += values.tobytes()
        key_rows += [[row[index].strip() for index in key_indices.values()] for _, row in batch]
        row_numbers += numbers
    X = np.frombuffer(buffer, np.float32).reshape(len(row_numbers), len(feature_indices))
    keys = pd.DataFrame(key_rows, row_numbers, list(key_indices), dtype="str")
    return keys, drop_code_columns(X, feature_names, path.name)


def _find_key_columns(header: list[str]) -> dict[str, int]:
    names = map(normalise_column_name, header)
    return {name: index for index, name in enumerate(names) if name in _KEY_COLUMNS}
