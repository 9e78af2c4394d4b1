"""What the review has done to the model, so that taking something back can reach it too."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from grod._util.disk.atomic import replace_file
from grod.errors import InputError
from grod.review.journal import Journal
from grod.review.plan import Edit

Replaced = list[dict[str, Any]]  # an input's rows in the bank, as their labels and previews


class Ledger:
    """It is written before the model is, so a kill in between leaves only an unused entry."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "applied.json"
        try:
            stored = json.loads(self._path.read_bytes()) if self._path.exists() else {}
        except ValueError:
            raise InputError(
                f"{self._path} is damaged. Delete it to go on: every label stays."
            ) from None
        # The edits that each version of the model has, by its fingerprint. The last is the latest.
        self._edits: dict[str, list[dict[str, Any]]] = stored.get("edits", {})
        # The versions that were made from the labels alone.
        self.founded: list[str] = stored.get("founded", [])
        # The labels that the model had for its own examples, before the review changed them.
        self._replaced: dict[str, Replaced] = stored.get("replaced", {})

    def applied(self, version: str) -> list[Edit]:
        """Another command's version is taken to come from the latest."""
        latest = next(reversed(self._edits.values()), [])
        return [Edit(**each) for each in self._edits.get(version, latest)]

    def pending(self, version: str, journal: Journal) -> list[Edit]:
        """What would bring that version's classes in line with the journal."""
        applied, edits = self.applied(version), journal.edits
        have, wanted = ({each.id for each in group} for group in (applied, edits))
        undone = [each for each in reversed(applied) if each.id in journal.edit_ids - wanted]
        reversals = filter(None, (each.inverse() for each in undone))
        return [*reversals, *(each for each in edits if each.id not in have)]

    def replaced(self, digest: int) -> Replaced:
        return self._replaced.get(str(digest), [])

    def record(
        self,
        old: str,
        new: str,
        edits: list[Edit],
        replaced: Mapping[int, Replaced],
        founded: bool = False,
    ) -> None:
        self._edits[old] = [*map(asdict, self.applied(old))]
        self._edits.pop(new, None)
        self._edits[new] = [*map(asdict, edits)]
        self._replaced |= {str(digest): rows for digest, rows in replaced.items()}
        self.founded += [new] * founded
        stored = {"edits": self._edits, "founded": self.founded, "replaced": self._replaced}
        with replace_file(self._path) as draft:
            draft.write_text(json.dumps(stored), encoding="utf-8")

    def note(self, version: str) -> None:
        """That the review goes on with this version, which it did not make."""
        if any(self._edits.values()):
            self.record(version, version, self.applied(version), {})
