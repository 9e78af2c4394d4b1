"""Change a model's bank and fit its detector again. Only new inputs are encoded."""

from __future__ import annotations

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from grod.data import Examples, match_labels
from grod.data.cells import counted, listing, quoted
from grod.data.joining import UNKNOWN_LABEL, digests_of, renamed_classes
from grod.data.label_sets import check_label_names, names_in
from grod.data.labels import checked_label, label_key, lookalikes
from grod.data.limits import MAX_CLASSES
from grod.data.origins import GROUP, by_person
from grod.detector.bank import UNASKED, UNKNOWN, Bank
from grod.detector.calibration import Calibration
from grod.detector.calibration_rows import CalibrationSet
from grod.detector.detector import Detector
from grod.detector.fitting import check_size
from grod.detector.routing import ClassBound, OutOfReach
from grod.detector.votes import VOTES
from grod.embedders.batches import embed_finite
from grod.embeddings import Embeddings
from grod.errors import InputError, option
from grod.model.bank_rows import bank_of, truth_of
from grod.model.calibrating import classes_named, require_label
from grod.model.class_names import with_class_names
from grod.model.finding import with_fingerprints
from grod.model.label_origins import teaching_rows
from grod.model.model import Model
from grod.model.summary import SURPRISE, warn_of_weaknesses

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Changes:
    added: int = 0  # rows of known classes
    added_unknowns: int = 0
    relabelled: int = 0  # inputs
    unchanged: int = 0  # inputs that were given again with the label that they had
    new_classes: list[str] = field(default_factory=list)
    removed_classes: dict[str, int] = field(default_factory=dict)  # with the rows that each had
    renamed_classes: dict[str, str] = field(default_factory=dict)

    def describe(self) -> list[str]:
        removed = (f"{quoted(k)} ({counted(n, 'row')})" for k, n in self.removed_classes.items())
        renamed = (f"{quoted(old)} to {quoted(new)}" for old, new in self.renamed_classes.items())
        facts = {
            "Added": self.added and counted(self.added, "example"),
            "Added as unknown": self.added_unknowns and counted(self.added_unknowns, "example"),
            "Relabelled": self.relabelled and counted(self.relabelled, "input"),
            "Already there": self.unchanged and counted(self.unchanged, "input"),
            "New classes": listing(map(quoted, self.new_classes), 20),
            "Removed classes": listing(removed, 20),
            "Renamed": listing(renamed, 20),
        }
        return [f"{name}: {value}." for name, value in facts.items() if value]


def check_updatable(model: Model) -> None:
    scorer = model.detector.scorer
    if scorer.name != VOTES:
        raise InputError(
            f"This model decides with a fixed head and the score '{scorer.name}', so it cannot "
            f"take new rows. Train again, with {option('score', 'votes')}, to get one that can."
        )
    if not (len(model.detector.bank) or model.detector.bank.names):
        raise InputError(
            "This export was made without its examples, and an update fits the detector on those "
            "again. Update its model, or export that again with them."
        )
    if "max_rows" not in scorer.settings:
        raise InputError(
            "This export is from an earlier version of grod, which kept too little of each example "
            "to learn from. Update its model, or export that again to get an export that learns."
        )


def check_tunable(model: Model) -> None:
    flag = option("fine_tune")
    if model.embedder.folder_kind == "export":
        raise InputError(f"{flag} cannot train an export. Fine-tune its model, and export again.")
    if model.embedder.kind != "transformer":
        raise InputError(
            f"{flag} needs a transformer of the model's own, and this model has none. Update it "
            "without that option."
        )
    if not model.info.options.keep_examples:
        raise InputError(
            f"{flag} reads the model's examples again, and this model did not keep them. Train "
            f"again on all your data, with {option('keep_examples')}, or update without {flag}."
        )


def update_model(
    model: Model,
    examples: Examples | None = None,
    *,
    unknown_label: str | None = None,
    remove: Sequence[str] = (),
    rename: Mapping[str, str] | None = None,
    warn: bool = True,
) -> tuple[Model, Changes]:
    """Remove classes, then rename classes, then add the examples. `model` itself is unchanged."""
    check_updatable(model)
    rename = rename or {}
    if examples is None and not (remove or rename or unknown_label):
        raise InputError(
            "There is nothing to update. Give examples, or a class to remove or rename."
        )
    info = model.info.remembering(examples, unknown_label=unknown_label)
    if unknown_label is not None and match_labels([unknown_label], model.labels)[0] >= 0:
        rename = {**rename, unknown_label: UNKNOWN_LABEL}
    elif unknown_label is not None and examples is None:
        raise InputError(f"{option('unknown_label', unknown_label)} is no class of this model.")
    elif examples is not None and unknown_label not in model.info.unknown_labels:
        require_label(examples, unknown_label)

    model = with_fingerprints(model, examples.inputs if examples else ())
    bank = model.detector.bank
    sizes = dict(zip(bank.labels, bank.class_sizes.tolist(), strict=True))
    removed = classes_named(remove, bank.labels, "remove")
    bank = _without_classes(bank, removed)
    renamed = _new_names(rename, bank.labels, info.unknown_marks)
    if model.multi_label:
        check_label_names(renamed.values())
    names = [renamed.get(name, name) for name in bank.labels]
    bank = bank.relabelled([None if name == UNKNOWN_LABEL else name for name in names])
    known, counts = bank.labels, Counter[str]()
    if examples is not None:
        examples = teaching_rows(examples, _labelled_by_person(bank, model.detector))
        sources = examples.sources or [examples.source] * len(examples)
        examples = replace(examples, sources=sources, multi_label=model.multi_label)
        spellings = _spellings(examples.class_counts, known, info.unknown_marks)
        examples = renamed_classes(examples, lambda name: spellings.get(name, name))
        _warn_of_single_labels(examples, bank)
        # A calibration set is stored as it was read, so new words must not change the reading.
        keep_spelling = model.detector.calibration_set is not None
        preparation, examples = model.preparation.learn(examples, len(bank), keep_spelling)
        embedder = model.embedder.with_symbols(examples.inputs)
        model = replace(model, embedder=embedder, preparation=preparation)
        bank, counts = _with_examples(model, bank, examples)
    descriptions = info.descriptions_after(renamed, removed)
    rowless = (name for name, size in zip(bank.labels, bank.class_sizes, strict=True) if not size)
    emptied = [name for name in rowless if name not in descriptions]
    bank = _without_classes(bank, emptied)
    if len(bank.labels) < 2:
        left = listing(map(quoted, bank.labels)) or "none"
        raise InputError(f"A model needs at least two classes, and this update would leave {left}.")

    sample = _relabelled(model, renamed, examples)
    target = _target_after(model.calibration, known, bank.labels, renamed, removed, sample)
    detector = refitted(
        model, with_class_names(bank, model.embedder, descriptions), target, sample, warn
    )
    changes = Changes(
        added=counts["added"],
        added_unknowns=counts["added_unknowns"],
        relabelled=counts["relabelled"],
        unchanged=counts["unchanged"],
        new_classes=[name for name in bank.labels if name not in known],
        removed_classes={name: sizes.get(name, 0) for name in (*removed, *emptied)},
        renamed_classes=renamed,
    )
    info = info.after_update(bank.labels, renamed, removed)
    return replace(model, detector=detector, info=info), changes


def refitted(
    model: Model, bank: Bank, target: Calibration, sample: CalibrationSet | None, warn: bool = True
) -> Detector:
    """The model's kind of detector, on this bank and with a threshold for the `target`."""
    max_rows, compiled = model.detector.scorer.settings["max_rows"], model.embedder.compiled
    try:
        if target.bound and sample is None:
            detector = Detector.fit(bank, replace(target, bound=None), None, max_rows, compiled)
            detector = _bounded_by_checks(detector, target, warn)
        else:
            detector = Detector.fit(bank, target, sample, max_rows, compiled)
    except OutOfReach as error:
        raise InputError(
            f"This update would break the model's bound. {error} To update anyway, first "
            f"calibrate with a larger {option('max_error')}, or with {option('reject_rate')}."
        ) from None
    if warn:
        warn_of_weaknesses(detector)
    return detector


def _bounded_by_checks(detector: Detector, target: Calibration, warn: bool) -> Detector:
    """A teacher's checks never stand in the way of an update."""
    try:
        return replace(detector, calibration=target).recalibrated()
    except OutOfReach:
        if warn:
            log.warning("The teacher's checks no longer back a bound, so the model now has none.")
        return detector


def _labelled_by_person(bank: Bank, detector: Detector) -> np.ndarray:
    own = bank.digests[np.array([*map(by_person, bank.origins)], dtype=bool)]
    if (rows := detector.calibration_set) is None or rows.by_teacher:
        return own
    return np.append(own, rows.digests[np.array([*map(bool, rows.labels)], dtype=bool)])


def _relabelled(
    model: Model, renamed: dict[str, str], examples: Examples | None
) -> CalibrationSet | None:
    """Its labels follow a renaming, and a row that a person labels again takes the new label."""
    if (rows := model.detector.calibration_set) is None:
        return None
    news = {label_key(old): new for old, new in renamed.items()}
    own = Examples("", model.modality, [], rows.labels, [], multi_label=model.multi_label)
    labels = renamed_classes(own, lambda name: news.get(label_key(name), name)).labels
    if examples is not None:
        personal = examples.subset(i for i, by in enumerate(examples.origins) if by_person(by))
        given = dict(zip(digests_of(personal).tolist(), personal.labels, strict=True))
        labels = [given.get(*each) for each in zip(rows.digests.tolist(), labels, strict=True)]
    return replace(rows, labels=labels)


def _target_after(
    old: Calibration,
    known: list[str],
    labels: list[str],
    renamed: dict[str, str],
    removed: list[str],
    rows: CalibrationSet | None,
) -> Calibration:
    """`known` are the classes that the update kept, and `labels` all that there are now."""
    newer = [renamed.get(name, name) for name in old.newer_classes if name not in removed]
    newer = [name for name in labels if name in newer or name not in known] if rows else []
    given = rows.labels if rows else []
    given = given if old.cuts is None else [name for x in set(given) for name in names_in(x)]
    covered = set(match_labels(given, newer))
    target = replace(old, newer_classes=tuple(k for i, k in enumerate(newer) if i not in covered))
    if old.bound is None:
        return target
    classes: dict[str, ClassBound] = {}
    # Of two classes that merge, the stricter bound comes last and stays.
    for name, each in sorted(old.bound.classes.items(), key=lambda pair: -pair[1].max_error):
        if name not in removed and (new := renamed.get(name, name)) in labels:
            classes[new] = each
        else:
            log.warning(f"The bound for {quoted(name)} is dropped along with that class.")
    return replace(target, bound=replace(old.bound, classes=classes))


def _without_classes(bank: Bank, names: list[str]) -> Bank:
    if not names:
        return bank
    kept = bank.take(np.flatnonzero(~bank.only_having(np.isin(bank.labels, names))))
    return kept.relabelled([None if name in names else name for name in bank.labels])


def _new_names(rename: Mapping[str, str], labels: list[str], marks: list[str]) -> dict[str, str]:
    """A new name that another class has merges the two, and an unknown's label makes unknowns."""
    olds = classes_named(list(rename), labels, "rename")
    taken = {label_key(name): name for name in labels if name not in olds}
    taken |= {label_key(mark): UNKNOWN_LABEL for mark in marks}
    renamed = {}
    for old, given in zip(olds, rename.values(), strict=True):
        try:
            new = checked_label(given)
        except InputError as error:
            raise InputError(f"Cannot rename {quoted(old)}: {error}.") from None
        renamed[old] = taken.setdefault(label_key(new), new)
    return renamed


def _spellings(labels: Iterable[str], known: list[str], marks: list[str]) -> dict[str, str]:
    """A label that differs from a class only in case or spaces is that class, with a warning."""

    def letters(name: str) -> str:
        return "".join(label_key(name).split())

    exact = {label_key(name): name for name in known}
    exact |= {label_key(mark): UNKNOWN_LABEL for mark in marks}
    close = {letters(name): name for name in known}
    spelled = {
        x: exact.get(label_key(x)) or close.get(letters(x), x) for x in dict.fromkeys(labels)
    }
    for given, name in spelled.items():
        if name not in (given, UNKNOWN_LABEL):
            log.warning(
                f"The label {quoted(given)} is taken as the class {quoted(name)}, from which it "
                "differs only in case or spaces."
            )
    for name, twin in lookalikes(spelled.values(), [*known, UNKNOWN_LABEL]).items():
        log.warning(
            f"The new class {quoted(name)} looks like {quoted(twin)}. If they are one, rename it "
            "to merge them."
        )
    return spelled


def _warn_of_single_labels(examples: Examples, bank: Bank) -> None:
    """Data with one label a row may lack labels that its rows should have."""
    if bank.marks is None or not len(bank):
        return
    pairs = zip(examples.labels, examples.origins, strict=True)
    sizes = [len(names_in(x)) for x, by in pairs if x != UNKNOWN_LABEL and by != GROUP]
    several = np.mean((bank.marks == 1).sum(axis=1) > 1)
    if set(sizes) == {1} and (1 - several) ** len(sizes) < SURPRISE:
        log.warning(
            f"Every row of {examples.source} has exactly one label, while {several:.0%} of the "
            "model's examples have several. The labels that a row does not list count against it."
        )


def _with_examples(model: Model, bank: Bank, examples: Examples) -> tuple[Bank, Counter[str]]:
    """An input that the bank has takes the labels given now, and keeps its embeddings."""
    named = sorted(examples.class_counts.keys() - {UNKNOWN_LABEL})
    labels = list(dict.fromkeys([*bank.labels, *named]))
    if len(labels) > MAX_CLASSES:
        raise InputError(f"{examples.source} would take the model past {MAX_CLASSES:,} classes.")
    check_size(len(bank) + len(examples), len(labels))
    keys, (classes, marks) = digests_of(examples), truth_of(examples, labels)
    wider = bank.with_labels(labels)
    had = _labels_by_digest(bank.digests, wider.classes, wider.marks)
    given = _labels_by_digest(keys, classes, marks)
    again = [key for key in given if key in had]
    changed = [key for key in again if given[key] != had[key]]
    # A person who confirms a teacher's label takes it over.
    taught = bank.digests[~np.array([*map(by_person, bank.origins)], dtype=bool)]
    personal = keys[np.array([*map(by_person, examples.origins)], dtype=bool)]
    replaced = [*changed, *np.intersect1d(taught, personal).tolist()]
    if wider.marks is not None and marks is not None:  # The row has now been asked about all.
        partial, whole = (wider.marks == UNASKED).any(axis=1), (marks != UNASKED).all(axis=1)
        replaced += np.intersect1d(bank.digests[partial], keys[whole]).tolist()
    new, relabelled = np.flatnonzero(~np.isin(keys, again)), np.flatnonzero(np.isin(keys, replaced))

    fresh = examples.subset(new)
    embeddings = Embeddings.join(
        [
            embed_finite(model.embedder, fresh),
            bank.embeddings.take(bank.find(keys[relabelled])),
        ]
    )
    rows = examples.subset([*new, *relabelled])
    added = bank_of(model.embedder, rows, embeddings, labels, model.info.options.keep_examples)
    unknowns = int((classes[new] == UNKNOWN).sum())
    counts = Counter(added=len(new) - unknowns, added_unknowns=unknowns, relabelled=len(changed))
    counts["unchanged"] = len(again) - len(changed)
    kept = bank.take(np.flatnonzero(~np.isin(bank.digests, replaced))) if replaced else bank
    return kept.joined(added), counts


def _labels_by_digest(
    keys: np.ndarray, classes: np.ndarray, marks: np.ndarray | None
) -> dict[int, set[tuple[int, bytes]]]:
    found = defaultdict(set)
    sets = [b""] * len(keys) if marks is None else map(bytes, np.packbits(marks == 1, axis=1))
    for key, index, own in zip(keys.tolist(), classes.tolist(), sets, strict=True):
        found[key].add((index, own))
    return found
