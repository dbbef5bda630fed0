"""Adding a slot's stored record to a run's evidence. The newer of each wins, in any order of arrival."""

from datetime import datetime

from msgspec.structs import replace

from evidence_tool.artifacts.model import FRESHNESS, PRODUCER
from evidence_tool.verdict.evidence import Evidence, standing_build
from evidence_tool.verdict.record import Build, Check, Record


def carry_over(evidence: Evidence, stored: Record) -> None:
    """A run that arrives late, and has nothing that still counts, is left to be judged as it was."""
    if stored.relation not in (None, evidence.asset.relation):
        return
    is_late = stored.finished_at > evidence.finished
    if is_late and not stored.run_id:  # a producer's word, which no older run adds to
        return
    own = evidence.build
    old = stored.build and replace(stored.build, from_run=stored.build.from_run or stored.run_id)
    if own and old and own.finished_at == old.finished_at and own.dbt_invocation_id != old.dbt_invocation_id:
        return  # neither is known to be the later
    builds = sorted(filter(None, (old, own)), key=lambda build: build.finished_at)
    build = standing_build(builds)
    written = next((one for one in reversed(builds) if one.wrote), None)

    def counts(check: Check) -> bool:
        """After a build that did not succeed, an older pass says nothing. An older failure still does."""
        if check.finished_at is None or (written and check.finished_at < written.finished_at):
            return False
        return check.status == "failed" or not (build and _upsets(build, check.finished_at))

    kept = {
        check.dbt_id: replace(check, from_run=check.from_run or stored.run_id or None)
        for check in stored.checks
        if counts(check) or (check.status == "failed" and written is old)
    }
    checks = []
    for check in evidence.checks:
        # Those that follow this run's own build have been weighed against it already.
        if check.finished_at and build is not own and not counts(check):
            check = Check(check.name, "skipped", check.kind, check.dbt_id, "before_build", check.severity)
        other = kept.pop(check.dbt_id, None)
        checks.append(other if other and _replaces(other, check) else check)
    if is_late and not (
        (own and build is own) or any(check.finished_at and check in evidence.checks for check in checks)
    ):
        return
    evidence.build, evidence.earlier = build, stored
    evidence.checks = checks + [check for check in kept.values() if _outlives_its_test(check, evidence)]
    evidence.finished = max(evidence.finished, stored.finished_at)
    if written is not own:
        evidence.written_at = None


def _upsets(build: Build, checked_at: datetime) -> bool:
    return not build.wrote and build.outcome != "reused" and build.finished_at > checked_at


def _replaces(stored: Check, own: Check) -> bool:
    if own.finished_at is None:
        # A source that sources.json leaves out is not as fresh as it once was.
        return stored.kind != FRESHNESS or stored.status != "passed"
    return stored.finished_at is not None and stored.finished_at > own.finished_at


def _outlives_its_test(check: Check, evidence: Evidence) -> bool:
    """Editing a test gives it a new id, which must not clear its failure where a rebuild can."""
    if check.kind == FRESHNESS:  # declared only in a run that has a sources.json
        return evidence.asset.has_freshness_rule
    return check.status == "failed" and (evidence.asset.has_build or check.kind == PRODUCER)
