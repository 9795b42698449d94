"""The routes."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response, UploadFile
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict

from crossemo.audio.decode import is_longer_than
from crossemo.core import __version__
from crossemo.core.errors import AudioInputError, CrossemoError
from crossemo.core.executor import get_cpu_count
from crossemo.data.recording import Region
from crossemo.model.inference import label_clip, open_extractor
from crossemo.model.model import Model
from crossemo.report.page import get_label_styles
from crossemo.server.access import AccessMiddleware, AccessPolicy
from crossemo.server.labelling_routes import make_labelling_router
from crossemo.server.limits import LimitMiddleware, Limits
from crossemo.server.sockets import make_stream_handler
from crossemo.server.static_files import PageFiles
from crossemo.workflows.labelling import LabellingController


class Segment(BaseModel):
    """Seconds of a recording and their label. Each label also has its probability, `p_<label>`."""

    model_config = ConfigDict(extra="allow")
    start: float
    end: float
    prediction: str
    confidence: float | None


class Prediction(BaseModel):
    """One segment for a clip of up to 30 s, and one for each stretch of speech in a longer one."""

    labels: list[str]
    segments: list[Segment]


def create_app(
    model: Model, labelling: LabellingController | None, access: AccessPolicy, limits: Limits
) -> FastAPI:
    """Return the application. The encoder is loaded here, not on the first request.

    Args:
        model: The model behind `/predict` and `/stream`.
        labelling: The controller behind `/labelling`, or None to omit those routes.
        access: The accepted host names and the token.
        limits: Request sizes, concurrency and timeouts.
    """
    open_extractor(model)
    # The interactive documentation is off because it loads scripts from another site.
    app = FastAPI(title="crossemo", version=__version__, docs_url=None, redoc_url=None)
    app.add_middleware(LimitMiddleware, limits=limits)
    app.add_middleware(AccessMiddleware, access=access)
    executor = ThreadPoolExecutor(get_cpu_count())

    @app.exception_handler(CrossemoError)
    def handle_input_error(request: Request, error: CrossemoError) -> Response:
        reason = (
            f"The file cannot be used ({error})."
            if isinstance(error, AudioInputError)
            else str(error)
        )
        return JSONResponse({"detail": reason}, 422)

    @app.exception_handler(OSError)
    def handle_write_error(request: Request, error: OSError) -> Response:
        return JSONResponse({"detail": f"Nothing was saved: {error.strerror}."}, 507)

    @app.get("/health")
    async def get_health() -> dict[str, Any]:
        """Return the status, version, feature set and labels."""
        return {
            "status": "ok",
            "version": __version__,
            "features": model.features.name,
            "labels": model.labels,
            "colours": {style["name"]: style["colour"] for style in get_label_styles(model.labels)},
            "labelling": labelling is not None,
        }

    def label_upload(file: UploadFile) -> dict[str, Any]:
        content = file.file.read()
        if is_longer_than(content, limits.max_upload_seconds):
            raise HTTPException(
                413, f"The audio is over {limits.max_upload_seconds / 60:g} minutes."
            )
        segments = label_clip(model, Region(content, is_bare=True))
        return {"labels": model.labels, "segments": segments}

    @app.post("/predict", response_model=Prediction)
    async def predict_file(file: UploadFile) -> dict[str, Any]:
        """Label an audio or video file. It is not kept."""
        return await asyncio.get_running_loop().run_in_executor(executor, label_upload, file)

    app.add_api_websocket_route("/stream", make_stream_handler(model, limits))
    if labelling:
        app.include_router(make_labelling_router(labelling))
    app.mount("/", PageFiles())
    return app
