"""Resize an image as a backbone expects. Imports no torch, so that exports can use it too."""

from __future__ import annotations

from typing import Any

import numpy as np
from PIL import Image

from grod.data.framing import framed

# Resizing by the shorter side would blow a thin strip up to gigabytes.
LONGEST_ASPECT = 32
# Transformers' processors that do no more than resize and crop the centre.
PLAIN_PROCESSORS = ("Beit", "Bit", "CLIP", "DeiT", "Siglip", "ViT")


def to_pixels(processor: Any, image: Image.Image) -> np.ndarray:
    """The processor's resized and cropped RGB pixels (3, H, W), as bytes."""
    image = _not_too_thin(framed(image, vars(processor)))
    found = processor([image], do_rescale=False, do_normalize=False)
    return np.ascontiguousarray(found["pixel_values"][0], dtype=np.uint8)


def is_plain(settings: dict[str, Any]) -> bool:
    """Whether `plain_pixels` can stand in for the processor that has these settings."""
    return (
        settings["image_processor_type"].partition("ImageProcessor")[0] in PLAIN_PROCESSORS
        and bool(settings.get("do_resize"))
        and not settings.get("do_pad")
        and settings["size"].keys() in ({"shortest_edge"}, {"height", "width"})
        and isinstance(settings.get("resample"), int)
    )


def plain_pixels(settings: dict[str, Any], image: Image.Image) -> np.ndarray:
    """The same bytes as `to_pixels`, without Transformers."""
    image, size = _not_too_thin(framed(image, settings)), settings["size"]
    if "shortest_edge" in size:
        width, height = (size["shortest_edge"] * side // min(image.size) for side in image.size)
    else:
        width, height = size["width"], size["height"]
    image = image.resize((width, height), settings["resample"])
    if settings.get("do_center_crop"):
        image = _centre(image, settings["crop_size"]["width"], settings["crop_size"]["height"])
    return np.ascontiguousarray(np.asarray(image).transpose(2, 0, 1))


def _not_too_thin(image: Image.Image) -> Image.Image:
    width, height = (min(side, LONGEST_ASPECT * min(image.size)) for side in image.size)
    return image if (width, height) == image.size else _centre(image, width, height)


def _centre(image: Image.Image, width: int, height: int) -> Image.Image:
    left, top = (image.width - width) // 2, (image.height - height) // 2
    return image.crop((left, top, left + width, top + height))
