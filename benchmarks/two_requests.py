"""How often `label` and `also` hold both classes of two joined messages, and what that costs."""

import random
import time
from collections.abc import Callable, Iterator
from itertools import cycle

import numpy as np

from benchmarks.harness import Setup, command
from grod.data import read_examples
from grod.model import Model
from grod.storage.saved import open_model

Row = tuple[str, str]


def _lower(text: str) -> str:
    return text if text.startswith(("I ", "I'")) else text[0].lower() + text[1:]


JOINS: dict[str, Callable[[str, str], str]] = {
    "a space": lambda a, b: f"{a} {b}",
    "a line break": lambda a, b: f"{a}\n{b}",
    '"Also,"': lambda a, b: f"{a} Also, {_lower(b)}",
    '"and"': lambda a, b: f"{a.rstrip('.?!')} and {_lower(b)}",
    "a comma": lambda a, b: f"{a.rstrip('.?!')}, {_lower(b)}",
}


def banking(setup: Setup, split: str = "test") -> Iterator[str]:
    """The rule was chosen on the split "val"."""
    found = read_examples(setup.file(f"banking77/{split}"))
    rows = [(str(x).strip(), label) for x, label in zip(found.inputs, found.labels, strict=True)]
    for method in ("frozen", "grod"):
        folder = setup.work / f"banking77-{method}"
        if not folder.exists():
            command("train", setup.file("banking77/train"), "--method", method, "-o", folder)
        yield from (f"{method}: {line}" for line in measure(open_model(folder), rows))


def measure(model: Model, rows: list[Row]) -> Iterator[str]:
    """Each message is in one pair at most, and the pairs take the ways of joining in turn."""
    mixed = random.Random(0).sample(rows, len(rows))
    pairs = [(a, b) for a, b in zip(mixed[::2], mixed[1::2], strict=False) if a[1] != b[1]]
    ways = np.array([way for way, _ in zip(cycle(JOINS), pairs)])
    texts = [JOINS[way](a[0], b[0]) for way, (a, b) in zip(ways, pairs, strict=True)]
    cases = list(zip(({a[1], b[1]} for a, b in pairs), model.decide(texts), strict=True))
    both = np.array([true <= {each.label, *each.also} for true, each in cases])
    spurious = np.mean([not true.issuperset(each.also) for true, each in cases])
    by_way = ", ".join(f"{both[ways == way].mean():.1%} with {way}" for way in JOINS)
    yield f"both classes for {both.mean():.1%} of {len(pairs):,} pairs ({by_way})"
    yield f"also holds a wrong class for {spurious:.1%} of them"

    singles, seconds, flagged = [text for text, _ in rows], np.zeros(2), 0
    for start in range(0, len(singles), 256):
        for also in (False, True):
            started = time.process_time()
            answers = model.decide(singles[start : start + 256], also=also)
            seconds[int(also)] += time.process_time() - started
        flagged += sum(bool(each.also) for each in answers)
    yield (
        f"also on {flagged / len(rows):.1%} of {len(rows):,} single messages, which take "
        f"{seconds[1] / seconds[0]:.2f} times the CPU time"
    )
