"""Small artifacts in dbt's shape, for the many cases that a real dbt would take minutes to make.

    project = Artifacts(tmp_path).model("orders", tests=["unique", "row_count"])
    folder = project.build({"orders:unique": "fail"}, partition="2026-04-17")

An asset is named by its short name, and its test as `asset:kind`. Each invocation is an hour after the last.
"""

import json
import uuid
from datetime import UTC, datetime, timedelta

from evidence_tool.artifacts.model import FIVE_CHECKS
from evidence_tool.common import partitions

START = datetime(2026, 4, 18, tzinfo=UTC)
ABSENT = None  # as a status: leave the result out


def _label(kind, version):
    return f"https://schemas.getdbt.com/dbt/{kind}/v{version}.json"


class Artifacts:
    def __init__(self, folder):
        self.folder = folder
        self.nodes = {}  # by short name, in the order that dbt would run them
        self.metrics = {}
        self.invocations = 0

    def id(self, name):
        return self.nodes[name]["unique_id"]

    def model(self, name, parents=(), tests=("unique",), kind="model", tags=(), **config):
        self.nodes[name] = {
            "unique_id": f"source.shop.raw.{name}" if kind == "source" else f"{kind}.shop.{name}",
            "name": name,
            "source_name": "raw" if kind == "source" else None,
            "original_file_path": f"{kind}s/{name}.sql",
            "database": "db",
            "schema": "main",
            "tags": list(tags),
            "checksum": {"checksum": "c0de"},
            "config": {"materialized": "table", **config},
            "depends_on": {"nodes": [self.id(parent) for parent in parents]},
        }
        for test in tests:
            self.test(f"{name}:{test}", [name], test)
        return self

    def daily(self, name, parents=(), tests=("unique",), **config):
        """A model whose build replaces only the run's partitions."""
        meta = {"builds_by_partition": True, **config.pop("meta", {})}
        return self.model(name, parents, tests, materialized="incremental", meta=meta, **config)

    def source(self, name, tests=("unique",), **config):
        return self.model(name, tests=tests, kind="source", **config)

    def microbatch(self, name, grain="day", **settings):
        config = {"materialized": "incremental", "incremental_strategy": "microbatch", "event_time": "at"}
        return self.model(name, batch_size=grain, **config, **settings)

    def test(self, name, reads, kind=None):
        """A generic test of the first asset that it reads, a unit test, or with no kind a singular test."""
        generic = kind not in (None, "unit")
        namespace = "run_evidence" if kind in FIVE_CHECKS else None
        arguments = {"partition_column": "day"} if kind in FIVE_CHECKS else {}
        self.nodes[name] = {
            "unique_id": f"{'unit_test' if kind == 'unit' else 'test'}.shop.{name}",
            "name": name,
            "config": {"severity": "ERROR"},
            "depends_on": {"nodes": [self.id(asset) for asset in reads]},
            "attached_node": self.id(reads[0]) if generic else None,
            "test_metadata": {"name": kind, "namespace": namespace, "kwargs": arguments} if generic else None,
        }
        return self

    def build(self, statuses=(), **settings):
        """Everything succeeds, but for the statuses given."""
        return self.invoke(self.passing("model", "seed", "test", "unit_test") | dict(statuses), **settings)

    def run(self, statuses=(), **settings):
        return self.invoke(self.passing("model", "seed") | dict(statuses), which="run", **settings)

    def check(self, statuses=(), **settings):
        return self.invoke(self.passing("test") | dict(statuses), which="test", **settings)

    def passing(self, *kinds):
        return {
            name: "pass" if "test" in kind else "success"
            for name, node in self.nodes.items()
            if (kind := node["unique_id"].partition(".")[0]) in kinds
            and node["config"].get("materialized") != "ephemeral"
        }

    def invoke(self, statuses, which="build", partition=None, at=None, version="1.11.0", stale=False, **args):
        """Write a target folder with just these results.

        A microbatch model's status may be {key: succeeded}, and a row_count's {key: level}.
        """
        self.invocations += 1
        start = at or START + timedelta(hours=self.invocations)
        order = [name for name in (*self.nodes, *statuses) if statuses.get(name) is not ABSENT]
        results = [
            self._result(name, statuses[name], partition, start + timedelta(milliseconds=position))
            for position, name in enumerate(dict.fromkeys(order))
        ]
        header = self._header(start, version)
        manifest = {
            "metadata": header | {"dbt_schema_version": _label("manifest", 12)},
            "metrics": self.metrics,
        }
        manifest["metadata"] |= {"invocation_id": "another"} if stale else {}
        for section, kinds in (
            ("nodes", "model. seed. test."),
            ("sources", "source."),
            ("unit_tests", "unit_test."),
        ):
            nodes = (
                node for node in self.nodes.values() if node["unique_id"].startswith(tuple(kinds.split()))
            )
            manifest[section] = {node["unique_id"]: node for node in nodes}
        run_results = {
            "metadata": header | {"dbt_schema_version": _label("run-results", 6)},
            "args": {"which": which, "vars": {"partition_key": partition} if partition else {}, **args},
            "results": results,
        }
        target = self.folder / f"target-{self.invocations}"
        target.mkdir(parents=True)
        (target / "manifest.json").write_text(json.dumps(manifest))
        (target / "run_results.json").write_text(json.dumps(run_results))
        return target

    def freshness(self, statuses):
        """Write a sources.json."""
        self.invocations += 1
        header = self._header(START + timedelta(hours=self.invocations), "1.11.0")
        facts = {
            "max_loaded_at_time_ago_in_s": 90_000.4,
            "criteria": {"error_after": {"count": 1, "period": "day"}},
        }
        results = [
            {"unique_id": self.id(name), "status": status, **facts} for name, status in statuses.items()
        ]
        path = self.folder / f"sources-{self.invocations}.json"
        path.write_text(
            json.dumps(
                {"metadata": header | {"dbt_schema_version": _label("sources", 3)}, "results": results}
            )
        )
        return path

    def _header(self, start, version):
        return {
            "dbt_version": version,
            "project_name": "shop",
            "invocation_id": str(uuid.uuid5(uuid.NAMESPACE_URL, f"{self.folder} {self.invocations}")),
            "invocation_started_at": start.isoformat(),
            "generated_at": (start + timedelta(minutes=1)).isoformat(),
        }

    def _result(self, name, status, partition, moment):
        node = self.nodes.get(name, {"unique_id": name})
        times = {"started_at": moment.isoformat(), "completed_at": moment.isoformat()}
        result = {
            "unique_id": node["unique_id"],
            "status": status,
            "timing": [] if status == "skipped" else [times],
        }
        if name.endswith(":row_count") and status not in ("skipped", "error"):
            return result | _row_count(status, partition)
        if isinstance(status, dict):
            periods = {key: partitions.period_of(key) for key in status}
            windows = {
                key: [period.start.isoformat(), period.end.isoformat()] for key, period in periods.items()
            }
            batches = {
                "successful": [windows[key] for key in status if status[key]],
                "failed": [windows[key] for key in status if not status[key]],
            }
            return result | {
                "status": "partial success" if batches["failed"] else "success",
                "batch_results": batches,
            }
        return result | {"failures": 3 if status in ("fail", "warn") else 0}


def _row_count(status, partition):
    """`status` may also be (dbt's status, {key: level}), where the two differ."""
    keys = partitions.expand(partition) if partition else [None]
    status, levels = status if isinstance(status, tuple) else (status, status)
    if not isinstance(levels, dict):
        levels = dict.fromkeys(keys, levels if levels in ("warn", "fail") else "pass")
    if isinstance(status, dict):
        status = next((level for level in ("fail", "warn") if level in levels.values()), "pass")
    rows = {"pass": 20, "warn": 12, "fail": 4}
    marker = {
        "partition_key": partition,
        "thresholds": {"min_rows": 10, "warn_min_rows": 15},
        "partitions": [
            {
                "key": key,
                "level": (level := levels.get(key, "pass")),
                "measurements": {"output_rows": rows[level]},
            }
            for key in keys
        ],
    }
    text = json.dumps(marker).replace("*", "\\u002a")
    return {"status": status, "compiled_code": f"/* run_evidence:v1 {text} */\nselect 1"}
