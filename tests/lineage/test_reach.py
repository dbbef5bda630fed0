import pytest

from evidence_tool import EvidenceError
from evidence_tool.common.partitions import spans
from evidence_tool.lineage.reach import Reach
from tests.lineage.models import dataset, dbt_metric, graph_of, library, manifest, metric

DAY = "2026-04-17"  # a Friday


def needs(graph, key, name="m"):
    """Each table's partitions as ranges, with `<` and `>` where there is no bound."""
    reads = Reach(graph.data, key).of(name)
    assert reads.not_understood == ()
    return {
        table.rpartition(".")[2]: " ".join(
            ["<"] * bool(need.all_before) + spans(list(need.keys)) + [">"] * bool(need.all_after)
        )
        for table, need in reads.tables.items()
    }


def length(text):
    count, unit = text.split()
    return {"count": int(count), "granularity": unit}


def rolling(name, text, of="fees", where=None):
    return dbt_metric(
        name, "cumulative", where, cumulative_type_params={"metric": {"name": of}, "window": length(text)}
    )


def shifted(name, of="fees", **offset):
    return dbt_metric(name, "derived", expr=of, metrics=[{"name": of, **offset}])


def to_date(name, grain=None):
    return dbt_metric(name, "cumulative", measure={"name": "fee"}, grain_to_date=grain)


@pytest.mark.parametrize(
    ("metrics", "key", "loans"),
    [
        ([rolling("m", "7 day")], DAY, "2026-04-11..2026-04-17"),
        ([rolling("m", "1 month")], DAY, "2026-03-18..2026-04-17"),
        ([rolling("m", "7 day")], "2026-04", "2026-03..2026-04"),
        ([rolling("m", "2 day")], "2026-04-17T06", "2026-04-16T00..2026-04-17T06"),
        ([rolling("m", "3 hour")], "2026-04-17T01", "2026-04-16T23..2026-04-17T01"),
        ([rolling("m", "7 day")], "region=emea", "region=emea"),
        ([rolling("m", "999999 year")], DAY, "< 2026-04-17"),
        ([to_date("m")], DAY, "< 2026-04-17"),
        ([to_date("m", "week")], DAY, "2026-04-13..2026-04-17"),
        ([to_date("m", "quarter")], "2026-05", "2026-04..2026-05"),
        ([shifted("m", offset_window=length("1 month"))], "2026-03-31", "2026-02-28"),
        ([shifted("m", offset_window=length("1 month"))], "2026-04", "2026-03"),
        ([shifted("m", offset_window=length("1 week"))], "2026-04-17T06", "2026-04-10T06"),
        ([shifted("m", offset_to_grain="month")], DAY, "2026-04-01"),
        ([shifted("m", offset_to_grain="year")], "2026-04", "2026-01"),
        (
            [shifted("m", "w", offset_window=length("1 month")), rolling("w", "7 day")],
            DAY,
            "2026-03-11..2026-03-17",
        ),
        ([rolling("m", "3 day", "w"), rolling("w", "7 day")], DAY, "2026-04-09..2026-04-17"),
        ([shifted("m", "w", offset_window=length("1 year")), to_date("w")], DAY, "< 2025-04-17"),
        (
            [shifted("m", "w", offset_window=length("20 day")), to_date("w", "month")],
            DAY,
            "2026-03-01..2026-03-28",
        ),
        ([rolling("m", "20 day", "w"), shifted("w", offset_to_grain="month")], DAY, "2026-03-01 2026-04-01"),
    ],
)
def test_dbt_windows(metrics, key, loans):
    assert needs(graph_of(manifest(*metrics), "target_dir"), key) == {"loans": loans}


@pytest.mark.parametrize(
    ("window", "key", "loans"),
    [
        ({"type": "rolling", "periods": 7}, DAY, "2026-04-11..2026-04-17"),
        ({"type": "rolling", "periods": "3"}, "2026-01", "2025-11..2026-01"),
        ({"type": "rolling", "periods": 2}, "2026-04-17T00", "2026-04-16T23..2026-04-17T00"),
        ({"type": "cumulative", "reset": "month"}, DAY, "2026-04-01..2026-04-17"),
        ({"type": "pop", "offset": "1 month"}, DAY, "2026-03-17 2026-04-17"),
        ({"offset": length("2 day") | {"direction": "forward"}, "calculation": "value"}, DAY, "2026-04-19"),
        ({"frame": {"preceding": 9, "reset": "week"}}, DAY, "2026-04-13..2026-04-17"),
        ({"frame": {"preceding": "unbounded"}}, DAY, "< 2026-04-17"),
        ({"frame": {"preceding": 1, "order": {"by": "value"}}}, DAY, "< 2026-04-17 >"),
        ({"rank": {"function": "rank"}}, DAY, "< 2026-04-17 >"),
        ({"rank": {"partition": {"mode": "time_bucket"}}}, DAY, DAY),
    ],
)
def test_datus_windows(window, key, loans):
    assert needs(graph_of(library(metric("m", window=window))), key) == {"loans": loans}


def test_only_the_tables_under_a_window_need_more():
    top = dbt_metric("m", "ratio", numerator={"name": "fined"}, denominator={"name": "w"})
    graph = graph_of(manifest(top, rolling("w", "2 day")), "target_dir")
    assert needs(graph, DAY) == {"fines": DAY, "loans": "2026-04-16..2026-04-17"}


def test_a_conversion_reads_both_events_to_the_end_of_its_window():
    params = {"entity": "loan", "base_metric": {"name": "fees"}, "conversion_metric": {"name": "fined"}}
    graph = graph_of(
        manifest(dbt_metric("m", "conversion", conversion_type_params=params | {"window": length("7 day")})),
        "target_dir",
    )
    assert needs(graph, DAY) == dict.fromkeys(["loans", "fines"], "2026-04-17..2026-04-23")


def test_a_window_slides_at_the_grain_of_its_time_dimension():
    monthly = dbt_metric("budget", measure={"name": "budget"})
    graph = graph_of(manifest(monthly, rolling("m", "3 month", "budget")), "target_dir")
    assert needs(graph, "2026-04") == {"towns": "2026-02..2026-04"}


def test_a_filter_is_read_on_the_way_and_for_as_long_as_what_it_filters():
    top = shifted("m", "w", filter={"where_sql_template": "{{ Dimension('member__town__county') }} = 1"})
    graph = graph_of(manifest(top, rolling("w", "2 day")), "target_dir")
    assert needs(graph, DAY) == dict.fromkeys(["loans", "members", "towns"], "2026-04-16..2026-04-17")


def test_a_metric_in_a_filter_is_read_over_all_time():
    graph = graph_of(manifest(dbt_metric("m", where="{{ Metric('fined', ['loan']) }} > 0")), "target_dir")
    assert needs(graph, DAY) == {"loans": DAY, "fines": "< 2026-04-17 >"}


def test_a_dataset_between_two_that_are_joined_is_read():
    graph = graph_of(library(metric("m", "SUM(CASE WHEN towns.county = 'a' THEN loans.fee END)")))
    assert list(needs(graph, DAY)) == ["loans", "members", "towns"]


def test_what_was_not_understood_is_reported_however_far_upstream():
    metrics = [
        metric("cube", "[a]", "MDX"),
        metric("odd", window={"type": "new"}),
        metric("m", "cube + odd + fined"),
    ]
    datasets = [dataset("loans", ["fee"]), dataset("fines", ["cents"], "select from where")]
    reads = Reach(graph_of(library(*metrics, datasets=datasets, relationships=[])).data, DAY).of("m")
    assert reads.not_understood == ("dataset:fines", "metric:cube", "metric:odd")
    assert list(reads.tables) == ["table:db.loans"]


def test_a_chain_of_thousands_of_windows():
    chain = [
        metric(f"m{n}", window={"base": f"m{n - 1}" if n else "fees", "type": "rolling", "periods": 2})
        for n in range(1500)
    ]
    assert needs(graph_of(library(*chain)), DAY, "m1499") == {"loans": "2022-03-09..2026-04-17"}


def test_an_unknown_metric_suggests_a_near_one():
    with pytest.raises(EvidenceError, match="Did you mean `fees`"):
        Reach(graph_of(library()).data, DAY).of("feees")
