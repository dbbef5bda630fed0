"""Running `dbt build`, and turning exactly what it did into evidence."""

import subprocess
import sys
import uuid
import warnings
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any

from msgspec import Struct

from evidence_tool.artifacts.freshness import read_freshness
from evidence_tool.artifacts.listing import read_listing
from evidence_tool.artifacts.log import LogTail
from evidence_tool.artifacts.manifest import read_manifest
from evidence_tool.artifacts.model import Asset, Invocation, Project, Result, Run
from evidence_tool.artifacts.results import RUN_RESULTS, TOKEN_VARIABLE
from evidence_tool.artifacts.run import covers_assets, merge, read_target, with_freshness
from evidence_tool.common.errors import EvidenceError
from evidence_tool.lakehouse.iceberg import require_pyiceberg
from evidence_tool.runs.arguments import DbtArguments
from evidence_tool.runs.generate import Generated, Provenance, record_run
from evidence_tool.runs.pending import end_pending, give_up, mark_pending
from evidence_tool.runs.process import Dbt, find_dbt
from evidence_tool.store.workspace import Workspace
from evidence_tool.verdict.observed import run_keys


class Built(Struct):
    dbt_exit_status: int
    generated: Generated | None = None  # None where dbt failed before it touched any asset
    selected: set[str] = set()
    interrupted: bool = False

    @property
    def ok(self) -> bool:
        """dbt succeeded, and no selected asset is blocked."""
        records = self.generated.records if self.generated else ()
        blocked = any(
            one.downstream_decision == "block" and one.asset_key in self.selected for one in records
        )
        return not (self.dbt_exit_status or self.interrupted or blocked)


def build(
    workspace: Workspace,
    partition: str | None = None,
    dbt_args: Sequence[str] = (),
    *,
    sources: Path | str | None = None,
    dbt: str | None = None,
    output: IO[Any] | None = None,
    provenance: Provenance | None = None,
) -> Built:
    """Mark the selection `PENDING`, run dbt with its output going to `output`, and store the evidence."""
    require_pyiceberg(workspace.config.lakehouse)
    arguments = DbtArguments(dbt_args, workspace.project_dir, partition)
    freshness = read_freshness(Path(sources)) if sources else None
    token = uuid.uuid4().hex
    with Dbt(find_dbt(dbt), {TOKEN_VARIABLE: token}) as program:
        workspace.progress("Asking dbt what is selected")
        status, listing = program.run(arguments.listing(), subprocess.PIPE)
        workspace.progress("")
        if status or program.interrupted:
            print(listing.decode(errors="replace"), end="", file=output or sys.stdout)
            return Built(status, interrupted=program.interrupted)
        project, selected = read_manifest(arguments.target_dir).project, read_listing(listing)
        to_build = [asset for asset in project.assets.values() if asset.id in selected and asset.has_build]
        steps = arguments.steps(microbatch=any(asset.batch_grain for asset in to_build))
        slots = mark_pending(
            workspace, project, to_build, arguments.expected_keys or arguments.window_keys, token
        )
        try:
            runs = []
            for step in steps:
                code, run = _run_step(program, step, arguments, project, to_build, token, output)
                status = status or code
                runs.append(run)
                selected.update(run.invocations[0].results)
                if run.invocations[0].incomplete:
                    break
            run = merge(runs)
            # dbt 2.0 does not record its vars, nor does any version those of dbt_project.yml.
            for invocation in run.invocations:
                invocation.keys = invocation.keys or arguments.expected_keys
            generated = None
            if covers_assets(run):
                run = with_freshness(run, *freshness) if freshness else run
                generated = record_run(workspace, run, run_keys(run, None), False, provenance)
            elif not (status or program.interrupted):
                raise EvidenceError(
                    f"dbt ran nothing: {RUN_RESULTS} holds no result for any asset. Check the selection."
                )
        except BaseException:
            give_up(workspace, slots, token)
            raise
        end_pending(workspace, slots, token)
        return Built(status, generated, selected, program.interrupted)


def _run_step(
    program: Dbt,
    step: list[str],
    arguments: DbtArguments,
    project: Project,
    to_build: list[Asset],
    token: str,
    output: IO[Any] | None,
) -> tuple[int, Run]:
    log, started = LogTail(arguments.log_dir), datetime.now(UTC)
    status, _ = program.run(step, output)
    ended = datetime.now(UTC)
    try:
        run = _own_results(arguments, started, token)
    except EvidenceError as error:
        if status in (0, 1):  # after a crash, no results are to be expected
            warnings.warn(str(error), RuntimeWarning, stacklevel=2)
        run = Run(
            project, [Invocation(f"unfinished-{uuid.uuid4()}", step[0], started, ended, {}, incomplete=True)]
        )
    (invocation,) = run.invocations
    invocation.incomplete |= program.interrupted or status not in (0, 1)
    invocation.empty_or_sampled = bool(invocation.empty_or_sampled or arguments.empty_or_sampled)
    if step[0] == "build" and (status or invocation.incomplete):
        # dbt lists only what it finished. Where its log cannot tell, all the rest may be half written.
        began = log.started_nodes()
        for asset in to_build:
            if asset.id not in invocation.results and (began is None or asset.id in began):
                invocation.results[asset.id] = Result("unfinished", started, ended)
    return status, run


def _own_results(arguments: DbtArguments, started: datetime, token: str) -> Run:
    run = read_target(arguments.target_dir)
    (invocation,) = run.invocations
    if invocation.finished < started or invocation.token not in (token, None):
        raise EvidenceError(
            f"{arguments.target_dir / RUN_RESULTS} is of another invocation. "
            "Give builds that run at the same time each a --target-path."
        )
    return run
