"""Model-written texts that mix the topics of `tiny`, and so have from none to all of its labels."""

import numpy as np

from tests import tiny
from tests.embedders.servers import bag_of_words


def texts(count=150, seed=0, topics=tiny.TOPICS):
    rng, rows, labels = np.random.default_rng(seed), [], []
    for _ in range(count):
        names = [name for name in topics if rng.random() < 0.45]
        words = [word for name in names for word in rng.choice(topics[name].split(), 3)]
        rows.append(" ".join(rng.permutation([*words, *rng.choice(tiny.FILLER.split(), 4)])))
        labels.append(names)
    return rows, labels


def vectors(count=150, seed=0, noise=0.0, topics=tiny.TOPICS):
    rows, labels = texts(count, seed, topics)
    found = bag_of_words(rows)
    return found + np.random.default_rng(seed).normal(0, noise, found.shape), labels
