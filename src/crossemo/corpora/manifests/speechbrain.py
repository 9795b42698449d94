"""SpeechBrain's JSON and CSV manifests. Their `start` and `stop` count samples."""

import pandas as pd

from crossemo.core.errors import CrossemoError
from crossemo.corpora.manifests.base import ManifestFile, ManifestFormat

# `{data_root}/` in JSON and `$data_root/` in CSV. A recipe supplies the value.
_ROOT_PLACEHOLDER = r"^(?:\{\w+\}|\$\w+)[/\\]*"


def _read_manifest(file: ManifestFile) -> pd.DataFrame:
    table = file.table.astype(object)
    if any(isinstance(cell, dict) for cell in table["wav"]):
        regions = [cell if isinstance(cell, dict) else {"file": cell} for cell in table["wav"]]
        for number, region in zip(table.index, regions, strict=True):
            if "file" not in region:
                raise CrossemoError(
                    f"{file.path.name}, row {number}: 'wav' must be a path or an object with the "
                    f"key 'file', got the keys {list(region)}."
                )
        fields = pd.DataFrame(regions, table.index, dtype=object).rename(columns={"file": "wav"})
        table = table.assign(**{name: fields[name] for name in fields.columns})
    table["wav"] = table["wav"].astype("str").str.replace(_ROOT_PLACEHOLDER, "", regex=True)
    offsets = table.reindex(columns=["start", "stop"]).apply(pd.to_numeric, errors="coerce")
    # A table with `end`, or with fractions, is not following SpeechBrain's convention.
    if "end" in table or offsets.isna().all(axis=None) or (offsets % 1 > 0).any(axis=None):
        return table
    table = table.reindex(columns=table.columns.union(["start", "stop"], sort=False))
    # SpeechBrain reads to the end of the file if `stop` equals `start`.
    table["stop"] = table["stop"].mask(offsets["stop"] == offsets["start"].fillna(0))
    return table.rename(columns={"start": "start (samples)", "stop": "stop (samples)"})


MANIFEST_FORMAT = ManifestFormat(
    "speechbrain",
    "a SpeechBrain manifest, in JSON or CSV",
    lambda file: file.has_columns("ID", "wav") and not file.has_columns("path"),
    _read_manifest,
)
