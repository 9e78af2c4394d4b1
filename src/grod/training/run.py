"""One training run: from split examples to a tuned encoder and its head."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from grod import methods
from grod._util.devices import memory_advice
from grod._util.processes import ProcessGroup
from grod.data import Examples, Input
from grod.data.cells import counted
from grod.data.joining import digests_of, join_examples
from grod.detector.bank import match_truth
from grod.embedders.batches import embed_finite
from grod.embedders.transformer import TransformerEmbedder
from grod.embeddings import Embeddings
from grod.encoders import ENCODERS, Batch, Encoder, Views
from grod.encoders.lexical import add_symbols
from grod.encoders.source import Source
from grod.encoders.tuning import tuning
from grod.errors import InputError, option
from grod.methods.head_scorer import logits_of
from grod.options import Options
from grod.training.batches import Batches, seed_torch
from grod.training.checkpoints import Checkpoints, describe_run
from grod.training.defaults import DEFAULTS, Defaults, complete, usual_layers
from grod.training.loop import Loop
from grod.training.rows import Rows
from grod.training.split import Split

log = logging.getLogger(__name__)

# The head starts from a linear probe on this many rows of each class, or more with few classes.
PROBE_ROWS_PER_CLASS, FEWEST_PROBE_ROWS = 32, 2000
# Real outliers are one class among many, unless the method is built on them.
OPTIONAL_OUTLIER_SHARE = 0.125


@dataclass(frozen=True)
class Trained:
    embedder: TransformerEmbedder
    head: nn.Module
    labels: list[str]
    unknown_output: bool
    options: Options  # with every default filled in
    split: Split
    # Of each part of the split that has rows, by the part's name.
    embeddings: dict[str, Embeddings]

    def logits(self, embeddings: Embeddings) -> np.ndarray:
        return logits_of(self.head, embeddings["top"])

    def joined(self, *names: str) -> tuple[Examples, Embeddings]:
        """These parts of the split as one."""
        parts = {name: part for name, part in self.split.parts().items() if name in names}
        examples = join_examples([*parts.values()] or [self.split.train.subset([])])
        return examples, Embeddings.join([self.embeddings[name] for name in parts])

    @property
    def training_digests(self) -> np.ndarray:
        """Of the rows that the encoder learnt from."""
        taught = np.append(digests_of(self.split.train), digests_of(self.split.outliers))
        return taught if self.options.train_layers else taught[:0]


def load_encoder(
    examples: Examples, options: Options, processes: ProcessGroup
) -> tuple[Encoder, Options]:
    kind = ENCODERS[examples.modality]
    for name in (other.size_option for other in ENCODERS.values() if other is not kind):
        if getattr(options, name) is not None:
            raise InputError(f"{option(name)} does not apply to {examples.modality} data.")
    source = Source(options.backbone or DEFAULTS[examples.modality].backbone, options.revision)
    pooling: Any = "head" if options.keep_head else options.pooling
    with seeded(options.seed, torch.device("cpu")):  # Weights that it lacks start at random.
        encoder = kind.load(source, pooling=pooling, size=getattr(options, kind.size_option))
    if not options.keep_head:
        add_symbols(encoder, examples.inputs)
    chosen = replace(options, backbone=source.name, revision=source.revision)
    return encoder.to(processes.device), chosen


@torch.no_grad()
def feature_width(encoder: Encoder, sample: Input) -> int:
    return encoder(Batch.of(encoder.prepare([sample])[0])).shape[1]


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Make the block repeatable, and leave the caller's random state as it was."""
    devices = [] if device.type == "cpu" else [device]
    with torch.random.fork_rng(devices, device_type=device.type), torch.enable_grad():
        seed_torch(device, seed)
        yield


def train(
    split: Split,
    options: Options,
    processes: ProcessGroup,
    workspace: Path | None = None,
    check_width: Callable[[int], None] | None = None,
    with_views: bool = True,
    encoder: Encoder | None = None,
    warn: bool = True,
    defaults: Defaults | None = None,
) -> Trained:
    """Fine-tune. With a `workspace`, keep checkpoints there and resume from any that it holds.

    `check_width` checks the embedding dimension before any training. Only the votes and the fused
    score need `with_views`. `encoder` is the one that `options` name, if it is already loaded.
    Only a text's first window is read. Without `warn`, the caller reads on or warns of that.
    """
    with seeded(options.seed, processes.device):
        if encoder is None:
            encoder, options = load_encoder(split.train, options, processes)
        labels = sorted(split.train.class_counts)
        width = feature_width(encoder, split.train.inputs[0])
        if check_width is not None:
            check_width(width)
        defaults = defaults or DEFAULTS[encoder.modality]
        method = method_for(defaults.for_method(options), options.method, width, len(labels))
        copies = method.augmented_copies
        options = complete(options, encoder, width, len(split.train), copies, defaults)
        _announce(options, encoder, split, processes)
        checkpoints = _checkpoints(
            workspace, options, [split.train, split.validation, split.outliers], processes
        )

        assert options.batch_size and options.train_layers is not None
        views = Views(encoder)
        if with_views:
            usual, sample = usual_layers(encoder), split.train.inputs[0]
            views = Views.plan(encoder, options.train_layers, usual, sample)
        if with_views and method.outliers == "optional":
            split = split.withholding_outliers()
        if split.outliers:
            log.info(f"It also trains on {counted(len(split.outliers), 'real unknown')}.")
        inputs = [*split.train.inputs, *split.validation.inputs, *split.outliers.inputs]
        train_rows = range(len(split.train))
        validation_rows = range(train_rows.stop, train_rows.stop + len(split.validation))
        outlier_rows = range(validation_rows.stop, len(inputs))
        classes, validation_classes = (_targets(x, labels) for x in (split.train, split.validation))
        frozen = _blocks_to_run_once(
            encoder, options.train_layers, method.augmented_copies, processes
        )
        with (
            memory_advice(options.batch_size),
            closing(
                Rows(views, inputs, frozen, processes, workspace, options.precision, warn)
            ) as rows,
        ):
            share = 1 if method.outliers == "required" else OPTIONAL_OUTLIER_SHARE
            per_step = min(len(outlier_rows), max(1, round(share * options.batch_size)))
            batches = Batches(
                rows,
                classes,
                outlier_rows,
                len(labels),
                per_step,
                options.batch_size,
                method.augmented_copies,
                options.seed,
                defaults.tokens_per_step,
            )
            _fine_tune(batches, method, options, validation_rows, validation_classes, checkpoints)
            cached = {"train": train_rows, "outliers": outlier_rows}
            if (
                options.precision == "float32"
            ):  # Rows that may calibrate are scored as new ones are.
                cached["validation"] = validation_rows
            found = {name: rows.embeddings(part) for name, part in cached.items() if part}
        method.cpu().finish(torch.from_numpy(found["train"]["top"]), classes)
    head = method.head.requires_grad_(False).eval()
    embedder = TransformerEmbedder(views, processes=processes, tuned_share=defaults.tuned_share)
    found |= {
        k: embed_finite(embedder, part, warn=warn)
        for k, part in split.parts().items()
        if k not in found
    }
    return Trained(embedder, head, labels, method.unknown_output, options, split, found)


def method_for(options: Options, name: str, width: int, classes: int) -> methods.Method:
    kinds = methods.MULTI_LABEL_METHODS if options.multi_label else methods.METHODS
    return methods.build(kinds[name], name, width, classes, options.method_options or {})


def _targets(examples: Examples, labels: list[str]) -> Tensor:
    """Classes (N,), or for label sets marks (N, K + 1), of which the last means unknown."""
    classes, marks = match_truth(examples.labels, labels, examples.multi_label)
    return torch.from_numpy(classes if marks is None else np.pad(marks, [(0, 0), (0, 1)])).long()


def _fine_tune(
    batches: Batches,
    method: methods.Method,
    options: Options,
    validation_rows: range,
    validation_classes: Tensor,
    checkpoints: Checkpoints | None,
) -> None:
    rows, classes, device = batches.rows, batches.labels, batches.rows.processes.device

    @torch.no_grad()
    def validate() -> float | None:
        if not validation_rows:
            return None
        features = rows.features(validation_rows, "Validating").to(device)
        return method.eval().quality(features, validation_classes)

    sample = _sample_of_each_class(classes)
    outliers = batches.outliers[: len(sample) // batches.outlier_label]
    method.start(
        rows.features([*sample, *outliers], "Starting the head"),
        torch.cat([classes[sample], batches.outlier_labels(len(outliers))]),
        classes.bincount() if classes.ndim == 1 else classes[:, :-1].sum(dim=0),
    )
    method.to(device)
    assert options.train_layers is not None
    with (
        tuning(
            rows.encoder, options.train_layers, options.lora, options.gradient_checkpointing
        ) as parts,
        rows.encoder.training_only(iter(rows)),
    ):
        loop = Loop(batches, method, parts, options)
        if checkpoints is not None and (state := checkpoints.read()):
            loop.restore(state)
        loop.run(validate, checkpoints if rows.processes.leads else None)


def _checkpoints(
    workspace: Path | None, options: Options, data: list[Examples | None], processes: ProcessGroup
) -> Checkpoints | None:
    if workspace is None and processes.size == 1:
        return None
    run = describe_run(options, data)
    if any(other != run for other in processes.collect(run)):
        raise InputError("The processes of this run were given different data or options.")
    if workspace is None:
        return None
    checkpoints = Checkpoints(workspace, run)
    if len(set(processes.collect(checkpoints.path.exists()))) > 1:
        raise InputError(f"To resume, every machine must see the checkpoint in {workspace}.")
    checkpoints.check_same_run()
    return checkpoints


def _blocks_to_run_once(
    encoder: Encoder, layers: int | str, views: int, processes: ProcessGroup
) -> int | None:
    """How many frozen blocks to cache the output of, or None where a cache can't serve."""
    # Under torchrun any process may draw any row, so each would repeat all the others' work.
    if layers == "all" or processes.size > 1 or (views > 1 and encoder.augments):
        return None
    if layers and encoder.architecture is None:
        return None
    return len(encoder.blocks) - int(layers)


def _sample_of_each_class(classes: Tensor) -> list[int]:
    if classes.ndim == 2:  # A random sample keeps each label's share, which its probe must learn.
        return torch.randperm(len(classes))[: 2 * FEWEST_PROBE_ROWS].tolist()
    count = int(classes.max()) + 1
    each = max(PROBE_ROWS_PER_CLASS, FEWEST_PROBE_ROWS // count)
    shuffled = torch.randperm(len(classes))
    order = shuffled[classes[shuffled].argsort(stable=True)]
    return torch.cat([rows[:each] for rows in order.split(classes.bincount().tolist())]).tolist()


def _announce(options: Options, encoder: Encoder, split: Split, processes: ProcessGroup) -> None:
    held = f" and {len(split.calibration)} held out"
    if split.validation:
        held = (
            f", {len(split.validation)} to choose the checkpoint and {len(split.calibration)} only "
            "to set the threshold"
        )
    log.info(f"Rows: {len(split.train)} to train on{held}.")
    shared = f" in {processes.size} processes" if processes.size > 1 else ""
    log.info(
        f"Training {options.backbone} with {options.method} on {processes.device.type}{shared}: "
        f"{options.train_layers} of {len(encoder.blocks)} layers, "
        f"{counted(options.epochs or 0, 'epoch')}, batch size {options.batch_size}, "
        f"learning rate {options.lr:g}, {encoder.pooling} pooling, {options.precision}."
    )
