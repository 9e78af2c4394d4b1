"""The model that a lesson gives, and the targets for wrong routings that it can reach."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from grod.data import Examples
from grod.data.cells import counted, listing, quoted
from grod.data.joining import UNKNOWN_LABEL
from grod.detector.detector import Detector
from grod.detector.routing import OutOfReach
from grod.errors import InputError
from grod.model import Model
from grod.model.calibrating import recalibrate, scored_calibration_set, usable_rows
from grod.model.updating import update_model
from grod.review.founding import Founding
from grod.review.lesson import Lesson

MAX_ERRORS = (0.02, 0.05, 0.1, 0.2)
NO_TARGET = 0.0


@dataclass(eq=False)
class Teaching:
    """With a `founding`, the model is made afresh from the lesson and the `unlabelled` traffic."""

    old: Model | None
    lesson: Lesson
    founding: Founding | None = None
    unlabelled: Examples | None = None

    def model(self, max_error: float | None) -> Model:
        """None keeps the present target, which is set again unless it rests on more rows."""
        bound, plan = self.old and self.old.calibration.bound, self.lesson.plan
        if max_error is None and bound:
            if self.keeps_own_rows:
                return self._on_own_rows()
            max_error = bound.max_error if self.lesson.sample else NO_TARGET
        if not max_error:
            return self._unbounded
        if not self.lesson.sample:
            raise InputError("A target for wrong routings needs a labelled random sample.")
        model, sample = self._unbounded, self.lesson.examples(self.lesson.sample)
        target: dict[str, Any] = {"max_error": max_error, "confidence": bound and bound.confidence}
        bounds = {name: share for name, share in plan.bounds.items() if name in model.labels}
        try:
            return self._located(recalibrate(model, sample, class_max_error=bounds, **target))
        except OutOfReach:
            is_overall = self._routed_at(max_error) is None
            own = f"The target for {listing(map(quoted, bounds))}"
            raise OutOfReach(
                f"{f'A target of {100 * max_error:g}% wrong' if is_overall else own} cannot be "
                f"reached with the {counted(len(sample), 'row')} of your random sample. Label more "
                f"of it, or {'choose another' if is_overall else 'change that under Classes'}."
            ) from None

    @property
    def keeps_own_rows(self) -> bool:
        traffic = self.old and self.old.calibration.bound and self.old.calibration.traffic
        is_larger = traffic and len(self.lesson.sample) < traffic.rows
        return bool(is_larger and not (self.lesson.set_is_ours or self.founding))

    @cached_property
    def targets(self) -> list[dict[str, float]]:
        """Those within reach, each with the share of the sample that it would route."""
        routed = {most: self._routed_at(most) for most in MAX_ERRORS}
        return [{"max_error": k, "routed": share} for k, share in routed.items() if share]

    @cached_property
    def untargeted(self) -> float | None:
        """The share of the sample that is routed with no target."""
        calibration = self._unbounded.calibration
        traffic = self._sampled and self._sampled.calibration_rows().traffic(calibration)
        return traffic.routed / traffic.rows if traffic else None

    def _routed_at(self, max_error: float) -> float | None:
        bound = self.old.calibration.bound if self.old else None
        confidence = bound.confidence if bound else None
        with suppress(OutOfReach):
            if self._sampled is not None:
                traffic = self._sampled.with_max_error(max_error, confidence).calibration.traffic
                return traffic.routed / traffic.rows if traffic else None
        return None

    @cached_property
    def _sampled(self) -> Detector | None:
        """The detector with the sample as its calibration set, which may take a fit."""
        if not self.lesson.sample:
            return None
        model, sample = self._unbounded, self.lesson.examples(self.lesson.sample)
        try:
            usable = usable_rows(model, sample, as_traffic=True)
        except InputError:  # None is of a known class, or the encoder trained on them all.
            return None
        rows = scored_calibration_set(model, usable)
        return model.detector.with_reject_rate(
            model.calibration.reject_rate, rows, model.embedder.compiled
        )

    @cached_property
    def _unbounded(self) -> Model:
        """The old target may be out of reach by now, so the rows are learnt without it."""
        lesson, old = self.lesson, self.old
        if self.founding:
            rows = lesson.examples(lesson.rows)
            return self._located(self.founding.fit(rows, lesson.plan.descriptions, self.unlabelled))
        assert old is not None
        if old.calibration.bound:
            rows_kept = None if lesson.set_is_ours else old.detector.calibration_set
            target = replace(old.calibration, bound=None, traffic=None)
            detector = replace(old.detector, calibration=target, calibration_set=rows_kept)
            old = replace(old, detector=detector)
        return self._updated(old)

    def _on_own_rows(self) -> Model:
        assert self.old is not None
        try:
            model = self._updated(self.old)
            bound, wanted = model.calibration.bound, self.lesson.plan.bounds
            had = {k: each.max_error for k, each in bound.classes.items()} if bound else wanted
            if had == wanted:
                return model
            return recalibrate(model, class_max_error=dict.fromkeys(had, 1) | wanted)
        except InputError as error:
            if not isinstance(error.__context__ or error, OutOfReach):
                raise
            raise OutOfReach(
                "With these changes, the model's present target cannot be reached. Choose another "
                "target, or none."
            ) from None

    def _updated(self, model: Model) -> Model:
        lesson, plan, bank = self.lesson, self.lesson.plan, model.detector.bank
        if lesson.dropped:
            bank = bank.take(np.flatnonzero(~np.isin(bank.digests, lesson.dropped)))
        detector = replace(model.detector, bank=bank)
        removed = [name for name, fate in plan.fate.items() if fate is None]
        renamed = {name: fate for name, fate in plan.fate.items() if fate and fate != name}
        info = replace(model.info, descriptions=self._descriptions(bank.class_sizes.tolist()))
        model = replace(model, detector=detector, info=info)
        examples = lesson.examples(lesson.rows)
        return self._located(update_model(model, examples, remove=removed, rename=renamed)[0])

    def _descriptions(self, sizes: list[int]) -> dict[str, str]:
        """By the classes' old names. A described class stays without rows, which only text can."""
        assert self.old is not None
        plan = self.lesson.plan
        filled = {name for row in self.lesson.rows for name in plan.split(row.label)}
        filled |= {fate or "" for fate, size in zip(plan.fate.values(), sizes, strict=True) if size}
        kept = set(plan.classes) if self.old.embedder.reads_any_text else filled
        old_names = {fate: name for name, fate in plan.fate.items() if fate != UNKNOWN_LABEL}
        return {old_names.get(k, k): text for k, text in plan.descriptions.items() if k in kept}

    def _located(self, model: Model) -> Model:
        """Of the lesson's sources, only LABELS.csv is new to the model."""
        before = self.old.info.locations if self.old else []
        info = replace(model.info, locations=before).remembering(self.lesson.empty)
        return replace(model, info=info)
