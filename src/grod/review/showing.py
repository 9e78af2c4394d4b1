"""An input as the page shows it."""

from __future__ import annotations

import base64
import io
from contextlib import suppress
from typing import Any

from grod.data import ImageRef, Input
from grod.errors import InputError
from grod.review.pool import Pool

SHOWN_CHARACTERS = 2000
IMAGE_SIDE = 512


def shown(item: Input, digest: int, pool: Pool) -> dict[str, Any]:
    """Only DATA's images have an address. One of the model's own examples comes inline."""
    # A string, because JavaScript's numbers cannot hold a digest.
    found: dict[str, Any] = {"id": str(digest), "repeats": pool.repeats[digest]}
    if isinstance(item, str):
        hidden = max(len(item) - SHOWN_CHARACTERS, 0)
        return found | {"text": item[:SHOWN_CHARACTERS], "more_characters": hidden}
    assert isinstance(item, ImageRef)
    if digest in pool.repeats:
        return found | {"image": f"/images/{digest}", "name": item.name}
    found |= {"image": "", "name": item.name}
    with suppress(InputError):
        found["image"] = "data:image/jpeg;base64," + base64.b64encode(jpeg(item)).decode()
    return found


def jpeg(image: ImageRef) -> bytes:
    """Always encoded afresh, so the browser gets pixels and never a user's file."""
    picture = image.load().copy()
    picture.thumbnail((IMAGE_SIDE, IMAGE_SIDE))
    picture.save(encoded := io.BytesIO(), "JPEG", quality=90)
    return encoded.getvalue()
