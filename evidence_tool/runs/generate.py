"""From dbt's artifacts to stored evidence."""

import gc
import os
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import count
from pathlib import Path

import msgspec
from msgspec import Struct

from evidence_tool.artifacts.model import Run
from evidence_tool.artifacts.project import find_target_dir
from evidence_tool.artifacts.run import read_run
from evidence_tool.common.text import count as counted
from evidence_tool.datasets.history import LedgerHistory
from evidence_tool.datasets.journal import Journal, journal
from evidence_tool.datasets.settle import settle_run
from evidence_tool.lakehouse.iceberg import read_snapshot_logs
from evidence_tool.store import archive, folders, invocations
from evidence_tool.store.archive import Judgement
from evidence_tool.store.bundle import Bundle, Index, pack, sha256
from evidence_tool.store.workspace import Workspace
from evidence_tool.verdict.judge import Context, judge
from evidence_tool.verdict.observed import run_keys
from evidence_tool.verdict.policy import Rule
from evidence_tool.verdict.record import Record

_TRACEPARENT = re.compile(r"(?!ff)[0-9a-f]{2}-((?!0{32})[0-9a-f]{32})-[0-9a-f]{16}-[0-9a-f]{2}(-.*)?")
_GIT_VARIABLES = (
    "EVIDENCE_GIT_SHA",
    "GIT_SHA",
    "DBT_CLOUD_GIT_SHA",
    "GITHUB_SHA",
    "CI_COMMIT_SHA",
    "GIT_COMMIT",
)


class Provenance(Struct, frozen=True):
    """What the caller knows of the run. Each field left None is taken from the environment."""

    git_sha: str | None = None
    trace_id: str | None = None
    data_release_id: str | None = None

    def completed(self) -> "Provenance":
        traceparent = _TRACEPARENT.fullmatch((_variable("TRACEPARENT") or "").lower())
        return Provenance(
            self.git_sha or _variable(*_GIT_VARIABLES),
            self.trace_id or _variable("EVIDENCE_TRACE_ID") or (traceparent[1] if traceparent else None),
            self.data_release_id or _variable("EVIDENCE_DATA_RELEASE_ID", "DATA_RELEASE_ID"),
        )


class Generated(Struct):
    run_id: str
    folder: Path
    records: list[Record]
    uncovered: int  # the project's assets that have no record in this run
    dry_run: bool = False
    repeated: bool = False  # this very judgement was on record, and nothing was written

    @property
    def assets(self) -> list[Record]:
        """The records, less those of the optional dependencies."""
        return [record for record in self.records if not record.is_dependency]

    def has(self, effect: str) -> bool:
        """Whether any asset is blocked, or for `note` has anything short of a pass."""
        if effect == "note":
            return any(record.status != "passed" for record in self.assets)
        return any(record.downstream_decision == "block" for record in self.assets)


def generate(
    workspace: Workspace,
    target_dirs: Sequence[Path | str] = (),
    partition: str | None = None,
    *,
    sources: Path | str | None = None,
    not_before: datetime | None = None,
    dry_run: bool = False,
    provenance: Provenance | None = None,
) -> Generated:
    """Judge the artifacts in the folders, or in dbt's target folder, and store the evidence."""
    workspace.config  # noqa: B018 (a fault in it is told before the long read)
    with _collector_paused():
        workspace.progress("Reading dbt's artifacts")
        folders_given = [Path(folder) for folder in target_dirs] or [find_target_dir(workspace.project_dir)]
        run = read_run(folders_given, Path(sources) if sources else None, not_before)
        return record_run(workspace, run, run_keys(run, partition), dry_run, provenance)


def record_run(
    workspace: Workspace, run: Run, keys: list[str], dry_run: bool, provenance: Provenance | None
) -> Generated:
    """Judge a run, write its folder, and then change the states, all as the ledger's only writer."""
    config, known = workspace.config, (provenance or Provenance()).completed()
    logs = read_snapshot_logs(config.lakehouse, run.project, workspace.project_dir)
    context = Context(
        "", keys, config.policy, dry_run, logs, known.git_sha, known.trace_id, known.data_release_id
    )
    with journal(workspace) as changes:
        _warn_of_idle_rules(run, config.policy)
        invocations.recall(changes.db, run, keys)
        judgement = _judgement(run, context)
        if run_id := archive.standing_run(changes.db, judgement):
            return _result(
                workspace, run, run_id, archive.records_of_run(changes.db, run_id), dry_run, repeated=True
            )
        bundle, on_disk = _judge_under_free_id(workspace, changes, run, context, judgement)
        workspace.progress(f"Writing {counted(len(bundle.records), 'record')}")
        archive.append_run(
            changes.db, bundle, judgement, folders.ensure_store_id(workspace.store), changes.now
        )
        if not dry_run:
            invocations.remember(changes.db, run, keys)
            settle_run(changes, run, bundle.records, config.policy)
            changes.flush()
        # Last before the commit: any earlier error leaves no folder, and no state shows before its files.
        if not on_disk:
            folders.write_folder(workspace.store, bundle)
    return _result(workspace, run, bundle.run_id, bundle.records, dry_run)


def _judge_under_free_id(
    workspace: Workspace, changes: Journal, run: Run, context: Context, judgement: Judgement
) -> tuple[Bundle, bool]:
    """The run's bundle, and whether a killed attempt has already written just that folder."""
    workspace.progress("Judging")
    stem = f"{run.finished:%Y%m%dT%H%M%SZ}-{judgement.fingerprint[:10]}"
    for attempt in count(1):
        run_id = stem if attempt == 1 else f"{stem}-{attempt}"
        if archive.has_run(changes.db, run_id):
            continue
        records = judge(
            run, msgspec.structs.replace(context, run_id=run_id), LedgerHistory(changes.db, changes.now)
        )
        bundle = pack(_index(run, run_id, context), records)
        if not (workspace.store / run_id).exists():
            return bundle, False
        if left := folders.read_folder(workspace.store, run_id):
            if left.index == bundle.index:
                return bundle, True
            # The evidence has moved on since. The folder joins the chain as it is, and decides nothing.
            archive.append_run(
                changes.db, left, judgement, folders.ensure_store_id(workspace.store), changes.now
            )
    raise AssertionError("count() has no end")


def _judgement(run: Run, context: Context) -> Judgement:
    """The trace is left out: a scheduler's retry has a new one, and is not a new judgement."""
    artifacts = _digest([one.id for one in run.invocations])
    seen = [(one.incomplete, one.empty_or_sampled) for one in run.invocations]
    snapshots = {
        asset: [one for one in log if one[0] <= run.finished] for asset, log in context.snapshot_logs.items()
    }
    flags = (context.keys, context.dry_run, context.git_sha, context.data_release_id)
    return Judgement(
        artifacts, _digest(artifacts, run.inputs, seen, context.policy, snapshots, flags), context.dry_run
    )


def _index(run: Run, run_id: str, context: Context) -> Index:
    return Index(
        run_id=run_id,
        started_at=run.started,
        finished_at=run.finished,
        dry_run=context.dry_run,
        partitions=context.keys,
        dbt_invocation_ids=[one.id for one in run.invocations],
        policy_sha256=_digest(context.policy),
        inputs=run.inputs,
    )


def _digest(*values: object) -> str:
    return sha256(msgspec.json.encode(values, order="deterministic"))


def _result(
    workspace: Workspace, run: Run, run_id: str, records: list[Record], dry_run: bool, repeated: bool = False
) -> Generated:
    covered = {record.asset_key for record in records}
    ephemeral = {one.id for one in run.project.assets.values() if one.kind == "model" and not one.has_build}
    uncovered = len(run.project.assets.keys() - covered - ephemeral)
    return Generated(run_id, workspace.store / run_id, records, uncovered, dry_run, repeated)


def _warn_of_idle_rules(run: Run, policy: Sequence[Rule]) -> None:
    """A misspelt tag would otherwise switch a requirement off in silence."""
    for number, rule in enumerate(policy):
        asks = rule.require_checks or rule.require_dependencies or rule.effects
        if asks and not any(map(rule.match.holds, run.project.assets.values())):
            warnings.warn(f"evidence.yml: `policy[{number}]` matches no asset.", RuntimeWarning, stacklevel=2)


def _variable(*names: str) -> str | None:
    return next(filter(None, (os.environ.get(name, "").strip() for name in names)), None)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A large run makes a million objects and no cycles. Scanning them takes a fifth of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
