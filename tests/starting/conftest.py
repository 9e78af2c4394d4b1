import zlib

import numpy as np
import pytest


def bag_of_words(texts):
    """An embedding function under which texts are as alike as their words are."""
    rows = np.zeros((len(texts), 512), np.float32)
    for row, text in zip(rows, texts, strict=True):
        for word in text.lower().replace("?", "").split():
            row[zlib.crc32(word.encode()) % len(row)] += 1
    return rows


@pytest.fixture(scope="session")
def embed():
    return bag_of_words
