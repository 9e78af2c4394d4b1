"""A small model-written data set, and helpers for reading it back."""

import csv
import io
import random

from grod.data import read_examples

_TEXTS = {
    "refund": [
        "I want my money back, please",
        'refund the "premium" plan',
        "the café overcharged me",
    ],
    "shipping": ["where is my parcel", "delivery to Zürich is late", "nothing came; again"],
    "login issue": ["can't sign in", "reset my password", "the code never arrives"],
}
ROWS = [
    (text + end, label)
    for label, texts in _TEXTS.items()
    for text in texts
    for end in ("", " today")
]
random.Random(0).shuffle(ROWS)
PLAIN = [(f"message number {i} about things", ("red", "green", "blue")[i % 3]) for i in range(12)]


def to_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def unquoted(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def pairs(source, **options):
    examples = read_examples(source, **options)
    return list(zip(examples.inputs, examples.labels, strict=True))
