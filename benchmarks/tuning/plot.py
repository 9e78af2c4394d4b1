"""The grid as a picture: each method's mean, and the range of its seeds."""

from pathlib import Path

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from benchmarks.recorded import Results
from benchmarks.tuning.grid import METHODS, TASKS
from benchmarks.tuning.tables import whole_seeds

MEASURES = {"accuracy": "Accuracy, %", "auroc": "AUROC, %"}
STYLES = dict(zip(METHODS, [("#555555", "s"), ("#e69f00", "^"), ("#0072b2", "o")], strict=True))


def draw(results: Results, path: Path) -> None:
    figure = Figure(figsize=(6.4, 7), layout="constrained")
    panels = figure.subplots(len(TASKS), len(MEASURES))
    for row, (name, task) in zip(panels, TASKS.items(), strict=True):
        found = {n: whole_seeds(results, f"grid:{name}:{n}", METHODS) for n in task.sizes}
        found = {n: seeds for n, seeds in found.items() if seeds}
        for axes, (key, title) in zip(row, MEASURES.items(), strict=True):
            for method, (colour, marker) in STYLES.items():
                values = [[100 * s[method][key] for s in seeds] for seeds in found.values()]
                means, lows, highs = ([*map(f, values)] for f in (np.mean, min, max))
                axes.plot([*found], means, color=colour, marker=marker, label=method)
                axes.fill_between([*found], lows, highs, color=colour, alpha=0.15, linewidth=0)
            axes.set(title=task.title, xlabel="Training rows", ylabel=title, xscale="log")
            axes.set_xticks(task.sizes, [f"{n:,}" for n in task.sizes])
            axes.minorticks_off()
    panels[0, 0].legend(frameon=False)
    with mpl.rc_context({"svg.hashsalt": "grod", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})
