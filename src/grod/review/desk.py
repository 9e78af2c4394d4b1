"""What every screen works on: the traffic, the labels, and the model if there is one yet."""

from __future__ import annotations

import logging
import secrets
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from grod.data import Input
from grod.data.cells import counted
from grod.embeddings import Embeddings
from grod.errors import InputError
from grod.model import Model
from grod.model.finding import find_inputs
from grod.review.captions import Caption, own_captions
from grod.review.founding import Founding
from grod.review.journal import Action, Journal
from grod.review.judging import Codes, Judged
from grod.review.labels import AUDIT, GROUP, ID, SEARCH, Label
from grod.review.ledger import Ledger
from grod.review.plan import Plan, spoken
from grod.review.pool import Pool, inputs_of, is_gone
from grod.review.showing import FORMS
from grod.review.sources import Source
from grod.review.versions import Versions

log = logging.getLogger(__name__)

T = TypeVar("T")


class Desk:
    """`start` has a remembering embedder."""

    def __init__(
        self, start: Model | Founding, source: Source, journal: Journal, versions: Versions
    ) -> None:
        self.journal, self.versions, self.ledger = journal, versions, Ledger(journal.file.folder)
        self.pool, self.codes, self.noun = Pool(source), Codes(), FORMS[source.modality].noun
        self.multi_label = start.info.options.multi_label
        self._run, self._reader = secrets.token_hex(4), start
        self._memos: dict[str, tuple[Any, Any]] = {}
        self._own: dict[int, Input | None] = {}  # the model's examples, as far as they are found
        self.judged: Judged | None = None
        self.founding = start if isinstance(start, Founding) else None
        arrivals = source.arrivals()
        self.pool.add(self.pool.encode(inputs_of(arrivals), self.embed), arrivals)
        if isinstance(start, Model):
            self.take(start)
        self.refresh()

    @property
    def model(self) -> Model | None:
        return self.judged.model if self.judged else None

    @property
    def revision(self) -> str:
        return f"{self._run}-{self.versions.current}-{self.journal.changes}"

    def take(self, model: Model) -> None:
        """Go on with this model, which embeds as the one before did."""
        self.judged, self._reader = Judged(model, self.pool, self.codes), model
        is_founded = self.versions.current in self.ledger.founded
        self.founding = (self.founding or Founding.of(model)) if is_founded else None
        keys = set(model.detector.bank.digests.tolist()) - self._own.keys()
        if wanted := keys - self.pool.place_of.keys():
            self._own |= dict.fromkeys(wanted) | find_inputs(model, wanted)

    def refresh(self) -> None:
        """Bring the labels' names and the pool up to date with whatever has changed."""
        self.journal.refresh()
        if renamed := self.memo("names", lambda: self.journal.respell(self.plan.present)):
            path = self.journal.file.path
            log.info(f"Gave {counted(renamed, 'label')} in {path} their class's present name.")
        self.memo("labelled inputs", lambda: self.adopt(self.journal.label_of))

    def memo(self, name: str, compute: Callable[[], T], as_of: Any = None) -> T:
        """A result that holds until the labels or the model change, or else until `as_of` does."""
        as_of = self.revision if as_of is None else as_of
        if name not in self._memos or self._memos[name][0] != as_of:
            self._memos[name] = as_of, compute()
        return self._memos[name][1]

    @property
    def moment(self) -> tuple[str, int]:
        """It changes with the traffic too."""
        return self.revision, self.pool.changes

    @property
    def plan(self) -> Plan:
        def plan() -> Plan:
            edits = self.ledger.pending(self.versions.current, self.journal)
            return Plan(self.model, edits, self.journal.names, self.multi_label)

        return self.memo("plan", plan)

    def embed(self, inputs: Sequence[Input]) -> Embeddings:
        return self._reader.embedder.embed(self._reader.preparation.read(inputs))

    def adopt(self, digests: Iterable[int]) -> None:
        """Add inputs from outside the traffic to the pool, as far as they can be read."""
        found = {key: self.input_of(key) for key in digests if key not in self.pool.place_of}
        usable = {key: item for key, item in found.items() if item is not None}
        self.pool.add(self.pool.encode(usable, self.embed))

    def input_of(self, digest: int) -> Input | None:
        """Wherever it can still be read."""
        return next((x for x in self._copies(digest) if x is not None and not is_gone(x)), None)

    def _copies(self, digest: int) -> Iterable[Input | None]:
        if digest in self.pool.place_of:
            yield self.pool.inputs[self.pool.place_of[digest]]
        yield self._own.get(digest)
        for each in (self.journal.rows_of.get(digest) or self.journal.seen.get(digest, []))[:1]:
            with suppress(InputError):
                yield self.journal.file.input_of(each.content)

    def shown(self, digest: int) -> dict[str, Any]:
        # A string, because JavaScript's numbers cannot hold a digest.
        found = {"id": str(digest), "repeats": self.pool.repeats[digest]}
        found["label"] = self.journal.label_of.get(digest)
        if (item := self.input_of(digest)) is None:
            return found | {"gone": True}
        return found | FORMS[self.pool.modality].show(item, digest, self.caption(digest))

    def caption(self, digest: int) -> Caption:
        if self.pool.modality != "vector":
            return "", {}
        row = self.pool.rows[self.pool.newest[digest]] if digest in self.pool.newest else None
        if row and row.caption:
            return row.caption, row.cells
        info = self._reader.info
        own = self.memo("captions", lambda: own_captions(info), info.locations)
        if (caption := own.get(digest, ("", {})))[0] or not row:
            return caption
        return f"Row {row.number:,} of {Path(self.pool.source.name).name}", row.cells

    def new_label(self, digest: int, label: str, origin: str, index: int | None = None) -> Label:
        """`index` is that of the row which it is for, if that matters."""
        if (item := self.input_of(digest)) is None:
            raise InputError(f"That {self.noun} has been deleted, so it cannot be labelled.")
        rows = self.journal.rows_of.get(digest)
        reused = rows and not is_gone(self.journal.file.input_of(rows[0].content))
        content = rows[0].content if rows and reused else self.journal.file.content_of(item)
        if (at := self.pool.newest.get(digest) if index is None else index) is None:
            return Label(digest, content, label, origin, self.row_in_bank(digest))
        row = self.pool.rows[at]
        return Label(digest, content, label, origin, row.number, {ID: row.id} if row.id else {})

    def row_in_bank(self, digest: int) -> int:
        """The row that one of the model's examples had in its file, or 0."""
        if self.model is None:
            return 0
        bank = self.model.detector.bank
        return next((bank.previews[i]["row"] for i in (bank.digests == digest).nonzero()[0]), 0)

    def giving(self, digests: Sequence[int], label: str, view: str) -> Action:
        """A label by hand. An input that has one keeps its origin, so a sampled row stays one."""
        added = []
        for digest in dict.fromkeys(digests):
            own = [x for x in self.journal.rows_of.get(digest, ()) if x.origin != GROUP]
            origin = AUDIT if digest in self._own and digest not in self.pool.repeats else SEARCH
            added.append(
                replace(own[0], label=label) if own else self.new_label(digest, label, origin)
            )
        return Action(self.summary(len(added), label), view, digests[0], added)

    def summary(self, count: int, label: str) -> str:
        return f"Labelled {counted(count, self.noun)} as {spoken(label, self.multi_label)}"
