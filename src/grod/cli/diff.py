"""`grod diff`"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated, Any

import typer

from grod._util.terminal import printable_json
from grod.cli import common
from grod.cli.tables import excerpt, section

LISTED_CLASSES, LISTED_ROWS = 30, 15
TOTALS = {"routed": "Routed", "wrong_among_routed": "Wrong among routed"}
SET_TOTALS = TOTALS | {
    "wrong_among_routed": "Routed with any label wrong or missed",
    "wrong_among_given": "Wrong among given labels",
    "recall": "True labels found",
}
OUTCOMES = {"broken": "Broken", "still wrong": "Changed, and still wrong", "fixed": "Fixed"}


def diff(
    old: Annotated[str, typer.Argument(metavar="OLD", help="The model or export in use.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The one that would replace it.")],
    data: Annotated[
        str, typer.Argument(metavar="DATA", help="Inputs. Labels show what is fixed and broken.")
    ],
    unknown_label: common.UnknownLabel = None,
    json: Annotated[bool, typer.Option("--json", help="Print JSON, with complete lists.")] = False,
    text_column: common.TextColumn = None,
    vector_column: common.VectorColumn = None,
    label_column: common.LabelColumn = None,
    label_separator: common.LabelSeparator = None,
    encoding: common.Encoding = None,
    embeddings_url: common.EmbeddingsUrl = None,
    device: common.Device = None,
) -> None:
    """Show which decisions a new model changes, fixes and breaks.

    Labels are used if any of them names a class. On standard input, name them with --label-column.
    A row is truly unknown if its label marks unknowns or is a class of neither model. The two
    models may differ in whether they are multi-label.
    """
    common.refuse_shared_stdin(data)
    common.keep_memory_flat()

    from grod import operations

    before, after = (_opened(name, device, embeddings_url) for name in (old, new))
    reading = common.reading(text_column, vector_column, label_column, encoding, label_separator)
    found = operations.diff(before, after, operations.Data.of(data, **reading), unknown_label)
    if not common.is_first_process():
        return
    if json:
        print(printable_json(found, 2))
    else:
        common.print_lines(_lines(found, before.multi_label or after.multi_label))


def _opened(name: str, device: str | None, embeddings_url: str | None) -> Any:
    """The URL may be for only one of the two models."""
    from grod.storage.saved import open_model

    model = open_model(name, device, under_torchrun=True, to_embed=False)
    return (
        open_model(name, device, embeddings_url=embeddings_url) if model.embedder.needs else model
    )


def _lines(found: dict[str, Any], several: bool) -> Iterator[str]:
    from grod.data.cells import counted

    changed, labelled = found["changed"], "fixed" in found
    if not changed:
        yield f"No decision changes, in {counted(found['rows'], 'row')}."
        return
    outcome = f": {found['fixed']:,} fixed, {found['broken']:,} broken" if labelled else ""
    yield f"The decision changes on {len(changed):,} of {counted(found['rows'], 'row')}{outcome}."
    for key in found["before"]:
        shares = (found[side][key] for side in ("before", "after"))
        old, new = ("none" if share is None else f"{share:.1%}" for share in shares)
        yield f"{(SET_TOTALS if several else TOTALS)[key]}: {old} before, {new} now."
    yield from section(
        "By class",
        ["class", ">gained", ">lost", *([">fixed", ">broken"] if labelled else [])],
        [[name, *(f"{n:,}" for n in each.values())] for name, each in found["classes"].items()],
        LISTED_CLASSES,
    )
    for kind, title in OUTCOMES.items() if labelled else [(None, "Changed")]:
        rows = [
            {">row": each["row"], **_cells(each, several), "input": excerpt(each)}
            for each in changed
            if each.get("outcome") == kind
        ]
        if rows:
            yield from section(title, [*rows[0]], [[*row.values()] for row in rows], LISTED_ROWS)


def _cells(change: dict[str, Any], several: bool) -> dict[str, str]:
    from grod.data.joining import UNKNOWN_LABEL
    from grod.data.label_sets import label_set

    if not several:
        return {k: change[k] or UNKNOWN_LABEL for k in ("old", "new", "label") if k in change}
    old, new = ({UNKNOWN_LABEL} if change[k] is None else {*change[k]} for k in ("old", "new"))
    cells = {"gains": ", ".join(sorted(new - old)), "loses": ", ".join(sorted(old - new))}
    if "labels" in change:
        cells["labels"] = UNKNOWN_LABEL if change["labels"] is None else label_set(change["labels"])
    return cells
