"""The Python functions that need no model. docs/reference/python.md is their reference."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from grod import operations
from grod._util.progress import notices
from grod.embedders import Access
from grod.options import Options
from grod.traffic.group_file import save_groups


def discover(
    X: Any,
    *,
    output: str | os.PathLike[str] | None = None,
    backbone: str | os.PathLike[str] | Callable[[list[Any]], Any] | None = None,
    embeddings_url: str | None = None,
    device: str | None = None,
    verbose: bool = True,
    **reading: Any,
) -> dict[str, Any]:
    """What `grod discover DATA --json` prints: texts, images or vectors in named groups.

    `output` names a CSV to write them to, which can be edited and given to `Classifier.fit`.
    `reading` is a column option or `encoding`, and the others are as `Classifier` takes them.
    """
    function = backbone if callable(backbone) else None
    name = None if backbone is None or function is not None else str(backbone)
    access = Access(function=function, embeddings_url=embeddings_url)
    with notices(verbose):
        found, examples = operations.propose_classes(
            operations.Data([X], None, reading), Options(backbone=name, device=device), access
        )
    if output is not None:
        save_groups(found, examples, output)
    return found
