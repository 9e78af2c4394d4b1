"""Texts whose class a rule gives, and models that embed them by their words."""

from functools import cache

import numpy as np

import grod
from tests.embedders.servers import bag_of_words

TOPICS = {
    "billing": "invoice charge refund payment card price receipt fee",
    "delivery": "parcel courier late tracking address shipped box door",
    "login": "password account locked reset email code username browser",
    None: "zebra violin comet glacier poem cactus opera volcano",
}
CLASSES = {"billing": "invoice or charge", "delivery": "a parcel", "login": None}


def topic_of(text):
    return max(TOPICS, key=lambda name: sum(word in TOPICS[name].split() for word in text.split()))


def traffic(count, seed=0, topics=("billing", "delivery", "login") * 4 + (None,)):
    """Distinct texts, some of them with words of another topic."""
    rng, everything = np.random.default_rng(seed), " ".join(TOPICS.values()).split()
    texts = {}
    while len(texts) < count:
        own = rng.choice(TOPICS[topics[rng.integers(len(topics))]].split(), rng.integers(3, 7))
        texts[" ".join([*own, *rng.choice(everything, rng.integers(3))])] = None
    return list(texts)


@cache
def _vector(word):
    return bag_of_words([word])[0]


def embed(texts):
    return np.array([sum(map(_vector, text.lower().split())) for text in texts])


def from_names(**options):
    return grod.Classifier(**{"backbone": embed, "verbose": False, **options}).fit(classes=CLASSES)


def from_rows(**options):
    texts = traffic(90, seed=99, topics=list(CLASSES))
    return grod.Classifier(embed, verbose=False, **options).fit(texts, [*map(topic_of, texts)])
