"""The HTTP routes."""

import asyncio
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from importlib import metadata, resources
from typing import Annotated, Any

from fastapi import Depends, FastAPI, HTTPException, Query, Request, Response, params
from fastapi.exception_handlers import http_exception_handler
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, PlainTextResponse
from fastapi.security import APIKeyHeader, HTTPAuthorizationCredentials, HTTPBearer
from prometheus_client import generate_latest

from grod.model import Prediction
from grod.serving import feedback, reference, schemas
from grod.serving.batching import Batcher, Failure, Job
from grod.serving.bodies import BodyReader, discard_body
from grod.serving.consulting import Consultant, Listener
from grod.serving.learner import Learner
from grod.serving.monitoring import CountRequests, Monitor
from grod.serving.pages import add_pages
from grod.serving.parsing import parse_records
from grod.serving.reloading import ModelFolder
from grod.serving.settings import API_KEY_VARIABLE, Settings
from grod.serving.traffic_log import TrafficLog, open_log

PROMETHEUS_TEXT = "text/plain; version=0.0.4"
HUNG_UP = 499  # nginx's status for it. It reaches only the metrics.

Explain = Annotated[bool, Query(description="Add the top classes, the margin and the words.")]
Trial = Annotated[bool, Query(description="Keep these inputs out of the log and of drift.")]


@contextmanager
def open_app(folder: ModelFolder, settings: Settings) -> Iterator[FastAPI]:
    """The app, with its log open and its model's folder watched until the exit."""
    with ExitStack() as stack:
        stack.enter_context(folder.watching(settings.poll_seconds))
        traffic = None
        if settings.log is not None:
            wire = folder.current.wire
            traffic = stack.enter_context(open_log(settings.log, wire, settings.max_log_bytes))
        listeners: list[Listener] = [traffic.record_label] if traffic else []
        learner = Learner(folder, settings) if settings.learn else None
        if learner is not None:
            stack.enter_context(learner.running())
            listeners.append(learner.add)
        consultant = None
        if settings.teaching is not None:
            consultant = Consultant(settings.teaching, folder.current, listeners)
            stack.enter_context(closing(consultant))
        yield _create_app(folder, traffic, consultant, learner, settings)


def _create_app(
    folder: ModelFolder,
    traffic: TrafficLog | None,
    consultant: Consultant | None,
    learner: Learner | None,
    settings: Settings,
) -> FastAPI:
    wire, multi_label = folder.current.wire, folder.current.model.multi_label
    app = FastAPI(
        title="grod",
        version=metadata.version("grod-ood"),
        description=reference.overview(wire, settings, multi_label),
        servers=[{"url": "."}],  # Relative to the document, so it holds behind any path prefix.
        docs_url=None,  # FastAPI's own page loads its scripts from the internet.
        redoc_url=None,
        exception_handlers={HTTPException: _refuse, RequestValidationError: _refuse_parameter},
    )
    monitor = Monitor(folder, traffic, learner)
    if consultant is not None:
        monitor.registry.register(consultant)
    batcher = Batcher(folder, settings.max_queue, monitor, traffic)
    bodies = BodyReader(settings)
    guard = [_key_check(settings.api_key)] if settings.api_key else []
    app.add_middleware(CountRequests, monitor=monitor)

    @app.post(
        "/predict",
        dependencies=guard,
        response_model=schemas.Predictions,
        responses=reference.refusals(settings, 408, 413, 422, 500, 502, 503),
        openapi_extra=reference.predict_operation(wire, settings.max_inputs),
    )
    async def predict(request: Request, explain: Explain = False, trial: Trial = False) -> Response:
        """Decide each input. An unusable one gets an error entry and does not affect the rest."""
        async with bodies.hold(request) as body:
            current = folder.current.wire  # A reloaded model may read other columns.
            records = await parse_records(body, request.headers, current, settings.max_inputs)
            job = batcher.submit(records, explain=explain, trial=trial)
            try:
                predictions = await _unless_hung_up(job, request)
            finally:
                batcher.withdraw(job)
            # A broken model must show up as an outage, not as a stream of unknowns.
            failures = [each for each in predictions if isinstance(each, Failure)]
            if failures and len(failures) == len(predictions):
                raise HTTPException(failures[0].status, failures[0].detail)
            answers = [{"id": job.id_of(each.row), **_public(each)} for each in predictions]
            if consultant is not None:
                gains = await consultant.consult(job, records, batcher.thread)
                answers = [_overruled(*each) for each in zip(answers, gains, strict=True)]
        return JSONResponse({"predictions": answers})

    @app.post(
        "/feedback",
        dependencies=guard,
        responses=reference.refusals(settings, 404, 408, 409, 413, 422),
        openapi_extra=feedback.feedback_operation(),
    )
    async def give_feedback(request: Request) -> schemas.Recorded:
        """Give the true labels of earlier answers. They go to the log, for `grod update`."""
        async with bodies.hold(request) as body:
            labels = feedback.parse_feedback(body, folder.current.model, settings.max_inputs)
            given = await feedback.record_feedback(traffic, labels)
        monitor.feedback.inc(len(given))
        for each in given:
            if consultant is not None:
                consultant.forget(each.content)
            if learner is not None:
                learner.add(each.id, each.content, each.label, each.origin)
        return feedback.receipt(labels, given)

    @app.head("/classes", dependencies=guard, include_in_schema=False)
    @app.get("/classes", dependencies=guard, responses=reference.refusals(settings))
    async def classes() -> schemas.Classes:
        """The model's classes."""
        described = {k: text for k, text in folder.current.model.info.descriptions.items() if text}
        return schemas.Classes(classes=folder.current.model.labels, descriptions=described)

    @app.head("/health", include_in_schema=False)
    @app.get("/health")
    async def health() -> schemas.Health:
        """Which model is being served, and the drift signal. It never needs the API key."""
        served = folder.current
        drift, calibration = served.drift, served.model.calibration
        return schemas.Health(
            status="ok",
            model=served.digest,
            modality=wire.modality,
            multi_label=served.model.multi_label,
            dimension=wire.dimension,
            max_error=calibration.max_error,
            max_error_against=calibration.bound.against if calibration.bound else None,
            needs_api_key=bool(guard),
            drift=schemas.Drift(
                drifting=drift.drifting,
                unknown_share=drift.unknown_share,
                expected_unknown_share=drift.expected_share,
                reject_rate=calibration.stated_rate,
                recent_inputs=drift.recent_inputs,
            ),
        )

    @app.head("/metrics", dependencies=guard, include_in_schema=False)
    @app.get(
        "/metrics",
        dependencies=guard,
        response_class=PlainTextResponse,
        responses=reference.refusals(settings),
    )
    async def metrics() -> Response:
        """Counts, latency, the queue, drift, reloads and the log, in Prometheus' text format."""
        return Response(generate_latest(monitor.registry), media_type=PROMETHEUS_TEXT)

    swagger = resources.files("fastapi_offline") / "static"
    add_pages(app, "grod.serving", swagger / "swagger-ui-bundle.js", swagger / "swagger-ui.css")
    reference.add_example_answer(app.openapi(), wire, multi_label)
    return app


async def _unless_hung_up(job: Job, request: Request) -> list[Prediction]:
    # The body has been read, so the only message left to come is that of a disconnection.
    hang_up = asyncio.ensure_future(request.receive())
    either: list[asyncio.Future[Any]] = [job.done, hang_up]
    try:
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
    finally:
        hang_up.cancel()
    if not job.done.done():
        raise HTTPException(HUNG_UP, "The client hung up.")
    return job.done.result()


def _public(prediction: Prediction) -> dict[str, Any]:
    """Only the documented fields: an explanation also holds training examples."""
    fields = schemas.Prediction.model_fields
    return {name: value for name, value in prediction.to_dict().items() if name in fields}


def _overruled(answer: dict[str, Any], gains: dict[str, Any]) -> dict[str, Any]:
    """`also` never repeats the label, which a teacher may have changed."""
    answer = answer | gains
    also = [name for name in answer.pop("also", ()) if name != answer["label"]]
    return answer | ({"also": also} if also else {})


def _key_check(api_key: str) -> params.Depends:
    whence = f"The value of {API_KEY_VARIABLE} with which the server was started."
    bearer_token = Depends(HTTPBearer(auto_error=False, description=whence))
    key_header = Depends(APIKeyHeader(name="X-API-Key", auto_error=False, description=whence))

    async def check(
        bearer: Annotated[HTTPAuthorizationCredentials | None, bearer_token],
        header: Annotated[str | None, key_header],
    ) -> None:
        offered = (header or "", bearer.credentials if bearer else "")
        if not any(secrets.compare_digest(key.encode(), api_key.encode()) for key in offered):
            raise HTTPException(
                401,
                'The API key is missing or wrong. Send it as "Authorization: Bearer KEY". '
                f"Whoever runs this server set it in {API_KEY_VARIABLE}.",
                {"WWW-Authenticate": "Bearer"},
            )

    return params.Depends(check)


async def _refuse(request: Request, refusal: HTTPException) -> Response:
    if refusal.status_code != 408:
        await discard_body(request)
    return await http_exception_handler(request, refusal)


async def _refuse_parameter(request: Request, error: RequestValidationError) -> Response:
    """FastAPI's own `detail` is a list, and ours is always one sentence."""
    name = error.errors()[0]["loc"][-1]
    return await _refuse(request, HTTPException(422, f'"{name}" must be true or false.'))
