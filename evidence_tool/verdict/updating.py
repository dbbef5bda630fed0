"""Bringing the cached states up to date with new facts, for the assets named and for their descendants."""

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from functools import partial

from msgspec import Struct, field

from evidence_tool.verdict.ancestry import Graph, reachable
from evidence_tool.verdict.changes import EVERY_PARTITION, Change, merged, own_changes, seen_through
from evidence_tool.verdict.check_faults import failing_statuses
from evidence_tool.verdict.definitions import Definition, Lookback
from evidence_tool.verdict.facts import (
    DAWN,
    NEVER,
    AssetFact,
    Consumed,
    Hold,
    Profiled,
    Started,
    Stopped,
    Work,
)
from evidence_tool.verdict.inheritance import Copier, Reading, readings_in, rewound, shown_by_view
from evidence_tool.verdict.knowledge import Knowledge
from evidence_tool.verdict.steps import steps_of
from evidence_tool.verdict.table import Span, TableState
from evidence_tool.verdict.taints import Taint, differences
from evidence_tool.verdict.timeline import Timeline

_LOCAL_FACTS = (Started, Stopped, Hold, Consumed)  # which bear on no other asset
_WORK = (Work, Profiled)
_ASSETS_AT_ONCE = 200  # whose whole history is in memory together


class Touch(Struct, gc=False):
    """Which of an asset's partitions may have a new state."""

    keys: set[str] = field(default_factory=set)  # these have facts of their own, and so have a state
    changed: set[str] = field(default_factory=set)  # a view's, by a change of its parents
    taints: list[Taint] = field(default_factory=list)  # and all that these reach
    worked: bool = False  # and all that more work could release
    everything: bool = False


def update(
    knowledge: Knowledge, facts: Collection[AssetFact], replayed: Collection[str] = ()
) -> dict[str, Touch]:
    """Add the facts. The assets in `replayed` are worked out afresh, as after a change of definition."""
    knowledge.add(facts)
    return _Update(knowledge, facts, replayed).run()


class _Update:
    def __init__(self, knowledge: Knowledge, facts: Collection[AssetFact], replayed: Collection[str]) -> None:
        self._knowledge, self._replayed = knowledge, set(replayed)
        if replayed or not all(isinstance(fact, _LOCAL_FACTS) for fact in facts):
            self._graph = Graph(knowledge.all_definitions(), knowledge.past_parents())
        else:
            self._graph = Graph({}, {})
        self._new: dict[str, list[AssetFact]] = defaultdict(list)
        for fact in facts:
            self._new[knowledge.definition(fact.asset).id].append(fact)
        self._touches: dict[str, Touch] = defaultdict(Touch)
        self._changes: dict[str, list[Change]] = {}  # the new ones
        self._all_changes: dict[str, list[Change]] = {}
        self._saved_newest: dict[str, datetime] = {}
        self._taints_before: dict[str, list[Taint]] = {}
        self._passed_on: dict[str, list[Taint]] = {}
        self._readings: dict[str, tuple[datetime, list[Reading]]] = {}  # since when, and which
        self._histories: dict[str, list[AssetFact]] = {}
        self._to_fetch: list[str] = []
        self._first_timers: set[str] = set()  # whose new fact is all of their history

    def run(self) -> dict[str, Touch]:
        knowledge, graph = self._knowledge, self._graph
        self._replay_those_that_consulted()
        affected = graph.in_order(reachable(graph.views_of, {*self._new, *self._replayed}))
        knowledge.load_states(affected)
        self._to_fetch = [
            asset
            for asset in reversed(affected)
            if asset in self._replayed or knowledge.state(asset).newest == DAWN
        ]
        for asset in affected:
            self._advance(asset)
        self._spread(affected)
        return self._touches

    def _replay_those_that_consulted(self) -> None:
        """A late build of another asset can explain why a check that reads both came to pass."""
        works = [fact.started for facts in self._new.values() for fact in facts if isinstance(fact, Work)]
        earliest = DAWN if self._replayed else min(works, default=NEVER)
        if earliest < NEVER:
            self._knowledge.load_states(self._graph.checking_others)
            states = ((asset, self._knowledge.state(asset)) for asset in self._graph.checking_others)
            self._replayed.update(
                asset for asset, state in states if DAWN < state.consulted_until >= earliest
            )

    def _advance(self, asset: str) -> None:
        """Give the asset's own timeline its new steps. A step that is late makes it start again."""
        knowledge, facts = self._knowledge, self._new.get(asset, [])
        definition, state = knowledge.definition(asset), knowledge.state(asset)
        parents = self._shown_parents(definition)
        replay = asset in self._replayed or state.newest == DAWN or not self._replayed.isdisjoint(parents)
        if not replay:
            changes, identity = own_changes(facts, definition, state.identity)
            changes = _with_parents(changes, definition, parents, self._changes)
            steps = steps_of(facts, changes, failing_statuses(definition))
            if not (steps or facts):
                return
            replay = bool(steps) and steps[0].at <= state.newest
        self._remember(asset, state)
        touch, hold, waivers = self._touches[asset], state.whole.hold, list(state.waivers)
        if replay:
            self._replayed.add(asset)
            facts = self._history(asset)
            changes, identity = self._changes_of(definition, facts, parents)
            touch.everything = True
            steps = steps_of(facts, changes, failing_statuses(definition))
            if state.newest > DAWN or state.has_taints:  # otherwise it is as good as new
                knowledge.replace_state(asset, state := TableState())
            state.drifts = definition.changes in ("source", "unknown")
            for parent in parents:
                state.drifts |= knowledge.state(parent).drifts
        state.identity, self._changes[asset] = identity, changes
        Timeline(state, definition, knowledge).advance(steps)
        self._graph.link(asset, state.ever_read)
        self._note_touches(touch, definition, facts, changes)
        touch.everything |= state.whole.hold != hold or state.waivers != waivers

    def _note_touches(
        self, touch: Touch, definition: Definition, facts: list[AssetFact], changes: list[Change]
    ) -> None:
        for fact in facts:
            touch.keys.update(fact.keys if definition.dataset.partitioned else EVERY_PARTITION)
            touch.worked |= isinstance(fact, _WORK)
            if isinstance(fact, Work) and not touch.everything:
                # A warning on the whole table is no taint, and policy may still block for it.
                touch.everything |= definition.policy.blocks("check_warned") and any(
                    check.status == "warning" for check in fact.checks
                )
        touch.worked |= bool(changes)
        for change in changes if definition.changes == "view" else ():
            touch.changed.update(change.keys)

    def _shown_parents(self, definition: Definition) -> dict[str, list[Lookback]]:
        """A view changes with these. It reads through an ephemeral model, whose own SQL is a part of its."""
        parents: dict[str, list[Lookback]] = {}  # a renamed one may be read under two names
        for name, lookback in definition.reads.items() if definition.changes == "view" else ():
            if not (parent := self._knowledge.definition(name)).is_ephemeral:
                parents.setdefault(parent.id, []).append(lookback)
        return parents

    def _changes_of(
        self, definition: Definition, facts: list[AssetFact], parents: Mapping[str, list[Lookback]]
    ) -> tuple[list[Change], str | None]:
        """All of the asset's changes, from all of its facts."""
        knowledge = self._knowledge
        if missing := [parent for parent in parents if parent not in self._all_changes]:
            bases = reachable(self._graph.shown_by, missing, stop_at=self._all_changes.keys())
            for base in map(knowledge.definition, self._graph.in_order(bases)):
                self._changes_of(base, knowledge.facts([base.id])[base.id], self._shown_parents(base))
        changes, identity = own_changes(facts, definition, None)
        changes = self._all_changes[definition.id] = _with_parents(
            changes, definition, parents, self._all_changes
        )
        return changes, identity

    def _history(self, asset: str) -> list[AssetFact]:
        is_next = asset in self._to_fetch[-1:]
        if asset not in self._histories:
            coming = self._to_fetch[-_ASSETS_AT_ONCE:] if is_next else [asset]
            self._knowledge.forget_facts()
            self._histories |= self._knowledge.facts(coming)
        if is_next:
            self._to_fetch.pop()
        facts = self._histories.pop(asset)
        self._knowledge.keep_facts(asset, facts)
        if len(facts) == 1 and facts == self._new.get(asset):
            self._first_timers.add(asset)
        else:
            self._readings[asset] = DAWN, readings_in(facts, self._knowledge.definition(asset))
        return facts

    def _remember(self, asset: str, state: TableState) -> None:
        if asset not in self._saved_newest:
            self._saved_newest[asset] = state.newest
            self._taints_before[asset] = state.with_grants(state.taints) if state.has_taints else []

    def _spread(self, affected: list[str]) -> None:
        """Pass taints down, from each asset whose own have changed, for as far as that changes others."""
        knowledge, graph = self._knowledge, self._graph
        touched = [asset for asset in affected if asset in self._touches]
        nearby = set(touched).union(*(graph.parents.get(asset, ()) for asset in touched))
        knowledge.load_states(nearby)
        before = self._taints_before
        tainted = [asset for asset in nearby if knowledge.state(asset).has_taints or before.get(asset)]
        exposed = reachable(graph.children, tainted)  # no other asset has any to lose or to gain
        due = {asset: DAWN if asset in self._replayed else NEVER for asset in touched if asset in exposed}
        queue = [(graph.position(asset), asset) for asset in due]
        fetched: set[str] = set()
        while queue:
            _, asset = heapq.heappop(queue)
            self._remember(asset, state := knowledge.state(asset))
            inherited = state.inherited if state.waivers else None
            self._inherit(asset, state, due.pop(asset))
            # Its own waiver may hide the difference from its readers.
            if inherited is not None and inherited != state.inherited:
                self._touches[asset].taints += [taint for taint in state.inherited if taint.is_open]
            if (moment := self._first_difference(asset, state)) == NEVER:
                continue
            if asset not in fetched:
                below = reachable(graph.children, [asset], stop_at=fetched)
                fetched |= below
                self._fetch_readers(below, moment)
            for child in graph.children.get(asset, ()):
                if child not in due:
                    heapq.heappush(queue, (graph.position(child), child))
                due[child] = min(due.get(child, NEVER), moment)

    def _inherit(self, asset: str, state: TableState, since: datetime) -> None:
        knowledge = self._knowledge
        parents = self._graph.parents.get(asset)
        if parents is None or not (state.copied or state.shown or any(map(self._taints_of, parents))):
            return
        definition = knowledge.definition(asset)
        state.shown = shown_by_view(
            state.spans or [Span(DAWN, definition.reads)], definition, self._taints_of
        )
        new = readings_in(self._new.get(asset, ()), definition)
        since = min([since, *(reading.finished for reading in new)])
        if since == NEVER:
            return
        copier = Copier(
            rewound(state.copied, since),
            definition,
            self._taints_of,
            partial(knowledge.was_built, asset),
            state.backfills,
        )
        for reading in (
            new
            if since > self._saved_newest[asset] and asset not in self._replayed
            else self._readings_since(asset, since)
        ):
            if reading.finished >= since:
                copier.add(reading)
        state.copied = copier.taints()

    def _taints_of(self, parent: str) -> list[Taint]:
        if (known := self._passed_on.get(parent)) is not None:
            return known
        definition = self._knowledge.definition(parent)
        if definition.id not in self._passed_on:
            state = self._knowledge.state(definition.id)
            taints = (
                [fault.taint for fault in state.faults] + state.past
                if definition.is_ephemeral
                else state.taints
            )
            self._passed_on[definition.id] = state.with_grants(
                [taint for taint in taints if taint.scope != "attempt"]
            )
        return self._passed_on[definition.id]

    def _first_difference(self, asset: str, state: TableState) -> datetime:
        before = self._taints_before[asset]
        if not (before or state.has_taints):
            return NEVER
        after = self._taints_before[asset] = state.with_grants(state.taints)
        found = list(differences(before, after))
        if (read_early := self._passed_on.pop(asset, None)) is not None:  # by a child of the past
            found += differences(read_early, self._taints_of(asset))
        moment = min((moment for _, moment in found), default=NEVER)
        if moment < NEVER:
            standing = differences(
                *([taint for taint in taints if taint.is_open] for taints in (before, after))
            )
            self._touches[asset].taints += [taint for taint, _ in standing]
        return moment

    def _fetch_readers(self, assets: Iterable[str], since: datetime) -> None:
        """One query for many is far quicker than one for each."""
        knowledge, assets = self._knowledge, list(assets)
        knowledge.load_states(
            {*assets, *(parent for asset in assets for parent in self._graph.parents.get(asset, ()))}
        )
        wanted = [
            asset
            for asset in assets
            if self._readings.get(asset, (NEVER,))[0]
            > since
            <= self._saved_newest.get(asset, knowledge.state(asset).newest)
        ]
        for start in range(0, len(wanted), _ASSETS_AT_ONCE):
            for asset, facts in knowledge.facts(wanted[start : start + _ASSETS_AT_ONCE], since=since).items():
                self._readings[asset] = since, readings_in(facts, knowledge.definition(asset))

    def _readings_since(self, asset: str, since: datetime) -> list[Reading]:
        if asset in self._first_timers:
            return readings_in(self._new[asset], self._knowledge.definition(asset))
        if self._readings.get(asset, (NEVER,))[0] > since:
            facts = self._knowledge.facts([asset], since=since)[asset]
            self._readings[asset] = since, readings_in(facts, self._knowledge.definition(asset))
        return self._readings[asset][1]


def _with_parents(
    own: list[Change],
    view: Definition,
    parents: Mapping[str, list[Lookback]],
    changes: Mapping[str, list[Change]],
) -> list[Change]:
    if view.changes != "view":
        return own
    for parent, lookbacks in parents.items():
        for lookback in lookbacks:
            own += seen_through(view, lookback, changes.get(parent, ()))
    return merged(own)
