"""The viewer with dbt's models and columns, and how it behaves under the mouse and the keyboard."""

import pytest
from playwright.sync_api import expect

from evidence_tool import impact, render_lineage_page
from tests.lineage import projects
from tests.lineage.models import (
    EXAMPLE_MODEL,
    EXAMPLE_ONTOLOGY,
    Graph,
    dataset,
    dbt_metric,
    graph_of,
    join,
    library,
    manifest,
    metric,
)
from tests.render.test_lineage_page import ORDERS, card, ids, overlay
from tests.support.browser import browser, open_page  # noqa: F401

# ruff: noqa: F811 (the fixtures are imported, and then named as arguments)

WIDE = {"width": 3000, "height": 1600}


@pytest.fixture(scope="module")
def shop():
    return Graph(EXAMPLE_MODEL).data


def through_a_join():
    """`legs` reads `routes` only to get from `flights` to `airports`."""
    datasets = [
        dataset(name, ["id", "next", "v"], name, primary_key=["id"])
        for name in ("flights", "routes", "airports")
    ]
    joins = [join("a", "flights", "next", "routes"), join("b", "routes", "next", "airports")]
    metrics = [metric("legs", "SUM(flights.v * airports.v)"), metric("twice", "legs * 2")]
    return graph_of({"datasets": datasets, "relationships": joins, "metrics": metrics})


def go_to(page, fragment, title):
    page.evaluate("fragment => { location.hash = fragment }", fragment)
    expect(page.locator("#panel h2")).to_have_text(title)


def lit(page, kind):
    return {key.partition(":")[2] for key in ids(page, f'.node:not(.is-dim)[data-id^="{kind}:"]')}


def listed(page, title):
    return set(page.locator(f"#panel section:has(h3:has-text('{title}')) .text").all_inner_texts())


@pytest.mark.parametrize("name", ["join", "ontology", "models"])
def test_the_page_and_impact_agree_on_every_node(open_page, tmp_path, name):
    graph = {
        "join": through_a_join,
        "ontology": lambda: Graph(ontology_path=EXAMPLE_ONTOLOGY),
        "models": projects.shop(tmp_path / "target").graph,
    }[name]()
    page = open_page(render_lineage_page(graph.data), viewport=WIDE)
    for key, node in graph.nodes.items():
        page.evaluate("() => { location.hash = '' }")
        go_to(page, key, node["label"])
        below, above = (impact(graph.data, key, upstream=upstream) for upstream in (False, True))
        is_metric = key.startswith("metric:")
        assert lit(page, "metric") == {*below["metrics"], *above["metrics"], *[node["name"]] * is_metric}, key
        assert is_metric or listed(page, "Metrics affected") == set(below["metrics"]), key
        assert listed(page, "Exposures affected") == set(below["exposures"]), key
    assert name != "join" or impact(graph.data, "routes")["metrics"] == ["legs", "twice"]


def test_the_page_and_impact_agree_on_every_column(open_page, tmp_path):
    graph = projects.shop(tmp_path / "target").graph()
    page = open_page(render_lineage_page(graph.data), viewport=WIDE)
    for key, node in graph.nodes.items():
        for column in node["detail"]["columns"] if node["kind"] == "asset" else ():
            go_to(page, key, node["name"])
            go_to(page, f"{key}&column={column['name']}", column["name"])
            answer = impact(graph.data, f"{node['name']}.{column['name']}")
            assert [lit(page, "metric"), lit(page, "exposure")] == [
                {*answer["metrics"]},
                {*answer["exposures"]},
            ]


def test_a_model_unfolds_into_columns_and_one_lights_its_path(open_page, tmp_path):
    page = open_page(render_lineage_page(projects.shop(tmp_path / "target").graph().data), viewport=WIDE)
    page.locator("#unfold").click()
    card(page, "asset:model.p.stg").click()
    page.locator("#open").click()
    expect(page.locator(".column")).to_have_text(["id", "day", "amount", "clerk"])
    page.locator(".column", has_text="amount").click()
    expect(page.locator("#panel h2")).to_have_text("amount")
    assert sorted(page.locator(".column.is-lit").all_inner_texts()) == [
        "amount",
        "amount",
        "cents",
        "status",
        "total",
    ]
    expect(page.locator(".edge-column")).to_have_count(3)
    assert listed(page, "Computed from") == {"raw.orders.cents"}


def test_a_project_without_metrics_shows_its_models_and_the_filter_finds_columns(open_page, tmp_path):
    project = projects.Compiled(tmp_path / "target", a="k cents").model(
        "m", "select cents as paid from raw.a"
    )
    page = open_page(render_lineage_page(project.exposure("board", "model.p.m").graph().data))
    assert ids(page) == {"asset:source.p.raw.a", "asset:model.p.m", "exposure:board"}
    page.locator("#filter").fill("PAID")
    expect(page.locator(".column.is-lit")).to_have_text(["paid"])
    page.keyboard.press("Enter")
    expect(page.locator("#panel h2")).to_have_text("paid")


def test_a_redacted_overlay_keeps_no_prose_or_numbers(open_page, shop):
    verdicts = overlay("waived by HUSH: total 31337")
    verdicts["verdicts"]["model.s.stg"]["causes"][0]["checks"][0]["name"] = "accepted_values_stg_kind__HUSH"
    html = render_lineage_page(shop, verdicts, redact_sql=True)
    assert not any(secret in html for secret in ("HUSH", "31337"))
    expect(open_page(html, "metric:revenue_7d").locator("#panel")).to_contain_text("accepted_values failed")
    assert "A sales region" not in render_lineage_page(
        Graph(ontology_path=EXAMPLE_ONTOLOGY, redact_sql=True).data
    )


def test_a_cause_opens_on_the_day_at_fault(open_page, shop):
    verdicts = overlay() | {"as_of": "2026-04-18T06:30:00.000000Z"}
    verdicts["verdicts"]["model.s.stg"] = {"verdict": "release", "summary": "released", "causes": []}
    page = open_page(render_lineage_page(shop, verdicts), "metric:revenue_7d")
    expect(page.locator("#trust")).to_contain_text("As of 2026-04-18 06:30 UTC")
    page.locator("#panel .check a").click()
    expect(page.locator("#panel h2")).to_have_text("stg")
    expect(page.locator("#panel .callout")).to_have_text("✕Blocked for 2026-04-14")
    page.get_by_role("link", name="for 2026-04-17").click()
    expect(page.locator("#panel .callout")).to_contain_text("Released for 2026-04-17")
    expect(page.locator("#panel")).to_contain_text("Other partitions at fault")


def test_in_focus_the_arrows_go_back_and_sideways(open_page, shop):
    page = open_page(render_lineage_page(shop), "metric:order_count")
    page.keyboard.press("f")
    for there, back in (("Left Left", "Right Right"), ("Up", "Down"), ("Down", "Up")):
        for key in there.split():
            page.keyboard.press(f"Arrow{key}")
        expect(page.locator("#panel h2")).not_to_have_text("order_count")
        for key in back.split():
            page.keyboard.press(f"Arrow{key}")
        expect(page.locator("#panel h2")).to_have_text("order_count")
    for link in (card(page, "dataset:orders"), page.locator("#panel .link").first):
        link.press("Enter")
        expect(page.locator("#stage")).to_be_focused()


def test_the_panel_keeps_the_scale_and_a_double_click_selects(open_page, shop):
    page = open_page(render_lineage_page(shop), viewport={"width": 1280, "height": 720})
    before = card(page, "dataset:orders").bounding_box()["width"]
    card(page, "metric:revenue_7d").dblclick(delay=120)
    expect(page.locator("#panel h2")).to_have_text("revenue_7d")
    assert card(page, "dataset:orders").bounding_box()["width"] == pytest.approx(before)


def test_on_a_phone_the_match_is_on_screen(open_page, shop):
    page = open_page(render_lineage_page(shop), viewport={"width": 390, "height": 800})
    page.locator("#filter").fill("7d")
    expect(card(page, "metric:revenue_7d")).to_be_in_viewport(ratio=1)


def test_the_panel_tells_of_concepts_fields_and_conversions(open_page):
    page = open_page(render_lineage_page(Graph(ontology_path=EXAMPLE_ONTOLOGY).data), "concept:Region")
    expect(page.locator("#panel dt:text('Stored in') + dd")).to_contain_text(".region")
    go_to(page, "concept:Customer", "Customer")
    inbound = page.locator("#panel .link", has_text="Order.placed_by → Customer as buyer")
    expect(inbound.locator(".how")).to_have_text("from many")

    loans = dataset("loans", ["fee"])
    loans["fields"][0]["description"] = "In euros."
    page = open_page(render_lineage_page(graph_of({"datasets": [loans]}).data), "dataset:loans")
    expect(page.locator("#panel .field")).to_contain_text("In euros.")

    events = {"entity": "loan", "base_measure": {"name": "fee"}, "conversion_measure": {"name": "cents"}}
    graph = graph_of(manifest(dbt_metric("rate", "conversion", conversion_type_params=events)), "target_dir")
    page = open_page(render_lineage_page(graph.data), "metric:rate")
    expect(page.locator("#panel .code").first).to_have_text("cents / fee")
    expect(page.locator("#panel")).to_contain_text("follow a base event of the same loan")


def test_a_link_to_a_missing_node_says_so(open_page, shop):
    page = open_page(render_lineage_page(shop), "metric:gone")
    expect(page.locator("#notice")).to_contain_text("metric:gone, which is not in this graph")
    card(page, ORDERS).click()
    expect(page.locator("#notice")).to_be_hidden()


def test_a_reload_keeps_the_theme_and_focus(open_page, shop):
    page = open_page(render_lineage_page(shop))
    page.locator("#theme").click()
    page.locator("#focus").click()
    page.reload()
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    expect(page.locator("#focus")).to_have_attribute("aria-pressed", "true")


def test_long_names_keep_their_ends_and_warnings_show_no_backticks(open_page):
    names = [f"{'net_revenue_of_returning_customers_' * 4}{end}" for end in ("emea", "apac")]
    graph = graph_of(library(*map(metric, names), metric("odd", "SUM(nowhere.fee)")))
    page = open_page(render_lineage_page(graph.data), "metric:odd")
    for name in names:
        title = card(page, f"metric:{name}").locator(".name")
        assert title.inner_text().endswith(name[-10:])
        assert title.evaluate("name => name.scrollHeight <= name.clientHeight + 1")
    expect(page.locator("#panel .callout code").first).to_contain_text("nowhere")
    expect(page.locator("#panel .callout")).not_to_contain_text("`")
