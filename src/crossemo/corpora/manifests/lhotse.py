"""lhotse's manifests of cuts, supervisions and recordings, in JSON or JSON Lines."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from crossemo.core.errors import CrossemoError
from crossemo.core.progress import format_count, record_warning
from crossemo.corpora.corpus import CHANNEL_COLUMN
from crossemo.corpora.manifests.base import ManifestFile, ManifestFormat
from crossemo.formats.json_records import JSON_SUFFIXES, Record
from crossemo.formats.text import get_format_suffix

_SUPERVISION_FIELDS = "speaker", "gender", "language", "text"
_DURATION_TOLERANCE_SECONDS = 1e-3


def _is_manifest(file: ManifestFile) -> bool:
    if get_format_suffix(file.path) not in JSON_SUFFIXES:
        return False
    return (
        file.has_columns("id", "supervisions")
        or file.has_columns("id", "tracks")
        or file.has_columns("id", "sources", "sampling_rate")
        or (file.has_columns("id", "recording_id", "start", "duration") and not _has_path(file))
    )


def _has_path(file: ManifestFile) -> bool:
    return any(file.has_columns(name) for name in ("path", "file", "audio", "wav"))


def _read_manifest(file: ManifestFile) -> pd.DataFrame:
    try:
        if file.has_columns("sources"):
            supervisions_path = _find_sibling(file.path, "recordings", "supervisions")
            rows = list(
                _iter_supervision_rows(ManifestFile(supervisions_path), file)
                if supervisions_path
                else (_build_row(record, {"id": record["id"]}) for record in _list_records(file))
            )
        elif file.has_columns("recording_id"):
            recordings_path = _find_sibling(file.path, "supervisions", "recordings")
            if recordings_path is None:
                raise CrossemoError(
                    "its supervisions need a manifest of recordings in the same directory, with "
                    "'recordings' in place of 'supervisions' in its name."
                )
            rows = list(_iter_supervision_rows(file, ManifestFile(recordings_path)))
        else:
            rows = [row for cut in _list_records(file) for row in _iter_cut_rows(cut)]
    except CrossemoError as error:
        raise CrossemoError(f"{file.path.name}: {error}") from error
    except KeyError as error:
        raise CrossemoError(
            f"{file.path.name}: a lhotse record lacks the field {error}."
        ) from error
    except (TypeError, AttributeError) as error:
        raise CrossemoError(
            f"{file.path.name}: a lhotse record has a field of the wrong type: {error}."
        ) from error
    return pd.DataFrame(rows, pd.RangeIndex(1, len(rows) + 1), dtype=object)


def _list_records(file: ManifestFile) -> list[Record]:
    """Return the records without the null values that absent fields have in a data frame."""
    return [
        {str(key): value for key, value in record.items() if pd.isna(value) is not True}
        for record in file.table.to_dict("records")
    ]


def _find_sibling(path: Path, kind: str, sibling_kind: str) -> Path | None:
    sibling = path.with_name(path.name.replace(kind, sibling_kind))
    return sibling if sibling != path and sibling.is_file() else None


def _iter_supervision_rows(
    supervisions_file: ManifestFile, recordings_file: ManifestFile
) -> Iterator[Record]:
    recordings = {record["id"]: record for record in _list_records(recordings_file)}
    unused_ids = set(recordings)
    for supervision in _list_records(supervisions_file):
        recording_id = supervision["recording_id"]
        if recording_id not in recordings:
            raise CrossemoError(
                f"the supervision '{supervision['id']}' is in the recording '{recording_id}', "
                f"which {recordings_file.path.name} does not list."
            )
        unused_ids.discard(recording_id)
        yield _build_row(recordings[recording_id], supervision)
    if unused_ids:
        record_warning(
            f"{recordings_file.path.name}: ignored {format_count(len(unused_ids), 'recording')} "
            f"with no supervision (first: {min(unused_ids)})."
        )


def _iter_cut_rows(cut: Record) -> Iterator[Record]:
    if "recording" not in cut:
        raise CrossemoError(
            f"the {cut.get('type', 'cut')} '{cut['id']}' is not a region of one recording. Mixed, "
            "padded and feature-only cuts are not read."
        )
    # A supervision's start is relative to its cut. A cut without one is a single clip.
    whole_cut = {"id": cut["id"], "start": 0, "duration": cut["duration"]}
    for supervision in cut.get("supervisions") or [whole_cut]:
        region = {"channel": cut.get("channel")} | supervision
        region["start"] = _get_seconds(cut, "start") + _get_seconds(supervision, "start")
        region["custom"] = (cut.get("custom") or {}) | (supervision.get("custom") or {})
        yield _build_row(cut["recording"], region)


def _build_row(recording: Record, region: Record) -> Record:
    transforms = {transform["name"] for transform in recording.get("transforms") or ()}
    if transforms - {"Resample"}:
        raise CrossemoError(
            f"the recording '{recording['id']}' has the transforms {sorted(transforms)}, which "
            "are not applied here. Give the manifest from before the augmentation."
        )
    row = {"id": region["id"], **_select_source(recording, region.get("channel"))}
    if "duration" in region:
        start = _get_seconds(region, "start")
        end = round(start + _get_seconds(region, "duration"), 9)
        if start or abs(end - _get_seconds(recording, "duration")) > _DURATION_TOLERANCE_SECONDS:
            row |= {"start": round(start, 9), "end": end}
    row |= {name: region[name] for name in _SUPERVISION_FIELDS if name in region}
    custom_fields = (region.get("custom") or {}).items()
    return row | {
        name: value
        for name, value in custom_fields
        if name not in {*row, "start", "end"} and not isinstance(value, dict)
    }


def _get_seconds(record: Record, field: str) -> float:
    try:
        return float(record[field])
    except (TypeError, ValueError) as error:
        raise CrossemoError(
            f"the {field} of '{record['id']}' must be a number of seconds, got "
            f"{record[field]!r:.60}."
        ) from error


def _select_source(recording: Record, channel: int | list[int] | None) -> Record:
    """Return the file that holds a region's channels, and the channel's number within it."""
    sources = recording["sources"]
    all_channels = [index for source in sources for index in source["channels"]]
    channels = [channel] if isinstance(channel, int) else channel or all_channels
    source = next((source for source in sources if set(channels) <= set(source["channels"])), None)
    if source is None or 1 < len(channels) < len(source["channels"]):
        raise CrossemoError(
            f"the channels {channels} of the recording '{recording['id']}' are neither one "
            "channel nor all channels of one file."
        )
    if source["type"] != "file":
        raise CrossemoError(
            f"the recording '{recording['id']}' has a source of type '{source['type']}'. Only "
            "the type 'file' is read: commands are never run, and URLs are never fetched."
        )
    if len(channels) == len(source["channels"]):
        return {"path": source["source"]}
    return {"path": source["source"], CHANNEL_COLUMN: source["channels"].index(channels[0]) + 1}


MANIFEST_FORMAT = ManifestFormat(
    "lhotse",
    "a lhotse manifest of cuts, supervisions or recordings",
    _is_manifest,
    _read_manifest,
)
