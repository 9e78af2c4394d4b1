"""A study's folder: one process at a time, and only ever one set of data and options."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from grod._util.disk.atomic import locked, replace_file, reporting_unwritable
from grod._util.disk.swap import hidden_sibling
from grod.errors import InputError, option
from grod.storage.manifest import is_clutter

RECORD, KIND = "comparison.json", "grod comparison"
# Of the files in `runs`. A record without one is of layout 1.
LAYOUT = 2


class StudyFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        record = _read_record(path)
        # Until a run has saved something, a changed command has nothing to clash with.
        self._earlier = record if any(path.glob("runs/*/*.safetensors")) else None
        if self._earlier and self._earlier.get("layout") != LAYOUT:
            raise InputError(
                f"The runs in {path} were made by another version of grod, and cannot be reused. "
                f"Choose a new folder with {option('output')}."
            )

    @property
    def held_out(self) -> list[str]:
        """The classes that the runs already here were trained without."""
        return self._earlier["held_out"] if self._earlier else []

    def run(self, method: str, seed: int) -> Path:
        return self.path / "runs" / f"{method}-seed{seed}"

    def predates(self, name: str) -> bool:
        """Whether its runs were made before grod had this option."""
        return self._earlier is not None and name not in self._earlier["options"]

    def adopt(self, contents: dict[str, str], options: dict[str, Any], held_out: list[str]) -> None:
        """Record what decides the runs, or refuse if those already here were made otherwise."""
        if self._earlier is None:
            record: dict[str, Any] = {"kind": KIND, "layout": LAYOUT, "contents": contents}
            record |= {"options": options, "held_out": held_out}
            write_text(self.path / RECORD, json.dumps(record, indent=2))
            return
        new_folder = f"choose a new folder with {option('output')}."
        advice = f"Repeat the earlier command, or {new_folder}"
        for name, value in options.items():
            if (before := self._earlier["options"].get(name, value)) != value:
                before, value = ("not set" if each is None else each for each in (before, value))
                raise InputError(
                    f"{self.path} holds a comparison made with other options: {option(name)} was "
                    f"{before}, and is now {value}. {advice}"
                )
        for name, digest in contents.items():
            if self._earlier["contents"].get(name) != digest:
                raise InputError(
                    f"{self.path} holds another comparison: the {name} changed. {advice}"
                )
        if held_out != self.held_out:
            raise InputError(
                f"The runs in {self.path} were trained on every class, so none can be held out as "
                f"unknown. Pass {option('ood')} as before, or {new_folder}"
            )


@contextmanager
def open_folder(path: Path) -> Iterator[StudyFolder]:
    """Create or reopen a study's folder, and keep other runs out of it until the exit."""
    is_new = not os.path.lexists(path)
    busy = f"Another comparison is running in {path}. Wait for it, or choose another folder."
    with reporting_unwritable(str(path)):
        _check_ours(path)
    try:
        with locked(path / RECORD, busy, path):
            yield StudyFolder(path)
    finally:
        if is_new:
            with suppress(OSError):
                path.rmdir()  # only if the command was refused before it wrote anything


def write_text(path: Path, text: str) -> None:
    with replace_file(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def _check_ours(path: Path) -> None:
    if not path.exists():
        return
    if not path.is_dir():
        raise InputError(f"{path} is a file. Give {option('output')} the name of a folder.")
    names = set(os.listdir(path)) - {hidden_sibling(path / RECORD, "lock").name}
    empty = all(is_clutter(name) or name.startswith(".grod-") for name in names)
    if not empty and _read_record(path) is None:
        raise InputError(
            f"{path} holds other files, and no intact {RECORD} from an earlier comparison. "
            "Choose a new or empty folder."
        )


def _read_record(path: Path) -> dict[str, Any] | None:
    try:
        record = json.loads((path / RECORD).read_bytes())
    except (OSError, ValueError):
        return None
    match record:
        case {"kind": kind, "contents": dict(), "options": dict(), "held_out": list()}:
            return record if kind == KIND else None
    return None
