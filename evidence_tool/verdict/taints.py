"""Taints. A taint says that some rows of an asset were bad for a span of time, and which failure is why.

An asset has taints of its own, from its failures, and inherits those that its parents had when it read them.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from datetime import datetime
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from evidence_tool.common import partitions
from evidence_tool.verdict.facts import NEVER, Waived, WaiverGiven
from evidence_tool.verdict.keys import WHOLE, covered_by, covers, is_before, may_share_rows

# How many like taints an asset keeps. The bound keeps the work linear when thousands of ancestors fail.
MOST_ALIKE = 10

OUTDATED = "upstream_changed"


class Failure(Struct, frozen=True, order=True, omit_defaults=True, gc=False):
    """What went wrong at the root."""

    asset: str
    key: str  # the partition at fault, or for a whole table the run's
    code: str
    first_seen: datetime
    check: str = ""
    columns: tuple[str, ...] = ()  # the only columns that it spoils, where it is confined to some
    note: str = ""  # who recalled it, and why


class Grant(Struct, frozen=True, order=True, gc=False):
    """A waiver, as it applies to one taint."""

    key: str
    by: str
    reason: str
    until: datetime


class Spared(Struct, frozen=True, gc=False):
    """Builds for earlier partitions, up to a time, ran before a partition's bad rows were loaded."""

    key: str
    until: datetime


class Taint(Struct, omit_defaults=True, gc=False):
    failure: Failure
    key: str
    since: datetime
    until: datetime = NEVER
    distance: int = 0  # how many assets lie between this one and the failure
    # `rows` are bad for every reader. With `run`, rows are only missing or old, which matters to runs for
    # the same partition. An `attempt` was skipped or errored, and left the earlier rows as they were.
    scope: Literal["rows", "run", "attempt"] = "rows"
    copied: bool = False  # it has passed through a table, and so outlasts the failure
    onwards: bool = False  # every later partition is tainted too
    unconfirmed: bool = False  # it was rebuilt since, by a model that may have kept the bad rows
    spared: Spared | None = None
    cleared: dict[str, datetime] = {}  # the partitions inside `key` that have been good since a time
    grants: tuple[Grant, ...] = ()

    @property
    def is_open(self) -> bool:
        return self.until == NEVER

    @property
    def outdated(self) -> bool:
        """The rows were not bad: they have been restated since."""
        return self.failure.code == OUTDATED

    @property
    def shape(self) -> Hashable:
        """What it does to a reader, whichever failure it is of."""
        flags = (self.copied, self.onwards, self.unconfirmed, self.outdated)
        return self.key, self.scope, flags, self.spared, self.grants

    @property
    def waivable_as(self) -> Waived:
        failure = self.failure
        return Waived(
            failure.asset, "rebuild_unconfirmed" if self.unconfirmed else failure.code, failure.check
        )

    def reaches(self, key: str, moment: datetime = NEVER) -> bool:
        if not (may_share_rows(self.key, key) or (self.onwards and is_before(self.key, key))):
            return False
        return not self.cleared or not any(
            period in self.cleared and self.cleared[period] <= moment
            for period in (key, *partitions.enclosing(key))
        )


class Rewrite:
    """The partitions that one build or load replaced."""

    def __init__(self, keys: Iterable[str], at: datetime) -> None:
        self.keys, self.at = set(keys), at
        self._outer = {outer for key in self.keys for outer in partitions.enclosing(key)}

    def ends(self, taint: Taint) -> bool:
        return WHOLE in self.keys or (not taint.onwards and covered_by(taint.key, self.keys))

    def parts_of(self, taint: Taint) -> list[str]:
        """The replaced partitions that are only a part of what the taint reaches."""
        if taint.key == WHOLE or taint.onwards or taint.key in self._outer:
            return sorted(key for key in self.keys if taint.reaches(key) and _is_inside(key, taint))
        return []

    def applied_to(self, taint: Taint) -> Taint:
        if self.ends(taint):
            return replace(taint, until=self.at)
        if parts := self.parts_of(taint):
            return replace(taint, cleared=taint.cleared | dict.fromkeys(parts, self.at))
        return taint


def _is_inside(key: str, taint: Taint) -> bool:
    return covers(taint.key, key) or (taint.onwards and is_before(taint.key, key))


class TaintIndex:
    """Finds the taints that reach a key, without a look at those of other partitions."""

    def __init__(self, taints: Sequence[Taint]) -> None:
        self._taints = taints
        self._at: dict[str, list[int]] = defaultdict(list)
        self._inside: dict[str, list[int]] = defaultdict(list)
        self._by_family: dict[str, list[int]] = defaultdict(list)
        for position, taint in enumerate(taints):
            self._by_family["" if taint.onwards else partitions.family(taint.key)].append(position)
            self._at[taint.key].append(position)
            for outer in partitions.enclosing(taint.key):
                self._inside[outer].append(position)

    def positions(self, key: str, moment: datetime = NEVER) -> list[int]:
        if not self._taints:
            return []
        family = partitions.family(key)
        groups = [self._at.get(period, []) for period in (key, *partitions.enclosing(key))]
        groups += [
            self._inside.get(key, []),
            *(group for name, group in self._by_family.items() if name != family),
        ]
        near = {position for group in groups for position in group}
        return [position for position in sorted(near) if self._taints[position].reaches(key, moment)]

    def reaching(self, key: str, moment: datetime = NEVER) -> list[Taint]:
        return [self._taints[position] for position in self.positions(key, moment)]


def grants_for(taint: Taint, waivers: Iterable[WaiverGiven]) -> Iterator[Grant]:
    """A waiver covers the failures that stood when it was given, and none that began later."""
    for waiver in waivers:
        (key,) = waiver.keys
        if (
            taint.waivable_as in waiver.covers
            and (taint.since if taint.outdated else taint.failure.first_seen) <= waiver.at
            and taint.reaches(key)
        ):
            wholly = key == WHOLE or (covers(key, taint.key) and not taint.onwards)
            yield Grant(WHOLE if wholly else key, waiver.by, waiver.reason, waiver.until or NEVER)


def condensed(taints: Iterable[Taint]) -> list[Taint]:
    """Without repeats, and of many that do the same, only enough to give every reader the same answer."""
    groups: dict[Hashable, dict[Failure, Taint]] = defaultdict(dict)
    for taint in taints:
        group = groups[taint.shape, taint.until, tuple(sorted(taint.cleared.items()))]
        if twin := group.get(taint.failure):
            taint = replace(
                taint, since=min(taint.since, twin.since), distance=min(taint.distance, twin.distance)
            )
        group[taint.failure] = taint
    return [taint for group in groups.values() for taint in _representatives(list(group.values()))]


def _representatives(alike: list[Taint]) -> list[Taint]:
    if len(alike) <= MOST_ALIKE:
        return alike
    alike.sort(key=nearest_first)
    # The oldest taint has had the most readers, and no waiver can cover the newest failure and miss the rest.
    oldest = min(alike, key=lambda taint: taint.since)
    newest = max(alike, key=lambda taint: taint.failure.first_seen)
    kept = {taint.failure: taint for taint in (*alike[: MOST_ALIKE - 2], oldest, newest)}
    # Those left out may spoil other columns.
    return [replace(taint, failure=replace(taint.failure, columns=())) for taint in kept.values()]


def nearest_first(taint: Taint) -> tuple[int, Failure]:
    return taint.distance, taint.failure


def differences(old: Iterable[Taint], new: Iterable[Taint]) -> Iterator[tuple[Taint, datetime]]:
    """Each taint in which the two differ, and from which moment on."""
    before, after = ({_exactly(taint): taint for taint in taints} for taints in (old, new))
    gone: dict[Hashable, list[Taint]] = defaultdict(list)
    for exact in before.keys() - after.keys():
        gone[_identity(before[exact])].append(before[exact])
    for exact in after.keys() - before.keys():
        taint = after[exact]
        if not (twins := gone.get(_identity(taint))):
            yield taint, taint.since
            continue
        earlier = twins.pop()
        moments = [moment for _, moment in earlier.cleared.items() ^ taint.cleared.items()]
        yield taint, min(moments + ([earlier.until, taint.until] if earlier.until != taint.until else []))
    yield from ((taint, taint.since) for twins in gone.values() for taint in twins)


def _identity(taint: Taint) -> Hashable:
    return taint.failure, taint.shape, taint.since, taint.distance


def _exactly(taint: Taint) -> Hashable:
    return _identity(taint), taint.until, frozenset(taint.cleared.items())
