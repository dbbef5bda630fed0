import pytest

from evidence_tool import impact
from evidence_tool.lineage.reach import Reach
from tests.lineage.models import dataset, dbt_metric, graph_of, library, manifest, metric
from tests.lineage.test_reach import DAY, length, needs, rolling, shifted


def bounds(document, kind="model_path", key=DAY, name="m"):
    reads = Reach(graph_of(document, kind, redact_sql=True).data, key).of(name)
    return {table.rpartition(".")[2]: set(need.time_columns) for table, need in reads.tables.items()}


def table(document, name):
    return document["semantic_models"][f"semantic_model.library.{name}"]


@pytest.mark.parametrize(
    ("sql", "key", "column"),
    [
        ("Lent_On", DAY, "lent_on"),
        ('"Lent On"', DAY, "lent on"),
        ("cast(lent_at as date)", DAY, "lent_at"),
        ("date(loans.lent_at)", DAY, "lent_at"),
        ("date_trunc('day', lent_at)::date", "2026-04", "lent_at"),
        ("date_trunc('hour', lent_at)", "2026-04-17T06", "lent_at"),
        ("date_trunc('month', lent_at)", "2026-04", "lent_at"),
        ("date_trunc('month', lent_at)", DAY, ""),
        ("date_trunc('week', lent_at)", "2026-04", ""),
        ("lent_at::date", "2026-04-17T06", ""),
        ("lent_on + 1", DAY, ""),
        ("coalesce(back_on, lent_on)", DAY, ""),
        ("cast(lent_at at time zone 'Asia/Tokyo' as date)", DAY, ""),
        ("date(lent_at, 'Asia/Tokyo')", DAY, ""),
        ("lent.day", DAY, ""),
        ("not sql at all (", DAY, ""),
    ],
)
def test_a_time_dimension_bounds_its_column_only_if_it_copies_it(sql, key, column):
    document = manifest(dbt_metric("m"))
    table(document, "loans")["dimensions"][0]["expr"] = sql
    assert bounds(document, "target_dir", key) == {"loans": {column}}


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("select * from db.loans where fee > 0", {"loans": {"day"}}),
        ("with l as (select at::date as day, fee from db.loans) select * from l", {"loans": {"at"}}),
        (
            "select l.day, fee from db.loans l join db.desks d on l.id = d.id",
            {"loans": {"day"}, "desks": {""}},
        ),
        ("select day + 1 as day, fee from db.loans", {"loans": {""}}),
        ("select day, sum(fee) over (order by day) as fee from db.loans", {"loans": {""}}),
        ("select a.day, b.fee from db.loans a join db.loans b on a.id = b.next", {"loans": {""}}),
        ("with l as (select * from db.loans) select a.day, b.fee from l a, l b", {"loans": {""}}),
        ("select day, fee from db.loans limit 5", {"loans": {""}}),
    ],
)
def test_a_datasets_query(query, expected):
    datasets = [dataset("loans", ["day", "fee"], query), dataset("fines", ["cents"])]
    assert bounds(library(metric("m"), datasets=datasets, relationships=[])) == expected


def test_each_measure_has_its_own_time():
    document = manifest(
        dbt_metric("late", where="{{ Dimension('loan__desk') }} = 1", measure={"name": "late"}),
        dbt_metric("m", "ratio", numerator={"name": "late"}, denominator={"name": "fees"}),
        shifted("picked", "late", filter={"where_sql_template": "{{ Dimension('loan__desk') }} = 1"}),
    )
    loans = table(document, "loans")
    loans["defaults"] = {"agg_time_dimension": "day"}
    loans["dimensions"].append({"name": "back", "type": "time", "expr": "back_on"})
    loans["measures"].append({"name": "late", "agg": "sum", "agg_time_dimension": "back"})
    assert bounds(document, "target_dir", name="late") == {"loans": {"back_on"}}
    assert bounds(document, "target_dir", name="picked") == {"loans": {"back_on"}}
    assert bounds(document, "target_dir") == {"loans": {"back_on", "day"}}


def test_a_joined_table_has_no_bound_even_with_a_time_of_its_own():
    where = "{{ Dimension('loan__desk') }} = 1"
    fined = dbt_metric("m", where=where, measure={"name": "cents"})
    assert bounds(manifest(fined), "target_dir") == {"fines": {"day"}, "loans": {""}}
    both = dbt_metric("both", "derived", expr="fees + fined", metrics=[{"name": "fees"}, {"name": "fined"}])
    filtered = shifted("m", "both", filter={"where_sql_template": where})
    assert bounds(manifest(both, filtered), "target_dir") == {"fines": {"day"}, "loans": {"day", ""}}
    ossie = library(metric("m", "SUM(CASE WHEN loans.desk = 1 THEN fines.cents END)"))
    assert bounds(ossie) == {"fines": {"day"}, "loans": {""}}


@pytest.mark.parametrize("settings", [{}, {"window": {"base": "fined", "type": "rolling", "periods": 2}}])
def test_a_time_from_another_dataset_reads_that_one_too(settings):
    found = bounds(library(metric("m", "SUM(fines.cents)", time_dimension="loans.day", **settings)))
    assert found == {"fines": {""}, "loans": {"day"}}


def test_only_a_model_that_is_silent_on_time_has_no_time_columns():
    assert bounds(library(metric("m", "COUNT(members.id)"))) == {"members": {""}}
    datasets = [dataset("loans", ["fee"]), dataset("fines", ["cents"])]
    assert bounds(library(metric("m"), datasets=datasets, relationships=[])) == {"loans": set()}


def with_spines(document, **grains):
    for name, grain in grains.items():
        node = {"name": name, "database": "wh", "schema": "core", "columns": {"t": {"granularity": grain}}}
        declared = {"time_spine": {"standard_granularity_column": "t"}} if grain else {}
        document["nodes"][f"model.library.{name}"] = node | declared
    return document


@pytest.mark.parametrize(
    ("metrics", "spine"),
    [
        ([dbt_metric("m")], None),
        ([dbt_metric("m", measure={"name": "fee", "fill_nulls_with": 0})], None),
        ([dbt_metric("m", measure={"name": "fee", "join_to_timespine": True})], DAY),
        (
            [
                dbt_metric(
                    "m",
                    join_to_timespine=True,
                    metric_aggregation_params={"agg": "sum", "semantic_model": "loans"},
                )
            ],
            DAY,
        ),
        ([rolling("m", "7 day")], DAY),
        ([shifted("m", offset_to_grain="month")], DAY),
        ([shifted("m", "w", offset_window=length("1 month")), rolling("w", "7 day")], f"2026-03-17 {DAY}"),
    ],
)
def test_the_time_spine_is_read_by_what_joins_to_it(metrics, spine):
    graph = graph_of(with_spines(manifest(*metrics), days="day", hours="hour"), "target_dir", redact_sql=True)
    found = needs(graph, DAY)
    assert (found.get("days"), found.get("hours")) == (spine, None)
    if spine:
        assert Reach(graph.data, DAY).of("m").tables["table:wh.core.days"].time_columns == frozenset()
        assert "m" in impact(graph.data, "days")["metrics"]


def test_each_way_to_declare_a_spine():
    document = manifest(rolling("m", "7 day"))
    relation = {"database": "wh", "schema_name": "core", "alias": "days"}
    document["project_configuration"] = {
        "time_spines": [{"node_relation": relation, "primary_column": {"time_granularity": "day"}}],
        "time_spine_table_configurations": [{"location": '"wh"."core"."older"'}],
    }
    found = needs(graph_of(with_spines(document, metricflow_time_spine=None), "target_dir"), DAY)
    assert set(found) == {"loans", "days", "older", "metricflow_time_spine"}


def test_a_filter_on_a_custom_grain_reads_its_spine():
    where = "{{ TimeDimension('metric_time', 'fiscal_year') }} = 2026"
    document = with_spines(manifest(dbt_metric("m", where=where)), days="day")
    document["nodes"]["model.library.days"]["time_spine"]["custom_granularities"] = [{"name": "fiscal_year"}]
    assert set(needs(graph_of(document, "target_dir"), DAY)) == {"loans", "days"}


@pytest.mark.parametrize("inputs", [("measure", "fee", "cents"), ("metric", "fees", "fined")])
def test_impact_follows_the_columns_that_pick_rows(inputs):
    kind, base, second = inputs
    conversion = {
        "entity": "loan",
        f"base_{kind}": {"name": base},
        f"conversion_{kind}": {"name": second},
        "constant_properties": [{"base_property": "desk", "conversion_property": "till"}],
    }
    document = manifest(
        dbt_metric("converted", "conversion", conversion_type_params=conversion),
        dbt_metric("closing", measure={"name": "closing"}),
        dbt_metric("local", where="{{ Dimension('member__town__county') }} = 1"),
        dbt_metric("repeat", where="{{ Metric('fined', ['loan']) }} > 0"),
    )
    table(document, "fines")["dimensions"].append({"name": "till", "type": "categorical"})
    picker = {"name": "month", "window_groupings": ["town"]}
    table(document, "towns")["measures"].append(
        {"name": "closing", "agg": "sum", "non_additive_dimension": picker}
    )
    graph = graph_of(document, "target_dir").data
    expected = {
        "loans.desk": ["converted"],
        "fines.till": ["converted"],
        "loans.loan_id": ["converted", "repeat"],
        "fines.loan_id": ["converted", "repeat"],
        "towns.month": ["closing"],
        "towns.town_id": ["closing", "local"],
        "loans.member_id": ["local"],
        "fines.day": ["converted", "fined", "repeat"],
        "fines.fine_id": [],
    }
    assert {column: impact(graph, column)["metrics"] for column in expected} == expected
