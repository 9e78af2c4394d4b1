"""Open or write a model or an export, whichever it is."""

from __future__ import annotations

import os
from dataclasses import asdict
from pathlib import Path

import numpy as np

from grod._util.disk.swap import recover
from grod._util.hub import hub_answers, is_hub_name
from grod.detector.detector import Detector
from grod.errors import InputError
from grod.model import Model, ModelInfo
from grod.model.onnx.embedder import OnnxEmbedder
from grod.options import Options
from grod.storage import detector_files, export_files, format_1
from grod.storage.card import model_card
from grod.storage.destination import claim
from grod.storage.manifest import MANIFEST, README, Kind, read_manifest, write_manifest


def open_model(
    source: str | os.PathLike[str],
    device: str | None = None,
    *,
    under_torchrun: bool = False,
    to_serve: bool = False,
) -> Model:
    """`under_torchrun` says that, if there are several processes, all will run the same inputs.

    A model opened `to_serve` holds only what deciding needs, so it must not be saved or changed.
    """
    folder = locate(source)
    manifest = read_manifest(folder)
    if manifest["format_version"] == 1:
        manifest, detector = format_1.migrate(folder, manifest)
    else:
        detector = detector_files.read_detector(folder, manifest)
    if to_serve:
        detector = Detector(detector.bank.take(np.arange(0)), detector.scorer, detector.calibration)
    info = ModelInfo(**{**manifest["info"], "options": Options(**manifest["info"]["options"])})
    if manifest["kind"] == "export":
        embedder = export_files.read_embedder(
            folder, manifest, detector.calibration, device, to_serve
        )
        return Model(embedder, detector, info)

    from grod.storage.encoder_files import read_embedder

    return Model(read_embedder(folder, manifest, detector, device, under_torchrun), detector, info)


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
    return "export" if isinstance(model.embedder, OnnxEmbedder) else "model"


def save_model(model: Model, path: str | os.PathLike[str], overwrite: bool = False) -> None:
    """Write the folder all at once or not at all."""
    with claim(path, overwrite=overwrite, kind=kind_of(model)) as to, to.staging() as folder:
        write_model(model, folder)


def write_model(model: Model, folder: Path) -> None:
    """Fill an empty folder. `claim` supplies one and moves it into place."""
    embedder, calibration = model.embedder, model.calibration
    if isinstance(embedder, OnnxEmbedder):
        runtime = export_files.write_embedder(embedder, calibration, folder)
    else:
        from grod.storage.encoder_files import write_embedder

        runtime = write_embedder(embedder, folder)
    (folder / README).write_text(model_card(model, kind_of(model)), encoding="utf-8")
    has_threshold = calibration.bound or calibration.promised_rate
    content = {
        "modality": model.modality,
        **detector_files.write_detector(model.detector, folder),
        # For readers of the file: loading derives both from the calibration.
        "promised_rate": calibration.promised_rate,
        "threshold": calibration.threshold if has_threshold else None,
        "info": asdict(model.info),
        "runtime": runtime,
    }
    write_manifest(folder, kind_of(model), content)
