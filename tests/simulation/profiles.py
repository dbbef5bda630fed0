"""A simulation in which most runs are followed by profiles, as `build` takes them."""

import hashlib

from evidence_tool.runs import profiling
from evidence_tool.runs.profile_facts import Taken, profile_facts
from evidence_tool.verdict.keys import WHOLE
from evidence_tool.verdict.table import newest_label
from evidence_tool.warehouse.profiles import PartitionProfile, Profile, combine
from tests.simulation import assertions
from tests.simulation.ledgers import MemoryLedger
from tests.simulation.simulation import Simulation


class ProfiledSimulation(Simulation):
    def __init__(self, nodes, workspace):
        self.takes_profiles = True
        self._restated = {}  # when a profile found new content, by name and key
        super().__init__(nodes, workspace, MemoryLedger)

    def run(self, command, days, *arguments, **options):
        self.world.has_profiles, self.world.is_profiling = True, self.takes_profiles
        run = self.world.dbt(command, days, *arguments, **options)
        if not self.takes_profiles:  # the next profile cannot tell this run's changes from later ones
            self._restated.clear()
            self.world.profiled.clear()
        if run.invocations[0].results:
            wanted = profiling.wanted_by_run(self.ledger.view(), run, list(days), self.ledger.known)
            self.ledger.record(
                run, [self._take(asked, run.started) for asked in wanted if self.takes_profiles]
            )

    def finish_rebuild(self):
        """`build` runs the checks of changed sources and views again, after their profiles."""
        self.ledger.record(self.world.dbt("test", self.world.days))

    def edit(self, name, back, bad):
        """By hand, and then `gate --live` looks."""
        self.world.edit(name, self._day(back), bad)
        view, definition = self.ledger.view(), self.ledger.known[self.world.nodes[name].id]
        label = newest_label(definition, view.evaluator.knowledge.state(definition.id))
        keys = [self._day(back) if definition.divided else label]
        wanted = profiling.wanted(view, definition, definition.policy.profile, keys, every=False)
        self.ledger.add(profile_facts(view, view.evaluator, [self._take(wanted, None)]))

    def assert_new_rows_wait_for_their_checks(self):
        world = self.world
        for (asset, day), found in self.ledger.answers(self.slots()).items():
            node = world.nodes[self.names[asset]]
            since = self._restated.get((node.name, day if node.by_day else WHOLE))
            if since and node.checks and found.is_usable() and found.basis == "evidence":
                content = world.profiled[node.name, day if node.by_day else WHOLE]
                is_checked = (node.name, content) in world.checked_content or world.checked_at[
                    node.name
                ] > since
                is_waived = any(waiver.name == node.name and waiver.given > since for waiver in self.waivers)
                assert is_checked or is_waived, (
                    f"changed since checked: {node.name} at {day} is {found.reason_codes}"
                )

    def assert_the_same_rows_are_nothing_new(self):
        """A rerun with no tests needs none, and gives consumers nothing to do."""

        def said():
            answers = self.ledger.answers(self.slots(self.world.days[-1:]))
            return {slot: (found.is_usable(), found.source) for slot, found in answers.items()}

        before = said()
        self.run("run", self.world.days[-1:])
        assert said() == before, f"a rerun with the same rows: {before} became {said()}"

    def _take(self, wanted, run_started):
        world, request, started = self.world, wanted.request, self.world.tick()
        node = world.nodes[self.names[request.asset_id]]
        keys = world.days if node.by_day else [WHOLE]
        if request.partitioning and not request.every_partition:
            keys = list(request.keys)
        contents = {
            key: world.rows(node.name, key).content if key in (WHOLE, *world.days) else 0 for key in keys
        }
        parts = {key: _part(content) for key, content in contents.items()}
        if request.partitioning or not node.by_day:
            for key, content in contents.items():
                if world.profiled.get((node.name, key), content) != content:
                    self._restated[node.name, key] = started
                world.profiled[node.name, key] = content
        if not request.partitioning:
            parts = {WHOLE: combine(parts.values())}
        complete = request.every_partition or not request.partitioning
        profile = Profile(
            "world", "1", {"value": "int"}, request.partitioning, started, world.tick(), parts, complete
        )
        return Taken(request.asset_id, wanted.keys, wanted.policy, profile, profile.finished, run_started)


def _part(content):
    fingerprint = hashlib.sha256(str(content).encode()).hexdigest()[:16]
    return PartitionProfile(1, {}, fingerprint) if content else PartitionProfile()


def play_with_profiles(workspace, nodes, steps, random):
    simulation = ProfiledSimulation(nodes, workspace)
    for step in steps:
        simulation.takes_profiles = random.random() < 0.8
        simulation.play(step)
        assertions.assert_each_answer_is_right(simulation)
        simulation.assert_new_rows_wait_for_their_checks()
    assertions.assert_arrival_and_caching_change_nothing(simulation, random)
    simulation.takes_profiles = True
    assertions.assert_a_rebuild_releases_all(simulation)
    simulation.assert_the_same_rows_are_nothing_new()
