"""The standard columns of a corpus table, and their aliases."""

from difflib import get_close_matches

import pandas as pd

from crossemo.core.errors import CrossemoError
from crossemo.corpora.corpus import CHANNEL_COLUMN
from crossemo.formats.tables import normalise_column_name

PATH_ALIASES = [
    "path", "file", "file_name", "filename", "file_path", "filepath", "audio", "audio_path",
    "audio_file", "audio_filepath", "audio_filename", "wav", "wav_path", "wav_file", "wav_filename",
]  # fmt: skip
#: The normalised names of each standard column, in order of preference.
COLUMN_ALIASES = {
    "path": PATH_ALIASES,
    "emotion": ["emotion", "emotions", "label", "labels", "class", "emo"],
    "speaker": ["speaker", "speakers", "speaker_id", "speakerid", "spkrid", "spk_id", "spk"],
    "gender": ["gender", "sex"],
    **{name: [name] for name in ("sentence", "age", "language", "corpus", CHANNEL_COLUMN)},
}


def rename_standard_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with standard names for the columns that have an alias. Times are excluded."""
    names = {normalise_column_name(name): name for name in table.columns}
    renames = {}
    for standard_name, aliases in COLUMN_ALIASES.items():
        if alias := next((alias for alias in aliases if alias in names), None):
            renames[names.pop(alias)] = standard_name
    # A leading underscore marks an internal column.
    renames |= {name: f"column{name}" for name in names.values() if name.startswith("_")}
    return table.rename(columns=renames)


def check_misspelt_columns(
    column_names: list[str], missing_names: list[str], source_name: str
) -> None:
    """Check that no column is a probable misspelling of a standard column that the table lacks.

    Args:
        column_names: The names of the columns that were not recognised.
        missing_names: The standard columns that the table lacks.
        source_name: The table's name, for error messages.

    Raises:
        CrossemoError: If a name in `column_names` is close to one in `missing_names`.
    """
    names = {normalise_column_name(name): name for name in column_names}
    for standard_name in missing_names:
        # A longer name with the same prefix, such as "started", is not a misspelling.
        candidates = [name for name in names if not name[:-1].startswith(standard_name)]
        if matches := get_close_matches(standard_name, candidates, n=1, cutoff=0.8):
            raise CrossemoError(
                f"{source_name} has the column '{names[matches[0]]}'. Did you mean "
                f"'{standard_name}'? Rename it to that, or if it is something else, to a name "
                "that is less alike."
            )
