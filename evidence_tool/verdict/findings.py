"""The rules that turn a partition's evidence into reason codes. A new code is one rule here."""

from collections.abc import Callable, Iterator

from msgspec import Struct

from evidence_tool.artifacts.model import FIVE_CHECKS, UNIT
from evidence_tool.verdict.evidence import Evidence, Question, profiled_facts
from evidence_tool.verdict.keys import WHOLE
from evidence_tool.verdict.policy import AssetPolicy
from evidence_tool.verdict.reasons import BUILD_FINDINGS, REASONS
from evidence_tool.verdict.record import Check


class Case(Struct, gc=False):
    """What the rules look at."""

    question: Question
    evidence: Evidence
    counted: list[Check]  # the checks that ran on this version, with whichever result
    expected: list[Check]  # every declared check of the data
    ran: list[Check]  # those of `expected` that are counted
    learned: list[Check]  # the learned ranges that had enough history to judge it


def run_was_in_doubt(case: Case) -> Iterator[str]:
    evidence = case.evidence
    yield from evidence.work.findings
    if evidence.attempt and evidence.attempt.build:
        yield from evidence.attempt.build.caveats
        if evidence.attempt.at > evidence.work.at:
            yield from evidence.attempt.findings
    for check in case.counted:
        yield from check.caveats


def build_did_not_succeed(case: Case) -> Iterator[str]:
    attempt = case.evidence.attempt
    if attempt and attempt.build:
        if attempt.build.outcome in BUILD_FINDINGS:
            yield BUILD_FINDINGS[attempt.build.outcome]
    elif case.question.definition.dataset.has_build:
        yield "build_not_observed"


def check_had_a_finding(case: Case) -> Iterator[str]:
    for check in case.counted + case.learned:
        if check.reason in REASONS and check.status != "failed":
            yield check.reason


def checks_did_not_run(case: Case) -> Iterator[str]:
    if not case.expected:
        yield from () if case.learned else ("no_checks_defined",)
    elif case.evidence.unchecked:
        yield "changed_since_checked"
    elif not case.ran or case.question.table.checked_at < case.evidence.rebuilt_at:
        yield "checks_not_run"
    elif len(case.ran) < len(case.expected) or (
        case.question.key == WHOLE and any(check.scope == "partition" for check in case.ran)
    ):
        yield "checks_incomplete"


def partition_was_not_measured(case: Case) -> Iterator[str]:
    question = case.question
    has_partitions = question.key != WHOLE and question.definition.partition_column
    if (
        has_partitions
        and case.ran
        and not case.learned
        and not any(check.scope == "partition" for check in case.ran)
    ):
        yield "partition_not_measured"


def rebuilt_since_checked(case: Case) -> Iterator[str]:
    rebuilt_at = case.evidence.rebuilt_at
    for check in case.ran:
        if check.finished_at and check.finished_at < rebuilt_at and check.status != "failed":
            yield "rebuilt_since_checked"


def profile_failed(case: Case) -> Iterator[str]:
    if case.question.definition.policy.profile and profiled_facts(case.question).profile_failure:
        yield "profile_failed"


def first_format_said_so(case: Case) -> Iterator[str]:
    if (work := case.question.own.work) and not case.evidence.superseded:
        yield from work.migrated_codes


RULES: list[Callable[[Case], Iterator[str]]] = [
    run_was_in_doubt,
    build_did_not_succeed,
    check_had_a_finding,
    checks_did_not_run,
    partition_was_not_measured,
    rebuilt_since_checked,
    profile_failed,
    first_format_said_so,
]


def case_of(question: Question, evidence: Evidence) -> Case:
    counted, expected, ran = [], [], []
    for result in evidence.results.values():
        check = result.check
        is_counted = check.finished_at is not None and (check.status != "failed" or evidence.counts(result))
        if is_counted:
            counted.append(check)
        if check.kind != UNIT:
            expected.append(check)
            if is_counted and check.status != "skipped":
                ran.append(check)
    learned = [check for check in evidence.version.checks if check.ran] if evidence.version else []
    return Case(question, evidence, counted, expected, ran, learned)


def missing_checks(case: Case, policy: AssetPolicy) -> list[str]:
    """The required kinds that did not run. A kind may be written with or without its package.

    The name of one of the five checks always means ours, never another package's test of that name.
    """
    if not policy.required_checks:
        return []
    kinds = {(check.kind or "").lower() for check in case.counted + case.learned if check.ran}
    ran = kinds | {kind.rpartition(".")[2] for kind in kinds}.difference(FIVE_CHECKS)
    return sorted(
        {kind for kind in policy.required_checks if kind.lower().removeprefix("run_evidence.") not in ran}
    )
