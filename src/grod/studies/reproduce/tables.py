"""Measurements in words and tables, with the paper's figures beside them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from grod.data.cells import counted
from grod.report.document import Section
from grod.studies.formats import plain_table
from grod.studies.reproduce.bench import Bench, Results
from grod.studies.reproduce.lineups import CONTROL, Row
from grod.studies.reproduce.protocols import protocol_for
from grod.studies.reproduce.published import METRICS, published
from grod.studies.statistics import shown

SCALES = {
    "paper": "The published protocol.",
    "cpu": "A reduction: a small backbone, less data and fewer epochs than the paper's.",
    "backbone": "A reduction: the paper's backbone, with less data and fewer epochs.",
}


def setup(bench: Bench) -> list[str]:
    """Everything that a reader needs to weigh the results, and every departure in the data."""
    protocol, options, split = bench.protocol, bench.protocol.options, bench.data.split
    test = bench.data.test
    layers = "all layers" if options.train_layers == "all" else f"top {options.train_layers} layers"
    limits = {"pixels": options.image_size, "tokens at most": options.max_length}
    size = "".join(f", {value} {unit}" for unit, value in limits.items() if value)
    replaced = {protocol.known.title: protocol.stands_in_for} | {
        each.name: each.in_paper for each in protocol.unknowns if each.stands_in
    }
    usual = protocol_for(protocol.task, protocol.scale).options.backbone
    if options.backbone != usual:
        replaced[str(options.backbone)] = usual
    unknowns = ", ".join(f"{name} ({len(each):,})" for name, each in test.ood.items())
    return [
        f"Scale {protocol.scale}. {SCALES[protocol.scale]}",
        f"{options.backbone}{size}, {layers}, {options.epochs} epochs, batch size "
        f"{options.batch_size}, learning rate {options.lr:g}, weight decay "
        f"{options.weight_decay:g}, {counted(len(bench.seeds), 'seed')}, on "
        f"{bench.processes.device.type}.",
        f"{protocol.known.title}, {len(set(split.train.labels))} classes: {len(split.train):,} "
        f"rows to train on, {len(split.validation):,} to choose the checkpoint and "
        f"{len(test.known):,} to test. Unknown rows: {unknowns}.",
        *(f"{ours} stands in for {theirs}." for ours, theirs in replaced.items() if theirs),
        *bench.data.shortfalls,
    ]


def beside_the_paper(
    experiment: str, bench: Bench, rows: Sequence[Row], results: Results
) -> list[Section]:
    """One table for each set of unknowns, and their average last."""
    sections = []
    for ours, theirs in _set_names(bench).items():
        cells = []
        for row in rows:
            paper = published(experiment, row.title, theirs)
            texts = (
                shown(results.get(row, (ours, m))) + (f" ({paper[m]:.2f})" if paper else "")
                for m in METRICS
            )
            cells.append([row.title, *texts])
        title = ours if ours == theirs else f"{ours}, beside the paper's {theirs}"
        sections.append(Section(title, table=plain_table(["", *METRICS.values()], cells)))
    return sections


def reading(bench: Bench, rows: Sequence[Row], grod: Row, results: Results) -> Section:
    """How to read the tables, and where GROD stands in them."""
    noise = (
        "± is a 95% interval over seeds, on the same rows."
        if len(bench.seeds) > 1
        else "One seed gives no interval, so a small difference may be noise: add --seeds 3."
    )
    paragraphs = [
        "Figures are percentages, with the paper's in brackets. FPR@95 is the share of known "
        f"inputs rejected when 95% of unknown ones are caught, so lower is better. {noise}"
    ]
    key = (bench.overall, "auroc")
    aurocs = {row: found for row in rows if (found := results.get(row, key))}
    if grod in aurocs:
        best = max(aurocs, key=lambda row: aurocs[row].mean)
        place = 1 + sum(each.mean > aurocs[grod].mean for each in aurocs.values())
        leader = f" The highest is '{best.title}', with {shown(aurocs[best])}." if place > 1 else ""
        paragraphs.append(
            f"By AUROC ({bench.overall}), '{grod.title}' ranks {place} of {len(aurocs)}, with "
            f"{shown(aurocs[grod])}.{leader}"
        )
    if grod in aurocs and CONTROL in aurocs:
        gain = aurocs[grod] - aurocs[CONTROL]
        paragraphs.append(
            "Under the same score, GROD's training changes that AUROC from plain fine-tuning's by "
            f"{shown(gain, '+.2f')} points ({gain.verdict()})."
        )
    return Section("Summary", paragraphs)


def not_run(results: Results) -> list[Section]:
    reasons = [f"{row.title}: {reason}." for row, reason in results.unavailable.items()]
    return [Section("Not run", reasons)] if reasons else []


def records(experiment: str, bench: Bench, results: Results) -> list[dict[str, Any]]:
    """Every measurement for JSON. Metrics are fractions, the paper's too."""
    names, found = _set_names(bench), []
    for row, estimates in results.measured.items():
        for (ood, metric), estimate in estimates.items():
            paper = published(experiment, row.title, names[ood]).get(metric) if ood else None
            found.append(
                {"row": row.title, "run": row.variant.name, "score": row.score, "ood": ood}
                | {"metric": metric, **estimate.to_dict()}
                | {"paper": None if paper is None else round(paper / 100, 4)}
            )
    return found


def _set_names(bench: Bench) -> dict[str, str]:
    """From our name for each set of unknowns to the paper's."""
    names = {each.name: each.in_paper for each in bench.protocol.unknowns}
    return names | {bench.overall: names.get(bench.overall, bench.overall)}
