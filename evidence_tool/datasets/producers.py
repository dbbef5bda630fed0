"""What producers outside dbt report, such as a Spark job or a sync tool, and an operator's hold."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime

from msgspec.structs import replace

from evidence_tool.artifacts.assets import ASSET_KINDS
from evidence_tool.artifacts.model import Asset
from evidence_tool.artifacts.project import read_project_file
from evidence_tool.common import partitions
from evidence_tool.common.errors import EvidenceError
from evidence_tool.datasets.answers import Answer, answer_from
from evidence_tool.store.transaction import StateTransaction, transaction
from evidence_tool.store.workspace import Workspace
from evidence_tool.verdict.build_faults import awaits_reload
from evidence_tool.verdict.definitions import EXTERNAL, Dataset, Definition, Reads
from evidence_tool.verdict.facts import AssetFact, Hold, Report, Started, Stopped
from evidence_tool.verdict.policy import AssetPolicy, policy_for
from evidence_tool.verdict.wording import short_name

_ANONYMOUS = "producer"  # whose turn `dataset begin` starts


def register(
    workspace: Workspace,
    name: str,
    *,
    namespace: str | None = None,
    owner: str | None = None,
    description: str | None = None,
    relation: str | None = None,
    columns: Mapping[str, str | None] | None = None,
    partitioned: bool | None = None,
) -> Dataset:
    """Add a dataset, or change the fields that are given."""
    given = {"owner": owner, "description": description, "relation": relation, "partitioned": partitioned}
    fields = {field: value for field, value in given.items() if value is not None}
    with transaction(workspace) as ledger:
        name = f"{namespace}/{name}" if namespace else name
        known = ledger.find(name)
        definition = known or _new_definition(workspace, name)
        dataset = replace(definition.dataset, columns=dict(columns or definition.dataset.columns), **fields)
        if known is None or dataset != known.dataset:
            ledger.add([], [replace(definition, dataset=dataset)])
    return dataset


def begin(workspace: Workspace, name: str, partition: str | None = None) -> list[Answer]:
    """Mark the partitions `PENDING`. A name that the ledger does not know is registered."""
    with _producer(workspace, name, partition, create=True) as producer:
        producer.begin(_ANONYMOUS)
        return producer.answers()


def ready(workspace: Workspace, name: str, partition: str | None = None, reason: str = "") -> list[Answer]:
    """Mark the partitions `READY` on the producer's word alone, which a strict gate refuses."""
    with _producer(workspace, name, partition) as producer:
        producer.require_turn()
        producer.report(True, reason)
        return producer.answers()


def fail(workspace: Workspace, name: str, partition: str | None = None, reason: str = "") -> list[Answer]:
    """Mark the partitions `FAILED`. A name that the ledger does not know is registered."""
    with _producer(workspace, name, partition, create=True) as producer:
        producer.report(False, reason)
        return producer.answers()


def skip(workspace: Workspace, name: str, partition: str | None = None, reason: str = "") -> list[Answer]:
    """Mark the partitions `SKIPPED`, whatever their state."""
    with _producer(workspace, name, partition) as producer:
        producer.hold(reason)
        return producer.answers()


@contextmanager
def producing(workspace: Workspace, name: str, partition: str | None = None) -> Iterator[None]:
    """`PENDING` inside the block; `READY` once it has ended without error, else `FAILED`."""
    token = uuid.uuid4().hex
    with _producer(workspace, name, partition, create=True) as producer:
        producer.begin(token)
    try:
        yield
    except BaseException as error:
        with _producer(workspace, name, partition) as producer:
            producer.report(False, type(error).__name__, token)  # only its type: its message may hold data
        raise
    with _producer(workspace, name, partition) as producer:
        producer.report(True, "", token)


class Producer:
    """Makes the statements about some partitions of one dataset."""

    def __init__(
        self,
        workspace: Workspace,
        ledger: StateTransaction,
        name: str,
        keys: Sequence[str],
        create: bool = True,
    ) -> None:
        self._workspace, self._ledger = workspace, ledger
        self._definition = find_or_register(workspace, ledger, name) if create else ledger.require(name)
        self._asset = self._definition.id
        self._keys = tuple(dict.fromkeys(map(self._definition.stored_key, keys)))

    def begin(self, token: str) -> None:
        self._ledger.add(
            [
                Started(
                    at=self._moment(),
                    asset=self._asset,
                    keys=self._keys,
                    by=self._ledger.actor,
                    producer=token,
                )
            ]
        )

    def require_turn(self) -> None:
        """A success follows a `begin`, unless it answers a recall or the producer's own failure."""
        evaluator = self._ledger.evaluator
        evaluator.knowledge.load([self._asset], self._keys)
        for key in self._keys:
            found = evaluator.evaluate(self._asset, key)
            if not (found.pending_since or any(map(awaits_reload, found.faults))):
                raise EvidenceError(
                    f"{self._asset} at {key} is {found.state}, and READY only follows PENDING. "
                    "Run `evidence_tool dataset begin` first."
                )

    def hold(self, reason: str) -> None:
        self._ledger.add(
            [
                Hold(
                    at=self._moment(),
                    asset=self._asset,
                    keys=self._keys,
                    by=self._ledger.actor,
                    reason=reason,
                )
            ]
        )

    def report(
        self, succeeded: bool, reason: str, token: str | None = None, reads: Reads | None = None
    ) -> None:
        """With a `token`, a success changes nothing where evidence or an operator has ended that turn."""
        ledger, by_start = self._ledger, dict[datetime | None, list[str]]()
        ledger.evaluator.knowledge.load([self._asset], self._keys)
        for key in self._keys:
            own, evaluation = (
                ledger.evaluator.facts_at(self._asset, key),
                ledger.evaluator.evaluate(self._asset, key),
            )
            if token is None:
                by_start.setdefault(max(own.started.values(), default=None), []).append(key)
            elif token in own.started or (not succeeded and evaluation.is_usable()):
                by_start.setdefault(own.started.get(token), []).append(key)
        at, statements = self._moment(), list[AssetFact]()
        for began, keys in by_start.items():
            if succeeded and began:
                checked = [key for key in keys if self._blocked_since(key, began)]
                keys = [key for key in keys if key not in checked]
                if checked:
                    statements.append(
                        Stopped(
                            at=at,
                            asset=self._asset,
                            keys=tuple(checked),
                            by=ledger.actor,
                            producer=token or _ANONYMOUS,
                        )
                    )
            if keys:
                statements.append(
                    Report(
                        at=at,
                        asset=self._asset,
                        keys=tuple(keys),
                        by=ledger.actor,
                        reason=reason,
                        succeeded=succeeded,
                        began=began,
                        ttl=self._policy().ttl,
                        reads=self._definition.reads if reads is None else reads,
                    )
                )
        ledger.add(statements)

    def answers(self) -> list[Answer]:
        return [answer_from(self._ledger.evaluator.evaluate(self._asset, key), key) for key in self._keys]

    def _blocked_since(self, key: str, began: datetime) -> bool:
        """Checks that blocked it during the producer's own turn outweigh its word."""
        evaluation = self._ledger.evaluator.evaluate(self._asset, key)
        evidence = evaluation.evidence
        # A source's failed checks stand anyway, and only its report ends a recall or an earlier failure.
        if evidence is None or not self._definition.dataset.has_build or evaluation.basis != "evidence":
            return False
        return evidence.work.at >= began and evaluation.status in ("failed", "skipped")

    def _policy(self) -> AssetPolicy:
        definition = self._definition
        return (
            definition.policy
            if definition.project and not definition.placeholder
            else _policy_for(self._workspace, definition.dataset)
        )

    def _moment(self) -> datetime:
        return self._ledger.moment_for(self._asset)


def find_or_register(workspace: Workspace, ledger: StateTransaction, name: str) -> Definition:
    if (definition := ledger.find(name)) is None:
        ledger.add([], [definition := _new_definition(workspace, name)])
    return definition


@contextmanager
def _producer(
    workspace: Workspace, name: str, partition: str | None, create: bool = False
) -> Iterator[Producer]:
    keys = partitions.expand(partition)
    with transaction(workspace) as ledger:
        yield Producer(workspace, ledger, name, keys, create)


def _policy_for(workspace: Workspace, dataset: Dataset) -> AssetPolicy:
    return policy_for(
        Asset(dataset.id, dataset.kind, dataset.name, partitioned=dataset.partitioned),
        workspace.config.policy,
    )


def _new_definition(workspace: Workspace, name: str) -> Definition:
    name = name.strip()
    namespace, _, own = name.partition("/") if "/" in name else ("", "", name)
    if not own or not name.isprintable():
        raise EvidenceError(f"{name!r} cannot name a dataset. Write NAME or NAMESPACE/NAME, on one line.")
    kind = name.partition(".")[0]
    if not namespace and kind in ASSET_KINDS and short_name(name) != name:
        # A dbt asset that no run has described yet.
        dataset = Dataset(name, short_name(name), name.split(".")[1], kind, has_build=kind != "source")
        return Definition(dataset, changes="source" if kind == "source" else "partitions", placeholder=True)
    policy = _policy_for(workspace, Dataset(name, own, namespace))
    namespace = (
        namespace
        or policy.namespace
        or str(read_project_file(workspace.project_dir).get("name") or "default")
    )
    dataset = Dataset(f"{namespace}/{own}", own, namespace, EXTERNAL, partitioned=policy.partitioned)
    return Definition(dataset, policy=policy)
