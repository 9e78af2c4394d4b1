"""What the rest of the package may ask of an embedder."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from grod.data import MODALITIES, Input, Modality
from grod.detector.bank import Bank
from grod.detector.decisions import Decisions, Scorer
from grod.detector.detector import Detector
from grod.detector.votes import VoteScorer
from grod.embeddings import Embeddings


@dataclass(frozen=True)
class Access:
    """What the user gives each time that a model is opened, since none of it is stored."""

    device: str | None = None
    function: Callable[[list[Any]], Any] | None = None
    embeddings_url: str | None = None
    # If there are several processes, all will run the same inputs.
    under_torchrun: bool = False
    # The model will only decide, so nothing else need be kept in memory.
    to_serve: bool = False


class Embedder(ABC):
    kind: ClassVar[str]  # its key in `KINDS`
    folder_kind: ClassVar[Literal["model", "export"]] = "model"
    needs: ClassVar[str | None] = None  # the field of `Access` that it cannot embed without
    detector_files: ClassVar[tuple[str, ...]] = ()  # which `save_detector` writes
    modality: Modality
    stored: Any = None  # Storage notes here where this embedder's files lie, to reuse them.

    @classmethod
    def missing(cls) -> str:
        """What to tell a user who has not given what it `needs`."""
        return f"This model needs {cls.needs}."

    @property
    def reads_any_text(self) -> bool:
        """Whether it can embed a class's name, or a text with a word left out."""
        return MODALITIES[self.modality].has_words

    @property
    def packages(self) -> tuple[str, ...]:
        """Those that it needs beside an export's usual requirements."""
        return ()

    @property
    def view_weights(self) -> Mapping[str, float]:
        """The views that `embed` gives, each with its share of a squared distance."""
        return {"top": 1.0}

    @abstractmethod
    def embed(self, inputs: Sequence[Any]) -> Embeddings:
        """The float32 views of at least one usable input."""

    @abstractmethod
    def save(self, folder: Path) -> dict[str, Any]:
        """Write its files, and return the settings that `load` needs beside them, as JSON."""

    @classmethod
    @abstractmethod
    def load(
        cls, folder: Path, modality: Modality, settings: dict[str, Any], access: Access
    ) -> Self: ...

    def tokens(self) -> Mapping[str, int]:
        """Its tokenizer's vocabulary, if it has one that training can see."""
        return {}

    def with_symbols(self, inputs: Sequence[Input]) -> Self:
        """Itself, or a copy that can read any new symbols, such as emoji, among these inputs."""
        return self

    # The rest matters only to an embedder whose own runtime runs the scorer too.

    def run(self, inputs: Sequence[Any], scorer: Scorer) -> tuple[Embeddings, Decisions]:
        embeddings = self.embed(inputs)
        return embeddings, scorer.score(embeddings)

    def compiled(self, votes: VoteScorer, bank: Bank) -> Scorer:
        """The scorer to keep, given votes that have just been fitted."""
        return votes

    def own_scorer(self, name: str, settings: dict[str, Any]) -> Scorer | None:
        """The saved scorer, if it lies in the embedder's files."""
        return None

    def save_detector(self, detector: Detector, folder: Path) -> None:  # noqa: B027
        """Write those of its files that change with the detector."""
