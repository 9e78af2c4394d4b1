"""Predicting texts that are far longer than the model reads. Times are CPU time."""

import random
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Setup, command, isolated

DESK = Path(__file__).resolve().parents[1] / "examples" / "support_desk"
ROWS = 16
# The first holds about as many tokens as are read.
CHARACTERS = (5_000, 50_000, 1_000_000)


def predict(setup: Setup) -> Iterator[str]:
    model, export = setup.work / "desk", setup.work / "desk-int8"
    isolated(command, "train", DESK / "train.csv", "-o", model, "--overwrite")
    isolated(command, "export", model, "-o", export, "--int8", "--overwrite")
    for runtime, folder in (("PyTorch", model), ("int8", export)):
        first = None
        for characters in CHARACTERS:
            measured = isolated(_predict, folder, characters)
            seconds, texts_mb = measured.value
            memory = measured.peak_mb - texts_mb
            first = first or (seconds, memory)
            yield (
                f"{runtime}, {ROWS} texts of {characters:,} characters: {seconds:.1f} s "
                f"({seconds / first[0]:.2f}×), peak {memory:,.0f} MB beyond the texts "
                f"({memory / first[1]:.2f}×)"
            )


def _predict(folder: Path, characters: int) -> tuple[float, float]:
    """The seconds that deciding takes, and the megabytes that the texts take."""
    import grod

    model, rng = grod.load(folder, device="cpu"), random.Random(0)
    words = (DESK / "messages.txt").read_text(encoding="utf-8").split()
    passages = (" ".join(rng.choices(words, k=1000)) + " " for _ in range(ROWS))
    texts = [(passage * (characters // len(passage) + 1))[:characters] for passage in passages]
    model.decide(texts[:1])
    started = time.process_time()
    model.decide(texts)
    return time.process_time() - started, sum(map(sys.getsizeof, texts)) / 2**20
