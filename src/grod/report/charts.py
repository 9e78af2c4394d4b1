"""The report's charts, as SVG images.

No user's text is ever drawn: the page sets each legend in HTML. So Matplotlib cannot read a
label as maths or lack its glyphs, and the browser shows every script.
"""

from __future__ import annotations

import base64
import io
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import cycle

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import precision_recall_curve, roc_curve

from grod.detector.routing import error_interval, routing_curve
from grod.report.feature_map import FeatureMap, map_features
from grod.report.findings import Findings
from grod.report.label_findings import LabelFindings
from grod.traffic.routed import Evaluated, Share

INK, KNOWN, FAINT = "#1c2430", "#2f6fbd", "#c3cbd6"
UNKNOWN_COLOURS = ("#d9590f", "#8e44ad", "#0f8b74", "#b8860b", "#c2185b", "#5d6b7a")
CLASS_COLOURS = (
    *("#2f6fbd", "#3aa655", "#e6b422", "#e377c2", "#17becf"),
    *("#8c564b", "#a5c93a", "#9c8ade", "#f2a07b", "#14456b"),
)
UNKNOWN_MARKS = {"x": "×", "+": "+", "1": "Y", "*": "★"}
FEWEST_BINS, MOST_BINS = 20, 50
LARGEST_REJECTED_SHARE = 0.3
CURVE_POINTS = 400
SCORE_TITLE, RISK_TITLE = "OOD score", "Risk (the OOD score, plus doubt between classes)"
STYLE = {
    "font.size": 10,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": FAINT,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#edf0f4",
    "xtick.color": "#5d6b7a",
    "ytick.color": "#5d6b7a",
    "lines.linewidth": 2,
    "svg.hashsalt": "grod",  # The same evaluation gives the same file.
}


@dataclass(frozen=True)
class Key:
    name: str
    colour: str
    mark: str = "●"


@dataclass
class Chart:
    uri: str
    legend: list[Key] = field(default_factory=list)


def draw_charts(findings: Findings) -> dict[str, Chart]:
    """Every chart that the data allows, by name."""
    with style.context(["default", STYLE]):
        charts = {"histogram": _histogram(findings), "trade_off": _trade_off(findings)}
        if findings.ood:
            charts |= {"roc": _roc(findings), "precision_recall": _precision_recall(findings)}
        if isinstance(findings, LabelFindings):
            if len(findings.routing()[0]) and findings.rows.label_shares["recall"].total:
                charts["giving"] = _giving(findings)
            return charts
        if findings.traffic:
            charts["routing"] = _routing(findings, findings.traffic)
        if (layout := map_features(findings)) is not None:
            charts["map"] = _map(findings, layout)
    return charts


def _routing(findings: Findings, traffic: Evaluated) -> Chart:
    axes, now = _axes("Share of traffic routed", "Wrong, of those routed"), traffic.shares
    shares = findings.routing()[0] / len(traffic.classes)
    return _errors(axes, findings, shares, now["routed"], now["wrong_among_routed"])


def _giving(findings: LabelFindings) -> Chart:
    axes, now = _axes("True labels found", "Wrong, of the labels given"), findings.rows.label_shares
    shares = np.subtract(*findings.routing()) / now["recall"].total
    return _errors(axes, findings, shares, now["recall"], now["wrong_among_given"])


def _errors(axes: Axes, findings: Findings, shares: np.ndarray, kept: Share, error: Share) -> Chart:
    """The error at each threshold against these shares, and this model's own point."""
    drawn = np.unique(np.linspace(0, len(shares) - 1, CURVE_POINTS).round().astype(int))
    shares, answers, wrong = (each[drawn] for each in (shares, *findings.routing()))
    low, high = error_interval(wrong, answers)
    axes.fill_between(shares, low, high, color=KNOWN, alpha=0.15, linewidth=0)
    axes.plot(shares, wrong / answers, color=KNOWN)
    limits = [each for each in findings.limits() if each.kept.count]
    points = np.array([[x.kept.value for x in limits], [x.wrong.value for x in limits]])
    axes.plot(*points, "D", color=INK, markersize=4, clip_on=False)
    _mark(axes, kept, error, UNKNOWN_COLOURS[0])
    # On the left, a few rows make any interval huge.
    top = max(high[shares >= shares[-1] / 2].max(), error.value or 0)
    axes.set(xlim=(0, 1), ylim=(0, min(1.15 * top, 1.02)))
    legend = [Key("at each threshold, with its 95% interval", KNOWN, "━")]
    legend += [Key("the limits in the table", INK, "◆")] if limits else []
    return Chart(_svg(_in_percent(axes)), [*legend, Key("this model", UNKNOWN_COLOURS[0])])


def _histogram(findings: Findings) -> Chart:
    axes = _axes(RISK_TITLE if findings.weighs_doubt else SCORE_TITLE, "Share of the set's inputs")
    scored = [(Key("known inputs", KNOWN), findings.known), *_unknowns(findings)]
    sets = [(key, findings.thresholded(each)) for key, each in scored]
    threshold = findings.calibration.threshold
    # A few extreme scores would squeeze all others into one bar, so they join the end bars.
    ends = np.concatenate([np.quantile(scores, [0.005, 0.995]) for _, scores in sets])
    legend = [key for key, _ in sets]
    if math.isfinite(threshold):
        ends = np.append(ends, threshold)
        axes.axvline(threshold, color=INK, linestyle="--", linewidth=1.3, zorder=3)
        legend.append(Key(f"threshold, {threshold:.4g}", INK, "┆"))
    margin = 0.02 * np.ptp(ends) + 1e-9 * np.abs(ends).max() or 0.5
    smallest = min(len(scores) for _, scores in sets)
    bins = np.clip(3 * math.isqrt(smallest), FEWEST_BINS, MOST_BINS)
    edges = np.linspace(ends.min() - margin, ends.max() + margin, bins + 1)
    for key, scores in sets:
        shares = np.histogram(scores.clip(edges[0], edges[-1]), edges)[0] / len(scores)
        axes.stairs(shares, edges, color=key.colour, fill=True, alpha=0.25)
        axes.stairs(shares, edges, color=key.colour, linewidth=1.4)
    axes.locator_params(axis="x", nbins=6)
    axes.yaxis.set_major_formatter(_percent)
    return Chart(_svg(axes), legend)


def _trade_off(findings: Findings) -> Chart:
    """One quantity on the axis, and the headline's own figure on each curve."""
    axes = _axes(
        "Known inputs rejected", "Unknowns caught" if findings.ood else "Right, of the rest"
    )
    known, now, legend = findings.thresholded(findings.known), findings.known_rejected, []
    for (key, each), caught in zip(_unknowns(findings), findings.caught.values(), strict=True):
        curve = roc_curve(*_against(known, findings.thresholded(each)))
        axes.plot(curve[0], curve[1], color=key.colour)
        _mark(axes, now, caught, key.colour)
        legend.append(key)
    if findings.ood:
        axes.set_ylim(0, 1.03)
    else:
        accepted, wrong = routing_curve(known, ~findings.correct)
        axes.plot(1 - accepted / len(known), 1 - wrong / accepted, color=KNOWN)
        _mark(axes, now, findings.accepted_accuracy, KNOWN)
        axes.set_ylim(top=1 + 0.02 * (1 - min(axes.get_ylim()[0], 0.9)))
        legend.append(Key("the share of accepted known inputs whose whole answer is right", KNOWN))
    axes.set_xlim(-0.008, min(1, max(LARGEST_REJECTED_SHARE, 1.3 * (now.value or 0))))
    return Chart(_svg(_in_percent(axes)), legend)


def _roc(findings: Findings) -> Chart:
    axes = _axes("Known inputs rejected", "Unknowns caught")
    axes.plot([0, 1], [0, 1], color=FAINT, linewidth=1)
    legend = []
    for (key, each), now in zip(_unknowns(findings), findings.caught.values(), strict=True):
        scores = findings.known.decisions.ood_scores, each.decisions.ood_scores
        rejected, caught, _ = roc_curve(*_against(*scores))
        axes.plot(rejected, caught, color=key.colour)
        _mark(axes, findings.known_rejected, now, key.colour)
        legend.append(key)
    return Chart(_svg(_in_percent(axes)), legend)


def _precision_recall(findings: Findings) -> Chart:
    axes = _axes("Unknowns caught (recall)", "Right rejections (precision)")
    legend = []
    for key, each in _unknowns(findings):
        scores = findings.known.decisions.ood_scores, each.decisions.ood_scores
        precision, recall, _ = precision_recall_curve(*_against(*scores))
        axes.plot(recall, precision, color=key.colour)
        legend.append(key)
    axes.set_ylim(-0.03, 1.03)
    return Chart(_svg(_in_percent(axes)), legend)


def _mark(axes: Axes, across: Share, up: Share, colour: str) -> None:
    """Where this model is, with the figure and the interval that the summary gives."""
    if across.value is None or up.value is None or up.interval is None:
        return
    point, side = (across.value, up.value), 1 if across.value < 0.7 else -1
    axes.vlines(across.value, up.interval[0], up.interval[1], color=colour, linewidth=1, zorder=3)
    axes.plot(*point, "o", color=colour, markeredgecolor="white", markersize=8, clip_on=False)
    axes.annotate(
        f"{up.value:.1%}",
        point,
        xytext=(7 * side, -13 if side > 0 and up.value > 0.1 else 6),
        textcoords="offset points",
        horizontalalignment="left" if side > 0 else "right",
        color=colour,
        fontweight="bold",
    )


def _map(findings: Findings, layout: FeatureMap) -> Chart:
    axes = _axes("", "", size=(10, 5))
    axes.set_axis_off()

    def draw(points: np.ndarray, colour: str, size: float, marker: str = "o") -> None:
        width = 0 if marker == "o" else 1
        axes.scatter(points[:, 0], points[:, 1], size, colour, marker=marker, linewidths=width)

    troubled = sorted(
        (each for each in findings.by_class() if each.right.total),
        key=lambda each: (each.right.count - each.rejected.count) / each.right.total,
    )
    named = sorted(each.label for each in troubled[: len(CLASS_COLOURS)])
    legend = [Key(label, colour) for label, colour in zip(named, CLASS_COLOURS, strict=False)]
    labels = np.array(findings.labels, dtype=object)[layout.classes]
    size = 14 if len(labels) > 400 else 30
    if len(troubled) > len(named):
        draw(layout.known[~np.isin(labels, named)], FAINT, size)
    for key in legend:
        draw(layout.known[labels == key.name], key.colour, 30)
    if len(troubled) > len(named):
        legend.append(Key(f"{len(troubled) - len(named)} classes with fewer mistakes", FAINT))
    for (key, _), points, marker in zip(_unknowns(findings), layout.unknown, cycle(UNKNOWN_MARKS)):
        draw(points, key.colour, 1.3 * size, marker)
        legend.append(Key(key.name, key.colour, UNKNOWN_MARKS[marker]))
    return Chart(_svg(axes), legend)


def _unknowns(findings: Findings) -> Iterator[tuple[Key, Evaluated]]:
    for (name, each), colour in zip(findings.ood.items(), cycle(UNKNOWN_COLOURS)):
        yield Key(f"unknown: {name}", colour), each


def _against(known: np.ndarray, unknown: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    scores = np.concatenate([unknown, known])
    return np.arange(len(scores)) < len(unknown), scores


def _axes(x_title: str, y_title: str, size: tuple[float, float] = (4.7, 3.1)) -> Axes:
    return Figure(figsize=size, layout="constrained").add_subplot(xlabel=x_title, ylabel=y_title)


def _in_percent(axes: Axes) -> Axes:
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(_percent)
    return axes


def _percent(share: float, _position: float) -> str:
    return f"{round(100 * share, 4) + 0:g}%"


def _svg(axes: Axes) -> str:
    assert isinstance(axes.figure, Figure)
    image = io.BytesIO()
    axes.figure.savefig(image, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
