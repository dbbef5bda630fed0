import io
import shlex

import msgspec
import pytest
from playwright.sync_api import expect
from pypdf import PdfReader

import evidence_tool as tool
from tests.support.artifacts import Artifacts
from tests.support.browser import browser, open_page  # noqa: F401
from tests.support.fixtures import HandClock
from tests.support.incidents import Shop, bad_week, learned_shop, promoted_shop, revenue_graph
from tests.support.ledger import record

# ruff: noqa: F811 (the fixtures are imported, and then named as arguments)

HOSTILE = "<\\/script><img src=x onerror=alert(1)></script><!-- \"'&amp; {{ 7*7 }} %zz # 北京"
PHONE = {"width": 390, "height": 700}


@pytest.fixture(scope="module")
def week(tmp_path_factory):
    """The page of `bad_week`."""
    folder = tmp_path_factory.mktemp("week")
    shop = bad_week(tool.Workspace(folder, clock=HandClock(), actor="ci"), Artifacts(folder / "artifacts"))
    return tool.render_report_page(tool.report(shop.workspace, graph=revenue_graph()))


@pytest.fixture
def shop(local_workspace, artifacts):
    return Shop(local_workspace, artifacts)


def page_of(open_page, workspace, graph=None, **options):
    return open_page(tool.render_report_page(tool.report(workspace, graph=graph)), **options)


def cells(page, part="assets"):
    return page.locator(f"#{part} a.cell")


def cell(page, label, part="assets"):
    return page.locator(f"#{part}").get_by_label(label)


def names(page):
    return page.locator("#assets .line .label")


def in_panel(page, title):
    return page.locator("#panel .section", has=page.locator("h3", has_text=title))


def expect_selected(page, label):
    assert page.locator(".part.open .selected").get_attribute("aria-label").startswith(label)


def printed(page):
    """The text of each page of a real PDF, with no spaces, since PDFs do not keep those."""
    pages = PdfReader(io.BytesIO(page.pdf(prefer_css_page_size=True))).pages
    return ["".join(sheet.extract_text().split()) for sheet in pages]


def test_the_calendar_shows_verdicts_and_what_came_before(open_page, week):
    page = open_page(week)
    expect(cells(page)).to_have_count(15)
    labels = cells(page).evaluate_all("cells => cells.map(cell => cell.ariaLabel.split(': ')[1])")
    fixed = "Released, blocked earlier"
    assert labels[:7] == [fixed, fixed, "Waived", "No evidence", "Blocked", fixed, "With a note"]
    assert labels[9] == "Waived"
    expect(page.locator("#integrity-badge")).to_contain_text("Records verified")
    cell(page, "orders, 2026-04-11").click()
    expect(page.locator(".happening p:first-child")).to_have_text(
        ["Fixed in a run by ci", "Recalled by bo", "Released in a run by ci"]
    )
    expect(page.locator("#panel .check")).to_contain_text("20 rows (at least 10, warns under 15)")
    expect(page.locator("#panel .bar")).to_have_count(6)

    cell(page, "total, 2026-04-11").click()
    first = page.locator("#panel .section").first
    expect(first.locator(".command")).to_contain_text("evidence_tool build --partition 2026-04-11")
    expect(first).to_contain_text("The ancestor has been fixed")
    expect(in_panel(page, "Affects").get_by_role("link")).to_have_text(["revenue", "board"])
    in_panel(page, "Root causes").get_by_role("link", name="orders").click()
    expect(page.locator("#panel h2")).to_have_text("orders")
    expect_selected(page, "orders, 2026-04-11")


def test_the_url_keeps_the_tab_and_the_filters(open_page, week):
    page = open_page(week)
    page.fill("#filter", "ANA, peo")
    expect(names(page)).to_have_text(["orders", "people"])
    expect(page.locator("#tally .is-blocked.button")).to_contain_text("1 blocked")
    page.get_by_text("Clear the filters").click()
    page.select_option("#namespace", "crm")
    expect(names(page)).to_have_text(["people"])
    page.select_option("#namespace", "")
    page.click("#picker summary")
    for name in ("total", "people"):
        page.locator("#picker").get_by_label(name).check()
    expect(names(page)).to_have_text(["total", "people"])
    page.click("#tally .is-blocked.button")
    page.click("[data-tab=exceptions]")
    page.locator("#exceptions a").first.click()
    page.reload()
    shown = ["total", "total", *["revenue metric", "board exposure"] * 2]
    expect(page.locator("#exceptions [data-label=Name]")).to_have_text(shown)
    expect(page.locator("#panel h2")).to_have_text("total")
    page.click("[data-tab=assets]")
    expect(names(page)).to_have_text(["total"])


def test_the_arrow_keys_work_from_the_start(open_page, week):
    page = open_page(week)
    steps = {"Left": "orders, 2026-04-16", "Left ": "orders, 2026-04-15", "Down": "total, 2026-04-15"}
    for key, label in (*steps.items(), ("Down", "people"), ("Up", "total, 2026-04-15")):
        page.keyboard.press(f"Arrow{key.strip()}")
        expect_selected(page, label)
    page.keyboard.press("Escape")
    expect(page.locator("#panel")).to_be_hidden()
    page.keyboard.press("ArrowLeft")
    expect_selected(page, "total, 2026-04-14")


def test_a_link_of_the_first_release_still_selects(open_page, week):
    expect_selected(open_page(week, '["model.shop.total","2026-04-12"]'), "total, 2026-04-12")


@pytest.mark.integration
def test_an_auditor_follows_a_week(open_page, workspace, artifacts):
    bad_week(workspace, artifacts)
    max(workspace.store.glob("*/model_shop_total*")).write_text("{}")
    page = page_of(open_page, workspace, revenue_graph())
    cell(page, "total, 2026-04-16: Released, tampered with").click()
    expect(page.locator("#panel .callout.tampered")).to_contain_text("differs from its digest")
    page.click("[data-tab=incidents]")
    states = ["Open", "Fixed; descendants wait", "False alarm", "Waived", "Ended"]
    expect(page.locator("#incidents [data-label=State]")).to_have_text(states)
    recalled = page.locator("#incidents tr", has_text="prices were in cents")
    for text in ("1 h", "total (not rebuilt)", "board", "export read total 2026-04-11"):
        expect(recalled).to_contain_text(text)
    page.click("[data-tab=waivers]")
    ended = "ended2026-04-19 09:30:00 UTCits time ran out"
    expect(page.locator("#waivers [data-label=State]")).to_have_text([ended, "in force"])
    for part, name in (("exposures", "board"), ("metrics", "revenue")):
        page.click(f"[data-tab={part}]")
        cell(page, f"{name}, 2026-04-14: Blocked", part).click()
        expect(page.locator("#panel h2")).to_have_text(name)
        expect(page.locator("#panel .command")).to_contain_text("--select orders total")
    in_panel(page, "Causes").get_by_role("link", name="orders").click()
    expect(page.locator("#assets .selected")).to_have_attribute("aria-label", "orders, 2026-04-14: Blocked")
    page.click("#integrity-badge")
    expect(page.locator("#integrity tbody")).to_contain_text("differs from its digest")


@pytest.mark.integration
def test_keys_and_names_that_look_alike(open_page, shop):
    shop.artifacts.daily("orders", tests=["row_count"]).daily("total", ["orders"])
    long_keys = [f"tenant=a-very-long-name-that-they-share-{end}-and-then-the-same-again" for end in "12"]
    for key in ("region=eu", "region=eu-west"):
        shop.build(key, {"orders:row_count": "fail"})
    for key in long_keys:
        shop.do(tool.fail, "web/events", key)
    shop.do(tool.waive, "orders", "region=eu-west", by="ana", reason="known")
    for name in ("web/events", "app/events"):
        shop.do(tool.fail, name, "region=eu")
    page = page_of(open_page, shop.workspace)
    expect(names(page)).to_have_text(["app/events", "orders", "total", "web/events"])
    heads = page.locator("#assets .head .slot")
    assert len(set(heads.all_inner_texts())) == 4
    assert heads.evaluate_all("heads => heads.every(head => head.scrollWidth <= head.clientWidth)")
    cell(page, "orders, region=eu:").click()
    expect(page.locator(".happening strong")).to_have_text(["Failed"])
    cell(page, "total, region=eu-west:").click()
    in_panel(page, "Root causes").get_by_role("link").click()
    expect(page.locator(".happening strong")).to_have_text(["Waived", "Failed"])
    page.click("[data-tab=waivers]")
    assert page.locator("#waivers a").get_attribute("href").endswith("key=region%3Deu-west")


@pytest.mark.integration
def test_a_day_opens_into_its_hours(open_page, shop):
    shop.artifacts.daily("clicks", tests=["row_count"]).daily("orders")
    levels = {"2026-04-17T03": "fail", "2026-04-17T20": "fail"}
    shop.build("2026-04-17T00..2026-04-17T22", {"clicks:row_count": levels}, only=["clicks"])
    shop.build("2026-04-17", only=["orders"])
    page = page_of(open_page, shop.workspace)
    cell(page, "clicks, 2026-04-17: Blocked").click()
    expect(in_panel(page, "hours of")).to_contain_text("2 of 24 blocked")
    in_panel(page, "hours of").get_by_label("T20: Blocked").click()
    expect(cells(page)).to_have_count(25)
    page.reload()
    page.keyboard.press("ArrowRight")
    expect_selected(page, "clicks, 2026-04-17T21: Released")
    page.get_by_text("All partitions").click()
    expect(cells(page)).to_have_count(2)
    page.get_by_label("Open 2026-04-17 into its hours").click()
    expect(cell(page, "T23: No evidence")).to_be_visible()
    page.click("[data-tab=exceptions]")
    hours = [f"2026-04-17T{hour}" for hour in ("20", "03", "23")]
    expect(page.locator("#exceptions [data-label=Partition]")).to_have_text(hours)


@pytest.mark.integration
def test_one_model_with_days_does_not_make_the_others_unknown(open_page, shop):
    shop.artifacts.model("orders").model("total", ["orders"]).microbatch("events")
    shop.build(None, {"events": {"2026-04-10": True, "2026-04-11": True}})
    page = page_of(open_page, shop.workspace, revenue_graph())
    expect(cell(page, "orders, the whole table: Released")).to_be_visible()
    expect(page.locator("#tally .button.is-unknown")).to_have_count(0)
    page.click("[data-tab=metrics]")
    expect(cell(page, "revenue, the whole table: Released", "metrics")).to_be_visible()


@pytest.mark.integration
def test_on_a_phone(open_page, week):
    page = open_page(week, viewport=PHONE)
    cell(page, "total, 2026-04-14").click()
    expect(page.locator("#panel .command")).to_be_in_viewport(ratio=1)
    for label in ("total, 2026-04-14", "orders, 2026-04-14"):
        expect(cell(page, label)).to_be_in_viewport(ratio=0.9)
    page.keyboard.press("Escape")
    for part in ("exceptions", "incidents", "waivers"):
        page.click(f"[data-tab={part}]")
        assert page.locator(f"#{part}").evaluate("part => part.scrollWidth") <= PHONE["width"]
        assert page.locator(f"#{part} td > div").last.bounding_box()["width"] > 240


@pytest.mark.integration
def test_paper_has_everything_and_names_its_filter(open_page, local_workspace, artifacts):
    artifacts.daily("total", tests=["row_count"])
    days = [f"2026-{month:02}-{day:02}" for month in (1, 2, 3) for day in range(1, 29, 2)]
    levels = {"total:row_count": dict.fromkeys(days, "fail")}
    record(local_workspace, artifacts.build(levels, partition="2026-01-01..2026-03-31"))
    report = tool.report(local_workspace, graph=revenue_graph())
    (row,) = report.assets
    report.assets += [
        msgspec.structs.replace(
            row, id=f"m{number}", name=f"m{number:02}", cells=row.cells[:9] + row.cells[-1:] * 81
        )
        for number in range(45)
    ]
    page = open_page(tool.render_report_page(report), "only=release")
    pages = printed(page)
    calendars = [text for text in pages if "✓✓✓" in text]
    assert len(calendars) >= 4
    assert all("Assets,2026-" in text or "Metrics,2026-" in text for text in calendars)
    assert sum(text.count("✓") for text in pages) >= 45 * 85
    assert "Assets,2026-03-04to2026-03-31" in "".join(pages)
    assert all("rowswithacellthatis" in text for text in pages[:-1])
    assert sum(text.count("check_failed") for text in pages) == 45 * 5 + 2 * len(days) + 1
    assert "totalat2026-03-27:check_failed" in "".join(pages)


def test_hostile_text_in_every_field_of_both_pages(open_page, local_workspace, artifacts):
    artifacts.model(HOSTILE, tests=["row_count"], meta={"owner": HOSTILE, "namespace": HOSTILE}).model(
        "total", [HOSTILE]
    )
    artifacts.nodes[HOSTILE]["description"] = HOSTILE
    folder = artifacts.build({f"{HOSTILE}:row_count": "fail"}, partition=HOSTILE)
    record(local_workspace, folder, provenance=tool.Provenance(HOSTILE, HOSTILE, HOSTILE))
    model = revenue_graph(name=HOSTILE)
    lineage = tool.render_lineage_page(model, tool.trust_overlay(local_workspace, model, HOSTILE))
    tool.waive(local_workspace, artifacts.id(HOSTILE), HOSTILE, by=HOSTILE, reason=HOSTILE)
    (local_workspace.store / "<img src=x onerror=alert(1)>").mkdir()

    page = page_of(open_page, local_workspace, model)
    cells(page).first.click()
    page.reload()
    expect(page.locator("#panel h2")).to_have_text(HOSTILE)
    expect(page.locator("#panel dd", has_text=HOSTILE)).to_have_count(7)
    words = shlex.split(page.locator("#panel .command").first.inner_text())
    assert words == tool.explain(local_workspace, artifacts.id(HOSTILE), HOSTILE).next_command
    for tab in ("incidents", "metrics", "exceptions", "waivers", "integrity"):
        page.click(f"[data-tab={tab}]")
        expect(page.locator(f"#{tab}")).to_contain_text("<img src=x")
    assert page.locator("img").count() == 0

    page = open_page(lineage)
    page.locator(".node[title*=onerror]").last.click()
    expect(page.locator("#panel")).to_contain_text(f"{HOSTILE}:row_count")
    assert page.locator("img").count() == 0


@pytest.mark.integration
def test_a_thousand_assets_by_a_year_open_on_the_newest_days(open_page, local_workspace, artifacts):
    artifacts.daily("orders", tests=["row_count"])
    record(local_workspace, artifacts.build(partition="2025-04-01..2026-03-31"))
    report = tool.report(local_workspace, "2025-04-01..2026-03-31")
    (row,) = report.assets
    report.assets = [
        msgspec.structs.replace(row, id=f"m{number}", name=f"m{number:04}") for number in range(1000)
    ]
    page = open_page(tool.render_report_page(report))
    expect(page.locator("#assets .head [title='2026-03-31']")).to_be_in_viewport(ratio=0.9)
    page.locator("#assets").evaluate("part => part.scrollTo({ top: part.scrollHeight })")
    page.locator("[aria-label^='m0999, 2026-03-31']").click()
    expect(page.locator("#panel .bar")).to_have_count(365)
    assert cells(page).count() < 365 * 100


@pytest.mark.integration
def test_charts_show_the_expected_range_and_the_history_a_restatement(open_page, local_workspace, artifacts):
    shop = learned_shop(local_workspace, artifacts)
    page = page_of(open_page, shop.workspace)
    cell(page, "orders, 2026-04-16: Released, restated").click()
    expect(page.locator(".happening", has_text="Restated")).to_contain_text("from 100 to 101 rows")
    cell(page, "orders, 2026-04-17: With a note").click()
    chart = in_panel(page, "Row count")
    expect(chart.locator("h3")).to_contain_text("20 rows, expected")
    expect(chart.locator(".band")).to_have_count(2)
    bar, band = (chart.locator(shape).last.bounding_box() for shape in (".bar", ".band"))
    assert bar["y"] > band["y"] + band["height"]


@pytest.mark.integration
def test_what_is_promoted_since_when_and_what_is_waiting(open_page, local_workspace, artifacts):
    promoted_shop(local_workspace, artifacts)
    page = page_of(open_page, local_workspace)
    expect(cell(page, "2026-04-15: Blocked, promoted, and not usable")).to_be_visible()
    cell(page, "2026-04-14: Released, promoted").click()
    expect(in_panel(page, "Promoted copy")).to_contain_text("Since2026-04-19 01:00:01 UTC")
    page.click("[data-tab=promotion]")
    states = ["Promoted, and not usable", "Waiting", "Held back", "Promoted"]
    expect(page.locator("#promotion [data-label=State]")).to_have_text(states)
    page.locator("#promotion tr", has_text="Waiting").get_by_role("link").click()
    command = shlex.join(tool.explain(local_workspace, "orders", "2026-04-16").next_command)
    expect(page.locator("#panel .command")).to_have_text(command)
