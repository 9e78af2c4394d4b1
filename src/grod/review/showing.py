"""An input of each modality as the page shows it, and as LABELS.csv holds it."""

from __future__ import annotations

import base64
import io
import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from grod._util.disk.atomic import replace_file
from grod.data import MODALITIES, ImageRef, Input, Modality
from grod.errors import InputError
from grod.review.pool import Pool
from grod.serving.log_file import image_suffix
from grod.serving.wire import as_numbers

SHOWN_CHARACTERS, CELL_CHARACTERS, SHOWN_CELLS = 2000, 100, 6
IMAGE_SIDE = 512


class Form(NamedTuple):
    column: str
    cell: Callable[[Any, Path], str]  # of an input, given the review's own folder
    show: Callable[[Any, int, Pool], dict[str, Any]]  # an input, with its digest


def shown(item: Input, digest: int, pool: Pool) -> dict[str, Any]:
    # A string, because JavaScript's numbers cannot hold a digest.
    found = {"id": str(digest), "repeats": pool.repeats[digest]}
    return found | FORMS[pool.examples.modality].show(item, digest, pool)


def _show_text(text: str, *_: object) -> dict[str, Any]:
    hidden = max(len(text) - SHOWN_CHARACTERS, 0)
    return {"text": text[:SHOWN_CHARACTERS], "more_characters": hidden}


def _show_image(image: ImageRef, digest: int, pool: Pool) -> dict[str, Any]:
    """Only DATA's images have an address. One of the model's own examples comes inline."""
    address = f"/images/{digest}" if digest in pool.repeats else ""
    with suppress(InputError):
        address = address or "data:image/jpeg;base64," + base64.b64encode(jpeg(image)).decode()
    return {"image": address, "name": image.name}


def _show_vector(vector: np.ndarray, digest: int, pool: Pool) -> dict[str, Any]:
    text, cells = pool.captions.of(digest) or (MODALITIES["vector"].describe(vector), {})
    notes = [f"{name}: {cell}" for name, cell in cells.items()][:SHOWN_CELLS]
    clipped = (x if len(x) <= CELL_CHARACTERS else f"{x[:CELL_CHARACTERS]}…" for x in notes)
    return _show_text(text) | {"cells": list(clipped)}


def jpeg(image: ImageRef) -> bytes:
    """Always encoded afresh, so the browser gets pixels and never a user's file."""
    picture = image.load().copy()
    picture.thumbnail((IMAGE_SIDE, IMAGE_SIDE))
    picture.save(encoded := io.BytesIO(), "JPEG", quality=90)
    return encoded.getvalue()


def _copy_image(image: ImageRef, folder: Path) -> str:
    """Because a log deletes its oldest, and a table may embed its own."""
    encoded = image.source.read_bytes() if isinstance(image.source, Path) else image.source
    if not isinstance(encoded, bytes):
        encoded = image.png()
    copy = folder / "images" / f"{image.digest().hex()}.{image_suffix(encoded)}"
    if not copy.exists():
        with replace_file(copy) as draft:
            draft.write_bytes(encoded)
    return copy.relative_to(folder.parent).as_posix()


FORMS: dict[Modality, Form] = {
    "text": Form("text", lambda text, _: text, _show_text),
    "image": Form("path", _copy_image, _show_image),
    "vector": Form("vector", lambda vector, _: json.dumps(as_numbers(vector)), _show_vector),
}
