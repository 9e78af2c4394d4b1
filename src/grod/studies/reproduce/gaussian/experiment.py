"""Run the jobs that a folder lacks, and write the results."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from grod._util.disk.atomic import replace_file
from grod._util.progress import progress
from grod.studies.folder import write_text
from grod.studies.formats import as_markdown
from grod.studies.reproduce.gaussian.figures import draw_figures
from grod.studies.reproduce.gaussian.mixtures import best_possible
from grod.studies.reproduce.gaussian.plan import MIXTURES, Job, Protocol
from grod.studies.reproduce.gaussian.results import Results, Row
from grod.studies.reproduce.gaussian.tables import claims, sections
from grod.studies.reproduce.gaussian.training import run_job


def reproduce(folder: Path, protocol: Protocol) -> str:
    runs = [row for job in protocol.jobs() for row in _remembered(folder, job, protocol)]
    bayes = [
        {"mixture": mixture, "seed": seed} | best_possible(mixture, seed, protocol.points)
        for mixture in MIXTURES
        for seed in range(protocol.seeds)
    ]
    results = Results(protocol, runs, bayes)
    document = asdict(results) | {"claims": [claim._asdict() for claim in claims(results)]}
    write_text(folder / "gaussian.json", json.dumps(document, indent=1))
    title = "Gaussian mixtures (Appendices G and H)"
    markdown = as_markdown(title, sections(results), draw_figures(results, folder))
    write_text(folder / "gaussian.md", markdown)
    return markdown


def _remembered(folder: Path, job: Job, protocol: Protocol) -> list[Row]:
    path = folder / "gaussian-runs" / f"{job.name}.json"
    recipe = json.dumps([asdict(protocol), asdict(job)])
    # A job takes seconds, so a file that is damaged or from another recipe is just made again.
    with suppress(OSError, ValueError, KeyError, TypeError):
        saved = json.loads(path.read_text(encoding="utf-8"))
        if saved["recipe"] == recipe:
            return saved["runs"]
    # Opened first, so that a folder that cannot be written is refused before any training.
    with replace_file(path) as temporary, progress(job.name, protocol.steps) as advance:
        runs = run_job(job, protocol, advance)
        temporary.write_text(json.dumps({"recipe": recipe, "runs": runs}), encoding="utf-8")
    return runs
