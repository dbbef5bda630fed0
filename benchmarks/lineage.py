"""`lineage dump` on large Ossie models, beside only loading them. Run: python -m benchmarks.lineage"""

import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import click

from benchmarks.measure import EVIDENCE_TOOL, Command, compare, within

_LOAD = "import sys, yaml; yaml.load(open(sys.argv[1], 'rb'), yaml.CSafeLoader)"
_FIELDS = 20


def model_lines(metrics: int, *, star_size: int = 5, derived: bool = False) -> Iterator[str]:
    """A dataset of 20 fields for each ten metrics, in stars of one fact and its dimensions."""
    datasets = max(2, metrics // 10)
    yield "semantic_model:\n- name: benchmark\n  datasets:\n"
    for number in range(datasets):
        yield f"  - name: set_{number}\n    source: lake.gold.set_{number}\n"
        yield "    primary_key: [c0]\n    fields:\n"
        for column in range(_FIELDS):
            yield f"    - name: c{column}\n{_expression(f'c{column}', 6)}"
    yield "  relationships:\n"
    for number in (number for number in range(datasets) if number % star_size):
        ends = f"from: set_{number - number % star_size}, to: set_{number}"
        yield f"  - {{name: to_{number}, {ends}, from_columns: [c{1 + number % 4}], to_columns: [c0]}}\n"
    yield "  metrics:\n"
    facts = range(0, datasets, star_size)
    for number in range(metrics):
        yield from _metric(number, f"set_{facts[number // 10 % len(facts)]}", derived)


def _expression(sql: str, indent: int) -> str:
    lines = ("expression:", "  dialects:", "  - dialect: ANSI_SQL", f"    expression: {json.dumps(sql)}")
    return "".join(f"{' ' * indent}{line}\n" for line in lines)


def _metric(number: int, fact: str, derived: bool) -> Iterator[str]:
    """No two expressions are the same text, so that no cache helps."""
    first, value = f"metric_{number - number % 10}", f"{fact}.c{5 + number % 6}"
    condition = f"{fact}.c12 = 'kind {number}'"
    shapes = (
        f"SUM({value} * {number})",
        f"AVG({value} + {number})",
        f"COUNT(DISTINCT {value}) * {number}",
        f"SUM({value}) FILTER (WHERE {condition})",
        f"{number} * SUM({value}) / NULLIF(COUNT({fact}.c0), 0)",
    )
    yield f"  - name: metric_{number}\n{_expression(shapes[number % 5], 4)}"
    declarations = {
        3: {"derive": {"type": "filter", "base": first, "where": condition}},
        6: {"window": {"base": first, "type": "rolling", "function": "sum", "periods": 28}},
        9: {"derive": {"type": "compose", "expr": f"metric_{number - 6} / {first}"}},
    }
    if derived and (declared := declarations.get(number % 10)):
        yield "    custom_extensions:\n    - vendor_name: DATUS\n"
        yield f"      data: {json.dumps(json.dumps(declared))}\n"


def _write(path: Path, lines: Iterator[str]) -> Path:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(lines)
    return path


def _dump(model: Path) -> Command:
    return (*EVIDENCE_TOOL, "lineage", "dump", "--model", model)


@click.command()
@click.option("--metrics", default=10_000, show_default=True)
@click.option("--rounds", default=3, show_default=True)
def main(metrics: int, rounds: int) -> None:
    """Exits 1 if a target is missed."""
    met = []
    with tempfile.TemporaryDirectory() as folder:
        large, small = Path(folder, "large.yaml"), Path(folder, "small.yaml")
        for derived in (False, True):
            print(f"{metrics:,} metrics in stars, {'3 in 10' if derived else 'none'} derived")
            _write(large, model_lines(metrics, derived=derived))
            _write(small, model_lines(metrics // 10, derived=derived))
            commands = {
                "yaml.load, C loader": (sys.executable, "-c", _LOAD, large),
                "lineage dump": _dump(large),
                "lineage dump, a tenth of the model": _dump(small),
            }
            load, dump, tenth = compare(commands, rounds).values()
            met += [
                within("CPU, against the load", dump.seconds / load.seconds, 1),
                within("memory, against the load", dump.mebibytes / load.mebibytes, 2),
                within("time, for ten times the model", dump.seconds / tenth.seconds, 12),
            ]
        print(f"{metrics:,} metrics on one hub, where each lists every dimension of the model")
        compare({"lineage dump": _dump(_write(large, model_lines(metrics, star_size=metrics)))}, rounds)
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
