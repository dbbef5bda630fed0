import json

import pytest

from evidence_tool import ModelError
from evidence_tool.common import limits
from evidence_tool.lineage.engine import Engine
from tests.lineage.models import EXAMPLE_MODEL, Graph, dataset, graph_of, join, library, metric

LOANS, FINES, MEMBERS = (f"aggregates dataset:{name}" for name in ("loans", "fines", "members"))


@pytest.mark.parametrize(
    ("sql", "edges", "columns"),
    [
        ("SUM(loans.due)", {LOANS}, "loans.fee loans.waived"),
        ("SUM(LOANS.FEE) AS total", {LOANS}, "loans.fee"),
        ("SUM([loans].[fee])", {LOANS}, "loans.fee"),
        ("SUM(`loans`.`fee`)", {LOANS}, "loans.fee"),
        ("SUM(db.loans.fee[1])", {LOANS}, "loans.fee"),
        ("SUM(cents)", {FINES}, "fines.cents"),
        ("COUNT(fines.*)", {FINES}, ""),
        ("SUM(fines.cents) FILTER (WHERE day > '2026-01-01')", {FINES}, "fines.cents fines.day"),
        ("SUM(loans.fee) FILTER (WHERE members.plan = 'x')", {LOANS, MEMBERS}, "loans.fee members.plan"),
        ("AVG(DATEDIFF(hour, loans.day, fines.day))", {LOANS, FINES}, "fines.day loans.day"),
        (
            "fees - fined",
            {"compose_member metric:fees", "compose_member metric:fined"},
            "fines.cents loans.fee",
        ),
        ("fined / COUNT(loans.id)", {"compose_member metric:fined", LOANS}, "fines.cents loans.id"),
    ],
)
def test_what_an_expression_reads(sql, edges, columns):
    graph = graph_of(library(metric("m", sql)))
    assert graph.into("metric:m") == edges
    assert graph.metric("m")["columns"] == [f"db.{name}" for name in columns.split()]
    assert graph.warnings == []


@pytest.mark.parametrize(
    ("sql", "dialect", "edges", "reads_known", "cause"),
    [
        ("[Measures].[Fees]", "MDX", set(), False, "in MDX, which is not SQL"),
        ("SUM(", "ANSI_SQL", set(), False, "not SQL that can be parsed"),
        ("{{ fee }}", "DUCKDB", set(), False, "not SQL that can be parsed"),
        ("SUM(tip)", "ANSI_SQL", set(), False, "`tip`, which no dataset declares"),
        ("MAX(day)", "ANSI_SQL", set(), False, "`day`, which several datasets declare"),
        ("COUNT(*)", "ANSI_SQL", set(), False, "names no column"),
        ("SUM(loans.tip)", "ANSI_SQL", {LOANS}, True, "dataset `loans` does not declare"),
        ("SUM(loans.fee) / (SELECT 1 FROM t)", "ANSI_SQL", {LOANS}, False, "subquery"),
    ],
)
def test_what_is_not_understood_is_marked_and_not_guessed(sql, dialect, edges, reads_known, cause):
    graph = graph_of(library(metric("m", sql, dialect)))
    assert graph.into("metric:m") == edges
    assert "not_understood" in graph.nodes["metric:m"]["badges"]
    assert graph.metric("m")["reads_known"] is reads_known
    assert [cause in warning for warning in graph.warnings] == [True]


@pytest.mark.parametrize(
    ("declaration", "edges"),
    [
        (
            {"derive": {"type": "filter", "base": "fined", "where": "day > 1"}},
            {"derive_base metric:fined", FINES},
        ),
        ({"derive": {"type": "compose", "expr": "2 * fined"}}, {"compose_member metric:fined"}),
        ({"window": {"base": "fined", "type": "cumulative"}}, {"window_base metric:fined"}),
        ({"window": {"frame": {"preceding": 2, "second": "fined"}}}, {LOANS, "window_second metric:fined"}),
    ],
)
def test_a_declaration_replaces_the_fallback_expression(declaration, edges):
    graph = graph_of(library(metric("m", "SUM(loans.fee)", **declaration)))
    assert graph.into("metric:m") == edges
    assert graph.nodes["metric:m"]["kind"] == "derived_metric"


def test_the_extension_owns_a_bare_count_and_keeps_its_other_keys():
    params = [{"name": "desk", "default": "north"}]
    detail = graph_of(library(metric("m", "COUNT(*)", dataset="fines", params=params))).metric("m")
    assert (detail["datasets"], detail["time_dimension"], detail["parameters"]) == (
        ["fines"],
        "fines.day",
        params,
    )


@pytest.mark.parametrize(
    ("sql", "semantics"),
    [
        ("SUM(loans.fee) / 100", "aggregate additive terms"),
        ("COUNT(DISTINCT loans.id)", "aggregate non_additive none"),
        ("AVG(loans.fee)", "average non_additive mix_and_rate"),
        ("COALESCE(fees, 0) - 2 * fined", "sum additive terms"),
        ("fees + MAX(loans.fee)", "sum non_additive terms"),
        ("fees + 1", "sum non_additive terms"),
        ("ROUND(100 * fees / NULLIF(fined, 0), 1)", "ratio non_additive mix_and_rate"),
        ("CASE WHEN fined = 0 THEN NULL ELSE fees / fined END", "ratio non_additive mix_and_rate"),
        ("fees * fined", "product non_additive factors"),
        ("SUM(fees) OVER ()", "window non_additive none"),
        ("SQRT(fees)", "other non_additive none"),
    ],
)
def test_semantics(sql, semantics):
    assert list(graph_of(library(metric("m", sql))).metric("m")["semantics"].values()) == semantics.split()


def test_a_sum_of_metrics_adds_up_only_if_they_do():
    graph = graph_of(library(metric("mean", "AVG(loans.fee)"), metric("m", "fees - mean")))
    assert graph.metric("m")["semantics"]["additivity"] == "non_additive"


def test_dimensions_leave_out_keys_and_aggregated_columns_but_not_tested_ones():
    tested = metric("m", "SUM(CASE WHEN loans.desk = 'a' THEN loans.due END)")
    graph = graph_of(library(tested, metric("both", "fees - fined")))
    of_loans = ["loans.day", "loans.desk", "members.plan", "towns.county"]
    assert graph.metric("fees")["dimensions"] == of_loans
    assert graph.metric("fined")["dimensions"] == ["fines.day", *of_loans]
    assert graph.metric("both")["dimensions"] == of_loans


def test_a_dataset_reached_by_two_roles_says_by_which():
    joins = [join("borrower", "loans", "member_id", "members"), join("clerk", "loans", "desk", "members")]
    detail = graph_of(library(relationships=joins)).metric("fees")
    assert detail["dimensions"].count("members.plan") == 1
    assert detail["dimension_roles"] == {"members": ["join:borrower", "join:clerk"]}


@pytest.mark.parametrize(
    ("source", "tables", "columns"),
    [
        ('"My DB".s."t"', ["My DB.s.t"], ["My DB.s.t.v"]),
        ("my-project.s.t", ["my-project.s.t"], ["my-project.s.t.v"]),
        ("[dbo].[Loan Lines]", ["dbo.Loan Lines"], ["dbo.Loan Lines.v"]),
        ({"kind": "table", "identifier": ["s", {"name": 2026}]}, ["s.2026"], ["s.2026.v"]),
        ({"query": "select a + b as v from t"}, ["t"], ["t.a", "t.b"]),
        ("(select a as v from t) as x", ["t"], ["t.a"]),
        ("WITH X AS (select * from t) select x.a v from x join u on u.k = x.k", ["t", "u"], ["t.a"]),
        ("with t as (select a as v from t) select * from t", ["t"], ["t.a"]),
        ("select a as v from t union all select b from u", ["t", "u"], ["t.a", "u.b"]),
        ("select (select max(b) from u) as v from t", ["t", "u"], ["u.b"]),
        (
            "with recursive r(v) as (select a from t union all select v + 1 from r) select v from r",
            ["t"],
            ["t.a"],
        ),
        ("select * from t join u on t.k = u.k", ["t", "u"], []),
        ("select * from read_csv('x.csv')", [], []),
        ("t where secret = 1", [], []),
    ],
)
def test_columns_are_traced_through_a_source(source, tables, columns):
    graph = graph_of({"datasets": [dataset("d", ["v"], source)], "metrics": [metric("m", "SUM(v)")]})
    detail = graph.nodes["dataset:d"]["detail"]
    assert (detail["tables"], graph.metric("m")["columns"]) == (tables, columns)
    assert (bool(detail["warnings"]), detail["reads_known"]) == (not columns, bool(tables))


def test_fields_build_on_fields_but_swapped_names_mean_columns():
    fields = {"a": "b", "b": "a", "price": "price_c", "gross": "price * 1.2", "alias": "gross"}
    detail = graph_of({"datasets": [dataset("d", fields)]}).nodes["dataset:d"]["detail"]
    assert [field["columns"] for field in detail["fields"]] == [
        ["db.d.b"],
        ["db.d.a"],
        *[["db.d.price_c"]] * 3,
    ]


def test_a_field_over_another_dataset_makes_its_metrics_read_that_one():
    datasets = [dataset("members", {"spend": "SUM(loans.fee)"}), dataset("loans", ["fee"])]
    graph = graph_of({"datasets": datasets, "metrics": [metric("m", "AVG(members.spend)")]})
    assert graph.into("metric:m") == {MEMBERS, LOANS}


def test_metrics_under_datasets_may_share_a_name():
    own = [{"name": "rows", "expression": "COUNT(*)"}]
    graph = graph_of({"datasets": [dataset("a", ["id"], metrics=own), dataset("b", ["id"], metrics=own)]})
    assert graph.into("metric:b.rows") == {"aggregates dataset:b"}


def test_names_that_yaml_reads_as_other_things_stay_names(tmp_path):
    path = tmp_path / "model.yaml"
    text = "datasets:\r\n- {name: 2026, source: no, fields: [{name: true}]}\r\n"
    text += "metrics: [{name: 7, expression: COUNT(*)}]"
    path.write_text(text, encoding="utf-8-sig")
    assert list(Graph(path).nodes) == ["table:no", "dataset:2026", "metric:7"]


def test_json_with_escapes_and_tabs(tmp_path):
    (tmp_path / "model.json").write_text(json.dumps(library(name="📚 \\ud83d\\udcda"), indent="\t"))
    assert Graph(tmp_path / "model.json").data["model"] == "📚 \\ud83d\\udcda"


def test_one_of_several_models_is_chosen_by_name():
    document = {"semantic_model": library()["semantic_model"] + library(name="annex")["semantic_model"]}
    assert graph_of(document, model_name="annex").data["model"] == "annex"
    with pytest.raises(ModelError, match="--model-name from: `library`, `annex`"):
        graph_of(document)


@pytest.mark.parametrize(
    ("document", "code", "culprits"),
    [
        (library(metric("a", "b + 1"), metric("b", "a + 1")), "cycle", "`a` -> `b` -> `a`"),
        (library(metric("fees")), "duplicate", "two metrics are named `fees`"),
        (library(metric("m", window={"base": "gone"})), "unknown_reference", "`m` names the metric `gone`"),
        (
            library(relationships=[join("j", "loans", "x", "gone")]),
            "unknown_reference",
            "`j` names the dataset `gone`",
        ),
        (library(datasets=[{"source": "t"}]), "invalid", "dataset 1 has no `name`"),
        (library(datasets=["loans"]), "invalid", "dataset 1 is not a mapping"),
        ({"ontology": []}, "invalid", "--ontology"),
        (library(metric("m", "1" * (limits.EXPRESSION_CHARS + 1))), "limit", "`m` has an expression over"),
        (library(metric("m", "(" * 5000 + "1" + ")" * 5000)), "limit", "`m` nests over"),
        (library(metric("m", "DATE(" * 40 + "1" + ")" * 40)), "limit", "`m` nests over"),
    ],
)
def test_an_unusable_model_names_the_file_and_the_culprits(document, code, culprits):
    with pytest.raises(ModelError, match=f"model.json: .*{culprits}") as caught:
        graph_of(document)
    assert caught.value.code == code


def test_a_syntax_error_names_the_line(tmp_path):
    (tmp_path / "model.yaml").write_text("name: x\ndatasets: a: b\n")
    with pytest.raises(ModelError, match=r"model\.yaml, line 2") as caught:
        Engine(tmp_path / "model.yaml")
    assert caught.value.code == "unreadable"


def test_long_chains_and_nesting_up_to_the_limit_are_read():
    chain = [metric(f"m{n}", f"m{n + 1} + fees") for n in range(2000)] + [metric("m2000", "fined")]
    nested = metric("nested", "ABS(" * limits.NESTING + "m0" + ")" * limits.NESTING)
    graph = graph_of(library(nested, metric("wide", " + ".join(["fees"] * 5000)), *chain))
    assert graph.metric("nested")["datasets"] == ["fines", "loans"]
    assert graph.metric("wide")["semantics"]["additivity"] == "additive"


def test_each_graph_is_the_callers_own():
    engine = Engine(EXAMPLE_MODEL)
    first, expected = engine.lineage(), engine.lineage()
    first["nodes"][-1]["detail"]["dimensions"].clear()
    first["nodes"][-1]["detail"]["window"].clear()
    assert first["nodes"][-2] == expected["nodes"][-2]
    assert engine.lineage() == expected != first
