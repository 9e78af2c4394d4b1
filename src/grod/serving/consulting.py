"""Send the teacher the inputs that the model should not answer, and a random share of all."""

import asyncio
import logging
import random
from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from grod.data import Examples, Record, input_key
from grod.data.cells import valid_unicode
from grod.data.joining import UNKNOWN_LABEL
from grod.data.label_sets import names_in
from grod.data.origins import CHECK, TEACHER
from grod.model import Prediction
from grod.model.claims import NOT_ACCURACY
from grod.model.prediction import routed_label
from grod.serving.batching import Job
from grod.serving.calling import Caller
from grod.serving.gate import Gate
from grod.serving.monitoring import by_outcome
from grod.serving.reloading import Served
from grod.serving.settings import Teaching
from grod.teacher.questions import Question, Questions, check_teachable

log = logging.getLogger(__name__)

REMEMBERED_ANSWERS = 10_000
RECENT = 500  # decisions, or checks, in a share

# It gets an answer's id, its text, the teacher's label and that label's origin.
Listener = Callable[[str, str, str, str], None]


class _Case(NamedTuple):
    id: str
    text: str
    prediction: Prediction
    served: Served
    is_local: bool
    is_check: bool


class Consultant(Collector):
    """Everything here runs on the event loop."""

    def __init__(self, settings: Teaching, first: Served, listeners: list[Listener]) -> None:
        check_teachable(first.model)
        self._settings, self._listeners, self._caller = settings, listeners, Caller(settings)
        self._of_models: WeakKeyDictionary[Served, tuple[Gate, Questions]] = WeakKeyDictionary()
        # By the classes and the text, so that a repeat costs no call, even while it is under way.
        self._answers: OrderedDict[tuple[int, bytes], str] = OrderedDict()
        self._calls: dict[tuple[int, bytes], asyncio.Task[str | None]] = {}
        self._background: set[asyncio.Task[str | None]] = set()
        self._decided, self._checked = Counter(model=0, teacher=0), Counter(agreed=0, disagreed=0)
        self._local: deque[bool] = deque(maxlen=RECENT)
        self._disagreed: deque[bool] = deque(maxlen=RECENT)
        self._caller.probe(*self._of(first)[1].about([str(first.wire.probe)]))
        log.info(
            "The teacher gets what the model is unsure of, and checks a random share. The target "
            f"is {100 * settings.max_error:g}% disagreement with it. {NOT_ACCURACY}"
        )

    async def consult(self, job: Job, records: list[Record], thread: Executor) -> list[Any]:
        """For each input, the fields that its answer gains. Only `thread` may run the model."""
        fields: list[dict[str, Any]] = [{"decided_by": "model"} for _ in records]
        if job.trial:
            return fields
        awaited: dict[int, asyncio.Task[str | None]] = {}
        for i, (record, prediction) in enumerate(zip(records, job.predictions, strict=True)):
            if prediction.error:
                continue
            gate = self._of(job.models[i])[0]
            drawn = gate.passes(prediction), random.random() < gate.checked_share
            text = valid_unicode(str(record.input))
            case = _Case(job.id_of(record.row), text, prediction, job.models[i], *drawn)
            if case.is_local:
                self._count(by_model=True)
            if case.is_check or not case.is_local:
                self._background.add(task := asyncio.create_task(self._settle(case, thread)))
                task.add_done_callback(self._background.discard)
                awaited |= {} if case.is_local else {i: task}
        for i, task in awaited.items():
            label = await asyncio.shield(task)
            self._count(by_model=label is None)
            if label is not None:
                unknown = label == UNKNOWN_LABEL
                fields[i] = {"label": None if unknown else label, "unknown": unknown}
                if job.predictions[i].labels is not None:
                    names = [] if unknown else names_in(label)
                    fields[i] |= {"label": next(iter(names), None), "labels": names}
                fields[i]["decided_by"] = "teacher"
        return fields

    def forget(self, text: str) -> None:
        """A person has labelled it, so the teacher's old answer is not given again unasked."""
        for _, questions in self._of_models.values():
            self._answers.pop((questions.key, input_key(text)), None)

    def close(self) -> None:
        self._caller.close()

    def _of(self, served: Served) -> tuple[Gate, Questions]:
        if served not in self._of_models:
            model = served.model
            self._of_models[served] = Gate(model, self._settings.max_error), Questions(model)
        return self._of_models[served]

    def _count(self, by_model: bool) -> None:
        self._decided["model" if by_model else "teacher"] += 1
        self._local.append(by_model)

    async def _settle(self, case: _Case, thread: Executor) -> str | None:
        gate, questions = self._of(case.served)
        key = questions.key, input_key(case.text)
        if (label := self._answers.get(key)) is None:
            if key not in self._calls:
                self._calls[key] = asyncio.create_task(self._ask(case, questions, thread))
                self._calls[key].add_done_callback(lambda _: self._calls.pop(key))
            if (label := await self._calls[key]) is None:
                return None
        self._answers[key] = label
        self._answers.move_to_end(key)
        if len(self._answers) > REMEMBERED_ANSWERS:
            self._answers.popitem(last=False)
        if case.is_check:
            gate.add_check(case.prediction, label)
        if case.is_local:
            self._disagreed.append(disagreed := label != routed_label(case.prediction))
            self._checked["disagreed" if disagreed else "agreed"] += 1
        for listener in self._listeners:
            listener(case.id, case.text, label, CHECK if case.is_check else TEACHER)
        return label

    async def _ask(self, case: _Case, questions: Questions, thread: Executor) -> str | None:
        def with_examples() -> Question:
            row = Examples("the input", "text", [case.text], [""], [1])
            ((views, _),) = case.served.model.measure(row, "Encoding")
            return questions.about([case.text], views["top"])[0]

        try:
            (question,) = questions.about([case.text])
            if questions.show_examples:
                question = await asyncio.get_running_loop().run_in_executor(thread, with_examples)
            return await self._caller.ask(question, is_awaited=not case.is_local)
        except Exception as error:  # The model's own answer is still good.
            log.warning(f"Could not ask the teacher about an input: {type(error).__name__}.")
            return None

    def collect(self) -> Iterator[Metric]:
        caller = self._caller
        decided = CounterMetricFamily("grod_decisions", "Inputs, by who decided.", labels=["by"])
        for who, count in self._decided.items():
            decided.add_metric([who], count)
        yield decided
        yield by_outcome("grod_teacher_calls", "Calls to the teacher.", **caller.calls)
        yield by_outcome("grod_teacher_skips", "Calls that were due, and not made.", **caller.skips)
        yield by_outcome("grod_checks", "The model's answers that were checked.", **self._checked)
        yield CounterMetricFamily("grod_teacher_tokens", "Tokens used.", caller.tokens)
        for name, meaning, recent in (
            ("local_share", "Recent share of inputs that the model decided.", self._local),
            ("disagreement", "Recent share of checks that differ. Not the error.", self._disagreed),
        ):
            yield GaugeMetricFamily(f"grod_{name}", meaning, sum(recent) / max(len(recent), 1))
