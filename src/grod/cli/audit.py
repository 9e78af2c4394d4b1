"""`grod audit`"""

from __future__ import annotations

import os
from collections.abc import Iterator
from itertools import repeat
from typing import Annotated, Any

import typer

from grod._util.terminal import printable_json
from grod.cli import common
from grod.cli.tables import excerpt, section
from grod.errors import InputError

LISTED = 20


def audit(
    source: Annotated[
        str,
        typer.Argument(metavar="DATA_OR_MODEL", help="Labelled data, or a model that holds some."),
    ],
    json: Annotated[bool, typer.Option("--json", help="Print JSON, with complete lists.")] = False,
    unknown_label: common.UnknownLabel = None,
    backbone: Annotated[
        str | None, typer.Option(help="The encoder for DATA. [default: as in train]")
    ] = None,
    text_column: common.TextColumn = None,
    vector_column: common.VectorColumn = None,
    label_column: common.LabelColumn = None,
    multi_label: common.MultiLabel = False,
    label_separator: common.LabelSeparator = None,
    encoding: common.Encoding = None,
    embeddings_url: common.EmbeddingsUrl = None,
    device: common.Device = None,
) -> None:
    """List likely wrong labels, conflicting duplicates, and classes that overlap or are weak.

    Each row is judged as if the model had not seen it or its near-copies. DATA is embedded with a
    frozen encoder. Audit the data, and not the model, if that is an export made with --no-examples,
    or is fine-tuned and has a score other than votes or is of format 1, or is such a model's export
    from before format 3.
    """
    from grod.data import MODALITIES, label_name, read_examples
    from grod.traffic.audit import audit_model

    reading = common.reading(text_column, vector_column, label_column, encoding, label_separator)
    if _is_model(source):
        from grod.storage.saved import open_model

        for name, value in {
            **reading,
            "unknown_label": unknown_label,
            "multi_label": multi_label or None,
            "backbone": backbone,
            "embeddings_url": embeddings_url,
        }.items():
            if value is not None:
                flag = "--" + name.replace("_", "-")
                raise InputError(f"{flag} is for auditing data, and {source} is a model.")
        model = open_model(source, device, to_embed=False)
    else:
        data = read_examples(source, multi_label=multi_label, **reading)

        from grod import operations
        from grod.embedders import Access
        from grod.options import FROZEN, Options

        options = Options(
            backbone=backbone,
            method=FROZEN,
            device=device,
            multi_label=multi_label,
            unknown_label=label_name(unknown_label),
            keep_examples=MODALITIES[data.modality].has_words,  # Images are shown by their paths.
        )
        model = operations.train((data, None, None), options, Access(embeddings_url=embeddings_url))
    found = audit_model(model)
    if not common.is_first_process():
        return
    if json:
        print(printable_json(found, 2))
    else:
        common.print_lines(_lines(found))


def _is_model(source: str) -> bool:
    """A folder with a manifest, or OWNER/NAME on the hub, which a mistyped file's name is not."""
    from grod._util.hub import is_hub_name
    from grod.storage.manifest import MANIFEST

    path = os.path.expanduser(source)
    if os.path.exists(path):
        return os.path.isfile(os.path.join(path, MANIFEST))
    is_file_name = os.path.splitext(source)[1][1:].isalpha()
    return "/" in source and not is_file_name and is_hub_name(source)


def _lines(found: dict[str, Any]) -> Iterator[str]:
    from grod.data.cells import counted, listing
    from grod.data.joining import UNKNOWN_LABEL

    def place(row: int, source: str | None) -> str:
        return f"{source}:{row}" if source else str(row)

    def labelled(conflict: dict[str, Any]) -> str:
        places = map(place, conflict["rows"], conflict.get("sources") or repeat(None))
        return listing(f"{at} ({x})" for at, x in zip(places, conflict["labels"], strict=True))

    def advice(suspect: dict[str, Any]) -> str:
        if suspect["suggested"] == UNKNOWN_LABEL or "missing" not in suspect:
            return str(suspect["suggested"])
        changes = {"add": suspect["missing"], "remove": suspect["spurious"]}
        return "; ".join(f"{verb} {', '.join(names)}" for verb, names in changes.items() if names)

    classes = found["classes"]
    yield f"Audited {counted(found['rows'], 'row')} of {len(classes):,} classes."
    if not any(found[key] for key in ("suspects", "conflicts", "confused", "needs_examples")):
        yield "Found no likely wrong labels, conflicts, overlapping classes or weak ones."
    yield from section(
        "Likely wrong labels, the most suspect first",
        [">row", ">score", "label", "suggested", "input"],
        [
            [
                place(s["row"], s.get("source")),
                f"{s['score']:.2f}",
                s["label"],
                advice(s),
                excerpt(s),
            ]
            for s in found["suspects"]
        ],
        LISTED,
    )
    yield from section(
        "Duplicates and near-copies with different labels",
        ["rows", "input"],
        [[labelled(each), excerpt(each)] for each in found["conflicts"]],
        LISTED,
    )
    yield from section(
        "Classes that overlap",
        [">rows", "taken for each other"],
        [[f"{each['rows']:,}", " and ".join(each["classes"])] for each in found["confused"]],
        LISTED,
    )
    weak = ((name, *classes[name].values()) for name in found["needs_examples"])
    yield from section(
        "Classes that need more examples",
        ["class", ">rows", ">recall", ">rejected"],
        [[name, f"{rows:,}", f"{recall:.0%}", f"{lost:.0%}"] for name, rows, recall, lost in weak],
        LISTED,
    )
