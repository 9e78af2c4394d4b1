"""What every score shares: checked fitting, chunked scoring and saving."""

from __future__ import annotations

import inspect
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np
import torch
from torch import Tensor, nn

from grod._util.arrays import chunks
from grod.errors import InputError
from grod.scores.inputs import as_array, as_head, as_rows, class_indices, require_finite


@dataclass(frozen=True)
class FitData:
    """The checked data that a score is fitted on. The head is without its unknown output."""

    features: np.ndarray  # (N, d), finite, of any real type; the caller's memory
    classes: np.ndarray | None  # (N,), from 0 without gaps
    weight: np.ndarray | None  # (C, d), float64
    bias: np.ndarray | None  # (C,), float64
    unknown_head: tuple[np.ndarray, np.ndarray] | None  # the unknown output's (1, d) and (1,)


class Score(nn.Module, ABC):
    """Features (N, d) and logits to OOD scores (N,), larger for unknown inputs.

    A subclass stores each constructor option under its own name, returns what it learns from
    `_fit`, lists those names in `fitted`, and does its maths in `_ood_scores`.
    """

    # "logits" suits any head. "linear_head" needs logits = weight @ features + bias exactly.
    needs: ClassVar[Literal["features", "logits", "linear_head"]]
    # The keys of `_fit`'s result. Each becomes an attribute, and a tensor in saved models.
    fitted: ClassVar[tuple[str, ...]] = ()
    min_classes: ClassVar[int] = 1
    # Whether a model hands it the pretrained and lower views too, joined after the features.
    reads_every_view: ClassVar[bool] = False

    width: int
    unknown_output: bool
    weight: Tensor
    bias: Tensor

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "_strangeness" in vars(cls):  # Users' scores may still define it under its first name.
            cls._ood_scores = vars(cls)["_strangeness"]  # type: ignore[method-assign]

    def __init__(self) -> None:
        super().__init__()
        self._saved: tuple[str, ...] = ()

    @classmethod
    def option_names(cls) -> list[str]:
        return list(inspect.signature(cls.__init__).parameters)[1:]

    @property
    def options(self) -> dict[str, Any]:
        """The constructor's arguments, as JSON. None means "chosen from the data"."""
        return {name: getattr(self, name) for name in self.option_names()}

    def fit(
        self,
        features: Any,
        labels: Any = None,
        *,
        weight: Any = None,
        bias: Any = None,
        unknown_output: bool | None = None,
    ) -> Self:
        """Learn from known features (N, d), their labels, and the head: (C, d) and (C,).

        `unknown_output` says that the last output of the head, or of the logits passed when
        scoring, is GROD's extra class.
        """
        rows = as_rows(features, "features")
        if len(rows) == 0:
            raise InputError("A score needs at least one row of features to be fitted.")
        require_finite(rows, "features")
        classes = None if labels is None else class_indices(labels, len(rows))
        state: dict[str, Any] = {"width": rows.shape[1], "unknown_output": bool(unknown_output)}
        known = FitData(rows, classes, None, None, None)
        if self.needs != "features" and weight is not None:
            matrix, vector = as_head(weight, bias, rows.shape[1])
            if unknown_output is None:
                unknown_output = self._assumes_unknown_output(len(matrix), classes)
            state |= {"weight": matrix, "bias": vector, "unknown_output": bool(unknown_output)}
            end = self._count_classes(len(matrix), bool(unknown_output))
            extra = (matrix[end:], vector[end:]) if unknown_output else None
            known = FitData(rows, classes, matrix[:end], vector[:end], extra)
        elif self.needs == "linear_head":
            raise InputError("This score needs a linear head: pass `weight` and `bias` to fit().")
        state |= self._fit(known)
        self._keep(state)
        return self

    def score(self, features: Any, logits: Any = None) -> np.ndarray:
        """Scores (N,) in float64. A row that holds NaN or infinity scores +inf.

        Without `logits`, they come from the head given to `fit`.
        """
        return self._in_chunks(self.forward, features, logits)

    def forward(self, features: Tensor, logits: Tensor | None = None) -> Tensor:
        """The maths under `score`, on CPU tensors, unchecked and exportable to ONNX.

        `logits` is the head's full output, the unknown one included.
        """
        features = features.double()
        if self.needs == "features":
            logits = features[:, :1]  # unused
        logits = self._head(features) if logits is None else logits.double()
        usable = (features.sum(dim=1) + logits.sum(dim=1)).abs() < math.inf
        # Sorting and clipping can turn NaN into a plausible number, so they never see it.
        features, logits = (torch.where(usable[:, None], x, 0.0) for x in (features, logits))
        scores = self._ood_scores(features, logits)
        return torch.where(usable & (scores.abs() < math.inf), scores, math.inf)

    def tensors(self) -> dict[str, Tensor]:
        """Everything fitted, ready for safetensors. `grod.scores.restore` reads it back."""
        self._require_fitted()
        return {name: torch.as_tensor(np.asarray(getattr(self, name))) for name in self._saved}

    def load_tensors(self, tensors: Mapping[str, Tensor]) -> Self:
        names = ["width", "unknown_output", *self.fitted]
        if self.needs == "linear_head" or "weight" in tensors:
            names += ["weight", "bias"]
        if missing := [name for name in names if name not in tensors]:
            raise InputError(f"The saved score lacks the tensors: {', '.join(missing)}.")
        self._keep({name: as_array(tensors[name], name).copy() for name in names})
        try:
            logits = None if self._has_head else torch.zeros(1, 3)
            self.forward(torch.zeros(1, self.width), logits)
        except (RuntimeError, TypeError, IndexError, AttributeError) as error:
            raise InputError(f"The saved score's tensors do not fit together: {error}") from error
        return self

    def _fit(self, known: FitData) -> dict[str, Any]:
        """New arrays and numbers learnt from the data, under the names in `fitted`."""
        return {}

    @abstractmethod
    def _ood_scores(self, features: Tensor, logits: Tensor) -> Tensor:
        """Scores (N,) of finite float64 features (N, d) and the head's full output."""

    def _assumes_unknown_output(self, outputs: int, classes: np.ndarray | None) -> bool:
        return False

    def _known(self, logits: Tensor) -> Tensor:
        """The logits of the known classes."""
        return logits[:, :-1] if self.unknown_output else logits

    def _head(self, features: Tensor) -> Tensor:
        if not self._has_head:
            raise InputError("This score needs logits: pass them, or fit it with `weight`.")
        return features @ self.weight.T + self.bias

    @property
    def _has_head(self) -> bool:
        return "weight" in self._saved

    def _count_classes(self, outputs: int, unknown_output: bool) -> int:
        classes = max(outputs - unknown_output, 0)
        if classes < self.min_classes:
            raise InputError(
                f"This score needs logits for {self.min_classes} or more known classes, "
                f"not {classes}."
            )
        return classes

    def _require_fitted(self) -> None:
        if not self._saved:
            raise InputError("This score is not fitted yet: call fit() first.")

    def _keep(self, state: Mapping[str, Any]) -> None:
        """Replace the fitted state with these numbers and arrays, which nobody else holds."""
        arrays = {name: np.asarray(value, order="C") for name, value in state.items()}
        for name, array in arrays.items():
            # One sum, because a mask over 100,000 stored rows is slow and large.
            if not np.isfinite(array.sum()):
                raise InputError(f"The score's '{name}' holds NaN or infinity.")
        for name in self._saved:
            delattr(self, name)
        with torch.inference_mode(False):  # or no gradient could pass through the buffers
            for name, array in arrays.items():
                if array.ndim == 0:  # ONNX export needs sizes and flags as Python numbers
                    setattr(self, name, array.item())
                else:
                    self.register_buffer(name, torch.from_numpy(array))
        self._saved = tuple(state)

    def _in_chunks(
        self, function: Callable[[Tensor, Tensor | None], Tensor], features: Any, logits: Any
    ) -> np.ndarray:
        self._require_fitted()
        rows, outputs = as_rows(features, "features", self.width), None
        if logits is not None and self.needs != "features":
            outputs = as_rows(logits, "logits", len(self.weight) if self._has_head else None)
            if len(outputs) != len(rows):
                raise InputError(
                    f"There are {len(rows)} rows of features but {len(outputs)} of logits."
                )
            if len(outputs):
                self._count_classes(outputs.shape[1], self.unknown_output)
        return in_chunks(function, rows, outputs) if len(rows) else np.empty(0)


def in_chunks(
    function: Callable[[Tensor, Tensor | None], Tensor], rows: np.ndarray, logits: np.ndarray | None
) -> np.ndarray:
    """A function of features and logits, in double precision, a chunk of rows at a time."""
    found = []
    with torch.no_grad(), torch.autocast("cpu", enabled=False):
        for part in chunks(len(rows)):
            given = None if logits is None else as_double(logits[part])
            found.append(function(as_double(rows[part]), given).numpy())
    return np.concatenate(found)


def as_double(array: np.ndarray) -> Tensor:
    return torch.from_numpy(np.array(array, dtype=np.float64, order="C"))
