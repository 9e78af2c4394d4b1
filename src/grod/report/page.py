"""Fill the report's template."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from grod import __version__
from grod._util.terminal import printable
from grod.data import MODALITIES
from grod.data.cells import counted
from grod.report.charts import draw_charts
from grod.report.document import METRIC_KEY, METRIC_TITLES, Section
from grod.report.findings import Findings
from grod.report.summary import FEW_ROWS, interval, percent, plain_summary, rate
from grod.traffic.evaluation import Evaluation


def render_report(evaluation: Evaluation, subject: str, comparison: Sequence[Section] = ()) -> str:
    """The page about the model named `subject`, below a comparison if there is one."""
    kind = MODALITIES[evaluation.model.modality]
    environment = Environment(
        loader=PackageLoader("grod.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": percent, "rate": rate, "interval": interval}
    environment.filters |= {"counted": counted, "describe": kind.describe}
    environment.filters["preview"] = partial(kind.preview, keep_content=True)
    findings, measured = Findings(evaluation), evaluation.summary()
    return environment.get_template("report.html").render(
        shared_style=Markup(files("grod._util").joinpath("style.css").read_text("utf-8")),
        subject=subject,
        comparison=comparison,
        model=evaluation.model,
        findings=findings,
        measured=measured,
        summary=list(plain_summary(findings, measured)),
        charts=draw_charts(findings),
        metric_titles=METRIC_TITLES,
        metric_key=METRIC_KEY,
        few_rows=FEW_ROWS,
        version=__version__,
    )


def _visible(value: Any) -> Any:
    """Spell out control codes and direction overrides, which escaping alone lets through."""
    return printable(value) if type(value) is str else value
