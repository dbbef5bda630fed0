"""An ordinary team, night after night. A gate that cries wolf gets turned off."""

from random import Random

import pytest

from evidence_tool.verdict.keys import WHOLE
from tests.simulation.commands import Commands
from tests.simulation.ledgers import MemoryLedger, RealLedger
from tests.simulation.scenarios import DEPTH
from tests.simulation.simulation import Simulation
from tests.simulation.world import Node

_UNIQUE, _BOTH = ("unique",), ("unique", "row_count")
_RECENT = 3  # the days that the world keeps in mind, and that a backfill is asked for


def project(keyed):
    return [
        Node("orders", "source", (), _UNIQUE),
        Node("customers", "source"),
        Node("stg_orders", "view", ("orders",), _UNIQUE),
        Node("stg_customers", "view", ("customers",), _UNIQUE),
        Node("customer_history", "snapshot", ("stg_customers",), _UNIQUE),
        Node("dim_customers", "table", ("stg_customers",), _UNIQUE),
        Node(
            "fct_orders",
            "daily" if keyed else "table",
            ("dim_customers", "stg_orders"),
            _BOTH if keyed else _UNIQUE,
        ),
        Node("order_events", "incremental", ("stg_orders",), _UNIQUE),
        Node("revenue", "table", ("fct_orders", "order_events"), _UNIQUE),
        Node("board", "view", ("customer_history", "revenue"), _UNIQUE),
    ]


class Team:
    def __init__(self, workspace, ledger_class, keyed, apart, seed):
        self.simulation = Simulation(project(keyed), workspace, ledger_class, most_days=1000, keyed=keyed)
        self.keys = [self.simulation.world.days[0] if keyed else WHOLE]
        self._keyed, self._apart, self._random = keyed, apart, Random(seed)

    def night(self, bugs=(), errors=(), between=lambda: None):
        simulation, days = self.simulation, self.simulation.world.days
        simulation.wait(24)
        simulation.night("run" if self._apart else "build", bugs, errors)
        if self._apart:
            between()
            simulation.dbt("test", (0,) if self._keyed else ())
        self.keys += days[-1:] * self._keyed
        del days[:-_RECENT]

    def incident(self):
        """A night goes wrong. The team fixes the cause, and runs what `backfill` prints."""
        simulation, choice = self.simulation, self._random.choice
        nodes = simulation.world.nodes.values()
        kind = choice(("bad rows", "bad rows", "error", "recall"))
        name = choice([node.name for node in nodes if node.has_build or kind != "error"])
        self.night(bugs=[name] * (kind == "bad rows"), errors=[name] * (kind == "error"))
        if kind == "recall" and self._keyed:
            simulation.recall(name, 0)
        elif kind == "recall":
            simulation.ledger.recall(simulation.world.nodes[name].id, WHOLE)
        simulation.world.fix_sources()
        recent = self.keys[-_RECENT:]
        held = simulation.held(recent)
        assert held or (kind, name) == ("recall", "customers"), (kind, name)
        simulation.follow(simulation.ledger.commands(list(held), recent))
        return kind, name

    def sources(self, keys):
        """What a consumer's idempotency key is made from."""
        answers = self.simulation.ledger.answers(self.simulation.slots(keys))
        return {slot: found.source for slot, found in answers.items()}


@pytest.mark.parametrize("seed", range(DEPTH))
@pytest.mark.parametrize(
    ("keyed", "apart"),
    [
        (True, True),
        (False, False),
        *(pytest.param(keyed, not keyed, marks=pytest.mark.integration) for keyed in (True, False)),
    ],
)
def test_a_fixed_incident_leaves_no_block_on_the_year(local_workspace, keyed, apart, seed):
    team = Team(local_workspace, MemoryLedger, keyed, apart, seed=f"{seed} {keyed} {apart}")
    for night in range(1, 365):
        last_night = team.keys[-1:] * keyed
        before = team.sources(last_night) if keyed else None
        incident = team.incident() if night % 14 == 0 else team.night()
        assert not team.simulation.held(team.keys[-15 if incident else -1 :]), (night, incident)
        assert incident or not keyed or team.sources(last_night) == before, night
    assert not team.simulation.held(team.keys)


@pytest.mark.parametrize("apart", [False, True])
def test_a_quiet_night_tells_nobody_of_earlier_days(local_workspace, server, apart):
    nodes = project(keyed=True)
    commands = Commands(local_workspace, nodes, [nodes[5].id, nodes[6].id, nodes[-1].id], server)
    team = Team(local_workspace, RealLedger, True, apart, seed=apart)

    def days_told():
        return {*commands.dispatch(), *(day for _, day in commands.publish())}

    def before_the_tests():
        assert days_told() <= {team.simulation.world.days[-1]}

    assert days_told() == set(team.keys)
    for night in range(1, min(8 * DEPTH, 365)):
        if night % 4 == 0:
            team.incident()
            assert team.keys[-1] in days_told()
        else:
            team.night(between=before_the_tests)
            assert days_told() == {team.keys[-1]}, night
    assert commands.served == set(team.keys)
    commands.assert_all_agree(team.keys[-_RECENT:])
