"""Promoted copies: which rows may be copied, and whether rows that were copied are still good.

The *working table* is the one that dbt builds. Its *copy* is in the promoted schema.
"""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct, field

from evidence_tool.artifacts.model import FRESHNESS, NULL_RATES, UNIT, VOLUME
from evidence_tool.common import partitions
from evidence_tool.common.times import format_time
from evidence_tool.verdict.build_faults import RECALLED
from evidence_tool.verdict.definitions import Definition
from evidence_tool.verdict.evaluation import Evaluation, Verdict
from evidence_tool.verdict.facts import Copy, Hold, Promoted
from evidence_tool.verdict.keys import WHOLE, covers
from evidence_tool.verdict.reasons import REASONS
from evidence_tool.verdict.table import TableState
from evidence_tool.verdict.taints import Grant, Taint, TaintIndex, nearest_first
from evidence_tool.verdict.wording import describe_waiver, reason_of, short_name


class Copies(Struct):
    """What an asset's promotions to one schema add up to."""

    relation: str = ""
    held: dict[str, Copy] = field(default_factory=dict)
    since: dict[str, datetime] = field(default_factory=dict)
    unsettled: dict[str, Copy] = field(default_factory=dict)  # a killed promotion may have copied these


class CopyVerdict(NamedTuple):
    verdict: Verdict
    reason: str
    is_bad: bool = False  # the rows themselves are at fault, and not only their age or an operator's hold


def copies_from(facts: Iterable[Promoted], schema: str) -> Copies:
    copies = Copies()
    for fact in sorted(
        (promoted for promoted in facts if promoted.schema == schema), key=lambda promoted: promoted.at
    ):
        if fact.planned:
            copies.unsettled |= fact.copies
            continue
        if fact.fresh:
            copies.held, copies.since = {}, {}
        copies.relation = fact.relation
        copies.held |= fact.copies
        copies.since |= dict.fromkeys(fact.copies, fact.at)
        for key in fact.removed:
            copies.held.pop(key, None)
        for key in (*fact.copies, *fact.removed, *fact.abandoned):
            copies.unsettled.pop(key, None)
    return copies


def holds_version(copy: Copy | None, working: Evaluation) -> bool:
    version = working.version
    return bool(copy and version and (copy.recipe, copy.fingerprint) == (version.recipe, version.fingerprint))


def is_attested(working: Evaluation) -> bool:
    """Whether the checks that count are known to have seen the very rows of the fingerprint."""
    version = working.version
    return version is not None and all(
        check.finished_at >= version.attested_from
        for check in working.checks
        if check.finished_at and check.kind not in (UNIT, FRESHNESS, VOLUME, NULL_RATES)
    )


def copy_of(working: Evaluation, table: TableState) -> Copy:
    """For a partition that is usable and attested."""
    version, evidence, verdict = working.version, working.evidence, working.verdict
    assert version and evidence and verdict != "unknown" and verdict != "blocked"
    checked_at = max(
        evidence.work.at, evidence.attempt.built_at if evidence.attempt else version.began, version.began
    )
    return Copy(
        version.fingerprint,
        version.recipe,
        version.rows,
        checked_at,
        verdict,
        reason_of(working),
        working.run_id,
        working.recheck_at,
        table.latest_key,
    )


def bad_rows(table: TableState) -> TaintIndex:
    """The taints that can spoil a copy."""
    taints = [
        taint for taint in table.taints if taint.scope == "rows" and not (taint.outdated or taint.unconfirmed)
    ]
    return TaintIndex(table.with_grants(taints))


def judge_copy(
    copy: Copy, key: str, working: Evaluation, definition: Definition, bad: TaintIndex, now: datetime
) -> CopyVerdict:
    """A later version that is bad leaves the copy good. A fault that is found in its own rows does not."""
    is_same = holds_version(copy, working)
    taints = sorted(
        (
            taint
            for taint in bad.reaching(key, copy.checked_at)
            if _spoils(taint, copy, key, is_same, definition)
        ),
        key=nearest_first,
    )
    grants = [_in_force(taint, working.partition_key, now) for taint in taints]
    for taint, grant in zip(taints, grants, strict=True):
        if grant is None:
            return CopyVerdict("blocked", _describe(taint, definition), is_bad=True)
    if definition.retired:
        return CopyVerdict("blocked", f"retired: {REASONS['retired'].cause}")
    if isinstance(working.statement, Hold):
        return CopyVerdict("blocked", reason_of(working))
    if is_same and (working.is_usable() or working.settled == "EXPIRED"):
        return CopyVerdict(working.verdict, reason_of(working))
    if copy.until <= now and not grants:
        return CopyVerdict("unknown", f"its TTL or its waiver ended at {format_time(copy.until)}")
    if grants and (grant := grants[0]):
        return CopyVerdict("waived", f"{describe_waiver(grant)}, despite {_describe(taints[0], definition)}")
    return CopyVerdict(copy.verdict, copy.reason)


def answers_for(copy: Copy, key: str, definition: Definition, first_worked: datetime) -> bool:
    """Whether a whole table's copy has the key's rows: it has none of a day that it was not yet built for."""
    if key == WHOLE or not definition.dataset.partitioned:
        return True
    period, latest = partitions.period_of(key), partitions.period_of(copy.latest_key or "")
    if period is None:
        return first_worked <= copy.checked_at
    return bool(latest and period.end <= latest.end)


def _spoils(taint: Taint, copy: Copy, key: str, is_same: bool, definition: Definition) -> bool:
    failure, moment = taint.failure, copy.checked_at
    if taint.until <= moment:
        return False
    if taint.since <= moment:
        return True
    is_own = failure.asset == definition.id
    if failure.code == RECALLED:
        # Whoever recalls released rows has seen those of the copy, whatever has been built since.
        return is_own or (is_same and taint.is_open)
    # The working table's rows are the copy's, and have failed a check of their own.
    is_located = taint.key != WHOLE or key == WHOLE
    return is_same and is_own and taint.is_open and is_located and failure.code == "check_failed"


def _in_force(taint: Taint, key: str, now: datetime) -> Grant | None:
    return next((grant for grant in taint.grants if grant.until > now and covers(grant.key, key)), None)


def _describe(taint: Taint, definition: Definition) -> str:
    failure = taint.failure
    if failure.asset != definition.id:
        what = f"was recalled by {failure.note}" if failure.note else "failed upstream"
        return f"upstream_failed: {short_name(failure.asset)} at {failure.key} {what}"
    return (
        f"{failure.code}: by {failure.note}"
        if failure.note
        else f"{failure.code}: {REASONS[failure.code].cause}"
    )
