"""The review page's routes."""

from __future__ import annotations

from typing import Annotated

from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from grod.errors import GrodError, InputError
from grod.review.guard import guard
from grod.review.session import OutOfDate, Place, Session
from grod.review.showing import jpeg
from grod.serving.pages import add_pages


class Step(BaseModel):
    """`revision` is that of the state which the person was looking at."""

    revision: str
    place: Place = Place()


class Labelling(Step):
    label: str


class Stray(Step):
    id: int


class Teaching(Step):
    max_error: float | None = Field(None, gt=0, lt=1)


def create_app(session: Session) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.middleware("http")(guard)

    @app.exception_handler(GrodError)
    @app.exception_handler(OSError)
    def explain(_request: Request, error: Exception) -> JSONResponse:
        refused = 409 if isinstance(error, OutOfDate) else 422
        return JSONResponse(
            {"detail": str(error)}, refused if isinstance(error, InputError) else 500
        )

    @app.get("/api/state")
    def state(place: Annotated[Place, Depends()]) -> JSONResponse:
        return JSONResponse(session.state(place))

    @app.post("/api/label")
    def label(step: Labelling) -> JSONResponse:
        return JSONResponse(session.label(step.revision, step.place, step.label))

    @app.post("/api/stray")
    def stray(step: Stray) -> JSONResponse:
        return JSONResponse(session.toggle_stray(step.revision, step.place, step.id))

    @app.post("/api/undo")
    def undo(step: Step) -> JSONResponse:
        return JSONResponse(session.undo(step.revision, step.place))

    @app.post("/api/preview")
    def preview(step: Teaching) -> JSONResponse:
        return JSONResponse(session.preview(step.revision, step.max_error))

    @app.post("/api/apply")
    def apply(step: Teaching) -> JSONResponse:
        return JSONResponse(session.apply(step.revision, step.max_error))

    @app.post("/api/back")
    def back(step: Step) -> JSONResponse:
        return JSONResponse(session.go_back(step.revision))

    @app.get("/images/{digest}")
    def image(digest: int) -> Response:
        """By digest, so that no request ever names a file."""
        if (found := session.image(digest)) is None:
            raise HTTPException(404, "The data holds no such image.")
        return Response(jpeg(found), media_type="image/jpeg")

    add_pages(app, "grod.review")
    return app
