"""A few numbers for each input, by which its near-copies are found without keeping its content.

Saved models hold them, so nothing here may depend on a random generator or on the platform.
"""

from __future__ import annotations

import hashlib
from functools import lru_cache

import numpy as np

from grod.data.images import ImageRef
from grod.data.wording import forms

# A fingerprint's columns: hashes of the whole input, hashes of its main parts, and a sketch, whose
# bits differ the more the further apart two inputs are. Zero is no hash, and zeros are no sketch.
WHOLES, PARTS, SKETCH, WIDTH = slice(0, 2), slice(2, 5), slice(5, 8), 8
SKETCH_BITS = 192
# Unrelated sketches differ in half of their bits.
MOST_DIFFERING_BITS = 24
# In a shorter text, one changed word may well change the meaning.
_LONG_TEXT_BYTES = 100
_SHINGLE_BYTES, _OPENING_BYTES, _SHINGLES_PER_FLIP = 6, 200, 5
_THUMBNAIL_SIDE, _DECODED_SIDE = 16, 256
# The root-mean-square differences up to which two thumbnails, or two unit vectors, are near.
_IMAGE_RADIUS, _VECTOR_RADIUS = 0.11, 0.001
# Grey levels that are added to a picture's contrast, so that a plain one's noise is not amplified.
_LEAST_CONTRAST = 8


def text_fingerprint(text: str) -> bytes:
    found = [form.encode(errors="surrogatepass") for form in forms(text)]
    hashes = b"".join([hashlib.blake2b(form, digest_size=8).digest() for form in found])
    sketch = _sketch(found[1]) if len(found[1]) >= _LONG_TEXT_BYTES else bytes(SKETCH_BITS // 8)
    return hashes.ljust(8 * PARTS.stop, b"\0") + sketch


def _sketch(text: bytes) -> bytes:
    """A MinHash of the opening, with bits flipped by a sample of the whole text's shingles.

    The flips count the edits however long the text is, so sharing a long form is not enough.
    """
    windows = np.ndarray(len(text) - 7, "<u8", text, strides=(1,))
    shingles = _mixed(windows << np.uint64(64 - 8 * _SHINGLE_BYTES))
    ring, points = np.sort(shingles[:_OPENING_BYTES]), _noise(8 * SKETCH_BITS).view("<u8")
    nearest = ring.take(np.searchsorted(ring, points), mode="wrap")
    places = (shingles >> np.uint64(32)).astype(np.int64) % (SKETCH_BITS * _SHINGLES_PER_FLIP)
    flips = np.bincount(places, minlength=SKETCH_BITS)[:SKETCH_BITS] % 2 == 1
    return np.packbits((_mixed(nearest ^ points) >= 2**63) ^ flips).tobytes()


def _mixed(values: np.ndarray) -> np.ndarray:
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        values = (values ^ (values >> np.uint64(31))) * np.uint64(multiplier)
    return values


def image_sketch(image: ImageRef) -> bytes:
    from PIL.Image import Resampling

    from grod.data.pixels import decode

    whole = decode(image.source, image.name, _DECODED_SIDE, 0)[0]
    pixels = np.asarray(whole.resize((_THUMBNAIL_SIDE,) * 2, Resampling.BILINEAR), np.float64)
    grey = pixels @ (0.299, 0.587, 0.114)
    # JPEG keeps colour less exactly than brightness.
    pixels = (pixels + 2 * grey[..., None]) / 3
    return _rounded_projections((pixels / (grey.std() + _LEAST_CONTRAST)).ravel() / _IMAGE_RADIUS)


def vector_sketch(vector: np.ndarray) -> bytes:
    wide = vector.astype(np.float64)
    return _rounded_projections(wide / np.linalg.norm(wide) / _VECTOR_RADIUS)


def _rounded_projections(point: np.ndarray) -> bytes:
    """The parities of rounded random projections, which only nearby points share.

    A root-mean-square difference of 1 changes about MOST_DIFFERING_BITS of them.
    """
    directions, offsets = _projections(len(point))
    return np.packbits(np.floor(directions @ point + offsets) % 2 == 1).tobytes()


@lru_cache(maxsize=2)
def _projections(dimension: int) -> tuple[np.ndarray, np.ndarray]:
    uniform = _noise(SKETCH_BITS * (dimension + 1)).reshape(SKETCH_BITS, -1) / 255
    # A projection then moves by the share of bits that may differ, on average.
    scale = MOST_DIFFERING_BITS / SKETCH_BITS * np.sqrt(6 * np.pi / dimension)
    return (uniform[:, 1:] - 0.5) * scale, 2 * uniform[:, 0]


@lru_cache(maxsize=2)
def _noise(count: int) -> np.ndarray:
    """Random bytes that, unlike NumPy's, are the same in every release."""
    return np.frombuffer(hashlib.shake_128(b"grod").digest(count), np.uint8)
