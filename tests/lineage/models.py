"""Small semantic models for tests, and graphs that are checked against the schema as they are read."""

import json
import tempfile
import warnings
from functools import cache
from pathlib import Path

import jsonschema_rs

from evidence_tool.common.schemas import load_schema
from evidence_tool.lineage.engine import Engine
from evidence_tool.lineage.lookup import SECTIONS
from tests.support.tools import ROOT

EXAMPLE_MODEL = ROOT / "examples" / "ossie" / "shop.yaml"
EXAMPLE_ONTOLOGY = ROOT / "examples" / "ossie" / "shop.ontology.yaml"


@cache
def _validator():
    return jsonschema_rs.validator_for(load_schema("lineage_graph"))


class Graph:
    def __init__(self, *args, redact_sql=False, models=False, **options):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)
            engine = Engine(*args, **options)
            self.data = engine.lineage(redact_sql, models=models)
        self.warnings = engine.warnings
        _validator().validate(self.data)
        parts = [self.data, *(self.data[part] for part in SECTIONS if part in self.data)]
        nodes, edges = ([item for part in parts for item in part[key]] for key in ("nodes", "edges"))
        self.nodes, self.edges = {node["id"]: node for node in nodes}, {edge["id"]: edge for edge in edges}
        assert (len(self.nodes), len(self.edges)) == (len(nodes), len(edges))
        assert all(edge["source"] in self.nodes and edge["target"] in self.nodes for edge in edges)

    def metric(self, name):
        return self.nodes[f"metric:{name}"]["detail"]

    def into(self, node_id):
        return {
            f"{edge['kind']} {edge['source']}" for edge in self.edges.values() if edge["target"] == node_id
        }


def graph_of(document, kind="model_path", **options):
    """`kind` is the argument of `Engine` that takes the document."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "manifest.json" if kind == "target_dir" else "model.json")
        path.write_text(json.dumps(document, ensure_ascii=False), encoding="utf-8")
        return Graph(**{kind: path.parent if kind == "target_dir" else path}, **options)


def dataset(name, fields, source=None, **more):
    """`fields` is a list of columns, or a dict of expressions. One named `day` is a date."""
    expressions = fields if isinstance(fields, dict) else {field: field for field in fields}
    declared = [
        {"name": field, "expression": {"sql": sql}, "datatype": "Date" if field == "day" else "String"}
        for field, sql in expressions.items()
    ]
    return {"name": name, "source": source or f"db.{name}", "primary_key": ["id"], "fields": declared, **more}


def join(name, source, column, target):
    return {"name": name, "from": source, "to": target, "from_columns": [column], "to_columns": ["id"]}


def metric(name, sql="SUM(loans.fee)", dialect="ANSI_SQL", **datus):
    extensions = [{"vendor_name": "DATUS", "data": json.dumps(datus)}] if datus else []
    expression = {"dialects": [{"dialect": dialect, "expression": sql}]}
    return {"name": name, "expression": expression, "custom_extensions": extensions}


def library(*metrics, **changes):
    """fines -> loans -> members -> towns, with the metrics `fees` and `fined` before the given ones."""
    columns = ["id", "member_id", "day", "fee", "waived", "desk"]
    model = {
        "name": "library",
        "datasets": [
            dataset("loans", dict(zip(columns, columns, strict=True)) | {"due": "fee - waived"}),
            dataset("fines", ["id", "loan_id", "day", "cents"]),
            dataset("members", ["id", "town_id", "plan"]),
            dataset("towns", ["id", "county"]),
        ],
        "relationships": [
            join("borrower", "loans", "member_id", "members"),
            join("fined_for", "fines", "loan_id", "loans"),
            join("lives_in", "members", "town_id", "towns"),
        ],
        "metrics": [metric("fees"), metric("fined", "SUM(fines.cents)"), *metrics],
    }
    return {"semantic_model": [model | changes]}


def semantic_model(name, entities, dimensions, measures=()):
    return {
        "name": name,
        "node_relation": {"database": "wh", "schema_name": "core", "alias": name},
        "depends_on": {"nodes": [f"model.library.{name}"]},
        "entities": [{"name": key, "type": role, "expr": f"{key}_id"} for key, role in entities.items()],
        "dimensions": [
            {"name": key, "type": "time", "type_params": {"time_granularity": key}}
            if key in ("day", "month")
            else {"name": key, "type": "categorical"}
            for key in dimensions
        ],
        "measures": list(measures),
    }


def dbt_metric(name, kind="simple", where=None, **params):
    filters = {"where_filters": [{"where_sql_template": where}]} if where else None
    return {
        "name": name,
        "type": kind,
        "type_params": params or {"measure": {"name": "fee"}},
        "filter": filters,
    }


def manifest(*metrics):
    """The same library, as dbt writes it."""
    models = [
        semantic_model(
            "loans",
            {"loan": "primary", "member": "foreign"},
            ["day", "desk"],
            [{"name": "fee", "agg": "sum"}],
        ),
        semantic_model(
            "fines", {"fine": "primary", "loan": "foreign"}, ["day"], [{"name": "cents", "agg": "sum"}]
        ),
        semantic_model("members", {"member": "primary", "town": "foreign"}, ["plan"]),
        semantic_model("towns", {"town": "unique"}, ["county", "month"], [{"name": "budget", "agg": "sum"}]),
    ]
    declared = [dbt_metric("fees"), dbt_metric("fined", measure={"name": "cents"}), *metrics]
    return {
        "metadata": {"project_name": "library", "adapter_type": "duckdb"},
        "nodes": {},
        "semantic_models": {f"semantic_model.library.{model['name']}": model for model in models},
        "metrics": {f"metric.library.{item['name']}": item for item in declared},
    }
