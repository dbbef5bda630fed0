"""Which failed ancestors block each asset, partition by partition."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from evidence_tool.artifacts.model import FRESHNESS, Project
from evidence_tool.common.partitions import UNPARTITIONED, enclosing, family, holds
from evidence_tool.verdict.ancestry import children_of, nearest_above
from evidence_tool.verdict.evidence import Evidence
from evidence_tool.verdict.history import Failure, History, Slot
from evidence_tool.verdict.record import Ancestor, Effect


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
            if not _mended(failure, key) and not (key == UNPARTITIONED and failure.mended_by):
                self._by_family[family(key)].append(failure)
                self._at[key].append(failure)
                for outer in enclosing(key):
                    self._within[outer].append(failure)

    def above(self, asset_id: str, key: str) -> list[Ancestor]:
        if key not in self._by_key:
            origins = self.relevant(key)
            if origins not in self._walks:
                self._walks[origins] = nearest_above(
                    self._children, [(one.asset_key, one) for one in origins]
                )
            self._by_key[key] = self._walks[origins]
        return self._by_key[key].get(asset_id, [])

    def relevant(self, key: str) -> tuple[Ancestor, ...]:
        """The failures that share rows with the key, and all that are not partitioned as it is."""
        groups = [self._at[own] for own in (key, *enclosing(key))] + [self._within[key]]
        groups += [group for name, group in self._by_family.items() if name != family(key)]
        found = {Ancestor(*one[:2]) for group in groups for one in group if not _mended(one, key)}
        return tuple(sorted(found))


def _mended(failure: Failure, key: str) -> bool:
    return any(holds(newer, key) for newer in failure.mended_by)


def failed_ancestors(
    project: Project, judged: Sequence[tuple[Evidence, Effect]], history: History
) -> list[list[Ancestor]]:
    """For each piece of evidence, given with its own worst effect, the ancestors that block it."""
    children = children_of({asset.id: asset.parents for asset in project.assets.values()})
    failures = [Failure(one.asset.id, one.key, one.finished) for one, effect in judged if effect == "fail"]
    standing = Blame(children, failures + _stored_failures(judged, history))
    mended = Blame(
        children, [Failure(one.asset.id, one.key, one.finished) for one, _ in judged if one.failed_before]
    )
    rebuilt = _rebuilt_at(judged, history)
    found = []
    for evidence, _ in judged:
        blocking = standing.above(evidence.asset.id, evidence.key)
        past = mended.above(evidence.asset.id, evidence.key)
        build = evidence.build if evidence.build and evidence.build.wrote else None
        if evidence.earlier:
            past = past + evidence.earlier.failed_ancestors
        if past and build:
            # Built on the bad data, and not rebuilt since the ancestor was.
            built = build.finished_at
            stale = [one for one in past if rebuilt.get((one.asset_key, one.partition_key), built) > built]
            blocking = sorted({*blocking, *stale})
        found.append(blocking)
    return found


def _stored_failures(judged: Sequence[tuple[Evidence, Effect]], history: History) -> list[Failure]:
    """The ledger's failures, less what this run has judged anew."""
    stored = history.failures()
    by_asset: dict[str, dict[str, tuple[Evidence, Effect]]] = {failure.asset_key: {} for failure in stored}
    for evidence, effect in judged:
        if evidence.asset.id in by_asset:
            by_asset[evidence.asset.id][evidence.key] = (evidence, effect)
    stale_sources = _stale_sources(stored, history)
    kept = []
    for failure in stored:
        own = by_asset[failure.asset_key]
        same = own[failure.partition_key][0] if failure.partition_key in own else None
        # A run that arrives late read the ancestor as it had built it, whatever failed afterwards.
        if same and (same.written_at or same.finished >= failure.at):
            continue
        newer = {
            key
            for key, (one, effect) in own.items()
            if effect in ("none", "note") and _renews(one, failure.at)
        }
        mended_by = frozenset() if failure[:2] in stale_sources else failure.mended_by | newer
        kept.append(failure._replace(mended_by=mended_by))
    return kept


def _renews(evidence: Evidence, since: datetime) -> bool:
    renewed = evidence.written_at if evidence.asset.has_build else evidence.finished
    return renewed is not None and renewed > since


def _stale_sources(failures: list[Failure], history: History) -> set[Slot]:
    """Tests that pass in some partition say nothing of a source's freshness."""
    slots = [failure[:2] for failure in failures if failure.asset_key.startswith("source.")]
    return {
        slot
        for slot, record in history.records(slots).items()
        if any(check.kind == FRESHNESS and check.status == "failed" for check in record.checks)
    }


def _rebuilt_at(judged: Sequence[tuple[Evidence, Effect]], history: History) -> dict[Slot, datetime]:
    named = {
        (ancestor.asset_key, ancestor.partition_key)
        for evidence, _ in judged
        for ancestor in (evidence.earlier.failed_ancestors if evidence.earlier else ())
    }
    stored = history.records(named).items()
    times = {slot: record.build.finished_at for slot, record in stored if record.build and record.build.wrote}
    return times | {(one.asset.id, one.key): one.written_at for one, _ in judged if one.written_at}
