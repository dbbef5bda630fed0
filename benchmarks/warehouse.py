"""A dbt project over given tables, and the queries that the warehouse package sends through it."""

import json
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from evidence_tool.warehouse.connection import Connection
from tests.support.engines import Engine
from tests.warehouse.harness import CountedDbt, Site


@dataclass
class Query:
    sql: str
    seconds: float = 0  # wall time, as dbt logs it


class _LoggedDbt(CountedDbt):
    def __init__(self, program: Path) -> None:
        super().__init__(program)
        self.queries: list[Query] = []

    def run(self, arguments, *rest):
        status, output = super().run([*arguments, "--log-level", "debug", "--log-format", "json"], *rest)
        for event in (json.loads(line) for line in output.splitlines() if line.startswith(b"{")):
            if event["info"]["name"] == "SQLQuery":
                self.queries.append(Query(event["data"]["sql"]))
            elif event["info"]["name"] == "SQLQueryStatus":
                self.queries[-1].seconds = event["data"]["elapsed"]
        return status, output


def site_with_sources(engine: Engine, folder: Path, names: list[str], schema: str = "main") -> Site:
    project = engine.project(folder)
    tables = [{"name": name} for name in names]
    project.write("models/raw.yml", {"sources": [{"name": "raw", "schema": schema, "tables": tables}]})
    return Site(project).build({})


def logged(site: Site) -> tuple[Connection, list[Query]]:
    """A connection of one thread, and the list to which it adds each query."""
    connection = site.connect("--threads", "1")
    site.dbt = _LoggedDbt(site.project.program())
    return replace(connection, program=site.dbt), site.dbt.queries
