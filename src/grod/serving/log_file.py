"""The traffic log on disk: JSON Lines of a bounded size, with images in a folder beside it."""

import io
import json
import os
import re
import shutil
import uuid
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from grod._util.disk.atomic import replace_file
from grod.errors import InputError
from grod.serving.wire import Wire, as_numbers

LINE_START = b'{"time": '
ID_OF_LINE = re.compile(rb'^\{"time": "[^"]*", "id": "([^"]+)"', re.MULTILINE)
SEARCHED_AT_ONCE = 2**20  # bytes. A search keeps the other threads waiting.
# The formats whose files are not named after them.
SUFFIXES = {"jpeg": "jpg", "mpo": "jpg", "jpeg2000": "jp2"}


class Entry(NamedTuple):
    time: str
    id: str
    model: str
    content: str | bytes | np.ndarray  # a text, an image as it was sent, or a vector
    decision: str | None
    best_guess: str
    also: Sequence[str] = ()  # written only if there are any


class Given(NamedTuple):
    """A label that the teacher or a person gave an answer's input."""

    time: str
    id: str
    content: Any  # again, so that the line is of use after the answer's own has gone
    label: str
    origin: str


Line = Entry | Given


class LogFile:
    """It is opened for each write, so it may be moved, emptied or deleted at any time."""

    def __init__(self, path: Path, wire: Wire, max_bytes: int) -> None:
        self.path = path
        self._images = path.with_name(f"{path.stem}-images")
        self._wire = wire
        self._max_bytes = max_bytes
        self._line_bytes = self._image_bytes = 0
        self._take_over()

    def append(self, entries: Sequence[Line]) -> int:
        """Write all the entries that the limit has room for, or raise and write none.

        Returns how many were written.
        """
        if not self.path.exists() or self.path.stat().st_size != self._line_bytes:
            self._take_over()
        images: dict[Path, bytes] = {}
        lines, size = [], 0
        for entry in entries:
            line, image = self._encode(entry)
            cost = len(line) + sum(map(len, image.values()))
            if size + cost <= self._max_bytes:
                lines.append(line)
                images |= image
                size += cost
        if self._line_bytes + self._image_bytes + size > self._max_bytes:
            # By half, so that the copying is rare.
            self._trim(min(self._max_bytes // 2, self._max_bytes - size))
        self._write(b"".join(lines), images)
        return len(lines)

    def inputs_of(self, ids: Collection[str]) -> dict[str, Any]:
        """The inputs of those of the answers that the log has, as `append` takes them."""
        found: dict[str, Any] = {}
        for line in self._lines_with({each.encode() for each in ids}):
            with suppress(OSError, KeyError):
                fields, image = line_fields(line), self._image_of(line)
                found[fields["id"]] = image.read_bytes() if image else fields[self._wire.modality]
        return found

    def _lines_with(self, wanted: set[bytes]) -> Iterator[bytes]:
        """From the end, where most feedback's answers are. An index would grow with the log."""
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            end, rest = file.seek(0, os.SEEK_END), b""
            while wanted and end:
                start = file.seek(max(end - SEARCHED_AT_ONCE, 0))
                block, end = file.read(end - start) + rest, start
                cut = (block.find(b"\n") + 1 or len(block)) if start else 0
                rest, block = block[:cut], block[cut:]
                for match in ID_OF_LINE.finditer(block):
                    if match[1] in wanted:
                        wanted.remove(match[1])
                        yield block[match.start() : block.find(b"\n", match.end())]

    def _encode(self, entry: Line) -> tuple[bytes, dict[Path, bytes]]:
        """An entry's line, and its image if it has one, by path."""
        content, image = entry.content, {}
        if isinstance(content, bytes):
            name = f"{uuid.uuid4().hex}.{image_suffix(content)}"
            image[self._images / name] = content
            content = f"{self._images.name}/{name}"
        # By `best_guess` the readers know that a line holds a model's answer, and no label.
        named = entry._replace(content=content)._asdict().items()
        fields = {self._wire.modality if key == "content" else key: value for key, value in named}
        if not fields.get("also"):
            fields.pop("also", None)
        # In ASCII, a torn line never ends inside a letter, and no text can act on a terminal.
        return json.dumps(fields, default=as_numbers).encode() + b"\n", image

    def _write(self, lines: bytes, images: dict[Path, bytes]) -> None:
        try:
            # Images first, so that no line ever names a missing file.
            for path, content in images.items():
                self._images.mkdir(exist_ok=True)
                path.write_bytes(content)
            with self.path.open("ab") as file:
                file.write(lines)
        except OSError:
            with suppress(OSError):
                os.truncate(self.path, self._line_bytes)
                for path in images:
                    path.unlink(missing_ok=True)
            raise
        self._line_bytes += len(lines)
        self._image_bytes += sum(map(len, images.values()))

    def _take_over(self) -> None:
        """Create the file, or count its bytes and mend a last line that lacks its end."""
        line, image_bytes = b"\n", 0
        with self.path.open("a+b") as file:
            file.seek(0)
            self._check_is_ours(file.readline())
            file.seek(0)
            for line in file:
                image_bytes += _size(self._image_of(line))
            if not line.endswith(b"\n"):
                if line_fields(line):
                    file.write(b"\n")
                else:
                    file.truncate(file.tell() - len(line))
        self._line_bytes, self._image_bytes = self.path.stat().st_size, image_bytes

    def _check_is_ours(self, first_line: bytes) -> None:
        """Old lines get deleted, which must never happen to a user's own data."""
        fields = line_fields(first_line)
        torn = not fields and not first_line.endswith(b"\n")
        if torn and LINE_START.startswith(first_line[: len(LINE_START)]):
            return
        content = fields.get(self._wire.modality)
        dimension = len(content) if isinstance(content, list) else None
        keys = {"content" if key == self._wire.modality else key for key in fields}
        # Earlier versions wrote no ids.
        is_ours = keys | {"id", "also"} == set(Entry._fields) or keys == set(Given._fields)
        if not is_ours or content is None or dimension != self._wire.dimension:
            raise InputError(
                f"{self.path} holds something other than a server's log of {self._wire.takes}. "
                "Give --log another file."
            )

    def _trim(self, target: int) -> None:
        """Delete the oldest lines, and their images, until at most `target` bytes remain."""
        line_bytes, image_bytes, images = self._line_bytes, self._image_bytes, []
        with replace_file(self.path) as shorter, self.path.open("rb") as file:
            while line_bytes + image_bytes > target and (line := file.readline()):
                line_bytes -= len(line)
                if image := self._image_of(line):
                    image_bytes -= _size(image)
                    images.append(image)
            with shorter.open("wb") as copy:
                shutil.copyfileobj(file, copy)
        for image in images:
            image.unlink(missing_ok=True)
        self._take_over()

    def _image_of(self, line: bytes) -> Path | None:
        """Always in the log's own folder, whatever an edited line says."""
        name = line_fields(line).get("image") if self._wire.takes_uploads else None
        return self._images / Path(name).name if isinstance(name, str) else None


def image_suffix(encoded: bytes) -> str:
    kind = str(Image.open(io.BytesIO(encoded)).format).lower()
    return SUFFIXES.get(kind, kind)


def line_fields(line: bytes) -> dict[str, Any]:
    """Empty for a line that is torn, or is no JSON object."""
    try:
        fields = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return fields if isinstance(fields, dict) else {}


def _size(image: Path | None) -> int:
    return image.stat().st_size if image and image.is_file() else 0
