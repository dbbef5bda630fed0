"""The rules that turn evidence into reason codes, and reason codes into a decision."""

from collections.abc import Iterator

from evidence_tool.artifacts.model import FIVE_CHECKS, UNIT, Outcome, Run
from evidence_tool.common.partitions import UNPARTITIONED
from evidence_tool.verdict.evidence import Evidence
from evidence_tool.verdict.observed import Sighting
from evidence_tool.verdict.policy import Terms
from evidence_tool.verdict.reasons import EFFECTS, REASONS
from evidence_tool.verdict.record import Check, Decision, Effect, Status

_BUILD_FINDINGS: dict[Outcome, str] = {
    "error": "build_failed",
    "skipped": "build_skipped",
    "unfinished": "run_incomplete",
    "unknown": "unknown_status",
    "reused": "build_reused",
    "warn": "build_warned",
}
_VERDICTS: dict[Effect, tuple[Status, Decision]] = {
    "fail": ("failed", "block"),
    "block": ("skipped", "block"),
    "note": ("warning", "continue_with_note"),
    "none": ("passed", "release"),
}


def run_caveats(run: Run) -> tuple[str, ...]:
    """Doubts about the run itself. They stay on each result that a later record carries over."""
    doubts = {
        "artifacts_mismatch": any(one.mismatched for one in run.invocations),
        "empty_or_sampled_run": any(one.empty_or_sampled for one in run.invocations),
        "run_flags_unknown": any(one.empty_or_sampled is None for one in run.invocations),
        "run_incomplete": any(one.incomplete for one in run.invocations),
    }
    return tuple(code for code, found in doubts.items() if found)


def ownerless_findings(run: Run, by_node: dict[str, list[Sighting]]) -> set[str]:
    """Failures that belong to no asset, and so are noted on all."""
    found = set()
    for node, sightings in by_node.items():
        outcomes = [result.outcome for _, result in sightings if result.outcome != "skipped"]
        if outcomes and outcomes[-1] in ("fail", "error", "unknown"):
            spec = run.project.checks.get(node)
            if node.startswith("operation."):
                found.add("hook_failed")
            elif node.startswith(("test.", "unit_test.")) and not (spec and spec.owners):
                found.add("unowned_check_failed")
    return found


def own_findings(evidence: Evidence) -> set[str]:
    return {*_of_build(evidence), *_of_results(evidence.checks), *_of_coverage(evidence)}


def _of_build(evidence: Evidence) -> Iterator[str]:
    build = evidence.build
    if not evidence.asset.in_manifest:
        yield "artifacts_mismatch"
    if build:
        yield from build.caveats
        if build.outcome in _BUILD_FINDINGS:
            yield _BUILD_FINDINGS[build.outcome]
    elif evidence.asset.has_build:
        yield "build_not_observed"


def _of_results(checks: list[Check]) -> Iterator[str]:
    for check in checks:
        yield from check.caveats
        if check.reason in REASONS:
            yield check.reason


def _of_coverage(evidence: Evidence) -> Iterator[str]:
    expected = [check for check in evidence.checks if check.kind != UNIT]
    ran = [check for check in expected if check.ran]
    if not expected:
        yield "no_checks_defined"
    elif not ran:
        yield "checks_not_run"
    else:
        in_part = evidence.key == UNPARTITIONED and any(check.scope == "partition" for check in ran)
        if len(ran) < len(expected) or in_part:
            yield "checks_incomplete"
        partitioned = evidence.key != UNPARTITIONED and evidence.asset.partition_column
        if partitioned and not any(check.scope == "partition" for check in ran):
            yield "partition_not_measured"


def missing_checks(checks: list[Check], terms: Terms) -> list[str]:
    """The required kinds that did not run. A kind may be written with or without its package.

    The name of one of the five checks always means ours, never another package's test of that name.
    """
    if not terms.required_checks:
        return []
    kinds = {(check.kind or "").lower() for check in checks if check.ran}
    ran = kinds | {kind.rpartition(".")[2] for kind in kinds}.difference(FIVE_CHECKS)
    return sorted(
        {kind for kind in terms.required_checks if kind.lower().removeprefix("run_evidence.") not in ran}
    )


def worst_effect(codes: set[str], terms: Terms) -> Effect:
    return max([terms.effect(code) for code in codes], key=EFFECTS.index) if codes else "none"


def decide(codes: set[str], terms: Terms, dry_run: bool) -> tuple[Status, Decision]:
    status, decision = _VERDICTS[worst_effect(codes, terms)]
    if (status == "skipped" and "empty_or_sampled_run" in codes) or (dry_run and decision != "block"):
        return status, "dry_run_only"
    return status, decision


def in_order(codes: set[str], terms: Terms) -> list[str]:
    """The codes, worst first."""
    if not codes:
        return []
    return sorted(
        (code for code in REASONS if code in codes), key=lambda code: -EFFECTS.index(terms.effect(code))
    )
