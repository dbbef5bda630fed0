"""The gate that consumers ask."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta

from evidence_tool.artifacts.project import find_target_dir
from evidence_tool.common import partitions
from evidence_tool.common.errors import EvidenceError
from evidence_tool.datasets.answers import Answer, answer_from
from evidence_tool.datasets.promoted import PromotedCopies
from evidence_tool.datasets.waiting import Wait
from evidence_tool.store import states
from evidence_tool.store.view import LedgerView, reading
from evidence_tool.store.workspace import Workspace
from evidence_tool.verdict.definitions import Definition
from evidence_tool.verdict.evaluation import TaintFilter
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
    columns: Sequence[str] | str | None = None,
    promoted: bool = False,
) -> list[Answer]:
    """An answer for each asset and partition. Consume only if every one is `usable`.

    An asset may also be `exposure:NAME` or `metric:NAME`. With `wait`, ask again until all are usable or the
    time is up. `on_wait` is given what is not yet usable, whenever that changes.

    With `columns`, a failure that reaches only other columns is a note. With `promoted`, the answer is about
    the promoted copy.
    """
    names = [assets] if isinstance(assets, str) else list(assets)
    if not names:
        raise EvidenceError("The gate needs an asset. Name at least one.")
    if wait and as_of:
        raise EvidenceError("The past does not change, so --wait makes no sense with --as-of. Leave one out.")
    if (columns is not None or promoted) and any(map(is_reader, names)):
        raise EvidenceError("--columns and --promoted are for tables. For a metric, see `lineage trust`.")
    if columns is not None and promoted:
        raise EvidenceError("A promoted partition is judged whole. Leave out --columns or --promoted.")
    keys, read = partitions.expand(partition), None if columns is None else _column_names(columns)
    waiting = Wait(workspace.clock, wait, on_wait)

    def question() -> list[Answer]:
        with reading(workspace, as_of, names, waiting.seconds_left if wait else None) as view:
            if promoted:
                return [answer for name in names for answer in _ask_of_copy(view, name, keys, strict)]
            relevant = _filters(workspace, view, names, read) if read else {}
            return [answer for name in names for answer in ask(view, name, keys, strict, relevant.get(name))]

    while (answers := waiting.ask(question)) is None:
        workspace.clock.sleep(waiting.pause)
    return answers


def is_reader(name: str) -> bool:
    """Whether it names an exposure or a metric."""
    return name.strip().lower().startswith(READER_PREFIXES)


def ask(
    view: LedgerView, name: str, keys: list[str], strict: bool = False, relevant: TaintFilter | None = None
) -> list[Answer]:
    if is_reader(name):
        from evidence_tool.datasets.readers import Readers  # which loads the lineage package

        return Readers(view).answers(name, keys, strict)
    definition = view.find(name)
    if definition is None:
        reason = f"no evidence: the ledger knows no dataset of that name.{view.hint_for(name)}"
        return [Answer(name, key, False, "unknown", "NONE", reason, key) for key in keys]
    view.evaluator.knowledge.load([definition.id], keys)
    answers = [answer_from(view.evaluator.answer(definition.id, key, relevant), key, strict) for key in keys]
    for answer in answers:
        if answer.state == "NONE":
            answer.reason += _hint(view, definition, answer.partition)
    return answers


def _ask_of_copy(view: LedgerView, name: str, keys: list[str], strict: bool) -> list[Answer]:
    definition, copies = view.find(name), PromotedCopies(view)
    if definition is None:
        return ask(view, name, keys, strict)
    view.evaluator.knowledge.load([definition.id], keys)
    reason = "not promoted: policy gives it no `promote_to`"
    return [
        status.answer
        if (status := copies.status(definition, key, strict))
        else Answer(definition.id, key, False, "unknown", "NONE", reason, key)
        for key in keys
    ]


def _column_names(columns: Sequence[str] | str) -> list[str]:
    texts = [columns] if isinstance(columns, str) else columns
    if names := [name.strip() for text in texts for name in text.split(",") if name.strip()]:
        return names
    raise EvidenceError("--columns names no column. Write them as order_id,amount.")


def _filters(
    workspace: Workspace, view: LedgerView, names: list[str], columns: list[str]
) -> dict[str, TaintFilter]:
    from evidence_tool.datasets.column_reach import ColumnReach  # which loads the lineage package

    reach, found = ColumnReach(view, find_target_dir(workspace.project_dir)), {}
    for name in names:
        if definition := view.find(name):
            reach.require_columns(definition, columns)
            found[name] = reach.filter_for(definition, columns)
    return found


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
