"""An evaluation of a multi-label model in plain words."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from grod.data.cells import counted, quoted
from grod.report.findings import FEWEST_FOR_WEAKEST
from grod.report.label_findings import LabelFindings
from grod.report.summary import (
    FEWEST_CONFUSED,
    about_unknowns,
    about_unseen,
    percent,
    rough,
    with_interval,
)


def label_summary(findings: LabelFindings, measured: dict[str, Any]) -> Iterator[str]:
    """`measured` is the evaluation's own summary."""
    yield _given(findings)
    rows = findings.accuracy.total
    yield (
        f"Of the {counted(rows, 'known input')}, it gives {with_interval(findings.routed_right)} "
        f'exactly their labels, and calls {with_interval(findings.known_rejected)} "unknown".'
        + rough(rows)
    )
    yield from about_unknowns(findings, measured)
    yield from _weak_labels(findings)
    yield from about_unseen(findings)


def _given(findings: LabelFindings) -> str:
    rows, shares = findings.rows, findings.rows.label_shares
    wrong, found = shares["wrong_among_given"], shares["recall"]
    start = f"To {counted(len(rows.classes), 'test row')}, the model gives"
    if not wrong.total:
        return f"{start} no label."
    text = f"{start} {counted(wrong.total, 'label')}, and {with_interval(wrong)} of those are wrong"
    if findings.traffic:
        of_known = findings.known.label_shares["wrong_among_given"].count
        text += f": {wrong.count - of_known:,} on unknown inputs, and {of_known:,} on known ones"
    if found.total:
        text += f". It finds {with_interval(found)} of the {counted(found.total, 'true label')}"
    return f"{text}."


def _weak_labels(findings: LabelFindings) -> Iterator[str]:
    if not (labels := findings.by_label()):
        return
    weakest = next((x for x in labels if x.recall.total >= FEWEST_FOR_WEAKEST), labels[0])
    if weakest.f1 < 1:
        among = "" if weakest is labels[0] else f" with at least {FEWEST_FOR_WEAKEST} test rows"
        yield (
            f"The weakest label{among} is {quoted(weakest.label)}, with an F1 of "
            f"{percent(weakest.f1)}: it is missing from {weakest.missing:,} of its "
            f"{counted(weakest.recall.total, 'row')}, and wrongly given to "
            f"{counted(weakest.spurious, 'other')}."
        )
    loosest = max(labels, key=lambda each: each.spurious)
    if loosest is not weakest and loosest.spurious >= FEWEST_CONFUSED:
        yield (
            f"The label that is most often wrong is {quoted(loosest.label)}: {loosest.spurious:,} "
            f"of the {loosest.precision.total:,} times that it is given."
        )
