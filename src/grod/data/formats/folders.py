"""Folders of images or of text files, by class or flat."""

import logging
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from grod.data.cells import counted, listing, quoted
from grod.data.examples import Modality
from grod.data.formats.encoding import read_text
from grod.data.images import IMAGE_SUFFIXES
from grod.data.limits import MAX_CELL_CHARS
from grod.data.names import words
from grod.data.table import Request, Row, Table
from grod.errors import InputError

log = logging.getLogger(__name__)

_SYSTEM_FILES = {"thumbs.db", "ehthumbs.db", "desktop.ini", "__macosx", "@eadir", "icon\r"}
_SPLITS = {"train", "training", "val", "valid", "validation", "dev", "test", "testing"}
_IMAGE_FOLDERS = {"image", "images", "img", "imgs", "photos", "pictures"}
_LABEL_TABLES = ("_classes.csv", "metadata.csv", "metadata.jsonl", "labels.csv")
_TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".xlsx", ".parquet", ".csv.gz")
_TEXT_SUFFIXES = (".txt", ".md")


def visible_entries(folder: Path) -> Iterator[Path]:
    """A folder's entries in a fixed order, without hidden and system files."""
    names = sorted(os.listdir(folder))
    return (folder / n for n in names if not n.startswith(".") and n.lower() not in _SYSTEM_FILES)


def label_table(folder: Path, source: str) -> Path | None:
    """The table that labels a folder's files, unless its subfolders are the classes."""
    entries = list(visible_entries(folder))
    subfolders = [path.name for path in entries if path.is_dir()]
    generic = all((_SPLITS | _IMAGE_FOLDERS).intersection(words(name)) for name in subfolders)
    if len(subfolders) > 1 and not generic:
        return None
    tables = [p for p in entries if p.name.lower().endswith(_TABLE_SUFFIXES) and p.is_file()]
    tables = (
        [folder / name for name in _LABEL_TABLES if folder / name in tables][:1]
        or [path for path in tables if {"train", "training"}.intersection(words(path.name))]
        or [path for path in tables if {"label", "labels"}.intersection(words(path.name))]
        or tables
    )
    if len(tables) > 1:
        names = listing(quoted(path.name) for path in tables)
        raise InputError(f"{source} holds several tables, {names}. Give the one with the labels.")
    return next(iter(tables), None)


def folder_table(folder: Path, source: str, request: Request) -> Table:
    if request.labelled:
        _refuse_splits(folder, source)
    kinds = Counter(_kind(path) for path in all_files(folder))
    modality: Modality = "image" if 2 * kinds["image"] >= kinds["text"] else "text"
    if request.modality and kinds[request.modality]:
        modality = request.modality
    if not kinds[modality]:
        raise InputError(
            f"{source} holds no images and no .txt files. For a table, give the file itself."
        )
    if request.labelled:
        _check_class_folders(folder, source)
    if ignored := kinds.total() - kinds[modality]:
        names = (quoted(p.relative_to(folder)) for p in all_files(folder) if _kind(p) != modality)
        log.warning(
            f"{source}: ignored {counted(ignored, 'file')} of another kind: {listing(names)}."
        )
    paths = (path for path in all_files(folder) if _kind(path) == modality)
    rows = (_row(n, path, folder, modality, request) for n, path in enumerate(paths, 1))
    column = "path" if modality == "image" else "text"
    fixed = (column, "folder" if request.labelled else None, modality)
    return Table(source, [column], rows, {"format": f"folder of {modality} files"}, fixed=fixed)


def _kind(path: Path) -> Modality | None:
    name = path.name.lower()
    if name.endswith(IMAGE_SUFFIXES):
        return "image"
    return "text" if name.endswith(_TEXT_SUFFIXES) else None


def all_files(folder: Path, ancestors: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Every visible file. Links are followed, but not in circles."""
    if (real := folder.resolve()) in ancestors:
        return
    for path in visible_entries(folder):
        if path.is_dir():
            yield from all_files(path, (*ancestors, real))
        else:
            yield path


def _refuse_splits(folder: Path, source: str) -> None:
    subfolders = [path for path in visible_entries(folder) if path.is_dir()]
    splits = [path for path in subfolders if path.name.lower() in _SPLITS]
    nested = [split for split in splits if any(map(Path.is_dir, visible_entries(split)))]
    if len(nested) > 1 or (splits and splits == subfolders):
        example = next((s for s in splits if s.name.lower().startswith("train")), splits[0])
        raise InputError(
            f"{source} holds splits, not classes. Give one of them, such as {quoted(example, 500)}."
        )


def _check_class_folders(folder: Path, source: str) -> None:
    classes = [path for path in visible_entries(folder) if path.is_dir()]
    if not classes:
        raise InputError(
            f"{source} has no class folders. Put each class's files in a folder named after it, "
            "or give a table of paths and labels."
        )
    if len(classes) == 1 and any(map(Path.is_dir, visible_entries(classes[0]))):
        raise InputError(
            f"{source} has only one class folder. Did you mean {quoted(classes[0], 500)}?"
        )
    if empty := [quoted(c.name) for c in classes if not any(map(_kind, all_files(c)))]:
        log.warning(f"{source}: these class folders hold nothing to read: {listing(empty)}.")


def _row(number: int, path: Path, folder: Path, modality: Modality, request: Request) -> Row:
    cells = {"path": str(path)}
    if request.labelled:
        if path.parent == folder:
            return Row(number, cells, f"{quoted(path.name)} is not in a class folder")
        cells["folder"] = path.relative_to(folder).parts[0]
    if modality == "text":
        cells["text"] = ""
        try:
            cells["text"] = read_text(path, MAX_CELL_CHARS, request.encoding).strip()
        except InputError as error:
            return Row(number, cells, str(error).rstrip("."))
    return Row(number, cells)
