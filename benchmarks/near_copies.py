"""How well near-copies are found, and at what cost, on training splits. Times are CPU seconds."""

import io
import re
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from PIL import Image

from benchmarks.harness import Setup
from grod.data import ImageRef, read_examples
from grod.data.joining import digests
from grod.data.near_copies import fingerprints, near_copy_groups

TEXTS = (
    *("hint3/curekart_v2_train", "hint3/sofmattress_v2_train", "banking77/train"),
    *("clinc150/train", "cfpb/train", "nlbse_issues/train", "imdb/train"),
)
IMAGES = ("cifar10/train", "cifar100/train", "tiny_imagenet/train")
COPIED_ROWS, TIMED_ROWS, LONG_WORDS = 1000, 200_000, 40


def _tidied(text: str) -> str:
    text = re.sub(r"\s*([,.?!])\s*", r"\1 ", " ".join(text.split())).strip()
    return re.sub(r"\b(don|can|didn|isn|won)t\b", r"\1't", text).capitalize()


def _renumbered(text: str) -> str | None:
    return re.sub(r"\d+", lambda n: str(int(n[0]) + 17), text) if re.search(r"\d", text) else None


def _edited(text: str) -> str | None:
    words = text.split()
    words[len(words) // 2] = "something"
    return " ".join(words) if len(words) >= LONG_WORDS else None


def _saved(image: Image.Image, scale: float, kind: str, **options: Any) -> ImageRef:
    file = io.BytesIO()
    image.resize([round(side * scale) for side in image.size]).save(file, kind, **options)
    return ImageRef(file.getvalue())


# A style gives None for an input that it does not apply to.
TEXT_STYLES: dict[str, Callable[[str], str | None]] = {
    "full stop": lambda text: f"{text}.",
    "greeting": lambda text: f"Hi team, {text} thanks!",
    "tidied": _tidied,
    "name and signature": lambda text: f"Hello Priya,\n{text}\n\nKind regards,\nSam Okafor",
    "unlisted opening": lambda text: f"One more thing: {text}",
    "other numbers": _renumbered,
    "one word of a long text": _edited,
}
IMAGE_STYLES: dict[str, Callable[[ImageRef], ImageRef]] = {
    "JPEG 90": lambda image: _saved(image.load(), 1, "JPEG", quality=90),
    "JPEG 60": lambda image: _saved(image.load(), 1, "JPEG", quality=60),
    "WebP": lambda image: _saved(image.load(), 1, "WEBP"),
    "3/4 size": lambda image: _saved(image.load(), 0.75, "PNG"),
    "double size, JPEG 75": lambda image: _saved(image.load(), 2, "JPEG", quality=75),
}


def _groups(inputs: Sequence[Any]) -> np.ndarray:
    return near_copy_groups(fingerprints(inputs), digests(inputs))


def _read(setup: Setup, name: str) -> tuple[list[Any], np.ndarray]:
    columns = {"text_column": ["title", "body"]} if name.startswith("nlbse") else {}
    examples = read_examples(setup.file(name), label_column="label", **columns)
    return examples.inputs, np.array(examples.labels)


def _untouched(inputs: list[Any], labels: np.ndarray) -> str:
    groups, exact = _groups(inputs), len(np.unique(digests(inputs)))
    merged = exact - len(np.unique(groups))
    return (
        f"{merged} of {len(inputs):,} rows merged beyond duplicates ({merged / len(inputs):.1%}), "
        f"{np.sum(labels != labels[groups])} under another label, "
        f"largest group {np.bincount(groups).max()}"
    )


def _recall(inputs: list[Any], style: Callable[[Any], Any]) -> str:
    rows = np.random.default_rng(0).permutation(len(inputs))[:COPIED_ROWS]
    pairs = [(inputs[row], copy) for row in rows if (copy := style(inputs[row])) is not None]
    if not pairs:
        return "none"
    groups = _groups([item for pair in pairs for item in pair])
    return f"{np.mean(groups[::2] == groups[1::2]):.1%} of {len(pairs):,}"


def quality(setup: Setup) -> Iterator[str]:
    for name in (*TEXTS, *IMAGES):
        inputs, labels = _read(setup, name)
        styles = TEXT_STYLES if name in TEXTS else IMAGE_STYLES
        found = "; ".join(f"{title} {_recall(inputs, style)}" for title, style in styles.items())
        yield f"{name}: {_untouched(inputs, labels)}. Copies found: {found}"
    texts, labels = _read(setup, "banking77/train")
    footer = next(text for text in _read(setup, "cfpb/train")[0] if 900 < len(text) < 1100)
    signed = [f"{text}\n{footer}" for text in texts]
    yield f"banking77/train, all with one long footer: {_untouched(signed, labels)}"


def speed(setup: Setup) -> Iterator[str]:
    """The texts are BANKING77's and CLINC150's, made distinct by a word from another."""
    texts = _read(setup, "banking77/train")[0] + _read(setup, "clinc150/train")[0]
    words, rng = sorted({word for text in texts for word in text.split()}), np.random.default_rng(0)
    drawn = zip(*(rng.integers(len(each), size=TIMED_ROWS) for each in (words, texts)), strict=True)
    short = [f"{words[word]} {texts[text]}" for word, text in drawn]
    for title, inputs in {
        "short texts": short,
        "of those": short[:1000],
        "film reviews": _read(setup, "imdb/train")[0],
        "images of 64×64": _read(setup, "tiny_imagenet/train")[0],
    }.items():
        known, started = digests(inputs), time.process_time()
        found = fingerprints(inputs)
        between = time.process_time()
        near_copy_groups(found, known)
        yield (
            f"{len(inputs):,} {title}: {between - started:.3f} s for the fingerprints, "
            f"{time.process_time() - between:.3f} s to group them"
        )
