"""Target folders, read and merged into one run."""

import warnings
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path

from evidence_tool.artifacts.freshness import expect_freshness, read_freshness
from evidence_tool.artifacts.manifest import read_manifest
from evidence_tool.artifacts.model import InputFile, Invocation, Run
from evidence_tool.artifacts.results import RUN_RESULTS, read_results
from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.text import join_truncated
from evidence_tool.common.times import format_time, utc


def read_run(
    target_dirs: Sequence[Path], sources: Path | None = None, not_before: datetime | None = None
) -> Run:
    """Everything that the folders, and a sources.json, say of one run."""
    freshness = None
    if sources:
        freshness, freshness_input = read_freshness(sources)
        _refuse_older(freshness, sources, not_before)
    run = merge(read_target(folder, freshness, not_before) for folder in target_dirs)
    if freshness:
        run = with_freshness(run, freshness, freshness_input)
    if not covers_assets(run):
        files = join_truncated([str(folder / RUN_RESULTS) for folder in target_dirs])
        raise EvidenceError(
            f"{files} holds no result for any model, seed, snapshot or source. Check dbt's selection."
        )
    return run


def with_freshness(run: Run, freshness: Invocation, file: InputFile) -> Run:
    expect_freshness(run.project, freshness)
    return merge([run, Run(run.project, [freshness], [file])])


def read_target(folder: Path, freshness: Invocation | None = None, not_before: datetime | None = None) -> Run:
    if folder.is_file():
        raise EvidenceError(f"{folder} is a file. Give --target-dir the folder that holds {RUN_RESULTS}.")
    manifest = read_manifest(folder)
    if freshness and freshness.id == manifest.invocation_id and not (folder / RUN_RESULTS).exists():
        return Run(manifest.project, [freshness], [manifest.input])
    invocation, results_input = read_results(folder, manifest)
    _refuse_older(invocation, folder / RUN_RESULTS, not_before)
    if freshness and freshness.id == manifest.invocation_id:
        invocation.mismatched = False
    return Run(manifest.project, [invocation], [manifest.input, results_input])


def merge(runs: Iterable[Run]) -> Run:
    """Merge runs into one. A scheduler's task per model gives hundreds, so only one project is held."""
    merged: Run | None = None
    for run in runs:
        if merged is None:
            merged = run
            continue
        older, newer = sorted((merged, run), key=lambda part: (part.finished, part.invocations[-1].id))
        _adopt(older, newer)
        # Of two copies of one invocation, the one beside its own manifest is kept.
        both = sorted(older.invocations + newer.invocations, key=lambda copy: not copy.mismatched)
        by_id = {invocation.id: invocation for invocation in both}
        invocations = sorted(by_id.values(), key=lambda invocation: (invocation.finished, invocation.id))
        merged = Run(newer.project, invocations, sorted({*older.inputs, *newer.inputs}))
    if merged is None:
        raise EvidenceError("No target folder was given. Pass --target-dir.")
    return merged


def covers_assets(run: Run) -> bool:
    assets, checks = run.project.assets, run.project.checks
    return any(
        node in assets or (node in checks and checks[node].owners)
        for invocation in run.invocations
        for node in invocation.results
    )


def _adopt(older: Run, newer: Run) -> None:
    """Add the older run's missing nodes to the newer project. Drop its results for assets that moved."""
    assets, checks = newer.project.assets, newer.project.checks
    moved = set()
    for asset in older.project.assets.values():
        known = assets.setdefault(asset.id, asset)
        if not known.in_manifest:
            assets[asset.id] = asset
        elif asset.in_manifest and known.relation != asset.relation:
            moved.add(asset.id)
    dropped = set()
    for invocation in older.invocations:
        for node in list(invocation.results):
            spec = older.project.checks.get(node)
            if elsewhere := moved.intersection(spec.owners if spec else (node,)):
                del invocation.results[node]
                dropped |= elsewhere
            elif spec:
                checks.setdefault(node, spec)
    if dropped:
        warnings.warn(
            f"The target folders name different tables for {join_truncated(sorted(dropped))}. "
            "The older results are left out.",
            RuntimeWarning,
            stacklevel=2,
        )


def _refuse_older(invocation: Invocation, path: Path, not_before: datetime | None) -> None:
    if not_before and invocation.finished < utc(not_before):
        raise EvidenceError(
            f"{path} was written at {format_time(invocation.finished)}, "
            f"before --not-before {format_time(not_before)}. "
            "It is left over from an earlier run: see why dbt wrote no results, and rerun it."
        )
