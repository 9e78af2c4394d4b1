"""A reference to an image, decoded only when it is needed."""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from PIL.Image import Image

    from grod.data.pixels import Decoded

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

    def load(self, always_white: bool = False) -> Image:
        """The upright RGB image that a person sees, reduced if it is huge. Raises InputError.

        A clear ground is grey behind a pale picture, unless it is to be `always_white`.
        """
        return self._decode(always_white=always_white).image

    def digest(self) -> bytes:
        """A digest of the pixels, computed once. Raises InputError as `load` does."""
        if self._digest is None:
            # Stored digests are of pictures on white. Only one that leaves no trace there differs.
            image, size, _ = self._decode(_CHECK_SIDE, always_white=True)
            if image.getextrema() == ((255, 255),) * 3:
                image = self._decode(_CHECK_SIDE).image
            digest = hashlib.blake2b(repr((size, image.size)).encode(), digest_size=16)
            digest.update(image.tobytes())
            self._digest = digest.digest()
        return self._digest

    def ready(self) -> ImageRef:
        """The same image, proven to load. It is held decoded unless it is large, or on grey."""
        image, (width, height), on_grey = self._decode(_CHECK_SIDE, only_above=_HELD_PIXELS)
        return self if on_grey or width * height > _HELD_PIXELS else ImageRef(image, self.name)

    def png(self) -> bytes:
        """A file that every model sees as it sees this image, and that has the same digest."""
        from grod.data.pixels import to_png

        return to_png(self.source, self.name)

    def _decode(self, side: int | None = None, **options: Any) -> Decoded:
        from grod.data.pixels import decode

        return decode(self.source, self.name, side, **options)
