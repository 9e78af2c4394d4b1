"""The classes as they will be once the labels are applied, which is how the page names them."""

from __future__ import annotations

import re
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from grod.data import label_name
from grod.data.cells import quoted
from grod.data.joining import UNKNOWN_LABEL
from grod.data.label_sets import NO_LABELS, SEPARATOR, label_set, names_in
from grod.data.labels import label_key
from grod.data.limits import MAX_LABEL_CHARS
from grod.errors import InputError
from grod.model import Model

Kind = Literal["rename", "merge", "remove", "describe", "bound"]
# What people type when they mean that an input belongs to no class.
OUT_OF_SCOPE = re.compile(r"\W*(unknown|oos|out[\W_]*of[\W_]*scope)\W*", re.IGNORECASE)


@dataclass(frozen=True)
class Edit:
    """A change to one class. `value` is its new name, the class that it joins, and so on."""

    kind: Kind
    name: str
    value: Any = None
    before: Any = None
    id: str = field(default_factory=lambda: secrets.token_hex(6))

    def inverse(self) -> Edit | None:
        """A merge or a removal forgets which examples the class had."""
        if self.kind == "rename":
            return replace(self, name=self.value, value=self.name)
        is_lossy = self.kind in ("merge", "remove")
        return None if is_lossy else replace(self, value=self.before, before=self.value)


class Plan:
    """`edits` are those that the model does not have yet, and `labels` are the person's."""

    def __init__(
        self, model: Model | None, edits: Sequence[Edit], labels: Iterable[str], multi_label: bool
    ) -> None:
        self.edits, self.multi_label = edits, multi_label
        info, bound = model and model.info, model and model.calibration.bound
        # What becomes of each of the model's classes. None is removal.
        self.fate: dict[str, str | None] = {name: name for name in (model.labels if model else ())}
        self.descriptions: dict[str, str] = dict(info.descriptions) if info else {}
        self.bounds = {k: each.max_error for k, each in bound.classes.items()} if bound else {}
        self.former: dict[str, str] = dict(info.renamed_classes) if info else {}
        self._removed = set(map(label_key, info.removed_classes if info else ()))
        self._marks = set(map(label_key, info.unknown_marks if info else ()))
        for edit in edits:
            self._replay(edit)
        kept = (name for name in self.fate.values() if name and name != UNKNOWN_LABEL)
        self._classes = {label_key(name): name for name in kept}
        self._former = {label_key(old): new for old, new in self.former.items()}
        self.new: list[str] = []
        for name in dict.fromkeys(name for label in labels for name in self.split(label)):
            name = self._present(name)
            if name != UNKNOWN_LABEL and label_key(name) not in {*self._classes, *self._removed}:
                self._classes[label_key(name)] = name
                self.new.append(name)

    def _replay(self, edit: Edit) -> None:
        name, value = edit.name, edit.value
        if name not in self.fate.values():  # Another command may have renamed it since.
            name = self.former.get(name, name)
        if edit.kind in ("describe", "bound"):
            settings: dict[str, Any] = self.descriptions if edit.kind == "describe" else self.bounds
            settings.pop(name, None)
            settings |= {} if value is None else {name: value}
            return
        self.fate = {old: value if new == name else new for old, new in self.fate.items()}
        former = {old: value if new == name else new for old, new in self.former.items()}
        former |= {name: value} if name in self.fate else {}
        self.former = {old: new for old, new in former.items() if new and old != value}
        self._removed.discard(label_key(value))
        described, bound = self.descriptions.pop(name, None), self.bounds.pop(name, None)
        if value not in (None, UNKNOWN_LABEL) and described is not None:
            texts = [self.descriptions.get(value), described]
            self.descriptions[value] = "; ".join(filter(None, texts))
        if value not in (None, UNKNOWN_LABEL) and bound is not None:
            self.bounds[value] = min(bound, self.bounds.get(value, 1))

    @property
    def classes(self) -> list[str]:
        return list(self._classes.values())

    def find(self, name: str) -> str | None:
        """The class that is spelled so, but for case and spacing."""
        return self._classes.get(label_key(name))

    def split(self, label: str) -> list[str]:
        """The classes in a label."""
        if label == UNKNOWN_LABEL:
            return []
        return names_in(label) if self.multi_label else [label]

    def join(self, names: Sequence[str]) -> str:
        known = [name for name in names if name != UNKNOWN_LABEL]
        if names and not known:
            return UNKNOWN_LABEL
        return label_set(known) if self.multi_label else known[0]

    def present(self, label: str) -> str:
        """A label in the classes' present names and spellings."""
        if label == UNKNOWN_LABEL:
            return label
        return self.join([self._present(label_name(x) or x) for x in self.split(label)])

    def _present(self, name: str) -> str:
        key = label_key(name)
        if key not in self._classes and (key in self._marks or OUT_OF_SCOPE.fullmatch(name)):
            return UNKNOWN_LABEL
        return self._classes.get(key) or self._former.get(key, name)

    def planned(self, label: str) -> str:
        """The same for a label that the model gave, or has for an example."""
        if label == UNKNOWN_LABEL:
            return label
        return self.join([self.fate.get(x) or self._present(x) for x in self.split(label)])

    def was_removed(self, name: str) -> bool:
        """Whether an update took this class out of the model, so that no old label restores it."""
        return label_key(name) in self._removed and self.find(name) is None

    def teachable(self, label: str) -> str | None:
        """Without the classes that were removed, or None if nothing else is left."""
        names = self.split(label)
        kept = [name for name in names if not self.was_removed(name)]
        return label if kept == names else self.join(kept) if kept else None

    def typed(self, given: Sequence[str]) -> str:
        """The label for the names that a person chose or typed."""
        if not self.multi_label and len(given) != 1:
            raise InputError("This model gives each input one class, so choose one.")
        names = [self._present(self.checked(name)) for name in given]
        if UNKNOWN_LABEL in names and len(set(names)) > 1:
            raise InputError(
                "Something that is out of scope has no class. Choose one or the other."
            )
        for name in filter(self.was_removed, names):
            raise InputError(
                f"The class {quoted(name)} was removed from this model. Choose another name."
            )
        return self.join(names)

    def checked(self, given: str) -> str:
        name = label_name(given)
        if name is None or len(name) > MAX_LABEL_CHARS:
            raise InputError(f"A class needs a name of 1 to {MAX_LABEL_CHARS:,} characters.")
        if self.multi_label and (SEPARATOR in name or name == NO_LABELS):
            raise InputError(
                f"A class cannot be named {NO_LABELS}, or have {SEPARATOR} in its name."
            )
        return name

    def is_reserved(self, name: str) -> bool:
        return label_key(name) in self._marks or bool(OUT_OF_SCOPE.fullmatch(name))


def spoken(label: str, multi_label: bool) -> str:
    """A label in a sentence."""
    if label == UNKNOWN_LABEL:
        return "out of scope"
    return (" + ".join(names_in(label)) or "none of the classes") if multi_label else label
