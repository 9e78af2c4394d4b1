"""One object for each kind of input. A new kind is a file here and an entry in `MODALITIES`."""

from grod.data.examples import Input, Modality
from grod.data.modalities.base import InputKind
from grod.data.modalities.image import Images
from grod.data.modalities.text import Texts
from grod.data.modalities.vector import Vectors

MODALITIES: dict[Modality, InputKind] = {"text": Texts(), "image": Images(), "vector": Vectors()}


def modality_of(input: Input) -> InputKind:
    return next(kind for kind in MODALITIES.values() if kind.holds(input))


def input_key(input: Input) -> bytes:
    """A digest that duplicates share."""
    return modality_of(input).digest(input)
