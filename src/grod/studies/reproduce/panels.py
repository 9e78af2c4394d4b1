"""A figure of several panels, in the report's style. Needs the `report` extra."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.figure import Figure

from grod._util.disk.atomic import replace_file
from grod.report.charts import STYLE


@contextmanager
def panels(
    path: Path, rows: int, columns: int, inches: tuple[float, float], **sharing: Any
) -> Iterator[np.ndarray]:
    """The axes (rows, columns). At the exit they are saved, over one legend of each label once."""
    with style.context(["default", STYLE]):
        figure = Figure(inches, dpi=110, layout="constrained")
        yield figure.subplots(rows, columns, squeeze=False, **sharing)
        found = (zip(*axes.get_legend_handles_labels(), strict=True) for axes in figure.axes)
        if keys := {label: handle for pairs in found for handle, label in pairs}:
            look: dict[str, Any] = {"ncols": 4, "frameon": False, "handlelength": 3.5}
            figure.legend([*keys.values()], [*keys], loc="outside lower center", **look)
        with replace_file(path) as temporary:
            figure.savefig(temporary)
