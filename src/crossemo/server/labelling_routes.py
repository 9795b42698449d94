"""The routes under `/labelling`."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Query, Request, Response
from fastapi.responses import JSONResponse

from crossemo.server.byte_ranges import make_range_response
from crossemo.workflows.labelling import (
    AnswerConflictError,
    LabellingController,
    MisspeltLabelError,
)

ClientId = Annotated[
    str, Query(max_length=64, description="Each id has its own segment and undo history.")
]
Label = Annotated[str | None, Body(embed=True)]


def make_labelling_router(labelling: LabellingController) -> APIRouter:
    """Return the routes that read and change the state of `labelling`."""
    router = APIRouter(prefix="/labelling", tags=["labelling"])

    def record_label(
        indices: list[int], label: str | None, client_id: str, overwrite: bool
    ) -> Response:
        try:
            state = labelling.record_label(indices, label, client_id, overwrite=overwrite)
        except MisspeltLabelError as error:
            return JSONResponse({"detail": str(error), "suggestion": error.suggestion}, 422)
        except AnswerConflictError as error:
            return JSONResponse({"detail": str(error), "existing": error.existing.label}, 409)
        return JSONResponse(state)

    @router.get("")
    def get_state(client_id: ClientId = "") -> dict[str, Any]:
        """Return the segment to label next, without its prediction, and the answer counts."""
        return labelling.get_state(client_id)

    @router.post("/undo")
    def undo_answer(client_id: ClientId = "") -> dict[str, Any]:
        """Undo this client's last answer. `undone` says whether the table changed."""
        return labelling.undo_answer(client_id)

    @router.post("/adapt")
    def adapt_model(client_id: ClientId = "") -> dict[str, Any]:
        """Adapt to every label so far, and return what changed since the last adaptation."""
        return labelling.adapt_model(client_id)

    @router.post("/segments/{segment_id}")
    def label_segment(
        segment_id: str, label: Label = None, client_id: ClientId = "", overwrite: bool = False
    ) -> Response:
        """Store a label, or null for "can't tell". Replacing an answer needs `overwrite`."""
        return record_label(labelling.find_indices(segment_id), label, client_id, overwrite)

    @router.get("/segments/{segment_id}", response_class=Response)
    def get_segment_audio(segment_id: str, request: Request) -> Response:
        """Return one of the target's segments as WAV. Supports `Range`."""
        return get_clip_audio(labelling.find_indices(segment_id)[0], request)

    @router.post("/clips/{clip}")
    def label_clip(clip: int, label: Label = None, client_id: ClientId = "") -> Response:
        """Record or replace a label by index. An index can change when the server restarts."""
        return record_label([clip], label, client_id, overwrite=True)

    @router.get("/clips/{clip}", response_class=Response)
    def get_clip_audio(clip: int, request: Request) -> Response:
        """Return the segment at an index as WAV. Supports `Range`."""
        return make_range_response(labelling.read_audio(clip), "audio/wav", request.headers)

    @router.get("/model.crossemo", response_class=Response)
    def get_model_file() -> Response:
        """Return a model that is adapted to every label so far."""
        return Response(labelling.serialise_model(), media_type="application/octet-stream")

    return router
