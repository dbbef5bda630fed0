"""What the evaluator knows: definitions, facts and cached states, fetched as they are needed."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from copy import copy
from datetime import datetime
from typing import NamedTuple

from evidence_tool.common.partitions import overlap
from evidence_tool.verdict.changes import kind_of
from evidence_tool.verdict.definitions import Dataset, Definition
from evidence_tool.verdict.facts import DAWN, NEVER, AssetFact, Profiled, Report, Work
from evidence_tool.verdict.keys import WHOLE, shifted_keys
from evidence_tool.verdict.partition import FactsByKey
from evidence_tool.verdict.table import TableState


class KeyRange(NamedTuple):
    """The keys from `first` to `last`, with all that hold one of them or lie inside one."""

    first: str
    last: str

    def includes(self, other: "KeyRange") -> bool:
        return self.first <= other.first and other.last + "~" <= self.last + "~"


_EVERY_KEY = KeyRange("", "\U0010ffff")


class Source:
    """Where knowledge comes from. This one has none, and the ledger's is in `store`."""

    def definitions(self, ids: Collection[str] | None) -> dict[str, Definition]:
        """Those of the ids that are known, or with None all."""
        return {}

    def states(self, ids: Collection[str]) -> dict[str, TableState]:
        return {}

    def past_parents(self) -> dict[str, list[str]]:
        """For each asset, the parents that its builds read and its definition no longer names."""
        return {}

    def facts(self, ids: Collection[str], keys: KeyRange | None, since: datetime) -> Iterable[AssetFact]:
        """At least those that name one of the keys and are not older than `since`, in the order recorded."""
        return ()


class Knowledge:
    def __init__(self, source: Source) -> None:
        self.source = source
        self._definitions: dict[str, Definition | None] = {}
        self._has_all_definitions = False
        self._states: dict[str, TableState] = {}
        self._unsaved: dict[str, list[AssetFact]] = defaultdict(list)  # which the source does not have
        self._by_key: dict[str, tuple[KeyRange, FactsByKey]] = {}
        self._changes: dict[tuple[str, str], frozenset[datetime]] = {}

    def all_definitions(self) -> dict[str, Definition]:
        if not self._has_all_definitions:
            known = {key: definition for key, definition in self._definitions.items() if definition}
            self._definitions = {**self.source.definitions(None), **known}
            self._has_all_definitions = True
        return {key: definition for key, definition in self._definitions.items() if definition}

    def find(self, asset: str) -> Definition | None:
        if asset not in self._definitions:
            self._load_definitions([asset])
        return self._definitions.get(asset)

    def definition(self, asset: str) -> Definition:
        """Under the asset's present id. One that nothing has described is taken for an outside dataset."""
        found = self._definitions.get(asset) or self.find(asset)
        if found and found.renamed_to:
            found = self.find(found.renamed_to)
        return found or Definition(Dataset(asset, asset, ""))

    def state(self, asset: str) -> TableState:
        if asset not in self._states:
            self.load_states([asset])
        return self._states[asset]

    def past_parents(self) -> dict[str, list[str]]:
        known = self.source.past_parents()
        for asset, state in self._states.items():
            if state.ever_read and (past := state.past_parents(self.definition(asset).reads)):
                known[asset] = past
        return known

    def define(self, definitions: Iterable[Definition]) -> None:
        self._definitions.update((definition.id, definition) for definition in definitions)
        self.forget_facts()

    def add(self, facts: Iterable[AssetFact]) -> None:
        for fact in facts:
            self._unsaved[fact.asset].append(fact)
        self.forget_facts()

    def mark_saved(self) -> None:
        """The source now has all that was added."""
        self._unsaved.clear()

    def replace_state(self, asset: str, state: TableState) -> None:
        self._states[asset] = state

    def load_states(self, assets: Iterable[str]) -> None:
        if missing := [asset for asset in assets if asset not in self._states]:
            self._load_definitions(missing)
            found = self.source.states(missing)
            self._states.update((asset, found.get(asset) or TableState()) for asset in missing)

    def load(self, assets: Iterable[str], keys: Collection[str]) -> None:
        """Fetch together all that questions about these partitions will need."""
        assets = list(assets)
        self.load_states(assets)
        if keyed := [key for key in keys if key != WHOLE]:
            wanted = KeyRange(min(keyed), max(keyed, key=_end_of))
            missing = [
                asset
                for asset in self._with_bases(assets)
                if asset not in self._by_key or not self._by_key[asset][0].includes(wanted)
            ]
            for asset, facts in self.facts(missing, wanted).items():
                self._by_key[asset] = wanted, FactsByKey(facts)

    def load_slots(self, slots: Iterable[tuple[str, str]]) -> None:
        """The same, where the assets differ in their keys."""
        keys: dict[str, list[str]] = defaultdict(list)
        for asset, key in slots:
            keys[asset].append(key)
        self.load_states(keys)
        alike: dict[tuple[str, str], list[str]] = defaultdict(list)
        for asset, asset_keys in keys.items():
            if keyed := [key for key in asset_keys if key != WHOLE]:
                alike[min(keyed), max(keyed, key=_end_of)].append(asset)
        for bounds, assets in alike.items():
            self.load(assets, bounds)

    def facts(
        self, assets: Collection[str], keys: KeyRange | None = None, since: datetime = DAWN
    ) -> dict[str, list[AssetFact]]:
        """By asset, with those of its former ids."""
        owners = {alias: asset for asset in assets for alias in (*self.definition(asset).former_ids, asset)}
        found: dict[str, list[AssetFact]] = {asset: [] for asset in assets}
        for fact in self.source.facts(owners, keys, since) if owners else ():
            found[owners[fact.asset]].append(fact)
        for alias, asset in owners.items():
            found[asset] += self._unsaved.get(alias, ())
        return {asset: _standing(facts) if len(facts) > 1 else facts for asset, facts in found.items()}

    def by_key(self, asset: str, key: str) -> FactsByKey:
        known = self._by_key.get(asset)
        if known is None or not known[0].includes(KeyRange(key, key)):
            # After a second miss, more are likely to follow.
            wanted = None if known else KeyRange(key, key)
            known = self._by_key[asset] = wanted or _EVERY_KEY, FactsByKey(self.facts([asset], wanted)[asset])
        return known[1]

    def keep_facts(self, asset: str, facts: list[AssetFact]) -> None:
        """These are all of the asset's facts."""
        self._by_key[asset] = _EVERY_KEY, FactsByKey(facts)

    def without_facts(self) -> "Knowledge":
        """A copy that shares all else."""
        other = copy(self)
        other._by_key, other._changes = {}, {}
        return other

    def forget_facts(self) -> None:
        self._by_key.clear()
        self._changes.clear()

    def covering(self, asset: str, key: str) -> list[tuple[str, AssetFact]]:
        return self.by_key(asset, key).covering(key)

    def was_built(self, asset: str, key: str, moment: datetime) -> bool:
        if key == WHOLE:
            return self.state(asset).first_built < moment
        facts = (fact for _, fact in self.covering(asset, key))
        return any(isinstance(fact, Work) and fact.wrote and fact.built_at < moment for fact in facts)

    def last_change(self, asset: str, key: str, moment: datetime = NEVER) -> datetime:
        """When a build or a load for that very partition last changed it. A view changes with its parents."""
        pending = [(asset, key)]  # not recursion: chains of views can be thousands long
        while pending:
            slot = pending[-1]
            parents = [] if slot in self._changes else list(self._partitions_shown(*slot))
            if missing := [parent for parent in parents if parent not in self._changes]:
                pending += missing
            elif pending.pop() not in self._changes:
                self._changes[slot] = frozenset(self._own_changes(*slot)).union(
                    *(self._changes[parent] for parent in parents)
                )
        return max((at for at in self._changes[asset, key] if at <= moment), default=DAWN)

    def may_have_changed(self, asset: str, after: datetime, until: datetime) -> bool:
        bases = [self.definition(base) for base in self._with_bases([self.definition(asset).id], every=True)]
        if any(base.changes in ("source", "unknown") for base in bases):
            return True
        found = self.facts([base.id for base in bases if base.changes != "view"], since=after)
        facts = (fact for facts in found.values() for fact in facts)
        return any(isinstance(fact, Work) and fact.wrote and after < fact.built_at <= until for fact in facts)

    def _own_changes(self, asset: str, key: str) -> Iterator[datetime]:
        definition, index = self.definition(asset), self.by_key(asset, key)
        for fact in [fact for _, fact in index.covering(key)] + index.inside(key):
            if isinstance(fact, Report) and fact.succeeded:
                yield fact.at
            elif isinstance(fact, Profiled):
                yield from (at for changed_key, at in fact.unexplained_changes() if overlap(changed_key, key))
            elif (
                isinstance(fact, Work)
                and (fact.wrote or fact.half_written)
                and kind_of(fact, definition) != "view"
            ):
                yield fact.built_at

    def _partitions_shown(self, asset: str, key: str) -> Iterator[tuple[str, str]]:
        view = self.definition(asset)
        if view.changes == "view" and view.divided:
            for name, lookback in view.reads.items():
                parent = self.definition(name)
                if isinstance(lookback, int) and _changes_by_key(parent):
                    keys = shifted_keys(key, range(-lookback, 1), "day") if lookback else [key]
                    yield from ((parent.id, parent_key) for parent_key in keys)

    def _with_bases(self, assets: list[str], every: bool = False) -> set[str]:
        """The assets, and those that a view among them shows by partition, or with `every` in any way."""
        found, level = set(assets), assets
        while level:
            views = [
                view
                for asset in level
                if (view := self.definition(asset)).changes == "view" and (every or view.divided)
            ]
            self._load_definitions([name for view in views for name in view.reads])
            parents = {
                parent.id
                for view in views
                for name in view.reads
                if _changes_by_key(parent := self.definition(name)) or every
            }
            level = list(parents - found)
            found.update(level)
        return found

    def _load_definitions(self, ids: Iterable[str]) -> None:
        if not self._has_all_definitions and (
            missing := {key for key in ids if key not in self._definitions}
        ):
            found: Mapping[str, Definition] = self.source.definitions(missing)
            self._definitions.update((key, found.get(key)) for key in missing)


def _standing(facts: list[AssetFact]) -> list[AssetFact]:
    """Of two records of one invocation, the later stands."""
    found: dict[object, AssetFact] = {}
    for fact in facts:
        found[(fact.invocation, fact.keys) if isinstance(fact, Work) else len(found)] = fact
    return list(found.values())


def _end_of(key: str) -> str:
    return key + "~"


def _changes_by_key(definition: Definition) -> bool:
    """Any other change is of every partition, and a view's own state has the last of those."""
    if definition.changes == "source":
        return definition.dataset.partitioned
    by_build = definition.changes != "whole" and not definition.is_ephemeral
    return definition.divided and (by_build or definition.policy.profile is not None)
