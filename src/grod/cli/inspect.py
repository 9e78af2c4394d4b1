"""`grod inspect`: show what is read from a data set, without loading a model."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from grod._util.terminal import printable, printable_json
from grod.cli import common

if TYPE_CHECKING:
    from grod.data import Examples, Summary

_LISTED_CLASSES = 200
_LISTED_SKIPS = 20
_LISTED_CLEANED = 5
_BAR_WIDTH = 30
_PREVIEW_WIDTH = 200


def inspect(
    data: Annotated[str, typer.Argument(metavar="DATA", help=common.DATA_HELP)],
    json: Annotated[bool, typer.Option("--json", help="Print JSON, with complete lists.")] = False,
    text_column: common.TextColumn = None,
    vector_column: common.VectorColumn = None,
    label_column: common.LabelColumn = None,
    multi_label: common.MultiLabel = False,
    label_separator: common.LabelSeparator = None,
    encoding: common.Encoding = None,
    raw_text: Annotated[
        bool, typer.Option("--raw-text", help="Do not show texts without their mail and HTML.")
    ] = False,
) -> None:
    """Show how DATA is read, and what looks wrong with it. No model is loaded.

    It shows the format, the columns, the first rows and the rows of each class. It lists skipped
    rows, duplicates, conflicting labels, classes of under 10 rows, and the texts that lose mail or
    HTML.
    """
    from grod.cli.writers import open_output
    from grod.data import read_examples, summarise
    from grod.data.decided import OnlyDecisions

    read = partial(
        read_examples, data, text_column=text_column, vector_column=vector_column, encoding=encoding
    )
    try:
        examples = read(
            label_column=label_column, multi_label=multi_label, label_separator=label_separator
        )
    except OnlyDecisions:
        if data == "-":  # It cannot be read twice.
            raise
        examples = read(labelled=False)
    summary = summarise(examples)
    cleaned = [] if raw_text else _cleaned(examples)
    found = summary.to_dict() | ({"cleaned": cleaned} if cleaned else {})
    lines = [printable_json(found, 2)] if json else map(printable, _report(summary, cleaned))
    with open_output(None, []) as out:
        out.write("\n".join(lines) + "\n")


def _cleaned(examples: Examples) -> list[dict[str, Any]]:
    """The rows that lose mail or mark-up. Typos need a model's words, so they are not mended."""
    from grod.preparation import clean

    texts = zip(examples.rows, examples.inputs, strict=True)
    found = (
        (row, text, clean(text, examples.multi_label))
        for row, text in texts
        if isinstance(text, str)
    )
    return [
        {"row": row, "read_as": read[:_PREVIEW_WIDTH]}
        for row, text, read in found
        if read.split() != text.split()
    ]


def _report(summary: Summary, cleaned: list[dict[str, Any]]) -> Iterator[str]:
    from grod.data.cells import listing, quoted
    from grod.data.table import describe_layout

    texts = summary.text_column
    facts = {
        "Data": summary.source,
        "Format": describe_layout(summary.layout),
        "Columns": listing(summary.columns, 30),
        f"{summary.modality.title()} column": " + ".join(texts)
        if isinstance(texts, list)
        else texts,
        "Label column": summary.label_column,
        "Rows": f"{summary.rows:,} usable, {len(summary.skipped):,} skipped",
        "Duplicates": f"{summary.duplicates:,}",
        "Conflicts": f"{len(summary.conflicts):,}",
        "Cleaned": cleaned and f"{len(cleaned):,}",
        **{
            unit.title(): f"{n['min']:,} to {n['max']:,}, median {n['median']:,.0f}"
            for unit, n in summary.lengths.items()
        },
        "Classes": f"{len(summary.classes):,}",
        "Labels a row": ", ".join(
            f"{size or 'none'} in {rows:,}" for size, rows in summary.labels_per_row.items()
        ),
    }
    yield from (f"{name:<14}{value}" for name, value in facts.items() if value)
    preview = [
        f"row {entry['row']}: {quoted(entry['input'], _PREVIEW_WIDTH)}"
        + (f" is {quoted(entry['label'])}" if entry["label"] else "")
        for entry in summary.preview
    ]
    yield from _section("Preview", preview, len(preview))
    read = [f"row {entry['row']}: {quoted(entry['read_as'], _PREVIEW_WIDTH)}" for entry in cleaned]
    yield from _section("Cleaned, as a model reads them", read, _LISTED_CLEANED)
    yield from _section("Rows per class", _class_lines(summary.classes), _LISTED_CLASSES)
    skipped = [f"row {entry.row}: {entry.reason}" for entry in summary.skipped]
    yield from _section("Skipped", skipped, _LISTED_SKIPS)
    warnings = summary.warnings()
    yield from _section("Warnings", warnings, len(warnings))


def _class_lines(classes: dict[str, int]) -> list[str]:
    largest = max(classes.values(), default=0)
    digits = len(f"{largest:,}")
    bars = {count: "█" * max(1, _BAR_WIDTH * count // largest) for count in classes.values()}
    return [f"{n:>{digits},}  {bars[n]:<{_BAR_WIDTH}}  {name}" for name, n in classes.items()]


def _section(title: str, lines: list[str], limit: int) -> Iterator[str]:
    if lines:
        yield from ("", title)
        yield from (f"  {line}" for line in lines[:limit])
    if len(lines) > limit:
        yield f"  and {len(lines) - limit:,} more, which --json lists"
