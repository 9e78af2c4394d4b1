"""Open a folder of format 1, which has a head and a named score, and no bank of its own."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np

from grod._util.array_files import read_arrays
from grod.data import match_labels
from grod.detector.bank import Bank
from grod.detector.calibration import Calibration
from grod.detector.detector import Detector, Sample
from grod.embeddings import Embeddings
from grod.storage.detector_files import read_scorer


def migrate(folder: Path, old: dict[str, Any]) -> tuple[dict[str, Any], Detector]:
    """The manifest as format 2 has it, and the detector."""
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
    manifest = {**old, "info": info, "runtime": runtime, "score": score}

    arrays = read_arrays(folder / "calibration.safetensors")
    origins = json.loads((folder / "examples.json").read_bytes())
    features = read_arrays(folder / "examples.safetensors")["features"].astype(np.float32)
    fitted, held = arrays["fitted_digests"], arrays["calibration_digests"]
    # The training rows' digests come first. Past 100,000 rows, an even sample of them was kept.
    rows = np.linspace(0, sum(old["info"]["class_counts"].values()) - 1, len(origins)).round()
    classes = np.array(match_labels([origin.pop("label") for origin in origins], labels))
    top, kept = Embeddings({"top": features}), fitted[rows.astype(int)]
    bank = Bank(labels, classes, top, kept, origins, fitted, modality=old["modality"])
    calibration = Calibration(arrays["scores"], old["reject_rate"])
    sample = Sample(held, [""] * len(held), Embeddings())
    return manifest, Detector(bank, read_scorer(folder, manifest), calibration, None, sample)
