"""The review page's routes."""

from __future__ import annotations

import mimetypes
from importlib.resources import files
from typing import Annotated, Literal

from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, Field

from grod.errors import GrodError, InputError
from grod.review.guard import guard
from grod.review.place import OutOfDate, Place
from grod.review.plan import Kind
from grod.review.session import Session
from grod.review.showing import LARGE_SIDE, SMALL_SIDE, jpeg


class Step(BaseModel):
    """`revision` is that of the state which the person was looking at."""

    revision: str
    place: Place = Place()


class Labelling(Step):
    label: str | list[str]

    @property
    def names(self) -> list[str]:
        return [self.label] if isinstance(self.label, str) else self.label


class Answer(Labelling):
    seen: list[int] | None = None  # the inputs that were on the page


class Choice(Step):
    ids: list[int] = Field(min_length=1)


class Giving(Labelling, Choice):
    pass


class One(Step):
    id: int


class ClassChange(Step):
    kind: Kind
    name: str
    value: str | float | None = None


class Taking(Step):
    by: Literal["feedback", "teacher"]
    taught: bool


class Target(Step):
    """With no `max_error` the present target stays, and with 0 it goes."""

    max_error: float | None = Field(None, ge=0, lt=1)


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

    _add_reading(app, session)
    _add_labelling(app, session)
    _add_applying(app, session)
    style = (files("grod._util") / "style.css").read_bytes()
    app.get("/style.css")(lambda: Response(style, media_type="text/css"))
    mimetypes.add_type(
        "text/javascript", ".js"
    )  # Windows may say otherwise, and modules then fail.
    app.mount("/", StaticFiles(packages=[("grod.review", "static")], html=True))
    return app


def _add_reading(app: FastAPI, session: Session) -> None:
    @app.get("/api/state")
    def state(place: Annotated[Place, Depends()]) -> JSONResponse:
        return JSONResponse(session.state(place))

    @app.get("/api/pulse")
    def pulse() -> JSONResponse:
        return JSONResponse(session.pulse())

    @app.get("/api/inputs/{digest}")
    def reasons(digest: int, index: int | None = None) -> JSONResponse:
        return JSONResponse(session.reasons(digest, index))

    @app.get("/images/{digest}")
    def image(digest: int, large: bool = False) -> Response:
        """By digest, so that no request ever names a file."""
        if (found := session.image(digest)) is None:
            raise HTTPException(404, "That photo is not here.")
        encoded = jpeg(found, LARGE_SIDE if large else SMALL_SIDE)
        kept = {"Cache-Control": "private, max-age=600"}
        return Response(encoded, media_type="image/jpeg", headers=kept)


def _add_labelling(app: FastAPI, session: Session) -> None:
    @app.post("/api/label")
    def label(step: Answer) -> JSONResponse:
        return JSONResponse(session.answer(step.revision, step.place, step.names, step.seen))

    @app.post("/api/give")
    def give(step: Giving) -> JSONResponse:
        return JSONResponse(session.give(step.revision, step.place, step.names, step.ids))

    @app.post("/api/withdraw")
    def withdraw(step: Choice) -> JSONResponse:
        return JSONResponse(session.withdraw(step.revision, step.place, step.ids))

    @app.post("/api/stray")
    def stray(step: One) -> JSONResponse:
        return JSONResponse(session.toggle_stray(step.revision, step.place, step.id))

    @app.post("/api/skip")
    def skip(step: One) -> JSONResponse:
        return JSONResponse(session.skip(step.revision, step.place, step.id))

    @app.post("/api/regroup")
    def regroup(step: Step) -> JSONResponse:
        return JSONResponse(session.regroup(step.revision))

    @app.post("/api/class")
    def change_class(step: ClassChange) -> JSONResponse:
        change = step.kind, step.name, step.value
        return JSONResponse(session.edit_class(step.revision, step.place, *change))

    @app.post("/api/undo")
    def undo(step: Step) -> JSONResponse:
        return JSONResponse(session.undo(step.revision, step.place))

    @app.post("/api/redo")
    def redo(step: Step) -> JSONResponse:
        return JSONResponse(session.redo(step.revision, step.place))


def _add_applying(app: FastAPI, session: Session) -> None:
    @app.post("/api/take")
    def take(step: Taking) -> JSONResponse:
        return JSONResponse(session.take_given(step.revision, step.by, step.taught))

    @app.post("/api/preview")
    def preview(step: Target) -> JSONResponse:
        return JSONResponse(session.preview(step.revision, step.max_error))

    @app.post("/api/apply")
    def apply(step: Target) -> JSONResponse:
        return JSONResponse(session.apply(step.revision, step.max_error))

    @app.post("/api/back")
    def back(step: Step) -> JSONResponse:
        return JSONResponse(session.go_back(step.revision))

    @app.post("/api/reload")
    def reload(step: Step) -> JSONResponse:
        return JSONResponse(session.reload(step.place))
