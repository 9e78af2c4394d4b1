"""`grod train --method grod` beside Trainer on all layers, from start to finish.

Trainer gets the same backbone, pooling, batch size, epochs, precision and training rows, and is
scored afterwards. Its time covers training and saving alone. Ours also covers validation,
fitting the score and calibration.
"""

import json
from collections.abc import Iterator
from itertools import compress
from pathlib import Path
from typing import Any

from benchmarks import peer
from benchmarks.harness import Setup, command, isolated, line

IMAGES_PER_CLASS, TEST_IMAGES_PER_CLASS, UNKNOWN_IMAGES_PER_CLASS = 20, 40, 4
# Trainer's rates for the encoder and for its new head.
TEXT_RATES, IMAGE_RATES = (1e-4, 1e-2), (1e-5, 1e-2)


def text(setup: Setup) -> Iterator[str]:
    files = [setup.file(f"clinc150/{name}") for name in ("train", "test", "oos_test")]
    yield from _compare(setup, "CLINC150", setup.clinc_training(), files, TEXT_RATES)


def images(setup: Setup) -> Iterator[str]:
    files = [
        first_of_each_class(setup, "cifar10/train", IMAGES_PER_CLASS),
        first_of_each_class(setup, "cifar10/test", TEST_IMAGES_PER_CLASS),
        first_of_each_class(setup, "cifar100/test", UNKNOWN_IMAGES_PER_CLASS),
    ]
    training = ["train", files[0], "--method", "grod", "-o", setup.work / "photos", "--overwrite"]
    yield from _compare(
        setup, f"{10 * IMAGES_PER_CLASS} CIFAR-10 images", training, files, IMAGE_RATES
    )


def first_of_each_class(setup: Setup, name: str, count: int) -> Path:
    path = setup.work / f"{name.replace('/', '-')}-{count}.parquet"
    isolated(_write_sample, setup.file(name), path, count)
    return path


def _write_sample(source: Path, target: Path, count: int) -> None:
    import pandas

    pandas.read_parquet(source).groupby("label").head(count).to_parquet(target, index=False)


def _compare(
    setup: Setup, title: str, training: list[Any], files: list[Path], rates: tuple[float, float]
) -> Iterator[str]:
    folder = training[training.index("-o") + 1]
    ours = isolated(command, *training)
    trainer = isolated(_train_peer, setup, folder, files[0], rates)
    yield line(
        title,
        f"{ours.seconds:.0f} s",
        f"{trainer.seconds:.0f} s for Trainer",
        trainer.seconds / ours.seconds,
        ours,
        trainer,
    )
    own = isolated(_evaluate_ours, folder, *files[1:]).value
    other = isolated(_evaluate_peer, setup, folder, *files).value
    yield f"accuracy {own[0]:.2%} against {other[0]:.2%}, AUROC {own[1]:.2%} against {other[1]:.2%}"


def _same_run(folder: Path, train: Path) -> tuple[dict, list[Any], list[int], list[str]]:
    """Our model's manifest, and the rows that it trained on."""
    from grod.storage.detector_files import read_detector

    inputs, labels, names = peer.read(train)
    manifest = json.loads((folder / "grod.json").read_text())
    bank = read_detector(folder, manifest).bank
    kept = [origin["row"] - 1 for origin in compress(bank.previews, bank.trained)]
    return manifest, [inputs[i] for i in kept], [labels[i] for i in kept], names


def _train_peer(setup: Setup, folder: Path, train: Path, rates: tuple[float, float]) -> None:
    import torch
    import transformers
    from safetensors.torch import save_model

    manifest, inputs, labels, names = _same_run(folder, train)
    options = manifest["info"]["options"]
    transformers.set_seed(0)
    model = peer.pooled_classifier(options["backbone"], len(names))
    rows, collate = peer.prepare(options["backbone"], inputs, labels)
    parts = zip((model.body, model.head), rates, strict=True)
    optimiser = torch.optim.AdamW(
        [{"params": p.parameters(), "lr": lr} for p, lr in parts], fused=True
    )
    settings = peer.arguments(
        setup,
        options["batch_size"],
        num_train_epochs=options["epochs"],
        warmup_steps=0.1,
        use_cpu=not torch.cuda.is_available(),
        bf16=options["precision"] == "bfloat16",
    )
    transformers.Trainer(model, settings, collate, rows, optimizers=(optimiser, None)).train()
    save_model(model, str(setup.work / "trainer.safetensors"))


def _evaluate_ours(folder: Path, test: Path, unknown: Path) -> tuple[float, float]:
    import grod

    found = grod.load(folder).evaluate(test, ood={"unknown": unknown})
    return found["accuracy"], found["ood"]["unknown"]["auroc"]


def _evaluate_peer(
    setup: Setup, folder: Path, train: Path, test: Path, unknown: Path
) -> tuple[float, float]:
    """By `knn` for text and `vim` for images, the best single scores for plain fine-tuning."""
    import torch
    from safetensors.torch import load_model

    from grod import scores
    from grod.metrics import ood_metrics

    manifest, train_inputs, train_labels, names = _same_run(folder, train)
    backbone = manifest["info"]["options"]["backbone"]
    model = peer.pooled_classifier(backbone, len(names)).eval().requires_grad_(False)
    load_model(model, setup.work / "trainer.safetensors")

    def features(inputs: list[Any]) -> Any:
        rows, collate = peer.prepare(backbone, inputs, [0] * len(inputs))
        order = torch.tensor([len(row.get("input_ids", ())) for row in rows]).argsort(stable=True)
        batches = (collate([rows[i] for i in part]) for part in order.split(32))
        found = [model.features(**{k: b[k] for k in b if k != "labels"}) for b in batches]
        return torch.cat(found)[order.argsort()]

    detector = scores.create("knn", k=1) if manifest["modality"] == "text" else scores.create("vim")
    detector.fit(
        features(train_inputs), train_labels, weight=model.head.weight, bias=model.head.bias
    )
    test_inputs, test_labels, _ = peer.read(test, names)
    known = features(test_inputs)
    accuracy = (model.head(known).argmax(dim=1) == torch.tensor(test_labels)).double().mean()
    found = ood_metrics(detector.score(known), detector.score(features(peer.read(unknown)[0])))
    return float(accuracy), found["auroc"]
