"""Mail's clutter and typos, what preparing a text costs, and what it does to plain texts."""

import random
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import grod
from benchmarks.clutter import DEVELOPED_ON, HELD_OUT, TYPOS, Clutter
from benchmarks.frozen_cache import share_frozen_blocks
from benchmarks.harness import Setup
from grod.data import read_examples
from grod.metrics import ood_metrics
from grod.storage.saved import open_model

# The files to train on, of known rows, and of unknown ones. HINT3 marks its unknowns by a label.
TASKS = {
    "CLINC banking": [f"clinc_banking_oos/{part}" for part in ("train", "test", "id_oos_test")],
    "sofmattress": ["hint3/sofmattress_v1_train", "hint3/sofmattress_v1_test"],
    "curekart": ["hint3/curekart_v1_train", "hint3/curekart_v1_test"],
    "BANKING77-OOS": [f"banking77_oos/{part}" for part in ("train", "test", "id_oos_test")],
}
CLUTTERED = ("CLINC banking", "sofmattress")
HINT3_UNKNOWN = "NO_NODES_DETECTED"


@dataclass(frozen=True)
class Task:
    train: tuple[list[str], list[str]]
    known: tuple[list[str], list[str]]
    unknown: list[str]

    @classmethod
    def read(cls, setup: Setup, files: Sequence[str]) -> "Task":
        train, test, *others = (_rows(setup, name) for name in files)
        rows = list(zip(*test, strict=True))
        known = [*zip(*(row for row in rows if row[1] != HINT3_UNKNOWN), strict=True)]
        unknown = others[0][0] if others else [x for x, label in rows if label == HINT3_UNKNOWN]
        return cls(train, (list(known[0]), list(known[1])), unknown)

    def fit(self, **options: Any) -> grod.Classifier:
        return grod.Classifier(method="frozen", verbose=False, **options).fit(*self.train)

    def judge(self, model: grod.Classifier, clutter: Clutter | None = None) -> np.ndarray:
        """Known rows routed right, AUROC, accuracy, and known rows rejected, in per cent."""
        rng, (texts, labels) = random.Random(0), self.known
        known, unknown = (
            model.decide([clutter(text, rng) for text in part] if clutter else part)
            for part in (texts, self.unknown)
        )
        scores = (np.array([each.ood_score for each in part]) for part in (known, unknown))
        right = np.array([each.best_guess for each in known]) == labels
        rejected = np.array([each.unknown for each in known])
        found = (right & ~rejected).mean(), ood_metrics(*scores)["auroc"], right.mean()
        return 100 * np.array([*found, rejected.mean()])


def _rows(setup: Setup, name: str) -> tuple[list[Any], list[str]]:
    found = read_examples(setup.file(name), text_column="text", label_column="label")
    return found.inputs, found.labels


def clutter(setup: Setup) -> Iterator[str]:
    """Trained on plain rows. Only the traffic, known and unknown, has the clutter."""
    share_frozen_blocks(setup.work / "frozen")
    groups = {"developed on": DEVELOPED_ON, "held out": HELD_OUT, "typo": TYPOS}
    for name in CLUTTERED:
        task = Task.read(setup, TASKS[name])
        model = task.fit()
        yield "{}, plain: {:.1f} routed right, AUROC {:.1f}".format(name, *task.judge(model))
        for group, kinds in groups.items():
            for title, kind in kinds.items():
                right, auroc, *_ = task.judge(model, kind)
                yield f"{name}, {title} ({group}): {right:.1f} routed right, AUROC {auroc:.1f}"


def plain(setup: Setup, names: Sequence[str] = tuple(TASKS)) -> Iterator[str]:
    share_frozen_blocks(setup.work / "frozen")
    measures = ("routed right", "AUROC", "accuracy", "known rejected")
    for name in names:
        task = Task.read(setup, TASKS[name])
        found = (task.judge(task.fit(raw_text=raw)) for raw in (False, True))
        pairs = zip(measures, *found, strict=True)
        yield f"{name}: " + ", ".join(f"{m} {a:.1f} ({b:.1f} raw)" for m, a, b in pairs)


def rate(setup: Setup, splits: int = 12, rows: int = 200) -> Iterator[str]:
    """Whether leaving one out still gives the reject rate, with typos in a third of all rows."""
    share_frozen_blocks(setup.work / "frozen")
    rng, found = random.Random(0), []
    pool = [
        (rng.choice([*TYPOS.values()])(text, rng) if rng.random() < 1 / 3 else text, label)
        for text, label in zip(*_rows(setup, "banking77_oos/val"), strict=True)
    ]
    for _ in range(splits):
        rng.shuffle(pool)
        texts, labels = map(list, zip(*pool, strict=True))
        model = Task((texts[:rows], labels[:rows]), ([], []), []).fit(reject_rate=0.1)
        before = model.predict(texts[2 * rows :]).count(None)
        model.update(texts[rows : 2 * rows], labels[rows : 2 * rows])
        found.append((before, model.predict(texts[2 * rows :]).count(None)))
    shares = 100 * np.array(found) / (len(pool) - 2 * rows)
    for title, each in zip(("trained", "updated"), shares.T, strict=True):
        error = each.std(ddof=1) / splits**0.5
        yield f"Fresh rows rejected at a rate of 10%, {title}: {each.mean():.1f} ± {error:.1f}"


def cost(setup: Setup) -> Iterator[str]:
    """CPU time for one message at a time, each seen once, beside the int8 export's for it."""
    task, folder = Task.read(setup, TASKS["CLINC banking"]), setup.work / "banking-int8"
    if not folder.exists():
        task.fit().export(folder, int8=True)
    model, rng = open_model(folder), random.Random(0)
    model.decide(["Hi, my acount is lokced!! Thanks, Anna", "qwrtzp"])  # loads what is lazy
    texts = task.known[0]
    mistyped = [rng.choice([*TYPOS.values()])(text, rng) for text in texts]
    for title, part in {"as typed": texts, "each with a typo": mistyped}.items():
        started = time.process_time()
        read = [model.read([text]) for text in part]
        between = time.process_time()
        for each in read:
            model.embedder.run(each, model.detector.scorer)
        preparing, running = between - started, time.process_time() - between
        yield (
            f"One-line messages, {title}: {1e6 * preparing / len(part):.0f} µs to prepare, "
            f"{preparing / running:.1%} of the int8 export's {1e3 * running / len(part):.2f} ms"
        )
