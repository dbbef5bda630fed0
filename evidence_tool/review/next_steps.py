"""What to do next about one partition. `explain` and the report both say this."""

from collections.abc import Sequence

from evidence_tool.common import partitions
from evidence_tool.datasets.causes import Cause
from evidence_tool.datasets.repair import Command, repair_commands, slots_of, tainted_below
from evidence_tool.store.view import LedgerView
from evidence_tool.store.workspace import Workspace
from evidence_tool.verdict.ancestry import reachable
from evidence_tool.verdict.evaluation import Evaluation
from evidence_tool.verdict.judge import Slot, next_action
from evidence_tool.verdict.keys import WHOLE
from evidence_tool.verdict.reasons import REASONS

_ANCESTOR_FIXED = "The ancestor has been fixed. Rebuild this asset, which has not been built since."


def advice_for(evaluation: Evaluation, upstream: Sequence[Cause]) -> str | None:
    """The remedy in words. `upstream` has its failed ancestors as they stand now."""
    codes = [code for code in evaluation.reason_codes if code in REASONS]
    if not codes or evaluation.status == "passed" or evaluation.pending_since:
        return None
    is_fixed = bool(upstream) and all(cause.verdict in ("release", "note") for cause in upstream)
    if is_fixed and codes[0] in ("upstream_failed", "upstream_waived"):
        return _ANCESTOR_FIXED
    return next_action(codes, evaluation.checks)


def commands_for(workspace: Workspace, view: LedgerView, evaluation: Evaluation, key: str) -> list[Command]:
    """Those that fix the partition, and what it blocks. `key` is the one that was asked about."""
    slot = (evaluation.asset, evaluation.partition_key)
    if evaluation.pending_since:
        return [workspace.command("gate", evaluation.asset, "--wait", "30m", partition=key)]
    if evaluation.reason_codes[:1] in (["changed_since_checked"], ["profile_failed"]):
        return [workspace.command("recheck", evaluation.asset, partition=key)]
    is_retired = view.evaluator.knowledge.definition(evaluation.asset).retired
    if evaluation.verdict not in ("release", "note") and not is_retired:
        return _with_descendants(workspace, view, [slot], key)
    if evaluation.unconfirmed or evaluation.outdated:
        return repair_commands(workspace, view, [slot], unconfirmed=True)
    return []


def commands_for_reader(
    workspace: Workspace, view: LedgerView, causes: Sequence[Cause], key: str
) -> list[Command]:
    """Those that fix what holds up a metric or an exposure."""
    slots = [
        (cause.asset, cause_key)
        for cause in causes
        if cause.verdict in ("blocked", "unknown") and cause.asset in view.graph.parents
        for cause_key in partitions.expand(cause.partition)
    ]
    return _with_descendants(workspace, view, slots, key)


def _with_descendants(workspace: Workspace, view: LedgerView, slots: list[Slot], key: str) -> list[Command]:
    """For these, and for the descendants that wait on them."""
    evaluator, assets = view.evaluator, {asset for asset, _ in slots}
    evaluations = [evaluator.answer(*slot) for slot in slots]
    failures = {taint.failure for found in evaluations for taint in (*found.faults, *found.upstream)}
    failures |= {
        taint.failure
        for asset in assets
        for taint in evaluator.knowledge.state(asset).past
        if taint.reaches(key)
    }
    below = [
        asset
        for asset in reachable(view.graph.children, assets)
        if not evaluator.knowledge.definition(asset).retired
    ]
    evaluator.knowledge.load(below, [key])
    waiting = [
        (asset, key)
        for asset in below
        if not (found := evaluator.answer(asset, key)).is_usable()
        if found.state != "NONE" or (evaluator.knowledge.definition(asset).dataset.has_build and key != WHOLE)
    ]
    return repair_commands(
        workspace, view, slots + waiting + slots_of(tainted_below(view, assets, failures), [key])
    )
