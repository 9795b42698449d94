"""Telling the feature columns of a table of vectors from its labels and other metadata."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from crossemo.core.limits import MAX_CLASS_COUNT
from crossemo.core.progress import record_warning
from crossemo.core.types import Array, FloatArray
from crossemo.data.labels import EMOTIONS, normalise_label
from crossemo.data.missing_values import MISSING_VALUES
from crossemo.formats.tables import normalise_column_name

# These are documented as ignored, so they need no warning.
_STANDARD_NAMES = {
    "path", "file", "start", "end", "emotion", "label", "class", "target", "speaker", "sentence",
    "age", "gender", "language", "corpus", "split",
}  # fmt: skip
# A word that marks a name as a label or as metadata, wherever in the name it is.
_METADATA_WORD = re.compile(
    r"(?:label|emotion|emo|target|categor(?:y|ie)|speaker|spkr?|rating|rater|annotator|fold|split|"
    r"session|subject|participant|actor)s?(?:ids?|idx|index|code|name|class|label)?|"
    r"class(?:es|id|idx|name|label)?|gold|truth|groundtruth|sentiment|gender|sex|age|"
    r"valence|arousal|dominance|activation|emo(?:act|val|dom)"
)
# Names that mark metadata only as a whole: `hammarberg_index` is a feature.
_METADATA_NAME = re.compile(
    r"y(?:_?(?:true|train|test))?|gt|id|idx|index|key|name|text|transcript|channel|audio_channel|"
    r"dataset|(?:file|utt|utterance|clip|segment)_?(?:id|name|path)|(?:start|end)_?time|begin|stop"
)
_NUMBERED_NAME = re.compile(r"(.*?)_?\d+")
# A list of numbers matches too, so that it is reported as invalid and not ignored.
_NUMBER_START = re.compile(r"\W*(?:\d|inf$|true$|false$)")
_MIN_SERIES_LENGTH = 3


def select_feature_columns(names: list[str], sample: Array, source_name: str) -> list[int]:
    """Return the indices of the columns that hold features.

    A numeric label among the features would leak into every score, so a column is excluded if its
    name is that of a label, an emotion or other metadata. So is a column of text.

    Args:
        names: All column names.
        sample: The first rows, as an object array of shape (rows, columns).
        source_name: The table's name, for the warning that lists excluded columns.
    """
    candidates = {
        index: name
        for index, name in enumerate(map(normalise_column_name, names))
        if name and name not in _STANDARD_NAMES and not name.startswith("unnamed")
    }
    series_names = _find_series_prefixes(list(candidates.values()))
    text_indices = [
        index
        for index, name in candidates.items()
        if name not in series_names and _is_text_column(sample[:, index])
    ]
    if text_indices:
        text_names = _format_names([names[index] for index in text_indices])
        record_warning(f"{source_name}: ignored {text_names}, with text and no numbers.")
        candidates = {key: name for key, name in candidates.items() if key not in text_indices}
    excluded = [
        index
        for index, name in candidates.items()
        if _is_metadata_name(name, series_names.get(name))
    ]
    # With nothing else, columns such as `emotion_0` or `anger` are a model's outputs.
    if len(excluded) == len(candidates) > 1:
        excluded = [index for index in excluded if _METADATA_NAME.fullmatch(candidates[index])]
    if excluded:
        record_warning(
            f"{source_name}: ignored {_format_names([names[index] for index in excluded])}, "
            "named like a label or other metadata. Rename a column that is a feature."
        )
    return sorted(candidates.keys() - excluded)


def drop_code_columns(X: FloatArray, names: list[str], source_name: str) -> FloatArray:
    """Return `X` without the integer columns that lie outside a numbered series of features.

    Beside `x0`, `x1` and so on, an integer column under another name is probably a code for a
    label. In a table without such a series it may be a feature, so it only causes a warning.

    Args:
        X: Values of shape (rows, columns).
        names: Each column's name.
        source_name: The table's name, for warnings.
    """
    normalised_names = [normalise_column_name(name) for name in names]
    series_names = _find_series_prefixes(normalised_names)
    integer_columns = [
        index
        for index, name in enumerate(normalised_names)
        if name not in series_names and len(X) and not (X[:, index] % 1 > 0).any()
    ]
    if 2 * len(series_names) > len(names) and integer_columns:
        record_warning(
            f"{source_name}: ignored {_format_names([names[i] for i in integer_columns])}, with "
            "integer values like a label's. If that is a feature, number it like the others."
        )
        return np.delete(X, integer_columns, axis=1)
    max_code_count = min(MAX_CLASS_COUNT, len(X) // 2)
    code_names = [
        names[index]
        for index in integer_columns
        if 1 < len(np.unique(X[:, index])) <= max_code_count
    ]
    if code_names:
        record_warning(
            f"{source_name}: the features include {_format_names(code_names)}, with few integer "
            "values like a label's. Remove a label, since it would inflate every score."
        )
    return X


def _is_text_column(cells: Array) -> bool:
    values = [
        str(cell).strip().lower()
        for cell in cells
        if isinstance(cell, str) or pd.isna(cell) is not True
    ]
    values = [value for value in values if value not in MISSING_VALUES]
    return bool(values) and not any(map(_NUMBER_START.match, values))


def _find_series_prefixes(names: list[str]) -> dict[str, str]:
    """Return the prefix of each name that belongs to a numbered series, such as `x0`, `x1`."""
    prefixes = {name: match[1] for name in names if (match := _NUMBERED_NAME.fullmatch(name))}
    counts = Counter(prefixes.values())
    return {name: p for name, p in prefixes.items() if counts[p] >= _MIN_SERIES_LENGTH}


def _is_metadata_name(name: str, series_prefix: str | None) -> bool:
    if series_prefix is not None:
        # `label_0` is a one-hot label, but `speaker_embedding_0` is a feature.
        return bool(_METADATA_WORD.fullmatch(series_prefix))
    return bool(
        _METADATA_NAME.fullmatch(name)
        or normalise_label(name.removeprefix("is_")) in EMOTIONS
        or any(map(_METADATA_WORD.fullmatch, re.findall(r"[a-z]+", name)))
    )


def _format_names(names: list[str]) -> str:
    quoted_names = [f"'{name}'" for name in names[:8]] + ["..."] * (len(names) > 8)
    return f"the column{'s' * (len(names) > 1)} {', '.join(quoted_names)}"
