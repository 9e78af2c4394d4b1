"""Banks of made-up embeddings: a cloud around a direction for each class."""

import numpy as np

from grod.data.near_copies import unknown_fingerprints
from grod.detector.bank import Bank
from grod.detector.calibration import Calibration
from grod.embeddings import Embeddings

FIVE_PERCENT = Calibration(np.empty(0), 0.05)


def clouds(classes, seed=0, width=24, spread=0.7):
    """Class k has the same direction under every seed. Class -1 is one more."""
    directions = np.random.default_rng(99).normal(size=(2, 40, width))
    noise = np.random.default_rng(seed).normal(size=(2, len(classes), width))
    top, lower = (directions[:, classes] + spread * noise).astype(np.float32)
    return Embeddings({"top": top, "lower": lower + 3})


def bank_of(classes, embeddings=None, digests=None, trained=(), seed=0):
    classes = np.asarray(classes)
    embeddings = embeddings or clouds(classes, seed)
    weights = {"top": 0.7, "lower": 0.2, "lexical": 0.1}
    if "pretrained" in embeddings:
        weights |= {"top": 0.35, "pretrained": 0.35}
    return Bank(
        [f"class {k}" for k in range(classes.max() + 1)],
        classes,
        embeddings,
        np.arange(len(classes)) if digests is None else np.asarray(digests),
        [{"row": i + 1} for i in range(len(classes))],
        np.asarray(trained, dtype=np.int64),
        {name: weight for name, weight in weights.items() if name in embeddings},
        unknown_fingerprints(len(classes)),
    )
