"""ELAN's annotation format, EAF, on pympi."""

import mimetypes
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

from crossemo.core.errors import CrossemoError
from crossemo.data.turns import Turn
from crossemo.formats.annotations.text import get_stem
from crossemo.formats.annotations.tiers import Tier, convert_tiers_to_turns, convert_turns_to_tiers

_SCHEMA_ATTRIBUTE = "{http://www.w3.org/2001/XMLSchema-instance}noNamespaceSchemaLocation"
_TRANSCRIPT_TIER_PREFIXES = "tx", "text", "transcri", "orth", "utterance"


def read_elan(path: Path) -> dict[str, list[Turn]]:
    """Return under the id "" the turns in the top-level tiers of an EAF file.

    Raises:
        CrossemoError: If the file is not EAF, or its times are not determined.
    """
    from pympi.Elan import Eaf, parse_eaf

    document = Eaf()
    document.remove_tier("default")
    # pympi deletes this attribute after parsing, and fails on a file that lacks it.
    document.adocument[_SCHEMA_ATTRIBUTE] = ""
    try:
        parse_eaf(path, document, suppress_version_warning=True)
        offset_ms = _get_time_origin(document, path)
        tiers = [
            _read_tier(document, name, offset_ms, path.name)
            for name, (_, _, attributes, _) in document.tiers.items()
            if not attributes.get("PARENT_REF")
        ]
    except CrossemoError, OSError:
        raise
    except Exception as error:  # pympi raises bare exceptions, and KeyError for an attribute.
        cause = f"{error} is missing" if isinstance(error, KeyError) else error.__context__ or error
        raise CrossemoError(f"{path.name} is not a valid ELAN file: {cause}.") from error
    if (unit := document.header.get("TIME_UNITS", "milliseconds")) != "milliseconds":
        raise CrossemoError(f"{path.name} has TIME_UNITS '{unit}'; expected 'milliseconds'.")
    return {"": convert_tiers_to_turns(tiers, path.name)}


def encode_elan(turns: Sequence[Turn], recording_path: str, duration: float) -> bytes:
    """Return an EAF file that links to the recording, with a tier per speaker and channel."""
    from pympi.Elan import Eaf, to_string

    document = Eaf(author="crossemo")
    document.remove_tier("default")
    # The schema requires a date. A constant one keeps equal predictions byte-identical.
    document.adocument["DATE"] = "1970-01-01T00:00:00+00:00"
    document.header["TIME_UNITS"] = "milliseconds"
    file_name = PurePosixPath(recording_path.replace("\\", "/")).name
    if file_name.isprintable():
        media_type = mimetypes.guess_file_type(file_name)[0] or "audio/*"
        document.add_linked_file(file_name, f"./{file_name}", media_type)
    for tier in convert_turns_to_tiers(turns):
        document.add_tier(tier.name, part=tier.participant or None)
        for start, end, text in tier.intervals:
            start_ms = round(start * 1000)
            document.add_annotation(tier.name, start_ms, max(round(end * 1000), start_ms + 1), text)
    content: str = to_string(document)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{content}'.encode(errors="replace")


def _get_time_origin(document: Any, path: Path) -> int:
    """Return the time in the media, in milliseconds, at which the annotations' time is 0."""
    descriptors = document.media_descriptors
    matching = [d for d in descriptors if get_stem(unquote(d.get("MEDIA_URL", ""))) == path.stem]
    origins = {int(descriptor.get("TIME_ORIGIN", 0)) for descriptor in matching or descriptors}
    if len(origins) > 1:
        raise CrossemoError(
            f"{path.name} links media with different offsets, {sorted(origins)} ms. Unlink all "
            "but the recording, or name the file after it."
        )
    return origins.pop() if origins else 0


def _read_tier(document: Any, name: str, offset_ms: int, file_name: str) -> Tier:
    """Return a top-level tier, with the text of a dependent transcript tier if it has one."""
    annotations, _, attributes, _ = document.tiers[name]
    transcript = {
        parent_id: text
        for child_name, (_, references, child_attributes, _) in document.tiers.items()
        if child_attributes.get("PARENT_REF") == name
        and child_name.lower().startswith(_TRANSCRIPT_TIER_PREFIXES)
        and not name.lower().startswith(("speaker", *_TRANSCRIPT_TIER_PREFIXES))
        for parent_id, text, *_ in references.values()
    }
    intervals = []
    for annotation_id, (start_slot, end_slot, text, _) in annotations.items():
        start_ms, end_ms = document.timeslots[start_slot], document.timeslots[end_slot]
        if start_ms is None or end_ms is None:
            raise CrossemoError(
                f"{file_name}: annotation {annotation_id} of the tier '{name}' has no time. "
                "Align it in ELAN."
            )
        text = transcript.get(annotation_id) or text
        intervals.append(((start_ms + offset_ms) / 1000, (end_ms + offset_ms) / 1000, text))
    return Tier(name, intervals, attributes.get("PARTICIPANT", "").strip())
