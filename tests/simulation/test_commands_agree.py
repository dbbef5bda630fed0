"""Random histories on a real ledger, in which every command must give the gate's answer."""

from random import Random

from hypothesis import note

from evidence_tool import Workspace
from tests.simulation import assertions
from tests.simulation.commands import Commands
from tests.simulation.ledgers import RealLedger
from tests.simulation.scenarios import POLICY, for_seeds, scenario
from tests.simulation.simulation import Simulation
from tests.support.fixtures import HandClock


@for_seeds(6)
def test_all_commands_agree(tmp_path_factory, server, seed):
    random = Random(seed)
    workspace = Workspace(tmp_path_factory.mktemp("history"), clock=HandClock())
    nodes, steps = scenario(random)
    note(nodes)
    needs = [node.id for node in nodes if node.has_build][-2:]
    commands = Commands(workspace, nodes, needs, server, policy=POLICY)
    simulation = Simulation(nodes, workspace, RealLedger)
    for step in steps:
        note(step)
        simulation.play(step)
        if random.random() < 0.25:
            commands.dispatch()
            commands.publish()
    assertions.assert_each_answer_is_right(simulation)
    commands.assert_all_agree(simulation.world.days)
    assertions.assert_the_commands_finish_the_job(simulation)
