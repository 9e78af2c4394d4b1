"""Deciding on CLINC150's test texts, beside Transformers' pipeline with the same weights' sizes."""

import random
from collections.abc import Iterator
from pathlib import Path

from benchmarks import peer
from benchmarks.harness import Setup, command, isolated, line, median_seconds

BULK_ROWS, SINGLE_ROWS, REPEATS = 2048, 300, 3


def predict(setup: Setup) -> Iterator[str]:
    model = setup.clinc_model()
    runtimes = {"PyTorch": model, "ONNX": setup.work / "onnx", "ONNX int8": setup.work / "int8"}
    isolated(command, "export", model, "-o", runtimes["ONNX"], "--overwrite")
    isolated(command, "export", model, "-o", runtimes["ONNX int8"], "--overwrite", "--int8")
    # The file is sorted by class, which would give the pipeline batches of unusually even length.
    texts = random.Random(0).sample(peer.read(setup.file("clinc150/test"))[0], BULK_ROWS)
    pipeline = isolated(_pipeline_rates, model, texts)
    for name, folder in runtimes.items():
        ours = isolated(_our_rates, folder, texts)
        for kind, own, other in zip(("bulk", "single"), ours.value, pipeline.value, strict=True):
            yield line(
                f"{name}, {kind}",
                f"{own:.0f} rows/s",
                f"{other:.0f} for pipeline",
                own / other,
                ours,
                pipeline,
            )
    for name in ("PyTorch", "ONNX int8"):
        found = isolated(_quality, setup, runtimes[name]).value
        yield (
            f"{name}: accuracy {found['accuracy']:.2%}, AUROC {found['ood']['oos']['auroc']:.2%}, "
            f"known rejected {found['known_rejected']:.2%}"
        )


def _rates(bulk, single, texts: list[str]) -> tuple[float, float]:
    few = texts[:SINGLE_ROWS]
    return (
        len(texts) / median_seconds(lambda: bulk(texts), REPEATS),
        len(few) / median_seconds(lambda: [single(text) for text in few], REPEATS),
    )


def _our_rates(folder: Path, texts: list[str]) -> tuple[float, float]:
    import grod

    model = grod.load(folder, device="cpu")
    return _rates(model.decide, lambda text: model.decide([text]), texts)


def _pipeline_rates(folder: Path, texts: list[str]) -> tuple[float, float]:
    import transformers

    backbone = str(folder / "backbone")
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        backbone, num_labels=150
    )
    classify = transformers.pipeline("text-classification", model, tokenizer=backbone, device="cpu")
    return _rates(lambda many: classify(many, batch_size=64), classify, texts)


def _quality(setup: Setup, folder: Path) -> dict:
    import grod

    unknown = {"oos": setup.file("clinc150/oos_test")}
    return grod.load(folder).evaluate(setup.file("clinc150/test"), ood=unknown)
