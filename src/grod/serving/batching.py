"""Run the inputs of concurrent requests through the model together."""

import asyncio
import logging
import secrets
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from grod.data import Modality, Record, records_from_inputs
from grod.errors import GrodError, InputError
from grod.model import Prediction
from grod.serving.bodies import busy
from grod.serving.monitoring import Monitor
from grod.serving.reloading import ModelFolder, Served
from grod.serving.traffic_log import TrafficLog

log = logging.getLogger(__name__)

MODEL_FAILED = "the model failed on this input; the server's log has the cause"


@dataclass(frozen=True)
class Failure(Prediction):
    """An error that is not the client's. A request with nothing else gets this status."""

    status: int = 500
    detail: str = "The model failed. The server's log has the cause."


@dataclass(eq=False)
class Job:
    """One request, from its arrival to its last prediction."""

    waiting: deque[Record]
    explain: bool
    trial: bool
    done: asyncio.Future[list[Prediction]]
    predictions: list[Prediction] = field(default_factory=list)
    models: list[Served] = field(default_factory=list)  # that made each prediction
    token: str = field(default_factory=lambda: secrets.token_hex(8))

    def id_of(self, row: int) -> str:
        """Too random to be guessed, or to be given again by a replica or after a restart."""
        return f"{self.token}-{row}"


class Batcher:
    """Each batch is whatever arrived during the one before, so a lone request never waits."""

    def __init__(
        self, folder: ModelFolder, max_queue: int, monitor: Monitor, traffic: TrafficLog | None
    ) -> None:
        self._folder = folder
        self._max_queue = max_queue
        self._monitor = monitor
        self._traffic = traffic
        self._jobs: deque[Job] = deque()
        self._queued = 0
        self._worker: asyncio.Task[None] | None = None
        # Always the same thread: tokenizers are not thread-safe, and one batch uses every core.
        self.thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="grod-model")
        monitor.queued.set_function(lambda: self._queued)

    def submit(self, records: list[Record], *, explain: bool, trial: bool) -> Job:
        """Queue all of a request or none. Its `done` gets one prediction per record."""
        if self._queued + len(records) > self._max_queue:
            raise busy()
        job = Job(deque(records), explain, trial, asyncio.get_running_loop().create_future())
        if not records:
            job.done.set_result([])
            return job
        self._jobs.append(job)
        self._queued += len(records)
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return job

    def withdraw(self, job: Job) -> None:
        """Drop whatever the model has not started on."""
        job.done.cancel()
        if job.waiting:
            self._jobs.remove(job)
            self._queued -= len(job.waiting)
            job.waiting.clear()

    async def _work(self) -> None:
        loop = asyncio.get_running_loop()
        while self._jobs:
            served = self._folder.current  # Read once, so that models change between batches.
            jobs, records = self._next_batch(served.wire.batch_inputs)
            predictions = await loop.run_in_executor(
                self.thread, _decide, served, records, jobs[0].explain
            )
            for job, prediction in zip(jobs, predictions, strict=True):
                job.predictions.append(prediction)
                job.models.append(served)
            for job in jobs:
                if not job.waiting and not job.done.done():
                    job.done.set_result(job.predictions)
            self._monitor.batch_size.observe(len(records))
            decided = zip(jobs, records, predictions, strict=True)
            self._observe(served, [(j.id_of(r.row), r, p) for j, r, p in decided if not j.trial])

    def _next_batch(self, most: int) -> tuple[list[Job], list[Record]]:
        """A request too large for the batch goes to the back, so small ones are not held up."""
        jobs: list[Job] = []
        records: list[Record] = []
        explain = self._jobs[0].explain
        # Explaining one input can cost as much as deciding a batch.
        size = 1 if explain else most
        while self._jobs and len(records) < size and self._jobs[0].explain == explain:
            job = self._jobs[0]
            jobs.append(job)
            records.append(job.waiting.popleft())
            if not job.waiting:
                self._jobs.popleft()
        if jobs[-1].waiting:
            self._jobs.rotate(-1)
        self._queued -= len(records)
        return jobs, records

    def _observe(self, served: Served, decided: list[tuple[str, Record, Prediction]]) -> None:
        predictions = [prediction for _, _, prediction in decided]
        self._monitor.count_outcomes(predictions)
        # Unusable inputs say nothing about the threshold.
        served.drift.observe([each.unknown for each in predictions if not each.error])
        if self._traffic is not None:
            self._traffic.record(decided, served.digest)


def _decide(served: Served, records: list[Record], explain: bool) -> list[Prediction]:
    """Halve a failing batch until the inputs at fault stand alone."""
    try:
        checked = (_check(record, served.model.modality) for record in records)
        return [prediction for _, prediction in served.model.stream(checked, explain=explain)]
    except GrodError as error:
        # Halving would only wait again, for each half, on an endpoint that is down.
        is_down = not _answers(served)
        if isinstance(error, InputError) and len(records) == 1 and not is_down:
            return [Prediction(row=records[0].row, error=str(error))]
        if is_down or len(records) == 1:
            log.warning(message := str(error))
            return [
                Failure(each.row, error=message, status=502, detail=message) for each in records
            ]
    except Exception as error:
        if len(records) == 1:
            log.exception(f"The model failed on an input: {error!r}")
            return [Failure(row=records[0].row, error=MODEL_FAILED)]
    # Outside the handler, so that an out-of-memory error's tensors are freed first.
    middle = len(records) // 2
    return _decide(served, records[:middle], explain) + _decide(served, records[middle:], explain)


def _answers(served: Served) -> bool:
    try:
        served.check_answers()
    except Exception:
        return False
    return True


def _check(record: Record, modality: Modality) -> Record:
    """Apply the same checks as `grod predict`. This is where an image is decoded."""
    if record.input is None:
        return record
    (checked,) = records_from_inputs([record.input], modality)
    return replace(checked, row=record.row)
