"""Call the teacher from the event loop. Whatever goes wrong is counted, and gives no answer."""

import asyncio
import logging
import time
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor

from grod.errors import InputError
from grod.serving.settings import Teaching
from grod.teacher.chat import ChatTeacher
from grod.teacher.questions import Answer, Question, TeacherError

log = logging.getLogger(__name__)

CALLS_AT_ONCE, CHECKS_AT_ONCE = 64, 16
MOST_WAITING = 512  # of either kind
# After this many failures in a row, the teacher is left alone for a while, so that none waits.
MOST_FAILURES, REST_SECONDS = 3, 5
HOUR = 3600
OUTCOMES = ("answered", "unusable", "timeout", "rate_limited", "down", "misconfigured")
SKIPS = ("over_budget", "resting", "busy")


class Caller:
    def __init__(self, settings: Teaching) -> None:
        self.calls, self.skips = (Counter(dict.fromkeys(x, 0)) for x in (OUTCOMES, SKIPS))
        self.tokens = 0
        self._teacher = ChatTeacher(settings.url, settings.model, settings.seconds, retries=0)
        self._settings = settings
        self._times: deque[float] = deque()
        self._failures, self._resting_until, self._is_troubled = 0, 0.0, False
        # Checks have threads of their own, so that they never delay an answer.
        self._pools = {
            True: ThreadPoolExecutor(CALLS_AT_ONCE, "grod-teacher"),
            False: ThreadPoolExecutor(CHECKS_AT_ONCE, "grod-check"),
        }
        self._waiting = Counter[bool]()
        self._quiet_until = 0.0

    def probe(self, question: Question) -> None:
        """Fail now for what will not mend itself, such as a wrong key or model name."""
        self._spend()
        try:
            self._note(self._teacher.ask(question))
        except TeacherError as error:
            if error.fault in ("misconfigured", "bad_request"):
                raise InputError(str(error)) from None
            self._note(error)

    async def ask(self, question: Question, is_awaited: bool) -> str | None:
        """A class or UNKNOWN_LABEL, if the teacher gives one."""
        if time.monotonic() < self._resting_until:
            self.skips["resting"] += 1
        elif self._waiting[is_awaited] >= MOST_WAITING:
            self.skips["busy"] += 1
        elif not self._spend():
            self.skips["over_budget"] += 1
            self._warn("The teacher has had --max-calls-per-hour calls.")
        else:
            self._waiting[is_awaited] += 1
            try:
                outcome = await self._call(question, is_awaited)
            finally:
                self._waiting[is_awaited] -= 1
            return self._note(outcome)
        return None

    def close(self) -> None:
        for pool in self._pools.values():
            pool.shutdown(wait=False, cancel_futures=True)

    async def _call(self, question: Question, is_awaited: bool) -> Answer | TeacherError:
        """The deadline covers the wait for a thread, and an answer that trickles in."""
        loop, seconds = asyncio.get_running_loop(), self._settings.seconds
        try:
            async with asyncio.timeout(seconds if is_awaited else None):
                pool = self._pools[is_awaited]
                return await loop.run_in_executor(pool, self._teacher.ask, question)
        except TimeoutError:
            late = f"{self._teacher.who} timed out: it gave no answer in {seconds:g} seconds."
            return TeacherError(late, "timeout")
        except TeacherError as error:
            return error

    def _spend(self) -> bool:
        now, most = time.monotonic(), self._settings.max_calls_per_hour
        if most is None:
            return True
        while self._times and self._times[0] <= now - HOUR:
            self._times.popleft()
        if is_within := len(self._times) < most:
            self._times.append(now)
        return is_within

    def _note(self, outcome: Answer | TeacherError) -> str | None:
        if isinstance(outcome, Answer):
            self.calls["answered" if outcome.label else "unusable"] += 1
            self.tokens += outcome.tokens
            self._failures, self._is_troubled = 0, False
            return outcome.label
        if outcome.fault == "bad_request":  # It refuses this one input, which its reason may quote.
            self.calls["unusable"] += 1
            return None
        self.calls[outcome.fault] += 1
        self._failures += 1
        if self._failures >= MOST_FAILURES:
            self._resting_until = time.monotonic() + REST_SECONDS
        self._warn(str(outcome))
        return None

    def _warn(self, trouble: str) -> None:
        """Once for each spell of it, and at most once a minute."""
        if not self._is_troubled and time.monotonic() >= self._quiet_until:
            log.warning(f"{trouble} The model answers alone meanwhile.")
            self._is_troubled, self._quiet_until = True, time.monotonic() + 60
