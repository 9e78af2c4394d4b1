"""Deciding on CLINC150's test texts, beside Transformers' pipeline on the same encoder."""

import random
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks import peer
from benchmarks.harness import Setup, command, isolated, line, median_seconds, seconds

BULK_ROWS, SINGLE_ROWS, REPEATS = 1024, 150, 3


def predict(setup: Setup) -> Iterator[str]:
    default, energy = setup.clinc_model(), setup.work / "energy"
    isolated(_save_with_energy_score, setup, default, energy)
    # The file is sorted by class, which would give the pipeline batches of unusually even length.
    texts = random.Random(0).sample(peer.read(setup.file("clinc150/test"))[0], BULK_ROWS)
    pipeline = isolated(_pipeline_rates, default, texts)
    cost = isolated(_fused_cost, default, energy, texts)
    yield f"PyTorch, bulk: fused costs {cost.value:.2f}× as much as energy"
    for score, model in (("energy", energy), ("fused, the default", default)):
        export = model.with_name(f"{model.name}-int8")
        isolated(command, "export", model, "-o", export, "--overwrite", "--int8")
        for runtime, folder in (("PyTorch", model), ("ONNX int8", export)):
            ours = isolated(_our_rates, folder, texts)
            for kind, own, other in zip(
                ("bulk", "single"), ours.value, pipeline.value, strict=True
            ):
                work, rate = f"{runtime}, {score}, {kind}", f"{own:.0f} rows/s"
                yield line(work, rate, f"{other:.0f} for pipeline", own / other, ours, pipeline)
            found = isolated(_quality, setup, folder).value
            yield (
                f"{runtime}, {score}: accuracy {found['accuracy']:.2%}, "
                f"AUROC {found['ood']['oos']['auroc']:.2%}, rejected {found['known_rejected']:.2%}"
            )


def _save_with_energy_score(setup: Setup, source: Path, target: Path) -> None:
    """The same network under a score that reads only logits, which saves training it again."""
    import grod

    classifier = grod.load(source)
    model = classifier._predictor
    weight, bias = model.head.weight, model.head.bias
    model.score = grod.scores.create("energy")
    # It learns only the head, so any rows will do.
    model.score.fit(weight, weight=weight, bias=bias, unknown_output=True)
    model.views, model.info["score"] = None, "energy"
    classifier.calibrate(setup.file("clinc150/val")).save(target, overwrite=True)


def _fused_cost(fused: Path, single_pass: Path, texts: list[str]) -> float:
    """Turn by turn, so that drift cancels."""
    import grod

    ours, other = (partial(grod.load(f, device="cpu").decide, texts) for f in (fused, single_pass))
    return median(seconds(ours) / seconds(other) for _ in range(REPEATS))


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
