"""The gate that consumers ask."""

from collections.abc import Callable, Sequence
from datetime import timedelta

from sqlalchemy import Connection, select

from evidence_tool.common import partitions
from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.partitions import UNPARTITIONED
from evidence_tool.datasets import catalog
from evidence_tool.datasets.answers import Answer, answer
from evidence_tool.datasets.coverage import coverage_of
from evidence_tool.store import tables
from evidence_tool.store.workspace import Workspace

_POLL_SECONDS = 1.0


def gate(
    workspace: Workspace,
    assets: Sequence[str] | str,
    partition: str | None = None,
    *,
    strict: bool = False,
    wait: timedelta | None = None,
    on_wait: Callable[[list[Answer]], None] | None = None,
) -> list[Answer]:
    """An answer for each asset and partition. Consume only if every one is `usable`.

    With `wait`, ask again until all are usable or the time is up. `on_wait` is given what is not yet
    usable, whenever that changes.
    """
    names = [assets] if isinstance(assets, str) else list(assets)
    if not names:
        raise EvidenceError("The gate needs an asset. Name at least one.")
    keys = partitions.expand(partition)
    deadline = workspace.clock.now() + (wait or timedelta())
    told: list[Answer] = []
    while True:
        with workspace.ledger.read() as db:
            answers = [one for name in names for one in _ask(db, name, keys, workspace.now(), strict)]
        held = [one for one in answers if not one.usable]
        left = (deadline - workspace.clock.now()).total_seconds()
        if not held or left <= 0:
            return answers
        if on_wait and held != told:
            on_wait(told := held)
        workspace.clock.sleep(min(_POLL_SECONDS, left))


def _ask(db: Connection, name: str, keys: list[str], now: str, strict: bool) -> list[Answer]:
    dataset = catalog.find(db, name)
    if dataset is None:
        reason = f"no evidence: the ledger knows no dataset of that name.{catalog.hint_for(db, name)}"
        return [Answer(name, key, False, "unknown", "NONE", reason, key) for key in keys]
    coverage = coverage_of(db, dataset, keys)
    answers = [answer(coverage, key, now, strict) for key in keys]
    for one in answers:
        if one.state == "NONE" and dataset.partitioned:
            if one.partition == UNPARTITIONED and _has_partitions(db, dataset.id):
                one.reason += " for the whole table; pass --partition"
            elif UNPARTITIONED in coverage.by_key:
                one.reason += "; its unpartitioned record answers only if it is declared `partitioned: false`"
    return answers


def _has_partitions(db: Connection, asset: str) -> bool:
    states = tables.states.c
    query = select(states.partition).where(states.asset == asset, states.partition != UNPARTITIONED)
    return db.scalar(query.limit(1)) is not None
