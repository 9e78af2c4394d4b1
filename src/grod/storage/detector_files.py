"""A detector as files: its bank, its scorer and its calibration."""

from __future__ import annotations

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from grod._util.array_files import read_arrays, under, within
from grod.data.near_copies import unknown_fingerprints
from grod.detector.bank import Bank, no_digests
from grod.detector.calibration import Calibration
from grod.detector.calibration_rows import CalibrationSet
from grod.detector.decisions import Decisions, Scorer
from grod.detector.detector import Detector
from grod.detector.routing import ClassBound, ErrorBound, Traffic
from grod.detector.votes import VOTES, VoteScorer
from grod.embedders import Embedder
from grod.embeddings import Embeddings
from grod.storage.reuse import FolderWriter

BANK_FILE, PREVIEWS_FILE = "bank.safetensors", "examples.json"
SCORE_FILE, HEAD_FILE = "score.safetensors", "head.safetensors"
CALIBRATION_FILE, CALIBRATION_LABELS_FILE = "calibration.safetensors", "calibration.json"
CALIBRATION_TEXTS_FILE = "calibration_examples.json"
VIEWS_FOLDER = "views"
FILES = (
    *(BANK_FILE, PREVIEWS_FILE, SCORE_FILE, HEAD_FILE, VIEWS_FOLDER),
    *(CALIBRATION_FILE, CALIBRATION_LABELS_FILE, CALIBRATION_TEXTS_FILE),
)
LARGEST_PART, SMALLEST_PART = 2**14, 2**6  # in rows
BANK_ARRAYS = ("classes", "digests", "training_digests")


def write_detector(detector: Detector, out: FolderWriter) -> dict[str, Any]:
    """Returns the manifest's entries."""
    bank, scorer, calibration = detector.bank, detector.scorer, detector.calibration
    arrays = {name: getattr(bank, name) for name in BANK_ARRAYS}
    parts = {"bank": _write_views(bank.embeddings, "bank", out)}
    arrays |= {"fingerprints": bank.fingerprints, "unreadable": bank.unreadable}
    if bank.marks is not None:
        arrays["marks"] = bank.marks
    if bank.names:
        arrays |= {"named_classes": bank.named_classes} | under("names", bank.name_embeddings)
    if bank.guessed:
        arrays |= {"guessed_classes": np.array([*map(bank.labels.index, bank.guessed)])}
        arrays |= under("guesses", bank.guesses)
    arrays |= under("unrelated", bank.unrelated)
    if detector.left_out is not None:
        arrays |= under("left_out", _best(detector.left_out))
    out.write_arrays(BANK_FILE, arrays)
    out.write(PREVIEWS_FILE, json.dumps(bank.previews).encode())
    tensors = scorer.tensors
    if head := within("head", tensors):
        out.write_arrays(HEAD_FILE, head)
    if tensors:
        out.write_arrays(SCORE_FILE, {k: v for k, v in tensors.items() if k[:5] != "head/"})
    arrays = {"scores": calibration.scores}
    if calibration.cuts is not None:
        arrays["cuts"] = calibration.cuts
    if (given := detector.calibration_set) is not None:
        arrays |= {"digests": given.digests, "fingerprints": given.fingerprints}
        arrays["unreadable"] = given.unreadable
        parts["calibration"] = _write_views(given.embeddings, "calibration", out)
        arrays |= under("decisions", _best(given.decisions) if given.decisions else {})
        out.write(CALIBRATION_LABELS_FILE, json.dumps(given.labels).encode())
        if given.texts:
            out.write(CALIBRATION_TEXTS_FILE, json.dumps(given.texts).encode())
    out.write_arrays(CALIBRATION_FILE, arrays)
    return {
        "labels": bank.labels,
        "views": parts,
        "score": {"name": scorer.name, **scorer.settings},
        "reject_rate": calibration.reject_rate,
        "left_out": calibration.left_out,
        "bound": calibration.bound and asdict(calibration.bound),
        "calibrated_by_teacher": given is not None and given.by_teacher,
        "newer_classes": calibration.newer_classes,
        "provisional": calibration.provisional,
        "traffic": calibration.traffic and asdict(calibration.traffic),
    }


def _write_views(views: Embeddings, title: str, out: FolderWriter) -> list[str]:
    """In parts whose sizes are powers of two, so that added rows seldom change the large ones."""
    rows, start = len(views["top"]) if views else 0, 0
    names: list[str] = []
    while start < rows or (views and not names):
        size = min(max(2 ** ((rows - start).bit_length() - 1), SMALLEST_PART), LARGEST_PART)
        names.append(f"{VIEWS_FOLDER}/{title}-{start}.safetensors")
        out.write_arrays(names[-1], views.take(slice(start, start + size)))
        start += size
    return names


def read_detector(folder: Path, manifest: dict[str, Any], embedder: Embedder) -> Detector:
    def views_of(title: str, arrays: dict[str, np.ndarray]) -> Embeddings:
        """Format 2 kept them among the other arrays."""
        parts = (read_arrays(folder / name) for name in manifest.get("views", {}).get(title, ()))
        return Embeddings.join([Embeddings(each) for each in (within("views", arrays), *parts)])

    arrays = read_arrays(folder / BANK_FILE)
    bank = Bank(
        labels=manifest["labels"],
        embeddings=views_of("bank", arrays),
        previews=json.loads((folder / PREVIEWS_FILE).read_bytes()),
        names=[manifest["labels"][k] for k in arrays.get("named_classes", ())],
        name_embeddings=Embeddings(within("names", arrays)),
        guessed=[manifest["labels"][k] for k in arrays.get("guessed_classes", ())],
        guesses=Embeddings(within("guesses", arrays)),
        unrelated=Embeddings(within("unrelated", arrays)),
        view_weights=embedder.view_weights,
        fingerprints=_fingerprints(arrays),
        unreadable=arrays.get("unreadable", no_digests()),
        marks=arrays.get("marks"),
        of_images=embedder.modality == "image",
        **{name: arrays[name] for name in BANK_ARRAYS},
    )
    left_out = _decisions(within("left_out", arrays))
    arrays, given = read_arrays(folder / CALIBRATION_FILE), None
    if "digests" in arrays:
        labels = json.loads((folder / CALIBRATION_LABELS_FILE).read_bytes())
        views, decisions = views_of("calibration", arrays), _decisions(within("decisions", arrays))
        if "ood_score" in views:  # An export of format 2 kept its answers in place of the views.
            answers = Decisions.of(views["probabilities"], views["ood_score"])
            views, decisions = Embeddings(), answers.best_only()
        given = CalibrationSet(arrays["digests"], labels, views, _fingerprints(arrays), decisions)
        given = replace(given, unreadable=arrays.get("unreadable", no_digests()))
        given = replace(given, by_teacher=manifest.get("calibrated_by_teacher", False))
        if (texts := folder / CALIBRATION_TEXTS_FILE).is_file():
            given = replace(given, texts=json.loads(texts.read_bytes()))
    calibration = Calibration(
        arrays["scores"],
        manifest["reject_rate"],
        manifest["left_out"],
        manifest["bound"] and _bound(manifest["bound"]),
        manifest["traffic"] and Traffic(**manifest["traffic"]),
        tuple(manifest.get("newer_classes", ())),
        manifest.get("provisional"),
        arrays.get("cuts"),
    )
    return Detector(bank, read_scorer(folder, manifest, embedder), calibration, left_out, given)


def read_scorer(folder: Path, manifest: dict[str, Any], embedder: Embedder) -> Scorer:
    settings = dict(manifest["score"])
    name = settings.pop("name")
    if (own := embedder.own_scorer(name, settings)) is not None:
        return own
    tensors: dict[str, Any] = read_arrays(folder / SCORE_FILE)
    if name == VOTES:
        return VoteScorer(tensors, **settings)

    from grod.methods.head_scorer import HeadScorer

    tensors |= under("head", read_arrays(folder / HEAD_FILE))
    return HeadScorer.restore(name, settings, tensors, len(manifest["labels"]))


def _bound(stored: dict[str, Any]) -> ErrorBound:
    classes = {name: ClassBound(**each) for name, each in stored.get("classes", {}).items()}
    return replace(ErrorBound(**stored), classes=classes)


def _fingerprints(arrays: dict[str, np.ndarray]) -> np.ndarray:
    """Format 2 kept none."""
    return arrays.get("fingerprints", unknown_fingerprints(len(arrays["digests"])))


def _best(decisions: Decisions) -> dict[str, np.ndarray]:
    kept = ("probabilities",) if decisions.multi_label else ("guesses", "confidences")
    return {name: getattr(decisions, name) for name in (*kept, "ood_scores")}


def _decisions(arrays: dict[str, np.ndarray]) -> Decisions | None:
    if "probabilities" in arrays:
        return Decisions.of(arrays["probabilities"], arrays["ood_scores"], multi_label=True)
    return Decisions.from_best(**arrays) if arrays else None
