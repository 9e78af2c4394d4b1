"""Run a comparison. It prints nothing: `sections` and `files` present its results."""

from __future__ import annotations

import logging
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from grod import __version__
from grod._util.processes import ProcessGroup
from grod.data.cells import counted, listing, quoted
from grod.data.joining import digests
from grod.encoders import Encoder
from grod.studies import runner
from grod.studies.compare.data import StudyData
from grod.studies.compare.plan import BASELINE, Plan
from grod.studies.compare.results import Results
from grod.studies.folder import StudyFolder
from grod.studies.run import Benchmark, Run
from grod.studies.store import weights_digest
from grod.traffic.evaluation import sort_test_rows
from grod.training.backbones import choose_backbone
from grod.training.fitting import divide
from grod.training.sets import preparation_for, set_unknowns_apart
from grod.training.split import Split

log = logging.getLogger(__name__)

SHOWN_OPTIONS = ("backbone", "epochs", "batch_size", "lr", "train_layers", "reject_rate")


class Study:
    def __init__(
        self, data: StudyData, plan: Plan, folder: StudyFolder, processes: ProcessGroup
    ) -> None:
        """Check everything that can be checked before training, and claim the folder for it."""
        self.plan, self.folder, self.processes = plan, folder, processes
        unknown_label = plan.options.unknown_label
        # Runs that were trained without some classes stay so when --ood is added later.
        self.held_out = folder.held_out
        if not self.held_out and not data.has_unknowns(unknown_label):
            self.held_out = data.classes_to_hold_out(unknown_label)
        encoder = self._claim(data)
        self.data = data.holding_out(self.held_out)
        if not folder.predates("raw_text"):  # Its runs read texts raw, and further ones must too.
            known = set_unknowns_apart(self.data.train, None, None, plan.options)[0]
            preparation = preparation_for(encoder, known, plan.options).learn(known)[0]
            self.data = self.data.read_with(preparation)
        self.labels = self.data.labels(unknown_label)
        self._divisions: dict[int, Split] = {}

    def _claim(self, data: StudyData) -> Encoder:
        # Holding classes out must not change which backbone the data's language chooses.
        known = set_unknowns_apart(data.train, None, None, self.plan.options)[0]
        chosen = choose_backbone(known, self.plan.options, self.processes)
        options = replace(self.plan.options, backbone=chosen.options.backbone)
        self.plan = replace(self.plan, options=options)
        sets = {"training": data.train, "test": data.test, "validation": data.validation}
        sets["outlier"] = data.outliers
        weights = weights_digest(chosen.encoder)
        runner.claim(self.folder, sets, weights, options, self.processes.device, self.held_out)
        return chosen.encoder

    @cached_property
    def benchmark(self) -> Benchmark:
        data, unknown_label = self.data, self.plan.options.unknown_label
        known, classes, marked, unseen = sort_test_rows(data.test, self.labels, unknown_label)
        if unknown_label is not None and len(marked):
            data = data.with_unknowns(unknown_label, marked)
        return Benchmark(known, classes, data.ood, unseen)

    def run(self, method: str, seed: int) -> Run:
        split, options = self._divided(seed), self.plan.options_for(method, seed)
        if not self.plan.sees_outliers(method):
            split = replace(split, outliers=split.train.subset([]))
        return Run(self.folder.run(method, seed), split, options, self.processes)

    def complete(self) -> Results:
        """Train and measure whatever the folder does not hold yet."""
        self._announce()
        scores = {method: self.plan.scores_for(method) for method in self.plan.methods}
        found = runner.complete(scores, self.plan.seeds, self.run, self.benchmark)
        return Results(self.plan, self._setup(), *found)

    def _divided(self, seed: int) -> Split:
        """One division serves every method. `grod` accepts outliers and does not need them."""
        if seed not in self._divisions:
            data, options = self.data, self.plan.options_for("grod", seed)
            sets = set_unknowns_apart(data.train, data.validation, data.outliers, options)
            self._divisions[seed] = divide(*sets, options)
        return self._divisions[seed]

    def _announce(self) -> None:
        plan, benchmark = self.plan, self.benchmark
        self._divided(0)  # refuses data that cannot be trained on
        if self.held_out:
            log.info(f"Held out of training, as unknowns: {listing(map(quoted, self.held_out))}.")
        fitted = [self.data.train, self.data.validation, self.data.outliers]
        seen = digests(item for examples in fitted if examples for item in examples.inputs)
        for examples in (benchmark.known, *benchmark.ood.values()):
            if repeats := int(np.isin(digests(examples.inputs), seen).sum()):
                log.warning(
                    f"{examples.source} repeats {counted(repeats, 'row')} of the data used for "
                    "training, which distorts the results."
                )
        log.info(
            f"Comparing {', '.join(plan.methods)} with {counted(len(plan.seeds), 'seed')} each, "
            f"under the scores {', '.join(plan.scores)}."
        )

    def _setup(self) -> dict[str, Any]:
        options = self.run(BASELINE, 0).notes["options"]
        return {
            "grod_version": __version__,
            "device": self.processes.device.type,
            "options": {name: options[name] for name in SHOWN_OPTIONS},
            "classes": len(self.labels),
            "held_out_classes": self.held_out,
            "train_rows": len(self._divided(0).train),
            "test_rows": len(self.benchmark.known),
            "ood": {name: len(examples) for name, examples in self.benchmark.ood.items()},
        }
