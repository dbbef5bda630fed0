"""Histories that chance seldom makes, or in which the world alone cannot say how much should be held."""

import pytest

from tests.simulation import assertions
from tests.simulation.ledgers import MemoryLedger
from tests.simulation.simulation import Simulation
from tests.simulation.world import Node
from tests.support.fixtures import HandClock

SOURCE, NIGHT = Node("s0", "source"), ("night", "build")


def model(kind, *checks):
    return Node("m0", kind, ("s0",), checks)


# The project, the steps after a good first night, and the days that are then held.
HISTORIES = {
    "a backfill has read the day that is then recalled": (
        [SOURCE, model("dimension")],
        [NIGHT, ("dbt", "build", (1,)), ("recall", "s0", 0)],
        {"m0": [1, 2]},
    ),
    "a source was good up to its last pass": (
        [Node("s0", "source", (), ("unique",)), model("daily")],
        [("night", "build", ("s0",))],
        {"s0": [1, 2], "m0": [2]},
    ),
    "a whole-table failure falls on just the days that changed": (
        [SOURCE, model("daily", "unique")],
        [("night", "run", ("m0",)), ("night", "build")],
        {"m0": [2, 3]},
    ),
    "each of those days holds up what read it": (
        [SOURCE, model("daily", "unique"), Node("m1", "daily", ("m0",))],
        [("night", "run", ("m0",)), ("night", "run"), ("dbt", "test")],
        {"m0": [2, 3], "m1": [2, 3]},
    ),
    "another day's pass ends no failure": (
        [SOURCE, model("daily", "row_count"), Node("m1", "daily", ("m0",))],
        [("night", "run", ("m0",)), ("dbt", "test"), NIGHT, ("dbt", "build", (1,), ("m1",))],
        {"m0": [2], "m1": [2]},
    ),
    "a fix by hand does not free what read the bad rows": (
        [SOURCE, model("table", "unique"), Node("m1", "table", ("m0",))],
        [("dbt", "run", (0,), None, ("m0",)), ("dbt", "test"), ("edit", "m0", 0, False)],
        {"m1": [1]},
    ),
}


def test_the_commands_allow_for_a_waiver_that_does_not_cover_the_reader(local_workspace):
    local_workspace.clock = HandClock()
    nodes = [SOURCE, Node("s1", "source", (), ("unique",)), Node("m0", "dimension", ("s0", "s1"))]
    simulation = Simulation(nodes, local_workspace, MemoryLedger)
    for step in (("edit", "s1", 0, True), ("recall", "s0", 0), ("waive", "s1", 0, None)):
        simulation.play(step)
    assertions.assert_the_commands_finish_the_job(simulation)


@pytest.mark.parametrize("name", HISTORIES)
def test_just_these_days_are_held(local_workspace, name):
    nodes, steps, expected = HISTORIES[name]
    local_workspace.clock = HandClock()
    simulation = Simulation(nodes, local_workspace, MemoryLedger)
    for step in steps:
        simulation.play(step)
        assertions.assert_each_answer_is_right(simulation)
    held = {}
    for asset, day in simulation.held():
        held.setdefault(simulation.names[asset], []).append(simulation.world.days.index(day) + 1)
    assert held == expected
