"""The report as one offline page."""

from evidence_tool.render.page import render_page
from evidence_tool.review.report import Report

_STYLES = ("report.css", "report_calendar.css", "report_print.css")
_SCRIPTS = (
    *("partitions", "data", "place", "filters", "calendar", "keyboard", "charts", "history", "details"),
    *("tables", "exceptions", "incidents", "waivers", "promotion", "integrity", "print", "main"),
)


def render_report_page(report: Report) -> str:
    scripts = [f"report_{name}.js" for name in _SCRIPTS]
    return render_page("report.html", title=report.title, data=report, styles=_STYLES, scripts=scripts)
