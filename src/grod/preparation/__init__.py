"""What is done to a text before it is embedded. Knows nothing of embedders, and needs no torch."""

from grod.preparation.cleaning import clean
from grod.preparation.preparation import RAW, Preparation

__all__ = ["RAW", "Preparation", "clean"]
