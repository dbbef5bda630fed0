"""Two places for a simulation's facts: a real ledger, and a much quicker one in memory."""

from contextlib import suppress

import msgspec

import evidence_tool as tool
from evidence_tool.datasets.repair import repair_commands, slots_of, tainted_below
from evidence_tool.datasets.waivers import can_be_waived
from evidence_tool.runs.generate import Provenance, record_run
from evidence_tool.runs.profile_facts import profile_facts
from evidence_tool.store.view import reading
from evidence_tool.verdict.ancestry import Graph
from evidence_tool.verdict.build_faults import liftable
from evidence_tool.verdict.definitions import define_project
from evidence_tool.verdict.evaluator import Evaluator
from evidence_tool.verdict.facts import DAWN, Lift, Recall, Report, WaiverGiven, Work
from evidence_tool.verdict.knowledge import Source
from evidence_tool.verdict.table import TableState
from evidence_tool.verdict.works import RunContext, works_of

_STATE = msgspec.msgpack.Decoder(TableState)


class MemoryLedger(Source):
    """Like the real one, it keeps facts and encoded states, and each write starts from those."""

    def __init__(self, workspace, project):
        self.workspace, self.clock = workspace, workspace.clock
        self.known = define_project(project, workspace.config.policy)
        self.batches, self._states, self._facts = [], {}, {}
        self._save(evaluator := self.evaluator(), evaluator.replay(self.known))

    def definitions(self, ids=None):
        return dict(self.known)

    def states(self, ids):
        return {asset: _STATE.decode(self._states[asset]) for asset in ids if asset in self._states}

    def facts(self, ids, keys, since):
        facts = [fact for asset in ids for fact in self._facts.get(asset, ()) if fact.at >= since]
        return [
            fact
            for fact in facts
            if not keys
            or (max(fact.keys, default="") >= keys.first and min(fact.keys, default="") <= keys.last)
        ]

    def evaluator(self):
        return Evaluator(self, self.clock.now())

    def add(self, facts):
        self._save(evaluator := self.evaluator(), evaluator.add(facts))
        self.batches.append(facts)
        for fact in facts:
            self._facts.setdefault(fact.asset, []).append(fact)

    def _save(self, evaluator, assets):
        self._states |= {asset: msgspec.msgpack.encode(evaluator.knowledge.state(asset)) for asset in assets}

    def answers(self, slots):
        evaluator = self.evaluator()
        evaluator.knowledge.load_slots(slots)
        return {slot: evaluator.answer(*slot) for slot in slots}

    def record(self, run, profiles=()):
        (invocation,) = run.invocations
        facts = works_of(run, RunContext(invocation.id, invocation.keys), self.known)
        if profiles:
            (after := self.evaluator()).add(facts)
            facts = [*facts, *profile_facts(self.view(), after, profiles)]
        self.add(facts)

    def view(self):
        return _View(self)

    def report(self, asset, day, succeeded=True):
        self._say(Report, asset, day, succeeded=succeeded, began=self.clock.now())

    def recall(self, asset, day):
        self._say(Recall, asset, day)

    def lift(self, asset, day):
        if liftable(self.evaluator().knowledge.state(asset), [self.known[asset].stored_key(day)]):
            self._say(Lift, asset, day)

    def waive(self, asset, day, until):
        found = self.evaluator().answer(asset, day)
        if not (found.waivable and can_be_waived(found)):
            return False
        key = self.known[asset].rows_of(day)
        self._say(WaiverGiven, asset, key, covers=tuple(found.waivable), partition=day, until=until)
        return True

    def commands(self, slots, days):
        """What `backfill` does, which needs a real ledger."""
        view, held = self.view(), self.answers(slots).values()
        failures = {taint.failure for found in held for taint in (*found.faults, *found.upstream)}
        below = slots_of(tainted_below(view, {asset for asset, _ in slots}, failures), days)
        return repair_commands(self.workspace, view, [*slots, *below])

    def _say(self, statement, asset, key, **fields):
        self.add(
            [
                statement(
                    at=self.clock.now(),
                    asset=asset,
                    keys=(self.known[asset].stored_key(key),),
                    by="ana",
                    **fields,
                )
            ]
        )


class _View:
    def __init__(self, ledger):
        self.evaluator, self.definitions = ledger.evaluator(), ledger.definitions
        self.graph, self.now = Graph(ledger.known, {}), ledger.clock.now()
        self._ledger = ledger

    def facts_about(self, assets, kind):
        return [fact for fact in self._ledger.facts(assets, None, DAWN) if isinstance(fact, kind)]

    def keys_of(self, asset):
        return sorted({key for fact in self.facts_about([asset], Work | Report) for key in fact.keys})


class RealLedger:
    def __init__(self, workspace, project):
        self.workspace = workspace

    def answers(self, slots):
        with reading(self.workspace) as view:
            return {slot: view.evaluator.answer(*slot) for slot in slots}

    def record(self, run):
        record_run(self.workspace, run, run.invocations[0].keys, False, Provenance(git_sha="c0ffee"))

    def report(self, asset, day, succeeded=True):
        with suppress(InterruptedError), tool.producing(self.workspace, asset, day):
            if not succeeded:
                raise InterruptedError

    def recall(self, asset, day):
        tool.recall(self.workspace, asset, day, by="ana", reason="wrong")

    def lift(self, asset, day):
        with suppress(tool.EvidenceError):  # there is no recall
            tool.recall(self.workspace, asset, day, by="ana", reason="right after all", lift=True)

    def waive(self, asset, day, until):
        with suppress(tool.EvidenceError):  # nothing blocks it
            return tool.waive(self.workspace, asset, day, by="ana", reason="harmless", until=until)
        return None

    def commands(self, slots, days):
        return tool.backfill(self.workspace, f"{days[0]}..{days[-1]}").commands
