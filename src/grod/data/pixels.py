"""Decode any ordinary image to the RGB pixels that a viewer would show."""

import io
import math
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError
from pillow_heif import register_heif_opener

from grod._util.terminal import printable
from grod.data.limits import MAX_ASPECT_RATIO, MAX_DECODING_BYTES, MAX_IMAGE_PIXELS
from grod.errors import InputError

NO_SUCH_FILE = "there is no such file"
# Pillow knows many more, among them EPS, which it hands to an outside program.
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "PPM", "AVIF", "HEIF", "JPEG2000")
_TOO_LARGE = f"it has more than the limit of {MAX_IMAGE_PIXELS:,} pixels"
_WARNING_FILTERS = threading.Lock()
# Threads take turns at large images, so that their memory does not add up.
_ONE_LARGE_IMAGE = threading.Lock()
# Larger images are reduced as they are read. No backbone looks at nearly so many pixels.
_LARGE_PIXELS = 16_000_000
_BAND_PIXELS = 1_000_000
# Bytes a pixel at the peak of decoding, for the decoders that keep copies of their own.
_DECODING_BYTES = {"WEBP": 16, "AVIF": 12, "HEIF": 8, "JPEG2000": 20}
_ORIENTATION = 0x0112
# A picture is pale if this share of all that it shows is at least this bright.
_PALE_SHARE, _PALE_FROM = 0.25, 240

register_heif_opener()


class Decoded(NamedTuple):
    image: Image.Image  # RGB
    size: tuple[int, int]  # as it is stored
    on_grey: bool  # whether its clear ground became grey, and not white


def decode(
    source: Path | bytes | Image.Image,
    name: str | None,
    side: int | None = None,
    only_above: int = 0,
    always_white: bool = False,
) -> Decoded:
    """A clear ground becomes white, or grey if the picture is pale and would be lost on white.

    With `side`, a JPEG of more than `only_above` pixels may come back reduced to about that side.
    """
    try:
        with ExitStack() as stack:
            given = isinstance(source, Image.Image)
            image = (
                source if isinstance(source, Image.Image) else stack.enter_context(_open(source))
            )
            size, pixels = image.size, image.width * image.height
            if not 0 < pixels <= MAX_IMAGE_PIXELS:
                raise ValueError(_TOO_LARGE if pixels else "it has no pixels")
            if max(size) > MAX_ASPECT_RATIO * min(size):
                raise ValueError(
                    f"its sides differ by more than the limit of {MAX_ASPECT_RATIO:,} to 1"
                )
            if not given:
                _draft(image, side if pixels > only_above else None)
                _check_memory(image, pixels)
            if pixels > _LARGE_PIXELS and (image.size == size or image.info.get("progressive")):
                stack.enter_context(_ONE_LARGE_IMAGE)
            image.load()
            on_grey = not always_white and _is_pale_on_clear(image)
            ground = "grey" if on_grey else "white"
            return Decoded(_to_rgb(_upright(_reduced(image, ground)), ground), size, on_grey)
    except Exception as error:  # Pillow's decoders raise many types for damaged files.
        subject = printable(name) if name else "the image"
        raise InputError(f"cannot read {subject}: {_reason(error)}") from error


def to_png(source: Path | bytes | Image.Image, name: str | None) -> bytes:
    """A file that decodes to the same pixels, on either ground."""
    image, _, on_grey = decode(source, name)
    if on_grey:
        with ExitStack() as stack:
            own = source if isinstance(source, Image.Image) else stack.enter_context(_open(source))
            image = _upright(own).convert("RGBA")
            image.info = {}
    image.save(encoded := io.BytesIO(), "PNG")
    return encoded.getvalue()


def _draft(image: Image.Image, side: int | None) -> None:
    """Have a JPEG decoded at a reduced scale, to about `side`, or as far as its size needs."""
    if image.format == "HEIF":  # Its draft is a thumbnail, which says nothing of the photo's bytes.
        return
    if side:
        image.draft(None, (side, side))
    elif (pixels := image.width * image.height) > _LARGE_PIXELS:
        scale = 2 if pixels <= 4 * _LARGE_PIXELS else 4
        image.draft(None, (image.width // scale, image.height // scale))


def _reason(error: Exception) -> str:
    if isinstance(error, Image.DecompressionBombError):
        return _TOO_LARGE
    if isinstance(error, MemoryError):
        return "there is not enough memory to decode it"
    if isinstance(error, UnidentifiedImageError):
        return "it is damaged, or not a JPEG, PNG, WebP, HEIC, GIF, BMP, TIFF or AVIF image"
    return printable(getattr(error, "strerror", None) or str(error).strip())


def _check_memory(image: Image.Image, stored_pixels: int) -> None:
    """Refuse, from its header, an image that would take too much memory to decode."""
    each = _DECODING_BYTES.get(image.format or "", 1 if image.mode in ("1", "L", "P") else 4)
    needed = each * image.width * image.height
    if image.info.get("progressive"):  # Every coefficient is kept until the last pass.
        sampling = [across * down for _, across, down, _ in getattr(image, "layer", [])] or [1]
        needed += 2 * stored_pixels * sum(sampling) // max(sampling)
    if needed > MAX_DECODING_BYTES:
        raise ValueError(
            f"its {stored_pixels:,} pixels need more than the limit of "
            f"{MAX_DECODING_BYTES // 10**6} MB to decode; save it smaller, or as a baseline JPEG"
        )


def _bands(image: Image.Image, multiple: int = 1) -> Iterator[tuple[int, Image.Image]]:
    """Each band's top row, which is a multiple of `multiple`, and its pixels."""
    step = multiple * math.ceil(_BAND_PIXELS / image.width / multiple)
    for top in range(0, image.height, step):
        yield top, image.crop((0, top, image.width, min(top + step, image.height)))


def _is_pale_on_clear(image: Image.Image) -> bool:
    if not image.has_transparency_data or image.mode.startswith(("I", "F")):
        return False
    shown = pale = 0
    for _, band in _bands(image):
        brightness, opacity = map(np.asarray, band.convert("RGBA").convert("LA").split())
        shown += int(opacity.sum())
        pale += int(opacity.sum(where=brightness >= _PALE_FROM))
    return 0 < _PALE_SHARE * shown <= pale and shown < 255 * image.width * image.height


def _reduced(image: Image.Image, ground: str) -> Image.Image:
    """Convert and shrink a band at a time, so that there is never a second copy of the whole."""
    factor = math.ceil(math.sqrt(image.width * image.height / _LARGE_PIXELS))
    if factor == 1:
        return image
    deep = image.mode in ("I", "F")  # Their scale depends on the whole image.
    width, height = (math.ceil(side / factor) for side in image.size)
    small = Image.new(image.mode if deep else "RGB", (width, height))
    for top, band in _bands(image, factor):
        small.paste((band if deep else _to_rgb(band, ground)).reduce(factor), (0, top // factor))
    with suppress(SyntaxError, ValueError, TypeError, OSError):
        small.getexif()[_ORIENTATION] = image.getexif().get(_ORIENTATION, 1)
    return small


def _open(source: Path | bytes) -> Image.Image:
    if isinstance(source, Path) and not source.is_file():
        raise ValueError(NO_SUCH_FILE)
    Image.init()
    formats = [name for name in _FORMATS if name in Image.OPEN]
    with _WARNING_FILTERS, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Our own pixel limit replaces Pillow's warning.
        return Image.open(io.BytesIO(source) if isinstance(source, bytes) else source, "r", formats)


def _upright(image: Image.Image) -> Image.Image:
    """Always a new image: the caller's own stays untouched, and a file's can be closed."""
    with suppress(SyntaxError, ValueError, TypeError, OSError):  # Viewers ignore broken EXIF too.
        return ImageOps.exif_transpose(image) or image.copy()
    return image.copy()


def _to_rgb(image: Image.Image, ground: str) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        image = _to_eight_bits(image)
    if image.mode == "CMYK" and "icc_profile" in image.info:
        image = _apply_profile(image)
    if image.has_transparency_data:
        page = Image.new("RGBA", image.size, ground)
        image = Image.alpha_composite(page, image.convert("RGBA"))
    image = image if image.mode == "RGB" else image.convert("RGB")
    image.info = {}  # So that nothing downstream rotates it again.
    return image


def _to_eight_bits(image: Image.Image) -> Image.Image:
    """Scale deep greyscale, which Pillow's own conversion would clip to white."""
    values = np.nan_to_num(np.asarray(image, dtype=np.float32), posinf=0, neginf=0)
    peak = float(values.max())
    if image.mode.startswith("I;16"):
        white = 65535.0
    else:
        ranges = (1.0, 255.0, 65535.0) if image.mode == "F" else (255.0, 65535.0)
        white = next((top for top in ranges if peak <= top), peak)
    return Image.fromarray((values * (255 / white)).round().clip(0, 255).astype(np.uint8))


def _apply_profile(image: Image.Image) -> Image.Image:
    """Print colours are far from Pillow's plain formula unless their profile is applied."""
    from PIL import ImageCms

    with suppress(ImageCms.PyCMSError):
        profile, screen = io.BytesIO(image.info["icc_profile"]), ImageCms.createProfile("sRGB")
        return ImageCms.profileToProfile(image, profile, screen, outputMode="RGB") or image
    return image
