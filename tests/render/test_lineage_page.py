import copy

import pytest
from playwright.sync_api import expect

from evidence_tool.render.lineage_page import render_lineage_page
from tests.lineage.models import (
    EXAMPLE_MODEL,
    EXAMPLE_ONTOLOGY,
    Graph,
    dataset,
    graph_of,
    join,
    library,
    metric,
)
from tests.support.browser import browser, open_page  # noqa: F401

# ruff: noqa: F811 (the fixtures are imported, and then named as arguments)

HOSTILE = "</script><img src=x onerror=alert(1)><!-- \"'&amp; {{ 7*7 }} %zz #"
ORDERS = "table:shop.main.fct_orders"


@pytest.fixture(scope="module")
def shop():
    return Graph(EXAMPLE_MODEL).data


def card(page, node_id):
    return page.locator(f'.node[data-id="{node_id}"]')


def ids(page, selector=".node"):
    return set(page.locator(selector).evaluate_all("cards => cards.map(card => card.dataset.id)"))


def overlay(text="too few rows"):
    check = {"name": "row_count", "status": "failed", "summary": text}
    cause = {
        "asset": "model.s.stg",
        "partition": "2026-04-14",
        "verdict": "blocked",
        "reason": text,
        "checks": [check],
    }
    blocked = {"verdict": "blocked", "summary": text, "causes": [cause]}
    return {
        "partition": "2026-04-17",
        "verdicts": {
            "metric:revenue_7d": blocked,
            "model.s.stg": blocked,
            "metric:revenue": {"verdict": "release", "summary": "", "causes": []},
            "metric:net_revenue": {"verdict": "waived", "summary": "", "causes": []},
            "model.s.fct": {"verdict": "note", "summary": "", "causes": []},
        },
        "tables": {ORDERS: "model.s.fct"},
        "assets": {
            "model.s.fct": {"name": "fct", "kind": "model", "parents": ["model.s.stg", "model.s.absent"]},
            "model.s.stg": {"name": "stg", "kind": "model", "parents": ["source.s.raw"]},
            "source.s.raw": {"name": "raw", "kind": "source", "parents": []},
        },
    }


def test_lanes_run_left_to_right_and_each_derived_metric_follows_its_inputs(open_page):
    graph = graph_of(library(metric("net", "fees - fined"), metric("share", "net / fees")))
    page = open_page(render_lineage_page(graph.data))
    expect(page.locator("#lane-names > div")).to_have_text(
        ["Tables4", "Datasets4", "Atomic metrics2", "Derived metrics2"]
    )
    expect(page.locator("#legend li")).to_have_text(["reads table", "join", "aggregates", "composes"])
    expect(page.locator("#edges .edge")).to_have_count(len(graph.edges))
    chain = ["table:db.loans", "dataset:loans", "metric:fees", "metric:net", "metric:share"]
    lefts = [card(page, key).bounding_box()["x"] for key in chain]
    assert lefts == sorted(set(lefts))


def test_edges_that_need_not_cross_do_not(open_page):
    datasets = [dataset(name, ["v"], source) for name, source in zip("abcd", "zxwy", strict=True)]
    metrics = [metric(f"m{n}", f"SUM({x}.v) + SUM({y}.v)") for n, (x, y) in enumerate(["bd", "ac", "cb"])]
    graph = graph_of({"datasets": datasets, "metrics": metrics})
    page = open_page(render_lineage_page(graph.data))
    tops = {key: card(page, key).bounding_box()["y"] for key in graph.nodes}
    lines = [(edge["kind"], tops[edge["source"]], tops[edge["target"]]) for edge in graph.edges.values()]
    assert not [1 for kind, a, b in lines for other, c, d in lines if kind == other and a < c and b > d]


def test_the_filter_keeps_matches_and_dims_what_they_come_from(open_page, shop):
    page = open_page(render_lineage_page(shop))
    page.keyboard.press("/")
    page.keyboard.type("7D")
    expect(page.locator("#status")).to_have_text("1 found")
    assert ids(page, ".node:not(.is-dim)") == {"metric:revenue_7d"}
    assert ids(page, ".node.is-dim") == {"metric:revenue", "dataset:orders", ORDERS}
    page.keyboard.type("zzz")
    expect(page.locator("#empty")).to_contain_text("Nothing matches")
    page.keyboard.press("Escape")
    expect(page.locator(".node")).to_have_count(len(shop["nodes"]))


def test_a_click_lights_the_lineage_and_the_panels_edges_are_links(open_page, shop):
    page = open_page(render_lineage_page(shop))
    card(page, "metric:order_count").click()
    expect(page.locator("#panel")).to_contain_text("COUNT(orders.order_id)")
    assert ids(page, ".node:not(.is-dim)") == {
        ORDERS,
        "dataset:orders",
        "metric:order_count",
        "metric:average_order_value",
    }
    page.locator("#panel .link", has_text="average_order_value").click()
    expect(page.locator("#panel h2")).to_have_text("average_order_value")
    assert page.url.endswith("#metric:average_order_value")
    page.go_back()
    expect(page.locator("#panel h2")).to_have_text("order_count")
    page.reload()
    expect(page.locator(".node.is-selected")).to_have_attribute("data-id", "metric:order_count")


def test_the_keyboard_walks_the_graph(open_page, shop):
    page = open_page(render_lineage_page(shop), "metric:revenue_7d")
    for key, title in [
        ("ArrowLeft", "revenue"),
        ("ArrowLeft", "orders"),
        ("ArrowLeft", "shop.main.fct_orders"),
    ]:
        page.keyboard.press(key)
        expect(page.locator("#panel h2")).to_have_text(title)
    page.keyboard.press("f")
    expect(card(page, "dataset:customers")).to_have_count(0)
    page.keyboard.press("Escape")
    expect(page.locator("#panel")).to_be_hidden()


def test_pan_zoom_and_fit(open_page, shop):
    page = open_page(render_lineage_page(shop))
    before = card(page, ORDERS).bounding_box()
    card(page, ORDERS).hover()
    page.mouse.down()
    page.mouse.move(before["x"] + before["width"] / 2 + 90, before["y"] + before["height"] / 2, steps=3)
    page.mouse.up()
    assert card(page, ORDERS).bounding_box()["x"] == pytest.approx(before["x"] + 90, abs=2)
    expect(page.locator("#panel")).to_be_hidden()
    page.get_by_label("Zoom out").click()
    assert card(page, ORDERS).bounding_box()["width"] < before["width"]
    page.get_by_label("Fit", exact=True).click()
    assert card(page, ORDERS).bounding_box() == before


def test_the_theme_follows_the_system_until_switched(open_page, shop):
    page = open_page(render_lineage_page(shop), color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(13, 17, 23)")
    page.locator("#theme").click()
    expect(page.locator("body")).to_have_css("background-color", "rgb(250, 251, 252)")


def test_concepts_with_no_table_are_dashed_and_a_rule_lights_its_path(open_page):
    graph = Graph(ontology_path=EXAMPLE_ONTOLOGY)
    page = open_page(render_lineage_page(graph.data), "metric:Customer.lifetime_spend")
    expect(card(page, "concept:Region")).to_have_css("border-top-style", "dashed")
    assert ids(page, ".kind-concept.node:not(.is-dim)") == {"concept:Order", "concept:Customer"}
    card(page, "concept:Order").click()
    expect(page.locator("#panel")).to_contain_text("Order.placed_by as buyer by order_placed_by")


def test_hostile_names_stay_text_everywhere(open_page):
    datasets = [
        dataset(HOSTILE, {HOSTILE: "1"}, {"identifier": [HOSTILE]}, description=HOSTILE),
        dataset("__proto__", ["v"]),
    ]
    metrics = [
        metric(HOSTILE, HOSTILE, HOSTILE, dataset=HOSTILE, params=HOSTILE),
        metric("constructor", "SUM(v)"),
    ]
    joins = [join(HOSTILE, "__proto__", HOSTILE, HOSTILE)]
    graph = graph_of({"name": HOSTILE, "datasets": datasets, "metrics": metrics, "relationships": joins})
    check = dict.fromkeys(["name", "status", "summary"], HOSTILE)
    cause = dict.fromkeys(["asset", "partition", "verdict", "reason"], HOSTILE) | {"checks": [check]}
    verdict = {"verdict": HOSTILE, "summary": HOSTILE, "causes": [cause]}
    hostile = {
        "partition": HOSTILE,
        "verdicts": dict.fromkeys([*graph.nodes, HOSTILE], verdict),
        "tables": {f"table:{HOSTILE}": HOSTILE},
        "assets": {HOSTILE: {"name": HOSTILE, "kind": HOSTILE, "parents": [HOSTILE, "__proto__"]}},
    }
    page = open_page(render_lineage_page(graph.data, hostile), viewport={"width": 2400, "height": 900})
    expect(page.locator("h1 .title")).to_have_text(HOSTILE)
    page.locator("#unfold").click()
    for node_id in [*graph.nodes, f"asset:{HOSTILE}"]:
        page.locator(".node").evaluate_all(
            "(cards, id) => cards.find(card => card.dataset.id === id).click()", node_id
        )
        expect(page.locator("#panel h2")).to_have_text(node_id.partition(":")[2])
        expect(page.locator("#panel .callout.is-unknown")).to_contain_text(HOSTILE)
    expect(page.locator("img")).to_have_count(0)


def test_long_and_chinese_names_fit_their_cards(open_page):
    names = [
        "华东地区大客户过去九十天的净收入月环比增长率",
        "net_revenue_from_returning_customers_after_refunds",
    ]
    page = open_page(render_lineage_page(graph_of(library(*map(metric, names))).data))
    fits = """card => { const name = card.querySelector(".name");
        return name.scrollHeight <= name.clientHeight + 1 && name.offsetHeight < card.offsetHeight }"""
    assert [card(page, f"metric:{name}").evaluate(fits) for name in names] == [True, True]


def test_a_redacted_page_shows_no_sql(open_page):
    html = render_lineage_page(Graph(EXAMPLE_MODEL, redact_sql=True).data)
    assert not any(sql in html for sql in ("SUM(", "'business'", "select refunds"))
    expect(open_page(html, "dataset:refunds").locator("#panel .code")).to_have_text("<redacted>")


def test_a_large_model_draws_only_what_is_in_view_or_in_focus(open_page):
    chain = [metric(f"step{n}", f"step{n - 1} + fees" if n else "fined") for n in range(1000)]
    page = open_page(
        render_lineage_page(graph_of(library(*(metric(f"m{n}") for n in range(2000)), *chain)).data)
    )
    assert 0 < page.locator(".node").count() < 200
    page.locator("#filter").fill("m1999")
    page.keyboard.press("Enter")
    expect(page.locator("#panel h2")).to_have_text("m1999")
    assert ids(page) == {"table:db.loans", "dataset:loans", "metric:m1999"}
    page.locator("#panel .link", has_text="loans").click()
    page.get_by_role("button", name="Show more").first.click()
    expect(page.locator("#panel .links").nth(1).locator(".link")).to_have_count(212)


def test_a_model_with_nothing_in_it_says_so(open_page):
    page = open_page(render_lineage_page(graph_of({"datasets": []}).data))
    expect(page.locator("#empty")).to_contain_text("no metrics")


def test_verdicts_lie_over_the_graph_and_leave_it_unchanged(open_page, shop):
    before = copy.deepcopy(shop)
    page = open_page(render_lineage_page(shop, overlay()))
    assert shop == before
    expect(page.locator("#trust")).to_contain_text("2026-04-17")
    expect(page.locator(".tally button")).to_have_text(
        ["✕1 blocked", "?4 unknown", "W1 waived", "✓1 released"]
    )
    expect(card(page, ORDERS).locator(".glyph")).to_have_attribute("aria-label", "With a note")
    page.locator(".tally .is-blocked").first.click()
    assert ids(page, ".node:not(.is-dim)") == {"metric:revenue_7d"}
    card(page, "metric:revenue_7d").click()
    expect(page.locator("#panel .check .check")).to_have_text("✕row_count failedtoo few rows")


def test_the_dbt_models_behind_a_table_unfold_to_its_left(open_page, shop):
    page = open_page(render_lineage_page(shop, overlay()), ORDERS, viewport={"width": 2400, "height": 900})
    expect(page.locator(".node.kind-asset")).to_have_count(0)
    page.locator("#fold").click()
    chain = ["asset:source.s.raw", "asset:model.s.stg", "asset:model.s.fct", ORDERS]
    lefts = [card(page, key).bounding_box()["x"] for key in chain]
    assert lefts == sorted(set(lefts))
    page.locator("#fold").click()
    expect(page.locator(".node.kind-asset")).to_have_count(0)


def test_a_cause_links_to_its_asset(open_page, shop):
    page = open_page(render_lineage_page(shop, overlay()), "metric:revenue_7d")
    page.locator("#panel .check a").click()
    expect(page.locator(".node.is-selected.is-blocked")).to_have_attribute("data-id", "asset:model.s.stg")
