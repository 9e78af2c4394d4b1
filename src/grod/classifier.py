"""The Python interface. docs/reference/python.md is its reference."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any, Self, cast

import numpy as np

from grod import operations
from grod._util.progress import notices
from grod.data import as_items, label_name, match_labels, records_from_inputs
from grod.data.arguments import label_values
from grod.data.indicators import as_labels, indicator_labels
from grod.embedders import Access
from grod.errors import InputError, naming_missing_packages
from grod.estimator import DEFAULTS, Estimator, one_at_a_time
from grod.model import Prediction
from grod.model.model import NOT_FINITE
from grod.model.summary import describe_quality
from grod.operations import Data
from grod.options import Options
from grod.storage.saved import open_model, save_model
from grod.teacher.chat import teacher_from
from grod.teacher.labelling import Labels
from grod.traffic.audit import audit_model
from grod.traffic.group_file import save_groups
from grod.traffic.rows import with_label_values

log = logging.getLogger(__name__)


class Classifier(Estimator):
    """Classifies texts, images or vectors, or says "unknown".

    Each option is the `grod train` flag of the same name, and None means "choose for me".
    `backbone` may also be a function from a list of inputs to a 2-D array of their vectors.
    `unknown_as` is what `predict` gives for unknown, since scikit-learn's metrics cannot read None.
    `verbose=False` hides notices and progress bars. Nothing is checked or loaded until `fit`.
    """

    def fit(
        self,
        X: Any = None,
        y: Any = None,
        *,
        classes: Any = None,
        unlabelled: Any = None,
        val: Any = None,
        outliers: Any = None,
        text_column: Any = None,
        vector_column: str | int | None = None,
        label_column: str | int | None = None,
        label_separator: str | None = None,
        encoding: str | None = None,
    ) -> Self:
        """Train on inputs X with labels y, or on a file, folder, frame or dataset X alone.

        `val` is such data too, or a pair (inputs, labels). `outliers` are real unknown inputs.
        `classes` maps names to descriptions or None, and with it X may be left out. `unlabelled`
        texts, such as raw traffic, then improve the classes that have few rows or none.
        """
        chosen = {**self.get_params(), "unknown_label": label_name(self.unknown_label)}
        access = Access(function=_function(self.backbone), embeddings_url=self.embeddings_url)
        chosen |= {"backbone": None} if access.function is not None else {}
        options = Options(**{name: chosen[name] for name in DEFAULTS})
        y = as_labels(y)
        columns = {"text_column": text_column, "vector_column": vector_column}
        labelling = {"label_column": label_column, "label_separator": label_separator}
        given = Data.of(X, y, **columns, **labelling, encoding=encoding)
        held = Data.of(*(val if isinstance(val, tuple) else (val,)), encoding=encoding)
        sets = given, held, Data.of(outliers, encoding=encoding)
        with notices(self.verbose):
            if given and classes is None and unlabelled is None:
                read = operations.read_for_training(*sets, options)
                model = operations.train(read, options, access)
                data, val = cast(Any, read[:2])
            else:
                pool = Data.of(unlabelled)
                model, start = operations.train_from_classes(*sets, classes, pool, options, access)
                data, val = start.data, start.validation
            _tell(describe_quality(model.detector))
        self._inputs = tuple(item for part in (data, val) if part for item in part.inputs)
        declared = classes if isinstance(classes, Mapping | list | tuple) else ()
        values = label_values(None, declared, None, model.labels)
        if options.multi_label and (marked := indicator_labels(y)):
            names = [str(label_name(value)) for value in marked]
            model = replace(model, info=replace(model.info, matrix_columns=names))
            values |= label_values(None, marked, None, names)
        return self._adopt(model, values | label_values(X, y, data, model.labels))

    @one_at_a_time
    def update(
        self,
        X: Any = None,
        y: Any = None,
        *,
        unknown_label: Any = None,
        remove_classes: Sequence[Any] = (),
        rename_classes: Mapping[Any, Any] | None = None,
        fine_tune: bool = False,
        **reading: Any,
    ) -> Self:
        """Add examples, where a label of None means unknown, and remove or rename classes.

        An input that the model already has takes its new label. Only new inputs are encoded,
        unless `fine_tune` trains the encoder on all that the model has, which needs
        `keep_examples`. `reading` is a column option or `encoding`, as in `fit`.
        """
        y = as_labels(y)
        names = [remove_classes] if isinstance(remove_classes, str) else remove_classes
        with notices(self.verbose):
            model, changes, data = operations.update(
                self._fitted(),
                Data.of(X, y, **reading),
                unknown_label,
                list(names),
                rename_classes,
                fine_tune,
                at_hand=self._inputs,
            )
            _tell([*changes.describe(), *describe_quality(model.detector)])
        values = label_values(None, (rename_classes or {}).values(), None, model.labels)
        if data is not None:
            self._inputs += tuple(data.inputs)
            values |= label_values(X, y, data, changes.new_classes)
        return self._adopt(model, values)

    @one_at_a_time
    def calibrate(
        self,
        X: Any = None,
        *,
        reject_rate: float | None = None,
        labels: Any = None,
        max_error: float | None = None,
        confidence: float | None = None,
        class_max_error: Mapping[Any, float] | None = None,
        unknown_label: Any = None,
        **reading: Any,
    ) -> Self:
        """Set the threshold again: from fresh inputs, with a new target, or both.

        `reject_rate` bounds the known inputs that are rejected. `max_error` is a target for the
        share of routed inputs that are wrong, or with `confidence` a guarantee. `class_max_error`
        sets stricter ones by class. X is then a random sample of traffic and `labels` its truth,
        where None means unknown.
        """
        with notices(self.verbose):
            model, data = operations.calibrate(
                self._fitted(),
                Data.of(X, labels, **reading),
                unknown_label,
                reject_rate=reject_rate,
                max_error=max_error,
                confidence=confidence,
                class_max_error=class_max_error,
            )
        self._inputs += tuple(data.inputs if data else ())
        self.reject_rate = model.calibration.reject_rate
        return self._adopt(model)

    @one_at_a_time
    def label(
        self,
        X: Any,
        *,
        teacher: Callable[[str], Any] | str,
        teacher_model: str | None = None,
        max_error: float = 0.05,
        max_calls: int | None = None,
        learn: bool = False,
        answers: str | os.PathLike[str] | None = None,
    ) -> Labels:
        """A label for each text as the teacher would give it, with few calls to the teacher.

        `teacher` is a URL, or a function from a text to a class or None. `learn` keeps what was
        learnt. `answers` names a file that keeps the teacher's answers, to resume from.
        """
        with notices(self.verbose):
            ask = teacher_from(teacher, teacher_model)
            done = operations.label(self._fitted(), X, ask, max_error, max_calls, answers)
            _tell(done.describe())
            if learn and (lessons := done.lessons):
                self._inputs += tuple(lessons.inputs)
                self._adopt(done.learnt())
        return done.as_list()

    def predict(self, X: Any) -> Any:
        """A label for each input. An unknown one gets `unknown_as`, which is None by default.

        A multi-label model gives a list of labels for each, or an indicator matrix if it was fitted
        on one. An unknown input has no label, and `decide` tells it from a known one with none.
        """
        model = self._fitted()
        with self._hushed():
            found = [x.with_values(model.info.label_values) for x in model.decide(X, also=False)]
        if model.info.matrix_columns:
            marks = [[k in (each.labels or ()) for k in self.classes_.tolist()] for each in found]
            return np.array(marks, int).reshape(len(found), len(self.classes_))
        if model.multi_label:
            return [each.labels for each in found]
        self._check_unknown_as()
        return [self.unknown_as if each.unknown else each.label for each in found]

    def decide(self, X: Any, *, explain: bool = False) -> list[Prediction]:
        """The full decision on each input. `explain` adds top classes, examples and words."""
        values = self._fitted().info.label_values
        with self._hushed():
            return [each.with_values(values) for each in self._fitted().decide(X, explain=explain)]

    def decide_table(self, table: Any, *, column: str | Sequence[str] | None = None) -> Any:
        """A PyArrow table or batch, as a table with the decisions' fields added as columns.

        Their types never depend on the rows, and an unusable row gets an `error`. The inputs are
        in `column`, or else in the columns that the model was trained on.
        """
        with naming_missing_packages():
            from grod.model.arrow import decide_table
        with self._hushed():
            return decide_table(self._fitted(), table, column)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities (N, K) of `classes_`, supposing that each input is of a known class."""
        model, inputs = self._fitted(), []
        with self._hushed():
            records = list(records_from_inputs(X, model.modality, prefer=model.columns[0]))
        for record in records:
            if record.input is None:
                raise InputError(f"Input {record.row} has no probabilities: {record.error}.")
            inputs.append(record.input)
        if not inputs:
            return np.empty((0, len(self.classes_)))
        with self._hushed():
            decisions = model.run(inputs)
        for row in np.flatnonzero(~decisions.finite) + 1:
            raise InputError(f"Input {row} has no probabilities: {NOT_FINITE}.")
        return self._as_classes(decisions.probabilities)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy of the best guesses. Like `grod evaluate`'s, it ignores rejection.

        With several labels it is the share of inputs that get exactly theirs, as in scikit-learn.
        """
        if (model := self._fitted()).multi_label:
            with self._hushed():
                rows = Data.of(X, as_labels(y)).read(model)
                wrong = model.run(rows.inputs).wrong(*model.detector.bank.match(rows.labels))
            kept = np.array(rows.rows) - 1
            weights = None if sample_weight is None else np.take(sample_weight, kept)
            return float(np.average(~wrong, weights=weights))
        truth = match_labels(list(as_items(y, "the labels")), model.labels)
        with self._hushed():
            guesses = [prediction.best_guess for prediction in model.decide(X, also=False)]
        if len(truth) != len(guesses):
            raise InputError(f"There are {len(guesses)} inputs but {len(truth)} labels.")
        right = [i >= 0 and model.labels[i] == g for i, g in zip(truth, guesses, strict=True)]
        return float(np.average(right, weights=sample_weight))

    def evaluate(
        self,
        X: Any,
        y: Any = None,
        *,
        ood: Mapping[str, Any] | None = None,
        unknown_label: Any = None,
        teacher: Callable[[str], Any] | str | None = None,
        teacher_model: str | None = None,
        **reading: Any,
    ) -> dict[str, Any]:
        """What `grod evaluate --json` prints, for labelled inputs and named sets of unknown ones.

        Rows labelled None or `unknown_label` are unknown, and add the figures under `traffic`.
        """
        if ood is not None and not isinstance(ood, Mapping):
            raise InputError('ood takes named sets of unknown inputs, as in {"far": inputs}.')
        with notices(self.verbose):
            data = Data.of(X, y, **reading)
            ask = teacher_from(teacher, teacher_model) if teacher or teacher_model else None
            result = operations.evaluate(self._fitted(), data, ood or {}, unknown_label, ask)
        found = result.summary()
        by_class = {"classes": found["classes"]}
        return found | with_label_values(by_class, self._fitted().info.label_values)

    def audit(self) -> dict[str, Any]:
        """What `grod audit --json` prints: likely wrong labels, conflicts and weak classes."""
        with notices(self.verbose):
            return with_label_values(audit_model(self._fitted()), self._fitted().info.label_values)

    def discover(
        self, X: Any, *, output: str | os.PathLike[str] | None = None, **reading: Any
    ) -> dict[str, Any]:
        """What `grod discover --json` prints: the rejected inputs, in named groups.

        `output` names a CSV to write them to, which can be edited and given to `update`.
        """
        with notices(self.verbose):
            found, data = operations.discover(self._fitted(), Data.of(X, **reading))
        if output is not None:
            save_groups(found, data, output)
        return with_label_values(found, self._fitted().info.label_values)

    def diff(
        self, new: Classifier, X: Any, y: Any = None, *, unknown_label: Any = None, **reading: Any
    ) -> dict[str, Any]:
        """What `grod diff --json` prints: the decisions that `new` makes differently.

        With labels, where None means unknown, it also counts those that are fixed and broken.
        """
        if not isinstance(new, Classifier):
            raise InputError("diff takes the new Classifier first, and then the inputs.")
        before, after = self._fitted(), new._fitted()
        with notices(self.verbose):
            found = operations.diff(before, after, Data.of(X, y, **reading), unknown_label)
        return with_label_values(found, before.info.label_values | after.info.label_values)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a model folder, all at once or not at all."""
        with self._hushed():
            save_model(self._fitted(), os.path.expanduser(path), overwrite)

    def export(
        self,
        path: str | os.PathLike[str],
        *,
        int8: bool = False,
        data: Any = None,
        labels: Any = None,
        examples: bool = True,
        overwrite: bool = False,
    ) -> None:
        """Write an ONNX export. `examples=False` leaves out all that deciding does not need.

        `int8` sets the threshold again, on `data` or else on the model's own calibration rows.
        """
        with notices(self.verbose):
            change = operations.export(
                self._fitted(),
                path,
                Data.of(data, labels),
                int8=int8,
                examples=examples,
                overwrite=overwrite,
                at_hand=self._inputs,
            )
            _tell(change.describe() if change else [])

    @property
    def promised_rate_(self) -> float | None:
        """The reject rate that holds: `reject_rate`, or more with too few calibration rows."""
        return self._fitted().calibration.stated_rate


def load(
    source: str | os.PathLike[str],
    *,
    device: str | None = None,
    backbone: Callable[[list[Any]], Any] | None = None,
    embeddings_url: str | None = None,
) -> Classifier:
    """Open a saved model or export, from a folder or by its name on the Hugging Face hub.

    A model that embeds with a function or through an endpoint needs that again.
    """
    if backbone is not None and not callable(backbone):
        raise InputError("backbone is only for the function that a model was trained with.")
    model = open_model(source, device, backbone=backbone, embeddings_url=embeddings_url)
    options = replace(model.info.options, device=device, reject_rate=model.calibration.reject_rate)
    given: dict[str, Any] = {} if backbone is None else {"backbone": backbone}
    return Classifier(embeddings_url=embeddings_url, **asdict(options) | given)._adopt(model)


def _function(backbone: Any) -> Callable[[list[Any]], Any] | None:
    return backbone if callable(backbone) else None


def _tell(lines: list[str]) -> None:
    for line in lines:
        log.info(line)
