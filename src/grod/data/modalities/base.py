"""What the rest of the package may ask of a modality."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from grod.data.examples import Examples, Input, Modality, Record


class InputKind(ABC):
    name: Modality
    plural: str  # as in "the model needs images"
    batch_rows: int  # how many inputs are embedded at once
    has_words = False

    @abstractmethod
    def holds(self, input: Input) -> bool:
        """Whether a decoded input is of this kind."""

    @abstractmethod
    def decode(self, value: Any, folder: Path | None = None) -> Input:
        """A cell or a Python value as an input. Raises InputError with the reason it is none."""

    @abstractmethod
    def digest(self, input: Any) -> bytes:
        """What duplicates share. Models store it, so it may never change."""

    @abstractmethod
    def describe(self, input: Any) -> str:
        """The input for a person to read in a terminal, or "" if it has no name."""

    def fingerprint(self, input: Any) -> bytes:
        """What near-copies share, as `fingerprinting.py` lays it out. Models store this too."""
        return b""

    def preview(self, input: Any, keep_content: bool) -> dict[str, Any]:
        """What a bank row stores of the input."""
        return {}

    def read_preview(self, preview: dict[str, Any]) -> Input | None:
        """The input itself, if the preview holds it whole."""
        return None

    def check_examples(self, examples: Examples) -> Examples:
        """The rows that pass the checks that `decode` is too quick or too local to make."""
        return examples

    def check_records(self, records: Iterable[Record]) -> Iterator[Record]:
        """The same checks on a stream, where a row that fails gets an `error`."""
        return iter(records)
