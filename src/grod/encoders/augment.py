"""The random image views that CIDER and NPOS train on."""

from __future__ import annotations

import math

import numpy as np
from PIL import Image, ImageEnhance, ImageOps

CROP_AREA = (0.2, 1.0)
CROP_ASPECT = 4 / 3
JITTER, HUE_JITTER = 0.4, 0.1
FLIP_CHANCE, JITTER_CHANCE, GREY_CHANCE = 0.5, 0.8, 0.2
# A view is resized for the backbone afterwards, so more pixels than this would be wasted.
LARGEST_SIDE = 512


def random_view(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    image = _random_crop(image, rng)
    if rng.random() < FLIP_CHANCE:
        image = ImageOps.mirror(image)
    if rng.random() < JITTER_CHANCE:
        image = _jitter_colour(image, rng)
    if rng.random() < GREY_CHANCE:
        image = image.convert("L").convert("RGB")
    return image


def _random_crop(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    area = rng.uniform(*CROP_AREA)
    aspect = CROP_ASPECT ** rng.uniform(-1, 1)
    width = image.width * min(1, math.sqrt(area * aspect))
    height = image.height * min(1, math.sqrt(area / aspect))
    left, top = rng.uniform(0, image.width - width), rng.uniform(0, image.height - height)
    shrink = min(1, LARGEST_SIDE / min(image.size))
    size = (round(image.width * shrink), round(image.height * shrink))
    box = (left, top, min(left + width, image.width), min(top + height, image.height))
    return image.resize(size, Image.Resampling.BILINEAR, box=box)


def _jitter_colour(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    for enhancer in (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color):
        image = enhancer(image).enhance(rng.uniform(1 - JITTER, 1 + JITTER))
    hue, saturation, value = image.convert("HSV").split()
    turn = round(256 * rng.uniform(-HUE_JITTER, HUE_JITTER))
    hue = hue.point([(level + turn) % 256 for level in range(256)])
    return Image.merge("HSV", (hue, saturation, value)).convert("RGB")
