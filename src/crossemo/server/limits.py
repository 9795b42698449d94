"""Limits on request size, concurrency and idle time."""

import asyncio
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send


@dataclass(frozen=True)
class Limits:
    """The limits that `docs/server.md` states."""

    max_upload_bytes: int = 200 * 2**20
    max_upload_seconds: float = 3600
    #: Uploads that are being received, waiting or being labelled.
    max_upload_count: int = 32
    max_stream_count: int = 16
    max_message_bytes: int = 2**20
    #: How long a client may send nothing, in the middle of an upload or a stream.
    idle_timeout_seconds: float = 60


_MAX_REQUEST_BYTES = 2**16


class LimitMiddleware:
    """Counts uploads and the bytes of every request before anything else reads them."""

    def __init__(self, app: ASGIApp, limits: Limits) -> None:
        self.app, self.limits, self.upload_count = app, limits, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        is_upload = scope["path"] == "/predict"
        max_bytes, received_bytes = (
            self.limits.max_upload_bytes if is_upload else _MAX_REQUEST_BYTES,
            0,
        )
        size_message = f"The request is over the limit of {max_bytes / 2**20:g} MB."
        content_length = Headers(scope=scope).get("content-length", "0")
        if (
            not content_length.isdecimal()
            or len(content_length) > 18
            or int(content_length) > max_bytes
        ):
            return await JSONResponse({"detail": size_message}, 413)(scope, receive, send)
        if is_upload and self.upload_count >= self.limits.max_upload_count:
            busy_response = JSONResponse(
                {"detail": "The server is busy."}, 503, {"Retry-After": "1"}
            )
            return await busy_response(scope, receive, send)

        async def receive_within_limits() -> Message:
            nonlocal received_bytes
            try:
                message = await asyncio.wait_for(receive(), self.limits.idle_timeout_seconds)
            except TimeoutError:
                raise HTTPException(408, "The upload stalled.") from None
            received_bytes += len(message.get("body", b""))
            if received_bytes > max_bytes:
                raise HTTPException(413, size_message)
            return message

        self.upload_count += is_upload
        try:
            await self.app(
                scope, receive_within_limits if scope["method"] == "POST" else receive, send
            )
        finally:
            self.upload_count -= is_upload
