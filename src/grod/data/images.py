"""A reference to an image, decoded only when it is needed."""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from PIL.Image import Image

# HEIC is here so that such photos are named as unreadable rather than passed over.
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff"),
    *(".ppm", ".pgm", ".pbm", ".pnm", ".avif", ".jp2", ".heic", ".heif"),
)
# A JPEG is checked at a reduced scale, which reads all of the file in a fraction of the time.
_CHECK_SIDE = 256
# Larger images are decoded again instead of being held, to bound a batch's memory.
_HELD_PIXELS = 2_100_000


class ImageRef:
    """An image given as a path, as encoded bytes or as a PIL image."""

    __slots__ = ("_digest", "name", "source")

    def __init__(self, source: str | Path | bytes | Image, name: str | None = None) -> None:
        self.source = Path(source) if isinstance(source, str) else source
        self.name = str(source) if name is None and isinstance(source, str | Path) else name
        self._digest: bytes | None = None

    def __repr__(self) -> str:
        return f"ImageRef({self.name or type(self.source).__name__})"

    def load(self) -> Image:
        """The upright RGB image that a person sees, reduced if it is huge. Raises InputError."""
        return self._decode(None)[0]

    def digest(self) -> bytes:
        """A digest of the pixels, computed once. Raises InputError as `load` does."""
        if self._digest is None:
            image, size = self._decode(_CHECK_SIDE)
            digest = hashlib.blake2b(repr((size, image.size)).encode(), digest_size=16)
            digest.update(image.tobytes())
            self._digest = digest.digest()
        return self._digest

    def ready(self) -> ImageRef:
        """The same image, proven to load, and already decoded unless it is large."""
        image, (width, height) = self._decode(_CHECK_SIDE, only_above=_HELD_PIXELS)
        return ImageRef(image, self.name) if width * height <= _HELD_PIXELS else self

    def _decode(self, side: int | None, only_above: int = 0) -> tuple[Image, tuple[int, int]]:
        from grod.data.pixels import decode

        return decode(self.source, self.name, side, only_above)
