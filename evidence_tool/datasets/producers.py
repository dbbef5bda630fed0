"""States for producers outside dbt, such as a Spark job or a sync tool, and for operators."""

import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime

from msgspec.structs import replace

from evidence_tool.artifacts.assets import ASSET_KINDS
from evidence_tool.artifacts.model import Asset
from evidence_tool.artifacts.project import read_project_file
from evidence_tool.common import partitions
from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.partitions import UNPARTITIONED
from evidence_tool.common.times import stamp
from evidence_tool.datasets import catalog, states
from evidence_tool.datasets.answers import Answer, answer_from
from evidence_tool.datasets.catalog import EXTERNAL, Dataset
from evidence_tool.datasets.journal import Journal, journal
from evidence_tool.datasets.states import Standing
from evidence_tool.store.workspace import Workspace
from evidence_tool.verdict.policy import Terms, terms_for
from evidence_tool.verdict.wording import short_name

Step = Callable[[Standing, Dataset, str], Standing]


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
    with journal(workspace) as changes:
        name = f"{namespace}/{name}" if namespace else name
        dataset = catalog.find(changes.db, name) or _new_dataset(workspace, name)
        dataset = replace(dataset, columns=dict(columns or dataset.columns), **fields)
        catalog.save(changes, [dataset], changes.now)
    return dataset


def begin(workspace: Workspace, name: str, partition: str | None = None) -> list[Answer]:
    """Mark the partitions `PENDING`. A name that the ledger does not know is registered."""
    return _apply(
        workspace, name, partition, lambda old, _, now: states.begin(old, "producer", now), create=True
    )


def ready(workspace: Workspace, name: str, partition: str | None = None, reason: str = "") -> list[Answer]:
    """Mark pending partitions `READY` on the producer's bare word, which a strict gate refuses."""
    return _apply(workspace, name, partition, reporting(workspace, True, reason))


def fail(workspace: Workspace, name: str, partition: str | None = None, reason: str = "") -> list[Answer]:
    """Mark pending partitions `FAILED`."""
    return _apply(workspace, name, partition, reporting(workspace, False, reason))


def skip(workspace: Workspace, name: str, partition: str | None = None, reason: str = "") -> list[Answer]:
    """Mark the partitions `SKIPPED`, whatever their state."""
    return _apply(workspace, name, partition, lambda old, _, now: states.skip(old, now, reason))


@contextmanager
def producing(workspace: Workspace, name: str, partition: str | None = None) -> Iterator[None]:
    """`PENDING` inside the block; `READY` once it has ended without error, else `FAILED`."""
    producer = uuid.uuid4().hex
    _apply(workspace, name, partition, lambda old, _, now: states.begin(old, producer, now), create=True)
    try:
        yield
    except BaseException as error:
        # Only the error's type: its message may hold data.
        failed = reporting(workspace, False, type(error).__name__, producer)

        def step(old: Standing, dataset: Dataset, now: str) -> Standing:
            taken_back = producer not in old.at_work and old.state(now) in states.USABLE
            return failed(states.begin(old, producer, now) if taken_back else old, dataset, now)

        _apply(workspace, name, partition, step)
        raise
    _apply(workspace, name, partition, reporting(workspace, True, "", producer))


def reporting(workspace: Workspace, succeeded: bool, reason: str, producer: str | None = None) -> Step:
    """A producer's word. One whose turn has been ended, by evidence or an operator, changes nothing."""

    def step(old: Standing, dataset: Dataset, now: str) -> Standing:
        if producer and producer not in old.at_work:
            return old
        ttl = _terms(workspace, dataset).ttl
        expires_at = None if ttl is None else stamp(datetime.fromisoformat(now) + ttl)
        return states.report(old, succeeded, now, reason, expires_at, producer)

    return step


def find_or_register(workspace: Workspace, changes: Journal, name: str) -> Dataset:
    if (dataset := catalog.find(changes.db, name)) is None:
        dataset = _new_dataset(workspace, name)
        catalog.save(changes, [dataset], "")  # older than any run that describes it
    return dataset


def step_through(changes: Journal, dataset: Dataset, keys: list[str], step: Step) -> list[Standing]:
    slots = [(dataset.id, key) for key in (keys if dataset.partitioned else [UNPARTITIONED])]
    return [changes.change(old, step(old, dataset, changes.now)) for old in changes.standings(slots).values()]


def _apply(
    workspace: Workspace, name: str, partition: str | None, step: Step, create: bool = False
) -> list[Answer]:
    keys = partitions.expand(partition)
    with journal(workspace) as changes:
        dataset = find_or_register(workspace, changes, name) if create else catalog.require(changes.db, name)
        return [
            answer_from(new, new.partition, changes.now) for new in step_through(changes, dataset, keys, step)
        ]


def _terms(workspace: Workspace, dataset: Dataset) -> Terms:
    asset = Asset(dataset.id, dataset.kind, dataset.name, partitioned=dataset.partitioned)
    return terms_for(asset, workspace.config.policy)


def _new_dataset(workspace: Workspace, name: str) -> Dataset:
    name = name.strip()
    namespace, _, own = name.partition("/") if "/" in name else ("", "", name)
    if not own or not name.isprintable():
        raise EvidenceError(f"{name!r} cannot name a dataset. Write NAME or NAMESPACE/NAME, on one line.")
    kind = name.partition(".")[0]
    if not namespace and kind in ASSET_KINDS and short_name(name) != name:
        # A dbt asset that no run has described yet.
        return Dataset(name, short_name(name), name.split(".")[1], kind, has_build=kind != "source")
    terms = _terms(workspace, Dataset(name, own, namespace))
    namespace = (
        namespace or terms.namespace or str(read_project_file(workspace.project_dir).get("name") or "default")
    )
    return Dataset(f"{namespace}/{own}", own, namespace, EXTERNAL, partitioned=terms.partitioned)
