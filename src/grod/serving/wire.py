"""How each modality's inputs travel: in a request, in the API reference and into the log.

An image only ever comes from bytes in the body. No string from a request, not even an upload's
file name, reaches the code that opens paths.
"""

import base64
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from PIL import Image

from grod.data import ImageRef, Input, Modality
from grod.errors import InputError
from grod.model import Model

DATA_URL_PREFIX = re.compile(r"^data:[^,]{0,100};base64,")


@dataclass(frozen=True)
class Wire:
    how_to_send: str
    read: Callable[[Any], Input]  # a JSON value or an upload, or else InputError with the reason
    schema: dict[str, Any]  # of one JSON value
    probe: Callable[[Model], Input]  # an input that a sound model can decide
    logged: Callable[[Any], str | bytes]  # bytes go to a file of their own
    batch_inputs: int
    example: Callable[[Model], list[Any]] | None = None  # the inputs of a JSON request
    takes_uploads: bool = False


def _read_text(value: Any) -> str:
    if not isinstance(value, str):
        raise InputError("expected a string")
    return value


def _read_image(value: Any) -> ImageRef:
    """Still encoded, so that a full queue stays small."""
    if isinstance(value, str):
        encoded = "".join(DATA_URL_PREFIX.sub("", value).splitlines())
        with suppress(ValueError):
            value = base64.b64decode(encoded, validate=True)
    if not isinstance(value, bytes):
        raise InputError("expected an uploaded file or base64; paths and URLs are never opened")
    return ImageRef(value)


WIRES: dict[Modality, Wire] = {
    "text": Wire(
        how_to_send='This model takes texts, as JSON: {"inputs": ["…"]}.',
        read=_read_text,
        schema={"type": "string"},
        probe=lambda _: "hello",
        logged=str,
        batch_inputs=64,
        example=lambda _: ["Where is my parcel?", "Write me a poem", ""],
    ),
    "image": Wire(
        how_to_send="This model takes images: as multipart file uploads, as an image/* body, or "
        'as JSON with base64 strings: {"inputs": ["…"]}.',
        read=_read_image,
        schema={"type": "string", "contentEncoding": "base64"},
        probe=lambda _: ImageRef(Image.new("RGB", (64, 64), "gray")),
        logged=lambda image: image.source,
        batch_inputs=16,
        takes_uploads=True,
    ),
}
