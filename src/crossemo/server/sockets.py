"""Live audio over a WebSocket."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator

from anyio import CapacityLimiter, from_thread, to_thread
from fastapi import WebSocket, WebSocketDisconnect

from crossemo.audio.streaming import decode_chunks
from crossemo.core.errors import CrossemoError
from crossemo.model.inference import label_stream
from crossemo.model.model import Model
from crossemo.server.limits import Limits

_CLOSE_POLICY_VIOLATION, _CLOSE_TRY_AGAIN_LATER = 1008, 1013


def make_stream_handler(model: Model, limits: Limits) -> Callable[..., Awaitable[None]]:
    """Return the handler: binary messages of 16-bit mono samples in, a JSON message a window out.

    A text message ends the audio. The last window is then sent, and the socket closed.

    Args:
        model: The model that labels each window.
        limits: The maximum number of streams, and the idle timeout.
    """
    open_sockets: set[int] = set()

    async def handle_stream(
        socket: WebSocket, rate: int = 16_000, hop: float = 1.0, smoothing: float = 0.5
    ) -> None:
        async def receive_chunk() -> bytes | None:
            message = await asyncio.wait_for(socket.receive(), limits.idle_timeout_seconds)
            if message["type"] == "websocket.disconnect":
                raise WebSocketDisconnect
            return message.get("bytes")

        def iter_chunks() -> Iterator[bytes]:
            while (chunk := from_thread.run(receive_chunk)) is not None:
                yield chunk

        def send_predictions() -> None:
            for segment in label_stream(model, decode_chunks(iter_chunks(), rate), hop, smoothing):
                from_thread.run(socket.send_json, segment)

        await socket.accept()
        if len(open_sockets) >= limits.max_stream_count:
            return await socket.close(
                _CLOSE_TRY_AGAIN_LATER, "The server has its limit of streams."
            )
        open_sockets.add(id(socket))
        try:
            # A limiter of its own, so that streams never take the threads of other requests.
            await to_thread.run_sync(send_predictions, limiter=CapacityLimiter(1))
            await socket.close()
        except (CrossemoError, TimeoutError) as error:
            await socket.close(_CLOSE_POLICY_VIOLATION, str(error)[:120] or "No audio arrived.")
        except WebSocketDisconnect:
            pass
        finally:
            open_sockets.discard(id(socket))

    return handle_stream
