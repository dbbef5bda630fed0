"""A plan to fix a range of partitions. Making it changes nothing."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct

from evidence_tool.common import partitions
from evidence_tool.datasets.answers import answer_from
from evidence_tool.datasets.repair import repair_commands, slots_of, tainted_below
from evidence_tool.store import states
from evidence_tool.store.view import LedgerView, reading
from evidence_tool.store.workspace import Workspace
from evidence_tool.verdict.ancestry import children_of, reachable
from evidence_tool.verdict.definitions import Definition
from evidence_tool.verdict.evaluation import Evaluation, State
from evidence_tool.verdict.judge import Slot
from evidence_tool.verdict.keys import WHOLE

_PROBLEMS: dict[State, str] = {"NONE": "missing"}


class Gap(Struct):
    asset: str
    partition: str
    problem: str  # missing, failed, skipped, expired or pending
    reason: str


class Plan(Struct):
    partitions: list[str]
    gaps: list[Gap]
    commands: list[list[str]]
    consumers: dict[str, list[str]]  # each consumer that the gaps hold up, and in which partitions


def backfill(workspace: Workspace, partition: str, assets: Sequence[str] = ()) -> Plan:
    """What is not usable in the range: of all, or of the assets, their ancestors and what those block."""
    keys = partitions.expand(partition)
    with reading(workspace) as view:
        if not view.definitions():
            gaps = [Gap("*", key, "missing", "the ledger is empty") for key in keys]
            return Plan(keys, gaps, [workspace.command("build", partition=partitions.span(keys))], {})
        held = _held(view, _in_scope(view, assets), keys)
        failures = {
            taint.failure
            for evaluation in held.values()
            for taint in (*evaluation.faults, *evaluation.upstream)
        }
        tainted = tainted_below(view, {asset for asset, _ in held}, failures)
        below = [view.evaluator.knowledge.definition(asset) for asset in tainted]
        held |= {slot: found for slot, found in _held(view, below, keys).items() if found.upstream}
        elsewhere = [
            slot
            for slot in slots_of(tainted, keys)
            if not view.evaluator.knowledge.definition(slot[0]).retired
        ]
        commands = repair_commands(workspace, view, [*held, *elsewhere])
        affected = _consumers_held_up(workspace, view, list(held), keys)
    gaps = [
        Gap(asset, key, _PROBLEMS.get(found.state, found.state.lower()), answer_from(found, key).reason)
        for (asset, key), found in held.items()
    ]
    if affected:
        commands = [command for command in commands if command[1] != "dispatch" or command[-1] not in keys]
        dispatch = workspace.command("dispatch", "--retry-failed", partition=partitions.span(keys))
        commands += [dispatch] * (dispatch not in commands)
    return Plan(keys, sorted(gaps, key=lambda gap: (gap.partition, gap.asset)), commands, affected)


def _in_scope(view: LedgerView, assets: Sequence[str]) -> list[Definition]:
    ever, by_partition = states.assets_with_states(view.db), states.last_keys(view.db)
    named = {view.require(name).id for name in assets}
    wanted = reachable(view.graph.parents, named) if named else view.definitions().keys()

    def is_expected(definition: Definition) -> bool:
        """A source that nothing tests is not missing, nor is a table that another job builds whole."""
        asset, dataset = definition.id, definition.dataset
        if asset in named:
            return True
        if definition.retired:
            return False
        if asset in (by_partition if dataset.partitioned else ever):
            return True
        return dataset.has_build and (not by_partition or (bool(named) and asset not in ever))

    return [known for known in view.definitions().values() if known.id in wanted and is_expected(known)]


def _held(view: LedgerView, definitions: list[Definition], keys: list[str]) -> dict[Slot, Evaluation]:
    view.evaluator.knowledge.load([definition.id for definition in definitions], keys)
    found = {}
    for definition in definitions:
        for key in keys if definition.dataset.partitioned else [WHOLE]:
            if not (evaluation := view.evaluator.answer(definition.id, key)).is_usable():
                found[definition.id, key] = evaluation
    return found


def _consumers_held_up(
    workspace: Workspace, view: LedgerView, held: list[Slot], keys: list[str]
) -> dict[str, list[str]]:
    consumers = workspace.config.consumers
    names = {name for consumer in consumers.values() for name in (*consumer.needs, *consumer.produces)}
    ids = {name: found.id if (found := view.find(name)) else name for name in names}
    # Consumers and datasets in one graph, so that a gap is followed through chains.
    feeds = children_of(
        {f"consumer {name}": [ids[need] for need in consumer.needs] for name, consumer in consumers.items()}
    )
    feeds |= {
        f"consumer {name}": [ids[made] for made in consumer.produces] for name, consumer in consumers.items()
    }
    by_key: dict[str, list[str]] = {}
    for asset, key in held:
        by_key.setdefault(key, []).append(asset)
    affected: dict[str, list[str]] = defaultdict(list)
    for key in keys:
        reached = reachable(feeds, [*by_key.get(key, ()), *by_key.get(WHOLE, ())])
        for name in consumers:
            if f"consumer {name}" in reached:
                affected[name].append(key)
    return dict(affected)
