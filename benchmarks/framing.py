"""How a photo that is not square is best shown to the backbone, on training splits."""

import math
from collections.abc import Iterator

import numpy as np
from PIL import Image

from benchmarks.harness import Setup
from benchmarks.traffic.sets import ranks_in_class
from grod._util.arrays import unit_length
from grod.data import Examples, ImageRef, examples_from_lists, read_examples
from grod.data.framing import FRAME, MOST_SQUEEZE
from grod.detector.fitting import fit_votes
from grod.embedders.batches import embed_all
from grod.embedders.transformer import TransformerEmbedder
from grod.encoders import ImageEncoder, Views
from grod.encoders.source import Source
from grod.model.bank_rows import bank_of
from grod.training.defaults import DEFAULTS

ROWS_PER_CLASS, SIDE = 15, 256
SQUEEZES = {"cropped": None, "padded": 1, "grod": MOST_SQUEEZE, "squeezed": math.inf}
# The aspect ratio, where the subject lies along it, and the ways that differ there.
SCENES = {
    "4:3, subject in the middle": (4 / 3, 0.5, ("cropped", "padded", "grod")),
    "3:1, subject at one end": (3, 0, tuple(SQUEEZES)),
}


def _scenes(subjects: Examples, grounds: Examples, aspect: float, place: float) -> list[ImageRef]:
    """Each subject on another photo's blurred colours. Every second scene stands upright."""
    found, length = [], round(SIDE * aspect)
    for row, (subject, ground) in enumerate(zip(subjects.inputs, grounds.inputs, strict=False)):
        order = -1 if row % 2 else 1
        scene = ground.load().resize((4, 4)).resize((length, SIDE)[::order])
        corner = (round(place * (length - SIDE)), 0)[::order]
        scene.paste(subject.load().resize((SIDE, SIDE), Image.Resampling.BICUBIC), corner)
        found.append(ImageRef(scene))
    return found


def wide_photos(setup: Setup) -> Iterator[str]:
    subjects, grounds = (
        read_examples(setup.file(f"{name}/train"), label_column="label")
        for name in ("cifar10", "tiny_imagenet")
    )
    ranks = ranks_in_class(np.array(subjects.labels), np.random.default_rng(0))
    subjects = subjects.subset(np.flatnonzero(ranks < ROWS_PER_CLASS))
    encoder = ImageEncoder.load(Source(DEFAULTS["image"].backbone), pooling=None, size=None)
    embedder, settings = TransformerEmbedder(Views(encoder)), vars(encoder.processor)
    frame, classes = settings[FRAME], sorted(set(subjects.labels))

    def judged(images: list[ImageRef]) -> tuple[float, np.ndarray]:
        views = embed_all(embedder, images)
        bank = bank_of(embedder, examples_from_lists(images, subjects.labels), views, classes)
        right = fit_votes(bank)[1][:, :-1].argmax(axis=1) == bank.classes[bank.groups[0]]
        return right.mean(), unit_length(views["top"])

    accuracy, alone = judged(_scenes(subjects, grounds, 1, 0))
    yield f"The {len(subjects)} subjects alone: {accuracy:.1%} right when left out"
    for title, (aspect, place, ways) in SCENES.items():
        images = _scenes(subjects, grounds, aspect, place)
        for way in ways:
            settings[FRAME] = SQUEEZES[way] and frame | {"squeeze": SQUEEZES[way]}
            accuracy, features = judged(images)
            cosine = np.vecdot(features, alone).mean()
            yield f"{title}, {way}: {accuracy:.1%} right, cosine {cosine:.2f} to the subject alone"
