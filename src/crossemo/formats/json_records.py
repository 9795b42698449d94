"""Reading JSON and JSON Lines files as lists of records."""

import json
from pathlib import Path
from typing import Any

from crossemo.core.errors import CrossemoError
from crossemo.formats.text import get_format_suffix, read_text

type Record = dict[str, Any]

JSON_SUFFIXES = frozenset({".json", ".jsonl", ".ndjson"})


def read_json_records(path: Path) -> list[Record]:
    """Return the records of a JSON file.

    Args:
        path: A sequence of objects as in JSON Lines, an array of objects, or a `.json` file with
            one object of objects. In the last form, each key becomes its record's `ID`.

    Raises:
        CrossemoError: If the file is not JSON, repeats a key, or has a record that is no object.
        OSError: If the file cannot be read.
    """

    def build_object(pairs: list[tuple[str, Any]]) -> Record:
        record: Record = {}
        for key, value in pairs:
            if key in record:
                raise CrossemoError(f"{path.name} has the key '{key}' twice in one object.")
            record[key] = value
        return record

    decoder = json.JSONDecoder(object_pairs_hook=build_object)
    text, values, offset = read_text(path), [], 0
    while offset < len(text):
        if text[offset].isspace():
            offset += 1
            continue
        try:
            value, offset = decoder.raw_decode(text, offset)
        except json.JSONDecodeError as error:
            raise CrossemoError(
                f"{path.name}, line {error.lineno}, column {error.colno} is not valid JSON: "
                f"{error.msg}."
            ) from error
        values.append(value)
    if len(values) == 1 and isinstance(values[0], list):
        values = values[0]
    elif len(values) == 1 and get_format_suffix(path) == ".json" and _is_keyed_by_id(values[0]):
        values = [{"ID": key} | record for key, record in values[0].items()]
    for number, value in enumerate(values, 1):
        if not isinstance(value, dict):
            raise CrossemoError(
                f"{path.name}, record {number} must be a JSON object, got {value!r:.60}."
            )
    return values


def _is_keyed_by_id(value: object) -> bool:
    return isinstance(value, dict) and all(isinstance(item, dict) for item in value.values())
