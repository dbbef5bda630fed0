"""Steps that happen both in the world and in a ledger."""

from datetime import timedelta
from typing import NamedTuple

from evidence_tool.common import partitions
from evidence_tool.verdict.facts import NEVER
from tests.simulation.world import World


class Waiver(NamedTuple):
    name: str
    given: object
    until: object


class Simulation:
    """It begins with one good night. A step names its day by how far `back` it is from the newest."""

    def __init__(self, nodes, workspace, ledger_class, most_days=4, keyed=True):
        self.clock, self.world = workspace.clock, World(nodes, workspace.clock)
        self.ledger = ledger_class(workspace, self.world.project)
        self.names = {node.id: node.name for node in nodes}
        self.waivers, self._most_days, self._keyed = [], most_days, keyed
        self.night("build")

    def play(self, step):
        kind, *arguments = step
        self.world.tick()
        getattr(self, kind)(*arguments)

    def night(self, command, bugs=(), errors=()):
        world = self.world
        day = world.start_day() if len(world.days) < self._most_days else world.days[-1]
        for node in world.nodes.values():
            if node.kind == "source":
                world.load(node.name, day, node.name in bugs)
        self.run(command, [day] * self._keyed, None, bugs, errors)

    def dbt(self, command, backs=(0,), select=None, bugs=(), errors=(), full_refresh=False):
        days = partitions.expand(f"{self._day(backs[0])}..{self._day(backs[-1])}") if backs else []
        self.run(command, days, select, bugs, errors, full_refresh)

    def run(self, *arguments, **options):
        run = self.world.dbt(*arguments, **options)
        if run.invocations[0].results:
            self.ledger.record(run)

    def load(self, name, back, bad, is_reported):
        self.world.load(name, self._day(back), bad)
        if is_reported:
            self.ledger.report(*self._slot(name, back))

    def fail_load(self, name, back):
        self.world.load(name, self._day(back))
        self.world.condemn(name, self._day(back), "load")
        self.ledger.report(*self._slot(name, back), succeeded=False)

    def edit(self, name, back, bad):
        """By hand, and then its tests are run."""
        self.world.edit(name, self._day(back), bad)
        self.dbt("test", (back,), (name,))

    def waive(self, name, back, hours):
        until = self.clock.now() + timedelta(hours=hours) if hours else None
        if self.ledger.waive(*self._slot(name, back), until):
            self.waivers.append(Waiver(name, self.clock.now(), until or NEVER))

    def recall(self, name, back):
        slot = self._slot(name, back)
        if self.world.nodes[name].kind == "source" or self.ledger.answers([slot])[slot].is_usable():
            self.ledger.recall(*slot)
            self.world.condemn(name, slot[1], "recall")

    def lift(self, name, back):
        self.ledger.lift(*self._slot(name, back))
        self.world.lift(name, self._day(back))
        slot = self._slot(name, back)
        recalled = [
            taint.failure.key
            for taint in self.ledger.answers([slot])[slot].faults
            if taint.failure.code == "recalled"
        ]
        assert slot[1] not in recalled, f"still recalled after the lift: {slot}"

    def wait(self, hours):
        self.clock.advance(hours=hours)

    def finish_rebuild(self):
        """Without profiles, a build is all that it takes."""

    def follow(self, commands):
        """Do as the command lines say."""
        world = self.world
        for _, *words in commands:
            days = partitions.expand(words[words.index("--partition") + 1]) if "--partition" in words else []
            assert all(day <= world.days[-1] for day in days), f"a day that has not come: {words}"
            if words[:2] == ["dataset", "ready"]:
                for day in days or world.days:
                    world.tick()
                    world.load(self.names[words[2]], day)
                for day in days or ["unpartitioned"]:
                    world.tick()
                    self.ledger.report(words[2], day)
            elif words[0] == "build":
                select = set().union(*map(self._selected, words[words.index("--select") + 1 :]))
                run = world.dbt("build", days, select, full_refresh="--full-refresh" in words)
                assert run.invocations[0].results, f"dbt ran nothing: {words}"
                self.ledger.record(run)
            else:
                assert words[:2] == ["dataset", "begin"] or words[0] == "dispatch"

    def slots(self, days=None):
        """The partitions of all that dbt builds or tests."""
        nodes = [node for node in self.world.nodes.values() if node.has_build or node.checks]
        return [(node.id, day) for node in nodes for day in days or self.world.days]

    def held(self, days=None):
        answers = self.ledger.answers(self.slots(days))
        return {slot: found.reason_codes for slot, found in answers.items() if not found.is_usable()}

    def _selected(self, selector):
        name = selector.removeprefix("source:raw.").removesuffix("+")
        below = {other for other in self.world.nodes if name in self.world.above(other)}
        return below if selector.endswith("+") else {name}

    def _day(self, back):
        return self.world.days[max(len(self.world.days) - 1 - back, 0)]

    def _slot(self, name, back):
        return self.world.nodes[name].id, self._day(back)
