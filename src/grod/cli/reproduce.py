"""`grod reproduce`"""

from __future__ import annotations

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from grod.cli import common
from grod.errors import InputError

log = logging.getLogger(__name__)

Name = Literal[
    "gaussian",
    "cifar10",
    "cifar100",
    "imagenet200",
    "clinc150",
    "imdb",
    "ablation",
    "cost",
    "features",
]


def reproduce(
    name: Annotated[Name, typer.Argument(metavar="NAME", help="The experiment.")],
    output: Annotated[
        Path,
        typer.Option("-o", "--output", metavar="DIR", help="The folder for runs and results."),
    ],
    data: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Local data sets, as DIR/SET/SPLIT. [default: the hub]"),
    ] = None,
    scale: Annotated[
        Literal["cpu", "backbone", "paper"],
        typer.Option(
            help="cpu is reduced to fit a CPU, backbone is reduced but keeps the paper's "
            "backbone, and paper is the published protocol."
        ),
    ] = "cpu",
    seeds: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=1, help="Runs of each method. Two or more give intervals. [default: 1]"
        ),
    ] = None,
    backbone: Annotated[
        str | None, typer.Option(help="A Hugging Face model in place of the scale's own.")
    ] = None,
    device: common.Device = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only print what would run, and for how long.")
    ] = False,
) -> None:
    """Run one of the GROD paper's experiments.

    NAME is gaussian, cifar10, cifar100, imagenet200, clinc150, imdb, ablation, cost or features.
    Repeat the command to resume it. Experiments with the same -o share their runs. The
    experiment gaussian is the same at every scale, reads no data, and takes no --seeds, --backbone
    or --device.
    """
    from grod.cli.writers import check_unprotected

    if common.under_torchrun():
        raise InputError("grod reproduce runs in one process. Start it without torchrun.")
    if data is not None and not data.is_dir():
        raise InputError(f"--data {data} is not a folder.")
    if output.exists() and not output.is_dir():
        raise InputError(f"{output} is a file. Give -o the name of a folder.")
    check_unprotected(output, [Path(each) for each in (data, backbone) if each])
    run: Callable[[], str]
    if name == "gaussian":
        if seeds or backbone or device:
            raise InputError("gaussian has one protocol: drop --seeds, --backbone and --device.")
        from grod.studies.reproduce import gaussian

        plan, run = gaussian.describe(), partial(gaussian.run, output)
    else:
        from grod.studies.reproduce.reproduction import Reproduction

        reproduction = Reproduction(name, scale, output, data, backbone, seeds or 1, device)
        plan, run = reproduction.describe(), reproduction.run
    if dry_run:
        print(plan)
        return
    for line in plan.splitlines():
        log.info(line)
    try:
        print(run())
    except KeyboardInterrupt:
        log.warning("Interrupted. Repeat the command to continue.")
        raise typer.Exit(1) from None
