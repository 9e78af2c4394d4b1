"""One experiment at one scale: say what it takes, run it, and save what it finds."""

from __future__ import annotations

import logging
from dataclasses import asdict
from pathlib import Path

from grod import __version__
from grod._util.processes import ProcessGroup
from grod._util.terminal import printable_json
from grod.errors import require_extra
from grod.report.document import Section
from grod.studies import runner
from grod.studies.folder import open_folder, write_text
from grod.studies.formats import as_markdown, as_text
from grod.studies.reproduce import tables
from grod.studies.reproduce.bench import Bench, Results
from grod.studies.reproduce.data import load
from grod.studies.reproduce.experiments import EXPERIMENTS
from grod.studies.reproduce.forecast import forecast
from grod.studies.reproduce.protocols import protocol_for
from grod.studies.store import weights_digest
from grod.training.run import load_encoder

log = logging.getLogger(__name__)


class Reproduction:
    def __init__(
        self,
        name: str,
        scale: str,
        output: Path,
        data: Path | None,
        backbone: str | None,
        seeds: int,
        device: str | None,
    ) -> None:
        """Read the data and the backbone, and write nothing."""
        self.name, self.experiment, self.output = name, EXPERIMENTS[name], output
        if self.experiment.draws:
            require_extra("report", f"The experiment {name}", "matplotlib")
        protocol = protocol_for(self.experiment.task, scale, backbone)
        processes = ProcessGroup.join(device)
        self.stem, self.rows = f"{name}-{scale}", self.experiment.rows(protocol)
        self.title = f"{name}: the paper's {self.experiment.in_paper}"
        folder = output / f"{protocol.task}-{scale}"
        self.bench = Bench(protocol, load(protocol, data), folder, range(seeds), processes)
        encoder = load_encoder(self.bench.data.split.train, protocol.options, processes)[0]
        self._weights = weights_digest(encoder)
        self._forecast = forecast(self.bench, self.rows, encoder)

    def describe(self) -> str:
        setup = Section(self.title, tables.setup(self.bench))
        return as_text([setup, Section("Runs", self._forecast)])

    def run(self) -> str:
        """Save the findings, and return them as text."""
        with open_folder(self.bench.folder) as folder:
            split, options = self.bench.data.split, self.bench.protocol.options
            sets = {"training": split.train, "validation": split.validation}
            runner.claim(folder, sets, self._weights, options, self.bench.processes.device)
            results = self.bench.complete(self.rows)
            findings = self.experiment.present(self.bench, results)
            setup = Section("Protocol", tables.setup(self.bench))
            sections = [setup, *tables.not_run(results), *findings.sections]
            figures = {f"{self.stem}-{name}.png": draw for name, draw in findings.figures.items()}
            for name, draw in figures.items():
                draw(self.output / name)
            files = {
                f"{self.stem}.md": as_markdown(self.title, sections, figures),
                f"{self.stem}.json": self._as_json(results),
            }
            for name, text in files.items():
                write_text(self.output / name, text)
        log.info(f"Saved {', '.join([*files, *figures])} in {self.output}.")
        return as_text(sections)

    def _as_json(self, results: Results) -> str:
        protocol = self.bench.protocol
        # Cost and features measure rows of their task's table.
        table = self.name if self.name == "ablation" else protocol.task
        content = {
            "experiment": self.name,
            "scale": protocol.scale,
            "grod_version": __version__,
            "protocol": tables.setup(self.bench),
            "options": {r.variant.name: asdict(r.variant.options(protocol, 0)) for r in self.rows},
            "results": tables.records(table, self.bench, results),
            "not_run": {row.title: reason for row, reason in results.unavailable.items()},
        }
        return printable_json(content, 2) + "\n"
