"""Random histories. `SIMULATION_DEPTH=20 pytest tests/simulation` tries twenty times as many."""

from random import Random

from hypothesis import note

from tests.simulation import assertions
from tests.simulation.ledgers import MemoryLedger
from tests.simulation.profiles import play_with_profiles
from tests.simulation.scenarios import POLICY, for_seeds, scenario
from tests.simulation.simulation import Simulation
from tests.support.fixtures import HandClock, configure


@for_seeds(200)
def test_any_history(local_workspace, seed):
    random = Random(seed)
    local_workspace.clock = HandClock()
    configure(local_workspace, policy=POLICY)
    nodes, steps = scenario(random)
    note(nodes)
    simulation = Simulation(nodes, local_workspace, MemoryLedger)
    for step in steps:
        note(step)
        simulation.play(step)
        assertions.assert_each_answer_is_right(simulation)
    assertions.assert_arrival_and_caching_change_nothing(simulation, random)
    ending = random.choice(
        (assertions.assert_a_rebuild_releases_all, assertions.assert_the_commands_finish_the_job)
    )
    ending(simulation)


@for_seeds(50)
def test_any_history_with_profiles(local_workspace, seed):
    random = Random(seed)
    local_workspace.clock = HandClock()
    configure(local_workspace, policy=[*POLICY, {"profile": True}])
    nodes, steps = scenario(random)
    note((nodes, steps))
    play_with_profiles(local_workspace, nodes, steps, random)
