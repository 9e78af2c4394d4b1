"""Find what is wrong with labelled rows, from the votes that each gets when it is left out."""

from __future__ import annotations

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from grod._util.arrays import chunks, unit_length
from grod._util.progress import progress
from grod.data.joining import UNKNOWN_LABEL
from grod.detector.bank import UNASKED, UNKNOWN, Bank
from grod.detector.calibration import Calibration
from grod.detector.detector import Detector
from grod.detector.fitting import fit_votes
from grod.detector.votes import MOST_EXACT_ROWS
from grod.embeddings import Embeddings
from grod.errors import InputError
from grod.model import Model
from grod.model.bank_rows import label_of
from grod.traffic import set_audit

log = logging.getLogger(__name__)

# A row's score is how far another label leads its own, in votes and in cosines with the classes'
# centres. A plain lead in votes would rank a close call between siblings above a gross error.
RIVAL_VOTE_WEIGHT, CENTRES_WEIGHT, SUSPECT_FROM = 1 / 3, 2 / 3, 0.1
# Two classes overlap when this many rows, and this share of the smaller one, cross between them.
FEWEST_CONFUSED, CONFUSED_SHARE = 2, 0.05
# A class needs more examples with fewer distinct rows, a lower recall or more rejected than these.
FEWEST_ROWS, LOWEST_RECALL, MOST_REJECTED = 5, 0.7, 0.25
USUAL_REJECT_RATE = 0.05


def audit_model(model: Model) -> dict[str, Any]:
    """`audit` of a model's own examples, or a refusal if they cannot be judged fairly."""
    bank, options = model.detector.bank, model.info.options
    if not (len(bank) or bank.names):
        raise InputError("This export has no examples. Audit its model or its data instead.")
    tuned = options.keep_head or (options.train_layers != 0 and bank.trained.any())
    if tuned and not bank.embeddings.only("pretrained", "lower"):
        raise InputError(
            "This model keeps only embeddings that were fine-tuned on its labels, and those agree "
            "even with the wrong ones. Audit the data that it was trained on instead."
        )
    if tuned and "pretrained" not in bank.embeddings:
        log.warning(
            "Fine-tuning changed most of this encoder, so only a lower layer is audited. Auditing "
            "the data that it was trained on can find more."
        )
    return audit(bank, model.detector)


def audit(bank: Bank, detector: Detector | None = None) -> dict[str, Any]:
    """What `grod audit --json` prints. A `detector` of this bank says which rows are rejected.

    A suspect's `index`, and a conflict's `indices`, are positions in the bank, from 0.
    """
    if bank.class_sizes.max(initial=0) < 2:
        raise InputError("There are too few rows to audit: no class has more than one.")
    settings, bank = detector.scorer.settings if detector else {}, _before_fine_tuning(bank)
    with progress("Auditing", 1) as advance:
        scorer, votes, scores = fit_votes(bank, settings.get("max_rows", MOST_EXACT_ROWS))
        advance(1)
    group = bank.groups[1]
    rejected, distinct = _rejected(bank, scores, detector), _distinct(bank)
    distinct = distinct[bank.classes[distinct] != UNKNOWN]
    torn = np.isin(bank.families, bank.families[bank.classes != bank.classes[bank.families]])
    if bank.marks is None:
        guesses = votes[:, :UNKNOWN].argmax(axis=1)[group]
        right = bank.sizes_among(distinct[guesses[distinct] == bank.classes[distinct]])
        crossing = np.stack([bank.classes, guesses], axis=1)[distinct]
        # A boost decides close calls for a rare class, and is no evidence against a label.
        votes /= scorer.tensors.get("boosts", 1)
        doubted = _doubted_labels(bank, votes, rejected)
    else:
        has, given = bank.marks == 1, set_audit.left_out_labels(bank, scorer, votes)
        right = (has & given)[distinct].sum(axis=0)
        asked = (given & (bank.marks != UNASKED))[distinct]
        crossing = set_audit.swapped_labels(has[distinct], asked)
        torn |= set_audit.torn_families(bank, given)
        doubted = set_audit.doubted_sets(bank, votes[group], given, rejected, distinct)
    sizes, refused = bank.sizes_among(distinct), bank.sizes_among(distinct[rejected[distinct]])
    figures = zip(
        bank.class_sizes, right / sizes.clip(min=1), refused / sizes.clip(min=1), strict=True
    )
    classes = {
        name: {"rows": int(rows), "recall": float(recall), "rejected": float(lost)}
        for name, (rows, recall, lost) in zip(bank.labels, figures, strict=True)
    }
    needy = [
        name
        for (name, each), size in zip(classes.items(), sizes, strict=True)
        if size < FEWEST_ROWS or each["recall"] < LOWEST_RECALL or each["rejected"] > MOST_REJECTED
    ]
    return {
        "rows": len(bank),
        "suspects": [_suspect(bank, i, found) for i, found in doubted],
        "confused": _confused(bank.labels, sizes, crossing),
        "conflicts": _conflicts(bank, torn),
        "needs_examples": sorted(needy, key=lambda name: classes[name]["recall"]),
        "classes": classes,
    }


def _before_fine_tuning(bank: Bank) -> Bank:
    """An encoder that has learnt a wrong label agrees with it."""
    views = dict(bank.embeddings)
    if "pretrained" in views:
        views["top"] = views.pop("pretrained")
    elif "lower" in views and bank.trained.any():
        lower = unit_length(views.pop("lower"))
        views["top"] = lower - lower.mean(axis=0)
    weights = {name: weight for name, weight in bank.view_weights.items() if name in views}
    weights["top"] += bank.view_weights.get("pretrained", 0)
    return replace(bank, embeddings=Embeddings(views), view_weights=weights)


def _rejected(bank: Bank, scores: np.ndarray, detector: Detector | None) -> np.ndarray:
    """(N,), from each group's left-out score, unless the detector's own decisions are fair."""
    if detector and detector.left_out and not bank.trained.any():
        return detector.calibration.decide(detector.left_out).rejected
    group = bank.groups[1]
    rate = detector.calibration.reject_rate if detector else USUAL_REJECT_RATE
    once = _distinct(bank)
    return (
        scores[group]
        > Calibration(scores[group[once[bank.classes[once] != UNKNOWN]]], rate).threshold
    )


def _suspect(bank: Bank, index: int, found: dict[str, Any]) -> dict[str, Any]:
    return {
        "row": bank.previews[index]["row"],
        "label": label_of(bank, index),
        **found,
        "index": index,
        **_described(bank, index, "source", "text", "path", "origin"),
    }


def _doubted_labels(
    bank: Bank, votes: np.ndarray, rejected: np.ndarray
) -> Iterator[tuple[int, dict[str, Any]]]:
    group, names = bank.groups[1], [*bank.labels, UNKNOWN_LABEL]
    best = votes.argmax(axis=1)[group]
    leads = RIVAL_VOTE_WEIGHT * votes[group, best] - votes[group, bank.classes]
    leads += CENTRES_WEIGHT * _lead_of_other_centres(bank)
    leads[best == bank.classes % len(names)] = 0
    # Unknowns need not resemble each other, so one is suspect only if it would be given a label.
    leads[(bank.classes == UNKNOWN) & rejected] = 0
    for i in np.argsort(-leads, kind="stable")[: (leads >= SUSPECT_FROM).sum()].tolist():
        yield i, {"suggested": names[best[i]], "score": min(float(leads[i]), 1.0)}


def _lead_of_other_centres(bank: Bank) -> np.ndarray:
    """(N,): a row's best cosine with another class's centre, less that with the rest of its own."""
    from scipy.sparse import csr_array

    points = unit_length(bank.embeddings["top"])
    points = unit_length(points - points.mean(axis=0))
    columns, distinct = len(bank.labels) + 1, _distinct(bank)
    own, ones = bank.classes % columns, np.ones(len(distinct), np.float32)
    sums = csr_array((ones, (own[distinct], distinct)), (columns, len(bank))) @ points
    centres, leads = unit_length(sums), np.empty(len(bank), np.float32)
    for rows in chunks(len(bank)):
        cosines = points[rows] @ centres.T
        np.put_along_axis(cosines, own[rows, None], -1, axis=1)
        rest = unit_length(sums[own[rows]] - points[rows], shortest=1e-3)
        leads[rows] = cosines[:, :UNKNOWN].max(axis=1) - np.vecdot(points[rows], rest)
    return leads


def _distinct(bank: Bank) -> np.ndarray:
    """The rows that are left when near-copies under one label count once."""
    sets = () if bank.marks is None else np.packbits(bank.marks == 1, axis=1).T
    return np.unique(np.stack([bank.families, bank.classes, *sets]), axis=1, return_index=True)[1]


def _confused(labels: list[str], sizes: np.ndarray, pairs: np.ndarray) -> list[dict[str, Any]]:
    """Each of the `pairs` (P, 2) is a row's class and what it was taken for."""
    crossing = np.sort(pairs[pairs[:, 0] != pairs[:, 1]])
    return [
        {"classes": [labels[a], labels[b]], "rows": rows}
        for (a, b), rows in Counter(map(tuple, crossing.tolist())).most_common()
        if rows >= max(FEWEST_CONFUSED, CONFUSED_SHARE * min(sizes[a], sizes[b]))
    ]


def _conflicts(bank: Bank, torn: np.ndarray) -> list[dict[str, Any]]:
    group, members = bank.families, defaultdict(list)
    for i in np.flatnonzero(torn).tolist():
        members[group[i]].append(i)
    conflicts = []
    for rows in members.values():
        sources = [bank.previews[i].get("source") for i in rows]
        conflicts.append(
            {
                "rows": [bank.previews[i]["row"] for i in rows],
                "labels": [label_of(bank, i) for i in rows],
                "indices": rows,
                **({"sources": sources} if any(sources) else {}),
                **_described(bank, rows[0], "text", "path"),
            }
        )
    return conflicts


def _described(bank: Bank, index: int, *keys: str) -> dict[str, Any]:
    return {key: bank.previews[index][key] for key in keys if key in bank.previews[index]}
