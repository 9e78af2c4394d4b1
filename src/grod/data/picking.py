"""What choosing the input column and choosing the label column share."""

import logging
from dataclasses import dataclass

from grod.data import names
from grod.data.cells import listing, quoted
from grod.data.column import Column
from grod.data.labels import fold
from grod.data.table import Request, Row, Table
from grod.errors import InputError, option

log = logging.getLogger(__name__)


@dataclass
class Picker:
    table: Table
    sample: list[Row]
    request: Request
    columns: list[Column]

    def _mention(self, rivals: list[Column], chosen: Column, role: str, setting: str) -> None:
        if rivals:
            log.info(
                f"{self.table.source}: the {role} could also be {self._describe(rivals)}. "
                f"Using {quoted(chosen.name)}; {option(setting)} chooses another."
            )

    def _only(self, found: list[Column], role: str, setting: str, trained: str | None) -> Column:
        if len(found) == 1:
            return found[0]
        if trained and (column := named_column(found, trained)):
            return column
        raise InputError(
            f"{self.table.source}: cannot tell which column is the {role}. The candidates are "
            f"{self._describe(found or self.columns)}. Choose one with {option(setting)}."
        )

    def _describe(self, columns: list[Column]) -> str:
        def describe(column: Column) -> str:
            unnamed = column.name.isdecimal() and column.texts
            return quoted(column.name) + (
                f" (as in {quoted(column.texts[0], 30)})" if unnamed else ""
            )

        return listing(map(describe, columns), 20)


def named_column(columns: list[Column], name: str) -> Column | None:
    exact = [c for c in columns if c.name == name]
    return next(iter(exact or [c for c in columns if fold(c.name) == fold(name)]), None)


def best_named(columns: list[Column], groups: list[frozenset[str]]) -> list[Column]:
    """The columns with the likeliest name, or all of them if no name is a usual one."""
    ranks = [names.rank(column.name, groups) for column in columns]
    best = min((rank for rank in ranks if rank is not None), default=None)
    return [column for column, rank in zip(columns, ranks, strict=True) if rank == best]
