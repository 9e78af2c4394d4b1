"""Write predictions as they come, and never over the user's own files."""

from __future__ import annotations

import csv
import io
import logging
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TextIO

from grod._util.disk.atomic import replace_file, reporting_full_disk
from grod._util.terminal import printable, printable_json
from grod.cli.tables import excerpt
from grod.data import ImageRef, Record, modality_of, neutralise_formula
from grod.data.cells import listing, quoted, valid_unicode
from grod.data.inputs import is_image_object
from grod.data.label_sets import NO_LABELS, SEPARATOR
from grod.errors import InputError

if TYPE_CHECKING:
    from grod.model import Prediction

    Pairs = Iterable[tuple[Record, Prediction]]

log = logging.getLogger(__name__)

_FIELDS = ("label", "unknown", "best_guess", "confidence", "ood_score", "p_value", "error")
_EXPLANATIONS = ("top_classes", "nearest")
# These come last, so that a script which counts columns finds the others where they were.
_LAST_FIELDS = ("alternatives", "truncated")
_LAST_EXPLANATIONS = ("words", "read_as", "margin")
# The table's widths come from its first rows: no more than the predictor decides at once.
_MEASURED_ROWS = 32
_WIDEST_SET = 48  # A longer list of labels pushes only its own line aside.
_HELD_ERRORS = 1_000
_READ_WIDTH = 300


def write_predictions(pairs: Pairs, format: Literal["table", "jsonl", "csv"], out: TextIO) -> None:
    """Write one entry for each pair, flushing each."""
    if format == "csv":
        entries = _csv(pairs, out.isatty())
    else:
        entries = _jsonl(pairs) if format == "jsonl" else _table(pairs)
    for entry in entries:
        out.write(entry + "\n")
        out.flush()


def _path(record: Record) -> str | None:
    """The file that a record came from, if it has one of its own."""
    if isinstance(record.input, ImageRef):
        return record.input.name
    path = record.columns.get("path")
    return path if isinstance(path, str) and record.columns.keys() <= {"path", "text"} else None


def _jsonl(pairs: Pairs) -> Iterator[str]:
    for record, prediction in pairs:
        path = _path(record)
        yield printable_json(prediction.to_dict() | ({"path": path} if path else {}))


def _csv(pairs: Pairs, terminal: bool) -> Iterator[str]:
    def line(values: Iterable[Any]) -> str:
        cells = (csv_cell(value) for value in values)
        text = io.StringIO()
        # The writer quotes only the line breaks of its own terminator, so that needs both.
        csv.writer(text, lineterminator="\r\n").writerow(
            map(printable, cells) if terminal else cells
        )
        return text.getvalue().removesuffix("\r\n")

    # An error entry does not show whether the others have explanations, so wait for a decision.
    remaining, head = iter(pairs), []
    for pair in islice(remaining, _HELD_ERRORS):
        head.append(pair)
        if pair[1].error is None:
            break
    explained = len(head) == _HELD_ERRORS or any(p.top_classes is not None for _, p in head)
    last = (*_EXPLANATIONS, *_LAST_FIELDS, *_LAST_EXPLANATIONS) if explained else _LAST_FIELDS
    is_text = head and (isinstance(head[-1][0].input, str) or head[-1][0].input is None)
    if any(p.labels is not None for _, p in head):
        fields = (_FIELDS[0], "labels", *_FIELDS[1:], *last)
    else:
        fields = _FIELDS + last + (("also",) if is_text else ())
    own = dict.fromkeys(name for record, _ in head for name in own_cells(record))
    yield line(["row", *renamed(list(own), {"row", *fields}), *fields])
    late: set[str] = set()
    for record, prediction in chain(head, remaining):
        cells = own_cells(record)
        late.update(islice(cells.keys() - own, max(0, 100 - len(late))))
        answer = vars(prediction) | {"also": prediction.also or None, "labels": _set(prediction)}
        yield line([record.row, *map(cells.get, own), *(answer[name] for name in fields)])
    if late:
        names = listing(map(quoted, sorted(late)))
        log.warning(f"The CSV output lacks columns that only later rows have: {names}.")


def _set(prediction: Prediction, separator: str = SEPARATOR) -> str | None:
    """A multi-label model's labels, the likeliest first."""
    return (
        None if prediction.unknown else separator.join(map(str, prediction.labels or [NO_LABELS]))
    )


def own_cells(record: Record) -> dict[str, Any]:
    if record.columns:
        return record.columns
    return {"text": record.input} if isinstance(record.input, str) else {}


def renamed(names: list[str], reserved: set[str]) -> list[str]:
    """The input's own `label` becomes `input_label`."""
    taken, result = reserved | set(names), []
    for name in names:
        if name in reserved:
            while name in taken:
                name = f"input_{name}"
            taken.add(name)
        result.append(name)
    return result


def csv_cell(value: Any) -> str:
    if is_image_object(value):
        value = value.get("path") if isinstance(value, dict) else getattr(value, "filename", None)
    if getattr(value, "ndim", 0):
        value = value.tolist()
    if isinstance(value, bytes):
        value = value.decode()
    if value is None:
        return ""
    if isinstance(value, bool | list | dict):
        # A spreadsheet may start a cell after ";". JSON can spell it another way.
        return printable_json(value).replace(";", r"\u003b")
    return neutralise_formula(valid_unicode(str(value)))


def _table(pairs: Pairs) -> Iterator[str]:
    from rich.cells import cell_len

    remaining = iter(pairs)
    head = list(islice(remaining, _MEASURED_ROWS))
    width = max([len("decision"), *(cell_len(_decision(prediction)) for _, prediction in head)])
    if any(prediction.labels is not None for _, prediction in head):
        width = min(width, _WIDEST_SET)

    def line(row: Any, decision: str, confidence: str, p_value: str, shown: str) -> str:
        padding = " " * (width - cell_len(decision))
        return f"{row:>5}  {decision}{padding}  {confidence:>10}  {p_value:>7}  {shown}".rstrip()

    yield line("row", "decision", "confidence", "p-value", "input")
    for record, p in chain(head, remaining):
        if p.error is not None:
            yield line(p.row, _decision(p), "", "", printable(p.error))
            continue
        shown = printable(_path(record) or _excerpt(record))
        shown += " (truncated)" * p.truncated + " (unreadable)" * p.unreadable
        # It supposes a known class, so beside "unknown" it would read as a contradiction.
        confidence = "-" if p.unknown else f"{p.confidence:.3f}"
        yield line(p.row, _decision(p), confidence, f"{p.p_value:.3f}", shown)
        yield from (" " * 9 + reason for reason in _explanation(p))


def _decision(prediction: Prediction) -> str:
    if prediction.error is not None:
        return "error"
    if prediction.unknown:
        return f"unknown (best guess: {printable(str(prediction.best_guess))})"
    if prediction.labels is not None:
        return printable(str(_set(prediction, ", ")))
    return printable(str(prediction.label))


def _excerpt(record: Record) -> str:
    assert record.input is not None
    kind = modality_of(record.input)
    return excerpt({"text": kind.describe(record.input)}) or f"({kind.name})"


def _explanation(prediction: Prediction) -> Iterator[str]:
    if prediction.also:
        yield printable(f"also: {', '.join(map(str, prediction.also))}")
    if prediction.read_as is not None:
        yield f"read as: {quoted(prediction.read_as, _READ_WIDTH)}"
    if prediction.alternatives:
        yield printable(f"alternatives: {', '.join(map(str, prediction.alternatives))}")
    if prediction.words:
        words = (f"{each['word']} {each['weight']:.0%}" for each in prediction.words)
        title = "least familiar" if prediction.unknown else "deciding"
        yield printable(f"{title} words: {', '.join(words)}")
    if prediction.top_classes:
        classes = (f"{c['label']} {c['probability']:.3f}" for c in prediction.top_classes)
        proviso = ", if it is of any" * prediction.unknown
        yield printable(f"top classes{proviso}: {', '.join(classes)}")
    if (margin := prediction.margin) is not None and not prediction.unreadable:
        side = "past" if margin < 0 else "inside"
        yield f"margin: {abs(margin):.2f} standard deviations {side} the threshold"
    for near in prediction.nearest or []:
        shown = printable(excerpt(near))
        yield (
            f"nearest: {printable(str(near['label']))}, similarity {near['similarity']:.3f}, "
            f"training row {near['row']}{': ' if shown else ''}{shown}"
        )


@contextmanager
def open_output(path: Path | None, protected: Sequence[Path]) -> Iterator[TextIO]:
    """Standard output, or a file that is neither one of `protected` nor inside one.

    A new file fills as the run goes, and is removed if the run fails. An existing file is replaced
    only once the run has succeeded.
    """
    if path is None or str(path) in ("-", "/dev/stdout"):
        with reporting_full_disk("standard output"):
            yield sys.stdout
            sys.stdout.flush()
        return
    check_unprotected(path, protected)
    if os.path.isfile(path) and not os.access(path, os.W_OK):
        raise InputError(f"Cannot write to {printable(str(path))}: it is read-only.")
    with (
        replace_file(path, visibly=True) as draft,
        draft.open("w", encoding="utf-8", newline="") as out,
    ):
        yield out


def check_unprotected(path: Path, protected: Sequence[Path], flag: str = "-o") -> None:
    """Refuse an output that is one of `protected`, or lies inside one."""
    # A link counts both where it lies and where it leads.
    lies, leads = Path(os.path.realpath(path.parent), path.name), Path(os.path.realpath(path))
    places = {leads, *leads.parents, *(lies.parents if path.name != ".." else ())}
    for kept in protected:
        links = kept.iterdir() if os.path.isdir(kept) else ()
        for owned in (Path("/dev/stdin") if str(kept) == "-" else kept, *links):
            if any(_same(place, owned) for place in places):
                raise InputError(
                    f"The output {printable(str(path))} would overwrite or change "
                    f"{printable(str(kept))}, which this command reads. Give {flag} another path."
                )


def _same(first: Path, second: Path) -> bool:
    with suppress(OSError):
        return first.samefile(second)
    return False
