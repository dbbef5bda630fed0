"""From dbt's artifacts to stored evidence."""

import warnings
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from evidence_tool.artifacts.model import Run
from evidence_tool.artifacts.project import dbt_env, default_target, find_target_dir
from evidence_tool.artifacts.run import read_run
from evidence_tool.common.collector import collector_paused, keep
from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.text import count as counted
from evidence_tool.common.text import join_truncated
from evidence_tool.common.times import format_time, stamp
from evidence_tool.lakehouse.iceberg import read_snapshot_logs
from evidence_tool.runs.judging import Judged, RunJudge
from evidence_tool.runs.project import describe_project
from evidence_tool.runs.provenance import Provenance, checked_out_commit
from evidence_tool.store import archive, facts, folders, invocations
from evidence_tool.store.archive import Judgement
from evidence_tool.store.bundle import Bundle, Index, pack, sha256
from evidence_tool.store.transaction import StateTransaction, transaction
from evidence_tool.store.workspace import Workspace
from evidence_tool.verdict.facts import RunRecorded
from evidence_tool.verdict.judge import Context, Slot
from evidence_tool.verdict.observed import run_keys
from evidence_tool.verdict.policy import Rule
from evidence_tool.verdict.record import Record
from evidence_tool.verdict.wording import short_name

if TYPE_CHECKING:
    from evidence_tool.runs.profile_facts import Taken

__all__ = ["Generated", "Provenance", "generate", "record_run"]

_CLOCK_TOLERANCE = timedelta(minutes=5)


class Generated(Struct):
    run_id: str
    folder: Path
    records: list[Record]
    uncovered: int  # the project's assets that have no record in this run
    dry_run: bool = False
    repeated: bool = False  # this very judgement was on record, and nothing was written
    superseded: list[Slot] = []  # where a newer run stands, so that the record did not become the state
    archive: str | None = None  # where the folder of a repeated run is, if that was pruned

    @property
    def assets(self) -> list[Record]:
        """The records, less those of the optional dependencies."""
        return [record for record in self.records if not record.is_dependency]

    def has(self, effect: str) -> bool:
        """Whether any asset is blocked, or for `note` has anything short of a pass."""
        if effect == "note":
            return any(record.status != "passed" for record in self.assets)
        return any(record.downstream_decision == "block" for record in self.assets)


@collector_paused()
def generate(
    workspace: Workspace,
    target_dirs: Sequence[Path | str] = (),
    partition: str | None = None,
    *,
    sources: Path | str | None = None,
    not_before: datetime | None = None,
    dry_run: bool = False,
    provenance: Provenance | None = None,
    relocate: bool = False,
) -> Generated:
    """Judge the artifacts in the folders, or in dbt's target folder, and store the evidence.

    `relocate` accepts that known assets are now in another database or schema.
    """
    workspace.config  # noqa: B018 (a fault in it is told before the long read)
    workspace.progress("Reading dbt's artifacts")
    folders_given = [Path(folder) for folder in target_dirs] or [find_target_dir(workspace.project_dir)]
    run = read_run(folders_given, Path(sources) if sources else None, not_before)
    return record_run(workspace, run, run_keys(run, partition), dry_run, provenance, relocate)


def record_run(
    workspace: Workspace,
    run: Run,
    keys: list[str],
    dry_run: bool,
    provenance: Provenance | None,
    relocate: bool = False,
    profiles: Sequence["Taken"] = (),
) -> Generated:
    """Judge a run, append its facts, and write its folder, all as the ledger's only writer."""
    config, known = workspace.config, (provenance or Provenance()).completed()
    _refuse_the_future(run, workspace.clock.now())
    _warn_of_idle_rules(run, config.policy)
    logs = read_snapshot_logs(config.lakehouse, run.project, workspace.project_dir)
    with transaction(workspace) as ledger:
        if server_time := workspace.ledger.time(ledger.db):  # this host's clock may be as far ahead as dbt's
            _refuse_the_future(run, server_time)
        invocations.restore(ledger.db, run, keys)
        judge = RunJudge(ledger, run, config.policy, relocate, profiles)
        if judge.moved:
            _warn_of_move(judge.moved)
        context = Context(
            "", keys, dry_run or bool(judge.moved), logs, known.git_sha, known.trace_id, known.data_release_id
        )
        judgement = _judgement(run, context, config.policy, bool(judge.moved))
        if run_id := archive.standing_run(ledger.db, judgement):
            result = _result(
                workspace,
                run,
                run_id,
                archive.records_of_run(ledger.db, run_id),
                context.dry_run,
                repeated=True,
            )
            folders.confirm(workspace.store, _clear_unfinished(workspace, ledger))
            result.archive = facts.archive_of(ledger.db, run_id)
            return result
        # A commit that is merely found here is no part of the judgement: the checkout moves on.
        context = msgspec.structs.replace(
            context, git_sha=known.git_sha or checked_out_commit(workspace.project_dir)
        )
        judged, bundle, on_disk = _judge_under_free_id(workspace, ledger, run, judge, context, judgement)
        workspace.progress(f"Writing {counted(len(bundle.records), 'record')}")
        _append_run(workspace, ledger, run, bundle, judgement, counts=not context.dry_run)
        if judged.draft and not context.dry_run:
            invocations.remember(ledger.db, run, keys)
            if judge.is_newest:
                describe_project(ledger, run.project)
            ledger.save(judged.draft, known=judged.evaluations)
            _warn_if_superseded(judged.superseded)
        unconfirmed = _clear_unfinished(workspace, ledger)
        # Last before the commit: any earlier error leaves no folder, and no state shows before its files.
        if not on_disk:
            folders.write_folder(workspace.store, bundle)
    folders.confirm(workspace.store, [*unconfirmed, bundle.run_id])
    result = _result(workspace, run, bundle.run_id, bundle.records, context.dry_run)
    result.superseded = judged.superseded
    keep(run, judge, judged, bundle)
    return result


def _clear_unfinished(workspace: Workspace, ledger: StateTransaction) -> list[str]:
    return folders.clear_unfinished(workspace.store, lambda run_id: archive.has_run(ledger.db, run_id))


def _judge_under_free_id(
    workspace: Workspace,
    ledger: StateTransaction,
    run: Run,
    judge: RunJudge,
    context: Context,
    judgement: Judgement,
) -> tuple[Judged, Bundle, bool]:
    """Also gives whether a killed attempt has already written just that folder."""
    workspace.progress("Judging")
    stem = f"{run.finished:%Y%m%dT%H%M%SZ}-{judgement.fingerprint[:10]}"
    for attempt in count(1):
        run_id = stem if attempt == 1 else f"{stem}-{attempt}"
        if archive.has_run(ledger.db, run_id):
            continue
        judged = judge.judge(msgspec.structs.replace(context, run_id=run_id))
        bundle = pack(_index(run, run_id, context, workspace.config.policy), judged.records)
        if not (workspace.store / run_id).exists():
            return judged, bundle, False
        if left := folders.read_folder(workspace.store, run_id):
            if left.index == bundle.index:
                return judged, bundle, True
            # The evidence has moved on since. The folder joins the chain as it is, and decides nothing.
            _append_run(workspace, ledger, run, left, judgement, counts=False)
    raise AssertionError("count() has no end")


def _append_run(
    workspace: Workspace,
    ledger: StateTransaction,
    run: Run,
    bundle: Bundle,
    judgement: Judgement,
    counts: bool,
) -> None:
    chain = archive.append_run(
        ledger.db, bundle, judgement, folders.ensure_store_id(workspace.store), stamp(ledger.now)
    )
    named = next((invocation.target for invocation in reversed(run.invocations) if invocation.target), None)
    target = named or dbt_env("TARGET") or default_target(workspace.project_dir)
    ledger.append(
        [
            RunRecorded(
                at=run.finished,
                run_id=bundle.run_id,
                run_chain=chain,
                project=run.project.name,
                target=target,
                dry_run=not counts,
            )
        ]
    )


def _judgement(run: Run, context: Context, policy: Sequence[Rule], moved: bool) -> Judgement:
    """The trace is left out: a scheduler's retry has a new one, and is not a new judgement."""
    artifacts = _digest([invocation.id for invocation in run.invocations])
    seen = [(invocation.incomplete, invocation.empty_or_sampled) for invocation in run.invocations]
    snapshots = {
        asset: [entry for entry in log if entry.since <= run.finished]
        for asset, log in context.snapshot_logs.items()
    }
    flags = (context.keys, context.dry_run, context.git_sha, context.data_release_id, *["moved"] * moved)
    return Judgement(
        artifacts, _digest(artifacts, run.inputs, seen, policy, snapshots, flags), context.dry_run
    )


def _index(run: Run, run_id: str, context: Context, policy: Sequence[Rule]) -> Index:
    return Index(
        run_id=run_id,
        started_at=run.started,
        finished_at=run.finished,
        dry_run=context.dry_run,
        partitions=context.keys,
        dbt_invocation_ids=[invocation.id for invocation in run.invocations],
        policy_sha256=_digest(policy),
        inputs=run.inputs,
    )


def _refuse_the_future(run: Run, now: datetime) -> None:
    """A pass from the future would stand over every failure until then."""
    results = (result.finished for invocation in run.invocations for result in invocation.results.values())
    latest = max(run.finished, max(results, default=run.finished))
    if latest > now + _CLOCK_TOLERANCE:
        raise EvidenceError(
            f"run_results.json has a result dated {format_time(latest)}, and it is now {format_time(now)}. "
            "Correct the clock of the host that ran dbt, or of this one, and run dbt again."
        )


def _warn_of_move(moved: list[str]) -> None:
    warnings.warn(
        f"This run has {join_truncated([short_name(asset) for asset in moved])} "
        "in another database or schema than the "
        "ledger, as a CI target would. It releases nothing (other_relation). "
        "If the tables have moved, pass --relocate.",
        RuntimeWarning,
        stacklevel=2,
    )


def _warn_if_superseded(slots: list[Slot]) -> None:
    if slots:
        named = join_truncated([f"{short_name(asset)} at {key}" for asset, key in slots])
        warnings.warn(
            f"Newer evidence stands for {named}, so this run's verdict does not become the state.",
            RuntimeWarning,
            stacklevel=2,
        )


def _digest(*values: object) -> str:
    return sha256(msgspec.json.encode(values, order="deterministic"))


def _result(
    workspace: Workspace, run: Run, run_id: str, records: list[Record], dry_run: bool, repeated: bool = False
) -> Generated:
    covered = {record.asset_key for record in records}
    not_built_here = {
        asset.id
        for asset in run.project.assets.values()
        if asset.foreign or (asset.kind == "model" and not asset.has_build)
    }
    uncovered = len(run.project.assets.keys() - covered - not_built_here)
    return Generated(run_id, workspace.store / run_id, records, uncovered, dry_run, repeated)


def _warn_of_idle_rules(run: Run, policy: Sequence[Rule]) -> None:
    """A misspelt tag would otherwise switch a requirement off in silence."""
    for number, rule in enumerate(policy):
        asks = (
            rule.require_checks
            or rule.require_dependencies
            or rule.effects
            or rule.profile
            or rule.promote_to
        )
        if asks and not any(map(rule.match.holds, run.project.assets.values())):
            warnings.warn(f"evidence.yml: `policy[{number}]` matches no asset.", RuntimeWarning, stacklevel=2)
