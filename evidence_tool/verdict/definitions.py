"""What the ledger knows of each dataset apart from its runs: its description, its inputs and its policy."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct, field

from evidence_tool.artifacts.model import FRESHNESS, UNIT, Asset, Changes, Project
from evidence_tool.common.limits import READS_BACK
from evidence_tool.common.partitions import Grain
from evidence_tool.verdict.keys import WHOLE
from evidence_tool.verdict.policy import AssetPolicy, Rule, policy_for

EXTERNAL = "external"

# Which of a parent's partitions one partition reads: its own and so many before it, its own and all
# earlier ones, or all.
Lookback = int | Literal["earlier", "all"]
Reads = dict[str, Lookback]


class Dataset(Struct, gc=False):
    """A dbt asset, or anything else that a producer reports on."""

    id: str  # a dbt unique_id, or NAMESPACE/NAME
    name: str
    namespace: str
    kind: str = EXTERNAL
    owner: str | None = None
    description: str = ""
    relation: str | None = None
    has_build: bool = False
    partitioned: bool = True
    columns: dict[str, str | None] = {}
    parents: tuple[str, ...] = ()
    dagster_key: tuple[str, ...] = ()

    @property
    def selector(self) -> str:
        """What selects it in dbt."""
        return f"source:{self.name}" if self.kind == "source" else self.name


class Definition(Struct, omit_defaults=True, gc=False):
    dataset: Dataset
    project: str = ""  # the dbt project that builds or declares it
    changes: Changes = "source"
    reads: Reads = {}  # its parents, and through an ephemeral model or a function also theirs
    partition_column: str | None = None
    batch_grain: Grain | None = None
    has_freshness_rule: bool = False
    has_checks: bool = False  # dbt tests of its data
    policy: AssetPolicy = field(default_factory=AssetPolicy)
    tags: tuple[str, ...] = ()
    checks_read: tuple[str, ...] = ()  # the other assets that its checks read
    placeholder: bool = False  # no manifest of its own project has described it yet
    retired: bool = False
    renamed_to: str | None = None
    former_ids: tuple[str, ...] = ()

    @property
    def id(self) -> str:
        return self.dataset.id

    @property
    def divided(self) -> bool:
        """Whether each key has rows of its own. Otherwise a key only labels a run of the whole table."""
        dataset = self.dataset
        return dataset.partitioned and bool(
            self.partition_column or self.changes == "partitions" or dataset.kind == EXTERNAL
        )

    @property
    def is_ephemeral(self) -> bool:
        return self.changes == "view" and not self.dataset.has_build

    def stored_key(self, key: str) -> str:
        return key if self.dataset.partitioned else WHOLE

    def rows_of(self, key: str) -> str:
        """The partition whose rows a report about the key concerns. A source's producer knows its own."""
        return key if self.divided or (self.dataset.partitioned and not self.dataset.has_build) else WHOLE


def define_project(project: Project, rules: Sequence[Rule]) -> dict[str, Definition]:
    checks_read: dict[str, list[str]] = defaultdict(list)
    for check in project.checks.values():
        for owner in check.owners if check.kind not in (UNIT, FRESHNESS) else ():
            checks_read[owner].extend(check.reads)
    return {
        asset.id: _define(asset, project, policy_for(asset, rules), checks_read.get(asset.id))
        for asset in project.assets.values()
    }


def _define(asset: Asset, project: Project, policy: AssetPolicy, checks_read: list[str] | None) -> Definition:
    """`checks_read` is None for an asset with no checks."""
    reads = _reads(asset, project)
    dataset = Dataset(
        id=asset.id,
        name=asset.name,
        namespace=policy.namespace or project.name,
        kind=asset.kind,
        owner=asset.owner,
        description=asset.description,
        relation=asset.relation,
        has_build=asset.has_build,
        partitioned=policy.partitioned,
        columns=asset.columns,
        parents=asset.parents if project.functions.keys().isdisjoint(asset.parents) else tuple(reads),
        dagster_key=asset.dagster_key,
    )
    return Definition(
        dataset=dataset,
        project="" if asset.foreign else project.name,
        changes=asset.changes,
        reads=reads,
        partition_column=asset.partition_column or (policy.partition_column if policy.partitioned else None),
        batch_grain=asset.batch_grain,
        has_freshness_rule=asset.has_freshness_rule,
        has_checks=checks_read is not None,
        policy=policy,
        tags=asset.tags,
        checks_read=tuple(sorted(set(checks_read) - {asset.id})) if checks_read else (),
        placeholder=asset.foreign or not asset.in_manifest,
    )


def _reads(asset: Asset, project: Project) -> Reads:
    """An ephemeral model or a function holds no rows, so its reader reads its parents itself."""
    reads: Reads = {}
    own = _lookback(asset)
    pending = [(parent, own) for parent in reversed(asset.parents)]
    while pending:
        node, lookback = pending.pop()
        if node in reads and _wider(reads[node], lookback) == reads[node]:
            continue
        reads[node] = _wider(reads[node], lookback) if node in reads else lookback
        if node in project.functions:
            pending += [(parent, "all") for parent in project.functions[node]]
        elif (inner := project.assets.get(node)) and inner.kind == "model" and not inner.has_build:
            through = _chained(lookback, _lookback(inner))
            pending += [(parent, through) for parent in inner.parents]
    return {node: lookback for node, lookback in reads.items() if node in project.assets and node != asset.id}


def _lookback(asset: Asset) -> Lookback:
    return "earlier" if asset.reads_back == "all" else asset.reads_back


def _wider(lookback: Lookback, other: Lookback) -> Lookback:
    if isinstance(lookback, int) and isinstance(other, int):
        return max(lookback, other)
    return "all" if "all" in (lookback, other) else "earlier"


def _chained(lookback: Lookback, other: Lookback) -> Lookback:
    if isinstance(lookback, int) and isinstance(other, int):
        return lookback + other if lookback + other <= READS_BACK else "earlier"
    return _wider(lookback, other)
