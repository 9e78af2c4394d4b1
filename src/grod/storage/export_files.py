"""An export's graph, with its tokenizer or image settings, as files."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from grod.detector.calibration import Calibration
from grod.errors import InputError, option, require_extra
from grod.model.onnx.embedder import OnnxEmbedder
from grod.model.onnx.engine import Engine
from grod.model.onnx.feeds import FEEDERS
from grod.storage.deployment import write_deployment

GRAPH_FILE = "model.onnx"


def write_embedder(
    embedder: OnnxEmbedder, calibration: Calibration, folder: Path
) -> dict[str, Any]:
    """Returns the manifest's `runtime`."""
    graph = embedder.engine.graph
    if calibration is not embedder.graph_calibration:
        require_extra("export", "Saving a recalibrated export", "onnx")
        from grod.model.onnx.decision import with_decision

        graph = with_decision(graph, calibration)
    (folder / GRAPH_FILE).write_bytes(graph)
    embedder.feeder.save(folder)
    write_deployment(folder, embedder.feeder.packages)
    return {"int8": embedder.int8}


def read_embedder(
    folder: Path,
    manifest: dict[str, Any],
    calibration: Calibration,
    device: str | None,
    to_serve: bool,
) -> OnnxEmbedder:
    require_extra("export", "Running an export", "onnxruntime")
    if device not in (None, "auto", "cpu"):
        raise InputError(
            f"An export runs on the CPU. For {option('device', device)}, use the model itself."
        )
    graph = folder / GRAPH_FILE
    modality, engine = manifest["modality"], Engine(graph if to_serve else graph.read_bytes())
    feeder = FEEDERS[modality].load(folder)
    return OnnxEmbedder(modality, engine, feeder, manifest["runtime"]["int8"], calibration)
