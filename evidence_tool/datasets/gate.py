"""The gate that consumers ask."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta

from evidence_tool.common import partitions
from evidence_tool.common.errors import EvidenceError
from evidence_tool.datasets.answers import Answer, answer_from
from evidence_tool.datasets.waiting import Wait
from evidence_tool.store import states
from evidence_tool.store.view import LedgerView, reading
from evidence_tool.store.workspace import Workspace
from evidence_tool.verdict.definitions import Definition
from evidence_tool.verdict.keys import WHOLE

READER_PREFIXES = ("exposure:", "metric:")


def gate(
    workspace: Workspace,
    assets: Sequence[str] | str,
    partition: str | None = None,
    *,
    strict: bool = False,
    wait: timedelta | None = None,
    on_wait: Callable[[list[Answer]], None] | None = None,
    as_of: datetime | None = None,
) -> list[Answer]:
    """An answer for each asset and partition. Consume only if every one is `usable`.

    An asset may also be `exposure:NAME` or `metric:NAME`. With `wait`, ask again until all are usable or the
    time is up. `on_wait` is given what is not yet usable, whenever that changes.
    """
    names = [assets] if isinstance(assets, str) else list(assets)
    if not names:
        raise EvidenceError("The gate needs an asset. Name at least one.")
    if wait and as_of:
        raise EvidenceError("The past does not change, so --wait makes no sense with --as-of. Leave one out.")
    keys = partitions.expand(partition)
    waiting = Wait(workspace.clock, wait, on_wait)

    def question() -> list[Answer]:
        with reading(workspace, as_of, names, waiting.seconds_left if wait else None) as view:
            return [answer for name in names for answer in ask(view, name, keys, strict)]

    while (answers := waiting.ask(question)) is None:
        workspace.clock.sleep(waiting.pause)
    return answers


def is_reader(name: str) -> bool:
    """Whether it names an exposure or a metric."""
    return name.strip().lower().startswith(READER_PREFIXES)


def ask(view: LedgerView, name: str, keys: list[str], strict: bool = False) -> list[Answer]:
    if is_reader(name):
        from evidence_tool.datasets.readers import Readers  # which loads the lineage package

        return Readers(view).answers(name, keys, strict)
    definition = view.find(name)
    if definition is None:
        reason = f"no evidence: the ledger knows no dataset of that name.{view.hint_for(name)}"
        return [Answer(name, key, False, "unknown", "NONE", reason, key) for key in keys]
    view.evaluator.knowledge.load([definition.id], keys)
    answers = [answer_from(view.evaluator.answer(definition.id, key), key, strict) for key in keys]
    for answer in answers:
        if answer.state == "NONE":
            answer.reason += _hint(view, definition, answer.partition)
    return answers


def _hint(view: LedgerView, definition: Definition, key: str) -> str:
    table = view.evaluator.knowledge.state(definition.id)
    if definition.retired:
        return "; it is retired, as the dbt project no longer has it"
    if key == WHOLE:
        has_partitions = definition.dataset.partitioned and states.last_keys(view.db, [definition.id])
        return " for the whole table; pass --partition" if has_partitions else ""
    if table.latest_key and not definition.divided:
        return f"; it was last built for {table.latest_key}"
    return (
        "; its unpartitioned record answers only if it is declared `partitioned: false`"
        if table.whole.work
        else ""
    )
