"""The page's files, with media types that do not depend on the operating system."""

import os
from pathlib import Path

from starlette.responses import Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

# Starlette asks `mimetypes`, which reads the Windows registry, where .js is often text/plain.
# Browsers refuse to run a script of that type.
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}


class PageFiles(StaticFiles):
    """An ASGI application that serves the `static` directory."""

    def __init__(self) -> None:
        super().__init__(directory=Path(__file__).with_name("static"), html=True)

    def file_response(
        self,
        full_path: str | os.PathLike[str],
        stat_result: os.stat_result,
        scope: Scope,
        status_code: int = 200,
    ) -> Response:
        """Override `StaticFiles.file_response` to set the media type from the file's suffix."""
        response = super().file_response(full_path, stat_result, scope, status_code)
        if media_type := _MEDIA_TYPES.get(Path(full_path).suffix):
            response.headers["Content-Type"] = f"{media_type}; charset=utf-8"
        return response
