"""Texts or images to the arrays that the graph takes. Imports no torch."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np

from grod._util.clipping import clip
from grod.errors import InputError

TOKENIZER_FILE = "tokenizer.json"
PROMPT_FILE = "prompt.txt"  # only if the backbone puts one before every text
PROCESSOR_FILE = "preprocessor_config.json"
# Enough to use each weight many times, and few enough to stay in the processor's cache.
TOKENS_AT_ONCE = 256
IMAGES_AT_ONCE = 4


@dataclass(frozen=True)
class Feed:
    rows: list[int]  # which of the inputs these are
    arrays: dict[str, np.ndarray]


class Feeder(Protocol):
    packages: tuple[str, ...]  # that it needs beside those of every export

    def save(self, folder: Path) -> None:
        """Write the files that the class's `load` reads."""

    def feeds(self, inputs: Sequence[Any]) -> tuple[list[Feed], list[bool]]:
        """The inputs in batches, and whether each was truncated."""


class TextFeeder:
    packages: tuple[str, ...] = ()

    def __init__(self, settings: str, prompt: str = "") -> None:
        """`settings` is a tokenizer as JSON, with its truncation and padding set."""
        from tokenizers import Tokenizer

        self.settings, self.prompt = settings, prompt
        tokenizer: Any = Tokenizer.from_str(settings)
        self._tokenizer, self._pad_id = tokenizer, dict(tokenizer.padding or {})["pad_id"]
        self._tokenizer.no_padding()
        self.max_length = tokenizer.truncation["max_length"]

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder / PROMPT_FILE
        prompt = path.read_bytes().decode() if path.exists() else ""
        return cls((folder / TOKENIZER_FILE).read_text(encoding="utf-8"), prompt)

    def save(self, folder: Path) -> None:
        (folder / TOKENIZER_FILE).write_text(self.settings, encoding="utf-8")
        if self.prompt:
            (folder / PROMPT_FILE).write_bytes(self.prompt.encode())

    def feeds(self, inputs: Sequence[str]) -> tuple[list[Feed], list[bool]]:
        """Of each text's first window."""
        limit = self._tokenizer.truncation
        tokens, keep_end = limit["max_length"], limit["direction"] == "left"
        texts = [clip(self.prompt + text, tokens, self._count, keep_end) for text in inputs]
        if len(texts) == 1:  # Waking the tokenizer's threads would take longer than the work.
            encodings = [self._tokenizer.encode(texts[0])]
        else:
            encodings = self._tokenizer.encode_batch_fast(texts)
        ids = [encoding.ids or [self._pad_id] for encoding in encodings]
        return batches_of(ids), [bool(encoding.overflowing) for encoding in encodings]

    def token_ids(self, text: str, special: bool) -> list[int]:
        encoding = self._tokenizer.encode(text, add_special_tokens=special)
        return [i for part in (encoding, *encoding.overflowing) for i in part.ids]

    def _count(self, text: str) -> int:
        return len(self.token_ids(text, False))


class ImageFeeder:
    packages: tuple[str, ...] = ("pillow-heif",)

    def __init__(self, settings: str) -> None:
        from grod.data.framing import flattened
        from grod.data.resizing import is_plain, plain_pixels, to_pixels

        self.settings, config = settings, json.loads(settings)
        self._load = partial(flattened, settings=config)
        if is_plain(config):
            self._pixels = partial(plain_pixels, config)
        else:
            self._pixels = partial(to_pixels, _processor_from_transformers(config))
            self.packages += ("transformers",)

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls((folder / PROCESSOR_FILE).read_text(encoding="utf-8"))

    def save(self, folder: Path) -> None:
        (folder / PROCESSOR_FILE).write_text(self.settings, encoding="utf-8")

    def feeds(self, inputs: Sequence[Any]) -> tuple[list[Feed], list[bool]]:
        pixels = np.stack([self._pixels(self._load(image)) for image in inputs])
        groups = _evenly(list(range(len(inputs))), IMAGES_AT_ONCE)
        return [Feed(rows, {"pixels": pixels[rows]}) for rows in groups], [False] * len(inputs)


FEEDERS: dict[str, type[TextFeeder | ImageFeeder]] = {"text": TextFeeder, "image": ImageFeeder}


def batches_of(ids: list[list[int]]) -> list[Feed]:
    """A batch holds rows of one length, so no work goes into padding."""
    by_length = defaultdict(list)
    for row, tokens in enumerate(ids):
        by_length[len(tokens)].append(row)
    feeds = []
    for length, alike in by_length.items():
        for rows in _evenly(alike, max(1, TOKENS_AT_ONCE // length)):
            block = np.array([ids[row] for row in rows], dtype=np.int64)
            feeds.append(Feed(rows, {"input_ids": block, "attention_mask": np.ones_like(block)}))
    # The largest go first, so that all threads finish at about the same time.
    feeds.sort(key=lambda feed: -feed.arrays["input_ids"].size)
    return feeds


def in_order(feeds: list[Feed], found: list[list[np.ndarray]]) -> list[np.ndarray]:
    """Join each output of the feeds, in the order of the inputs."""
    if len(feeds) == 1:
        return found[0]
    order = np.argsort([row for feed in feeds for row in feed.rows])
    return [np.concatenate(parts)[order] for parts in zip(*found, strict=True)]


def _processor_from_transformers(config: dict[str, Any]) -> Any:
    import transformers

    name = f"{config['image_processor_type'].removesuffix('Pil')}Pil"
    if not hasattr(transformers, name):
        raise InputError(f"This version of Transformers has no image processor {name}.")
    return getattr(transformers, name).from_dict(config)


def _evenly(rows: list[int], most: int) -> list[list[int]]:
    count = -(-len(rows) // most)
    return [rows[start::count] for start in range(count)]
