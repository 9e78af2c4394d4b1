"""An embedder and a detector: inputs in, decisions out."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, islice
from typing import Any

import numpy as np

from grod.data import MODALITIES, Examples, Input, Modality, Record, records_from_inputs
from grod.data.label_sets import label_set
from grod.data.prepared import PreparedText, unreadable_rows
from grod.detector.calibration import Calibration
from grod.detector.decisions import Decisions
from grod.detector.detector import Detector
from grod.embedders import Embedder
from grod.embedders.batches import batches, check_finite, warn_of_truncation
from grod.embeddings import Embeddings
from grod.model.also import other_classes
from grod.model.bank_rows import nearest_rows
from grod.model.info import ModelInfo
from grod.model.language import LanguageWatch
from grod.model.prediction import Prediction
from grod.model.words import deciding_words
from grod.preparation import RAW, Preparation

NOT_FINITE = "the model's output for this input is not a finite number, or its vector is zeros"
TOP_CLASSES = 3
NEAREST_EXAMPLES = 3
# Another class is worth offering from this probability on.
ALTERNATIVE_FROM, MOST_ALTERNATIVES = 0.05, 3
ALTERNATIVE_LABEL_FROM = 0.2


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    embedder: Embedder
    detector: Detector
    info: ModelInfo
    preparation: Preparation = RAW

    @property
    def modality(self) -> Modality:
        return self.embedder.modality

    @property
    def labels(self) -> list[str]:
        return self.detector.bank.labels

    @property
    def multi_label(self) -> bool:
        return self.info.options.multi_label

    @property
    def calibration(self) -> Calibration:
        return self.detector.calibration

    @property
    def columns(self) -> tuple[str | list[str] | None, str | None]:
        """The input and label columns of the training data."""
        return self.info.text_column, self.info.label_column

    def read(self, inputs: Sequence[Input]) -> Sequence[Input]:
        """The inputs as the embedder is to see them."""
        return self.preparation.read(inputs)

    def with_unreadable(self, decisions: Decisions, read: Sequence[Input]) -> Decisions:
        """Decide on scored inputs, which `read` gave. The unreadable ones are unknown."""
        return self.calibration.rejecting(decisions, unreadable_rows(read))

    def best_labels(self, decisions: Decisions) -> list[str]:
        """The class or the label set that each input gets if it is accepted."""
        if not self.multi_label:
            return [self.labels[k] for k in decisions.guesses]
        return [label_set(compress(self.labels, row)) for row in decisions.marks]

    def run(self, inputs: Sequence[Input], title: str = "Predicting") -> Decisions:
        """The decisions on any number of usable inputs, with a progress bar."""
        return Decisions.join(decisions for _, decisions in self._run_batches(inputs, title))

    def measure(self, examples: Examples, title: str) -> Iterator[tuple[Embeddings, Decisions]]:
        """A batch at a time, so that a caller can keep only what it needs. All are finite."""
        start = 0
        for embeddings, decisions in self._run_batches(examples.inputs, title):
            check_finite(decisions.finite, examples, start)
            start += len(decisions)
            yield embeddings, decisions

    def _run_batches(
        self, inputs: Sequence[Input], title: str
    ) -> Iterator[tuple[Embeddings, Decisions]]:
        truncated = 0
        for found in map(self._run, map(self.read, batches(inputs, self.modality, title))):
            truncated += sum(found[0].truncated)
            yield found
        warn_of_truncation(truncated, len(inputs))

    def _run(self, read: Sequence[Input]) -> tuple[Embeddings, Decisions]:
        self._language.observe(read)
        embeddings, scored = self.embedder.run(read, self.detector.scorer)
        return embeddings, self.with_unreadable(scored, read)

    @cached_property
    def _language(self) -> LanguageWatch:
        return LanguageWatch(self.preparation)

    def decide(self, inputs: Any, *, explain: bool = False, also: bool = True) -> list[Prediction]:
        """One prediction per input, in order. Without `also`, no text is read in parts."""
        records = records_from_inputs(inputs, self.modality, prefer=self.columns[0])
        return [prediction for _, prediction in self.stream(records, explain=explain, also=also)]

    def stream(
        self, records: Iterable[Record], *, explain: bool = False, also: bool = True
    ) -> Iterator[tuple[Record, Prediction]]:
        """Decide lazily, holding one chunk of records at a time."""
        remaining = iter(records)
        total = truncated = 0
        while chunk := list(islice(remaining, MODALITIES[self.modality].batch_rows)):
            read = self.read([r.input for r in chunk if r.input is not None])
            answers = self._answers(read, explain, also)
            for record in chunk:
                fields: dict[str, Any] = {"labels": []} if self.multi_label else {}
                fields |= {"error": record.error} if record.input is None else next(answers)
                prediction = Prediction(row=record.row, **fields)
                total += record.input is not None
                truncated += prediction.truncated
                yield record, prediction
        warn_of_truncation(truncated, total)

    def _answers(
        self, inputs: Sequence[Input], explain: bool, also: bool
    ) -> Iterator[dict[str, Any]]:
        (embeddings, decisions), labels = self._run(inputs), self.labels
        p_values, finite = self.calibration.p_values(decisions.ood_scores), decisions.finite
        rejected, truncated = decisions.rejected, embeddings.truncated or [False] * len(inputs)
        asked = self._also(inputs, decisions) if also and not self.multi_label else {}
        if explain:
            margins = self.calibration.margins(decisions)
            nearest = nearest_rows(self.detector.bank, embeddings["top"], NEAREST_EXAMPLES)
        for i, probabilities in enumerate(decisions.probabilities):
            if not finite[i]:
                yield {"error": NOT_FINITE}
                continue
            best, *others = offered_classes(probabilities)
            answer: dict[str, Any] = {
                "label": None if rejected[i] else labels[best],
                "unknown": bool(rejected[i]),
                "best_guess": labels[best],
                "confidence": float(probabilities[best]),
                "ood_score": float(decisions.ood_scores[i]),
                "p_value": float(p_values[i]),
                "alternatives": [labels[k] for k in others],
                "truncated": truncated[i],
                "also": [labels[k] for k in asked.get(i, ())],
            }
            if self.multi_label:
                answer |= label_fields(labels, probabilities, decisions.marks[i] & ~rejected[i])
                answer["_doubt"] = float(self.calibration.doubts(decisions.take([i]))[0])
            if isinstance(text := inputs[i], PreparedText):
                answer["unreadable"] = text.unreadable
                answer["read_as"] = str(text) if explain and text != text.given else None
            if explain:
                shown = max(TOP_CLASSES, len(answer.get("labels", ())) + 1)
                answer["top_classes"] = [
                    {"label": labels[k], "probability": float(probabilities[k])}
                    for k in np.argsort(-probabilities, kind="stable")[:shown]
                ]
                answer["nearest"], answer["margin"] = nearest[i], margins[i]
                if self.embedder.reads_any_text and isinstance(text, str):
                    answer["words"] = deciding_words(text, best, rejected[i], self._scored)
            yield answer

    def _also(self, inputs: Sequence[Input], wholes: Decisions) -> dict[int, list[int]]:
        def decide(parts: list[str]) -> Decisions:
            read = self.read(parts)
            return self.with_unreadable(self.embedder.run(read, self.detector.scorer)[1], read)

        if not self.embedder.reads_any_text:
            return {}
        # An endpoint or a function may be paid for each word.
        sparing = self.embedder.needs is not None
        return other_classes(inputs, wholes, self.calibration, decide, sparing)

    def _scored(self, texts: list[str]) -> Decisions:
        return self.embedder.run(texts, self.detector.scorer)[1]


def offered_classes(probabilities: np.ndarray) -> list[int]:
    """The best guess, and then the alternatives worth offering as "did you mean"."""
    likely = np.flatnonzero(probabilities >= min(ALTERNATIVE_FROM, probabilities.max()))
    return likely[np.argsort(-probabilities[likely], kind="stable")][
        : 1 + MOST_ALTERNATIVES
    ].tolist()


def label_fields(labels: list[str], probabilities: np.ndarray, given: np.ndarray) -> dict[str, Any]:
    """Of a multi-label model's answer. Its alternatives are likely labels that were not given."""
    order = np.argsort(-probabilities, kind="stable")
    names = [labels[k] for k in order[given[order]]]
    others = order[~given[order] & (probabilities[order] >= ALTERNATIVE_LABEL_FROM)]
    offered = [labels[k] for k in others[:MOST_ALTERNATIVES]]
    return {"label": next(iter(names), None), "labels": names, "alternatives": offered}
