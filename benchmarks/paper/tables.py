"""The tables of docs/research/paper.md, from results.json."""

from collections.abc import Iterable
from typing import Any

from benchmarks.markdown import markdown_table
from grod.studies.reproduce.published import AVERAGE, METRICS, published

STUDIES = [
    "cifar10-cpu",
    "cifar100-cpu",
    "imagenet200-cpu",
    "clinc150-cpu",
    "imdb-cpu",
    "cifar10-backbone",
    "clinc150-backbone",
    "ablation-cpu",
]

Record = dict[str, Any]


def tables(results: list[Record]) -> dict[str, str]:
    by_study = {s: rows for s in STUDIES if (rows := [r for r in results if r["study"] == s])}
    return {study: markdown_table(_detection(rows)) for study, rows in by_study.items()}


def _detection(records: list[Record]) -> Iterable[list[str]]:
    *sets, overall = records[0]["sets"]
    assert not sets or overall == AVERAGE
    by_set = [f"AUROC on {' / '.join(sets)}"] if sets else []
    yield ["Row", *METRICS.values(), *by_set, "GROD's lead"]
    for record in records:
        paper = published(record["study"].split("-")[0], record["row"], overall)
        ours = record["sets"][overall]
        cells = [f"{100 * ours[m]:.1f}" + (f" ({paper[m]:.2f})" if paper else "") for m in METRICS]
        if sets:
            cells.append(" / ".join(f"{100 * record['sets'][s]['auroc']:.1f}" for s in sets))
        lead = " to ".join(f"{100 * end:+.2f}" for end in record.get("grod_leads_by", []))
        yield [record["row"], *cells, lead]
