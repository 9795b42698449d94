"""Opening a file or an upload with FFmpeg, safely, and choosing its audio track."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

import av
from av.container import InputContainer
from av.stream import Disposition

from crossemo.audio.headers import Header, inspect_header, make_format_error, open_source
from crossemo.audio.notes import DecodeNote
from crossemo.core.errors import AudioInputError

# Formats that hold their own media. Playlists and the like, which name other files, are not here.
_SELF_CONTAINED_FORMATS = (
    "wav,w64,aiff,au,caf,flac,mp3,aac,ac3,eac3,amr,ogg,matroska,mov,avi,flv,asf,mpeg,mpegts,wv,"
    "ape,tta,nistsphere"
)
#: Options for bytes that are not a file of the user's: no other file or address can be opened.
SANDBOXED_OPEN_OPTIONS = {"format_whitelist": _SELF_CONTAINED_FORMATS, "protocol_whitelist": "none"}
# Formats whose stated duration is a count, not an estimate from the bit rate.
_EXACT_DURATION_FORMATS = {"flac", "aiff", "mov", "matroska", "flv", "avi", "wv", "ape", "tta"}
# Formats that announce a track only with its first packet, and the options that search for it
# through ten minutes of video.
_HEADERLESS_FORMATS = {"mpeg", "mpegts", "flv"}
_DEEP_PROBE_OPTIONS = {"analyzeduration": str(600 * av.time_base), "probesize": str(2**28)}
# The parser of raw AAC numbers the bytes that it receives, which hides those that were skipped.
_UNPARSED_OPTIONS = {"fflags": "+noparse+nofillin"}


@contextmanager
def open_audio(
    source: str | bytes, header: Header | None = None, *, needs_offsets: bool = False
) -> Iterator[tuple[InputContainer, av.AudioStream]]:
    """Open a recording for decoding.

    Args:
        source: A path, or the bytes of a file.
        header: The result of `inspect_header`, if the caller has it.
        needs_offsets: Give each packet of raw AAC its offset in the file. It then has no timestamp.

    Yields:
        The container, and the track that `select_track` chooses.

    Raises:
        AudioInputError: If the file cannot be opened, or has no audio that can be decoded.
    """
    if header is None:
        with open_source(source) as file:
            header = inspect_header(file)
    container = _open_container(source, header, {})
    if get_format_name(container) in _HEADERLESS_FORMATS and not any(
        track.codec_context and track.codec_context.sample_rate for track in container.streams.audio
    ):
        container.close()
        container = _open_container(source, header, _DEEP_PROBE_OPTIONS)
    elif needs_offsets and get_format_name(container) == "aac":
        container.close()
        container = _open_container(source, header, _UNPARSED_OPTIONS)
    with container:
        try:
            yield container, select_track(container)
        except av.FFmpegError as error:
            raise AudioInputError("cannot be decoded: its audio data is damaged") from error


def select_track(container: InputContainer) -> av.AudioStream:
    """Return the audio track that a player would: the one marked as default, or else the first.

    Raises:
        AudioInputError: If `container` has no audio track in a supported codec.
    """
    if not (tracks := container.streams.audio):
        raise AudioInputError("has no audio track")
    supported_tracks = [track for track in tracks if track.codec_context is not None]
    if not supported_tracks:
        raise AudioInputError("cannot be decoded: its audio codec is unknown or not supported")
    if len(supported_tracks) == 1:
        return supported_tracks[0]
    return max(supported_tracks, key=lambda track: Disposition.default in track.disposition)


def make_track_notes(container: InputContainer, track: av.AudioStream) -> list[DecodeNote]:
    """Return a note that `track` is used if `container` has several audio tracks, else nothing."""
    indices = [stream.index for stream in container.streams.audio]
    if len(indices) == 1:
        return []
    role = ", the default," if Disposition.default in track.disposition else ""
    detail = f"track {indices.index(track.index) + 1} of {len(indices)}{role} is used"
    return [DecodeNote("multiple_tracks", detail=detail)]


def get_format_name(container: InputContainer) -> str:
    """Return the first of FFmpeg's names for the format, such as 'mov' for MP4."""
    return container.format.name.partition(",")[0]


def get_stated_duration(container: InputContainer, track: av.AudioStream) -> float | None:
    """Return the duration of `track` in seconds, or None unless `container` states it exactly."""
    format_name = get_format_name(container)
    # An MP3 file has a count only in the header that also gives its encoder's delay.
    if format_name not in _EXACT_DURATION_FORMATS and not (
        format_name == "mp3" and track.start_time
    ):
        return None
    # In these two formats, a track's own duration is an estimate from the bit rate.
    if format_name not in ("matroska", "flv"):
        return (
            float(track.duration * track.time_base) if track.duration and track.time_base else None
        )
    if container.duration and len(container.streams) == 1 and not track.duration:
        return (container.duration - (container.start_time or 0)) / av.time_base
    return None


def _open_container(source: str | bytes, header: Header, options: dict[str, str]) -> InputContainer:
    if header.is_wav:
        # FFmpeg would spend 18 ms searching the samples for an embedded DTS stream.
        options = options | {"max_probe_packets": "1"}
    try:
        if isinstance(source, bytes):
            return av.open(io.BytesIO(source), "r", options=options | SANDBOXED_OPEN_OPTIONS)
        # The prefix keeps a colon in the name from being read as a protocol.
        return av.open(f"file:{source}", "r", options=options | {"protocol_whitelist": "file"})
    except (av.FFmpegError, OSError, ValueError) as error:
        raise make_format_error(header) from error
