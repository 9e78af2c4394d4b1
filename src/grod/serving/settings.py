"""The server's limits and its key."""

import os
from dataclasses import dataclass, field

from grod.errors import InputError

API_KEY_VARIABLE = "GROD_API_KEY"
MEGABYTE = 2**20


@dataclass(frozen=True)
class Settings:
    max_body_bytes: int = 16 * MEGABYTE
    max_inputs: int = 256  # in one request
    max_queue: int = 4096  # inputs waiting for the model
    api_key: str | None = field(default=None, repr=False)
    # The queue counts inputs, so large ones need a bound of their own: this many full bodies.
    max_held_bodies: int = 32
    # A stalled upload must not hold memory, or delay a shutdown, for ever.
    upload_seconds: float = 60

    def __post_init__(self) -> None:
        if self.max_queue < self.max_inputs:
            raise InputError(
                f"--max-queue ({self.max_queue}) must be at least --max-inputs "
                f"({self.max_inputs}), or a full request could never be accepted."
            )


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
