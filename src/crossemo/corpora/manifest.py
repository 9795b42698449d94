"""Reading a file that lists clips: a plain table, or another toolkit's manifest."""

from functools import partial
from pathlib import Path

import pandas as pd

from crossemo.corpora.manifests import MANIFEST_FORMATS
from crossemo.corpora.manifests.base import ManifestFile
from crossemo.corpora.paths import find_base_directory
from crossemo.corpora.table import standardise_table
from crossemo.formats.tables import TABLE_SUFFIXES

TABLE_LAYOUT = "table"
MANIFEST_SUFFIXES = TABLE_SUFFIXES | {
    Path(manifest_format.file_name).suffix
    for manifest_format in MANIFEST_FORMATS.values()
    if manifest_format.file_name
}


def read_manifest(
    path: Path, data_root: Path | None = None, *, detect_format: bool = True
) -> tuple[str, pd.DataFrame]:
    """Return the name of a file's format, and its clips as `standardise_table` returns them.

    Args:
        path: The file's absolute path.
        data_root: The directory that relative paths start from. By default that is a plain
            table's own directory, and the result of `find_base_directory` for a manifest.
        detect_format: If False, the file is read as a plain table.

    Raises:
        CrossemoError: If the file is unreadable or malformed.
    """
    file = ManifestFile(path)
    for name, manifest_format in MANIFEST_FORMATS.items() if detect_format else ():
        if manifest_format.matches(file):
            frame = manifest_format.read(file)
            base_directory = data_root or partial(find_base_directory, manifest_path=path)
            return name, standardise_table(frame, base_directory, path.name, frame.index.tolist())
    row_numbers = file.table.index.tolist()
    table = standardise_table(file.table, data_root or path.parent, path.name, row_numbers)
    return TABLE_LAYOUT, table
