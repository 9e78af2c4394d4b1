"""How each modality's inputs travel: in a request, in the API reference and into the log.

An image only ever comes from bytes in the body. No string from a request, not even an upload's
file name, reaches the code that opens paths.
"""

import base64
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from PIL import Image

from grod.data import MODALITIES, ImageRef, Input, Modality
from grod.data.cells import counted
from grod.data.table import column_names
from grod.embedders.vectors import VectorEmbedder
from grod.errors import InputError
from grod.model import Model

DATA_URL_PREFIX = re.compile(r"^data:[^,]{0,100};base64,")


@dataclass(frozen=True, eq=False)
class Wire:
    modality: Modality
    takes: str  # Clients rely on it, so it stays the same through every reload.
    how_to_send: str
    read: Callable[[Any], Input]  # a JSON value or an upload, or else InputError with the reason
    schema: dict[str, Any]  # of one JSON value
    probe: Input  # an input that a sound model can decide
    batch_inputs: int
    example: list[Any] | None = None  # the inputs of a JSON request
    logged: Callable[[Any], Any] = lambda input: input  # Bytes go to a file of their own.
    takes_uploads: bool = False
    dimension: int | None = None  # of an input that is a list of numbers
    columns: tuple[str, ...] = ()  # which are read of an input that is an object


def wire_of(model: Model) -> Wire:
    return replace(WIRES[model.modality](model), columns=column_names(model.columns[0]))


def is_number(value: Any) -> bool:
    return type(value) in (int, float)


def as_numbers(vector: np.ndarray) -> list[float]:
    """With the fewest digits that give the same 32-bit floats again."""
    return vector.astype(str).astype(float).tolist()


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


def _vectors(model: Model) -> Wire:
    dimension = cast(VectorEmbedder, model.embedder).dimension

    def read(value: Any) -> Input:
        if not (isinstance(value, list) and all(map(is_number, value))):
            raise InputError(f"expected a flat list of {counted(dimension, 'number')}")
        if len(value) != dimension:
            found = counted(len(value), "value")
            raise InputError(f"the vector has {found}, and the model takes {dimension:,}")
        return MODALITIES["vector"].decode(value)

    size = {"minItems": dimension, "maxItems": dimension}
    return Wire(
        "vector",
        takes=f"vectors of {counted(dimension, 'number')}",
        how_to_send='as JSON: {"inputs": [[0.1, 0.2, …], …]}',
        read=read,
        schema={"type": "array", "items": {"type": "number"}, **size},
        probe=np.ones(dimension, np.float32),
        batch_inputs=256,
        example=[[0.1] * dimension],
        dimension=dimension,
    )


TEXTS = Wire(
    "text",
    takes="texts",
    how_to_send='as JSON: {"inputs": ["…"]}',
    read=_read_text,
    schema={"type": "string"},
    probe="hello",
    batch_inputs=64,
    example=["Where is my parcel?", "Write me a poem", ""],
)
IMAGES = Wire(
    "image",
    takes="images",
    how_to_send="as multipart file uploads, as an image/* body, or as JSON with base64 strings: "
    '{"inputs": ["…"]}',
    read=_read_image,
    schema={"type": "string", "contentEncoding": "base64"},
    probe=ImageRef(Image.new("RGB", (64, 64), "gray")),
    batch_inputs=16,
    logged=lambda image: image.source,
    takes_uploads=True,
)
WIRES: dict[Modality, Callable[[Model], Wire]] = {
    "text": lambda _: TEXTS,
    "image": lambda _: IMAGES,
    "vector": _vectors,
}
