"""What `build` does about profiles: take them before its run is recorded, and recheck afterwards."""

import warnings
from typing import IO, Any

from evidence_tool.artifacts.model import Run
from evidence_tool.artifacts.run import merge
from evidence_tool.common.errors import EvidenceError
from evidence_tool.runs import profiling
from evidence_tool.runs.arguments import DbtArguments
from evidence_tool.runs.process import Dbt
from evidence_tool.runs.profile_facts import Taken
from evidence_tool.runs.retesting import retested
from evidence_tool.store.view import reading
from evidence_tool.store.workspace import Workspace
from evidence_tool.verdict.definitions import define_project
from evidence_tool.verdict.describing import moved_assets
from evidence_tool.verdict.facts import Profiled
from evidence_tool.warehouse.profiles import Profile


def with_profiles(
    workspace: Workspace,
    program: Dbt,
    arguments: DbtArguments,
    run: Run,
    keys: list[str],
    output: IO[Any] | None,
    relocate: bool,
) -> tuple[Run, list[Taken]]:
    """The run gains a second run of the checks of each source and view that changed."""
    if program.interrupted or any(
        invocation.incomplete or invocation.empty_or_sampled for invocation in run.invocations
    ):
        return run, []
    described = define_project(run.project, workspace.config.policy)
    with reading(workspace) as view:
        nodes = {node for invocation in run.invocations for node in invocation.results}
        if not relocate and moved_assets(view.evaluator.knowledge.all_definitions(), described, nodes):
            return run, []
        wanted = profiling.wanted_by_run(view, run, keys, described)
    workspace.progress("Taking profiles")
    taken = profiling.take(profiling.connection_of(program, arguments), wanted, run.started)
    workspace.progress("")
    with reading(workspace) as view:
        again = [
            described[profile.asset]
            for profile in taken
            if profiling.changed_under_its_checks(view, described[profile.asset], profile)
        ]
    if again:
        try:
            with retested(program, arguments, again, keys, output) as second:
                run = merge([run, Run(run.project, second.invocations, second.inputs)])
        except EvidenceError as error:  # those stay blocked, and the rest is still recorded
            warnings.warn(str(error), RuntimeWarning, stacklevel=2)
    return run, taken


def recorded_profiles(workspace: Workspace, taken: list[Taken]) -> list[Profiled]:
    times = {
        profile.asset: profile.result.finished for profile in taken if isinstance(profile.result, Profile)
    }
    if not times:
        return []
    with reading(workspace) as view:
        facts = view.evaluator.knowledge.facts(times, since=min(times.values()))
    return [
        fact
        for asset, asset_facts in facts.items()
        for fact in asset_facts
        if isinstance(fact, Profiled) and fact.at == times[asset]
    ]
