"""The commands that make blocked partitions usable again: the causes first, then all that read them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from evidence_tool.artifacts.model import FRESHNESS, PRODUCER
from evidence_tool.artifacts.project import read_project_file
from evidence_tool.common import partitions
from evidence_tool.store.view import LedgerView
from evidence_tool.store.workspace import Workspace
from evidence_tool.verdict.ancestry import reachable
from evidence_tool.verdict.build_faults import RECALLED, awaits_reload
from evidence_tool.verdict.definitions import EXTERNAL, Definition
from evidence_tool.verdict.judge import Slot
from evidence_tool.verdict.keys import WHOLE, covers, is_before, may_share_rows
from evidence_tool.verdict.table import TableState
from evidence_tool.verdict.taints import Failure, Taint

SOURCES_OPTION = ("--sources", "target/sources.json")

_LONGEST_SELECTION = 8  # past that, dbt's `name+` stands for a model with all its descendants

Command = list[str]


class _Batch(NamedTuple):
    """What one dbt build can do together. It must follow those of every lower stage."""

    stage: int
    key: str
    full_refresh: bool


def tainted_below(
    view: LedgerView, roots: Iterable[str], failures: Collection[Failure]
) -> dict[str, list[Taint]]:
    """The descendants that the failures still block, each with the taints by which they do."""
    knowledge, roots = view.evaluator.knowledge, list(roots)
    below = reachable(view.graph.children, roots) if failures else set()
    knowledge.load_states(below)
    found = {}
    for asset in view.graph.in_order(below):
        state = knowledge.state(asset)
        if taints := [
            taint
            for taint in state.inherited
            if taint.is_open and not taint.unconfirmed and taint.failure in failures
            if not _is_yet_to_come(taint, state)
        ]:
            found[asset] = taints
    return found


def slots_of(tainted: dict[str, list[Taint]], keys: Collection[str]) -> list[Slot]:
    """`keys` stand in where a taint is on the whole table."""
    return [
        (asset, key)
        for asset, taints in tainted.items()
        for taint in taints
        for key in (keys if taint.key == WHOLE else [taint.key])
    ]


def repair_commands(
    workspace: Workspace, view: LedgerView, slots: Iterable[Slot], unconfirmed: bool = False
) -> list[Command]:
    """With `unconfirmed`, they also end the notes `upstream_changed` and `rebuild_unconfirmed`."""
    return _Repair(workspace, view, unconfirmed).commands(slots)


class _Repair:
    def __init__(self, workspace: Workspace, view: LedgerView, unconfirmed: bool) -> None:
        self._workspace, self._view, self._unconfirmed = workspace, view, unconfirmed
        self._knowledge = view.evaluator.knowledge
        self._keys: dict[str, set[str]] = defaultdict(set)  # what must be built, or loaded
        self._refreshed: set[str] = set()
        self._open: dict[str, list[Taint]] = {}
        names = {name for consumer in workspace.config.consumers.values() for name in consumer.produces}
        self._produced = {found.id for name in names if (found := view.find(name))}

    def commands(self, slots: Iterable[Slot]) -> list[Command]:
        self._collect(slots)
        loads = {definition.id: list(self._reports(definition)) for definition in self._in_order()}
        reports = [command for commands in loads.values() for command in commands]
        self._add_views(
            asset for asset in loads if loads[asset] or self._knowledge.definition(asset).dataset.has_build
        )
        definitions = self._in_order()
        stale = {definition.id for definition in definitions if self._is_stale(definition)}
        dispatch = []
        if produced := sorted(
            key for asset in self._produced & self._keys.keys() for key in self._keys[asset]
        ):
            dispatch = [
                self._workspace.command("dispatch", "--retry-failed", partition=span)
                for span in partitions.spans(produced)
            ]
        return (
            reports
            + [["dbt", "source", "freshness"]] * bool(stale)
            + self._builds(definitions, stale)
            + dispatch
        )

    def _in_order(self) -> list[Definition]:
        return [self._knowledge.definition(asset) for asset in self._view.graph.in_order(self._keys)]

    def _add_views(self, changed: Iterable[str]) -> None:
        """A view that is usable now will show new rows, which its checks must see."""
        graph = self._view.graph
        keys = {asset: self._keys[asset] for asset in changed}
        for view in graph.in_order(reachable(graph.views_of, keys) & graph.shown_by.keys()):
            definition = self._knowledge.definition(view)
            shown = {
                definition.stored_key(key) for parent in graph.shown_by[view] for key in keys.get(parent, ())
            }
            keys[view] = shown.union(keys.get(view, ()))
            if definition.has_checks:
                self._keys[view] |= shown

    def _collect(self, slots: Iterable[Slot]) -> None:
        """Follow each taint up through the partitions that still hold it, to where it began."""
        pending = list(slots)
        self._knowledge.load_states({asset for asset, _ in pending})
        while pending:
            asset, key = pending.pop()
            definition = self._knowledge.definition(asset)
            key = definition.stored_key(key)
            if key in self._keys[definition.id]:
                continue
            self._keys[definition.id].add(key)
            taints = [taint for taint in self._standing(definition.id) if taint.reaches(key)]
            if any(taint.unconfirmed for taint in taints) or (
                key == WHOLE and definition.changes == "partitions" and any(taint.copied for taint in taints)
            ):
                self._refreshed.add(definition.id)
            for taint in taints:
                if taint.failure.asset == definition.id and _needs_its_own_key(taint, definition):
                    pending.append((definition.id, taint.failure.key))
            pending += self._parents_holding(definition, key, {taint.failure for taint in taints})

    def _parents_holding(self, definition: Definition, key: str, failures: set[Failure]) -> Iterator[Slot]:
        """Those that hold one of the failures, or another that a rebuild would read."""
        for parent in self._view.graph.parents.get(definition.id, ()):
            by_key = definition.divided and not definition.reads.get(parent) and key != WHOLE
            for taint in self._standing(parent):
                is_in_the_way = parent in definition.reads and self._spoils_reader(parent, taint, key)
                if (taint.failure in failures or is_in_the_way) and (not by_key or taint.reaches(key)):
                    yield parent, self._key_to_fix(parent, taint, key, by_key)

    def _spoils_reader(self, asset: str, taint: Taint, key: str) -> bool:
        (passed_on,) = self._knowledge.state(asset).with_grants([taint])
        is_waived = any(grant.until > self._view.now and covers(grant.key, key) for grant in passed_on.grants)
        return taint.scope == "rows" and not is_waived

    def _key_to_fix(self, parent: str, taint: Taint, key: str, by_key: bool) -> str:
        """For a reader at `key`. One that reads all needs all rebuilt, where the taint has no bounds."""
        if (
            taint.key != WHOLE
            and not taint.onwards
            and not _is_yet_to_come(taint, self._knowledge.state(parent))
        ):
            return taint.key
        definition = self._knowledge.definition(parent)
        builds_a_part = definition.divided and definition.changes in ("partitions", "unknown")
        return WHOLE if not by_key and (taint.cleared or (taint.copied and builds_a_part)) else key

    def _standing(self, asset: str) -> list[Taint]:
        if asset not in self._open:
            taints = self._knowledge.state(asset).taints
            policy = self._knowledge.definition(asset).policy
            self._open[asset] = [
                taint
                for taint in taints
                if taint.is_open and (self._unconfirmed or not taint.unconfirmed)
                if self._unconfirmed or not taint.outdated or policy.blocks(taint.failure.code)
            ]
        return self._open[asset]

    def _reports(self, definition: Definition) -> Iterator[Command]:
        """What dbt does not build must be loaded again, and its producer must say so."""
        if definition.dataset.kind not in (EXTERNAL, "source") or definition.id in self._produced:
            return
        taints = [taint for taint in self._standing(definition.id) if taint.failure.asset == definition.id]
        said = list(filter(awaits_reload, taints))
        has_other_means = definition.has_checks or self._is_stale(definition) or definition.reads
        keys = [
            key
            for key in self._keys[definition.id]
            if not has_other_means
            or any(taint.reaches(key) for taint in said)
            or self._view.evaluator.facts_at(definition.id, key).started
        ]
        for span in partitions.spans(keys):
            for step in ("begin", "ready"):
                yield self._workspace.command("dataset", step, definition.id, partition=span)

    def _is_stale(self, definition: Definition) -> bool:
        faults = self._knowledge.state(definition.id).faults
        return any(fault.result and fault.result.check.kind == FRESHNESS for fault in faults)

    def _builds(self, definitions: list[Definition], stale: set[str]) -> list[Command]:
        own_project = str(read_project_file(self._workspace.project_dir).get("name") or "")
        if not any(
            definition.project == own_project for definition in self._knowledge.all_definitions().values()
        ):
            own_project = ""
        batches: dict[str, list[_Batch]] = {}
        selections: dict[_Batch, list[Definition]] = defaultdict(list)
        for definition in definitions:
            batches[definition.id] = self._batches(definition, batches)
            dataset = definition.dataset
            runs_something = (
                dataset.has_build
                or definition.has_checks
                or definition.id in stale
                or (definition.placeholder and dataset.kind != EXTERNAL)
            )
            if runs_something and not definition.retired and own_project in ("", definition.project):
                for batch in batches[definition.id]:
                    selections[batch].append(definition)
        alike: dict[tuple[int, bool, tuple[str, ...]], list[str]] = defaultdict(list)
        for batch, selected in selections.items():
            alike[batch.stage, batch.full_refresh, self._selectors(selected)].append(batch.key)
        ordered = sorted(
            (stage, span != WHOLE, span, refresh, names)
            for (stage, refresh, names), keys in alike.items()
            for span in partitions.spans(keys)
        )
        options = SOURCES_OPTION if stale else ()
        return [
            self._workspace.command(
                "build", *options, "--", *["--full-refresh"] * refresh, "--select", *names, partition=span
            )
            for _, _, span, refresh, names in ordered
        ]

    def _keys_to_build(self, definition: Definition) -> list[str]:
        keys = sorted(self._keys[definition.id])
        if definition.divided or not definition.dataset.has_build:
            return keys
        # One build of a table with no partitions answers for every earlier day.
        recalled = {
            taint.failure.key
            for taint in self._standing(definition.id)
            if _needs_its_own_key(taint, definition)
        }
        times = [key for key in keys if partitions.period_of(key)]
        return [key for key in keys if key in recalled or key not in times[:-1]]

    def _batches(self, definition: Definition, earlier: dict[str, list[_Batch]]) -> list[_Batch]:
        keys = self._keys_to_build(definition)
        can_refresh = definition.dataset.kind == "model" and definition.changes in ("unknown", "partitions")
        if not (can_refresh and definition.id in self._refreshed):
            return [self._batch(definition, key, False, earlier) for key in keys]
        # With a partition, a full refresh could cut the table down to it. So its partitions follow.
        refresh = self._batch(definition, WHOLE, True, earlier)
        return [refresh, *(_Batch(refresh.stage + 1, key, False) for key in keys if key != WHOLE)]

    def _batch(
        self, definition: Definition, key: str, refresh: bool, earlier: dict[str, list[_Batch]]
    ) -> _Batch:
        stage = 0
        for parent in self._view.graph.parents.get(definition.id, ()):
            by_key = (
                definition.divided
                and not definition.reads.get(parent)
                and not refresh
                and self._knowledge.definition(parent).divided
            )
            for batch in earlier.get(parent, ()):
                if not by_key or may_share_rows(batch.key, key):
                    stage = max(stage, batch.stage + ((batch.key, batch.full_refresh) != (key, refresh)))
        return _Batch(stage, key, refresh)

    def _selectors(self, selected: list[Definition]) -> tuple[str, ...]:
        """`selected` has parents first."""
        if not any(definition.dataset.has_build or definition.has_checks for definition in selected):
            return tuple(
                sorted(f"{definition.dataset.selector}+" for definition in selected)
            )  # else dbt runs nothing
        if len(selected) <= _LONGEST_SELECTION:
            return tuple(sorted({definition.dataset.selector for definition in selected}))
        graph, whole = self._view.graph, set[str]()
        for definition in reversed(selected):
            children = map(self._knowledge.definition, graph.children.get(definition.id, ()))
            if all(child.id in whole or child.retired or not child.dataset.has_build for child in children):
                whole.add(definition.id)
        return tuple(
            sorted(
                definition.dataset.selector
                + "+" * (definition.id in whole and definition.id in graph.children)
                for definition in selected
                if whole.isdisjoint(definition.dataset.parents)
            )
        )


def _is_yet_to_come(taint: Taint, state: TableState) -> bool:
    """A model that reads back taints later partitions too. To build those now would release them too soon."""
    last = state.furthest_key
    return last is not None and is_before(last, taint.key) and taint.key != taint.failure.key


def _needs_its_own_key(taint: Taint, definition: Definition) -> bool:
    """Whether only a run for the very partition that failed can end it."""
    failure = taint.failure
    # With a key, a check that failed on the whole table may look at just that partition.
    of_keyless_run = failure.key == WHOLE and failure.check not in ("", PRODUCER) and definition.divided
    return failure.asset == definition.id and (
        failure.code == RECALLED or (taint.scope == "rows" and (taint.key != WHOLE or of_keyless_run))
    )
