"""Runs any number of cases, each with its own partition key, in one dbt invocation."""

from dataclasses import dataclass, field

from tests.dbt_package import tables

LEVELS = ("pass", "warn", "fail")
# dbt renders a var each time that it is read, so each test can bring its own.
PER_TEST_VARS = {
    "partition_key": "{{ model.config.meta.key }}",
    "partition_timezone": "{{ model.config.meta.zone }}",
}

BY_DAY = {"meta": {"partition_column": "placed_on"}}
MODELS = {
    "events": (tables.EVENTS, {}),
    "ephemeral_events": (tables.EVENTS, {"materialized": "ephemeral"}),
    "orders": (tables.ORDERS, BY_DAY | {"event_time": "shipped_on"}),
    "ephemeral_orders": (tables.ORDERS, BY_DAY | {"materialized": "ephemeral"}),
    "shipments": (tables.ORDERS, {"event_time": "shipped_on", "materialized": "view"}),
    "dimension": (tables.ORDERS, {"materialized": "view", "meta": BY_DAY["meta"] | {"partitioned": False}}),
    "loads": (tables.LOADS, BY_DAY),
    "manifest": (tables.MANIFEST, {}),
    "hundred": (tables.HUNDRED, {}),
    "names": (tables.NAMES, {}),
}


@dataclass
class Case:
    """`expect` maps each partition, or None for the whole table, to its level and measurements."""

    name: str
    check: str
    key: object
    expect: dict
    arguments: dict = field(default_factory=dict)
    on: str = "orders"
    column: str | None = None  # to declare the test under a column
    zone: str = "UTC"
    config: dict = field(default_factory=dict)
    marker: dict | None = field(default_factory=dict)  # more of the marker; None where there is none
    status: str | None = None  # where dbt's status is not the worst level

    @property
    def test(self):
        meta = {"key": "unpartitioned" if self.key is None else self.key, "zone": self.zone}
        body = {"name": self.name, "arguments": self.arguments, "config": self.config | {"meta": meta}}
        return {f"run_evidence.{self.check}": body}

    def verify(self, result, untyped_ephemerals=True):
        """`untyped_ephemerals` is whether the engine can place rows by a column of unknown type."""
        if self.name.startswith("ephemeral_") and not untyped_ephemerals:
            assert result.status == "error"
            assert "Set the column's `data_type`" in result.message
            return
        worst = max((level for level, _ in self.expect.values()), key=LEVELS.index)
        assert result.status == (self.status or worst), result.message
        marker = result.marker
        if self.marker is None:
            assert marker is None
            return
        found = [
            (measured["key"], (measured["level"], measured["measurements"]))
            for measured in marker["partitions"]
        ]
        assert found == list(self.expect.items())
        assert marker["kind"] == self.check
        assert marker["scope"] == ("table" if None in self.expect else "partition")
        assert marker.get("filtered", False) is ("where" in self.config)
        assert {name: marker[name] for name in self.marker} == self.marker


def case_project(folder, cases, engine, hooks=(), **settings):
    def declared(name):
        mine = [case for case in cases if case.on == name]
        columns = {case.column for case in mine} - {None}
        return {
            "data_tests": [case.test for case in mine if not case.column],
            "columns": [
                {"name": column, "data_tests": [case.test for case in mine if case.column == column]}
                for column in sorted(columns)
            ],
        }

    orders = tables.select(tables.ORDERS, engine.adapter)
    settings |= {
        "vars": PER_TEST_VARS,
        "models": {"+materialized": "table"},
        "on-run-start": ["create view {{ target.schema }}.landed as " + orders, *hooks],
    }
    project = engine.project(folder, **settings)

    models = []
    for name, (table, config) in MODELS.items():
        project.write(f"models/{name}.sql", tables.select(table, engine.adapter))
        models.append({"name": name, "config": config, **declared(name)})
    versions = []
    for version, column in ((1, "placed_on"), (2, "shipped_on")):
        project.write(f"models/versioned_v{version}.sql", orders)
        config = {"materialized": "view", "meta": {"partition_column": column}}
        versions.append({"v": version, "config": config, **declared(f"versioned_v{version}")})
    sources = [
        {"name": name, "identifier": "landed", "config": config, **declared(f"source_{name}")}
        for name, config in (("placed", BY_DAY), ("shipped", {"event_time": "shipped_on"}))
    ]
    project.write(
        "models/schema.yml",
        {
            "models": [*models, {"name": "versioned", "latest_version": 2, "versions": versions}],
            "sources": [{"name": "raw", "schema": "{{ target.schema }}", "tables": sources}],
        },
    )
    return project
