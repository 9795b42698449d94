"""HTTP range requests for content in memory. Browsers need them to seek in audio."""

import re
from collections.abc import Mapping

from starlette.responses import Response

_RANGE_PATTERN = re.compile(r"bytes=([0-9]{0,18})-([0-9]{0,18})")


def make_range_response(content: bytes, media_type: str, headers: Mapping[str, str]) -> Response:
    """Return the part of `content` that a request asks for.

    Args:
        content: The complete body.
        media_type: Its media type.
        headers: The request's headers, with lower-case names.

    Returns:
        Status 206 for one satisfiable range, and 416 for an unsatisfiable one. Otherwise 200 with
        all of `content`: the range is absent, malformed, multiple or conditional.
    """
    size, response_headers = len(content), {"Accept-Ranges": "bytes"}
    match = _RANGE_PATTERN.fullmatch(headers.get("range", ""))
    if not match or not any(match.groups()) or "if-range" in headers:
        return Response(content, 200, response_headers, media_type)
    first, last = match.groups()
    start = int(first) if first else max(size - int(last), 0)
    stop = min(int(last) + 1, size) if first and last else size
    if start >= stop:
        return Response(None, 416, response_headers | {"Content-Range": f"bytes */{size}"})
    response_headers["Content-Range"] = f"bytes {start}-{stop - 1}/{size}"
    return Response(content[start:stop], 206, response_headers, media_type)
