"""A study's results as plain text, Markdown and CSV. Users' text stays text in each."""

from __future__ import annotations

import csv
import io
import re
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

from grod._util.terminal import aligned, printable
from grod.data import neutralise_formula
from grod.report.document import Cell, Section, Table

TEXT_WIDTH = 100
# Markup, and the parts by which a renderer recognises a bare address.
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&~$#@]|:(?=\S)|(?<=www)\.", re.IGNORECASE)
CSV_COLUMNS = (
    *("method", "saw_real_outliers", "score", "ood", "metric", "seeds", "mean", "low", "high"),
    *("versus_ce", "versus_ce_low", "versus_ce_high", "verdict", "not_run"),
)


def plain_table(header: list[str], rows: Iterable[Sequence[str]], name_columns: int = 1) -> Table:
    return Table(header, [[Cell(text) for text in row] for row in rows], name_columns)


def as_text(sections: Iterable[Section]) -> str:
    lines = []
    for section in sections:
        lines += ["", printable(section.title)]
        for paragraph in section.paragraphs:
            lines += textwrap.wrap(
                printable(paragraph),
                TEXT_WIDTH,
                initial_indent="  ",
                subsequent_indent="    ",
                break_on_hyphens=False,
                break_long_words=False,
            )
        if table := section.table:
            lines += ["", *aligned(_texts(table), _holds_numbers(table))]
    return "\n".join(lines[1:])


def as_markdown(title: str, sections: Iterable[Section], figures: Iterable[str] = ()) -> str:
    """`figures` are the names of image files beside the document."""
    blocks = [f"# {title}"]
    for section in sections:
        blocks += [f"## {_literal(section.title)}", *map(_literal, section.paragraphs)]
        if table := section.table:
            header, *rows = ([_literal(text) for text in row] for row in _texts(table))
            rule = ["---:" if numbers else "---" for numbers in _holds_numbers(table)]
            blocks.append("\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows)))
    return "\n\n".join([*blocks, *(f"![{name}]({name})" for name in figures)]) + "\n"


def _literal(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", printable(text))


def _texts(table: Table) -> list[list[str]]:
    return [table.header, *([cell.text for cell in row] for row in table.rows)]


def _holds_numbers(table: Table) -> list[bool]:
    return [column >= table.name_columns for column in range(len(table.header))]


def as_csv(results: dict[str, Any]) -> str:
    """One row for each measurement in `Results.to_dict`, and one for each pair that cannot run."""
    rows = [{**entry, "not_run": entry["reason"]} for entry in results["not_run"]]
    text = io.StringIO()
    writer = csv.DictWriter(text, CSV_COLUMNS, extrasaction="ignore")
    writer.writeheader()
    for row in (*map(_flat, results["results"]), *rows):
        row["saw_real_outliers"] = results["methods"][row["method"]]["saw_real_outliers"]
        texts = {k: printable(neutralise_formula(v)) for k, v in row.items() if isinstance(v, str)}
        writer.writerow(row | texts)
    return text.getvalue()


def _flat(entry: dict[str, Any]) -> dict[str, Any]:
    versus = entry["versus_ce"] or {}
    row = {**entry, "seeds": len(entry["per_seed"]), "verdict": versus.get("verdict")}
    row["low"], row["high"] = entry["interval"] or (None, None)
    row["versus_ce"] = versus.get("mean")
    row["versus_ce_low"], row["versus_ce_high"] = versus.get("interval") or (None, None)
    return row
