"""Tell what kind of input a cell or a Python value is."""

import re
from numbers import Real
from pathlib import Path
from typing import Any

from grod.data.images import IMAGE_SUFFIXES, ImageRef

_VALUE = r"(?:np\.\w+\()?[-+]?(?:[\d.]+(?:e[-+]?\d+)?|nan|inf(?:inity)?|null)\)?"
_PRINTED_VECTOR = re.compile(rf"\s*\[\s*{_VALUE}[\s,]+{_VALUE}[\s,\]]", re.IGNORECASE)


def is_image_object(value: Any) -> bool:
    """Whether the value is an image itself, rather than a string that may name one."""
    if isinstance(value, dict):
        return bool(value) and value.keys() <= {"bytes", "path"}
    if isinstance(value, bytes):
        return not is_utf8_text(value)
    return isinstance(value, ImageRef) or is_pil(value) or getattr(value, "ndim", 0) >= 2


def is_image_name(value: Any) -> bool:
    return isinstance(value, str | Path) and str(value).strip().lower().endswith(IMAGE_SUFFIXES)


def is_vector(value: Any) -> bool:
    """Whether the value begins as a row of two or more numbers does."""
    if isinstance(value, list | tuple):
        return len(value) > 1 and all(isinstance(x, Real) for x in value[:2])
    return getattr(value, "ndim", 0) == 1 and is_vector(value[:2].tolist())


def is_printed_vector(value: Any) -> bool:
    return isinstance(value, str) and _PRINTED_VECTOR.match(value[:200]) is not None


def is_pil(value: Any) -> bool:
    return hasattr(value, "getbands")


def is_utf8_text(value: bytes) -> bool:
    """Older Parquet writers store text as bytes."""
    try:
        return "".join(value.decode().split()).isprintable()
    except UnicodeDecodeError:
        return False
