"""GROD's equations 2 to 13: tensors in, tensors out."""

from grod.synthesis.loss import grod_loss, soft_grod_loss
from grod.synthesis.outliers import Outliers, synthesize

__all__ = ["Outliers", "grod_loss", "soft_grod_loss", "synthesize"]
