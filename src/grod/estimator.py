"""What scikit-learn expects of `Classifier`: its options as parameters, and its fitted state."""

from __future__ import annotations

import inspect
import os
import threading
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import fields, replace
from functools import wraps
from typing import Any, Self, TypeVar, cast

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from grod._util.progress import notices
from grod.data import Input
from grod.errors import InputError
from grod.model import Model
from grod.options import Options

Method = TypeVar("Method", bound=Callable[..., Any])

DEFAULTS = {each.name: each.default for each in fields(Options)}


def one_at_a_time(change: Method) -> Method:
    """Two threads that change one classifier would otherwise lose the first change."""

    @wraps(change)
    def locked(self: Estimator, *arguments: Any, **options: Any) -> Any:
        with self.__dict__.setdefault("_lock", threading.Lock()):
            return change(self, *arguments, **options)

    return cast(Method, locked)


class Estimator(ClassifierMixin, BaseEstimator):
    backbone: Any
    verbose: bool
    multi_label: bool
    reject_rate: float
    unknown_label: Any
    device: str | None
    unknown_as: Any = None
    # The inputs given in this process, which are never saved. An int8 export encodes some again.
    _inputs: tuple[Input, ...] = ()

    def __init__(
        self,
        backbone: str | os.PathLike[str] | Callable[[list[Any]], Any] | None = None,
        *,
        embeddings_url: str | None = None,
        unknown_as: str | float | None = None,
        verbose: bool = True,
        **options: Any,
    ) -> None:
        for name in options.keys() - DEFAULTS.keys():
            raise TypeError(f"Classifier() got an unexpected keyword argument {name!r}")
        chosen: dict[str, Any] = {**DEFAULTS, "backbone": backbone, "verbose": verbose, **options}
        self.embeddings_url, self.unknown_as = embeddings_url, unknown_as
        # The option `score` shares its name with scikit-learn's method, so it is stored apart.
        self._score_name = chosen.pop("score")
        for name, value in chosen.items():
            setattr(self, name, value)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {**super().get_params(deep=False), "score": self._score_name}

    def set_params(self, **params: Any) -> Self:
        self._score_name = params.pop("score", self._score_name)
        return super().set_params(**params)

    def __getstate__(self) -> dict[str, Any]:
        """A copy that joblib makes does not carry the training inputs."""
        state = super().__getstate__()
        return {name: value for name, value in state.items() if name not in ("_inputs", "_lock")}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, True
        tags.classifier_tags.multi_label = self.multi_label
        return tags

    def _hushed(self) -> AbstractContextManager[None]:
        """Deciding prints only warnings, and without `verbose` not even those."""
        return nullcontext() if self.verbose else notices(False)

    def _adopt(self, model: Model, new_values: Mapping[str, Any] | None = None) -> Self:
        named = {**model.info.label_values, **(new_values or {})}
        self._model = replace(model, info=replace(model.info, label_values=named))
        names = self._model.info.in_order(model.labels)
        # A matrix's column of zeros is no label of the model, and gets -1.
        places = {name: i for i, name in enumerate(model.labels)}
        self._columns = [places.get(name, -1) for name in names]
        values = [named.get(name, name) for name in names]
        mixed = len({isinstance(value, str) for value in values}) > 1
        self.classes_ = np.array(values, dtype=object if mixed else None)
        return self

    def _check_unknown_as(self) -> None:
        """NumPy would turn numbers among strings into strings, and no label would then match."""
        kinds = {isinstance(value, str) for value in self.classes_.tolist()}
        if self.unknown_as is not None and isinstance(self.unknown_as, str) not in kinds:
            like = "a string, such as 'unknown'" if True in kinds else "a number, such as -1"
            raise InputError(f"unknown_as must be like the labels, and so {like}.")

    def _as_classes(self, columns: np.ndarray) -> np.ndarray:
        """From a column for each of the model's labels to one for each of `classes_`."""
        return np.pad(columns, [(0, 0), (0, 1)])[:, self._columns]

    def _fitted(self) -> Model:
        if not hasattr(self, "_model"):
            raise NotFittedError("This Classifier is not fitted yet: call fit(), or grod.load().")
        return self._model


def _with_every_option(signature: inspect.Signature) -> inspect.Signature:
    own, backbone, url, unknown_as, verbose, _ = signature.parameters.values()
    options = [
        verbose.replace(name=each.name, default=each.default, annotation=each.type)
        for each in fields(Options)[1:]
    ]
    return signature.replace(parameters=[own, backbone, *options, url, unknown_as, verbose])


# scikit-learn and `help` read the options from the constructor's signature.
vars(Estimator.__init__)["__signature__"] = _with_every_option(
    inspect.signature(Estimator.__init__)
)
