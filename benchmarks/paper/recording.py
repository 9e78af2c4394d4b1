"""One finished experiment as a record for each row of its tables."""

import json
from pathlib import Path
from typing import Any

from benchmarks.paper.intervals import interval, resampled_aurocs
from grod._util.processes import ProcessGroup
from grod.studies.reproduce.bench import Bench
from grod.studies.reproduce.data import load
from grod.studies.reproduce.experiments import EXPERIMENTS
from grod.studies.reproduce.lineups import GROD, Row, Variant
from grod.studies.reproduce.protocols import protocol_for


def record(study: str, folder: Path, data: Path) -> list[dict[str, Any]]:
    name, scale = study.split("-")
    experiment = EXPERIMENTS[name]
    protocol = protocol_for(experiment.task, scale)
    runs = folder / f"{experiment.task}-{scale}"
    bench = Bench(protocol, load(protocol, data), runs, range(1), ProcessGroup.join("cpu"))
    rows, test = experiment.rows(protocol), bench.data.test
    measured = bench.complete(rows).measured

    def aurocs(row: Row) -> Any:
        run, sets = bench.run(row.variant, 0), (test.known, *test.ood.values())
        return resampled_aurocs([run.decisions(row.score, each)[0].ood_scores for each in sets])

    grod, records = aurocs(GROD), []
    # The sweeps repeat runs under other titles.
    distinct: dict[tuple[Variant, str], Row] = {}
    for row in rows:
        distinct.setdefault((row.variant, row.score), row)
    for row in distinct.values():
        found: dict[str, Any] = {"study": study, "row": row.title, "sets": {}}
        for (ood, metric), estimate in measured[row].items():
            (found["sets"].setdefault(ood, {}) if ood else found)[metric] = estimate.mean
        if (row.variant, row.score) != (GROD.variant, GROD.score):
            found["grod_leads_by"] = interval(grod - aurocs(row))
        records.append(found)
    return json.loads(json.dumps(records), parse_float=lambda text: round(float(text), 5))
