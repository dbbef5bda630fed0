import json
import subprocess
import sys

import pytest

from evidence_tool import Engine, EvidenceError, ModelError, impact
from evidence_tool.lineage.assets.listing import column_lineage
from evidence_tool.lineage.metric_columns import metric_columns
from tests.lineage.models import EXAMPLE_MODEL, Graph
from tests.lineage.projects import Compiled, shop
from tests.support.dbt import user_project

A = "source.p.raw.a"


def short(names):
    return [name.split(".", 2)[2] for name in names]


def reach(graph, name, **options):
    return short(impact(graph.data, name, **options)["columns"])


@pytest.mark.parametrize(
    ("adapter", "sql", "value", "rows"),
    [
        (
            "snowflake",
            'select x:a.b::int + "Y" as t from raw.a qualify rank() over (order by k) = 1',
            "x y",
            "k",
        ),
        ("snowflake", "select f.value as t from raw.a, lateral flatten(input => x) f", "x", "x"),
        ("snowflake", "select f.value as t from raw.a, table(flatten(x)) f", "x", "x"),
        ("snowflake", "select object_construct(*) as t from raw.a", "k x y", ""),
        ("snowflake", "select hash(a.*) as t from raw.a", "k x y", ""),
        ("snowflake", "select $2 as t from raw.a", "k x y", ""),
        ("snowflake", "select identifier('x') as t from raw.a", "k x y", ""),
        ("snowflake", "select * exclude k rename x as t from raw.a", "x", ""),
        ("snowflake", "select dateadd(day, k, x) as t from raw.a", "k x", ""),
        ("snowflake", "select t from raw.a pivot (sum(x) for k in ('p')) as p (y, t)", "k x y", "k y"),
        (
            "snowflake",
            "with r as (select x as t, y from raw.a union all select y, y from r) select t from r",
            "x y",
            "",
        ),
        (
            "bigquery",
            "select * except (x, k) replace (x as y) from (select *, y as t from `db.raw.a`)",
            "y",
            "",
        ),
        ("bigquery", "select item.price as t from db.raw.a, unnest(x) as item", "x", "x"),
        ("bigquery", "select price as t from db.raw.a as o left join o.x", "x", "x"),
        ("bigquery", "select (select sum(v) from unnest(x) v where v > y) as t from db.raw.a", "x", ""),
        ("bigquery", "select array(select as struct x, y) as t from db.raw.a", "x y", ""),
        ("bigquery", "select date_trunc(x, month) as t, to_json_string(a) as u from db.raw.a", "x", ""),
        ("bigquery", "from db.raw.a |> where k > 1 |> select x as t", "x", "k"),
        ("spark", "select t from raw.a lateral view explode(x) e as t", "x", "x"),
        ("spark", "select y as t, posexplode(x) as (p, v) from raw.a", "y", "x"),
        ("databricks", "select transform(x, v -> v + y) as t from raw.a", "x y", ""),
        ("postgres", "select coalesce(x -> 'a', y) as t from raw.a", "x y", ""),
        ("postgres", "select y as t, jsonb_array_elements(x) as e from raw.a", "y", "x"),
        ("postgres", "select (x).f as t from raw.a cross join lateral jsonb_each(y) e", "x", "y"),
        ("redshift", "select listagg(x) within group (order by y) as t from raw.a", "x", ""),
        ("trino", "select y as t from raw.a cross join unnest(x) with ordinality as u (v, n)", "y", "x"),
        ("sqlserver", "select top 3 t = [x] from raw.a order by k", "x", "k"),
        ("clickhouse", "select y + 1 as t, x as y from raw.a", "x y", ""),
        ("unheard_of", "select x as t from raw.a where k = 1; -- the end", "x", "k"),
    ],
)
def test_dialects(tmp_path, adapter, sql, value, rows):
    model = column_lineage(Compiled(tmp_path, adapter, a="k x y").model("m", sql).write())["model.p.m"]
    assert model.not_understood is None
    assert (model.columns["t"].value.get(A), model.rows.get(A, [])) == (value.split(), rows.split())


@pytest.mark.parametrize(
    ("sql", "more", "reason"),
    [
        (None, {}, "not compiled"),
        ("def model(dbt, session): ...", {"language": "python"}, "not written in SQL"),
        ("select x from raw.a where 'HUSH' (", {}, "cannot be parsed"),
        ("select x from raw.a, lookup('HUSH')", {}, "reads from a function"),
        ("select x from raw.a connect by prior k = y", {}, "CONNECT BY"),
        (f"select {'(' * 5000}x{')' * 5000} from raw.a", {}, "nests too deeply"),
        ("select x from raw.a", {"config": {"post-hook": [{"sql": "update {{ this }} set x = 1"}]}}, "hook"),
        ("with recursive p as (select x from q), q as (select x from raw.a) select x from p", {}, "after it"),
        ("delete from raw.a", {}, "not followed"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_is_not_understood_depends_on_all_its_inputs(tmp_path, sql, more, reason):
    project = Compiled(tmp_path, "snowflake", a="k x y").model("m", sql, [A], **more)
    graph = project.model("n", "select x from main.m").graph()
    assert graph.nodes["asset:model.p.m"]["badges"] == ["not_understood"]
    assert reason in graph.nodes["asset:model.p.m"]["detail"]["warnings"][0]
    assert reach(graph, "a.y") == ["m.*", "m.x", "n.x"]
    assert impact(graph.data, "a.y")["not_understood"] == ["asset:model.p.m"]
    assert "HUSH" not in json.dumps([graph.data, graph.warnings])


def test_without_a_catalog_a_column_is_listed_all_along_its_stars(tmp_path):
    project = Compiled(tmp_path, a=None).model("m", "select * from raw.a")
    graph = (
        project.model("n", "select * exclude (y) from main.m")
        .model("o", "select x as t, y from main.m")
        .graph()
    )
    assert reach(graph, "a.x") == ["m.x", "n.x", "o.t"]
    assert reach(graph, "a.y") == ["m.y", "o.y"]
    assert reach(graph, "a.never_named") == ["m.*", "n.*"]
    assert reach(graph, "o.t", upstream=True) == ["m.x", "a.x"]


def test_a_catalog_that_is_older_than_the_code_hides_nothing(tmp_path):
    project = Compiled(tmp_path, a="k x").model("m", "select * from raw.a").model("n", "select y from main.m")
    project.model("o", "select x as fresh from raw.a").catalog |= {
        "model.p.m": ["k", "x"],
        "model.p.o": ["old"],
    }
    graph = project.graph()
    assert reach(graph, "m.y") == ["n.y"]
    assert "o.fresh" in reach(graph, "a.x")
    lineage = column_lineage(tmp_path)
    assert lineage[A].listed(["y"]) is None
    assert lineage["model.p.m"].reached_by(A, ["x"]) == {"x", "y"}


def test_the_columns_that_each_metric_reads(tmp_path):
    project = shop(tmp_path).metric("odd", "fct", "amount + (")
    operands = {"expr": "revenue / clerks", "metrics": [{"name": "revenue"}, {"name": "clerks"}]}
    project.manifest["metrics"]["metric.p.each"] = {
        "name": "each",
        "type": "derived",
        "type_params": operands,
    }
    found = metric_columns(Graph(target_dir=project.write()).data)
    assert {name: columns.read_in("model.p.fct") for name, columns in found.items()} == {
        "revenue": {"amount", "day"},
        "clerks": {"clerk", "day"},
        "order_count": {"day"},
        "each": {"amount", "clerk", "day"},
        "odd": None,
    }


def test_the_code_digest_follows_macros(tmp_path):
    project = Compiled(tmp_path, a="k x").model("m", "select x from raw.a")
    project.manifest["nodes"]["model.p.m"]["depends_on"]["macros"] = ["macro.p.f"]
    digests = []
    for sql in ("x", "x", "k"):
        project.manifest["macros"]["macro.p.f"] = {"macro_sql": sql}
        digests.append(column_lineage(project.write())["model.p.m"].code_digest)
    assert digests[0] == digests[1] != digests[2]


def test_stored_lineage_can_be_read_without_sqlglot():
    modules = (
        "evidence_tool.lineage.assets.lineage, evidence_tool.artifacts.code, evidence_tool.runs.generate"
    )
    subprocess.run(
        [sys.executable, "-c", f"import sys, {modules}; assert 'sqlglot' not in sys.modules"], check=True
    )


def test_tables_named_without_ref(tmp_path):
    project = Compiled(tmp_path, a="k x").model("early", "select t from MAIN.Late", [])
    project.model("late", 'select x + v as t from "db"."raw"."a", other.place, early', [])
    graph = project.graph()
    assert reach(graph, "a.x") == ["early.t", "late.t"]
    assert impact(graph.data, "other.place")["models"] == ["early", "late"]


def test_a_parent_that_the_sql_does_not_show_decides_the_rows(tmp_path):
    graph = Compiled(tmp_path, a="k x").model("m", "select 7 as newest", [A]).graph()
    assert reach(graph, "a.k") == ["m.newest"]


def test_a_source_on_a_models_table_continues_its_lineage(tmp_path):
    project = Compiled(tmp_path, a="k x", b=None).model("b", "select x as t from raw.a", schema="raw")
    graph = project.model("m", "select t from raw.b", ["source.p.raw.b"]).graph()
    assert reach(graph, "a.x") == ["m.t", "b.t"]


@pytest.mark.parametrize(
    ("code", "macro"),
    [
        (
            "{% if is_incremental() %} where {{ newer(source('raw', 'a'), 'k') }} {% endif %}",
            "{{ column }} > 1",
        ),
        ("{% if is_incremental() %} where {{ newer() }} {% endif %}", "k > 1"),
        ("{{ newer() }}", "{% if is_incremental() %} where k > 1 {% endif %}"),
    ],
)
def test_an_incremental_filter_counts_though_it_was_not_compiled(tmp_path, code, macro):
    project = Compiled(tmp_path, a="k x y")
    project.model("m", "select x from raw.a", config={"materialized": "incremental"}, raw_code=code)
    project.manifest["nodes"]["model.p.m"]["depends_on"]["macros"] = ["macro.p.newer"]
    project.manifest["macros"]["macro.p.newer"] = {"macro_sql": macro}
    assert column_lineage(project.write())["model.p.m"].rows == {A: ["k"]}


def test_a_batch_is_picked_by_its_parents_event_time(tmp_path):
    project = Compiled(tmp_path, a="k x y")
    project.manifest["sources"][A]["config"] = {"event_time": "k"}
    project.model(
        "m",
        "select x from raw.a",
        config={"materialized": "incremental", "incremental_strategy": "microbatch"},
    )
    assert column_lineage(project.write())["model.p.m"].rows == {A: ["k"]}


def test_long_chains_and_wide_unions(tmp_path):
    project = Compiled(tmp_path, a="k x").model("m0", " union all ".join(["select k, x from raw.a"] * 1500))
    for n in range(1, 1500):
        project.model(f"m{n}", f"select * from main.m{n - 1}", [])
    project.model("last", f"select {' || '.join(['x'] * 3000)} as t from main.m1499", [])
    lineage = column_lineage(project.write())
    assert lineage["model.p.last"].columns["t"].value == {"model.p.m1499": ["x"]}
    assert lineage["model.p.m0"].columns["x"].value == {A: ["x"]}


@pytest.mark.parametrize(
    ("name", "metrics", "exposures", "models"),
    [
        ("raw.orders.cents", "revenue", "board", "daily fct stg"),
        ("db.raw.orders.CLERK", "clerks", "staffing", "fct stg"),
        ("orders.status", "clerks order_count revenue", "board staffing", "daily fct stg"),
        ("stg.day", "clerks order_count revenue", "board staffing", "daily fct"),
        ("stg.id", "", "", "fct"),
        ("fct.amount", "revenue", "board", "daily"),
        ("daily.total", "", "board", ""),
        ("total", "", "board", ""),
        ("raw.orders", "clerks order_count revenue", "board staffing", "daily fct stg"),
        ("model.p.stg", "clerks order_count revenue", "board staffing", "daily fct"),
        ("model:fct", "clerks order_count revenue", "board staffing", "daily"),
        ("fct", "clerks order_count revenue", "board staffing", "daily"),
        ("clerks", "", "staffing", ""),
    ],
)
def test_impact_runs_from_source_to_dashboard(tmp_path, name, metrics, exposures, models):
    answer = impact(shop(tmp_path).graph().data, name)
    assert [" ".join(answer[key]) for key in ("metrics", "exposures", "models")] == [
        metrics,
        exposures,
        models,
    ]


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("revenue", "fct.amount fct.day stg.amount stg.day orders.cents orders.day orders.status"),
        ("stg.amount", "orders.cents orders.status"),
        ("staffing", "fct.clerk fct.day stg.clerk stg.day orders.clerk orders.day orders.status"),
        ("daily", "fct.amount fct.day stg.amount stg.day orders.cents orders.day orders.status"),
    ],
)
def test_upstream(tmp_path, name, columns):
    answer = impact(shop(tmp_path).graph().data, name, upstream=True)
    assert (short(answer["columns"]), answer["sources"]) == (columns.split(), ["raw.orders"])


@pytest.mark.parametrize(
    ("name", "message"),
    [("stg.amont", "Did you mean `amount`"), ("dayly", "Did you mean `daily`"), ("id", "names several")],
)
def test_a_wrong_name(tmp_path, name, message):
    with pytest.raises(EvidenceError, match=message):
        impact(shop(tmp_path).graph().data, name)


def test_models_only_add_to_the_graph(tmp_path):
    full, plain = shop(tmp_path).graph(), Graph(target_dir=tmp_path)
    assert {key: full.nodes[key] for key in plain.nodes} == plain.nodes
    assert {node["kind"] for key, node in full.nodes.items() if key not in plain.nodes} == {
        "asset",
        "exposure",
    }
    with pytest.raises(ModelError, match=r"needs manifest\.json"):
        Engine(EXAMPLE_MODEL).lineage(models=True)


def test_redaction_leaves_only_names(tmp_path):
    project = shop(tmp_path, "cents * 31337")
    project.manifest["nodes"]["model.p.stg"] |= {
        "description": "HUSH",
        "columns": {"id": {"description": "HUSH"}},
    }
    project.manifest["exposures"]["exposure.p.board"] |= {"description": "HUSH", "owner": {"name": "HUSH"}}
    assert json.dumps(project.graph().data).count("HUSH") == 4
    assert not any(secret in json.dumps(project.graph(redact_sql=True).data) for secret in ("HUSH", "31337"))


def test_a_real_project(tmp_path):
    project = user_project(tmp_path)
    project.write("seeds/people.csv", "id,name,town,seen_at,note\n1,Ana,Oslo,2026-01-01 10:00:00,x\n")
    project.write(
        "models/inlined.sql", "{{ config(materialized='ephemeral') }} select * from {{ ref('people') }}"
    )
    project.write(
        "models/growing.sql",
        """{{ config(materialized='incremental', unique_key='id') }}
        select id, upper(name) as shout, town from {{ ref('inlined') }}
        {% if is_incremental() %} where seen_at > now()
        and town not in (select shout from {{ this }}) {% endif %}""",
    )
    project.write("models/direct.sql", "select town from main.people")
    snapshot = {"strategy": "check", "unique_key": "id", "check_cols": ["town"]}
    project.write(
        "snapshots/s.yml", {"snapshots": [{"name": "past", "relation": "ref('people')", "config": snapshot}]}
    )
    project.dbt("build", "--exclude", "direct")
    first_run = column_lineage(tmp_path / "target")
    assert first_run["model.user.direct"].not_understood == "it was not compiled"
    assert {"id", "seen_at", "town"} <= set(first_run["model.user.growing"].rows["model.user.inlined"])

    project.dbt("docs", "generate")
    lineage, graph = column_lineage(tmp_path / "target"), Graph(target_dir=tmp_path / "target", models=True)
    assert lineage["model.user.growing"].rows == {"model.user.inlined": ["id", "name", "seen_at", "town"]}
    assert lineage["model.user.growing"].checksum == first_run["model.user.growing"].checksum
    assert reach(graph, "people.note") == ["inlined.note", "past.note"]
    assert {"direct.town", "past.dbt_valid_to", "past.note"} <= set(reach(graph, "people.town"))
