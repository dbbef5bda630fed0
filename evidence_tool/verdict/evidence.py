"""Which build and which check results speak for a partition as it is now."""

from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from evidence_tool.artifacts.model import FRESHNESS, UNIT
from evidence_tool.common import partitions
from evidence_tool.verdict.check_faults import failing_statuses
from evidence_tool.verdict.definitions import Definition
from evidence_tool.verdict.facts import DAWN, Measured, Work
from evidence_tool.verdict.keys import WHOLE
from evidence_tool.verdict.partition import PartitionFacts, Result
from evidence_tool.verdict.record import Check
from evidence_tool.verdict.table import CheckTrack, TableState


class Question(Struct, gc=False):
    """One partition of one asset, with what is known of it."""

    definition: Definition
    table: TableState
    key: str
    own: PartitionFacts
    # When a view's parent last changed this very partition, or a profile at another grain found a change.
    changed_indirectly: datetime = DAWN
    # A quiet question overlooks what later runs did to the whole table. States and events come from it,
    # so that a nightly rebuild is one event and not one for each day of history.
    quiet: bool = False


class Evidence(Struct, gc=False):
    work: Work  # the newest that bears on the partition
    attempt: Work | None  # the work whose build stands
    changed_at: datetime  # when this partition itself last changed
    rebuilt_at: datetime  # when every partition last did
    superseded: bool = False  # a run for other partitions has replaced the table since its own build
    version: Measured | None = None  # where a profile shows what it holds since its last change
    unchecked: bool = False  # a check has not run since its fingerprint changed
    results: dict[str, Result] = {}  # for each declared check; `skipped` where no result counts

    def counts(self, result: Result) -> bool:
        """Whether the result is of this version. A partition's own checks outlast a whole rebuild."""
        check, attempt = result.check, self.attempt
        moment = check.finished_at
        if moment is None:
            return False
        same_run = attempt is not None and result.run_id == attempt.run_id
        if check.kind == UNIT and same_run:
            return True
        if moment < self.changed_at or (moment < self.rebuilt_at and check.scope != "partition"):
            return False
        # After a build that did not succeed, an older pass says nothing.
        return same_run or not (attempt and _is_unsuccessful(attempt) and moment < attempt.built_at)


def evidence_for(question: Question) -> Evidence | None:
    """None where no run has anything to say of the partition."""
    definition, table, own = question.definition, question.table, question.own
    version = table.version if _version_reaches(question) else None
    is_label = question.key != WHOLE and not definition.divided
    work, attempt, declared = own.work, own.attempt, own.results
    if work is None and (question.quiet or not is_label):
        return None
    horizon = work.at if work and question.quiet else table.newest
    superseded = version is not None and version.built_at > (attempt.built_at if attempt else own.loaded_at)
    changed_at = max(own.loaded_at, question.changed_indirectly)
    if definition.changes != "view":
        changed_at = max(changed_at, own.built_at)
    if question.key == WHOLE and table.changed_at <= horizon:
        changed_at = table.changed_at
    if version and superseded:
        if version.built_at <= horizon:
            attempt = version
        elif not (attempt and attempt.wrote):
            changed_at = max(changed_at, attempt.built_at if attempt else DAWN)
            attempt = _as_success(version)
    if is_label and not question.quiet and version and attempt and attempt.built_at == version.built_at:
        # The table has one version, and the newest results of any run are about it.
        newest = table.whole
        declared = newest.results
        work = version if newest.attempt and _is_unsuccessful(newest.attempt) else newest.work
    if work is None:
        return None
    if (
        attempt
        and attempt.relation != work.relation
        and attempt.at < work.at
        and _are_other_tables(attempt, work)
    ):
        attempt = None
    rebuilt_at = table.rebuilt_at if table.rebuilt_at <= horizon else DAWN
    evidence = Evidence(work, attempt, changed_at, rebuilt_at, superseded, results={})
    if own.profile or table.whole.profile:
        _apply_profile(question, evidence)
    for check_id, result in declared.items():
        track = table.tracks.get(check_id)
        if track and track.warned is None and track.passed == result and declared is own.results:
            best = result if evidence.counts(result) else None  # the usual case: it is the newest, and passed
        else:
            best = _best_result(evidence, own, check_id, result, track, failing_statuses(definition))
        if best:
            evidence.results[check_id] = best
        elif result.check.kind != UNIT:
            evidence.results[check_id] = _uncounted(result)
            evidence.unchecked |= _ran_on_earlier_rows(question, result)
    return evidence


def profiled_facts(question: Question) -> PartitionFacts:
    """Where the partition's profile is. A table with no partitions has one for all its keys."""
    return question.own if question.definition.divided or question.quiet else question.table.whole


def last_profiled(question: Question) -> datetime:
    """A profile of all partitions lists only those that changed, and has seen the others too."""
    table, facts, period = question.table, profiled_facts(question), partitions.period_of(question.key)
    made = facts.profile and f"{facts.profile.recipe} {period.grain if period else ''}"
    is_surveyed = question.definition.divided and table.surveyed == made
    return max(facts.profiled_at, table.surveyed_at) if is_surveyed else facts.profiled_at


def _apply_profile(question: Question, evidence: Evidence) -> None:
    """Builds that left the fingerprint as it was changed nothing. A new fingerprint is a change."""
    if (measured := profiled_facts(question).profile) is None:
        return
    # Once policy asks for no more profiles, the last one does not outlive the next run.
    last_run = DAWN if question.definition.policy.profile else evidence.work.at
    if last_profiled(question) >= max(evidence.changed_at, evidence.rebuilt_at, last_run):
        evidence.version = measured
        evidence.changed_at, evidence.rebuilt_at = measured.changed_at, measured.rebuilt_at
    else:
        evidence.changed_at = max(evidence.changed_at, measured.changed_at)


def _ran_on_earlier_rows(question: Question, result: Result) -> bool:
    measured, check = profiled_facts(question).profile, result.check
    if measured is None or measured.replaced is None or check.kind in (UNIT, FRESHNESS):
        return False
    return check.finished_at is not None and check.finished_at < measured.changed_at


def _version_reaches(question: Question) -> bool:
    """A build of the whole table answers for keys up to the last that it was built for, and no later one."""
    table, own = question.table, question.own
    if table.version is None or question.key == WHOLE or own.built_at > DAWN:
        return True
    period, latest = partitions.period_of(question.key), partitions.period_of(table.latest_key or "")
    if period and latest and period.end <= latest.end:
        return True
    return any(result.check.scope == "partition" and result.check.ran for result in own.results.values())


def _best_result(
    evidence: Evidence,
    own: PartitionFacts,
    check_id: str,
    result: Result,
    track: CheckTrack | None,
    failing: tuple[str, ...],
) -> Result | None:
    """The result that counts, of those that did not fail. Which failures stand is for the faults to say."""
    check = result.check

    def counts(candidate: Result | None) -> bool:
        # A result from before the partition's first run cannot have seen its rows.
        if candidate is None or not evidence.counts(candidate):
            return False
        is_own = own.work is None or own.results.get(check_id) == candidate
        return is_own or (candidate.check.finished_at or DAWN) >= own.first_worked

    if check.status in failing:
        found = None
    elif check.finished_at is None and check.kind == FRESHNESS:
        return None
    else:
        found = result if counts(result) else None
    newest = (track.warned or track.passed) if track else None
    if (
        track is None
        or newest is None
        or newest.check is check
        or (found and (check.scope == "partition" or check.kind == FRESHNESS))
    ):
        return found
    if track.warned and track.warning_is_located:
        # The warning is charged to what changed since the pass, and this partition has not.
        if found and check.status == "passed":
            return found
        newest = track.passed if counts(track.passed) else newest
    if not counts(newest):
        return found
    assert newest
    if found is None:
        return newest
    is_newer = (newest.check.finished_at or DAWN) > (check.finished_at or DAWN)
    says_more = (newest.check.status, newest.check.caveats) != (check.status, check.caveats)
    return newest if is_newer and says_more else found


def _uncounted(result: Result) -> Result:
    check = result.check
    if check.finished_at is None:
        return result
    return Result(
        Check(check.name, "skipped", check.kind, check.dbt_id, "before_build", check.severity), result.run_id
    )


def _is_unsuccessful(attempt: Work) -> bool:
    return attempt.build is not None and not attempt.build.wrote and attempt.build.outcome != "reused"


def _are_other_tables(work: Work, other: Work) -> bool:
    return bool(work.relation and other.relation and work.relation.casefold() != other.relation.casefold())


def _as_success(version: Work) -> Work:
    assert version.build
    return replace(
        version, findings=(), relation=None, build=replace(version.build, outcome="success", caveats=())
    )
