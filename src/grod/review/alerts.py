"""What has happened to the files under the review, said on every screen with the way on."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from grod.data.cells import counted, listing
from grod.review.desk import Desk
from grod.review.versions import NO_MODEL


def alerts(desk: Desk, trouble: Mapping[str, str]) -> list[dict[str, str]]:
    """`trouble` has the errors from the last look at the "labels" and at the "data"."""
    return [{"kind": kind, "text": text} for kind, text in _alerts(desk, trouble)]


def _alerts(desk: Desk, trouble: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    pool, journal, noun = desk.pool, desk.journal, desk.noun
    name = journal.file.path.name
    if "labels" in trouble:
        yield "labels", f"No label can be saved until this is mended. {trouble['labels']}"
    if "data" in trouble:
        yield "data", f"New {noun}s cannot be read just now. {trouble['data']}"
    if desk.versions.was_changed:
        what = "saved a model" if desk.versions.current == NO_MODEL else "changed the model"
        yield "model", f"Something else has {what} since this page loaded it. Your labels are safe."
    if pool.was_trimmed:
        yield (
            "trimmed",
            f"The oldest {noun}s have been cleared from the log. Every label is kept, and new "
            f"{noun}s go on arriving here.",
        )
    if pool.skipped:
        lost = "deleted or damaged" if pool.modality == "image" else "damaged"
        yield "skipped", f"Left out of the list: {counted(pool.skipped, f'{lost} {noun}')}."
    if journal.typed_in:
        yield (
            "typed",
            f"{name} does not say how {counted(journal.typed_in, 'label')} came about. The model "
            "will learn from such labels, but they are no part of the random sample.",
        )
    if rows := journal.file.unusable:
        yield (
            "unusable",
            f"{name} has {counted(len(rows), 'row')} with no label or no usable {noun} (row "
            f"{listing(rows)}). Such rows stay in the file, and count once you mend them.",
        )
