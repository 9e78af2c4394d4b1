"""Inputs to features. Past `data`, only an encoder knows text from images."""

from grod.data import Modality
from grod.encoders.base import Encoder
from grod.encoders.batch import Batch
from grod.encoders.image import ImageEncoder
from grod.encoders.text import TextEncoder
from grod.encoders.views import Views

ENCODERS: dict[Modality, type[Encoder]] = {"text": TextEncoder, "image": ImageEncoder}

__all__ = ["ENCODERS", "Batch", "Encoder", "ImageEncoder", "TextEncoder", "Views"]
