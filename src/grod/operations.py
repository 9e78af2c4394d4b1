"""Each operation, from data as the user gave it. The commands and `Classifier` both call these."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from grod.data import Examples, Input, label_name, records_from_inputs
from grod.data.arguments import given_examples, is_whole_data
from grod.data.calibration_set import read_calibration_set, read_with_any_labels
from grod.data.class_file import read_classes
from grod.data.joining import join_examples, with_unknowns_alone
from grod.data.table import KnownLabels
from grod.embedders import Access
from grod.errors import InputError, option, require_extra
from grod.model import Model
from grod.model.calibrating import recalibrate
from grod.model.label_origins import random_rows, without_own_answers
from grod.model.updating import Changes, check_tunable, check_updatable, update_model
from grod.options import Options
from grod.storage.destination import claim
from grod.storage.replacing import warn_of_replacing
from grod.storage.saved import write_model
from grod.teacher.asking import Asker, open_journal
from grod.teacher.comparing import compare_with_teacher
from grod.teacher.labelling import Labelled, label_records
from grod.teacher.questions import Teacher
from grod.traffic import diff as comparing
from grod.traffic import discovery, evaluation
from grod.training.fixed import fit_fixed, fixed_embedder
from grod.training.sets import preparation_for
from grod.training.starting import Start, fit_start, frozen_embedder

if TYPE_CHECKING:
    from grod.export.int8 import Change

READING_OPTIONS = ("text_column", "vector_column", "label_column", "encoding", "label_separator")


@dataclass(frozen=True)
class Data:
    """Files, folders or tables to be joined, or one sequence of inputs with its `labels`."""

    sources: Sequence[Any]
    labels: Any = None
    reading: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in self.reading.keys() - READING_OPTIONS:
            raise TypeError(f"got an unexpected keyword argument {name!r}")

    @classmethod
    def of(cls, source: Any, labels: Any = None, /, **reading: Any) -> Data:
        return cls([] if source is None else [source], labels, reading)

    def __bool__(self) -> bool:
        return bool(self.sources)

    @property
    def holds_its_labels(self) -> bool:
        return self.labels is None and is_whole_data(self.sources[0])

    def read(
        self, like: Model | Examples | None = None, labelled: bool = True, multi_label: bool = False
    ) -> Examples:
        """With the modality, the columns and the kind of labels of `like`.

        For a model, a label of None is unknown.
        """
        choices = {"labelled": labelled, "none_is_unknown": isinstance(like, Model), **self.reading}
        found: dict[str, Any] = {"multi_label": multi_label} | _like(like)
        first = given_examples(self.sources[0], self.labels, **choices, **found)
        found = _like(first) | ({"known": found["known"]} if isinstance(like, Model) else {})
        others = (given_examples(each, **choices, **found) for each in self.sources[1:])
        return join_examples([first, *others])


def _like(like: Model | Examples | None) -> dict[str, Any]:
    if like is None:
        return {}
    named = like.info if isinstance(like, Model) else like
    if isinstance(like, Model):
        values = [like.info.label_values.get(x, x) for x in like.info.in_order(like.labels)]
        known = KnownLabels(tuple(values), like.info.label_separator, of_model=True)
    else:
        names = like.layout.get("indicators") or sorted(like.class_counts) * like.multi_label
        known = KnownLabels(tuple(names), like.layout.get("label_separator"))
    return {
        "modality": like.modality,
        "prefer": (named.text_column, named.label_column),
        "multi_label": like.multi_label,
        "known": known,
    }


def _marked(examples: Examples, model: Model, unknown_label: Any) -> Examples:
    return with_unknowns_alone(examples, [*model.info.unknown_marks, label_name(unknown_label)])


def read_for_training(
    data: Data, validation: Data, outliers: Data, options: Options
) -> tuple[Examples, Examples | None, Examples | None]:
    main = data.read(None, options.needs_labels, options.multi_label)
    return (
        main,
        validation.read(main, options.needs_labels) if validation else None,
        outliers.read(main, labelled=False) if outliers else None,
    )


def train(
    sets: tuple[Examples, Examples | None, Examples | None],
    options: Options,
    access: Access,
    workspace: Path | None = None,
) -> Model:
    """`workspace` is for checkpoints. Under torchrun, only the first process has to give it."""
    if (embedder := fixed_embedder(sets[0], options, access)) is not None:
        return fit_fixed(embedder, *sets, options)

    from grod._util.processes import ProcessGroup
    from grod.training.fitting import fit_model

    processes = ProcessGroup.join(options.device)
    return fit_model(*sets, options, processes, processes.collect(workspace)[0])


def train_from_classes(
    data: Data,
    validation: Data,
    outliers: Data,
    classes: Any,
    unlabelled: Data,
    options: Options,
    access: Access,
    workspace: Path | None = None,
) -> tuple[Model, Start]:
    """With declared `classes`, unlabelled rows or both. Also returns what was read."""
    if not data and classes is None:
        raise InputError(
            f"Give labelled data, or {option('classes')} to start without any. To find classes in "
            "unlabelled data, use discover."
        )
    encoding = data.reading.get("encoding")
    declared = read_classes(classes, encoding) if classes is not None else None
    main = data.read(multi_label=options.multi_label) if data else None
    # The column options are for the labelled data, if there is any.
    unlabelled = replace(unlabelled, reading={"encoding": encoding} if data else data.reading)
    pool = unlabelled.read(main, False, options.multi_label) if unlabelled else None
    like = main or pool
    start = Start(
        main,
        validation.read(like, multi_label=options.multi_label) if validation else None,
        outliers.read(like, labelled=False) if outliers else None,
        pool,
        *declared or ("", {}),
    )
    return fit_start(start, options, access, partial(train, workspace=workspace)), start


def read_unknowns(
    sets: Mapping[str, Any], like: Model | Examples, encoding: str | None
) -> dict[str, Examples]:
    return {k: Data.of(v, encoding=encoding).read(like, labelled=False) for k, v in sets.items()}


def update(
    model: Model,
    data: Data,
    unknown_label: Any,
    remove: Sequence[Any],
    rename: Mapping[Any, Any] | None,
    fine_tune: bool = False,
    workspace: Path | None = None,
    at_hand: Sequence[Input] = (),
) -> tuple[Model, Changes, Examples | None]:
    """`fine_tune` keeps its checkpoints in `workspace`, and may find images in `at_hand`."""
    check_updatable(model)
    if fine_tune:
        check_tunable(model)
    mark, changes = label_name(unknown_label), Changes()
    examples = _marked(data.read(model), model, mark) if data else None
    if not fine_tune or examples is not None or mark is not None or remove or rename:
        model, changes = update_model(
            model, examples, unknown_label=mark, remove=remove, rename=rename, warn=not fine_tune
        )
    if fine_tune:
        from grod.training.retuning import fine_tuned

        model = fine_tuned(model, examples, workspace, at_hand)
    return model, changes, examples


def calibrate(
    model: Model, data: Data, unknown_label: Any, **target: Any
) -> tuple[Model, Examples | None]:
    """`target` holds the rate or the bound, as `recalibrate` takes them."""
    keeps_bound = model.calibration.bound is not None and target.get("reject_rate") is None
    needs_labels = keeps_bound or target.get("max_error") is not None or unknown_label is not None
    examples = _calibration_rows(model, data, needs_labels)
    examples = examples and _marked(examples, model, unknown_label)
    return recalibrate(model, examples, unknown_label=label_name(unknown_label), **target), examples


def _calibration_rows(model: Model, data: Data, needs_labels: bool = False) -> Examples | None:
    if not (data and data.holds_its_labels):
        return data.read(model, labelled=data.labels is not None) if data else None
    choices = {"classes": model.labels, "needs_labels": needs_labels, **_like(model)}
    return random_rows(
        read_calibration_set(data.sources[0], **choices, **data.reading), or_checks=needs_labels
    )


def evaluate(
    model: Model,
    data: Data,
    ood: Mapping[str, Any],
    unknown_label: Any,
    teacher: Teacher | None = None,
) -> evaluation.Evaluation:
    test = without_own_answers(_marked(data.read(model), model, unknown_label))
    unknown = read_unknowns(ood, test if test.text_column else model, data.reading.get("encoding"))
    found = evaluation.evaluate(model, test, unknown, label_name(unknown_label))
    return replace(found, teacher=compare_with_teacher(model, test, teacher)) if teacher else found


def label(
    model: Model,
    inputs: Any,
    teacher: Teacher,
    max_error: float,
    max_calls: int | None,
    answers: str | os.PathLike[str] | None,
) -> Labelled:
    records = records_from_inputs(inputs, "text", prefer=model.columns[0])
    with open_journal(None if answers is None else Path(answers).expanduser()) as journal:
        asker = Asker(teacher, journal, max_calls)
        return label_records(model, records, asker, max_error, "the inputs")


def discover(model: Model, data: Data) -> tuple[dict[str, Any], Examples]:
    examples = data.read(model, labelled=False)
    return discovery.discover(model, examples), examples


def propose_classes(
    data: Data, options: Options, access: Access
) -> tuple[dict[str, Any], Examples]:
    """`discover` with no model."""
    examples = data.read(labelled=False)
    discovery.check_enough(examples)
    embedder, _ = frozen_embedder(examples, options, access)
    read = preparation_for(embedder, examples, options).learn(examples)[1]
    return discovery.propose_classes(embedder, read), examples


def diff(old: Model, new: Model, data: Data, unknown_label: Any) -> dict[str, Any]:
    comparing.check_comparable(old, new)
    mark = label_name(unknown_label)
    like = old if old.multi_label and not new.multi_label else new
    if data.holds_its_labels:
        classes = [*old.labels, *new.labels, *new.info.unknown_marks]
        choices = {"classes": classes, "needs_labels": mark is not None, **_like(like)}
        examples = read_with_any_labels(data.sources[0], **choices, **data.reading)
    else:
        examples = data.read(like, labelled=data.labels is not None)
    examples = without_own_answers(examples) if any(examples.labels) else examples
    return comparing.diff(old, new, _marked(examples, new, mark), mark)


def export(
    model: Model,
    path: str | os.PathLike[str],
    data: Data,
    *,
    int8: bool,
    examples: bool,
    overwrite: bool,
    at_hand: Sequence[Input] = (),
) -> Change | None:
    if model.embedder.kind not in ("transformer", "exported"):
        raise InputError(
            "This model holds no transformer to export. It needs no PyTorch as it is, so deploy "
            "its folder."
        )
    require_extra("export", "Exporting", "onnx", "onnxruntime")
    with claim(Path(path).expanduser(), overwrite=overwrite, kind="export") as destination:
        from grod.export.conversion import export_model

        given = _calibration_rows(model, data)
        exported, change = export_model(model, int8, given, examples, at_hand)
        warn_of_replacing(
            Path(path).expanduser(), exported.calibration, exported.detector.bank.digests
        )
        with destination.staging() as folder:
            write_model(exported, folder)
    return change
