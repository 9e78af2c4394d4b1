"""A model made from the review's labels alone, on an embedder that stays frozen."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import cast

from grod.data import Examples
from grod.data.joining import UNKNOWN_LABEL
from grod.detector.detector import Detector
from grod.embedders import Embedder
from grod.embedders.batches import embed_finite
from grod.errors import InputError
from grod.model import Model, ModelInfo
from grod.model.class_names import with_class_names
from grod.model.guessing import GONE_WITH_ROWS
from grod.options import Options
from grod.preparation import Preparation
from grod.review.remembering import Remembering
from grod.training.self_training import self_trained, usable_pool
from grod.training.sets import preparation_for
from grod.training.voting import voting_model


@dataclass(frozen=True, eq=False)
class Founding:
    embedder: Embedder  # which remembers
    preparation: Preparation
    info: ModelInfo

    @classmethod
    def on(cls, data: Examples, embedder: Embedder, options: Options) -> Founding:
        info = ModelInfo(options, text_column=data.text_column)
        preparation = preparation_for(embedder, data, options)
        return cls(cast(Embedder, Remembering(embedder)), preparation, info)

    @classmethod
    def of(cls, model: Model) -> Founding:
        info = ModelInfo(model.info.options, text_column=model.info.text_column)
        return cls(model.embedder, model.preparation, info)

    @staticmethod
    def can_fit(rows: Examples) -> bool:
        return len(rows.class_counts.keys() - {UNKNOWN_LABEL}) >= 2

    def draft(self, rows: Examples) -> Model:
        """A quick one. It learns no spelling, so nothing has to be encoded again."""
        return self._voting(self.preparation, self.preparation.read_examples(rows))

    def fit(
        self, rows: Examples, descriptions: Mapping[str, str], traffic: Examples | None
    ) -> Model:
        """Small classes' names are moved toward the unlabelled traffic, as `train` does."""
        if not self.can_fit(rows):
            raise InputError("A model needs labels of at least two classes.")
        model = self._voting(*self.preparation.learn(rows))
        bank, embedder = model.detector.bank, self.embedder
        described = {name: text for name, text in descriptions.items() if name in model.labels}
        model = replace(model, info=replace(model.info, descriptions=described))
        if not embedder.reads_any_text:
            return model
        pool = traffic and usable_pool(traffic, rows)
        if pool and not model.multi_label and bank.class_sizes.min() < GONE_WITH_ROWS:
            bank = self_trained(bank, embedder, described, model.preparation.read_examples(pool))
        bank = with_class_names(bank, embedder, described)
        return replace(model, detector=Detector.fit(bank, model.calibration))

    def _voting(self, preparation: Preparation, rows: Examples) -> Model:
        model = voting_model(
            self.embedder, self.info, (rows, embed_finite(self.embedder, rows)), None
        )
        return replace(model, preparation=preparation)
