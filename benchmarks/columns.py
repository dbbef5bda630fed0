"""`lineage dump --models` beside dbt-colibri. Run: make .envs/colibri && python -m benchmarks.columns"""

import json
import sys
import tempfile
from pathlib import Path

import click

from benchmarks.measure import EVIDENCE_TOOL, compare, within

_COLUMNS = ["id", "parent_id", "created_at", *(f"value_{number}" for number in range(17))]
_VALUES = _COLUMNS[3:]
_CHAIN = 5  # models on each source


def queries(parent: str, other: str) -> list[str]:
    """Staging, a union, a join, a window and an aggregate. Each keeps the same 20 columns."""
    keys = "id, parent_id, created_at"
    casts = ", ".join(f"cast(nullif({name}, -1) as decimal(18, 2)) as {name}" for name in _VALUES)
    joined = ", ".join(f"coalesce(a.{name}, b.{name}, 0) as {name}" for name in _VALUES)
    running = ", ".join(
        f"sum({name}) over (partition by parent_id order by id) as {name}" for name in _VALUES
    )
    sums = ", ".join(f"sum(case when {name} > 0 then {name} else 0 end) as {name}" for name in _VALUES)
    steps = [
        f"select {keys}, {casts} from base where id is not null",
        f"select * from base union all select * from {other}",
        f"select a.id, a.parent_id, b.created_at, {joined} from base a "
        f"left join {other} b on a.parent_id = b.id",
        f"select {keys}, {running} from base",
        f"select {keys}, {sums} from base group by 1, 2, 3",
    ]
    return [f"with base as (select * from {parent}), final as ({step}) select * from final" for step in steps]


def write_project(folder: Path, models: int) -> Path:
    nodes, sources, tables = {}, {}, {}

    def add(kind: str, name: str, sql: str = "", parents: tuple[str, ...] = ()) -> str:
        key = f"{kind}.bench.{name}"
        (sources if kind == "source" else nodes)[key] = {
            "unique_id": key,
            "resource_type": kind,
            "package_name": "bench",
            "fqn": ["bench", name],
            "name": name,
            "alias": name,
            "database": "db",
            "schema": "main",
            "columns": {},
            "path": f"{name}.sql",
            "original_file_path": f"models/{name}.sql",
            "description": "",
            **({"source_name": "raw", "identifier": name} if kind == "source" else {"language": "sql"}),
            "relation_name": f'"db"."main"."{name}"',
            "raw_code": sql,
            "compiled_code": sql,
            "config": {"materialized": "table"},
            "depends_on": {"nodes": list(parents)},
        }
        columns = {name: {"name": name, "type": "INTEGER", "index": n} for n, name in enumerate(_COLUMNS)}
        metadata = {"database": "db", "schema": "main", "name": name, "type": "BASE TABLE"}
        tables[key] = {"unique_id": key, "metadata": metadata, "columns": columns}
        return key

    other = add("source", "shared")
    for number in range(models):
        if number % _CHAIN == 0:
            parent = add("source", f"raw_{number}")
        names = [f'"db"."main"."{key.rpartition(".")[2]}"' for key in (parent, other)]
        sql = queries(*names)[number % _CHAIN]
        parent = add("model", f"model_{number}", sql, (parent, other) if names[1] in sql else (parent,))
    metadata = {"adapter_type": "duckdb", "project_name": "bench", "dbt_version": "1.11.0"}
    parents = {key: node["depends_on"]["nodes"] for key, node in (nodes | sources).items()}
    children = {key: [child for child in nodes if key in parents[child]] for key in parents}
    manifest = {"nodes": nodes, "sources": sources, "parent_map": parents, "child_map": children}
    catalog = {"nodes": {key: tables[key] for key in nodes}, "sources": {key: tables[key] for key in sources}}
    folder.mkdir()
    for name, document in (("manifest", manifest), ("catalog", catalog)):
        (folder / f"{name}.json").write_text(json.dumps({"metadata": metadata} | document), encoding="utf-8")
    return folder


@click.command()
@click.option("--models", default=1300, show_default=True, help="The small project has a twentieth.")
@click.option("--rounds", default=3, show_default=True)
@click.option("--colibri", default=".envs/colibri/bin/colibri", show_default=True)
def main(models: int, rounds: int, colibri: str) -> None:
    """Exits 1 if a target is missed."""
    met, seconds = [], []
    with tempfile.TemporaryDirectory() as folder:
        for size, limit in ((models // 20, 1), (models, 0.5)):
            print(f"{size:,} models of {len(_COLUMNS)} columns")
            target = write_project(Path(folder, str(size)), size)
            inputs = ("--manifest", target / "manifest.json", "--catalog", target / "catalog.json")
            commands = {
                "colibri generate": (
                    colibri,
                    "generate",
                    *inputs,
                    "--output-dir",
                    target,
                    "--disable-telemetry",
                ),
                "lineage dump --models": (
                    *EVIDENCE_TOOL,
                    "lineage",
                    "dump",
                    "--models",
                    "--target-dir",
                    target,
                ),
            }
            theirs, ours = compare(commands, rounds).values()
            met.append(within("CPU, against dbt-colibri", ours.seconds / theirs.seconds, limit))
            seconds.append(ours.seconds)
    met.append(within("time, for twenty times the models", seconds[1] / seconds[0], 22))
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
