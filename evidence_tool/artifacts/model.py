"""A dbt run in the tool's own terms. Only fields on this allow-list leave dbt's files."""

from bisect import bisect_left
from datetime import datetime
from pathlib import Path
from typing import Literal

from msgspec import Struct

from evidence_tool.common.partitions import UNPARTITIONED, Grain, overlap

PACKAGE = "run_evidence"  # the dbt package that has the five checks
FIVE_CHECKS = (
    "manifest_consistency",
    "row_count",
    "duplicate_idempotency",
    "required_field_null_rate",
    "partition_completeness",
)
UNIT, SINGULAR, FRESHNESS, PRODUCER = "unit", "singular", "freshness", "producer"
VOLUME, NULL_RATES = "usual_volume", "usual_null_rates"  # the checks that learned ranges make

Outcome = Literal["success", "warn", "fail", "error", "skipped", "reused", "unfinished", "unknown"]
# What a successful build changes: every partition, the run's, the run's and perhaps others, or nothing,
# since a view holds no rows and a source has no build.
Changes = Literal["whole", "partitions", "unknown", "view", "source"]
Level = Literal["pass", "warn", "fail"]
Figure = bool | int | float | list[str] | dict[str, int | float | None] | None


class Asset(Struct, gc=False):
    """A model, seed, snapshot or source."""

    id: str
    kind: str
    name: str
    path: str = ""
    tags: tuple[str, ...] = ()
    parents: tuple[str, ...] = ()
    has_build: bool = True
    in_manifest: bool = True
    relation: str | None = None
    database: str | None = None  # the first part of `relation`, on engines that have one
    checksum: str | None = None
    sample_path: str | None = None
    partitioned: bool = True
    partition_column: str | None = None
    batch_grain: Grain | None = None
    has_freshness_rule: bool = False
    namespace: str | None = None
    owner: str | None = None
    description: str = ""
    columns: dict[str, str | None] = {}
    unique_key: tuple[str, ...] = ()
    partition_by: str | None = None
    described_in: str | None = None  # the YAML file that has its entry
    iceberg_table: str | None = None
    pinned_snapshot: str | None = None
    dagster_key: tuple[str, ...] = ()
    changes: Changes = "whole"
    macros_digest: str | None = None  # for a model whose compiled SQL differs from run to run
    reads_back: int | Literal["all"] = 0  # how many earlier partitions of its parents each one reads
    full_refresh: bool | None = None  # dbt's config, which overrules the flag
    has_post_hook: bool = False
    foreign: bool = False  # another project's public model, of which dbt Mesh gives only the name


class CheckSpec(Struct, gc=False):
    """A test as the project declares it."""

    id: str
    name: str
    kind: str  # in FIVE_CHECKS only for our own checks: others of those names are `package.name`
    owners: tuple[str, ...]
    severity: str | None = None
    column: str | None = None
    filtered: bool = False
    partition_column: str | None = None
    signature: str | None = None  # changes when its SQL or configs are edited
    reads: tuple[str, ...] = ()  # all that it reads, where that is more than one asset
    about_columns: tuple[str, ...] = ()  # from `meta.columns`


class Exposure(Struct, gc=False):
    name: str
    parents: tuple[str, ...]


class Project(Struct):
    name: str
    assets: dict[str, Asset]
    checks: dict[str, CheckSpec]
    metric_count: int = 0
    exposures: list[Exposure] = []
    functions: dict[str, tuple[str, ...]] = {}  # each SQL function's parents
    metrics_digest: str = ""  # changes when the semantic layer does
    target_dir: Path | None = None


class Reading(Struct, gc=False):
    """What a check measured in one partition. `key` is None for the whole table."""

    key: str | None
    level: Level
    measurements: dict[str, Figure] = {}


class RunFlags(Struct, gc=False):
    empty: bool = False
    sample: bool = False


class Marker(Struct, gc=False):
    """The measurements that one of the five checks leaves in its compiled SQL."""

    partitions: list[Reading]
    partition_key: str | None = None
    thresholds: dict[str, Figure] = {}
    run_flags: RunFlags | None = None
    filtered: bool = False


class Result(Struct, gc=False):
    """The result of one build or check."""

    outcome: Outcome
    started: datetime
    finished: datetime
    failures: int | None = None
    marker: Marker | None = None
    batches: dict[str, bool] | None = None  # a microbatch model's keys, and whether each succeeded
    sql_digest: str | None = None  # of a view's or a whole table's compiled SQL


class Invocation(Struct):
    """One dbt command."""

    id: str
    command: str
    started: datetime
    finished: datetime
    results: dict[str, Result]
    keys: list[str] = []  # the partitions that dbt was told to work on, sorted
    empty_or_sampled: bool | None = False  # None if the artifacts do not say
    warn_error: bool = False
    mismatched: bool = False  # manifest.json is from another invocation
    incomplete: bool = False
    token: str | None = None  # set by `build`, so that it recognises its own results
    full_refresh: bool = False
    target: str | None = None  # None where dbt used the profile's default

    def worked_on(self, key: str) -> bool:
        """Whether its results can be about this partition."""
        if not self.keys or key == UNPARTITIONED:
            return True
        nearest = bisect_left(self.keys, key)
        return any(overlap(key, neighbour) for neighbour in self.keys[max(nearest - 1, 0) : nearest + 1])


class InputFile(Struct, frozen=True, order=True):
    name: str
    sha256: str


class Run(Struct):
    """One or more invocations, oldest first, and the project as the newest knew it."""

    project: Project
    invocations: list[Invocation]
    inputs: list[InputFile] = []

    @property
    def started(self) -> datetime:
        return min(invocation.started for invocation in self.invocations)

    @property
    def finished(self) -> datetime:
        return self.invocations[-1].finished
