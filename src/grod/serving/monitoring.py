"""What the server counts, for Prometheus."""

import time
from collections.abc import Iterator, Sequence

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from grod.model import Prediction
from grod.serving.learner import Learner
from grod.serving.reloading import ModelFolder
from grod.serving.traffic_log import TrafficLog

STATUSES = (200, 400, 401, 408, 413, 422, 499, 500, 502, 503)


class Monitor(Collector):
    """No metric carries anything from a request, so their number cannot grow."""

    def __init__(
        self, folder: ModelFolder, traffic: TrafficLog | None, learner: Learner | None = None
    ) -> None:
        self._folder = folder
        self._traffic = traffic
        self._learner = learner
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "grod_requests", "Prediction requests, by HTTP status.", ["status"], registry=registry
        )
        self.seconds = Histogram(
            "grod_request_seconds", "Time to answer a prediction request.", registry=registry
        )
        self.queued = Gauge("grod_queued_inputs", "Inputs waiting their turn.", registry=registry)
        self.batch_size = Histogram(
            "grod_batch_size",
            "Inputs given to the model at once.",
            buckets=[2**power for power in range(9)],
            registry=registry,
        )
        self.feedback = Counter("grod_feedback", "True labels recorded.", registry=registry)
        self._predictions = Counter(
            "grod_predictions", "Inputs decided, by outcome.", ["outcome"], registry=registry
        )
        # A series that appears only with its first event hides that event from a rate.
        for status in STATUSES:
            self.requests.labels(status)
        for outcome in ("known", "unknown", "error"):
            self._predictions.labels(outcome)
        registry.register(self)

    def count_outcomes(self, predictions: Sequence[Prediction]) -> None:
        for prediction in predictions:
            outcome = "error" if prediction.error else "unknown" if prediction.unknown else "known"
            self._predictions.labels(outcome).inc()

    def collect(self) -> Iterator[Metric]:
        """The figures that the model's folder and the log keep themselves."""
        folder, traffic, served = self._folder, self._traffic, self._folder.current
        drift, reject_rate = served.drift, served.model.calibration.stated_rate
        for name, meaning, value in (
            ("unknown_share", "Recent share of unknowns.", drift.unknown_share),
            ("expected_unknown_share", "Share of unknowns at calibration.", drift.expected_share),
            ("drift", "1 while unknowns are well above the expected share.", drift.drifting),
            ("reject_rate", "Share of known inputs expected to be unknown.", reject_rate),
            ("model_stale", "1 while the folder holds a model that was refused.", folder.stale),
        ):
            if value is not None:
                yield GaugeMetricFamily(f"grod_{name}", meaning, value)
        yield InfoMetricFamily("grod_model", "The model being served.", {"model": served.digest})
        yield by_outcome(
            "grod_reloads", "New models found.", loaded=folder.reloads, refused=folder.refusals
        )
        if (learner := self._learner) is not None:
            yield by_outcome(
                "grod_updates",
                "Updates by --learn.",
                saved=learner.updates,
                failed=learner.failures,
            )
        if traffic is not None:
            yield by_outcome(
                "grod_log_lines", "Lines to log.", written=traffic.written, dropped=traffic.dropped
            )


def by_outcome(name: str, meaning: str, **counts: int) -> Metric:
    family = CounterMetricFamily(name, meaning, labels=["outcome"])
    for outcome, count in counts.items():
        family.add_metric([outcome], count)
    return family


class CountRequests:
    """Middleware that counts and times every answer from /predict, refusals included."""

    def __init__(self, app: ASGIApp, monitor: Monitor) -> None:
        self._app = app
        self._monitor = monitor

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()

        async def count_and_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                self._monitor.requests.labels(message["status"]).inc()
                self._monitor.seconds.observe(time.perf_counter() - started)
            await send(message)

        is_prediction = scope["type"] == "http" and scope["path"].endswith("/predict")
        await self._app(scope, receive, count_and_send if is_prediction else send)
