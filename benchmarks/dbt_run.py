"""A large `dbt build`, made by copying one model of a real one. Run: python -m benchmarks.dbt_run FOLDER"""

import json
import random
import tempfile
from pathlib import Path

import click

from tests.support.dbt import user_project

LAYERS = 8
_COLUMNS = [f"column_{number}" for number in range(12)]
_QUERY = "\n".join(
    [
        "select",
        *(
            f"    coalesce(\n        a.id + {number},\n        b.id - {number}\n    ) as {name},"
            for number, name in enumerate(_COLUMNS)
        ),
        "    a.id from {{ ref('first_parent') }} as a join {{ ref('other_parent') }} as b using (id)",
    ]
)
# An ordinary project: half tables, three views in ten, and two kinds of incremental model.
MIXED = (
    *[{"materialized": "table"}] * 5,
    *[{"materialized": "view"}] * 3,
    {"materialized": "incremental", "meta": {"builds_by_partition": True}},
    {"materialized": "incremental"},
)
_TESTS = {
    "column_0": ["unique", "not_null"],
    "column_1": [{"accepted_values": {"arguments": {"values": [2, 3, 4]}}}],
    "column_2": [{"relationships": {"arguments": {"to": "ref('other_parent')", "field": "id + 2"}}}],
}


def real_build():
    """The artifacts of a model with a 50-line query, 12 described columns, two parents and four tests."""
    columns = [
        {
            "name": name,
            "description": f"What {name} holds, in a sentence of about the usual length.",
            "data_tests": _TESTS.get(name, []),
        }
        for name in _COLUMNS
    ]
    with tempfile.TemporaryDirectory() as folder:
        project = user_project(Path(folder))
        project.write("models/first_parent.sql", "select 1 as id")
        project.write("models/other_parent.sql", "select 1 as id")
        project.write("models/copied_model.sql", _QUERY)
        project.write("models/schema.yml", {"models": [{"name": "copied_model", "columns": columns}]})
        run = project.dbt("build")
        assert run.code == 0, run.output
        return [
            json.loads((project.folder / "target" / name).read_bytes())
            for name in ("manifest.json", "run_results.json")
        ]


def write_run(artifacts, models, folder, chain=False, configs=({},), roots=("first_parent", "other_parent")):
    """In layers, where 1 test in 100 warns and a few of the last layer fail; or a chain under one failure.

    Each model is a view, unless it gets another of the `configs`.
    """
    manifest, results = json.loads(json.dumps(artifacts))
    copied = [result for result in results["results"] if "copied_model" in result["unique_id"]]
    template = json.dumps([(manifest["nodes"].pop(result["unique_id"]), result) for result in copied])
    results["results"] = [result for result in results["results"] if result not in copied]
    chance, above = random.Random(0), roots
    width = 1 if chain else models // LAYERS
    for first in range(0, models, width):
        layer = [f"orders_{number:05}" for number in range(first, first + width)]
        for name in layer:
            text = template
            for old, new in zip(
                ("copied_model", "first_parent", "other_parent"),
                (name, *chance.choices(above, k=2)),
                strict=True,
            ):
                text = text.replace(old, new)
            for node, result in json.loads(text):
                roll = chance.random() if node["resource_type"] == "test" else 1
                if roll < 1 and (first == 0 if chain else first + width >= models and roll < 0.04):
                    result.update(status="fail", failures=7)
                elif roll < 0.01:
                    result.update(status="warn", failures=3)
                if node["resource_type"] == "model":
                    node["config"] |= configs[len(manifest["nodes"]) // 5 % len(configs)]
                manifest["nodes"][node["unique_id"]] = node
                results["results"].append(result)
        above = layer
    manifest["parent_map"] = {key: node["depends_on"]["nodes"] for key, node in manifest["nodes"].items()}
    manifest["child_map"] = {key: [] for key in manifest["nodes"]}
    for child, parents in manifest["parent_map"].items():
        for parent in parents:
            manifest["child_map"][parent].append(child)
    folder.mkdir(parents=True)
    (folder / "manifest.json").write_text(json.dumps(manifest))
    (folder / "run_results.json").write_text(json.dumps(results))


@click.command()
@click.argument("folder", type=Path)
@click.option("--models", default=10_000, show_default=True)
def main(folder, models):
    """Write `large`, `small` (a tenth of it), `chain` (half of it) and `short_chain` (a tenth of that)."""
    artifacts = real_build()
    write_run(artifacts, models, folder / "large")
    write_run(artifacts, models // 10, folder / "small")
    write_run(artifacts, models // 2, folder / "chain", chain=True)
    write_run(artifacts, models // 20, folder / "short_chain", chain=True)


if __name__ == "__main__":
    main()
