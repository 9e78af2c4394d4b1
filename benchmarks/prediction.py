"""Deciding with the default models, beside Transformers' pipeline on the same encoder."""

import random
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import peer
from benchmarks.end_to_end import first_of_each_class
from benchmarks.harness import MPNET, Setup, command, in_turn, isolated, seconds

BULK_ROWS, SINGLE_ROWS = 1024, 100
IMAGES, TRAINING_IMAGES_PER_CLASS, CALIBRATION_IMAGES_PER_CLASS = 32, 500, 3
PIPELINE_BATCH = {"text": 64, "image": 8}
BEST_BULK_ROWS, BEST_SINGLE_ROWS, BEST_ROWS_PER_CLASS = 256, 50, (30, 3)
BARE, COLD = "bare int8 encoder", "model folder, on PyTorch"


def clinc_texts(setup: Setup, count: int) -> list[str]:
    """The file is sorted by class, which would give the pipeline batches of too even a length."""
    return random.Random(0).sample(peer.read(setup.file("clinc150/test"))[0], count)


def predict(setup: Setup) -> Iterator[str]:
    yield from _texts(setup, setup.clinc_model(), BULK_ROWS, SINGLE_ROWS)


def best(setup: Setup) -> Iterator[str]:
    """On the backbone of `--quality best`, fitted on some rows of each class."""
    files = "clinc150/train", "clinc150/val"
    train, val = map(partial(first_of_each_class, setup), files, BEST_ROWS_PER_CLASS)
    model = setup.frozen_model("clinc150-best", train, "--val", val, "--backbone", MPNET)
    yield from _texts(setup, model, BEST_BULK_ROWS, BEST_SINGLE_ROWS)


def _texts(setup: Setup, model: Path, bulk: int, single: int) -> Iterator[str]:
    folders = {
        "model folder": model,
        "export": setup.export(model),
        "int8 export": setup.export(model, "--int8"),
    }
    texts = clinc_texts(setup, bulk)
    for kind, rates in isolated(_text_rates, folders, texts, single).value.items():
        yield from _lines(kind, rates)
    yield isolated(_cost_of_starting, model, texts).value


def quality(setup: Setup) -> Iterator[str]:
    model = setup.clinc_model()
    for folder in (model, setup.export(model, "--int8")):
        files = setup.file("clinc150/test"), setup.file("clinc150/oos_test")
        yield isolated(_quality, folder, *files).value


def images(setup: Setup) -> Iterator[str]:
    model = setup.work / "cifar10-votes"
    if not model.exists():
        data = first_of_each_class(setup, "cifar10/train", TRAINING_IMAGES_PER_CLASS)
        isolated(command, "train", data, "-o", model)
    known = first_of_each_class(setup, "cifar10/val", CALIBRATION_IMAGES_PER_CLASS)
    export = setup.export(model, "--int8", "--data", known)
    yield from _lines("bulk", isolated(_image_rates, setup, model, export).value)


def _lines(kind: str, rates: dict[str, float]) -> Iterator[str]:
    for name, rate in rates.items():
        yield f"{kind}, {name}: {rate:.1f} rows/s, {rate / rates['pipeline']:.2f}× the pipeline"


def _text_rates(
    folders: dict[str, Path], texts: list[str], single: int
) -> dict[str, dict[str, float]]:
    import grod
    from grod.storage.saved import open_model

    cold = open_model(folders["model folder"], "cpu")
    cold.embedder.runtime.takes = lambda rows: False
    classify = peer.pipeline(folders["model folder"], "text")
    sides: dict[str, Callable[[list[str]], Any]] = {
        "pipeline": partial(classify, batch_size=PIPELINE_BATCH["text"]),
        COLD: cold.decide,
        **{name: grod.load(folder, device="cpu").decide for name, folder in folders.items()},
    }
    singles = [[text] for text in texts[:single]]
    for side in sides.values():  # This also moves the model folder to ONNX Runtime.
        _call_with_each(side, [*singles, texts[:64]])
    rates = {}
    for kind, calls in (("bulk", [texts]), ("single", singles)):
        work = {name: partial(_call_with_each, side, calls) for name, side in sides.items()}
        work[BARE] = _bare_encoder(folders["int8 export"], calls)
        rates[kind] = {name: sum(map(len, calls)) / s for name, s in in_turn(work).items()}
    return rates


def _cost_of_starting(folder: Path, texts: list[str]) -> str:
    import psutil

    from grod.storage.saved import open_model

    model, process = open_model(folder, "cpu"), psutil.Process()
    model.decide(texts[:64])
    before = process.memory_info().rss / 2**20
    taken = seconds(model.embedder.runtime.start) + seconds(partial(model.decide, texts[:1]))
    model.decide(texts[:64])
    after = process.memory_info().rss / 2**20
    return f"moving to ONNX Runtime: {taken:.1f} s, and from {before:.0f} to {after:.0f} MB"


def _call_with_each(function: Callable[[Any], Any], arguments: list[Any]) -> None:
    for each in arguments:
        function(each)


def _bare_encoder(export: Path, calls: list[list[str]]) -> Callable[[], None]:
    """The export's graph as far as the features, on texts that are already tokenised."""
    import onnx

    from grod.graph.engine import Engine
    from grod.graph.feeds import TextFeeder
    from grod.graph.nodes import keep_outputs

    model, feeder = onnx.load(export / "model.onnx"), TextFeeder.load(export)
    keep_outputs(model.graph, ["features"])
    run = partial(Engine(model.SerializeToString()).run, ["features"])
    batches = [[feed.arrays for feed in feeder.feeds(texts)[0]] for texts in calls]
    run(batches[0][:2])
    return partial(_call_with_each, run, batches)


def _image_rates(setup: Setup, model: Path, export: Path) -> dict[str, float]:
    import grod

    pictures = peer.read(setup.file("cifar10/test"))[0][:IMAGES]
    sides = {
        "pipeline": partial(peer.pipeline(model, "image"), batch_size=PIPELINE_BATCH["image"]),
        "int8 export": grod.load(export).decide,
    }
    for side in sides.values():
        side(pictures[:8])
    taken = in_turn({name: partial(side, pictures) for name, side in sides.items()})
    return {name: len(pictures) / each for name, each in taken.items()}


def _quality(folder: Path, test: Path, unknown: Path) -> str:
    import grod

    found = grod.load(folder).evaluate(test, ood={"unknown": unknown})
    return (
        f"{folder.name}: accuracy {found['accuracy']:.2%}, "
        f"AUROC {found['ood']['unknown']['auroc']:.2%}, rejected {found['known_rejected']:.2%}"
    )
