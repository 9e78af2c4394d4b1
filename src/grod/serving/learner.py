"""Update the served model's folder in the background, with the labels that come in.

The server then takes the new model as it takes any other, so no answer waits for the fit.
"""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from grod.data import input_key
from grod.data.origins import CHECK, FEEDBACK, by_person
from grod.errors import GrodError
from grod.model import Model
from grod.model.updating import check_updatable
from grod.serving.reloading import ModelFolder
from grod.serving.settings import Settings
from grod.storage.destination import Destination, claim
from grod.storage.saved import kind_of, write_model
from grod.teacher import learning
from grod.teacher.learning import Lesson
from grod.teacher.questions import as_label, as_label_set, check_teachable

log = logging.getLogger(__name__)

# An update starts with this many new labels, with any feedback, or when one has waited this long.
ENOUGH_LESSONS, LONGEST_WAIT = 25, 30
ENOUGH_GROWTH = 0.05  # A large bank needs as many more, since its fit takes longer.
# After an update, none starts for this many times as long as it took.
REST_FACTOR = 4
# Of the teacher's answers, the model keeps this many, which bounds an update's time and memory.
MOST_ANSWERS = 5_000
MOST_WAITING_CHARACTERS = 2**25


class Learner:
    def __init__(self, folder: ModelFolder, settings: Settings) -> None:
        self.updates = self.failures = 0
        self._folder, self._settings = folder, settings
        self._waiting: dict[bytes, Lesson] = {}
        self._characters, self._since, self._is_failing = 0, 0.0, False
        self._lock = threading.Lock()
        check_teachable(folder.current.model)
        check_updatable(folder.current.model)
        with self._claim():
            pass  # A folder that cannot be written is refused now.

    def add(self, id: str, text: str, label: str, origin: str) -> None:
        """A later label of a text replaces an earlier one, unless only that is a person's."""
        key = input_key(text)
        with self._lock:
            if old := self._waiting.get(key):
                if by_person(old.origin) and not by_person(origin):
                    return
                origin = CHECK if old.origin == CHECK and not by_person(origin) else origin
            elif self._characters > MOST_WAITING_CHARACTERS or len(self._waiting) > MOST_ANSWERS:
                return
            self._since = self._since if self._waiting else time.monotonic()
            self._characters += 0 if old else len(text)
            self._waiting[key] = Lesson(text, label, origin)

    @contextmanager
    def running(self) -> Iterator[None]:
        """At the exit, whatever is waiting is learnt."""
        stop = threading.Event()

        def work() -> None:
            rest = 0.0
            while not stop.wait(max(rest, self._settings.poll_seconds)):
                started = time.monotonic()
                if self._is_due():
                    self._update()
                rest = (
                    LONGEST_WAIT if self._is_failing else REST_FACTOR * (time.monotonic() - started)
                )
            self._update()

        thread = threading.Thread(target=work, name="grod-learn")
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def _claim(self) -> AbstractContextManager[Destination]:
        return claim(self._folder.path, overwrite=True, kind=kind_of(self._folder.current.model))

    def _is_due(self) -> bool:
        with self._lock:
            origins = [each.origin for each in self._waiting.values()]
        is_late = bool(origins) and time.monotonic() - self._since > LONGEST_WAIT
        rows = len(self._folder.current.model.detector.bank)
        return (
            len(origins) >= max(ENOUGH_LESSONS, ENOUGH_GROWTH * rows)
            or FEEDBACK in origins
            or is_late
        )

    def _update(self) -> None:
        with self._lock:
            taken = dict(self._waiting)
        if not taken:
            return
        try:
            with self._claim() as destination:
                # From the folder, which someone else may have updated meanwhile.
                model = self._taught(self._folder.open_again(), [*taken.values()])
                with destination.staging() as folder:
                    write_model(model, folder)
        except Exception as error:  # The labels stay, for the next try.
            if not self._is_failing:
                reason = str(error) if isinstance(error, GrodError) else repr(error)
                log.warning(f"Cannot learn just now, and will try again: {reason}")
            self.failures, self._is_failing = self.failures + 1, True
            return
        self.updates, self._is_failing = self.updates + 1, False
        with self._lock:
            self._waiting = {k: x for k, x in self._waiting.items() if x is not taken.get(k)}
            self._characters = sum(len(each.text) for each in self._waiting.values())
            self._since = time.monotonic()

    def _taught(self, model: Model, lessons: list[Lesson]) -> Model:
        # Someone may have removed or renamed a class since.
        spelled = as_label_set if model.multi_label else as_label
        lessons = [each for each in lessons if spelled(each.label, model.labels) == each.label]
        if not lessons:
            return model
        teaching, source = self._settings.teaching, str(self._settings.log or "the traffic")
        if teaching is None:
            return learning.taught(model, learning.as_examples(lessons, source), None)
        model = learning.forgetting(model, learning.most_checks(teaching.max_error), MOST_ANSWERS)
        return learning.taught(model, learning.as_examples(lessons, source), teaching.max_error)
