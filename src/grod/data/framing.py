"""Show a backbone all of a picture, where its own processor would crop the centre.

A model keeps how it does so among its image processor's settings, which its exports copy. A model
without these settings crops, and shows every clear ground as white.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from PIL import Image

from grod.data.images import ImageRef

FRAME, GREY_GROUND = "grod_frame", "grod_grey_ground"
# Backbones are trained on views that are squeezed by up to this much.
MOST_SQUEEZE = 4 / 3


def framing_for(settings: Mapping[str, Any], crop: int) -> dict[str, Any]:
    """What a new model adds to the settings of a processor that gives `crop` pixels square."""
    size = dict(settings.get("size") or {})
    if not (settings.get("do_resize") and size.get("shortest_edge")):
        return {GREY_GROUND: True}  # It squeezes any picture to one shape itself.
    # ConvNeXt's settings name the size after the crop, and the share that it keeps.
    side = int(size["shortest_edge"] / (settings.get("crop_pct") or 1))
    frame = {"side": side, "crop": min(crop, side), "squeeze": MOST_SQUEEZE}
    return {GREY_GROUND: True, FRAME: frame}


def flattened(image: ImageRef, settings: Mapping[str, Any]) -> Image.Image:
    return image.load(always_white=not settings.get(GREY_GROUND))


def framed(image: Image.Image, settings: Mapping[str, Any]) -> Image.Image:
    """The picture in the middle of a square of its mean colour, or itself if it is square."""
    frame = settings.get(FRAME)
    if not frame or image.width == image.height:
        return image
    side, crop, aspect = frame["side"], frame["crop"], max(image.size) / min(image.size)
    # The crop then takes from each end the margin that it takes from a square of the shorter side.
    long = crop * aspect / (aspect - 1 + crop / side)
    sides = round(long), max(1, round(min(side, long * frame["squeeze"] / aspect)))
    picture = image.resize(
        sides if image.width > image.height else sides[::-1], Image.Resampling.BICUBIC
    )
    square = picture.resize((1, 1), Image.Resampling.BOX).resize((side, side))
    square.paste(picture, ((side - picture.width) // 2, (side - picture.height) // 2))
    return square
