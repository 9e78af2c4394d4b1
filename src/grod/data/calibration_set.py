"""Read data that may or may not have labels, for a model whose classes are known."""

import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from grod.data.decided import answer_columns
from grod.data.examples import Columns, Examples, Modality
from grod.data.label_column import are_true_labels
from grod.data.reading import read_request
from grod.data.table import make_request
from grod.errors import InputError

log = logging.getLogger(__name__)


def read_calibration_set(
    source: Any,
    *,
    modality: Modality,
    prefer: tuple[Columns | None, str | None],
    classes: Sequence[str],
    needs_labels: bool = False,
    **choices: Any,
) -> Examples:
    """As `read_with_any_labels`, with a warning for a model's decisions that nobody labelled.

    The caller leaves out the rows whose origin does not suit it.
    """
    examples = read_with_any_labels(
        source,
        modality=modality,
        prefer=prefer,
        classes=classes,
        needs_labels=needs_labels,
        **choices,
    )
    if answer_columns(examples.columns) and not any(examples.labels):
        log.warning(
            f"{examples.source} holds a model's decisions and no true labels, so every row counts "
            "as known, the rejected ones too. Label a random sample of it instead."
        )
    return examples


def read_with_any_labels(
    source: Any, *, classes: Sequence[str], needs_labels: bool = False, **choices: Any
) -> Examples:
    """Take labels only if they are in the training column, or some of them name one of `classes`.

    `choices` are those of `read_examples`.
    """
    request = make_request(labelled=True, classes=tuple(classes), **choices)
    if needs_labels or request.label_column is not None:
        return read_request(source, request)
    # A folder's labels are its layout, which decides what its rows are in the first place.
    if isinstance(source, str | os.PathLike) and os.path.isdir(os.path.expanduser(source)):
        with suppress(InputError):
            examples = read_request(source, request)
            if are_true_labels(examples.label_column, examples.labels, request):
                return examples
    return read_request(source, make_request(labelled=False, classes=request.classes, **choices))
