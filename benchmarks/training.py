"""Training steps on CLINC150 with every layer tuned."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from statistics import median
from typing import Any

from benchmarks import peer
from benchmarks.harness import BERT, MINILM, ROUNDS, Setup, isolated, line, seconds

BATCH, WARM_UP_STEPS, PAIRS = 64, 3, 60


@contextmanager
def training_loop(
    encoder: Any,
    inputs: Any,
    labels: Any,
    classes: int,
    method: str,
    batch: int,
    epochs: int,
    precision: str | None = None,
) -> Iterator[Any]:
    """The product's loop, with all layers training and dropout on as in the Trainer."""
    from grod import methods
    from grod._util.processes import ProcessGroup
    from grod.encoders import Views
    from grod.encoders.arithmetic import has_bfloat16
    from grod.encoders.tuning import tuning
    from grod.options import Options
    from grod.training.batches import Batches
    from grod.training.loop import Loop
    from grod.training.rows import Rows

    rows = Rows(Views(encoder), inputs, None, ProcessGroup(encoder.device), None)
    batches = Batches(rows, labels, range(0), classes, 0, batch, 1, 0)
    head = methods.create(method, encoder.backbone.config.hidden_size, classes).to(encoder.device)
    with tuning(encoder, "all", None, False) as parts, encoder.training_only(iter(rows)):
        precision = precision or ("bfloat16" if has_bfloat16(encoder.device) else "float32")
        options = Options(epochs=epochs, lr=2e-5, dropout=True, precision=precision)
        yield Loop(batches, head, parts, options)


def _clinc_loop(setup: Setup, backbone: str, method: str, precision: str | None = None) -> Any:
    import torch

    from grod.encoders import TextEncoder
    from grod.encoders.source import Source

    texts, labels, names = peer.read(setup.file("clinc150/train"))
    encoder = TextEncoder.load(Source(backbone), pooling=None, size=None)
    classes = torch.tensor(labels)
    return training_loop(encoder, texts, classes, len(names), method, BATCH, 1, precision)


def overhead(setup: Setup) -> Iterator[str]:
    both = isolated(_paired_steps, setup, PAIRS)
    grod, ce, ratio = both.value
    yield (
        f"MiniLM, all layers: a grod step takes {1000 * grod:.0f} ms against {1000 * ce:.0f} ms "
        f"for ce, {ratio - 1:+.1%} (median of {PAIRS} pairs), peak {both.peak_mb:,.0f} MB for both"
    )


def _paired_steps(setup: Setup, steps: int) -> tuple[float, float, float]:
    """Both methods take each batch, in alternating order, so that drift cancels."""
    with _clinc_loop(setup, MINILM, "grod") as grod, _clinc_loop(setup, MINILM, "ce") as ce:
        pairs = []
        for number in range(WARM_UP_STEPS + steps):
            step = grod.batches.step(number)
            order = (grod, ce) if number % 2 else (ce, grod)
            taken = {loop: seconds(partial(loop.step, step)) for loop in order}
            pairs.append((taken[grod], taken[ce], taken[grod] / taken[ce]))
    first, second, ratio = map(median, zip(*pairs[WARM_UP_STEPS:], strict=True))
    return first, second, ratio


def finetune(setup: Setup, backbone: str = MINILM, steps: int = 10) -> Iterator[str]:
    """Both sides use the same precision, and bfloat16 is tried where the processor has it."""
    for precision in isolated(_precisions).value:
        yield _finetune(setup, backbone, steps, precision)


finetune_bert = partial(finetune, backbone=BERT, steps=3)


def _precisions() -> list[str]:
    import torch

    from grod.encoders.arithmetic import has_bfloat16

    return ["float32", "bfloat16"][: 1 + has_bfloat16(torch.device("cpu"))]


def _finetune(setup: Setup, backbone: str, steps: int, precision: str) -> str:
    machine = isolated(_matrix_multiply_rate, precision).value
    rounds = [
        [isolated(side, setup, backbone, steps, precision) for side in (_ours, _trainer)]
        for _ in range(ROUNDS)
    ]
    ours, trainer = (
        sorted(side, key=lambda run: run.value)[ROUNDS // 2] for side in zip(*rounds, strict=True)
    )
    rate, flops = ours.value
    return line(
        f"{backbone}, {precision}, {steps} steps of {BATCH}",
        f"{rate:.1f} rows/s ({flops / machine:.0%} of matmul's {machine / 1e9:.0f} GFLOP/s)",
        f"{trainer.value:.1f} for Trainer",
        rate / trainer.value,
        ours,
        trainer,
    )


def _ours(setup: Setup, backbone: str, steps: int, precision: str) -> tuple[float, float]:
    """Rows per second, and the FLOP per second that the linear layers really do."""
    from torch import nn

    with _clinc_loop(setup, backbone, "grod", precision) as loop:
        for number in range(WARM_UP_STEPS):
            loop.step(loop.batches.step(number))
        work, rows = [], 0
        for layer in loop.encoder.modules():
            if isinstance(layer, nn.Linear):  # 2 FLOP a product, once forward and twice backward
                layer.register_forward_hook(
                    lambda m, x, _: work.append(6 * x[0].numel() * m.out_features)
                )
        started = time.perf_counter()
        for step in loop.batches.steps(range(WARM_UP_STEPS, WARM_UP_STEPS + steps)):
            loop.step(step)
            rows += len(step.labels)
        elapsed = time.perf_counter() - started
    return rows / elapsed, sum(work) / elapsed


def _trainer(setup: Setup, backbone: str, steps: int, precision: str) -> float:
    import transformers

    ends = []

    class Clock(transformers.TrainerCallback):
        def on_step_end(self, *args: Any, **kwargs: Any) -> None:
            ends.append(time.perf_counter())

    texts, labels, names = peer.read(setup.file("clinc150/train"))
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        backbone, num_labels=len(names)
    )
    rows, collate = peer.prepare(backbone, texts, labels)
    settings = peer.arguments(
        setup, BATCH, max_steps=WARM_UP_STEPS + steps, use_cpu=True, bf16=precision == "bfloat16"
    )
    transformers.Trainer(model, settings, collate, rows, callbacks=[Clock()]).train()
    return BATCH * steps / (ends[-1] - ends[WARM_UP_STEPS - 1])


def _matrix_multiply_rate(precision: str) -> float:
    import torch

    rates = []
    for rows, inner, columns in ((2048, 2048, 2048), (1024, 384, 1536), (1024, 768, 3072)):
        left, right = (
            torch.randn(size, inner, dtype=getattr(torch, precision)) for size in (rows, columns)
        )
        multiply = partial(torch.mm, left, right.T, out=left.new_empty(rows, columns))
        rates.append(2 * rows * inner * columns / min(seconds(multiply) for _ in range(10)))
    return max(rates)
