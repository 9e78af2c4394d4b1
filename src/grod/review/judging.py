"""What a model makes of inputs. The traffic is scored only as far as someone looks at it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from grod._util.arrays import chunks, unit_length
from grod.data import Input
from grod.data.joining import UNKNOWN_LABEL
from grod.data.label_sets import label_set
from grod.detector.decisions import Decisions
from grod.detector.routing import error_interval, selected_interval
from grod.embeddings import Embeddings
from grod.model import Model
from grod.model.bank_rows import label_of
from grod.review.growing import Growing
from grod.review.pool import Pool


class Codes:
    """A number for each label, so that 50,000 rows are filtered by a look-up."""

    def __init__(self) -> None:
        self.labels: list[str] = []
        self._codes: dict[str, int] = {}

    def of(self, label: str | None) -> int:
        if label is not None and label not in self._codes:
            self._codes[label] = len(self.labels)
            self.labels.append(label)
        return -1 if label is None else self._codes[label]


class Judged:
    def __init__(self, model: Model, pool: Pool, codes: Codes) -> None:
        self.model, self.pool, self.codes = model, pool, codes
        self._live = Growing(np.intp)
        self._fair, self._fair_row = Decisions.join([]), dict[int, int]()

    def live(self, places: np.ndarray) -> np.ndarray:
        """The code of the label that a server would give each of these places now."""
        self._live.extend(np.full(len(self.pool.inputs) - len(self._live), -1))
        if ((found := self._live.array[places]) >= 0).all():
            return found
        missing = np.unique(places[found < 0])
        for part in chunks(len(missing)):
            decisions = decide(self.model, [self.pool.inputs[i] for i in missing[part]])[1]
            self._live.array[missing[part]] = [*map(self.codes.of, answers(self.model, decisions))]
        return self._live.array[places]

    def catch_up(self, count: int) -> None:
        """Score some of the newest inputs that are left, before anyone has to wait for them."""
        self.live(np.arange(0))
        self.live(np.flatnonzero(self._live.array < 0)[-count:])

    def fair(self, digests: Sequence[int]) -> Decisions:
        """The decisions on inputs of the pool, where the model's own are scored left out."""
        if new := [key for key in dict.fromkeys(digests) if key not in self._fair_row]:
            found = judge(self.model, self.pool, new)
            self._fair_row |= {key: len(self._fair) + i for i, key in enumerate(new)}
            self._fair = Decisions.join([self._fair, found])
        return self._fair.take([self._fair_row[key] for key in digests])

    @cached_property
    def bank_labels(self) -> list[str]:
        bank = self.model.detector.bank
        return [label_of(bank, row) for row in range(len(bank))]

    @cached_property
    def bank_points(self) -> np.ndarray:
        return unit_length(self.model.detector.bank.embeddings["top"].astype(np.float32))


def decide(model: Model, inputs: Sequence[Input]) -> tuple[Embeddings, Decisions]:
    read = model.read(inputs)
    embeddings, scored = model.embedder.run(read, model.detector.scorer)
    return embeddings, model.with_unreadable(scored, read)


def judge(model: Model, pool: Pool, digests: Sequence[int]) -> Decisions:
    parts = []
    for keys in (digests[part] for part in chunks(len(digests))):
        read = model.read([pool.inputs[pool.place_of[key]] for key in keys])
        scored = model.embedder.run(read, model.detector.scorer)[1].best_only()
        scored = model.detector.fairly(np.array(keys, np.int64), scored)
        parts.append(model.with_unreadable(scored, read))
    return Decisions.join(parts)


def guesses(model: Model, decisions: Decisions) -> list[str]:
    """The label of each row, were it accepted."""
    if model.multi_label:
        names = np.array(model.labels, dtype=object)
        return [label_set(names[marks]) for marks in decisions.marks]
    return [model.labels[k] for k in decisions.guesses]


def answers(model: Model, decisions: Decisions) -> list[str]:
    pairs = zip(guesses(model, decisions), decisions.accepted, strict=True)
    return [label if accepted else UNKNOWN_LABEL for label, accepted in pairs]


def interval(model: Model, wrong: int, routed: int, sample: Sequence[int]) -> dict[str, float]:
    """For the error on a sample of these digests. It is wider if they chose the threshold."""
    rows = model.detector.calibration_set
    chose = model.calibration.bound and rows and np.isin(sample, rows.digests).any()
    low, high = (selected_interval if chose else error_interval)(wrong, routed)
    return {"low": float(low), "high": float(high)}
