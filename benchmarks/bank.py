"""What the bank of embeddings promises and costs, for threshold.md and performance.md."""

import tempfile
import time
from collections.abc import Iterator

import numpy as np

from benchmarks.harness import Setup, command, isolated, seconds

DRAWS, DRAWN_ROWS, IMAGE_DRAWS = 100, 500, 20


def _read(setup: Setup, name: str):
    from grod.data import read_examples

    return read_examples(setup.file(name), label_column="label")


def _dense_views(setup: Setup, name: str, most: int | None = None):
    """The frozen embedder, a data set, and its views, which are encoded once and kept."""
    from benchmarks.frozen_cache import share_frozen_blocks
    from grod._util.array_files import read_arrays, write_arrays
    from grod._util.processes import ProcessGroup
    from grod.embedders.batches import embed_all
    from grod.embedders.transformer import TransformerEmbedder
    from grod.embeddings import Embeddings
    from grod.encoders import Views
    from grod.options import Options
    from grod.training.defaults import usual_layers
    from grod.training.run import load_encoder

    examples = _read(setup, name)
    examples = examples.subset(range(len(examples))[:most])
    if examples.modality == "image":
        share_frozen_blocks(setup.work / "frozen")
    encoder = load_encoder(examples, Options(), ProcessGroup.join(None))[0]
    embedder = TransformerEmbedder(
        Views.plan(encoder, 0, usual_layers(encoder), examples.inputs[0])
    )
    path = setup.work / f"views-{name.replace('/', '-')}-{len(examples)}.safetensors"
    if not path.exists():
        write_arrays(path, embed_all(embedder, examples.inputs, "Encoding"))
    return embedder, examples, Embeddings(read_arrays(path))


def _reject_rates(setup: Setup, name: str, draws: int, tripled: bool, pool: int) -> list[float]:
    """Train on a random draw of the pool, and decide on all its other rows."""
    from grod.model import ModelInfo
    from grod.options import Options
    from grod.training.assembling import transformer_model

    embedder, examples, views = _dense_views(setup, name, pool)
    rates = []
    for seed in range(draws):
        order = np.random.default_rng(seed).permutation(len(examples))
        drawn, fresh = order[:DRAWN_ROWS], order[DRAWN_ROWS:][:3000]
        if tripled:
            drawn = np.concatenate([drawn, *[drawn[: DRAWN_ROWS // 2]] * 2])
        rows = examples.subset(drawn), views.take(drawn)
        info = ModelInfo(Options())
        model = transformer_model(embedder.views, info, rows, None)
        others = views.take(fresh)
        if examples.modality == "text":
            others = model.embedder.completed(examples.subset(fresh).inputs, others)
        rates.append(100 * model.detector.decide(others).rejected.mean())
    return rates


def promise(setup: Setup) -> Iterator[str]:
    for title, arguments in {
        "BANKING77": ("banking77/train", DRAWS, False, None),
        "BANKING77, half the rows tripled": ("banking77/train", DRAWS, True, None),
        "CIFAR-10": ("cifar10/train", IMAGE_DRAWS, False, None),
    }.items():
        rates = isolated(_reject_rates, setup, *arguments).value
        yield (
            f"{title}, {len(rates)} draws of {DRAWN_ROWS} rows at 5%: {np.mean(rates):.2f}% "
            f"rejected, standard deviation {np.std(rates, ddof=1):.2f}"
        )


def _fit_and_encode(setup: Setup) -> tuple[float, float]:
    from sentence_transformers import SentenceTransformer

    import grod
    from benchmarks.harness import MINILM

    data = _read(setup, "banking77/train")
    grod.Classifier(method="frozen", verbose=False).fit(data.inputs[::100], data.labels[::100])
    model, plain = grod.Classifier(method="frozen", verbose=False), SentenceTransformer(MINILM)
    return (
        seconds(lambda: model.fit(data.inputs, data.labels)),
        seconds(lambda: plain.encode(data.inputs, batch_size=64)),
    )


def _update_and_fit(setup: Setup) -> list[tuple[float, float]]:
    import grod

    data, held = _read(setup, "banking77/train"), _read(setup, "banking77/val")
    data = data.subset(np.random.default_rng(0).permutation(len(data))[:5100])
    grown, whole = (grod.Classifier(method="frozen", verbose=False) for _ in range(2))
    grown.fit(data.inputs[:5000], data.labels[:5000])
    times = (
        seconds(lambda: grown.update(data.inputs[5000:], data.labels[5000:])),
        seconds(lambda: whole.fit(data.inputs, data.labels)),
    )
    return list(
        zip(times, (m.score(held.inputs, held.labels) for m in (grown, whole)), strict=True)
    )


def fitting(setup: Setup) -> Iterator[str]:
    fit, encode = isolated(_fit_and_encode, setup).value
    yield f"Frozen fit, 9,003 rows: {fit:.1f} s against {encode:.1f} s to encode alone"
    (update, grown), (fresh, whole) = isolated(_update_and_fit, setup).value
    yield (
        f"Update of 100 rows into 5,000: {update:.1f} s against {fresh:.1f} s, "
        f"{update / fresh:.2f}×; validation accuracy {grown:.2%} against {whole:.2%}"
    )
    with tempfile.TemporaryDirectory() as folder:
        run = isolated(command, "train", setup.file("hint3/curekart_v2_train"), "-o", f"{folder}/m")
    yield f"grod train with defaults on curekart: {run.seconds:.1f} s, peak {run.peak_mb:,.0f} MB"


def _made_up_fit(rows: int, classes: int = 1000) -> tuple[float, float, float]:
    """Seconds, processor seconds and left-out accuracy, on clouds as wide as a text's views."""
    from grod.detector.bank import Bank
    from grod.detector.calibration import Calibration
    from grod.detector.detector import Detector
    from grod.embeddings import Embeddings

    rng, truth, views = np.random.default_rng(0), np.arange(rows) % classes, {}
    for name, width in {"top": 384, "lower": 384, "lexical": 512}.items():
        views[name] = rng.standard_normal((rows, width), np.float32)
        views[name].reshape(-1, classes, width)[:] += rng.standard_normal((classes, width))
    names, previews = [str(k) for k in range(classes)], [{"row": i + 1} for i in range(rows)]
    weights = {"top": 0.7, "lower": 0.2, "lexical": 0.1}
    bank = Bank(
        names,
        truth,
        Embeddings(views),
        rng.permutation(rows),
        previews,
        np.arange(0),
        weights,
        np.zeros((rows, 8), np.int64),
    )
    started, used = time.perf_counter(), time.process_time()
    detector = Detector.fit(bank, Calibration(np.empty(0), 0.05))
    accuracy = float(np.mean(detector.left_out.guesses == truth))
    return time.perf_counter() - started, time.process_time() - used, accuracy


def large(setup: Setup) -> Iterator[str]:
    for rows in (20_000, 200_000):
        run = isolated(_made_up_fit, rows)
        yield (
            f"Detector on {rows:,} made-up rows of 1,000 classes: {run.value[0]:.0f} s "
            f"({run.value[1]:.0f} s of processor time), peak {run.peak_mb:,.0f} MB, "
            f"left-out accuracy {run.value[2]:.1%}"
        )
