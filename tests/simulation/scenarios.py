"""Random projects, and random histories of them."""

import os
from datetime import timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.simulation.world import Node

DEPTH = int(os.environ.get("SIMULATION_DEPTH", "1"))  # so many times the usual number of cases
TTL = timedelta(days=3)
POLICY = [{"match": {"name": "m2"}, "ttl": "3d"}]

_KINDS = (
    *("table", "daily", "view") * 3,
    *("incremental", "incremental", "snapshot", "ephemeral", "dimension", "function"),
)
_CHECKS = ((), ("unique",), ("unique",), ("row_count",), ("unique", "row_count"))
_STEPS = (*["night"] * 4, *["dbt"] * 7, *["load", "waive", "recall", "edit"] * 2, "lift", "wait", "fail_load")


def scenario(random):
    """A project, and steps for a `Simulation`."""
    nodes = [
        Node(f"s{number}", "source", (), random.choice(_CHECKS)) for number in range(random.randint(1, 2))
    ]
    for number in range(random.randint(2, 4)):
        kind = random.choice(_KINDS) if number else random.choice(_KINDS[:3])
        parents = tuple(sorted({random.choice(nodes[-2:]).name, random.choice(nodes).name}))
        checks = random.choice(
            {"ephemeral": [()], "function": [()], "dimension": _CHECKS[:2]}.get(kind, _CHECKS)
        )
        nodes.append(Node(f"m{number}", kind, parents, checks, random.choice((0, 0, 0, 0, 1, "all"))))
    return nodes, [_step(random, nodes) for _ in range(random.randint(3, 12))]


def for_seeds(count):
    """Gives a test each `seed` up to `count`. Hypothesis's own choice of steps would make few incidents."""
    count *= DEPTH
    return lambda test: settings(max_examples=count)(given(seed=st.integers(0, count - 1))(test))


def _step(random, nodes):
    """It counts its day back from the newest."""

    def any_of(*kinds):
        return random.choice([node.name for node in nodes if node.kind in kinds])

    def some(chance):
        return tuple(node.name for node in nodes if random.random() < chance)

    kind, back = random.choice(_STEPS), random.choice((0, 0, 1, 2))
    command, bad = random.choice(("build", "build", "run", "test")), random.random() < 0.5
    stored = ("source", "table", "daily", "incremental", "snapshot", "dimension")
    match kind:
        case "night":
            return kind, "run" if command == "test" else command, some(0.15), some(0.04)
        case "dbt":
            days = random.choice(((back,), (back,), (back,), (back, 0), ()))
            select = random.choice((None, some(0.5), (random.choice(nodes).name,)))
            return kind, command, days, select, some(0.12), some(0.04), random.random() < 0.125
        case "load":
            return kind, any_of("source"), back, bad, random.random() < 0.5
        case "fail_load":
            return kind, any_of("source"), back
        case "edit":
            return kind, any_of(*stored), back, bad
        case "waive":
            return kind, any_of(*stored, "view"), back, random.choice((None, 12))
        case "wait":
            return kind, random.choice((13, 80))
    return kind, any_of(*stored, "view"), back
