"""Reading Parquet and Arrow tables, with the class names that Hugging Face stores in them."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from crossemo.core.errors import require_extra

ARROW_SUFFIXES = frozenset({".parquet", ".arrow"})


def read_arrow_frame(path: Path) -> pd.DataFrame:
    """Return a Parquet file or an Arrow stream file as a data frame, with class codes decoded.

    Args:
        path: A `.parquet` or `.arrow` file.

    Raises:
        CrossemoError: If the `parquet` extra is not installed.
        OSError: If the file cannot be read.
        ValueError: If the file is not in that format.
    """
    require_extra("pyarrow", "parquet", "Reading Parquet")
    import pyarrow.ipc
    import pyarrow.parquet

    with path.open("rb") as file:
        if path.suffix.lower() == ".parquet":
            table = pyarrow.parquet.ParquetFile(file).read()
        else:
            table = pyarrow.ipc.open_stream(file).read_all()
    metadata = json.loads((table.schema.metadata or {}).get(b"huggingface", "{}"))
    return decode_class_labels(table.to_pandas(), metadata.get("info", {}).get("features") or {})


def decode_class_labels(frame: pd.DataFrame, features: Mapping[str, Any]) -> pd.DataFrame:
    """Return `frame` with the codes of each `ClassLabel` column replaced by the class names.

    Args:
        frame: The rows of a Hugging Face data set.
        features: Its `Features.to_dict()`. The code -1, for no label, becomes a missing value.
    """
    for name, feature in features.items():
        if name in frame and isinstance(feature, dict) and feature.get("_type") == "ClassLabel":
            frame = frame.assign(**{name: frame[name].map(dict(enumerate(feature["names"])))})
    return frame
