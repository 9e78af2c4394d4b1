"""An encoder and a detector: inputs in, decisions out."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Protocol

import numpy as np

from grod._util.arrays import chunks
from grod._util.progress import progress
from grod.data import Examples, Input, Modality, Record, records_from_inputs
from grod.detector.calibration import Calibration
from grod.detector.detector import Detector
from grod.detector.scorers import Scorer, VotesIn
from grod.detector.votes import VoteScorer
from grod.embeddings import Embeddings
from grod.errors import GrodError, option
from grod.model.examples import nearest_rows
from grod.model.info import ModelInfo
from grod.model.prediction import Prediction
from grod.model.words import deciding_words

log = logging.getLogger(__name__)

TOP_CLASSES = 3
NEAREST_EXAMPLES = 3
# Another class is worth offering from this probability on.
ALTERNATIVE_FROM, MOST_ALTERNATIVES = 0.05, 3
# Large enough to fill batches with texts of similar length, small enough to stream.
CHUNK_ROWS: dict[Modality, int] = {"text": 512, "image": 32}


class Embedder(Protocol):
    @property
    def modality(self) -> Modality: ...

    def embed(self, inputs: Sequence[Input]) -> tuple[Embeddings, list[bool]]:
        """The embeddings of at least one usable input, and whether each was truncated."""


@dataclass(frozen=True, eq=False)
class Outputs:
    """A model's raw answers for N inputs."""

    probabilities: np.ndarray  # (N, K), over the known classes
    ood_scores: np.ndarray  # (N,), larger is stranger
    embeddings: Embeddings

    @classmethod
    def of(cls, scorer: Scorer | VotesIn, embeddings: Embeddings) -> Outputs:
        parts = [scorer.score(embeddings.take(rows)) for rows in chunks(len(embeddings["top"]))]
        probabilities, scores = map(np.concatenate, zip(*parts, strict=True))
        return cls(probabilities, scores, embeddings)

    @property
    def guesses(self) -> np.ndarray:
        return self.probabilities.argmax(axis=1)

    @property
    def confidences(self) -> np.ndarray:
        return self.probabilities.max(axis=1)


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    embedder: Embedder
    detector: Detector
    info: ModelInfo

    @property
    def modality(self) -> Modality:
        return self.embedder.modality

    @property
    def labels(self) -> list[str]:
        return self.detector.bank.labels

    @property
    def calibration(self) -> Calibration:
        return self.detector.calibration

    @property
    def columns(self) -> tuple[str | list[str] | None, str | None]:
        """The input and label columns of the training data."""
        return self.info.text_column, self.info.label_column

    @property
    def _scorer(self) -> Scorer | VotesIn:
        scorer, xp = self.detector.scorer, getattr(self.embedder, "xp", np)
        return VotesIn(scorer, xp) if isinstance(scorer, VoteScorer) else scorer

    def run(self, inputs: Sequence[Input], title: str = "Predicting") -> Outputs:
        """The raw answers for at least one usable input, with a progress bar."""
        return Outputs.of(self._scorer, embed_all(self.embedder, inputs, title))

    def rejects(self, outputs: Outputs) -> np.ndarray:
        return self.calibration.rejects(outputs.ood_scores, outputs.confidences)

    def decide(self, inputs: Any, *, explain: bool = False) -> list[Prediction]:
        """One prediction per input, in order."""
        records = records_from_inputs(inputs, self.modality, prefer=self.columns[0])
        return [prediction for _, prediction in self.stream(records, explain=explain)]

    def stream(
        self, records: Iterable[Record], *, explain: bool = False
    ) -> Iterator[tuple[Record, Prediction]]:
        """Decide lazily, holding one chunk of records at a time."""
        remaining = iter(records)
        total = truncated = 0
        while chunk := list(islice(remaining, CHUNK_ROWS[self.modality])):
            answers = self._answers([r.input for r in chunk if r.input is not None], explain)
            for record in chunk:
                fields = {"error": record.error} if record.input is None else next(answers)
                prediction = Prediction(row=record.row, **fields)
                total += record.input is not None
                truncated += prediction.truncated
                yield record, prediction
        report_truncation(truncated, total)

    def _answers(self, inputs: list[Input], explain: bool) -> Iterator[dict[str, Any]]:
        embeddings, truncated = self.embedder.embed(inputs)
        outputs, labels = Outputs.of(self._scorer, embeddings), self.labels
        p_values, rejected = self.calibration.p_values(outputs.ood_scores), self.rejects(outputs)
        finite = np.isfinite(outputs.ood_scores + outputs.probabilities.sum(axis=1))
        if explain:
            nearest = nearest_rows(self.detector.bank, embeddings["top"], NEAREST_EXAMPLES)
        for i, probabilities in enumerate(outputs.probabilities):
            if not finite[i]:
                yield {"error": "the model's output for this input is not a finite number"}
                continue
            best, *others = offered_classes(probabilities)
            answer: dict[str, Any] = {
                "label": None if rejected[i] else labels[best],
                "unknown": bool(rejected[i]),
                "best_guess": labels[best],
                "confidence": float(probabilities[best]),
                "ood_score": float(outputs.ood_scores[i]),
                "p_value": float(p_values[i]),
                "alternatives": [labels[k] for k in others],
                "truncated": truncated[i],
            }
            if explain:
                answer["top_classes"] = [
                    {"label": labels[k], "probability": float(probabilities[k])}
                    for k in np.argsort(-probabilities, kind="stable")[:TOP_CLASSES]
                ]
                answer["nearest"] = nearest[i]
                if isinstance(text := inputs[i], str):
                    answer["words"] = deciding_words(text, best, rejected[i], self._score)
            yield answer

    def _score(self, texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
        return self._scorer.score(self.embedder.embed(texts)[0])


def offered_classes(probabilities: np.ndarray) -> list[int]:
    """The best guess, and then the alternatives worth offering as "did you mean"."""
    likely = np.flatnonzero(probabilities >= min(ALTERNATIVE_FROM, probabilities.max()))
    return likely[np.argsort(-probabilities[likely], kind="stable")][
        : 1 + MOST_ALTERNATIVES
    ].tolist()


def embed_all(embedder: Embedder, inputs: Sequence[Input], title: str) -> Embeddings:
    """The embeddings of any number of inputs, with a progress bar."""
    parts, truncated, step = [], 0, CHUNK_ROWS[embedder.modality]
    with progress(title, len(inputs)) as advance:
        for start in range(0, len(inputs), step):
            part, cut = embedder.embed(inputs[start : start + step])
            parts.append(part)
            truncated += sum(cut)
            advance(len(cut))
    report_truncation(truncated, len(inputs))
    return Embeddings.join(parts)


def embed_finite(embedder: Embedder, examples: Examples, title: str) -> Embeddings:
    """Like `embed_all`, for rows that something is fitted on or measured by."""
    embeddings = embed_all(embedder, examples.inputs, title)
    for view in embeddings.values():
        if len(broken := np.flatnonzero(~np.isfinite(view.reshape(len(view), -1).sum(axis=1)))):
            source = examples.sources[broken[0]] if examples.sources else examples.source
            row = examples.rows[broken[0]]
            raise GrodError(f"The model's output for row {row} of {source} is not finite.")
    return embeddings


def report_truncation(truncated: int, total: int) -> None:
    if truncated:
        log.warning(
            f"{truncated} of {total} texts are longer than the model's {option('max_length')} and "
            "were truncated."
        )
