"""One self-contained HTML page about an evaluation. Only `page` and `charts` need the extra."""

from grod.errors import require_extra


def require_report_extra() -> None:
    require_extra("report", "The HTML report", "jinja2", "matplotlib")
