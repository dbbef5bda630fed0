"""`promote`: copy the usable partitions to the promoted schema, and put that on record."""

import warnings
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import IO, Any, Literal

from msgspec import Struct, field

from evidence_tool.common import partitions
from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.text import join_truncated
from evidence_tool.datasets.promoted import PromotedCopies
from evidence_tool.runs.profiling import can_be_profiled
from evidence_tool.runs.promotion_plan import Plan, plan_for
from evidence_tool.runs.recheck import Rechecker, is_unchecked, rechecker
from evidence_tool.runs.status_tables import refresh_status
from evidence_tool.store.transaction import transaction
from evidence_tool.store.view import LedgerView, reading
from evidence_tool.store.workspace import Workspace
from evidence_tool.verdict.definitions import Definition
from evidence_tool.verdict.evaluation import Evaluation
from evidence_tool.verdict.facts import Promoted
from evidence_tool.verdict.judge import Slot
from evidence_tool.verdict.keys import WHOLE
from evidence_tool.verdict.promotion import is_attested
from evidence_tool.verdict.table import newest_label
from evidence_tool.verdict.wording import short_name
from evidence_tool.warehouse import promotion as warehouse
from evidence_tool.warehouse.failures import Failure

Action = Literal["copied", "removed", "waiting", "failed"]

_CHANGED = "the working table no longer has the rows that were checked. Run `evidence_tool recheck`"
_UNATTESTED = "no profile shows which rows its checks saw"


class Step(Struct):
    """What became of one partition. In a dry run, what would."""

    asset: str
    partition: str
    action: Action
    detail: str = ""
    rows: int | None = None


class Promotions(Struct):
    steps: list[Step] = field(default_factory=list)
    status_tables: dict[str, str | None] = field(default_factory=dict)  # by schema, why it was not written
    dry_run: bool = False

    @property
    def ok(self) -> bool:
        """All that was usable is promoted. What waits for the gate is no failure."""
        return not any(step.action == "failed" for step in self.steps) and not any(
            self.status_tables.values()
        )


def promote(
    workspace: Workspace,
    assets: Sequence[str] | str = (),
    partition: str | None = None,
    dbt_args: Sequence[str] = (),
    *,
    strict: bool = False,
    dry_run: bool = False,
    dbt: str | None = None,
    output: IO[Any] | None = None,
) -> Promotions:
    """For the assets named, else all that policy promotes. The status tables are written afterwards."""
    keys = partitions.expand(partition) if partition else []
    if not dry_run:
        workspace.signing_key  # noqa: B018 (an unusable one is refused before any rows are copied)
    with rechecker(workspace, dbt_args, dbt, output) as checker:
        promoter = Promoter(checker, [assets] if isinstance(assets, str) else assets, keys, strict)
        return promoter.dry_run() if dry_run else promoter.run()


def require_promotion(workspace: Workspace) -> None:
    config = workspace.config
    if not (config.status_schema or any(rule.promote_to for rule in config.policy)):
        raise EvidenceError("Nothing is to be promoted. Set `promote_to` in evidence.yml's policy.")


class Promoter:
    def __init__(
        self, checker: Rechecker, names: Sequence[str] = (), keys: Sequence[str] = (), strict: bool = False
    ) -> None:
        self._checker, self._workspace = checker, checker.workspace
        self._names, self._keys, self._strict = names, keys, strict
        self._steps: dict[Slot, Step] = {}

    def dry_run(self) -> Promotions:
        plans = self._plans()
        targets = warehouse.plan_promotions(
            self._checker.connection.target_dir, [plan.request() for plan in plans]
        )
        for plan, target in zip(plans, targets, strict=True):
            if isinstance(target, Failure):
                self._fail(plan, target)
                continue
            for key, copy in plan.copy.items():
                self._note(plan, key, "copied", f"to {target.relation}", copy.rows)
            for key in plan.unattested:
                self._note(plan, key, "copied", f"to {target.relation}, if it passes its checks again")
            for key, reason in plan.remove.items():
                self._note(plan, key, "removed", reason)
        return Promotions(self._sorted_steps(), dry_run=True)

    def run(self) -> Promotions:
        plans = self._plans()
        if any(plan.unattested for plan in plans):
            self._attest(plans)
            plans = self._plans()
        if self._carry_out(plans):
            # The copy was not as the ledger had it, as after a kill or a drop.
            self._carry_out([plan for plan in self._plans() if plan.has_work and not self._has_failed(plan)])
        self._workspace.progress("Writing evidence_status")
        written = refresh_status(self._workspace, self._checker.connection, self._checker.project)
        self._workspace.progress("")
        return Promotions(self._sorted_steps(), describe_failures(written))

    def _plans(self) -> list[Plan]:
        with reading(self._workspace) as view:
            promoted = PromotedCopies(view)
            plans = [
                plan_for(view, promoted, definition, self._keys, self._strict)
                for definition in self._chosen(view)
            ]
        self._steps = {slot: step for slot, step in self._steps.items() if step.action != "waiting"}
        for plan in plans:
            for key, reason in plan.waiting.items():
                self._steps.setdefault(
                    (plan.definition.id, key), Step(plan.definition.id, key, "waiting", reason)
                )
            if plan.refusal:
                self._note(plan, WHOLE, "failed", plan.refusal)
        return [plan for plan in plans if plan.has_work or plan.inspect or plan.unattested]

    def _chosen(self, view: LedgerView) -> list[Definition]:
        named = list({(found := view.require(name)).id: found for name in self._names}.values())
        how = "Set `promote_to` in evidence.yml's policy, and record a run."
        if lacking := [short_name(definition.id) for definition in named if not definition.policy.promote_to]:
            raise EvidenceError(f"Policy does not promote {join_truncated(lacking)}. {how}")
        chosen = named or [
            definition
            for definition in view.definitions().values()
            if definition.policy.promote_to
            and self._checker.is_here(definition)
            and can_be_profiled(definition)
        ]
        if not (chosen or self._workspace.config.status_schema):
            raise EvidenceError(f"No asset on record is to be promoted. {how}")
        return chosen

    def _attest(self, plans: list[Plan]) -> None:
        """Rows that `build` did not profile get a profile now, and then their checks again."""
        checker = self._checker
        with reading(self._workspace) as view:
            wanted = [
                checker.wanted(view, plan.definition, plan.unattested) for plan in plans if plan.unattested
            ]
        slots = [(request.definition.id, key) for request in wanted for key in request.keys]
        checker.recheck(checker.profile(wanted), slots, partial(_needs_its_checks, set(slots)))

    def _carry_out(self, plans: list[Plan]) -> bool:
        """Whether the copies held anything that the plans did not expect."""
        for plan in plans:
            for key in plan.unattested:
                self._note(plan, key, "failed", _UNATTESTED)
        plans = [plan for plan in plans if plan.has_work or plan.inspect]
        if not plans:
            return False
        self._record_intent(plans)
        self._workspace.progress("Promoting")
        results = warehouse.promote(self._checker.connection, [plan.request() for plan in plans])
        self._workspace.progress("")
        done = []
        for plan, result in zip(plans, results, strict=True):
            if isinstance(result, Failure):
                self._fail(plan, result)
            else:
                self._note_outcomes(plan, result)
                done.append((plan, plan.outcome(result)))
        self._record(done)
        self._profile_changed(plans)
        return any(
            fact.fresh or fact.copies.keys() - plan.copy.keys() or set(fact.removed) - plan.remove.keys()
            for plan, fact in done
        )

    def _record_intent(self, plans: list[Plan]) -> None:
        """If this is killed after the warehouse commits, the next run must know which rows may be there."""
        now = datetime.now(UTC)
        with transaction(self._workspace) as ledger:
            ledger.append(
                [
                    Promoted(
                        at=now, asset=plan.definition.id, schema=plan.schema, planned=True, copies=plan.copy
                    )
                    for plan in plans
                    if plan.copy and plan.copy != plan.copies.unsettled
                ]
            )

    def _record(self, done: list[tuple[Plan, Promoted]]) -> None:
        news = [
            (plan, fact) for plan, fact in done if fact.fresh or fact.copies or fact.removed or fact.abandoned
        ]
        if not news:
            return
        with transaction(self._workspace) as ledger:
            ledger.append([fact for _, fact in news])
            notes: dict[Slot, str] = {}
            for plan, fact in news:
                label = newest_label(plan.definition, ledger.evaluator.knowledge.state(fact.asset))
                for keys, words in ((fact.copies, "promoted to"), (fact.removed, "removed from")):
                    notes |= {
                        (fact.asset, label if key == WHOLE else key): f"{words} {fact.relation}"
                        for key in keys
                    }
            ledger.announce(notes)

    def _profile_changed(self, plans: list[Plan]) -> None:
        """The gate must not go on saying yes to rows that are now known to have been replaced."""
        changed = [(asset, key) for (asset, key), step in self._steps.items() if step.detail == _CHANGED]
        with reading(self._workspace) as view:
            wanted = [
                self._checker.wanted(view, plan.definition, keys)
                for plan in plans
                if (keys := [key for asset, key in changed if asset == plan.definition.id])
            ]
        if wanted:
            self._checker.profile(wanted)

    def _note_outcomes(self, plan: Plan, result: warehouse.Promotion) -> None:
        for key, found in result.partitions.items():
            if found.outcome in ("copied", "already_there"):
                self._note(plan, key, "copied", f"to {result.target.relation}", found.rows)
            elif found.outcome == "removed":
                self._note(plan, key, "removed", plan.remove[key])
            elif found.outcome == "changed":
                self._note(plan, key, "failed", _CHANGED)
        if result.refusal:
            self._fail(plan, result.refusal, plan.copy)

    def _fail(self, plan: Plan, failure: Failure, keys: Iterable[str] = ()) -> None:
        if failure.detail:
            warnings.warn(f"{short_name(plan.definition.id)}: {failure.detail}", RuntimeWarning, stacklevel=2)
        for key in list(keys) or [*plan.copy, *plan.remove, *plan.unattested] or plan.inspect:
            self._note(plan, key, "failed", failure.reason)

    def _has_failed(self, plan: Plan) -> bool:
        steps = (self._steps.get((plan.definition.id, key)) for key in (*plan.copy, *plan.remove))
        return all(step and step.action == "failed" for step in steps)

    def _note(self, plan: Plan, key: str, action: Action, detail: str, rows: int | None = None) -> None:
        self._steps[plan.definition.id, key] = Step(plan.definition.id, key, action, detail, rows)

    def _sorted_steps(self) -> list[Step]:
        return [self._steps[slot] for slot in sorted(self._steps)]


def describe_failures(written: dict[str, Failure | None]) -> dict[str, str | None]:
    return {
        schema: f"{failure.reason} {failure.detail}".strip() if failure else None
        for schema, failure in written.items()
    }


def _needs_its_checks(unattested: set[Slot], evaluation: Evaluation) -> bool:
    is_waiting = (evaluation.asset, evaluation.partition_key) in unattested or not is_attested(evaluation)
    return is_unchecked(evaluation) or (evaluation.version is not None and is_waiting)
