"""Made-up inputs. An export is checked and scaled on these, so no user's data shapes its graph."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from PIL import Image

from grod.data import ImageRef
from grod.encoders import Encoder
from grod.encoders.text import TextEncoder

PARITY_TOKENS = (1, 2, 3, 7, 7, 7, 12, 20, 33)
PARITY_SIDES = ((8, 8), (32, 32), (50, 90), (300, 200), (224, 224))
RANGE_TOKENS = (*range(1, 25), *range(1, 25))
LONGEST_TEXT = 1024
WRITTEN = (
    "Où est  MY\tcolis, nº 42? 你好 🙂",
    "I don't know what it is. Can you tell me, please? It was there on the 3rd of May!",
)


def parity_probes(encoder: Encoder) -> list[Any]:
    """A few inputs of very different sizes."""
    if isinstance(encoder, TextEncoder):
        return _texts(encoder, PARITY_TOKENS, seed=0)
    blots = np.random.default_rng(0).integers(
        256, size=(len(PARITY_SIDES), 6, 6, 3), dtype=np.uint8
    )
    return [
        ImageRef(Image.fromarray(blot).resize(sides))
        for blot, sides in zip(blots, PARITY_SIDES, strict=True)
    ]


def range_probes(encoder: Encoder) -> list[str]:
    """Texts that show how large activations get. No made-up image stands for photographs."""
    return _texts(encoder, RANGE_TOKENS, seed=1) if isinstance(encoder, TextEncoder) else []


def _texts(encoder: TextEncoder, counts: Iterable[int], seed: int) -> list[str]:
    """Random tokens in these numbers, a text that is too long, and the written ones."""
    rng, tokenizer = np.random.default_rng(seed), encoder.processor
    ordinary = np.setdiff1d(np.arange(tokenizer.vocab_size), tokenizer.all_special_ids)
    counts = (*counts, min(encoder.max_length, LONGEST_TEXT) + 8)
    return [*(tokenizer.decode(rng.choice(ordinary, n).tolist()) for n in counts), *WRITTEN]
