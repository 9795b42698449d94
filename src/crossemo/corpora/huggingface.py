"""Hugging Face data sets: audio folders, directories of shards, and `Dataset` objects."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

import pandas as pd

from crossemo.core.errors import CrossemoError
from crossemo.corpora.corpus import SOURCE_COLUMN
from crossemo.corpora.embedded_audio import EmbeddedAudio
from crossemo.corpora.manifest import read_manifest
from crossemo.formats.arrow import decode_class_labels

_METADATA_FILE_NAMES = "metadata.csv", "metadata.jsonl", "metadata.parquet"
# The Hub's layout, and that of `Dataset.save_to_disk`.
_SHARD_PATTERNS = "**/*.parquet", "**/data-*.arrow"
_SPLIT_NAME = re.compile(r"(?<![a-z])(?:train|validation|valid|dev|test)(?![a-z])")
_BATCH_ROWS = 1000


class HuggingFaceDataset(Protocol):
    """A `Dataset`, `IterableDataset` or `DatasetDict` of the `datasets` package."""

    def with_format(self, type: str) -> Any:
        """Return the data set with its rows in another format."""


def is_huggingface_dataset(value: object) -> bool:
    """Return whether `value` is a data set of the `datasets` package, without importing that."""
    modules = (cls.__module__.partition(".")[0] for cls in type(value).__mro__)
    return "datasets" in modules and hasattr(value, "with_format")


def convert_dataset_to_frame(dataset: Any) -> pd.DataFrame:
    """Return a data set's rows, with class names for class codes and the audio still encoded.

    Args:
        dataset: A `HuggingFaceDataset`. The keys of a `DatasetDict` become the column `split`.
    """
    if isinstance(dataset, Mapping):
        frames = [
            convert_dataset_to_frame(part).assign(split=str(split))
            for split, part in dataset.items()
        ]
    else:
        features = dataset.features.to_dict() if dataset.features else {}
        batches = dataset.with_format("arrow").iter(_BATCH_ROWS)
        frames = [decode_class_labels(batch.to_pandas(), features) for batch in batches]
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=["path"])


def find_metadata_files(root: Path) -> list[Path]:
    """Return the metadata files of the audio folder `root`: at its top, or one for each split."""
    for pattern in "{}", "*/{}":
        for name in _METADATA_FILE_NAMES:
            if paths := sorted(root.glob(pattern.format(name))):
                return paths
    return []


def read_audio_folder(root: Path, metadata_paths: list[Path]) -> pd.DataFrame:
    """Return the clips of an audio folder, with paths relative to `root`.

    Args:
        root: The audio folder.
        metadata_paths: The result of `find_metadata_files`.

    Raises:
        CrossemoError: If a metadata file is malformed.
    """
    tables = []
    for path in metadata_paths:
        try:
            _, table = read_manifest(path, detect_format=False)
        except CrossemoError as error:
            raise CrossemoError(
                f"{error} To ignore that file, add ::layout=emotions or ::layout=unlabelled to "
                "the directory's path."
            ) from error
        if path.parent != root:
            table["path"] = f"{path.parent.name}/" + table["path"]
            table["split"] = table.get("split", path.parent.name)
        tables.append(table)
    return _concatenate_tables(tables)


def find_shards(root: Path) -> list[Path]:
    """Return the Parquet files, or else the Arrow files, under the directory `root`."""
    for pattern in _SHARD_PATTERNS:
        paths = [
            path
            for path in sorted(root.glob(pattern))
            if not any(part.startswith(".") for part in path.relative_to(root).parts)
        ]
        if paths:
            return paths
    return []


def read_shards(root: Path, shard_paths: list[Path]) -> pd.DataFrame:
    """Return the clips of all shards, with the `split` that each shard's path names.

    Args:
        root: The data set's directory.
        shard_paths: The result of `find_shards`.

    Raises:
        CrossemoError: If a shard is malformed.
    """
    tables, shard_names = [], []
    for path in shard_paths:
        _, table = read_manifest(path, detect_format=False)
        shard_name = path.relative_to(root).as_posix()
        if "split" not in table and (splits := _SPLIT_NAME.findall(shard_name.lower())):
            table["split"] = splits[-1]
        tables.append(table)
        shard_names += [shard_name] * len(table)
    table = _concatenate_tables(tables)
    # Shards number their unnamed recordings separately, so a name may occur in several.
    shards = pd.Series(shard_names, table.index)
    is_shared = shards.groupby(table["path"].to_numpy()).transform("nunique") > 1
    table["path"] = table["path"].mask(is_shared, shards + "/" + table["path"])
    for source, name in zip(table[SOURCE_COLUMN], table["path"], strict=True):
        if isinstance(source, EmbeddedAudio):
            source.name = name
    return table


def _concatenate_tables(tables: list[pd.DataFrame]) -> pd.DataFrame:
    table = pd.concat(tables)
    return table.fillna(dict.fromkeys(table.select_dtypes("str").columns, ""))
