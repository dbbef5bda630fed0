"""Which failed ancestors block each asset, partition by partition."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from evidence_tool.artifacts.model import Project
from evidence_tool.common.partitions import enclosing, family
from evidence_tool.verdict.ancestry import children_of, nearest_above
from evidence_tool.verdict.evidence import Evidence
from evidence_tool.verdict.history import Failure, History, Slot
from evidence_tool.verdict.mending import Renewals, is_mended
from evidence_tool.verdict.policy import Terms
from evidence_tool.verdict.record import Ancestor, Effect


class Upstream(NamedTuple):
    failed: list[Ancestor]
    waived: list[Ancestor]


class Blame:
    """The nearest failures above any asset, for any partition."""

    def __init__(self, children: Mapping[str, Sequence[str]], failures: Iterable[Failure]) -> None:
        self._children = children
        self._by_family: dict[str, list[Failure]] = defaultdict(list)
        self._at: dict[str, list[Failure]] = defaultdict(list)
        self._within: dict[str, list[Failure]] = defaultdict(list)
        self._by_key: dict[str, dict[str, list[Ancestor]]] = {}
        self._walks: dict[tuple[Ancestor, ...], dict[str, list[Ancestor]]] = {}
        for failure in failures:
            key = failure.partition_key
            if not is_mended(failure.mended_by, key):
                self._by_family[family(key)].append(failure)
                self._at[key].append(failure)
                for outer in enclosing(key):
                    self._within[outer].append(failure)

    def above(self, asset_id: str, key: str) -> list[Ancestor]:
        if key not in self._by_key:
            origins = self._relevant(key)
            if origins not in self._walks:
                self._walks[origins] = nearest_above(
                    self._children, [(one.asset_key, one) for one in origins]
                )
            self._by_key[key] = self._walks[origins]
        return self._by_key[key].get(asset_id, [])

    def _relevant(self, key: str) -> tuple[Ancestor, ...]:
        """The failures that share rows with the key, and all that are not partitioned as it is."""
        groups = [self._at[own] for own in (key, *enclosing(key))] + [self._within[key]]
        groups += [group for name, group in self._by_family.items() if name != family(key)]
        found = {Ancestor(*one[:2]) for group in groups for one in group if not is_mended(one.mended_by, key)}
        return tuple(sorted(found))


def upstream_of(
    project: Project, judged: Sequence[tuple[Evidence, Effect]], terms: Mapping[str, Terms], history: History
) -> list[Upstream]:
    """For each piece of evidence, given with its own worst effect, the failures above it."""
    children = children_of({asset.id: asset.parents for asset in project.assets.values()})
    builds = [one.build if one.build and one.build.wrote else None for one, _ in judged]
    failures = [*_own_failures(judged), *_stored_failures(judged, terms, history)]
    if oldest := min((build.finished_at for build in builds if build), default=None):
        failures += history.past_failures(oldest)
    spells: dict[Slot, list[Failure]] = defaultdict(list)
    for failure in failures:
        if failure.until and not failure.waived:
            spells[failure[:2]].append(failure)
    standing = Blame(children, (one for one in failures if not one.until and not one.waived))
    waived = Blame(children, (one for one in failures if not one.until and one.waived))
    ended = Blame(children, (each[0] for each in spells.values()))
    found = []
    for (evidence, _), build in zip(judged, builds, strict=True):
        blocking = standing.above(evidence.asset.id, evidence.key)
        if build and spells:
            # Built on the bad data, and not rebuilt since the ancestor was.
            tainting = [
                one
                for one in ended.above(evidence.asset.id, evidence.key)
                for spell in spells[one.asset_key, one.partition_key]
                if spell.until and spell.since <= build.finished_at < spell.until
            ]
            blocking = sorted({*blocking, *tainting})
        found.append(Upstream(blocking, waived.above(evidence.asset.id, evidence.key)))
    return found


def _own_failures(judged: Sequence[tuple[Evidence, Effect]]) -> Iterator[Failure]:
    for one, effect in judged:
        if effect == "fail":
            yield Failure(one.asset.id, one.key, one.finished, one.started)
        if one.failed_before:
            yield Failure(one.asset.id, one.key, one.finished, one.failed_before, one.written_at)


def _stored_failures(
    judged: Sequence[tuple[Evidence, Effect]], terms: Mapping[str, Terms], history: History
) -> Iterator[Failure]:
    """The ledger's failures, as this run leaves them."""
    stored = history.failures()
    assets, renewals = {failure.asset_key for failure in stored}, Renewals()
    anew: dict[Slot, Evidence] = {}
    for one, effect in judged:
        if one.asset.id in assets:
            anew[one.asset.id, one.key] = one
            if effect in ("none", "note"):
                renewals.add(one.asset, terms[one.asset.id].partitioned, one.key, one.build, one.checks)
    for failure in stored:
        same = anew.get(failure[:2])
        if same and same.written_at:  # also by a late run, which read the ancestor as it had built it
            yield failure._replace(until=same.written_at)
        elif not same or same.finished < failure.at:
            yield renewals.mend(failure)
        elif same.asset.kind == "source":  # reloaded, perhaps, but not before it was last seen bad
            yield failure._replace(until=failure.at)
