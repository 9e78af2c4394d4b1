"""The paper's Figures 2, 3, 6 and 7, drawn from our runs. Needs the `report` extra."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from sklearn.manifold import TSNE

from grod.report.charts import CLASS_COLOURS, FAINT, INK, KNOWN, UNKNOWN_COLOURS
from grod.studies.reproduce.bench import MS_PER_INPUT, TRAIN_SECONDS, Bench, Results
from grod.studies.reproduce.features import Features
from grod.studies.reproduce.lineups import GROD, SWEEPS, SYMBOLS, Row, sweep
from grod.studies.reproduce.panels import panels
from grod.studies.reproduce.published import METRICS

MOST_KNOWN_POINTS, MOST_OUTLIER_POINTS = 2000, 300
SWEPT_METRICS = ("accuracy", "auroc", "fpr95_ood_positive")
BINS = 40


def draw_cost(path: Path, rows: Sequence[Row], results: Results) -> None:
    titles = {TRAIN_SECONDS: "Fine-tuning, seconds", MS_PER_INPUT: "Scoring, ms per input"}
    with panels(path, 1, 2, (10, 4), sharey=True) as axes:
        for panel, (key, title) in zip(axes[0], titles.items(), strict=True):
            times = [found.mean if (found := results.get(row, key)) else 0 for row in rows]
            colours = [UNKNOWN_COLOURS[0] if row == GROD else KNOWN for row in rows]
            bars = panel.barh([row.title for row in rows], times, color=colours)
            labels = [f"{time:,.1f}" if time else "not measured" for time in times]
            panel.bar_label(bars, labels, padding=3)
            panel.set(xlabel=title, xmargin=0.15)
            panel.grid(False, axis="y")
        axes[0, 0].invert_yaxis()


def draw_sweeps(path: Path, bench: Bench, results: Results) -> None:
    colours = dict(zip(bench.data.test.ood, UNKNOWN_COLOURS, strict=False))
    grid = len(SWEPT_METRICS), len(SWEEPS)
    with panels(path, *grid, (11, 8), sharex="col", sharey="row") as axes:
        for column, (option, values) in zip(axes.T, SWEEPS.items(), strict=True):
            rows = sweep(bench.protocol, option)
            for panel, metric in zip(column, SWEPT_METRICS, strict=True):
                lines = {bench.overall: KNOWN} if metric == "accuracy" else colours
                for name, colour in lines.items():
                    found = [results.get(row, (name, metric)) for row in rows]
                    means = [100 * each.mean if each else np.nan for each in found]
                    label = None if metric == "accuracy" else name
                    panel.plot(values, means, "o-", color=colour, label=label)
            column[-1].set(xlabel=SYMBOLS[option], xscale="log" if option == "alpha" else "linear")
            column[-1].set_xticks(values, [f"{value:g}" for value in values])
            column[-1].minorticks_off()
        for panel, metric in zip(axes[:, 0], SWEPT_METRICS, strict=True):
            panel.set_ylabel(f"{METRICS[metric]}, %")


def draw_map(path: Path, features: Features) -> None:
    """One t-SNE of every group, with as many rows from each set of outliers."""
    rng = np.random.default_rng(0)
    shown = rng.permutation(len(features.known))[:MOST_KNOWN_POINTS]
    groups = {name: rows for name, rows in features.outliers.items() if len(rows)}
    count = min(MOST_OUTLIER_POINTS, *map(len, groups.values()))
    parts = [features.known[shown], *(rng.permutation(rows)[:count] for rows in groups.values())]
    rows = np.concatenate(parts)
    layout = TSNE(perplexity=min(30, (len(rows) - 1) / 3), random_state=0).fit_transform(rows)
    known, *outliers = np.split(layout, np.cumsum([*map(len, parts)])[:-1])
    colours = [CLASS_COLOURS[k % len(CLASS_COLOURS)] for k in features.classes[shown]]
    with panels(path, 1, len(groups), (3.4 * len(groups), 3.8), sharex=True, sharey=True) as axes:
        for panel, name, points in zip(axes[0], groups, outliers, strict=True):
            panel.scatter(*known.T, s=10, c=colours, lw=0, label="Known test rows, by class")
            panel.scatter(*points.T, s=14, c=INK, marker="x", linewidths=0.7, label="Outliers")
            panel.set(title=name, xticks=[], yticks=[])
            panel.spines[:].set(visible=True, color=FAINT)


def draw_densities(path: Path, scores: Mapping[str, Mapping[str, np.ndarray]]) -> None:
    """A panel for each score, with a histogram of its known rows and one of its unknown rows."""
    with panels(path, 1, len(scores), (10, 3.8)) as axes:
        for panel, (title, groups) in zip(axes[0], scores.items(), strict=True):
            bins = np.histogram_bin_edges(np.concatenate([*groups.values()]), BINS)
            for name, colour in zip(groups, (KNOWN, UNKNOWN_COLOURS[0]), strict=True):
                panel.hist(groups[name], bins, density=True, color=colour, alpha=0.6, label=name)
            panel.set(title=title, xlabel="OOD score", ylabel="Density")
            panel.locator_params(axis="x", nbins=5)
