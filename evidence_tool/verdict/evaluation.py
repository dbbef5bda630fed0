"""The decision for one partition at one moment, with its causes."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from evidence_tool.artifacts.model import UNIT
from evidence_tool.verdict import findings
from evidence_tool.verdict.build_faults import EMPTIED, RECALLED
from evidence_tool.verdict.evidence import Evidence, Question, evidence_for, profiled_facts
from evidence_tool.verdict.facts import DAWN, NEVER, Hold, Measured, Report, Waived, Work
from evidence_tool.verdict.keys import WHOLE, covers, may_share_rows
from evidence_tool.verdict.policy import AssetPolicy
from evidence_tool.verdict.reasons import EFFECTS, REASONS
from evidence_tool.verdict.record import Ancestor, Check, Decision, Effect, Status
from evidence_tool.verdict.table import Fault
from evidence_tool.verdict.taints import MOST_ALIKE, OUTDATED, Grant, Taint, grants_for, nearest_first

State = Literal["NONE", "PENDING", "READY", "CONSUMED", "FAILED", "SKIPPED", "EXPIRED"]
Basis = Literal["evidence", "producer", "operator"]
Verdict = Literal["release", "note", "waived", "unknown", "blocked"]
VERDICTS: tuple[Verdict, ...] = ("release", "note", "waived", "unknown", "blocked")  # from best to worst
USABLE: tuple[State, ...] = ("READY", "CONSUMED")
TaintFilter = Callable[[Taint], bool]

_OUTCOMES: dict[Effect, tuple[Status, Decision, State, Verdict]] = {
    "fail": ("failed", "block", "FAILED", "blocked"),
    "block": ("skipped", "block", "SKIPPED", "blocked"),
    "note": ("warning", "continue_with_note", "READY", "note"),
    "none": ("passed", "release", "READY", "release"),
}
_RANK = {code: rank for rank, code in enumerate(REASONS)}


class Evaluation(Struct, gc=False):
    asset: str
    partition_key: str
    decided_by: str  # the stored partition that the answer comes from
    source: str = ""  # see `PartitionFacts.source`. Consumers run again only when it changes
    settled: State = "NONE"  # the state, but for any producer at work
    verdict: Verdict = "unknown"
    basis: Basis | None = None
    status: Status = "skipped"
    decision: Decision | None = None
    reason_codes: list[str] = field(default_factory=list)
    changed_effects: dict[str, Effect] = field(default_factory=dict)
    evidence: Evidence | None = None
    checks: list[Check] = field(default_factory=list)
    missing_checks: list[str] = field(default_factory=list)
    faults: list[Taint] = field(default_factory=list)  # its own failures that stand
    upstream: list[Taint] = field(default_factory=list)  # these three are nearest first
    waived_upstream: list[tuple[Taint, Grant]] = field(default_factory=list)
    unconfirmed: list[Taint] = field(default_factory=list)
    outdated: list[Taint] = field(default_factory=list)
    elsewhere: list[Taint] = field(default_factory=list)  # which spoil only columns that were not asked about
    profile_failure: str | None = None
    statement: Report | Hold | None = None  # what a producer or an operator said, where that decides
    waiver: Grant | None = None  # its own, which covers all that blocks it
    waivable: list[Waived] = field(default_factory=list)  # what a waiver given now would cover
    pending_since: datetime | None = None
    expires_at: datetime | None = None
    recheck_at: datetime = NEVER  # when the mere passing of time next changes it

    @property
    def state(self) -> State:
        return "PENDING" if self.pending_since else self.settled

    @property
    def version(self) -> Measured | None:
        """The profile of the rows that this is about, if one was taken since they last changed."""
        return self.evidence.version if self.evidence else None

    @property
    def run_id(self) -> str | None:
        return self.evidence.work.run_id if self.evidence and self.basis != "producer" else None

    @property
    def failed_ancestors(self) -> list[Ancestor]:
        return _ancestors(self.upstream)

    @property
    def waived_ancestors(self) -> list[Ancestor]:
        return _ancestors([taint for taint, _ in self.waived_upstream])

    def is_usable(self, strict: bool = False) -> bool:
        return is_usable(self.verdict, strict)


def is_usable(verdict: Verdict, strict: bool) -> bool:
    return verdict == "release" or (not strict and verdict in ("note", "waived"))


def evaluate(
    question: Question,
    faults: Sequence[Fault],
    inherited: Sequence[Taint],
    now: datetime,
    relevant: TaintFilter | None = None,
) -> Evaluation:
    """`faults` and `inherited` are those that still stand and reach the partition.

    `relevant` says which of the taints that are confined to columns spoil the columns asked about.
    """
    own, definition = question.own, question.definition
    result = Evaluation(definition.id, question.key, own.key, source_of(question))
    evidence = evidence_for(question)
    report = own.report if own.report and (evidence is None or own.report.at >= evidence.work.at) else None
    if report:
        result.basis, result.statement, evidence = (
            "producer",
            report,
            evidence if not report.succeeded else None,
        )
    elif evidence:
        result.basis = "evidence"
    result.evidence = evidence
    if result.basis is None:
        # A failure of the whole table does not make a partition exist.
        faults, inherited = [fault for fault in faults if _names(fault.taint, question.key)], ()
    if result.basis or faults:
        _Judgement(question, result, now, relevant).make(faults, inherited)
    _hold(question, result)
    _mark_pending(question, result)
    return result


class _Judgement:
    def __init__(
        self, question: Question, result: Evaluation, now: datetime, relevant: TaintFilter | None
    ) -> None:
        self._question, self._result, self._now, self._relevant = question, result, now, relevant
        self._policy = question.definition.policy
        evidence, own = result.evidence, question.own
        if own.work and own.work.migrated_effects:
            self._policy = replace(self._policy, effects=own.work.migrated_effects | self._policy.effects)
        self._worked: Work | None = (
            own.work if question.key != WHOLE or not evidence else evidence.attempt or evidence.work
        )
        self._codes: set[str] = set()
        self._unwaived: set[str] = set()  # the codes of which some cause has no waiver
        self._waivers: list[Grant] = []

    def make(self, faults: Sequence[Fault], inherited: Sequence[Taint]) -> None:
        result = self._result
        if faults:
            self._add_faults(faults)
            if any(taint.failure.code == EMPTIED for taint in result.faults):  # it says so itself
                inherited = [taint for taint in inherited if taint.failure.code != EMPTIED]
        if inherited:
            self._add_inherited(inherited)
        if result.evidence:
            self._add_findings(result.evidence)
        if self._question.definition.retired and not self._question.quiet:
            self._codes.add("retired")
            self._unwaived.add("retired")
        if result.basis or self._codes:
            self._decide()
            self._expire()

    def _add_faults(self, faults: Sequence[Fault]) -> None:
        evidence = self._result.evidence
        for fault in faults:
            if not fault.by_policy and self._concerns(fault.taint):
                if not self._is_elsewhere(fault.taint):
                    self._result.faults.append(fault.taint)
                    self._add_cause(fault.taint.failure.code, fault.taint)
                if evidence and fault.result:
                    evidence.results[fault.taint.failure.check] = fault.result

    def _add_inherited(self, inherited: Sequence[Taint]) -> None:
        result = self._result
        for taint in sorted(filter(self._concerns, inherited), key=nearest_first):
            if self._is_elsewhere(taint):
                continue
            grant = self._in_force(taint.grants)
            if taint.unconfirmed:
                if not (grant or self._own_grant(taint)):
                    result.unconfirmed.append(taint)
                    self._add_cause("rebuild_unconfirmed", taint)
            elif taint.outdated:
                result.outdated.append(taint)
                self._add_cause(OUTDATED, taint)
            elif grant:
                result.waived_upstream.append((taint, grant))
                self._add_cause("upstream_waived", taint)
            else:
                result.upstream.append(taint)
                self._add_cause("upstream_failed", taint)

    def _is_elsewhere(self, taint: Taint) -> bool:
        """Whether it spoils only other columns, which is then noted. Missing rows concern every column."""
        if (
            self._relevant is None
            or taint.scope != "rows"
            or not taint.failure.columns
            or self._relevant(taint)
        ):
            return False
        self._result.elsewhere.append(taint)
        self._codes.add("other_columns_failed")
        return True

    def _add_cause(self, code: str, taint: Taint) -> None:
        self._codes.add(code)
        if code == "rebuild_unconfirmed" or self._policy.blocks(code):
            self._result.waivable.append(taint.waivable_as)
            if grant := self._own_grant(taint):
                self._waivers.append(grant)
            else:
                self._unwaived.add(code)

    def _add_findings(self, evidence: Evidence) -> None:
        result, case = self._result, findings.case_of(self._question, evidence)
        codes = {code for rule in findings.RULES for code in rule(case)}
        result.missing_checks = findings.missing_checks(case, self._policy)
        if result.missing_checks:
            codes.add("required_check_missing")
        for code in codes - self._codes:
            self._codes.add(code)
            if self._policy.blocks(code):
                self._add_block(code, max(evidence.work.at, evidence.changed_at, evidence.rebuilt_at))
        run_id = evidence.work.run_id
        result.checks = [
            found.check
            if found.run_id in (run_id, "") or not found.check.finished_at
            else replace(found.check, from_run=found.run_id)
            for _, found in sorted(evidence.results.items())
        ]
        result.checks += evidence.version.checks if evidence.version else ()
        result.profile_failure = profiled_facts(self._question).profile_failure

    def _add_block(self, code: str, since: datetime) -> None:
        """A block that is no failure, such as a check that did not run, is waived only until newer work."""
        waived = Waived(self._result.asset, code)
        self._result.waivable.append(waived)
        given = [
            Grant(waiver.keys[0], waiver.by, waiver.reason, waiver.until or NEVER)
            for waiver in self._question.table.waivers
            if waived in waiver.covers and waiver.at >= since
        ]
        if grant := self._in_force(given):
            self._waivers.append(grant)
        else:
            self._unwaived.add(code)

    def _concerns(self, taint: Taint) -> bool:
        """A taint that is confined to a run concerns only the partitions of that run."""
        if taint.scope == "rows":
            return True
        key, worked = self._question.key, self._worked
        labels = (key,) if key != WHOLE else worked.labels if worked else ()
        if taint.key == WHOLE or not labels:
            return (
                worked is not None
                and taint.since <= max(worked.at, worked.run_finished)
                and (taint.key == WHOLE or not taint.copied)
            )
        return any(may_share_rows(taint.key, label) for label in labels)

    def _own_grant(self, taint: Taint) -> Grant | None:
        return self._in_force(list(grants_for(taint, self._question.table.waivers)))

    def _in_force(self, grants: Sequence[Grant]) -> Grant | None:
        if not grants:
            return None
        key = self._question.key
        if key == WHOLE and self._worked and self._worked.labels:
            key = self._worked.labels[-1]
        standing = [grant for grant in grants if grant.until > self._now and covers(grant.key, key)]
        grant = max(standing, key=lambda grant: grant.until, default=None)
        if grant:
            self._result.recheck_at = min(self._result.recheck_at, grant.until)
        return grant

    def _decide(self) -> None:
        result, codes, policy = self._result, self._codes, self._policy
        effects = {code: policy.effect(code) for code in codes}
        worst = max(effects.values(), key=EFFECTS.index) if codes else "none"
        result.status, result.decision, result.settled, result.verdict = _OUTCOMES[worst]
        if codes:
            result.reason_codes = in_order(codes, policy)
            result.changed_effects = {
                code: effects[code] for code in result.reason_codes if effects[code] != REASONS[code].effect
            }
        if "other_relation" in codes or (result.status == "skipped" and "empty_or_sampled_run" in codes):
            result.decision = "dry_run_only"
        if result.verdict == "blocked" and not any(map(policy.blocks, self._unwaived)):
            result.waiver = min(self._waivers, key=lambda grant: grant.until)
            result.verdict = "waived" if result.basis else "unknown"
        elif result.verdict != "blocked" and effects.get("upstream_waived") == "note":
            result.verdict = "waived"
        if result.basis == "producer":
            result.decision = None
            result.verdict = "note" if result.verdict == "release" else result.verdict
        elif result.basis is None:
            result.basis, result.decision = "operator", None
        elif (
            worst == "none"
            and "check_warned" not in codes
            and any(check.ran and check.kind != UNIT for check in result.checks)
        ):
            result.reason_codes.insert(0, "checks_passed")
        if result.settled == "READY" and self._question.own.consumed == result.source:
            result.settled = "CONSUMED"

    def _expire(self) -> None:
        result = self._result
        result.expires_at = expires_at = _expiry(self._question, result)
        if expires_at is None or result.verdict == "blocked":
            return
        if expires_at > self._now:
            result.recheck_at = min(result.recheck_at, expires_at)
        elif result.waiver:
            result.verdict = "blocked"
        else:
            result.settled, result.verdict = "EXPIRED", "unknown"


def source_of(question: Question) -> str:
    """A rerun that gave the same rows is nothing new to consumers."""
    own = question.own
    renewed_at = own.built_at if question.definition.policy.profile else own.renewed_at
    if (
        own.profile
        and own.source
        and own.profiled_at >= max(renewed_at, own.loaded_at, question.changed_indirectly)
    ):
        return own.profile.source or own.source
    return own.source


def with_block(evaluation: Evaluation, code: str) -> Evaluation:
    """With one more reason code, whose effect is `block`."""
    if evaluation.status in ("failed", "skipped"):
        return replace(evaluation, reason_codes=list(dict.fromkeys([*evaluation.reason_codes, code])))
    others = [other for other in evaluation.reason_codes if other in REASONS]
    return replace(evaluation, status="skipped", decision="block", reason_codes=[code, *others])


def in_order(codes: set[str], policy: AssetPolicy) -> list[str]:
    """The codes, worst first."""
    return sorted(codes, key=lambda code: (-EFFECTS.index(policy.effect(code)), _RANK[code]))


def _expiry(question: Question, result: Evaluation) -> datetime | None:
    """A TTL counts from the partition's own build. A table with no partitions has only its newest."""
    evidence, own = result.evidence, question.own
    if evidence is None:
        report = own.report
        return report.at + report.ttl if report and report.ttl is not None else None
    if evidence.work.ttl is None or (
        question.quiet and evidence.superseded and not question.definition.divided
    ):
        return None
    if own.built_at > DAWN and question.definition.divided:
        return own.built_at + evidence.work.ttl
    attempt = evidence.attempt
    built = attempt.built_at if attempt and attempt.wrote and attempt.built_at <= evidence.work.at else None
    return (built or evidence.work.at) + evidence.work.ttl


def _hold(question: Question, result: Evaluation) -> None:
    """A hold with no key is on every partition, until that is next built."""
    own, of_table = question.own, question.table.whole.hold
    if hold := own.hold or (of_table if of_table and of_table.at > own.renewed_at else None):
        result.statement, result.basis, result.waiver = hold, "operator", None
        result.settled, result.verdict, result.recheck_at = "SKIPPED", "blocked", NEVER


def _mark_pending(question: Question, result: Evaluation) -> None:
    table, own = question.table, question.own
    if not own.started and not table.rebuilding:
        return
    # A later build of the whole table, or of a view's parent, ends the turn of a producer that was killed.
    ended = table.version.run_started if table.version else DAWN
    if question.definition.changes == "view":
        ended = max(ended, table.rebuilt_at, question.changed_indirectly)
    turns = [since for since in own.started.values() if since > ended]
    if turns := turns + ([] if question.quiet or result.basis is None else list(table.rebuilding.values())):
        result.pending_since, result.verdict = max(turns), "unknown"


def _names(taint: Taint, key: str) -> bool:
    """Whether a person or a producer spoke of this very partition."""
    failure = taint.failure
    return failure.code == RECALLED and (
        key == failure.key or (failure.key != WHOLE and covers(failure.key, key))
    )


def _ancestors(taints: Sequence[Taint]) -> list[Ancestor]:
    named = dict.fromkeys(Ancestor(taint.failure.asset, taint.failure.key) for taint in taints)
    return list(named)[:MOST_ALIKE]
