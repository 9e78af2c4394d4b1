"""Figures 4 and 5. Lines are means over the seeds, and scatter plots show the first seed."""

from __future__ import annotations

from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from grod.report.charts import CLASS_COLOURS, INK, KNOWN, UNKNOWN_COLOURS
from grod.studies.reproduce.gaussian.mixtures import draw_data
from grod.studies.reproduce.gaussian.plan import CLUSTERS, GAMMAS, MIXTURES, NARROW, REAL
from grod.studies.reproduce.gaussian.results import Results
from grod.studies.reproduce.panels import panels

UNKNOWN, BY_SCORE = UNKNOWN_COLOURS[:2]
GROUPS = {"class 1": CLASS_COLOURS[0], "class 2": CLASS_COLOURS[1], "unknown": UNKNOWN}
POINTS_SHOWN, INCHES = 200, (11, 6.6)


def draw_figures(results: Results, folder: Path) -> list[str]:
    """Write the figures, and return their file names."""
    names = ["gaussian-depth.png"]
    with panels(folder / names[0], len(MIXTURES), 3, INCHES) as axes:
        _draw_depths(axes, results)
    for mixture in MIXTURES:
        names.append(f"gaussian-outliers-{mixture}.png")
        with panels(
            folder / names[-1], 2, len(CLUSTERS), INCHES, sharex="row", sharey="row"
        ) as axes:
            _draw_outliers(axes.T, results, mixture)
    return names


def _draw_depths(rows: np.ndarray, results: Results) -> None:
    jobs = [job for job in results.jobs(4) if job.budget == NARROW]
    places, depths = np.arange(len(jobs)), [str(job.depth) for job in jobs]
    for (mixture, title), (data, curves, bars) in zip(MIXTURES.items(), rows, strict=True):
        _scatter(data, mixture, "none", results.protocol.points)
        data.set_title(title)
        of = partial(results.values, mixture=mixture)
        for label, metric, outliers, colour, line in (
            ("known accuracy, training", "train_accuracy", "none", INK, ":"),
            ("known accuracy, test", "known_accuracy", "none", KNOWN, "o-"),
            ("caught by (19)", "unknowns_caught", "none", UNKNOWN, "o-"),
            ("caught by (20)", "score_unknowns_caught", "none", BY_SCORE, "o-"),
            ("caught by (19), trained on real unknowns", "unknowns_caught", REAL, UNKNOWN, "--"),
        ):
            means = [of(metric, job, outliers=outliers).mean() for job in jobs]
            curves.plot(places, means, line, color=colour, label=label)
        _in_percent(curves)
        scores = np.array([of("mean_scores", job, outliers="none").mean(0) for job in jobs])
        for group, colour in enumerate(GROUPS.values()):
            bars.bar(places + 0.27 * (group - 1), scores[:, group], 0.27, color=colour)
        bars.set(title="Mean score E (higher looks known)", ylim=(0, 1.03))
        curves.set_title(f"Cross-entropy alone, budget {NARROW}")
        for axes in (curves, bars):
            axes.set_xticks(places, depths)
            axes.set_xlabel("Depth")


def _draw_outliers(columns: np.ndarray, results: Results, mixture: str) -> None:
    columns[0, 0].figure.suptitle(MIXTURES[mixture])
    for outliers, (curves, data) in zip(CLUSTERS, columns, strict=True):
        of = partial(results.values, mixture=mixture, outliers=outliers)
        for job, line in zip(results.jobs(5), ("o-", "s--"), strict=True):
            for name, metric, colour in (
                ("known accuracy", "known_accuracy", KNOWN),
                ("caught by (19)", "unknowns_caught", UNKNOWN),
            ):
                means = [of(metric, job, gamma=gamma).mean() for gamma in GAMMAS]
                label = f"{name}, {job.budget} × {job.depth}"
                curves.plot(GAMMAS, means, line, color=colour, label=label)
        curves.set(title=f"Outlier clusters: {outliers}", xlabel="γ", xticks=GAMMAS)
        _in_percent(curves)
        _scatter(data, mixture, outliers, results.protocol.points)


def _scatter(axes: Axes, mixture: str, outliers: str, points: int) -> None:
    data = draw_data(mixture, outliers, 0, points)
    if data.outlier_weight:
        x, y = data.train[2, :POINTS_SHOWN].T
        axes.scatter(x, y, 9, UNKNOWN_COLOURS[-1], linewidths=0, label="training outliers")
    for (name, colour), group in zip(GROUPS.items(), data.test, strict=True):
        x, y = group[:POINTS_SHOWN].T
        axes.scatter(x, y, 9, colour, linewidths=0, label=name)


def _in_percent(axes: Axes) -> None:
    axes.set_ylim(-0.04, 1.04)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
