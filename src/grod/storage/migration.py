"""Open folders of earlier formats."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np

from grod._util.array_files import read_arrays
from grod.data import match_labels
from grod.data.near_copies import unknown_fingerprints
from grod.detector.bank import Bank
from grod.detector.calibration import Calibration
from grod.detector.calibration_rows import CalibrationSet
from grod.detector.detector import Detector
from grod.embedders import Embedder
from grod.embeddings import Embeddings
from grod.storage.detector_files import read_scorer


def migrate_manifest(manifest: dict[str, Any]) -> dict[str, Any]:
    """With the entries of today's format. Its `format_version` stays that of the files."""
    version = manifest["format_version"]
    if version < 2:
        manifest = _to_format_2(manifest)
    return _to_format_3(manifest) if version < 3 else manifest


def _to_format_3(old: dict[str, Any]) -> dict[str, Any]:
    runtime, score = dict(old["runtime"]), old["score"]
    if old["kind"] == "export":  # Its graph gave one view.
        runtime |= {"kind": "exported", "view_weights": {"top": 1.0}}
    else:
        runtime["kind"] = "transformer"
        if head := runtime.pop("head"):
            score = score | {"head": head}
    return old | {"embedder": runtime, "score": score}


def _to_format_2(old: dict[str, Any]) -> dict[str, Any]:
    info, runtime, labels = old["info"], old["runtime"], old["labels"]
    data, score = info.get("data", {}), {"name": info["score"]}
    if old["kind"] == "model":
        score = {**runtime["score"], "temperature": runtime["temperature"]}
        views = {k: v for k, v in (runtime.get("views") or {}).items() if k != "width"}
        runtime = {**runtime, "views": views, "lexicon": False}
    location = {"path": data.get("path"), "column": data.get("calibration_column")}
    info = {
        **{
            k: info[k]
            for k in ("options", "grod_version", "validation_rows", "validation_accuracy")
        },
        "text_column": data.get("text_column"),
        "label_column": data.get("label_column"),
        "locations": [location] if location["path"] else [],
        "unknown_labels": list(filter(None, [info["options"]["unknown_label"]])),
        "label_values": dict(zip(labels, info.get("label_values") or [], strict=False)),
    }
    counts = {"class_counts": old["info"]["class_counts"]}
    return {**old, "info": info, "runtime": runtime, "score": score, **counts}


def read_format_1(folder: Path, manifest: dict[str, Any], embedder: Embedder) -> Detector:
    """It has a head and a named score, and no bank of its own."""
    labels = manifest["labels"]
    arrays = read_arrays(folder / "calibration.safetensors")
    previews = json.loads((folder / "examples.json").read_bytes())
    features = read_arrays(folder / "examples.safetensors")["features"].astype(np.float32)
    fitted, held = arrays["fitted_digests"], arrays["calibration_digests"]
    # The training rows' digests come first. Past 100,000 rows, an even sample of them was kept.
    rows = np.linspace(0, sum(manifest["class_counts"].values()) - 1, len(previews)).round()
    classes = np.array(match_labels([each.pop("label") for each in previews], labels))
    top, kept = Embeddings({"top": features}), fitted[rows.astype(int)]
    bank = Bank(
        labels,
        classes,
        top,
        kept,
        previews,
        fitted,
        embedder.view_weights,
        unknown_fingerprints(len(kept)),
    )
    calibration = Calibration(arrays["scores"], manifest["reject_rate"])
    given = CalibrationSet(held, [""] * len(held), Embeddings(), unknown_fingerprints(len(held)))
    return Detector(bank, read_scorer(folder, manifest, embedder), calibration, None, given)
