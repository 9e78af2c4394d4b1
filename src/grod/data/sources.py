"""Recognise what a source is, and hand it to the reader of its format."""

import gzip
import io
import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from grod._util.terminal import printable
from grod.data.decided import TABLE_HEADER, OnlyDecisions
from grod.data.formats import (
    arrays,
    assistants,
    columnar,
    documents,
    encoding,
    fasttext,
    folders,
    objects,
    projects,
    rasa,
)
from grod.data.formats.delimited import TABLE_SUFFIXES, delimited_table
from grod.data.inputs import is_image_name
from grod.data.limits import MAX_YAML_CHARS
from grod.data.table import Request, Row, Table, peek
from grod.errors import InputError

_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_IMAGE_MARKS = (b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a", b"RIFF")
_HEIF_MARK = b"ftyp"  # after four bytes of length, in HEIC and AVIF
_UNREAD = {
    "an Arrow file": ".arrow .feather",
    "a pickle, which can run code": ".pkl .pickle .joblib .pt .pth",
    "an archive of arrays": ".npz .safetensors .h5 .hdf5",
    "a spaCy DocBin": ".spacy",
    "an SQLite database": ".sqlite .sqlite3 .db",
    "a Word document": ".doc .docx",
    "an XML file": ".xml .aiml",
    "a compressed archive": ".tar .tgz .7z .rar .bz2 .xz .zst",
}
_READ_ERRORS = (OSError, EOFError, zlib.error)


@contextmanager
def open_table(source: Any, request: Request) -> Iterator[Table]:
    """The source as a table, whose rows can be read until the context ends."""
    if objects.is_frame(source):
        yield objects.frame_table(source, request)
    elif objects.is_dataset(source):
        yield columnar.dataset_table(source)
    elif not isinstance(source, str | os.PathLike):
        raise InputError(
            "Expected a path, a pandas frame or a Hugging Face dataset, "
            f"but got a {type(source).__name__}."
        )
    elif (location := os.fspath(source)).startswith("hf:") and not os.path.exists(location):
        yield columnar.hub_table(location)
    else:
        name = "standard input" if location == "-" else printable(location)
        with ExitStack() as stack:
            try:
                yield _open_location(location, name, request, stack)
            except _READ_ERRORS as error:
                where = printable(str(getattr(error, "filename", None) or name))
                reason = getattr(error, "strerror", None) or error
                raise InputError(f"Cannot read {where}: {reason}.") from error


def _open_location(location: str, name: str, request: Request, stack: ExitStack) -> Table:
    if location == "-":
        return _open_stream(sys.stdin.buffer, name, None, request, stack)
    path = Path(os.path.expanduser(location))
    if not location or not os.path.exists(path):
        hub = location.count("/") <= 1 and not path.suffix and not path.is_absolute()
        hint = f" For a Hugging Face dataset, write hf:{name}." if location and hub else ""
        raise InputError(f"There is no such file or folder: {name}.{hint}")
    if path.is_dir():
        return _open_folder(path, name, request, stack)
    if path.name == "seq.in" and request.labelled:
        return _open_folder(path.parent, name, request, stack)
    if is_image_name(path):
        return _single_image(str(path), name, request)
    stream: Any = stack.enter_context(path.open("rb"))
    if path.suffix.lower() == ".gz":
        stream = stack.enter_context(gzip.GzipFile(fileobj=stream))
    table = _open_stream(stream, name, path, request, stack)
    table.path = path
    if path.name == "_classes.csv":
        table.layout["format"] = "Roboflow"
    return table


def _open_folder(path: Path, name: str, request: Request, stack: ExitStack) -> Table:
    def has(file: str) -> bool:
        return (path / file).is_file()

    if has("dataset_dict.json") or (has("state.json") and has("dataset_info.json")):
        return columnar.saved_dataset_table(path, name)
    if export := projects.folder_export(path, request):
        return documents.export_table(export[1], name, {"format": export[0]}, request)
    if request.labelled and (file := folders.label_table(path, name)):
        return _open_location(str(file), printable(str(file)), request, stack)
    return folders.folder_table(path, name, request)


def _single_image(image: str | bytes, name: str, request: Request) -> Table:
    if request.labelled:
        raise InputError(f"{name} is one image. Give a folder of class folders, or a table.")
    rows = iter([Row(1, {"path": image})])
    return Table(name, ["path"], rows, {"format": "image"}, fixed=("path", None, "image"))


def _open_stream(
    stream: Any, name: str, path: Path | None, request: Request, stack: ExitStack
) -> Table:
    """Go by the content where it is unmistakable, since files are often misnamed."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix if path else ""
    for format in (format for format, ends in _UNREAD.items() if suffix in ends.split()):
        raise InputError(f"{name} is {format}, and is not read. Save it as CSV, Parquet or .npy.")
    head = encoding.read_head(stream, request.sample_rows)
    if not head:
        raise InputError(f"{name} is empty.")
    if stream.seekable() and stream.tell() == len(head) and name != "standard input":
        stream.seek(0)
    else:
        stream = io.BufferedReader(encoding.Replayed(head, stream))
    if (head.startswith(_IMAGE_MARKS) or head[4:8] == _HEIF_MARK) and b"\0" in head:
        return _single_image(stream.read(), name, request)
    if suffix == ".npy" or head.startswith(arrays.NPY_MARK):
        return arrays.npy_table(stream, name, path, request)
    parquet = suffix in (".parquet", ".pq") or head.startswith(b"PAR1\x15")
    if not (parquet or head.startswith(_WORKBOOK_MARKS)):
        return _open_text(stream, head, name, suffix, request)
    if not stream.seekable():  # Both formats keep their index at the end.
        copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(stream, copy)
        stream = copy
    if parquet:
        return columnar.parquet_table(stream, name)
    if agent := projects.archive_table(stream, name, request):
        return agent
    from grod.data.formats.spreadsheet import workbook_table

    return workbook_table(stream, name, request)


def _open_text(stream: Any, head: bytes, name: str, suffix: str, request: Request) -> Table:
    if suffix in (".xlsx", ".xlsm") or head.startswith(b"%PDF-"):
        raise InputError(f"{name} is not a readable workbook or table. Save it as CSV.")
    lines, found = encoding.decode_lines(stream, head, name, request.encoding)
    layout: dict[str, Any] = {"encoding": found}
    start, lines = peek(lines, 20)
    if request.takes_labels and start and TABLE_HEADER.fullmatch(start[0]):
        raise OnlyDecisions(
            f"{name} is a table of a model's decisions, with its inputs cut short and no labels. "
            "Give the data itself."
        )
    if suffix in (".yml", ".yaml") or (not suffix and "nlu:" in map(str.rstrip, start)):
        from grod.data.formats.yaml_text import parse_yaml

        document = parse_yaml(encoding.join_lines(lines, MAX_YAML_CHARS, name), name)
        return documents.document_table(document, name, layout | {"format": "YAML"}, request)
    if suffix in (".json", ".jsonl", ".ndjson") or documents.looks_like_json(start[:5]):
        return documents.json_table(lines, name, layout, suffix, request)
    if suffix == ".md":  # Synonyms and lookups may come before the first intent.
        start, lines = peek(lines, request.sample_rows)
    if suffix not in TABLE_SUFFIXES and any(map(rasa.INTENT_HEADING.match, start)):
        records = rasa.rasa_markdown(encoding.join_lines(lines, MAX_YAML_CHARS, name))
        return documents.export_table(records, name, layout | {"format": "Rasa Markdown"}, request)
    lines = encoding.whole_lines(lines, name)
    if suffix == ".lu":
        layout["format"] = "LU"
        return documents.export_table(assistants.lu(lines), name, layout, request)
    if fasttext.is_fasttext(start, suffix in TABLE_SUFFIXES):
        rows = fasttext.fasttext_rows(lines, request.labelled)
        layout["format"] = "fastText"
        return Table(name, ["text", "label"], rows, layout, whole_labels=True)
    return assistants.mend_cx_table(delimited_table(lines, name, layout, suffix, request))
