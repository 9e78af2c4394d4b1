"""grod.json: what a folder holds, with checksums that expose any damage to it."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Any, Literal

from grod._util.disk.swap import recover
from grod.errors import InputError

MANIFEST = "grod.json"
FORMAT_VERSION = 3
README = "README.md"
DOCKERFILE, REQUIREMENTS = "Dockerfile", "requirements.txt"
# Files that the user may edit, and the keys of their digests. Those are never verified: they only
# tell an overwrite whether the file has been edited.
EDITABLE = {
    README: "readme_sha256",
    DOCKERFILE: "dockerfile_sha256",
    REQUIREMENTS: "requirements_sha256",
}
RESERVED = {"format_version", "kind", "files", "checksum", *EDITABLE.values()}
CLUTTER = {".ds_store", ".directory", "thumbs.db", "ehthumbs.db", "desktop.ini"}
ADVICE = "Copy the folder again from its source, or create it again."

Kind = Literal["model", "export"]
WEIGHTS: dict[str, str] = {"export": "*.onnx", "model": "*.safetensors"}


def write_manifest(
    folder: str | os.PathLike[str], kind: Kind, content: dict[str, Any]
) -> dict[str, str]:
    """Describe a folder after every other file has been written. Returns the files' digests."""
    folder = Path(folder)
    if clash := RESERVED & content.keys():
        raise ValueError(f"The manifest reserves the keys {sorted(clash)}.")
    names = sorted(set(_file_names(folder, folder)) - {MANIFEST, *EDITABLE})
    # The round trip makes the checksum that of what a reader will parse.
    manifest = {"format_version": FORMAT_VERSION, "kind": kind, **json.loads(json.dumps(content))}
    manifest["files"] = {name: sha256(folder / name) for name in names}
    manifest |= {EDITABLE[name]: digest for name, digest in _editable_digests(folder).items()}
    manifest["checksum"] = _checksum(manifest)
    text = json.dumps(manifest, indent=2, allow_nan=False)
    (folder / MANIFEST).write_text(text + "\n", encoding="utf-8")
    return manifest["files"]


def read_manifest(folder: str | os.PathLike[str], with_files: bool = False) -> dict[str, Any]:
    """Verify every file of a folder, and return its version and `kind` with the content written."""
    folder = Path(folder)
    recover(folder)
    try:
        manifest = _verified_manifest(folder)
        _verify_files(folder, manifest["files"])
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or folder}: {error.strerror}.") from error
    shown = ("format_version", "kind", *["files"] * with_files)
    return {key: value for key, value in manifest.items() if key in shown or key not in RESERVED}


def is_grod_folder(path: str | os.PathLike[str]) -> bool:
    """Whether grod wrote this folder, even if it has been damaged since."""
    recover(path)
    return folder_kind(Path(path)) is not None


def folder_kind(folder: Path) -> str | None:
    """The kind of a grod folder, damaged or not. None for anything else."""
    try:
        raw = (folder / MANIFEST).read_bytes()
    except OSError:
        return None
    if (manifest := _parse(raw)) is not None:
        # A user's own file may be called grod.json too.
        return str(manifest["kind"]) if {"format_version", "kind"} <= manifest.keys() else None
    if header := re.match(rb'\{\s*"format_version": \d+,\s*"kind": "(\w+)"', raw):
        return header[1].decode()
    for kind, pattern in WEIGHTS.items():
        if any(folder.glob(pattern)) or any(folder.glob(f"*/{pattern}")):
            return kind
    return None


def written_by_grod(folder: Path) -> set[str] | None:
    """The top-level names that are not the user's work. None if the manifest cannot tell."""
    try:
        manifest = _verified_manifest(folder)
    except (InputError, OSError):
        return None
    names = {MANIFEST, *(name.split("/")[0] for name in manifest["files"])}
    digests = _editable_digests(folder)
    return names | {name for name in digests if digests[name] == manifest.get(EDITABLE[name])}


def is_clutter(name: str) -> bool:
    """Whether a file is one that file managers and archivers leave behind."""
    return name.lower() in CLUTTER or name.startswith("._") or name.endswith(":Zone.Identifier")


def _editable_digests(folder: Path) -> dict[str, str]:
    return {name: sha256(folder / name) for name in EDITABLE if (folder / name).is_file()}


def _verified_manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    if not folder.exists():
        raise InputError(f"The model folder {folder} does not exist.")
    if not path.is_file():
        raise InputError(f"{folder} is not a grod model: it is not a folder with a {MANIFEST}.")
    manifest = _parse(path.read_bytes())
    if manifest is None:
        raise InputError(f"{path} is truncated or damaged: it is not a JSON object. {ADVICE}")
    version = manifest.get("format_version")
    if not isinstance(version, int):
        raise InputError(f"{folder} is not a grod model: its {MANIFEST} has no format version.")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{folder} is in a newer format (version {version}) than this grod reads "
            f"(version {FORMAT_VERSION}). Upgrade grod to use it."
        )
    intact = manifest.get("checksum") == _checksum(manifest)
    if not (intact and "kind" in manifest and isinstance(manifest.get("files"), dict)):
        raise InputError(f"{path} was edited or damaged: its checksum does not match. {ADVICE}")
    return manifest


def _verify_files(folder: Path, files: dict[str, str]) -> None:
    for name, digest in files.items():
        # Windows' rules are the stricter ones: both separators, and drive letters.
        parsed = PureWindowsPath(name)
        if parsed.anchor or ".." in parsed.parts:
            raise InputError(f"{folder / MANIFEST} lists {name!r}, which is outside the folder.")
        if not (folder / name).is_file():
            raise InputError(f"{folder / name} is missing from the model. {ADVICE}")
        if sha256(folder / name) != digest:
            raise InputError(
                f"{folder / name} is truncated or was edited: its checksum does not match. {ADVICE}"
            )
    # Loaders are handed whole subfolders, where one more file can change what they read.
    for subfolder in sorted({name.split("/")[0] for name in files if "/" in name}):
        for name in _file_names(folder / subfolder, folder):
            if name not in files:
                raise InputError(
                    f"{folder / name} is not part of the model and could change how it loads. "
                    "Move it out of that subfolder."
                )


def _file_names(directory: Path, root: Path) -> Iterator[str]:
    for entry in sorted(directory.iterdir()):
        if entry.is_dir() and not entry.is_symlink():
            yield from _file_names(entry, root)
        elif not is_clutter(entry.name):
            yield entry.relative_to(root).as_posix()


def _parse(raw: bytes) -> dict[str, Any] | None:
    try:
        parsed = json.loads(raw)
    except (ValueError, RecursionError):
        return None
    return parsed if isinstance(parsed, dict) else None


def _checksum(manifest: dict[str, Any]) -> str:
    """Of the values and not the bytes, so a change of line endings or indentation is harmless."""
    body = {key: value for key, value in manifest.items() if key != "checksum"}
    return hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
