"""What `promote` has to do for one asset, from the ledger alone."""

from collections.abc import Sequence

from msgspec import Struct, field

from evidence_tool.common import partitions
from evidence_tool.datasets.answers import answer_from
from evidence_tool.datasets.promoted import PromotedCopies
from evidence_tool.runs.profiling import partitioning_of
from evidence_tool.store.view import LedgerView
from evidence_tool.verdict.definitions import Definition
from evidence_tool.verdict.evaluation import Evaluation
from evidence_tool.verdict.facts import Copy, Promoted
from evidence_tool.verdict.keys import WHOLE
from evidence_tool.verdict.promotion import Copies, copy_of, holds_version, is_attested
from evidence_tool.verdict.table import TableState
from evidence_tool.warehouse.profiles import EMPTY_FINGERPRINT
from evidence_tool.warehouse.promotion import PromotedPartition, Promotion, PromotionRequest

NO_COLUMN = "It is built by partition, and has no partition column to copy by. Set `partition_column`."


class Plan(Struct):
    definition: Definition
    copies: Copies
    keys: list[str]
    copy: dict[str, Copy] = field(default_factory=dict)
    remove: dict[str, str] = field(default_factory=dict)  # these two give the reason for each
    waiting: dict[str, str] = field(default_factory=dict)
    unattested: list[str] = field(
        default_factory=list
    )  # usable, but no check is known to have seen their rows
    inspect: list[str] = field(default_factory=list)
    refusal: str | None = None

    @property
    def schema(self) -> str:
        return self.definition.policy.promote_to or ""

    @property
    def has_work(self) -> bool:
        return bool(self.copy or self.remove)

    def request(self) -> PromotionRequest:
        definition, profile = self.definition, self.definition.policy.profile
        return PromotionRequest(
            definition.id,
            definition.dataset.relation,
            self.schema,
            None if self.keys == [WHOLE] else partitioning_of(definition, self.keys[-1]),
            {key: copy.fingerprint for key, copy in self.copy.items()},
            list(self.remove),
            self.inspect,
            profile.exclude if profile else (),
        )

    def outcome(self, done: Promotion) -> Promoted:
        """What the copy holds now. The warehouse is believed, where the ledger differs from it."""
        copies, removed, abandoned = {}, [], []
        for key, found in done.partitions.items():
            candidates = (self.copy.get(key), self.copies.unsettled.get(key))
            held = self.copies.held.get(key)
            if found.outcome in ("copied", "already_there"):
                copies[key] = self.copy[key]
            elif found.outcome == "removed":
                removed.append(key)
            elif _is_there(held, found):
                abandoned += [key] * any(candidates)
            elif (planned := candidates[1]) and _is_there(planned, found):
                copies[key] = planned
            else:
                (removed if held else abandoned).append(key)
        return Promoted(
            at=done.at,
            asset=self.definition.id,
            schema=self.schema,
            relation=done.target.relation,
            fresh=not done.existed and bool(self.copies.held),
            copies=copies,
            removed=tuple(removed),
            abandoned=tuple(abandoned),
        )


def plan_for(
    view: LedgerView, promoted: PromotedCopies, definition: Definition, asked: Sequence[str], strict: bool
) -> Plan:
    """`asked` narrows what is copied. Bad rows are withdrawn wherever they are."""
    keys, copies = promoted.keys(definition), promoted.of(definition)
    plan, table = Plan(definition, copies, keys), view.evaluator.knowledge.state(definition.id)
    if keys != [WHOLE] and not definition.partition_column:
        plan.refusal = NO_COLUMN
        return plan
    view.evaluator.knowledge.forget_facts()
    view.evaluator.knowledge.load([definition.id], keys)
    wanted = set(_among(keys, asked))
    for key in keys:
        working, held = promoted.working(definition, key), copies.held.get(key)
        judged = held and promoted.judge(definition, key, held, working)
        is_current = holds_version(held, working) and not (judged and judged.is_bad)
        if held and key == WHOLE:  # the same rows may by now answer for a later key too
            is_current &= promoted.has_rows_of(definition, held, working.partition_key)
        if key in wanted and working.state != "NONE" and not is_current:
            if definition.retired or not working.is_usable(strict):
                plan.waiting[key] = answer_from(working, key, strict).reason
            elif working.evidence is None:
                plan.waiting[key] = "only its producer's word is on record, and no check"
            elif is_attested(working) and _can_be_compared(working, key, table):
                plan.copy[key] = copy_of(working, table)
            else:
                plan.unattested.append(key)
        if judged and judged.is_bad and definition.policy.withdraw and key not in plan.copy:
            plan.remove[key] = judged.reason
    # One look at the copy shows whether it is still there.
    looked_at = {*copies.unsettled, *(wanted & copies.held.keys() if asked else sorted(copies.held)[-1:])}
    plan.inspect = sorted(looked_at.intersection(keys) - plan.copy.keys() - plan.remove.keys())
    return plan


def _can_be_compared(working: Evaluation, key: str, table: TableState) -> bool:
    """Whether its fingerprint is of all of the partition, and made as the copy's will be."""
    version = working.version
    return version is not None and version.recipe == table.recipe and key in (WHOLE, working.partition_key)


def _among(keys: list[str], asked: Sequence[str]) -> list[str]:
    if not asked or keys == [WHOLE] or WHOLE in asked:
        return keys
    period = partitions.period_of(keys[0])
    wanted = {
        regrained
        for key in asked
        for regrained in (partitions.regrain(key, period.grain) if period else [key])
    }
    return [key for key in keys if key in wanted]


def _is_there(copy: Copy | None, found: PromotedPartition) -> bool:
    """After a column is added, the copy's fingerprints are made in another way, and only its counts tell."""
    if copy is None or found.recipe is None:
        return False
    is_comparable = found.recipe == copy.recipe or copy.fingerprint == EMPTY_FINGERPRINT
    return found.fingerprint == copy.fingerprint if is_comparable else found.rows == copy.rows
