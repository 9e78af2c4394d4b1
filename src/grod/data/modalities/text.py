"""Texts. Two are duplicates if they differ only in case or spacing."""

import datetime
import hashlib
from numbers import Number
from pathlib import Path
from typing import Any

from grod.data.cells import is_blank, plain, valid_unicode
from grod.data.examples import Input
from grod.data.fingerprinting import text_fingerprint
from grod.data.inputs import is_image_object, is_utf8_text, is_vector
from grod.data.labels import fold
from grod.data.limits import MAX_CELL_CHARS
from grod.data.modalities.base import InputKind
from grod.data.prepared import as_given
from grod.errors import InputError


class Texts(InputKind):
    name = "text"
    plural = "text"
    batch_rows = 512
    has_words = True

    def holds(self, input: Input) -> bool:
        return isinstance(input, str)

    def decode(self, value: Any, folder: Path | None = None) -> str:
        value = plain(value)
        if isinstance(value, bytes) and is_utf8_text(value):
            value = value.decode()
        if is_blank(value):
            raise InputError("the text is empty")
        if isinstance(value, Number | datetime.date | datetime.time):
            value = str(value)  # Spreadsheets store a message such as "42" as a number.
        if not isinstance(value, str):
            found = "an image" if is_image_object(value) else f"a {type(value).__name__}"
            found = "a vector" if is_vector(value) else found
            raise InputError(f"expected text, but found {found}")
        if len(value) > MAX_CELL_CHARS:
            raise InputError(f"the text is longer than the limit of {MAX_CELL_CHARS:,} characters")
        return valid_unicode(value)

    def digest(self, input: str) -> bytes:
        folded = fold(as_given(input))
        return hashlib.blake2b(folded.encode(errors="replace"), digest_size=16).digest()

    def fingerprint(self, input: str) -> bytes:
        return text_fingerprint(input)

    def describe(self, input: str) -> str:
        return as_given(input)

    def preview(self, input: str, keep_content: bool) -> dict[str, Any]:
        return {"text": as_given(input)} if keep_content else {}

    def read_preview(self, preview: dict[str, Any]) -> str | None:
        return preview.get("text")


def join_texts(values: list[Any]) -> str:
    """The texts of several columns as one, a line each. Raises InputError as `decode` does."""
    return "\n".join(Texts().decode(value) for value in values if not is_blank(value))
