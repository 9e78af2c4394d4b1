"""The server's limits, its log and its key."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from grod._util.checks import check_open_share, check_positive
from grod.errors import InputError

API_KEY_VARIABLE = "GROD_API_KEY"
MEGABYTE = 2**20


@dataclass(frozen=True)
class Teaching:
    url: str = field(repr=False)
    model: str
    max_error: float = 0.05  # the target for disagreement with the teacher
    max_calls_per_hour: int | None = None
    seconds: float = 10  # that a request waits for the teacher

    def __post_init__(self) -> None:
        check_open_share("--max-error", self.max_error)
        check_positive("--teacher-timeout", self.seconds)


@dataclass(frozen=True)
class Settings:
    max_body_bytes: int = 16 * MEGABYTE
    max_inputs: int = 256  # in one request
    max_queue: int = 4096  # inputs waiting for the model
    api_key: str | None = field(default=None, repr=False)
    log: Path | None = None
    max_log_bytes: int = 256 * MEGABYTE  # with its images
    teaching: Teaching | None = None
    learn: bool = False  # from the teacher and from feedback
    # The queue counts inputs, so large ones need a bound of their own: this many full bodies.
    max_held_bodies: int = 32
    # A stalled upload must not hold memory for ever.
    upload_seconds: float = 60
    # Longer than the 60 s after which proxies commonly drop an idle connection, so that they
    # never reuse one that we are just closing.
    idle_seconds: int = 75
    # Between looks at the model's folder.
    poll_seconds: float = 0.5

    def __post_init__(self) -> None:
        if self.max_queue < self.max_inputs:
            raise InputError(
                f"--max-queue ({self.max_queue}) must be at least --max-inputs "
                f"({self.max_inputs}), or a full request could never be accepted."
            )
        if self.learn and not (self.teaching or self.log):
            raise InputError(
                "--learn needs labels to learn from: a --teacher, or a --log for feedback."
            )
        if self.log is not None and self.log.suffix != ".jsonl":
            raise InputError(f"--log writes JSON Lines, so its name must end in .jsonl: {self.log}")


def api_key_from_environment() -> str | None:
    key = os.environ.get(API_KEY_VARIABLE)
    if key is None:
        return None
    # An empty key is usually a secret that failed to load, and must not leave the server open.
    if not (key := key.strip()) or not (key.isascii() and key.isprintable()):
        raise InputError(
            f"{API_KEY_VARIABLE} is set, but is empty or not printable ASCII. "
            "Give it a key, or unset it to serve without one."
        )
    return key
