"""The auditor's report as one offline page."""

from evidence_tool.render.page import render_page
from evidence_tool.review.report import Report

_SCRIPTS = ("data", "calendar", "charts", "details", "lists", "main")


def render_report_page(report: Report) -> str:
    scripts = [f"report_{name}.js" for name in _SCRIPTS]
    return render_page("report.html", title=report.title, data=report, styles=["report.css"], scripts=scripts)
