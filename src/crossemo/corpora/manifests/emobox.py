"""EmoBox metadata, in JSON or JSON Lines. Its `channel` is a channel count, not an index."""

import pandas as pd

from crossemo.core.errors import CrossemoError
from crossemo.corpora.manifests.base import ManifestFile, ManifestFormat


def _read_manifest(file: ManifestFile) -> pd.DataFrame:
    table = file.table
    if "type" in table and len(feature_rows := table.index[table["type"] == "feature"]):
        raise CrossemoError(
            f"{file.path.name}, row {feature_rows[0]} has the type 'feature', which names an array "
            "of features. Only the type 'raw', which names audio, is read."
        )
    return table


MANIFEST_FORMAT = ManifestFormat(
    "emobox",
    "an EmoBox metadata file, in JSON or JSON Lines",
    lambda file: file.has_columns("key", "dataset", "wav"),
    _read_manifest,
)
