"""Put many questions to a teacher, within a budget, and keep each answer as it comes."""

from __future__ import annotations

import hashlib
import json
import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from grod._util.checks import check_count
from grod._util.disk.atomic import locked, reporting_full_disk, reporting_unwritable
from grod.data.cells import counted
from grod.errors import GrodError, InputError, option
from grod.teacher.questions import Answer, Question, Teacher, TeacherError

log = logging.getLogger(__name__)

# A teacher that has given no usable answer in this many calls is not going to.
MOST_USELESS_CALLS = 20
JOURNAL_HEADING = b'{"grod": "a teacher\'s answers"}\n'


class Journal:
    """Answers by a hash of the teacher's name, the classes and the text. It holds no input."""

    def __init__(self, file: BinaryIO | None = None) -> None:
        self.labels: dict[str, str | None] = {}
        self._file = file
        line = b"\n"
        for line in file or ():
            with suppress(ValueError, LookupError, TypeError):  # A kill can tear the last line.
                entry = json.loads(line)
                self.labels[entry["question"]] = entry["label"]
        if not line.endswith(b"\n"):
            self._write(b"\n")

    def keep(self, key: str, label: str | None) -> None:
        self.labels[key] = label
        self._write(json.dumps({"question": key, "label": label}).encode() + b"\n")

    def _write(self, line: bytes) -> None:
        if self._file is not None:
            with reporting_full_disk(self._file.name):
                self._file.write(line)
                self._file.flush()


@contextmanager
def open_journal(path: Path | None) -> Iterator[Journal]:
    if path is None:
        yield Journal()
        return
    with locked(path, f"Another run is writing to {path}. Wait for it to end."):
        with reporting_unwritable(str(path)):
            file = path.open("a+b")
        with file:
            file.seek(0)
            if not (heading := file.readline()):
                file.write(JOURNAL_HEADING)
            elif heading != JOURNAL_HEADING:
                raise InputError(f"{path} holds something other than a teacher's answers. Move it.")
            journal = Journal(file)
            if journal.labels:
                log.info(f"Resuming with {counted(len(journal.labels), 'answer')} from {path}.")
            try:
                yield journal
            finally:
                if not any(journal.labels.values()):  # A mended teacher is asked again.
                    path.unlink(missing_ok=True)


class Asker:
    def __init__(
        self, teacher: Teacher, journal: Journal | None = None, max_calls: int | None = None
    ) -> None:
        if max_calls is not None:
            check_count(option("max_calls"), max_calls)
        self.calls = self.tokens = self.unusable = 0
        self._teacher, self._journal, self._max_calls = teacher, journal or Journal(), max_calls
        self._counting = threading.Lock()
        self._failed = threading.Event()

    def ask(
        self, questions: Sequence[Question], advance: Callable[[int], None] = lambda _: None
    ) -> dict[int, str | None]:
        """The labels by the questions' places. Those that the budget does not cover are missing."""
        keys, known = [*map(self._key, questions)], self._journal.labels
        new = [
            *{k: each for k, each in zip(keys, questions, strict=True) if k not in known}.items()
        ]
        advance(len(keys) - len(new))
        if self._max_calls is not None:
            del new[self._max_calls - self.calls :]
        # The first call goes alone, so that a wrong key or name costs no more.
        alone = len(new) if self._teacher.at_once == 1 else int(not self.calls)
        for each in new[:alone]:
            advance(self._call(each))
        with ThreadPoolExecutor(self._teacher.at_once, "grod-teacher") as pool:
            try:
                for done in pool.map(self._call, new[alone:]):
                    advance(done)
            finally:
                pool.shutdown(cancel_futures=True)
        return {i: known[key] for i, key in enumerate(keys) if key in known}

    def _key(self, question: Question) -> str:
        content = json.dumps([self._teacher.name, question.classes, question.text], sort_keys=True)
        return hashlib.blake2b(content.encode(), digest_size=12).hexdigest()

    def _call(self, keyed: tuple[str, Question]) -> int:
        if self._failed.is_set():
            return 0
        try:
            answer = self._teacher.ask(keyed[1])
        except TeacherError as error:
            # A teacher that has answered before refuses only this one input.
            if error.fault == "bad_request" and (self.calls or self._journal.labels):
                answer = Answer(None)
            else:
                self._failed.set()
                raise (GrodError if self.calls else InputError)(str(error)) from None
        with self._counting:
            self.calls += 1
            self.tokens += answer.tokens
            self.unusable += answer.label is None
            self._journal.keep(keyed[0], answer.label)
            if self.unusable == self.calls == MOST_USELESS_CALLS:
                self._failed.set()
                raise InputError(
                    f"None of the teacher's first {self.calls} answers was one of the model's "
                    "classes, or unknown. An endpoint must follow the request's JSON schema, and "
                    "a function must return a class or None."
                )
        return 1
