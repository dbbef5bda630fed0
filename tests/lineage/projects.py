"""The manifest and catalog of a compiled dbt project, written without dbt."""

import json

from tests.lineage.models import Graph


class Compiled:
    """Sources are in the schema `raw` and models in `main`. A model's SQL names its parents."""

    def __init__(self, folder, adapter="duckdb", **sources):
        self.folder, self.catalog = folder, {}
        self.manifest = {
            "metadata": {"project_name": "p", "adapter_type": adapter},
            **{key: {} for key in ("nodes", "sources", "exposures", "macros", "semantic_models", "metrics")},
        }
        for name, columns in sources.items():
            key = f"source.p.raw.{name}"
            self.manifest["sources"][key] = {
                "name": name,
                "source_name": "raw",
                "database": "db",
                "schema": "raw",
            }
            if columns:
                self.catalog[key] = columns.split()

    def model(self, name, sql, parents=None, kind="model", config=None, **more):
        known = self.manifest["sources"] | self.manifest["nodes"]
        named = [key for key, node in known.items() if f"{node['schema']}.{node['name']}" in (sql or "")]
        self.manifest["nodes"][f"{kind}.p.{name}"] = {
            "name": name,
            "database": "db",
            "schema": "main",
            "raw_code": sql,
            "compiled_code": sql,
            "config": {"materialized": "table"} | (config or {}),
            "depends_on": {"nodes": named if parents is None else parents},
            **more,
        }
        return self

    def exposure(self, name, *parents):
        exposure = {"name": name, "type": "dashboard", "depends_on": {"nodes": list(parents)}}
        self.manifest["exposures"][f"exposure.p.{name}"] = exposure
        return self

    def metric(self, name, model, expr, agg="sum", **more):
        """With a semantic model of its own, whose time is `day`."""
        self.manifest["semantic_models"][f"semantic_model.p.{name}"] = {
            "name": f"{name}_rows",
            "node_relation": {"database": "db", "schema_name": "main", "alias": model},
            "depends_on": {"nodes": [f"model.p.{model}"]},
            "dimensions": [{"name": "day", "type": "time"}],
            "measures": [{"name": name, "agg": agg, "expr": expr}],
        }
        metric = {"name": name, "type": "simple", "type_params": {"measure": {"name": name}}}
        self.manifest["metrics"][f"metric.p.{name}"] = metric | more
        return self

    def write(self):
        self.folder.mkdir(exist_ok=True)
        tables = {
            key: {"columns": {name: {"index": index} for index, name in enumerate(names)}}
            for key, names in self.catalog.items()
        }
        (self.folder / "manifest.json").write_text(json.dumps(self.manifest), encoding="utf-8")
        (self.folder / "catalog.json").write_text(json.dumps({"nodes": tables}), encoding="utf-8")
        return self.folder

    def graph(self, **options):
        return Graph(target_dir=self.write(), models=True, **options)


def shop(folder, cents="cents / 100.0"):
    """raw.orders -> stg -> fct -> daily -> the dashboard `board`, with three metrics on fct."""
    project = Compiled(folder, orders="id day cents clerk status")
    project.model("stg", f"select id, day, {cents} as amount, clerk from raw.orders where status <> 'void'")
    project.model("fct", "select * from main.stg")
    project.model("daily", "select day, sum(amount) as total from main.fct group by 1")
    project.metric("revenue", "fct", "amount").metric("clerks", "fct", "clerk", "count_distinct")
    project.metric("order_count", "fct", "1")
    return project.exposure("board", "model.p.daily").exposure("staffing", "metric.p.clerks")
