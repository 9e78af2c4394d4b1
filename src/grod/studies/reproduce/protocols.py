"""What each task trains on, and how, at each scale."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from grod.errors import InputError, option
from grod.options import Options
from grod.studies.reproduce import public_sets
from grod.studies.reproduce.public_sets import PublicSet

VIT, BERT = "google/vit-base-patch16-224", "google-bert/bert-base-uncased"
DINO, MINILM = "facebook/dinov2-small", "sentence-transformers/all-MiniLM-L6-v2"
# The paper's α with LDA, and for the tasks that it reports as using PCA alone.
FEW_CLASSES_ALPHA, MANY_CLASSES_ALPHA = 1e-3, 0.1


@dataclass(frozen=True)
class Unknowns:
    in_paper: str  # the name that the paper's tables give these columns
    public_set: PublicSet
    split: str = "test"
    stands_in: bool = False

    @property
    def name(self) -> str:
        return self.public_set.title if self.stands_in else self.in_paper


@dataclass(frozen=True)
class Sizes:
    """The most rows to use. None is all of them."""

    train: int | None = None
    validation: int | None = None
    test: int | None = None
    unknown: int | None = None  # of each set


@dataclass(frozen=True)
class Protocol:
    task: str
    known: PublicSet
    unknowns: tuple[Unknowns, ...]
    options: Options
    alpha: float
    scale: str = "paper"
    sizes: Sizes = Sizes()
    test_split: str = "test"
    stands_in_for: str | None = None  # the paper's known data, where `known` is another set


def _appendix_options(
    backbone: str, lr: float, weight_decay: float, max_length: int | None
) -> Options:
    """Appendix J.1. Nothing is left to the defaults, which follow the hardware and the data."""
    return Options(
        backbone=backbone,
        method="ce",
        score="msp",
        epochs=20,
        batch_size=64,
        lr=lr,
        weight_decay=weight_decay,
        dropout=True,
        precision="float32",
        train_layers="all",
        max_length=max_length,
    )


_IMAGES = _appendix_options(VIT, 1e-4, 0.05, None)
_CIFAR10 = Unknowns("CIFAR-10", public_sets.CIFAR10)
_CIFAR100 = Unknowns("CIFAR-100", public_sets.CIFAR100)
_TINY = Unknowns("Tiny ImageNet", public_sets.TINY_IMAGENET, "val")
_SVHN = Unknowns("SVHN", public_sets.SVHN)
_OUT_OF_SCOPE = Unknowns("Out-of-scope queries", public_sets.CLINC150, "oos_test")
_YELP = Unknowns("Yelp", public_sets.YELP)

_PUBLISHED: dict[str, tuple[PublicSet, tuple[Unknowns, ...], Options, float]] = {
    "cifar10": (public_sets.CIFAR10, (_CIFAR100, _TINY, _SVHN), _IMAGES, FEW_CLASSES_ALPHA),
    "cifar100": (public_sets.CIFAR100, (_CIFAR10, _TINY, _SVHN), _IMAGES, MANY_CLASSES_ALPHA),
    "imagenet200": (
        public_sets.IMAGENET200,
        (_CIFAR10, _CIFAR100, _SVHN),
        _IMAGES,
        MANY_CLASSES_ALPHA,
    ),
    "clinc150": (
        public_sets.CLINC150,
        (_OUT_OF_SCOPE,),
        _appendix_options(BERT, 2e-5, 1e-3, 128),
        FEW_CLASSES_ALPHA,
    ),
    "imdb": (
        public_sets.IMDB,
        (_YELP,),
        _appendix_options(BERT, 2e-5, 1e-3, 512),
        FEW_CLASSES_ALPHA,
    ),
}

_SMALL_IMAGES = {"backbone": DINO, "image_size": 112, "train_layers": 2, "epochs": 3}
_SMALL_TEXT = {"backbone": MINILM, "lr": 1e-4, "epochs": 2}
# By scale and task: the rows that remain, and the options that differ from the published ones.
_REDUCTIONS: dict[str, dict[str, tuple[Sizes, dict[str, Any]]]] = {
    "cpu": {
        "cifar10": (Sizes(1000, 100, 400, 300), _SMALL_IMAGES),
        "cifar100": (Sizes(1000, 100, 400, 300), _SMALL_IMAGES),
        "imagenet200": (Sizes(1000, 200, 400, 300), _SMALL_IMAGES),
        "clinc150": (Sizes(6000, 500, 4500, 1000), _SMALL_TEXT),
        "imdb": (Sizes(1400, 200, 500, 500), {**_SMALL_TEXT, "train_layers": 2, "max_length": 128}),
    },
    "backbone": {
        "cifar10": (Sizes(2000, 100, 500, 300), {"train_layers": 2, "epochs": 3}),
        "clinc150": (Sizes(3000, 300, 1500, 1000), {"epochs": 4}),
    },
}


def protocol_for(task: str, scale: str, backbone: str | None = None) -> Protocol:
    protocol = Protocol(task, *_PUBLISHED[task])
    if scale != "paper":
        protocol = _reduced(protocol, scale)
    return replace(
        protocol, options=replace(protocol.options, backbone=backbone or protocol.options.backbone)
    )


def _reduced(protocol: Protocol, scale: str) -> Protocol:
    if protocol.task not in _REDUCTIONS[scale]:
        tasks = " and ".join(_REDUCTIONS[scale])
        raise InputError(f"{option('scale', scale)} is only for {tasks}.")
    sizes, changes = _REDUCTIONS[scale][protocol.task]
    fashion = Unknowns(_SVHN.in_paper, public_sets.FASHION_MNIST, stands_in=True)
    if protocol.known is public_sets.IMAGENET200:
        protocol = replace(
            protocol,
            known=public_sets.TINY_IMAGENET,
            test_split="val",
            stands_in_for=protocol.known.title,
        )
    return replace(
        protocol,
        scale=scale,
        sizes=sizes,
        options=replace(protocol.options, **changes),
        unknowns=tuple(fashion if each is _SVHN else each for each in protocol.unknowns),
    )
