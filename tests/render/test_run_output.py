"""A run on the terminal, as Markdown and as JUnit XML."""

from xml.etree import ElementTree

import click
from markdown_it import MarkdownIt

from evidence_tool import generate
from evidence_tool.render.junit import junit_xml
from evidence_tool.render.markdown import markdown_summary
from evidence_tool.render.summary import run_summary
from tests.support.artifacts import ABSENT
from tests.support.verdicts import DAY

HOSTILE = "<img src=x>|`@ana`**[a](b)\x1b[2J\x00\n# "


def test_what_is_blocked_comes_first_and_a_thousand_models_stay_short(local_workspace, artifacts):
    artifacts.model("root", tests=["row_count"])
    for number in range(1000):
        artifacts.model(f"m{number}", ["root"] if number % 2 else [])
    statuses = {f"m{number}:unique": "fail" if number % 4 else "warn" for number in range(0, 200, 2)}
    statuses |= {"root:row_count": "fail", "m998": ABSENT, "m998:unique": ABSENT}
    generated = generate(local_workspace, [artifacts.build(statuses, partition=DAY)])
    lines = click.unstyle(run_summary(generated)).splitlines()
    assert lines[0] == "Blocked" and len(lines) < 40
    # The failure that blocks the most is not lost among the others.
    assert lines[1:3] == [
        f"  root  {DAY}  failed",
        "    check_failed: root:row_count: 4 rows (at least 10, warns under 15)",
    ]
    assert any("and 497 more" in line for line in lines) and any("Next: " in line for line in lines)
    assert (
        "1,000 records: 551 blocked, 50 with a note, 399 released. 1 asset not covered by this run." in lines
    )


def test_names_stay_text(local_workspace, artifacts):
    artifacts.model(HOSTILE, tests=["unique", "not_null", "accepted_values"]).model("child", [HOSTILE])
    statuses = {
        f"{HOSTILE}:unique": "fail",
        f"{HOSTILE}:not_null": "error",
        f"{HOSTILE}:accepted_values": "skipped",
    }
    generated = generate(local_workspace, [artifacts.build(statuses)])

    assert "\x1b[2J" not in run_summary(generated)

    html = MarkdownIt("commonmark").enable("table").render(markdown_summary(generated))
    assert html.count("<td>") == 10 and "&lt;img src=x&gt;|`@ana`" in html
    assert not any(tag in html for tag in ("<img", "<a ", "<strong", "<h1"))

    root = ElementTree.fromstring(junit_xml(generated))
    assert [root.get(name) for name in ("tests", "failures", "errors", "skipped")] == ["8", "3", "1", "3"]
    child = root.find("testsuite[@name='model.shop.child [unpartitioned]']/testcase/failure")
    assert child.get("message").startswith("block: upstream_failed: <img src=x>")
