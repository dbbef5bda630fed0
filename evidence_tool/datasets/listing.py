"""Looking at datasets, their partitions and their events."""

from msgspec import Struct

from evidence_tool.common import partitions
from evidence_tool.datasets.answers import Answer, answer_from
from evidence_tool.store import states
from evidence_tool.store.states import Event
from evidence_tool.store.transaction import record_expiries
from evidence_tool.store.view import reading
from evidence_tool.store.workspace import Workspace
from evidence_tool.verdict.definitions import Dataset
from evidence_tool.verdict.keys import WHOLE


class Listed(Struct):
    dataset: Dataset
    partitions: list[Answer]


def list_datasets(
    workspace: Workspace,
    partition: str | None = None,
    namespace: str | None = None,
    *,
    after: str | None = None,
    limit: int | None = None,
) -> list[Listed]:
    """Each dataset, with its state at the partition, or by default at its last one.

    For one page of them, give a `limit`, and as `after` the last id of the page before.
    """
    asked = None if partition is None else partitions.single(partition)
    with reading(workspace) as view:
        chosen = [
            known
            for known in view.definitions().values()
            if namespace in (None, known.dataset.namespace) and known.id > (after or "")
        ][:limit]
        last = {} if asked else states.last_keys(view.db, [known.id for known in chosen] if limit else None)
        keys = {known.id: asked or known.stored_key(last.get(known.id, WHOLE)) for known in chosen}
        view.evaluator.knowledge.load_slots(keys.items())
        return [
            Listed(
                known.dataset, [answer_from(view.evaluator.answer(known.id, keys[known.id]), keys[known.id])]
            )
            for known in chosen
        ]


def show_dataset(
    workspace: Workspace,
    name: str,
    partition: str | None = None,
    *,
    after: str | None = None,
    limit: int | None = None,
) -> Listed:
    """One dataset, with its state at each stored partition, or at those given. `after` is a key."""
    asked = None if partition is None else partitions.expand(partition)
    with reading(workspace) as view:
        definition = view.require(name)
        keys = asked or list(dict.fromkeys(map(definition.stored_key, view.keys_of(definition.id))))
        keys = [key for key in keys if key > (after or "")][:limit]
        view.evaluator.knowledge.load([definition.id], keys)
        return Listed(
            definition.dataset, [answer_from(view.evaluator.answer(definition.id, key), key) for key in keys]
        )


def list_events(
    workspace: Workspace,
    name: str | None = None,
    partition: str | None = None,
    limit: int | None = None,
    *,
    after: int | None = None,
    before: int | None = None,
) -> list[Event]:
    """The last `limit` events, or the first ones `after` an id, oldest first. All are `before` that id."""
    keys = () if partition is None else partitions.expand(partition)
    record_expiries(workspace, wait=False)
    with reading(workspace) as view:
        definition = view.require(name) if name else None
        return states.last_events(
            view.db, (*definition.former_ids, definition.id) if definition else (), keys, limit, after, before
        )
