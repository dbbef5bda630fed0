"""`recheck`: take profiles, and run the checks of what has changed. Nothing is built."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import IO, Any

from msgspec import Struct

from evidence_tool.artifacts.manifest import MANIFEST, read_manifest
from evidence_tool.artifacts.run import covers_assets
from evidence_tool.common import partitions
from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.text import join_truncated
from evidence_tool.datasets.answers import Answer, answer_from
from evidence_tool.runs import profiling
from evidence_tool.runs.arguments import DbtArguments
from evidence_tool.runs.generate import Generated, Provenance, record_run
from evidence_tool.runs.process import Dbt, find_dbt
from evidence_tool.runs.profile_facts import profile_facts
from evidence_tool.runs.profiling import Wanted
from evidence_tool.runs.retesting import plan_retests, retested
from evidence_tool.store.transaction import transaction
from evidence_tool.store.view import LedgerView, reading
from evidence_tool.store.workspace import Workspace
from evidence_tool.verdict.ancestry import reachable
from evidence_tool.verdict.definitions import Definition
from evidence_tool.verdict.evaluation import Evaluation
from evidence_tool.verdict.facts import Profiled
from evidence_tool.verdict.judge import Slot
from evidence_tool.verdict.keys import WHOLE
from evidence_tool.verdict.policy import ProfilePolicy, policy_for
from evidence_tool.verdict.table import newest_label
from evidence_tool.verdict.wording import describe_restatement, short_name


class Restated(Struct):
    """A partition whose rows have changed, or whose checks had yet to see them."""

    answer: Answer  # as it stands afterwards
    change: str | None


class Rechecked(Struct):
    profiled: list[str] = []
    failures: dict[str, str] = {}  # why an asset has no profile
    restated: list[Restated] = []
    run_ids: list[str] = []

    @property
    def ok(self) -> bool:
        return not self.failures and all(change.answer.usable for change in self.restated)


def recheck(
    workspace: Workspace,
    assets: Sequence[str] | str = (),
    partition: str | None = None,
    dbt_args: Sequence[str] = (),
    *,
    dbt: str | None = None,
    output: IO[Any] | None = None,
) -> Rechecked:
    """For the assets named, else all that policy profiles. With no partition, whole tables are read."""
    keys = partitions.expand(partition) if partition else []
    with rechecker(workspace, dbt_args, dbt, output) as checker:
        with reading(workspace) as view:
            chosen = checker.choose(view, [assets] if isinstance(assets, str) else assets)
            wanted = [
                checker.wanted(view, definition, profiling.as_last_profiled(view, definition, keys))
                for definition in chosen
            ]
        facts = checker.profile(wanted)
        with reading(workspace) as view:
            asked = [slot for request in wanted for slot in _slots_asked(view, request)]
        return checker.recheck(facts, asked)


@contextmanager
def rechecker(
    workspace: Workspace, dbt_args: Sequence[str], dbt: str | None, output: IO[Any] | None
) -> Iterator["Rechecker"]:
    arguments = DbtArguments(dbt_args, workspace.project_dir, None)
    with Dbt(find_dbt(dbt), {}) as program:
        yield Rechecker(workspace, program, arguments, output)


def is_unchecked(evaluation: Evaluation) -> bool:
    return not {"changed_since_checked", "checks_not_run"}.isdisjoint(evaluation.reason_codes)


class Rechecker:
    def __init__(
        self,
        workspace: Workspace,
        program: Dbt,
        arguments: DbtArguments,
        output: IO[Any] | None,
        provenance: Provenance | None = None,
    ) -> None:
        self.workspace, self.connection = workspace, profiling.connection_of(program, arguments)
        self._program, self._arguments, self._output, self._provenance = (
            program,
            arguments,
            output,
            provenance,
        )
        self.project = arguments.project_name
        self._policies: dict[str, ProfilePolicy | None] | None = None

    def policy_of(self, definition: Definition) -> ProfilePolicy | None:
        """As evidence.yml has it now, where dbt's last manifest is at hand. Otherwise as it is on record."""
        if self._policies is None:
            target_dir, rules = self._arguments.target_dir, self.workspace.config.policy
            assets = read_manifest(target_dir).project.assets if (target_dir / MANIFEST).exists() else {}
            self._policies = {asset.id: policy_for(asset, rules).profile for asset in assets.values()}
        recorded = definition.policy.profile
        return (
            recorded and self._policies.get(definition.id, recorded)
            if profiling.can_be_profiled(definition)
            else None
        )

    def choose(self, view: LedgerView, names: Sequence[str]) -> list[Definition]:
        named = list({(found := view.require(name)).id: found for name in names}.values())
        how = "Give it `profile: true` in evidence.yml's policy, and record a run."
        if lacking := [short_name(definition.id) for definition in named if not self.policy_of(definition)]:
            raise EvidenceError(
                f"No profile is kept of {join_truncated(lacking)}, so no change can be seen. {how}"
            )
        if chosen := named or [
            definition
            for definition in view.definitions().values()
            if self.policy_of(definition) and self.is_here(definition)
        ]:
            return chosen
        raise EvidenceError(
            "No asset is profiled. Set `profile: true` in evidence.yml's policy, and record a run."
        )

    def is_here(self, definition: Definition) -> bool:
        """Whether it is of this dbt project, and not of another on the same ledger."""
        return definition.project == self.project

    def wanted(self, view: LedgerView, definition: Definition, keys: Sequence[str]) -> Wanted:
        policy, table = (
            self.policy_of(definition) or ProfilePolicy(),
            view.evaluator.knowledge.state(definition.id),
        )
        if not definition.divided:
            keys = [newest_label(definition, table)]
        elif not keys and table.whole.work:
            keys = [WHOLE]
        return profiling.wanted(view, definition, policy, keys, every=False)

    def profile(self, wanted: Sequence[Wanted]) -> list[Profiled]:
        """Take the profiles, and put them on record."""
        self.workspace.progress("Taking profiles")
        taken = profiling.take(self.connection, wanted)
        self.workspace.progress("")
        if self._program.interrupted:
            raise EvidenceError("Interrupted. No profile was recorded.")
        with transaction(self.workspace) as ledger:
            facts = profile_facts(ledger, ledger.evaluator, taken)
            ledger.add(facts)
        return facts

    def recheck(
        self,
        facts: Sequence[Profiled],
        others: Iterable[Slot] = (),
        is_due: Callable[[Evaluation], bool] = is_unchecked,
    ) -> Rechecked:
        """Run the checks that the profiles' changes call for, and those of the other slots that are due."""
        result = Rechecked([fact.asset for fact in facts if not fact.failure], {}, [], [])
        result.failures = {fact.asset: fact.failure for fact in facts if fact.failure}
        with reading(self.workspace) as view:
            changed = [slot for fact in facts for slot in _slots_changed(view, fact)]
            due: dict[str, list[str]] = {}
            for asset, key in dict.fromkeys([*changed, *_shown_by_views(view, changed), *others]):
                definition = view.evaluator.knowledge.definition(asset)
                if (
                    definition.has_checks
                    and self.is_here(definition)
                    and is_due(view.evaluator.evaluate(asset, key))
                ):
                    due.setdefault(asset, []).append(key)
            known = {asset: set(view.keys_of(asset)) for asset in due}
            definitions = {asset: view.evaluator.knowledge.definition(asset) for asset in due}
        result.run_ids = [generated.run_id for generated in self._retest(due, known, definitions)]
        with reading(self.workspace) as view:
            for asset, key in sorted(
                {*changed, *((name, key) for name, keys in due.items() for key in keys)}
            ):
                evaluation = view.evaluator.evaluate(asset, key)
                if evaluation.state != "NONE":
                    result.restated.append(
                        Restated(answer_from(evaluation, key), describe_restatement(evaluation.version))
                    )
        return result

    def _retest(
        self,
        due: Mapping[str, list[str]],
        known: Mapping[str, set[str]],
        definitions: Mapping[str, Definition],
    ) -> Iterator[Generated]:
        for keys, assets in plan_retests(due, known):
            chosen = [definitions[asset] for asset in assets]
            try:
                with retested(self._program, self._arguments, chosen, keys, self._output) as run:
                    if covers_assets(run):
                        yield record_run(self.workspace, run, keys, False, self._provenance)
            except EvidenceError as error:  # these stay blocked, and the answers say so
                warnings.warn(str(error), RuntimeWarning, stacklevel=2)
                return


def _slots_asked(view: LedgerView, wanted: Wanted) -> list[Slot]:
    """An earlier profile may have found a change that is not yet checked."""
    definition = wanted.definition
    keys = view.keys_of(definition.id) if wanted.request.every_partition else wanted.keys
    return [(definition.id, key) for key in keys]


def _slots_changed(view: LedgerView, fact: Profiled) -> list[Slot]:
    knowledge = view.evaluator.knowledge
    definition, keys = knowledge.definition(fact.asset), [key for key, _, _ in fact.new_versions()]
    if not fact.divided and any(fact.unexplained_changes()):
        keys += _keys_now_stale(view, definition)
    elif restated := set(keys):  # a month's days may have checks of their own
        keys += [key for key in view.keys_of(fact.asset) if restated.intersection(partitions.enclosing(key))]
    return [(fact.asset, key) for key in dict.fromkeys(keys)]


def _shown_by_views(view: LedgerView, changed: Sequence[Slot]) -> Iterator[Slot]:
    """A view changes with the table below it, whether or not it has a profile of its own."""
    by_asset: dict[str, set[str]] = {}
    for asset, key in changed:
        by_asset.setdefault(asset, set()).add(key)
    knowledge = view.evaluator.knowledge
    for asset, keys in by_asset.items():
        for below in sorted(reachable(view.graph.views_of, [asset]) - {asset}):
            definition = knowledge.definition(below)
            by_key = definition.divided and knowledge.definition(asset).divided
            yield from (
                (below, key) for key in (sorted(keys) if by_key else _keys_now_stale(view, definition))
            )


def _keys_now_stale(view: LedgerView, definition: Definition) -> list[str]:
    """After a change of the whole table, one run of its checks answers for every key."""
    if not definition.divided:
        return [newest_label(definition, view.evaluator.knowledge.state(definition.id))]
    keys = view.keys_of(definition.id)
    return [key for key in keys if key != WHOLE][-1:] or keys
