"""The build and the check results that count for an asset at a partition: this run's, then stored ones."""

from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from evidence_tool.artifacts.model import FRESHNESS, UNIT, Asset, CheckSpec
from evidence_tool.common.partitions import UNPARTITIONED
from evidence_tool.verdict.observed import Observed, Sighting
from evidence_tool.verdict.readings import CheckRun, not_run
from evidence_tool.verdict.record import Build, Check, Record


class Evidence(Struct, gc=False):
    asset: Asset
    key: str
    started: datetime
    finished: datetime
    invocation_id: str
    build: Build | None
    checks: list[Check]
    written_at: datetime | None = None  # when this run last wrote the table
    failed_before: bool = False  # whether it had failed earlier in this run
    earlier: Record | None = None  # the stored record that adds to it


def gather(seen: Observed, keys: list[str], caveats: tuple[str, ...]) -> list[Evidence]:
    """This run's evidence for each of the keys that it worked on."""
    checks = [
        (spec, [CheckRun(seen.asset, spec, *sighting) for sighting in sightings])
        for spec, sightings in seen.checks
    ]
    tests = [sighting for _, sightings in seen.checks for sighting in sightings]
    found = []
    for key in keys:
        builds = [(one, build) for one in seen.builds if (build := _build(one, key, caveats))]
        own = [one for one, _ in builds] + [one for one in tests if one.invocation.worked_on(key)]
        if not own and not seen.asset.batch_grain:
            continue
        own = own or tests or seen.builds
        written = next((one for one, build in reversed(builds) if build.wrote), None)
        evidence = Evidence(
            asset=seen.asset,
            key=key,
            started=min([one.result.started for one in own]),
            finished=max([one.result.finished for one in own]),
            invocation_id=(builds[-1][0] if builds else own[-1]).invocation.id,
            build=builds[-1][1] if builds else None,
            checks=[],
            written_at=written.result.finished if written else None,
            failed_before=any(build.outcome == "error" for _, build in builds[:-1]),
        )
        for spec, runs in checks:
            if spec.kind != UNIT or runs:
                evidence.checks.append(_newest(spec, runs, written, evidence, caveats))
        found.append(evidence)
    return found


def _build(sighting: Sighting, key: str, caveats: tuple[str, ...]) -> Build | None:
    invocation, result = sighting
    outcome = result.outcome
    if result.batches and key != UNPARTITIONED:
        if key not in result.batches:
            return None
        outcome = "success" if result.batches[key] else "error"
    elif not invocation.worked_on(key):
        return None
    return Build(outcome, result.finished, invocation.id, caveats=caveats)


def _newest(
    spec: CheckSpec,
    runs: list[CheckRun],
    written: Sighting | None,
    evidence: Evidence,
    caveats: tuple[str, ...],
) -> Check:
    newest = None
    for run in runs:
        check = run.about(evidence.key)
        if check.finished_at and written and not _follows(run, check, written):
            evidence.failed_before |= check.status == "failed"
            check = not_run(spec, "before_build")
        if check.finished_at:
            check.caveats = caveats
        if check.finished_at or newest is None or not newest.finished_at:
            newest = check
    return newest or not_run(spec, "not_run")


def _follows(run: CheckRun, check: Check, written: Sighting) -> bool:
    """A check counts only if it finished after the build. Unit tests go first, and no fault is dropped."""
    if run.invocation is written.invocation and (run.spec.kind == UNIT or check.status != "passed"):
        return True
    return run.result.finished >= written.result.finished


def carry_over(evidence: Evidence, stored: Record) -> None:
    """Add the stored build, and the checks not repeated, to evidence whose asset was not rebuilt."""
    if stored.relation != evidence.asset.relation or stored.finished_at > evidence.finished:
        return
    evidence.earlier = stored
    own, old = evidence.build, stored.build
    if own is None and old:
        evidence.build = replace(old, from_run=old.from_run or stored.run_id)
    elif own and old and own.outcome == "reused":
        own.caveats = tuple(sorted({*own.caveats, *old.caveats}))
    table_stands = own is None or own.outcome == "reused"
    results = {check.dbt_id: check for check in stored.checks if check.finished_at}
    for position, check in enumerate(evidence.checks):
        if table_stands and old and old.wrote and check.finished_at and check.finished_at < old.finished_at:
            check = replace(
                check, status="skipped", reason="before_build", finished_at=None, measurements=None
            )
        kept = results.pop(check.dbt_id, None)
        if kept and (table_stands or kept.status == "failed") and _later(kept, check):
            check = replace(kept, from_run=kept.from_run or stored.run_id)
        evidence.checks[position] = check
    if evidence.asset.has_build:
        # Editing a test gives it a new id, which must not clear its failure: only a rebuild does.
        lost = [check for check in results.values() if check.status == "failed"]
    else:
        lost = [check for check in results.values() if check.kind == FRESHNESS]
    evidence.checks += [replace(check, from_run=check.from_run or stored.run_id) for check in lost]


def _later(one: Check, other: Check) -> bool:
    return other.finished_at is None or (one.finished_at is not None and one.finished_at > other.finished_at)


def brings_failure(late: Record, standing: Record) -> bool:
    """Whether a record that arrives late holds a failure that the newer one neither saw nor mended."""
    build = standing.build
    built = build.finished_at if build and build.wrote else None
    if standing.status == "failed" or (built and built >= late.finished_at):
        return False
    if late.build and late.build.outcome == "error" and not (built and built >= late.build.finished_at):
        return True
    repeated = {check.dbt_id: check for check in standing.checks}
    return any(
        check.status == "failed"
        and not (built and check.finished_at and built > check.finished_at)
        and (check.dbt_id not in repeated or _later(check, repeated[check.dbt_id]))
        for check in late.checks
    )
