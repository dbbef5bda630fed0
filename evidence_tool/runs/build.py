"""Running `dbt build`, and turning exactly what it did into evidence."""

import subprocess
import sys
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from msgspec import Struct

from evidence_tool.artifacts.freshness import read_freshness
from evidence_tool.artifacts.listing import read_listing
from evidence_tool.artifacts.manifest import read_manifest
from evidence_tool.artifacts.results import RUN_RESULTS, TOKEN_VARIABLE
from evidence_tool.artifacts.run import covers_assets, merge, with_freshness
from evidence_tool.common.errors import EvidenceError
from evidence_tool.lakehouse.iceberg import require_pyiceberg
from evidence_tool.runs.arguments import DbtArguments
from evidence_tool.runs.generate import Generated, Provenance, record_run
from evidence_tool.runs.pending import end_pending, give_up, mark_pending
from evidence_tool.runs.process import Dbt, find_dbt
from evidence_tool.runs.profile_facts import Taken
from evidence_tool.runs.profiled_build import recorded_profiles, with_profiles
from evidence_tool.runs.promote import Promoter, Promotions, describe_failures, require_promotion
from evidence_tool.runs.recheck import Rechecked, Rechecker
from evidence_tool.runs.status_tables import refresh_status
from evidence_tool.runs.steps import Steps
from evidence_tool.runs.unrecorded import with_remedy
from evidence_tool.store.errors import LedgerError, again_if_cut_off
from evidence_tool.store.workspace import Workspace
from evidence_tool.verdict.observed import run_keys


class Built(Struct):
    dbt_exit_status: int
    generated: Generated | None = None  # None where dbt failed before it touched any asset
    selected: set[str] = set()
    interrupted: bool = False
    rechecked: Rechecked | None = None  # the other partitions that its profiles found changed
    promotions: Promotions | None = None

    @property
    def ok(self) -> bool:
        """dbt succeeded, and no selected asset is blocked."""
        records = self.generated.records if self.generated else ()
        blocked = any(
            record.downstream_decision == "block" and record.asset_key in self.selected for record in records
        )
        restated = self.rechecked.restated if self.rechecked else ()
        blocked |= any(
            change.answer.verdict == "blocked" and change.answer.asset in self.selected for change in restated
        )
        unpromoted = self.promotions is not None and not self.promotions.ok
        return not (self.dbt_exit_status or self.interrupted or blocked or unpromoted)


def build(
    workspace: Workspace,
    partition: str | None = None,
    dbt_args: Sequence[str] = (),
    *,
    sources: Path | str | None = None,
    dbt: str | None = None,
    output: IO[Any] | None = None,
    provenance: Provenance | None = None,
    relocate: bool = False,
    promote: bool = False,
) -> Built:
    """Mark the selection `PENDING`, run dbt with its output going to `output`, and store the evidence."""
    require_pyiceberg(workspace.config.lakehouse)
    workspace.signing_key  # noqa: B018 (an unusable one is refused before dbt changes anything)
    if promote:
        require_promotion(workspace)
    arguments = DbtArguments(dbt_args, workspace.project_dir, partition)
    freshness = read_freshness(Path(sources)) if sources else None
    token = uuid.uuid4().hex
    with Dbt(find_dbt(dbt), {TOKEN_VARIABLE: token}) as program:
        workspace.progress("Asking dbt what is selected")
        status, listing = program.run(arguments.listing(program.help), subprocess.PIPE)
        workspace.progress("")
        if status or program.interrupted:
            print(listing.decode(errors="replace"), end="", file=output or sys.stdout)
            return Built(status, interrupted=program.interrupted)
        project, selected = read_manifest(arguments.target_dir).project, read_listing(listing)
        to_build = [asset for asset in project.assets.values() if asset.id in selected and asset.has_build]
        command = arguments.build(microbatch=any(asset.batch_grain for asset in to_build))
        marks = mark_pending(
            workspace,
            project,
            to_build,
            arguments.expected_keys or arguments.window_keys,
            token,
            full_refresh=arguments.full_refresh,
            relocate=relocate,
        )
        steps = Steps(program, arguments, project, token, output)
        try:
            steps.run(command, to_build)
            if arguments.may_catch_up:
                steps.catch_up()
            run, status = merge(steps.runs), steps.status
            selected.update(node for invocation in run.invocations for node in invocation.results)
            # dbt 2.0 does not record its vars, nor does any version those of dbt_project.yml.
            for invocation in run.invocations:
                invocation.full_refresh |= arguments.full_refresh
                invocation.keys = invocation.keys or arguments.expected_keys
            generated, profiles = None, list[Taken]()
            if covers_assets(run):
                run = with_freshness(run, *freshness) if freshness else run
                keys = run_keys(run, None)
                if any(rule.profile or rule.promote_to for rule in workspace.config.policy):
                    run, profiles = with_profiles(workspace, program, arguments, run, keys, output, relocate)
                generated = again_if_cut_off(
                    lambda: record_run(workspace, run, keys, False, provenance, relocate, profiles)
                )
            elif not (status or program.interrupted):
                raise EvidenceError(
                    f"dbt ran nothing: {RUN_RESULTS} holds no result for any asset. Check the selection."
                )
        except LedgerError as error:
            raise with_remedy(
                error, workspace, arguments, steps.runs, partition, sources, relocate
            ) from error
        except BaseException:
            with suppress(LedgerError):  # the marks then keep the gate shut
                give_up(workspace, marks)
            raise
        again_if_cut_off(lambda: end_pending(workspace, marks))
        built = Built(status, generated, selected)
        if generated and not (generated.dry_run or program.interrupted):
            _follow_up(built, Rechecker(workspace, program, arguments, output, provenance), profiles, promote)
        built.interrupted = program.interrupted
        return built


def _follow_up(built: Built, checker: Rechecker, profiles: list[Taken], promote: bool) -> None:
    """What needs the run to be on record: the checks of other partitions that changed, and promotion."""
    workspace, records = checker.workspace, built.generated.records if built.generated else ()
    if profiles:
        built.rechecked = rechecked = checker.recheck(recorded_profiles(workspace, profiles))
        own = {(record.asset_key, record.partition_key) for record in records}
        rechecked.restated = [
            found for found in rechecked.restated if (found.answer.asset, found.answer.partition) not in own
        ]
    if promote:
        built.promotions = Promoter(checker).run()
    elif workspace.config.status_schema:
        written = refresh_status(workspace, checker.connection, checker.project, promoted=False)
        built.promotions = Promotions(status_tables=describe_failures(written))
