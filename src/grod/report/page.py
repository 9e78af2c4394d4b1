"""Fill the report's template."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from importlib.resources import files
from pathlib import PurePath
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from grod import __version__
from grod._util.terminal import printable
from grod.data import ImageRef, Input, modality_of
from grod.data.cells import counted
from grod.data.modalities.image import thumbnail_uri
from grod.report.charts import draw_charts
from grod.report.document import METRIC_KEY, METRIC_TITLES, Section
from grod.report.findings import Findings
from grod.report.label_findings import LabelFindings
from grod.report.label_summary import label_summary
from grod.report.summary import FEW_ROWS, interval, percent, plain_summary, rate
from grod.traffic.evaluation import Evaluation

THUMBNAIL_SIDE = 256


def render_report(evaluation: Evaluation, subject: str, comparison: Sequence[Section] = ()) -> str:
    """The page about the model named `subject`, below a comparison if there is one."""
    environment = Environment(
        loader=PackageLoader("grod.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": percent, "rate": rate, "interval": interval}
    environment.filters |= {"counted": counted, "describe": _describe, "thumbnail": _thumbnail}
    findings, measured = Findings(evaluation), evaluation.summary()
    template, summary = "report.html", plain_summary(findings, measured)
    if multi_label := evaluation.known.marks is not None:
        findings = LabelFindings(evaluation)
        template, summary = "labels.html", label_summary(findings, measured)
    return environment.get_template(template).render(
        shared_style=Markup(files("grod._util").joinpath("style.css").read_text("utf-8")),
        subject=subject,
        model_argument="MODEL" if comparison else shlex.quote(subject),
        comparison=comparison,
        model=evaluation.model,
        findings=findings,
        measured=measured,
        multi_label=multi_label,
        summary=list(summary),
        charts=draw_charts(findings),
        metric_titles=METRIC_TITLES,
        metric_key=METRIC_KEY,
        few_rows=FEW_ROWS,
        version=__version__,
    )


def _describe(input: Input) -> str:
    """Of a photo's path, only the folder and the name: the rest is about the author's machine."""
    words = modality_of(input).describe(input)
    return (
        "/".join(PurePath(words).parts[-2:]).lstrip("/") if isinstance(input, ImageRef) else words
    )


def _thumbnail(input: Input) -> str | None:
    return thumbnail_uri(input, THUMBNAIL_SIDE) if isinstance(input, ImageRef) else None


def _visible(value: Any) -> Any:
    """Spell out control codes and direction overrides, which escaping alone lets through."""
    return printable(value) if type(value) is str else value
