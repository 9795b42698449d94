"""Kaldi data directories: `wav.scp`, and optionally `segments`, `utt2spk` and the like."""

import re
from pathlib import Path

import pandas as pd

from crossemo.core.errors import CrossemoError
from crossemo.core.progress import format_count, record_warning
from crossemo.corpora.corpus import CHANNEL_COLUMN
from crossemo.corpora.manifests.base import ManifestFile, ManifestFormat
from crossemo.formats.tables import translate_read_errors
from crossemo.formats.text import open_text

_COLUMN_BY_UTTERANCE_FILE = {
    "utt2spk": "speaker",
    **dict.fromkeys(["utt2emo", "utt2emotion", "utt2label"], "emotion"),
    "utt2lang": "language",
    "utt2gender": "gender",
    "utt2age": "age",
    "text": "text",
}
_COLUMN_BY_SPEAKER_FILE = {"spk2gender": "gender", "spk2age": "age"}
# Standard input, or an offset into an archive, as in `audio.ark:1234`.
_NON_FILE_ENTRY = re.compile(r"-|.+:\d+(?:\[.*\])?")


def _read_data_directory(file: ManifestFile) -> pd.DataFrame:
    directory = file.path.parent
    recordings = _read_recordings(file.path)
    if (directory / "segments").is_file():
        table = _read_segments(directory / "segments", recordings)
    else:
        table = pd.DataFrame({"utterance_id": list(recordings), "path": list(recordings.values())})
    for file_name, column in _COLUMN_BY_UTTERANCE_FILE.items():
        if column not in table and (directory / file_name).is_file():
            values = _read_mapping(directory / file_name)
            _warn_about_unused_ids(values, table["utterance_id"], file_name, "no audio")
            table[column] = table["utterance_id"].map(values)
            if len(unlisted_ids := table["utterance_id"][table[column].isna()]):
                record_warning(
                    f"{file_name}: no line for {format_count(len(unlisted_ids), 'utterance')} "
                    f"(first: {unlisted_ids.iloc[0]:.60})."
                )
    if "speaker" not in table and (directory / "spk2utt").is_file():
        speakers = {
            utterance_id: speaker
            for speaker, utterance_ids in _read_mapping(directory / "spk2utt").items()
            for utterance_id in utterance_ids.split()
        }
        table["speaker"] = table["utterance_id"].map(speakers)
    for file_name, column in _COLUMN_BY_SPEAKER_FILE.items():
        if "speaker" in table and column not in table and (directory / file_name).is_file():
            table[column] = table["speaker"].map(_read_mapping(directory / file_name))
    table.index = pd.RangeIndex(1, len(table) + 1)
    if "recording_id" not in table:
        return table
    # Kaldi sorts segments by speaker. Outputs follow the table's order, so restore time order.
    keys = table[["recording_id"]].assign(start=pd.to_numeric(table["start"], errors="coerce"))
    return table.loc[keys.sort_values(["recording_id", "start"]).index]


def _read_mapping(path: Path) -> dict[str, str]:
    """Return the rest of each line by its first field."""
    with translate_read_errors(path):
        lines = open_text(path).readlines()
    values = {}
    for number, line in enumerate(lines, 1):
        if fields := line.split(maxsplit=1):
            if fields[0] in values:
                raise CrossemoError(f"{path}, line {number} repeats the id '{fields[0]:.60}'.")
            values[fields[0]] = "".join(fields[1:]).strip()
    return values


def _read_recordings(path: Path) -> dict[str, str]:
    recordings = _read_mapping(path)
    for recording_id, entry in recordings.items():
        if entry.endswith("|") or entry.startswith("|"):
            raise CrossemoError(
                f"{path}: the entry for '{recording_id}' is a command, and commands are never "
                f"run: {entry:.120} Replace it with the path of the audio file, in any format."
            )
        if not entry or _NON_FILE_ENTRY.fullmatch(entry):
            raise CrossemoError(
                f"{path}: the entry for '{recording_id:.60}' must be the path of an audio file, "
                f"got '{entry:.120}'. Kaldi archives and standard input are not read."
            )
    return recordings


def _read_segments(path: Path, recordings: dict[str, str]) -> pd.DataFrame:
    rows = []
    for utterance_id, entry in _read_mapping(path).items():
        fields = entry.split()
        if not (len(fields) == 3 or (len(fields) == 4 and fields[3].isdecimal())):
            raise CrossemoError(
                f"{path}: each line must be an utterance id, a recording id, a start, an end and "
                f"optionally a channel, got '{utterance_id:.60} {entry:.120}'."
            )
        recording_id, start, end, *channel = fields
        if recording_id not in recordings:
            raise CrossemoError(
                f"{path}: '{utterance_id}' is in the recording '{recording_id}', which wav.scp "
                "does not list."
            )
        row = {"utterance_id": utterance_id, "recording_id": recording_id, "start": start}
        row["path"] = recordings[recording_id]
        row["end"] = "" if re.fullmatch(r"-1(?:\.0*)?", end) else end
        if channel:
            row[CHANNEL_COLUMN] = str(int(channel[0]) + 1)
        rows.append(row)
    if not rows:
        raise CrossemoError(f"{path} is empty. Remove it to use whole recordings.")
    table = pd.DataFrame(rows)
    _warn_about_unused_ids(recordings, table["recording_id"], "wav.scp", "no line in segments")
    return table


def _warn_about_unused_ids(
    values: dict[str, str], used_ids: pd.Series, file_name: str, reason: str
) -> None:
    if unused_ids := sorted(values.keys() - set(used_ids)):
        record_warning(
            f"{file_name}: ignored {format_count(len(unused_ids), 'id')} with {reason} "
            f"(first: {unused_ids[0]:.60})."
        )


MANIFEST_FORMAT = ManifestFormat(
    "kaldi",
    "a Kaldi data directory, or its wav.scp",
    lambda file: file.path.suffix.lower() == ".scp",
    _read_data_directory,
    file_name="wav.scp",
)
