"""Write discovered groups as a CSV that a person can edit and give to `update`."""

from __future__ import annotations

import csv
import io
import os
from pathlib import Path
from typing import Any, TextIO

from grod._util.disk.atomic import replace_file
from grod.data import Examples, ImageRef, neutralise_formula
from grod.data.images import IMAGE_SUFFIXES
from grod.data.origins import ORIGIN_COLUMN
from grod.errors import InputError, option


def save_groups(found: dict[str, Any], examples: Examples, name: str | os.PathLike[str]) -> None:
    path = Path(name).expanduser()
    if path.exists() and os.path.exists(examples.source) and path.samefile(examples.source):
        raise InputError(f"{option('output')} would overwrite the inputs, {examples.source}.")
    with replace_file(path) as draft, draft.open("w", encoding="utf-8", newline="") as out:
        write_groups(found, examples, out, path)


def write_groups(found: dict[str, Any], examples: Examples, out: TextIO, path: Path) -> None:
    """`path` is where the CSV will lie. Images with no file of their own are saved beside it."""
    inputs = dict(zip(examples.rows, examples.inputs, strict=True))
    writer = csv.writer(out)
    writer.writerow([examples.modality, "label", ORIGIN_COLUMN])
    for group in found["groups"]:
        for item in map(inputs.__getitem__, group["rows"]):
            cell = _image_path(item, path) if isinstance(item, ImageRef) else _as_text(item)
            writer.writerow([neutralise_formula(cell), neutralise_formula(group["name"]), "group"])


def _as_text(item: Any) -> str:
    return item if isinstance(item, str) else str(item.tolist())


def _image_path(image: ImageRef, table: Path) -> str:
    file = image.source
    if not isinstance(file, Path):
        encoded, suffix = _encoded(image)
        # Named by its pixels, so that writing again never changes what another table points to.
        file = table.with_name(f"{table.stem}-images") / f"{image.digest().hex()}{suffix}"
        with replace_file(file) as draft:
            draft.write_bytes(encoded)
    real = Path(os.path.realpath(file.parent), file.name)
    start = Path(os.path.realpath(table.parent))
    # Windows has no relative path from one drive to another.
    return Path(os.path.relpath(real, start) if real.drive == start.drive else real).as_posix()


def _encoded(image: ImageRef) -> tuple[bytes, str]:
    """The image's own bytes if it has them, or else a PNG."""
    from PIL import Image

    if isinstance(image.source, bytes):
        with Image.open(io.BytesIO(image.source)) as opened:
            suffix = f".{opened.format}".lower()
        if suffix in IMAGE_SUFFIXES:
            return image.source, suffix
    return image.png(), ".png"
