"""Images. Two are duplicates if their pixels are equal."""

import base64
import io
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from grod.data.cells import is_blank, plain, quoted
from grod.data.examples import Examples, Input, Record, Skipped
from grod.data.fingerprinting import image_sketch
from grod.data.images import ImageRef
from grod.data.inputs import is_image_object, is_pil
from grod.data.locating import locate
from grod.data.modalities.base import InputKind
from grod.errors import InputError

THUMBNAIL_SIDE = 64
_DECODING_THREADS = 4


class Images(InputKind):
    name = "image"
    plural = "images"
    batch_rows = 32

    def holds(self, input: Input) -> bool:
        return isinstance(input, ImageRef)

    def decode(self, value: Any, folder: Path | None = None) -> ImageRef:
        """The pixels are not read yet."""
        value, name = plain(value), None
        if isinstance(value, dict) and is_image_object(value):
            name = value.get("path")
            value = value.get("bytes") or name
        if is_blank(value):
            raise InputError("the image is missing")
        if isinstance(value, ImageRef):
            return value
        if isinstance(value, str | Path):
            return ImageRef(locate(value, folder))
        if isinstance(value, bytes | bytearray | memoryview):
            return ImageRef(bytes(value), name)
        if is_pil(value):
            return ImageRef(value, str(getattr(value, "filename", "")) or None)
        if hasattr(value, "ndim"):
            return _from_array(value)
        raise InputError(f"expected an image or its path, but found a {type(value).__name__}")

    def digest(self, input: ImageRef) -> bytes:
        return input.digest()

    def fingerprint(self, input: ImageRef) -> bytes:
        return image_sketch(input)

    def describe(self, input: ImageRef) -> str:
        return input.name or ""

    def preview(self, input: ImageRef, keep_content: bool) -> dict[str, Any]:
        path = {"path": input.name} if input.name else {}
        return path | ({"thumbnail": thumbnail_uri(input)} if keep_content else {})

    def check_examples(self, examples: Examples) -> Examples:
        from grod.data.pixels import NO_SUCH_FILE

        # Threads pay off on files. A caller's PIL images may share state, so they are left alone.
        if all(isinstance(getattr(image, "source", None), Path) for image in examples.inputs):
            with ThreadPoolExecutor(_DECODING_THREADS) as pool:
                faults = list(pool.map(_fault, examples.rows, examples.inputs))
        else:
            faults = list(map(_fault, examples.rows, examples.inputs))
        skipped = sorted([*examples.skipped, *filter(None, faults)], key=lambda s: s.row)
        if skipped and all(faults) and all(s.reason.endswith(NO_SUCH_FILE) for s in skipped):
            raise InputError(
                f"The images that {examples.source} names were not found, such as "
                f"{quoted(skipped[0].path, 200)}. Put them beside it, or in a folder beside it."
            )
        return replace(examples, skipped=skipped).subset(i for i, f in enumerate(faults) if not f)

    def check_records(self, records: Iterable[Record]) -> Iterator[Record]:
        for record in records:
            try:
                if isinstance(record.input, ImageRef):
                    record = replace(record, input=record.input.ready())
            except InputError as error:
                record = replace(record, input=None, error=str(error))
            yield record


def thumbnail_uri(image: ImageRef, side: int = THUMBNAIL_SIDE) -> str:
    """A small JPEG of the image, as a data URI."""
    picture = image.load().copy()
    picture.thumbnail((side, side))
    encoded = io.BytesIO()
    picture.save(encoded, "JPEG", quality=85)
    return "data:image/jpeg;base64," + base64.b64encode(encoded.getvalue()).decode()


def _fault(row: int, image: Any) -> Skipped | None:
    try:
        image.digest()
    except InputError as error:
        return Skipped(row, str(error), image.name)
    return None


def _from_array(value: Any) -> ImageRef:
    import numpy as np
    from PIL import Image

    array = np.asarray(value)
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[:, :, 0]
    shaped = array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))
    if array.dtype != np.uint8 or not shaped:
        raise InputError(
            "an image array must be uint8, of shape (height, width) or (height, width, 1, 3 or 4), "
            f"but this is {array.dtype} of shape {array.shape}"
        )
    return ImageRef(Image.fromarray(array))
