"""A detector as files: its bank, its scorer and its calibration."""

from __future__ import annotations

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from grod._util.array_files import read_arrays, under, within, write_arrays
from grod.detector.bank import Bank
from grod.detector.calibration import Calibration
from grod.detector.detector import Detector, Sample, Verdicts
from grod.detector.routing import ErrorBound, Traffic
from grod.detector.scorers import GraphScorer, HeadScorer, Scorer
from grod.detector.votes import VOTES, VoteScorer
from grod.embeddings import Embeddings

BANK_FILE, ORIGINS_FILE = "bank.safetensors", "examples.json"
SCORE_FILE = "score.safetensors"
CALIBRATION_FILE, SAMPLE_LABELS_FILE = "calibration.safetensors", "calibration.json"
BANK_ARRAYS = ("classes", "digests", "training_digests")


def write_detector(detector: Detector, folder: Path) -> dict[str, Any]:
    """Returns the manifest's entries."""
    bank, scorer, calibration = detector.bank, detector.scorer, detector.calibration
    arrays = {name: getattr(bank, name) for name in BANK_ARRAYS} | under("views", bank.embeddings)
    if bank.names:
        arrays |= {"named_classes": bank.named_classes} | under("names", bank.name_embeddings)
    if detector.left_out is not None:
        arrays |= under("left_out", vars(detector.left_out))
    write_arrays(folder / BANK_FILE, arrays)
    (folder / ORIGINS_FILE).write_text(json.dumps(bank.origins), encoding="utf-8")
    if scorer.tensors:
        write_arrays(folder / SCORE_FILE, scorer.tensors)
    arrays = {"scores": calibration.scores}
    if (sample := detector.sample) is not None:
        arrays |= {"digests": sample.digests} | under("views", sample.embeddings)
        (folder / SAMPLE_LABELS_FILE).write_text(json.dumps(sample.labels), encoding="utf-8")
    write_arrays(folder / CALIBRATION_FILE, arrays)
    return {
        "labels": bank.labels,
        "score": {"name": scorer.name, **scorer.settings},
        "reject_rate": calibration.reject_rate,
        "left_out": calibration.left_out,
        "bound": calibration.bound and asdict(calibration.bound),
        "traffic": calibration.traffic and asdict(calibration.traffic),
    }


def read_detector(folder: Path, manifest: dict[str, Any]) -> Detector:
    arrays = read_arrays(folder / BANK_FILE)
    bank = Bank(
        labels=manifest["labels"],
        embeddings=Embeddings(within("views", arrays)),
        origins=json.loads((folder / ORIGINS_FILE).read_bytes()),
        names=[manifest["labels"][k] for k in arrays.get("named_classes", ())],
        name_embeddings=Embeddings(within("names", arrays)),
        modality=manifest["modality"],
        **{name: arrays[name] for name in BANK_ARRAYS},
    )
    left_out = within("left_out", arrays)
    arrays, sample = read_arrays(folder / CALIBRATION_FILE), None
    if "digests" in arrays:
        labels = json.loads((folder / SAMPLE_LABELS_FILE).read_bytes())
        sample = Sample(arrays["digests"], labels, Embeddings(within("views", arrays)))
    calibration = Calibration(
        arrays["scores"],
        manifest["reject_rate"],
        manifest["left_out"],
        manifest["bound"] and ErrorBound(**manifest["bound"]),
        manifest["traffic"] and Traffic(**manifest["traffic"]),
    )
    verdicts = Verdicts(**left_out) if left_out else None
    return Detector(bank, read_scorer(folder, manifest), calibration, verdicts, sample)


def read_scorer(folder: Path, manifest: dict[str, Any]) -> Scorer:
    settings = dict(manifest["score"])
    name = settings.pop("name")
    if manifest["kind"] == "export":
        return GraphScorer(name)
    tensors: dict[str, Any] = read_arrays(folder / SCORE_FILE)
    if name == VOTES:
        return VoteScorer(tensors, **settings)

    from grod import scores

    strangeness = scores.restore(name, settings["options"], tensors)
    return HeadScorer(name, strangeness, len(manifest["labels"]), settings["temperature"])
