"""Each experiment on a pretrained backbone: the rows that it measures, and what it shows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from grod.report.document import Section
from grod.studies.formats import plain_table
from grod.studies.reproduce import features, lineups, tables
from grod.studies.reproduce.bench import MS_PER_INPUT, TRAIN_SECONDS, Bench, Results
from grod.studies.reproduce.lineups import CONTROL, GROD, MSP, SWEEPS, Row
from grod.studies.reproduce.protocols import Protocol
from grod.studies.reproduce.published import METRICS
from grod.studies.statistics import shown


@dataclass(frozen=True)
class Findings:
    sections: list[Section]
    # By name, each with the function that draws it into a file.
    figures: dict[str, Callable[[Path], None]] = field(default_factory=dict)


@dataclass(frozen=True)
class Experiment:
    in_paper: str
    task: str  # Experiments with the same task share their runs.
    rows: Callable[[Protocol], list[Row]]
    present: Callable[[Bench, Results], Findings]
    draws: bool = False


def _comparison(bench: Bench, results: Results) -> Findings:
    rows = lineups.methods(bench.protocol)
    sections = tables.beside_the_paper(bench.protocol.task, bench, rows, results)
    return Findings([*sections, tables.reading(bench, rows, GROD, results)])


def _sweep_rows(protocol: Protocol) -> list[Row]:
    return [row for option in SWEEPS for row in lineups.sweep(protocol, option)]


def _ablation_rows(protocol: Protocol) -> list[Row]:
    return lineups.modules(protocol) + _sweep_rows(protocol)


def _ablation(bench: Bench, results: Results) -> Findings:
    from grod.studies.reproduce.figures import draw_sweeps

    rows = lineups.modules(bench.protocol)
    cells = [
        [row.title, *(shown(results.get(row, (bench.overall, metric))) for metric in METRICS)]
        for row in _sweep_rows(bench.protocol)
    ]
    sweeps = Section(
        "Sweeps",
        ["Averages over the sets of unknowns. The paper gives these only as curves."],
        plain_table(["", *METRICS.values()], cells),
    )
    sections = tables.beside_the_paper("ablation", bench, rows, results)
    return Findings(
        [*sections, sweeps, tables.reading(bench, rows, rows[-1], results)],
        {"sweeps": partial(draw_sweeps, bench=bench, results=results)},
    )


def _cost_rows(protocol: Protocol) -> list[Row]:
    return [row for row in lineups.methods(protocol) if row != CONTROL]


def _cost(bench: Bench, results: Results) -> Findings:
    from grod.studies.reproduce.figures import draw_cost

    rows, keys = _cost_rows(bench.protocol), (TRAIN_SECONDS, MS_PER_INPUT)
    cells = [[r.title, *(shown(results.get(r, key), ",.1f", 1) for key in keys)] for r in rows]
    paragraphs = [
        "Wall-clock times, as recorded when each run was first made. Scoring goes from raw inputs "
        "to scores, and the scores of plain fine-tuning share its one run. A run that was "
        "interrupted has no fine-tuning time. The paper gives its times only as bars."
    ]
    if bench.protocol.scale == "cpu":
        paragraphs.append(
            "NPOS and CIDER see new copies of each image, so they alone repeat the frozen layers "
            "at every step. That widens their gap beyond what training every layer would show."
        )
    header = ["", "Fine-tuning, seconds", "Scoring, ms per input"]
    return Findings(
        [Section("Time", paragraphs, plain_table(header, cells))],
        {"times": partial(draw_cost, rows=rows, results=results)},
    )


def _features(bench: Bench, results: Results) -> Findings:
    from grod.studies.reproduce.figures import draw_densities, draw_map

    found, test, far = features.gather(bench), bench.data.test, bench.protocol.unknowns[-1].name
    groups = {bench.protocol.known.title: test.known, far: test.ood[far]}
    scores = {}
    for row in (MSP, GROD):
        run = bench.run(row.variant, bench.seeds[0])
        scores[row.title] = {
            name: run.decisions(row.score, each)[0].ood_scores for name, each in groups.items()
        }
    distances = Section(
        "Where the synthetic outliers lie",
        [
            f"They are made from batches of {len(found.train):,} training rows, under the first "
            "seed's GROD model. t-SNE distorts distances, so this table gives each group's median "
            "distance to the nearest of those rows, among the features themselves."
        ],
        plain_table(
            ["", "Distance"], [[name, f"{d:.3g}"] for name, d in found.distances().items()]
        ),
    )
    return Findings(
        [distances],
        {
            "map": partial(draw_map, features=found),
            "densities": partial(draw_densities, scores=scores),
        },
    )


EXPERIMENTS = {
    "cifar10": Experiment("Table 2", "cifar10", lineups.methods, _comparison),
    "cifar100": Experiment("Table 3", "cifar100", lineups.methods, _comparison),
    "imagenet200": Experiment("Table 4", "imagenet200", lineups.methods, _comparison),
    "clinc150": Experiment("Table 5, semantic shift", "clinc150", lineups.methods, _comparison),
    "imdb": Experiment("Table 5, background shift", "imdb", lineups.methods, _comparison),
    "ablation": Experiment("Table 6 and Figure 3", "cifar10", _ablation_rows, _ablation, True),
    "cost": Experiment("Figure 2", "cifar10", _cost_rows, _cost, True),
    "features": Experiment("Figures 6 and 7", "cifar10", lambda _: [MSP, GROD], _features, True),
}
