import msgspec
import pytest
from playwright.sync_api import expect

import evidence_tool as tool
from tests.lineage.models import dataset, graph_of, metric
from tests.support.browser import browser, open_page  # noqa: F401
from tests.support.ledger import record
from tests.support.verdicts import DAY

# ruff: noqa: F811 (the fixtures are imported, and then named as arguments)

HOSTILE = "<\\/script><img src=x onerror=alert(1)></script><!-- \"'&amp; {{ 7*7 }} %zz # 北京"


def graph(table, name="revenue"):
    return graph_of(
        {"name": name, "datasets": [dataset("o", ["n"], table)], "metrics": [metric(name, "SUM(o.n)")]}
    ).data


@pytest.fixture
def week(local_workspace, artifacts):
    artifacts.model("orders", tests=["row_count"], meta={"owner": "ana"}).model("total", ["orders"])
    artifacts.model("people", meta={"partitioned": False, "namespace": "crm"})
    levels = {"2026-04-14": "fail", "2026-04-15": "warn"}
    record(local_workspace, artifacts.build({"orders:row_count": levels}, partition="2026-04-13..2026-04-15"))
    record(local_workspace, artifacts.build({"orders:row_count": "fail"}, partition=DAY))
    tool.waive(local_workspace, "orders", DAY, by="ana", reason="a holiday")
    return local_workspace


def page_of(open_page, workspace, graph=None):
    return open_page(tool.render_report_page(tool.report(workspace, graph=graph)))


def cells(page, part="assets"):
    return page.locator(f"#{part} a.cell")


def test_the_calendar_shows_decisions_and_missing_days(open_page, week):
    page = page_of(open_page, week)
    expect(cells(page)).to_have_count(11)
    labels = cells(page).evaluate_all("cells => cells.map(cell => cell.ariaLabel.split(': ')[1])")
    assert labels[:5] == ["Released", "Blocked", "With a note", "No evidence", "Waived"]
    expect(page.locator("#integrity-badge")).to_contain_text("Records verified")


def test_a_cell_opens_its_checks_and_trend(open_page, week):
    page = page_of(open_page, week)
    page.get_by_label("orders, 2026-04-14: Blocked").click()
    expect(page.locator("#panel .check")).to_contain_text("4 rows (at least 10, warns under 15)")
    expect(page.locator("#panel .bar")).to_have_count(4)
    page.keyboard.press("ArrowDown")
    expect(page.locator("#panel .callout")).to_contain_text("upstream_failed")
    page.reload()
    expect(page.locator("#panel h2")).to_have_text("total")
    page.keyboard.press("Escape")
    expect(page.locator("#panel")).to_be_hidden()


def test_filters(open_page, week):
    page = page_of(open_page, week)
    names = page.locator("#assets .line:not(.head) .name")
    page.fill("#filter", "ANA")
    expect(names).to_have_text(["orders"])
    page.fill("#filter", "")
    page.select_option("#namespace", "crm")
    expect(names).to_have_text(["people"])
    page.select_option("#namespace", "")
    page.click("#tally .is-blocked.button")
    expect(names).to_have_text(["orders", "total"])


def test_metrics_waivers_and_integrity(open_page, week):
    next(week.store.glob("*/model_shop_total*")).write_text("{}")
    page = page_of(open_page, week, graph("main.total"))
    page.click("[data-tab=metrics]")
    page.get_by_label("revenue, 2026-04-14: Blocked").click()
    page.locator("#panel").get_by_role("link", name="orders").click()
    expect(page.locator("#assets .selected")).to_have_attribute("aria-label", "orders, 2026-04-14: Blocked")
    page.click("[data-tab=waivers]")
    expect(page.locator("#waivers tbody tr")).to_contain_text(["in force"])
    page.click("#integrity-badge")
    expect(page.locator("#integrity tbody")).to_contain_text("differs from its digest")


def test_printing_shows_every_part(open_page, week):
    page = page_of(open_page, week, graph("main.total"))
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.emulate_media(media="print")
    for part in (
        cells(page).last,
        cells(page, "metrics").last,
        page.locator("#exceptions table"),
        page.locator("#waivers table"),
    ):
        expect(part).to_be_visible()
    expect(page.locator("#filters")).to_be_hidden()


def test_hostile_text_in_every_field_of_both_pages(open_page, local_workspace, artifacts):
    artifacts.model(HOSTILE, tests=["row_count"], meta={"owner": HOSTILE, "namespace": HOSTILE}).model(
        "total", [HOSTILE]
    )
    artifacts.nodes[HOSTILE]["description"] = HOSTILE
    folder = artifacts.build({f"{HOSTILE}:row_count": "fail"}, partition=HOSTILE)
    record(local_workspace, folder, provenance=tool.Provenance(HOSTILE, HOSTILE, HOSTILE))
    model = graph("main.total", HOSTILE)
    lineage = tool.render_lineage_page(model, tool.trust_overlay(local_workspace, model, HOSTILE))
    tool.waive(local_workspace, artifacts.id(HOSTILE), HOSTILE, by=HOSTILE, reason=HOSTILE)
    (local_workspace.store / "<img src=x onerror=alert(1)>").mkdir()

    page = page_of(open_page, local_workspace, model)
    cells(page).first.click()
    expect(page.locator("#panel h2")).to_have_text(HOSTILE)
    expect(page.locator("#panel dd", has_text=HOSTILE)).to_have_count(5)
    for tab in ("metrics", "exceptions", "waivers", "integrity"):
        page.click(f"[data-tab={tab}]")
        expect(page.locator(f"#{tab}")).to_contain_text("<img src=x")
    assert page.locator("img").count() == 0

    page = open_page(lineage)
    page.locator(".node[title*=onerror]").last.click()
    expect(page.locator("#panel")).to_contain_text(f"{HOSTILE}:row_count")
    assert page.locator("img").count() == 0


def test_a_thousand_assets_by_ninety_days_draws_only_what_is_in_view(open_page, local_workspace, artifacts):
    record(
        local_workspace,
        artifacts.model("orders", tests=["row_count"]).build(partition="2026-01-01..2026-03-31"),
    )
    report = tool.report(local_workspace)
    report.assets = [
        msgspec.structs.replace(report.assets[0], id=f"m{number}", name=f"m{number:04}")
        for number in range(1000)
    ]
    page = open_page(tool.render_report_page(report))
    expect(cells(page).first).to_be_visible()
    page.locator("#assets .line").last.scroll_into_view_if_needed()
    page.get_by_label("m0999, 2026-03-31").click()
    expect(page.locator("#panel .bar")).to_have_count(90)
    assert cells(page).count() < 90 * 100
