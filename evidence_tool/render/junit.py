"""A run as JUnit XML: a suite for each record, and a case for its decision and for each check."""

from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from evidence_tool.common.text import printable
from evidence_tool.runs.generate import Generated
from evidence_tool.verdict.record import Record
from evidence_tool.verdict.wording import describe_check, why

_COUNTED = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def junit_xml(generated: Generated) -> str:
    root = Element("testsuites", name="evidence_tool")
    root.extend(_suite(record) for record in generated.records)
    for element in (root, *root):
        element.set("tests", str(len(list(element.iter("testcase")))))
        for attribute, tag in _COUNTED.items():
            element.set(attribute, str(len(list(element.iter(tag)))))
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(root, encoding="unicode") + "\n"


def _suite(record: Record) -> Element:
    name = printable(f"{record.asset_key} [{record.partition_key}]")
    seconds = (record.finished_at - record.started_at).total_seconds()
    suite = Element(
        "testsuite", name=name, timestamp=f"{record.started_at:%Y-%m-%dT%H:%M:%S}", time=f"{seconds:.3f}"
    )
    if record.is_dependency:
        _case(suite, "available", None if record.status == "passed" else "skipped", record.reason_codes[0])
        return suite
    # A blocked asset is a failure even where no check failed: CI shows a skipped case as harmless.
    outcome = "failure" if record.downstream_decision == "block" else "skipped" if record.blocked else None
    _case(suite, "release decision", outcome, f"{record.downstream_decision}: {why(record)}")
    for check in record.checks:
        failed = "error" if check.reason == "check_errored" else "failure"
        outcome = {"failed": failed, "skipped": "skipped"}.get(check.status)
        _case(suite, check.name, outcome, f"{check.status}: {describe_check(check)}")
    return suite


def _case(suite: Element, name: str, outcome: str | None, message: str) -> None:
    case = SubElement(suite, "testcase", classname=suite.attrib["name"], name=printable(name))
    if outcome:
        SubElement(case, outcome, message=printable(message))
    else:
        SubElement(case, "system-out").text = printable(message)
