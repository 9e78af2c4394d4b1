"""An input of each modality as the page shows it, and as LABELS.csv holds it."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from grod._util.disk.atomic import replace_file
from grod.data import MODALITIES, ImageRef, Modality
from grod.review.captions import Caption
from grod.serving.log_file import image_suffix
from grod.serving.wire import as_numbers

SHOWN_CHARACTERS, CELL_CHARACTERS, SHOWN_CELLS = 2000, 100, 6
# The longest side of a photo in a list, and of one that is enlarged.
SMALL_SIDE, LARGE_SIDE = 384, 1600
KEPT_NAME_CHARACTERS = 40


class Form(NamedTuple):
    noun: str
    column: str
    cell: Callable[[Any, Path], str]  # of an input, given the review's own folder
    show: Callable[[Any, int, Caption], dict[str, Any]]  # an input, with its digest


def show_text(text: str, *_: object, most: int = SHOWN_CHARACTERS) -> dict[str, Any]:
    return {"text": text[:most], "more_characters": max(len(text) - most, 0)}


def _show_image(image: ImageRef, digest: int, _: Caption) -> dict[str, Any]:
    return {"image": f"/images/{digest}", "name": Path(image.name or "").name}


def _show_vector(vector: np.ndarray, _: int, caption: Caption) -> dict[str, Any]:
    text = caption[0] or MODALITIES["vector"].describe(vector)
    return show_text(text) | {"cells": show_cells(caption[1])[:SHOWN_CELLS]}


def show_cells(cells: dict[str, str]) -> list[str]:
    notes = (f"{name}: {cell}" for name, cell in cells.items())
    return [x if len(x) <= CELL_CHARACTERS else f"{x[:CELL_CHARACTERS]}…" for x in notes]


def jpeg(image: ImageRef, side: int) -> bytes:
    """Always encoded afresh, so the browser gets pixels and never a user's file."""
    picture = image.load().copy()
    picture.thumbnail((side, side))
    picture.save(encoded := io.BytesIO(), "JPEG", quality=90)
    return encoded.getvalue()


def _copy_image(image: ImageRef, folder: Path) -> str:
    """Because a log deletes its oldest, and a table may embed its own. It keeps its name."""
    encoded = image.source.read_bytes() if isinstance(image.source, Path) else image.source
    if not isinstance(encoded, bytes):
        encoded = image.png()
    ending = f"-{image.digest()[:8].hex()}"
    stem = Path(image.name or "photo").stem.removesuffix(ending)
    stem = re.sub(r"[^\w-]+", "_", stem)[:KEPT_NAME_CHARACTERS]
    copy = folder / "images" / f"{stem}{ending}.{image_suffix(encoded)}"
    if not copy.exists():
        with replace_file(copy) as draft:
            draft.write_bytes(encoded)
    return copy.relative_to(folder.parent).as_posix()


FORMS: dict[Modality, Form] = {
    "text": Form("message", "text", lambda text, _: text, show_text),
    "image": Form("photo", "path", _copy_image, _show_image),
    "vector": Form("row", "vector", lambda vector, _: json.dumps(as_numbers(vector)), _show_vector),
}
