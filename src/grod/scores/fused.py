"""The fused score: several kinds of evidence, scaled and weighted for each model."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from grod._util.array_files import under, within
from grod._util.arrays import unit_length
from grod._util.checks import check_count
from grod.errors import InputError
from grod.scores.base import FitData, Score, as_double, in_chunks
from grod.scores.inputs import class_indices, require_finite
from grod.scores.kernel import fit_kernel, votes
from grod.scores.mahalanobis import UnitMahalanobis
from grod.scores.sampling import row_hashes, sample_rows
from grod.scores.weighing import (
    EVIDENCE,
    EXCESS_FROM,
    class_detectability,
    prior_weights,
    weights_for_unknowns,
)

log = logging.getLogger(__name__)

# With fewer validation rows, a fifth of the training rows stands in for them.
FEWEST_HELD_ROWS, MOST_HELD_ROWS = 20, 2000
# With too few rows even for that.
ASSUMED_DETECTABILITY = 0.8
SMALLEST_SPREAD = 1e-6
VIEWS = ("tuned", "pretrained", "lower")
FROM_LOGITS = ("logit", "unknown output")
KERNEL_TENSORS = ("axes", "centres", "offsets", "coefficients")


@dataclass(frozen=True)
class ViewRows:
    """Rows' views, with their classes and logits."""

    views: np.ndarray  # (N, w): tuned features, then any pretrained ones, then any lower ones
    classes: np.ndarray  # (N,)
    logits: np.ndarray | None = None  # the head's full output

    def __getitem__(self, rows: np.ndarray) -> ViewRows:
        logits = None if self.logits is None else self.logits[rows]
        return ViewRows(self.views[rows], self.classes[rows], logits)


class Fused(Score):
    """A weighted sum of the `EVIDENCE`, each kind in standard deviations of held-out known rows.

    `fit` has only the given features to go on. `fit_views` also takes those of the pretrained
    encoder and of a lower layer, validation rows with their logits, and real unknowns.
    """

    needs = "logits"
    reads_every_view = True
    fitted = (*KERNEL_TENSORS, "tuned_width", "top_width", "centre", "spread", "weights")
    tuned_width: int
    top_width: int  # of the tuned and the pretrained features together
    centre: Tensor  # (E,), like `spread` and `weights`
    spread: Tensor
    weights: Tensor

    def __init__(self, max_rows: int = 16_000) -> None:
        super().__init__()
        self.max_rows = check_count("max_rows", max_rows)
        self.distances = nn.ModuleDict()

    def fit_views(
        self,
        train: ViewRows,
        validation: ViewRows,
        unknown: ViewRows,
        tuned_width: int,
        has_pretrained: bool,
        unknown_output: bool,
    ) -> Self:
        for rows in (train, validation, unknown):
            require_finite(rows.views, "features")
        layout = {
            "width": train.views.shape[1],
            "unknown_output": unknown_output,
            "tuned_width": tuned_width,
            "top_width": tuned_width * (1 + has_pretrained),
        }
        self._keep(self._learn(layout, train, validation, unknown))
        return self

    def evidence(self, features: Tensor, logits: Tensor | None) -> Tensor:
        """(N, E) in the order of `EVIDENCE`, from float64 views. Unknown inputs have more."""
        scaled = (self._raw_evidence(features, logits) - self.centre) / self.spread
        excess = (scaled[:, 3:4] - EXCESS_FROM).clamp_min(0)
        return torch.cat([scaled[:, :4], excess, scaled[:, 5:]], dim=1)

    def tensors(self) -> dict[str, Tensor]:
        tensors = super().tensors()
        for view, distance in self.distances.items():
            assert isinstance(distance, Score)
            tensors |= under(view, distance.tensors())
        return tensors

    def load_tensors(self, tensors: Mapping[str, Tensor]) -> Self:
        self.distances.clear()
        for view in VIEWS:
            if (own := within(view, tensors)) or view == "tuned":
                self.distances[view] = UnitMahalanobis().load_tensors(own)
        return super().load_tensors(tensors)

    def _fit(self, known: FitData) -> dict[str, Any]:
        if known.classes is None:
            raise InputError("The score 'fused' needs the rows' classes: pass `labels` to fit().")
        # An order of their own, so that the caller's does not decide which rows are held out.
        order, width = row_hashes(known.features).argsort(), known.features.shape[1]
        train = ViewRows(known.features[order], class_indices(known.classes[order], len(order)))
        layout = {"width": width, "unknown_output": False, "tuned_width": width, "top_width": width}
        nothing = train[np.arange(0)]
        state = self._learn(layout, train, nothing, nothing)
        return {name: state[name] for name in self.fitted}

    def _learn(
        self, layout: dict[str, Any], train: ViewRows, held: ViewRows, unknown: ViewRows
    ) -> dict[str, Any]:
        rest = train
        if len(held.views) < FEWEST_HELD_ROWS:
            # Training rows' logits are overconfident, so they set no scale and get no weight.
            rest, held = _hold_out(ViewRows(train.views, train.classes))
        elif len(held.views) > MOST_HELD_ROWS:
            held = held[sample_rows(held.views, held.classes, MOST_HELD_ROWS)]
        parts = self._fit_parts(layout, rest)
        scales = {"centre": np.zeros(len(EVIDENCE)), "spread": np.ones(len(EVIDENCE))}
        detectability = ASSUMED_DETECTABILITY
        if len(held.views) > 1:
            raw = in_chunks(self._raw_evidence, held.views, held.logits)
            scales = {"centre": raw.mean(axis=0), "spread": raw.std(axis=0).clip(SMALLEST_SPREAD)}
            detectability = self._detectability(rest, held)
        self._keep(parts | scales)

        weights = prior_weights(detectability, self._columns())
        if held.logits is None:
            weights[EVIDENCE.index("logit")] = 0
        elif len(unknown.views):
            found = (in_chunks(self.evidence, rows.views, rows.logits) for rows in (held, unknown))
            weights = weights_for_unknowns(weights, *found)
        if rest is not train and len(held.views):
            parts = self._fit_parts(layout, train)
        return parts | scales | {"weights": weights}

    def _fit_parts(self, layout: dict[str, Any], rows: ViewRows) -> dict[str, Any]:
        self._keep(layout)
        self.distances.clear()
        for view, columns in self._columns().items():
            self.distances[view] = UnitMahalanobis().fit(rows.views[:, columns], rows.classes)
        if len(rows.views) > self.max_rows:
            log.info(f"The score 'fused' stores {self.max_rows} of the {len(rows.views)} rows.")
        stored = self._stored(rows)
        parts = layout | fit_kernel(self._top(as_double(stored.views)).numpy(), stored.classes)
        self._keep(parts)
        return parts

    def _stored(self, rows: ViewRows) -> ViewRows:
        if len(rows.views) <= self.max_rows:
            return rows
        return rows[sample_rows(rows.views, rows.classes, self.max_rows)]

    def _detectability(self, rest: ViewRows, held: ViewRows) -> float:
        """On the pretrained features where there are any: tuning pulls any classes apart."""
        columns, stored = (
            self._columns().get("pretrained", slice(self.tuned_width)),
            self._stored(rest),
        )
        first, second = (
            unit_length(as_double(s.views[:, columns])).numpy() for s in (stored, held)
        )
        return class_detectability(first, stored.classes, second, held.classes)

    def _columns(self) -> dict[str, slice]:
        """Of each view that there is."""
        edges = pairwise((0, self.tuned_width, self.top_width, self.width))
        return {view: slice(a, b) for view, (a, b) in zip(VIEWS, edges, strict=True) if a < b}

    def _top(self, features: Tensor) -> Tensor:
        """The tuned and the pretrained features at equal length, as one unit vector."""
        starts = range(0, self.top_width, self.tuned_width)
        parts = [unit_length(features[:, i : i + self.tuned_width]) for i in starts]
        return torch.cat(parts, dim=1) / len(parts) ** 0.5

    def _raw_evidence(self, features: Tensor, logits: Tensor | None) -> Tensor:
        kernel = (getattr(self, name) for name in KERNEL_TENSORS)
        found = {"kernel": -votes(self._top(features), *kernel).amax(dim=1)}
        for view, columns in self._columns().items():
            squared = self.distances[view](features[:, columns])
            found[f"{view} distance"] = squared.clamp_min(0).sqrt()
        if logits is not None:
            found["logit"] = -self._known(logits).amax(dim=1)
            if self.unknown_output:
                found["unknown output"] = logits[:, -1] + found["logit"]
        absent = torch.zeros_like(found["kernel"])
        return torch.stack([found.get(name, absent) for name in EVIDENCE], dim=1)

    def _head(self, features: Tensor) -> Tensor:
        if self._has_head or any(self.weights[EVIDENCE.index(name)] for name in FROM_LOGITS):
            return super()._head(features)
        return features.new_zeros(len(features), 2)  # They have no weight, so any will do.

    def _ood_scores(self, features: Tensor, logits: Tensor) -> Tensor:
        return (self.evidence(features, logits) * self.weights).sum(dim=1)


def _hold_out(rows: ViewRows) -> tuple[ViewRows, ViewRows]:
    """The rest, and up to a fifth of the rows, taken from classes that can spare them."""
    spare = np.flatnonzero(np.bincount(rows.classes)[rows.classes] > 2)
    by_class = spare[rows.classes[spare].argsort(kind="stable")]
    step = max(5, len(spare) // MOST_HELD_ROWS)
    held = np.isin(np.arange(len(rows.classes)), by_class[step - 1 :: step])
    return rows[np.flatnonzero(~held)], rows[np.flatnonzero(held)]
