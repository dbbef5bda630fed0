"""Facts: what happened, each with its own time. The ledger appends them, and never changes one.

These structs are a stored format. Add fields with defaults, and never rename one or change its meaning.
"""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from evidence_tool.artifacts.model import Changes, Exposure
from evidence_tool.verdict.definitions import Definition, Reads
from evidence_tool.verdict.keys import WHOLE
from evidence_tool.verdict.record import WROTE, Build, Check, Effect

DAWN, NEVER = datetime(1, 1, 1, tzinfo=UTC), datetime(9999, 1, 1, tzinfo=UTC)
INSTANT = timedelta(microseconds=1)


class _Fact(Struct, tag_field="type", kw_only=True, omit_defaults=True, gc=False):
    at: datetime


class RunRecorded(_Fact, tag="run", kw_only=True):
    run_id: str
    run_chain: str  # the run's link in the chain of runs, which holds the digests of its records
    project: str = ""
    target: str | None = None
    dry_run: bool = False


class Pruned(_Fact, tag="pruned", kw_only=True):
    """These runs' folders are in an archive. The ledger keeps its own copies, so no answer changes."""

    by: str
    archive: str  # its path or URL
    sha256: str
    run_ids: list[str]


class Described(_Fact, tag="described", kw_only=True):
    """The definitions that are new or have changed. The one recorded last stands."""

    definitions: list[Definition]


class ProjectDescribed(_Fact, tag="project", kw_only=True):
    """What reads a project's assets, so that questions about it need no `target/`."""

    project: str
    exposures: list[Exposure] = []
    metrics_digest: str = ""
    graph: dict[str, Any] | None = None  # the lineage graph, with its SQL and descriptions hidden


class TokenChanged(_Fact, tag="token", kw_only=True):
    """A token of the service was created, or revoked. The token itself is kept nowhere."""

    name: str
    role: str
    digest: str
    by: str
    revoked: bool = False


class _AboutAsset(_Fact, kw_only=True):
    asset: str
    keys: tuple[str, ...]


class Work(_AboutAsset, tag="work", kw_only=True):
    """What one dbt invocation did to one asset. `at` is when its last result came."""

    run_id: str
    invocation: str
    started: datetime  # its build, else its first check
    run_started: datetime
    run_finished: datetime
    run_keys: tuple[str, ...] = ()  # given only where they differ from `keys`
    build: Build | None = None
    changes: Changes | None = None  # these two are None in what was migrated from the first format
    reads: Reads | None = None
    half_written: bool = False  # the build did not succeed, and may have changed the table even so
    relation: str | None = None
    checksum: str | None = None
    sql_digest: str | None = None
    macros_digest: str | None = None
    ttl: timedelta | None = None
    findings: tuple[str, ...] = ()  # reason codes that hold for the whole run
    # The first format kept verdicts and no policy. Its verdict stands until the partition has newer work.
    migrated_codes: tuple[str, ...] = ()
    migrated_effects: dict[str, Effect] = {}
    # Each declared check is in one of these two, with the status `skipped` if it did not run.
    checks: list[Check] = []
    partition_checks: dict[str, list[Check]] = {}

    @property
    def labels(self) -> tuple[str, ...]:
        """The partitions that the run was for. Empty for a run with none."""
        return self.run_keys or (() if self.keys == (WHOLE,) else self.keys)

    @property
    def wrote(self) -> bool:
        return self.build is not None and self.build.outcome in WROTE

    @property
    def built_at(self) -> datetime:
        return self.build.finished_at if self.build else DAWN

    def keyed_checks(self) -> Iterator[tuple[str, Check]]:
        for check in self.checks:
            yield WHOLE, check
        for key, checks in self.partition_checks.items():
            for check in checks:
                yield key, check

    def declared(self) -> list[Check]:
        return self.checks + next(iter(self.partition_checks.values()), [])

    def without_checks(self) -> "Work":
        return replace(self, checks=[], partition_checks={})


class Replaced(Struct, gc=False):
    """The version before one whose fingerprint changed."""

    rows: int
    began: datetime
    last_seen: datetime
    unexplained: bool = False  # no build or load on record accounts for the change


class Measured(Struct, omit_defaults=True, gc=False):
    """One version of a partition, or of a whole table, as profiles know it.

    A profile that finds the same fingerprint repeats it, so that its times stay those of the version.
    """

    rows: int
    fingerprint: str
    recipe: str  # two fingerprints can be compared only if this is the same
    first_seen: datetime
    began: datetime  # from when readers got these rows
    attested_from: datetime  # a check that ran since then saw these very rows
    changed_at: datetime = DAWN  # these two stand in for the builds' times: see `Evidence`
    rebuilt_at: datetime = DAWN
    nulls: dict[str, int] = {}
    source: str = ""  # see `Evaluation.source`
    replaced: Replaced | None = None
    checks: list[Check] = []  # by the learned ranges


class Profiled(_AboutAsset, tag="profile", kw_only=True):
    """A profile of one asset. The rows are those of some moment from `started` to `at`."""

    started: datetime
    failure: str | None = None  # why there is none
    recipe: str = ""
    divided: bool = False  # by a partition column. Otherwise `partitions` has the whole, under the run's keys
    grain: str = ""
    method: str = ""
    engine_version: str = ""
    columns: dict[str, str] = {}  # given only when the recipe is new
    excluded: tuple[str, ...] = ()
    divided_by: str = ""  # the partition column and its zone
    reshaped: bool = False  # its columns have changed, and no build on record accounts for that
    complete: bool = False  # all of the table was read, and a partition that is not listed has not changed
    partitions: dict[str, Measured] = {}
    whole: Measured | None = None

    def new_versions(self) -> Iterator[tuple[str, Measured, Replaced]]:
        """Each of `keys` whose fingerprint this profile found changed."""
        for key in self.keys:
            measured = self.whole if key == WHOLE else self.partitions.get(key)
            if measured and measured.replaced and measured.first_seen == self.at:
                yield key, measured, measured.replaced

    def versions(self) -> dict[str, Measured]:
        """By the partition whose rows each describes."""
        return self.partitions if self.divided else {WHOLE: self.whole} if self.whole else {}

    def unexplained_changes(self) -> Iterator[tuple[str, datetime]]:
        """Which rows changed with nothing on record to show it, and when readers first got the new ones."""
        for key, measured in self.versions().items():
            if measured.first_seen == self.at and measured.replaced and measured.replaced.unexplained:
                yield key, measured.began


class Copy(Struct, omit_defaults=True, gc=False):
    """One partition's rows in the promoted schema, and what was known of them when they were copied."""

    fingerprint: str
    recipe: str
    rows: int
    checked_at: datetime  # a moment at which the working table held them, and they counted as good
    verdict: Literal["release", "note", "waived"]
    reason: str
    run_id: str | None = None
    until: datetime = NEVER  # when their TTL or their waiver ends
    latest_key: str | None = None  # for a whole table: the last period that it was built for


class Promoted(_Fact, tag="promoted", kw_only=True):
    """What changed in an asset's promoted copy. No answer about the working table depends on it."""

    asset: str
    schema: str
    relation: str = ""
    planned: bool = False  # the rows are about to be copied. If no fact follows, they may have been
    fresh: bool = False  # the copy did not exist, so nothing of an earlier promotion is left
    copies: dict[str, Copy] = {}
    removed: tuple[str, ...] = ()
    abandoned: tuple[str, ...] = ()  # planned, and not copied after all


class _Statement(_AboutAsset, kw_only=True):
    """What a person or a producer said."""

    by: str
    reason: str = ""


class Started(_Statement, tag="started", kw_only=True):
    producer: str
    whole: bool = False  # it will replace every partition, whichever `keys` it is for


class Stopped(_Statement, tag="stopped", kw_only=True):
    """The producer has ended, without a report."""

    producer: str


class Report(_Statement, tag="report", kw_only=True):
    """A producer's word that it succeeded or failed, which no check has verified."""

    succeeded: bool
    began: datetime | None = None
    ttl: timedelta | None = None
    reads: Reads = {}


class Hold(_Statement, tag="hold", kw_only=True):
    """An operator's `dataset skip`."""


class Waived(NamedTuple):
    """One failure that a waiver covers: the asset at fault, the reason code, and the check if any."""

    asset: str
    code: str
    check: str = ""


class WaiverGiven(_Statement, tag="waiver", kw_only=True):
    covers: tuple[Waived, ...]
    partition: str  # as it was asked for. `keys` is the whole table where that has no partitions
    run_id: str = ""
    until: datetime | None = None


class Recall(_Statement, tag="recall", kw_only=True):
    pass


class Lift(_Statement, tag="lift", kw_only=True):
    """The last recall of each of these keys was a false alarm."""


class Consumed(_Statement, tag="consumed", kw_only=True):
    consumer: str
    source: str  # see `Evaluation.source`


AssetFact = Work | Profiled | Started | Stopped | Report | Hold | WaiverGiven | Recall | Lift | Consumed
Fact = AssetFact | Promoted | RunRecorded | Pruned | Described | ProjectDescribed | TokenChanged
