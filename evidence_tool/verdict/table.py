"""What all of one asset's facts add up to. It is cached, so that no answer needs its whole history."""

from datetime import datetime

from msgspec import Struct, field
from msgspec.structs import replace

from evidence_tool.verdict.definitions import Definition, Reads
from evidence_tool.verdict.facts import DAWN, NEVER, WaiverGiven, Work
from evidence_tool.verdict.keys import WHOLE
from evidence_tool.verdict.partition import PartitionFacts, Result
from evidence_tool.verdict.taints import Failure, Taint, grants_for


class Fault(Struct, omit_defaults=True, gc=False):
    """A failure of the asset itself that still stands."""

    taint: Taint
    last_seen: datetime
    result: Result | None = None  # the check's newest failed result
    siblings: tuple[str, ...] = ()  # the other checks of its kind then: none of them is its replacement
    rewritten: dict[str, datetime] = field(default_factory=dict)  # when its partitions last changed since
    by_policy: bool = False  # policy made a note into a failure


class CheckTrack(Struct, omit_defaults=True, gc=False):
    """One check's newest results that bear on every partition."""

    passed: Result | None = None  # these two are of the whole table
    warned: Result | None = None  # only if it is newer than the pass
    warning_is_located: bool = False  # it is charged to the partitions that changed since the pass
    ran_at: datetime = DAWN  # on the whole table, with any result
    good_until: datetime = DAWN  # the end of the last run in which it passed on the whole table
    partly_good_until: datetime = DAWN  # the same, on whichever partitions


class ProfiledFailure(Struct, gc=False):
    """A check's failure, and the version that it was found in."""

    failure: Failure
    key: str
    version: datetime  # its `first_seen`


class Span(Struct, gc=False):
    """From this moment on, the asset is a view of these parents. With none, it holds rows of its own."""

    since: datetime
    reads: Reads


class TableState(Struct, omit_defaults=True, gc=False):
    newest: datetime = DAWN  # the time of the last step. A fact that is not later makes all be replayed
    drifts: bool = False  # it can change between any two runs with nothing to show it
    identity: str | None = None  # see `own_changes`
    changed_at: datetime = DAWN
    rebuilt_at: datetime = DAWN  # when every partition last changed
    changed_keys: dict[str, datetime] = field(default_factory=dict)  # those that a check has yet to see
    checked_at: datetime = DAWN
    first_built: datetime = NEVER
    version: Work | None = None  # the newest build that was of every partition
    latest_key: str | None = None  # the last period that such a build was for
    furthest_key: str | None = None  # the last period that any build was for, or was tried for
    backfills: dict[str, str] = field(default_factory=dict)  # that key, when an earlier one was built
    last_batches: tuple[str, ...] = ()
    whole: PartitionFacts = field(default_factory=lambda: PartitionFacts(WHOLE, WHOLE))
    rebuilding: dict[str, datetime] = field(default_factory=dict)  # producers that replace every partition
    tracks: dict[str, CheckTrack] = field(default_factory=dict)
    consulted_until: datetime = DAWN  # when a check's pass was last weighed against other assets' changes
    recipe: str = ""  # of its newest profile
    surveyed: str = ""  # the recipe and grain of the newest profile that read every partition
    surveyed_at: datetime = DAWN
    profiled_failures: list[ProfiledFailure] = field(default_factory=list)
    waivers: list[WaiverGiven] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)
    ever_read: list[str] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    past: list[Taint] = field(default_factory=list)  # of its own faults that have ended
    copied: list[Taint] = field(default_factory=list)  # what its builds read
    shown: list[Taint] = field(default_factory=list)  # what it shows of its parents, as a view

    @property
    def inherited(self) -> list[Taint]:
        return self.copied + self.shown

    @property
    def taints(self) -> list[Taint]:
        return [fault.taint for fault in self.faults] + self.past + self.copied + self.shown

    @property
    def has_taints(self) -> bool:
        return bool(self.faults or self.past or self.copied or self.shown)

    def past_parents(self, reads: Reads) -> list[str]:
        """Those that its builds read, and that are not among its present ones."""
        return [parent for parent in self.ever_read if parent not in reads]

    def with_grants(self, taints: list[Taint]) -> list[Taint]:
        """The taints as a reader gets them, with this asset's own waivers."""
        if not self.waivers:
            return taints
        return [
            replace(taint, grants=tuple(sorted({*taint.grants, *grants})))
            if (grants := list(grants_for(taint, self.waivers)))
            else taint
            for taint in taints
        ]


def newest_label(definition: Definition, table: TableState) -> str:
    """The key under which the table was last worked on as a whole."""
    work = table.whole.work
    return work.labels[-1] if work and work.labels and definition.dataset.partitioned else WHOLE
