"""Open or write a model or an export, whichever it is."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from grod._util.disk.swap import recover
from grod._util.hub import hub_answers, is_hub_name
from grod.detector.detector import Detector
from grod.embedders import Access, Embedder, embedder_class
from grod.errors import InputError, option
from grod.model import Model, ModelInfo
from grod.options import Options
from grod.storage import detector_files, migration
from grod.storage.card import model_card
from grod.storage.deployment import write_deployment
from grod.storage.destination import claim
from grod.storage.manifest import MANIFEST, README, Kind, folder_kind, read_manifest, write_manifest
from grod.storage.preparation_file import PREPARATION_FILE, read_preparation, write_preparation
from grod.storage.reuse import FolderWriter, Stored


def open_model(
    source: str | os.PathLike[str],
    device: str | None = None,
    *,
    under_torchrun: bool = False,
    to_serve: bool = False,
    to_embed: bool = True,
    backbone: Callable[[list[Any]], Any] | None = None,
    embeddings_url: str | None = None,
) -> Model:
    """`under_torchrun` says that, if there are several processes, all will run the same inputs.

    A model opened `to_serve` holds only what deciding needs, so it must not be saved or changed.
    Unless it is opened `to_embed`, it may lack its function or its URL.
    """
    folder = locate(source)
    manifest = migration.migrate_manifest(read_manifest(folder, with_files=True))
    settings, is_first_format = manifest["embedder"], manifest["format_version"] == 1
    access = Access(device, backbone, embeddings_url, under_torchrun, to_serve)
    kind = embedder_class(settings["kind"])
    if to_embed and kind.needs and getattr(access, kind.needs) is None:
        raise InputError(kind.missing())
    for field, name in (("function", "backbone"), ("embeddings_url", "embeddings_url")):
        if getattr(access, field) is not None and kind.needs != field:
            raise InputError(f"{source} was not trained with this {option(name)}, so leave it out.")
    embedder = kind.load(folder, manifest["modality"], settings, access)
    read = migration.read_format_1 if is_first_format else detector_files.read_detector
    detector = read(folder, manifest, embedder)
    if not is_first_format:
        embedder.stored = Stored(
            folder.resolve(), manifest["files"], settings, detector.calibration
        )
    if to_serve:
        detector = Detector(detector.bank.take(np.arange(0)), detector.scorer, detector.calibration)
    info = ModelInfo(**{**manifest["info"], "options": Options(**manifest["info"]["options"])})
    return Model(embedder, detector, info, read_preparation(folder, manifest["files"]))


def locate(source: str | os.PathLike[str]) -> Path:
    """The folder itself, or a download of it if `source` is OWNER/NAME and no local path."""
    folder = Path(source).expanduser()
    recover(folder)
    if not (isinstance(source, str) and "/" in source and is_hub_name(source)):
        return folder
    from huggingface_hub import snapshot_download

    online = hub_answers(source, MANIFEST)
    try:
        return Path(snapshot_download(source, local_files_only=not online))
    except OSError as error:
        raise InputError(f"Cannot download '{source}': {str(error).splitlines()[0]}") from error


def kind_of(model: Model) -> Kind:
    return model.embedder.folder_kind


def kind_of_folder(source: str) -> Kind:
    """Without the time that it takes to verify the files, unless they are not a model's."""
    folder = locate(source)
    kind: Any = folder_kind(folder) or read_manifest(folder)["kind"]
    return kind


def save_model(model: Model, path: str | os.PathLike[str], overwrite: bool = False) -> None:
    """Write the folder all at once or not at all."""
    with claim(path, overwrite=overwrite, kind=kind_of(model)) as to, to.staging() as folder:
        old = model.embedder.stored
        # An unchanged model that is saved elsewhere is meant as a copy, which shares nothing.
        is_copy = old and old.calibration is model.calibration and old.folder != to.path
        stored = write_model(model, folder, reuse=not is_copy)
    model.embedder.stored = replace(stored, folder=to.path)


def write_model(model: Model, folder: Path, reuse: bool = True) -> Stored:
    """Fill an empty folder. `claim` supplies one and moves it into place."""
    embedder, calibration = model.embedder, model.calibration
    out = FolderWriter(folder, embedder.stored if reuse else None)
    settings = _write_embedder(embedder, out)
    write_preparation(model.preparation, out)
    embedder.save_detector(model.detector, folder)
    if kind_of(model) == "export":
        write_deployment(folder, embedder.packages)
    (folder / README).write_text(model_card(model, kind_of(model)), encoding="utf-8")
    has_threshold = calibration.bound or calibration.promised_rate or calibration.provisional
    content = {
        "modality": model.modality,
        **detector_files.write_detector(model.detector, out),
        # For readers of the file: loading derives both from the calibration.
        "promised_rate": calibration.stated_rate,
        "threshold": calibration.threshold if has_threshold else None,
        "info": asdict(model.info),
        "embedder": settings,
    }
    return Stored(folder, write_manifest(folder, kind_of(model), content), settings, calibration)


def _write_embedder(embedder: Embedder, out: FolderWriter) -> dict[str, Any]:
    folder, stored = out.folder, out.earlier
    if stored is not None:
        others = (*detector_files.FILES, *embedder.detector_files, PREPARATION_FILE)
        if stored.link_all([n for n in stored.digests if n.split("/")[0] not in others], folder):
            return stored.settings
    return {"kind": embedder.kind, **embedder.save(folder)}
