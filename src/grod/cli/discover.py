"""`grod discover`"""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from grod._util.terminal import printable_json
from grod.cli import common
from grod.cli.tables import excerpt, more
from grod.errors import InputError

log = logging.getLogger(__name__)

LISTED = 30


def discover(
    paths: Annotated[
        list[str],
        typer.Argument(
            metavar="[MODEL] DATA",
            help="Inputs, such as a server's log. No labels needed. With a model or an export "
            "before them, only those that it rejects are grouped.",
        ),
    ],
    json: Annotated[bool, typer.Option("--json", help="Print JSON, with complete lists.")] = False,
    output: Annotated[
        Path | None,
        typer.Option(
            "-o", "--output", metavar="GROUPS.csv", help="Also write the groups, to learn from."
        ),
    ] = None,
    text_column: common.TextColumn = None,
    vector_column: common.VectorColumn = None,
    encoding: common.Encoding = None,
    backbone: Annotated[
        str | None, typer.Option(help="With no MODEL, what embeds the inputs. [default: by data]")
    ] = None,
    embeddings_url: common.EmbeddingsUrl = None,
    device: common.Device = None,
) -> None:
    """Sort inputs, or those that a model rejects, into named groups that could become classes.

    A group of texts is named by up to three words that set it apart, and other groups are numbered.
    No name equals another, or a class. -o writes each grouped row with its group's name as the
    label. Images that have no file of their own are saved in a folder beside it.
    """
    model, data = _model_and_data(paths, backbone)
    common.refuse_shared_stdin(data)
    common.keep_memory_flat()

    from grod import operations
    from grod.cli.writers import open_output
    from grod.embedders import Access
    from grod.options import Options
    from grod.storage.saved import open_model
    from grod.traffic.group_file import write_groups

    if output is not None and output.suffix.lower() != ".csv":
        raise InputError(
            f"-o writes a CSV file, so give it a name that ends in .csv, not {output}."
        )
    writes = output is not None and common.is_first_process()
    read = [Path(name).expanduser() for name in paths]
    with open_output(output, read) if writes else nullcontext() as out:
        given = operations.Data.of(
            data, **common.reading(text_column, vector_column, None, encoding)
        )
        if model is None:
            options, access = (
                Options(backbone=backbone, device=device),
                Access(embeddings_url=embeddings_url),
            )
            found, examples = operations.propose_classes(given, options, access)
        else:
            opened = open_model(model, device, under_torchrun=True, embeddings_url=embeddings_url)
            found, examples = operations.discover(opened, given)
        if out is not None and output is not None:
            write_groups(found, examples, out, output)
    if not common.is_first_process():
        return
    if json:
        print(printable_json(found, 2))
    else:
        common.print_lines(_lines(found))
    if output is not None and found["groups"]:
        log.info(
            f"Saved the groups to {output}. Correct its labels, write (unknown) for what should "
            f"stay unknown, and give it to grod {'update' if model else 'train'}."
        )


def _model_and_data(paths: list[str], backbone: str | None) -> tuple[str | None, str]:
    from grod.storage.manifest import is_grod_folder

    *models, data = paths
    if len(models) > 1:
        raise InputError(
            f"discover takes DATA, or MODEL and DATA, but was given {len(paths)} names."
        )
    if not models and is_grod_folder(Path(data).expanduser()):
        raise InputError(f"{data} is a model. Give the DATA to group after it.")
    if models and backbone is not None:
        raise InputError("A model has its own backbone, so leave out MODEL or --backbone.")
    return (models[0] if models else None), data


def _lines(found: dict[str, Any]) -> Iterator[str]:
    from grod.data.cells import counted

    groups, rejected = found["groups"], found.get("rejected", found["rows"])
    start = f"The model rejects {rejected:,} of" if "rejected" in found else "There are"
    start += f" {found['rows']:,}"
    if not groups:
        yield f"{start} inputs{', and they form no group' if rejected else ''}."
        return
    grouped = rejected - len(found["ungrouped"])
    yield f"{start} inputs. {grouped:,} of them form {counted(len(groups), 'group')}."
    for group in groups[:LISTED]:
        yield ""
        nearest = f", nearest class: {group['nearest_class']}" if "rejected" in found else ""
        yield f"{group['name']} ({group['size']:,} rows{nearest})"
        yield from (f"  row {e['row']:<5} {excerpt(e)}".rstrip() for e in group["examples"])
    yield from more(len(groups) - LISTED)
