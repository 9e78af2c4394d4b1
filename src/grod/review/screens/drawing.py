"""The order in which the random sample draws the rows, and which of them it has."""

from __future__ import annotations

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from grod.review.desk import Desk
from grod.review.growing import Growing
from grod.review.labels import ID, SAMPLE

_DRAWN_FROM = "drawn from "


class Drawing:
    """A row's lot comes from its id or its input, so it holds as DATA grows, shrinks or shifts."""

    def __init__(self, desk: Desk) -> None:
        self.desk, self.pool = desk, desk.pool
        self._lots, self._order = Growing(np.uint64), np.arange(0)
        self._of_digest: dict[int, list[int]] = defaultdict(list)
        self._named: dict[str | tuple[int, int], int] = {}
        self.mark = _DRAWN_FROM + os.path.abspath(self.pool.source.name)

    def waiting(self) -> Iterator[int]:
        """No row is passed over, whatever the model or another screen made of it."""
        if len(self._lots) < len(self.pool.rows):
            self._extend()
        done = self.desk.memo("drawn", self._done, self.desk.moment)
        return (int(index) for index in self._order if index not in done)

    def _extend(self) -> None:
        lots = []
        for index in range(len(self._lots), len(self.pool.rows)):
            row = self.pool.rows[index]
            name = row.id or f"{row.digest} {len(self._of_digest[row.digest])}"
            lots.append(hashlib.blake2b(name.encode(errors="replace"), digest_size=8).digest())
            self._of_digest[row.digest].append(index)
            self._named |= {(row.digest, row.number): index, row.id: index}
        self._lots.extend(np.frombuffer(b"".join(lots), "<u8"))
        self._order = self._lots.array.argsort(kind="stable")

    def _done(self) -> set[int]:
        """A label whose row has moved within the same DATA is found by its input."""
        done, moved, journal = set[int](), [], self.desk.journal
        for each in journal.of_origin(SAMPLE):
            id = each.others.get(ID)
            index = self._named.get(id or (each.digest, each.row))
            if index is not None and self.pool.rows[index].digest == each.digest:
                done.add(index)
            elif not id:
                moved.append(each.digest)
        sources = {mark for mark in journal.marks if mark.startswith(_DRAWN_FROM)}
        for digest in moved if not sources or self.mark in sources else ():
            free = [index for index in self._of_digest.get(digest, ()) if index not in done]
            done.update(sorted(free, key=self._lots.array.__getitem__)[:1])
        return done
