"""An embedder and a detector together. Imports no torch."""

from grod.model.info import ModelInfo
from grod.model.model import Model
from grod.model.prediction import Prediction

__all__ = ["Model", "ModelInfo", "Prediction"]
