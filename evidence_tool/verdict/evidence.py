"""The build and the check results of a run that count for an asset at a partition."""

from collections.abc import Callable, Sequence
from datetime import datetime

from msgspec import Struct

from evidence_tool.artifacts.model import UNIT, Asset, CheckSpec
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
    failed_before: datetime | None = None  # since when it had been bad, if that write ended a failure
    earlier: Record | None = None  # the stored record that adds to it


def standing_build(builds: Sequence[Build]) -> Build | None:
    """The last of them. Only writing the table ends an error, and a reused table keeps its doubts."""
    standing = None
    for build in builds:
        if standing and build.outcome == "reused" and standing.outcome != "error":
            build.caveats = tuple(sorted({*build.caveats, *standing.caveats}))
        if standing is None or standing.outcome != "error" or build.wrote or build.outcome == "error":
            standing = build
    return standing


def gather(
    seen: Observed, keys: list[str], caveats: tuple[str, ...], working_on: Callable[[str], list[str]]
) -> list[Evidence]:
    """This run's evidence for each key that it worked on. `working_on` gives a key's invocations."""
    builds_by_batch: dict[str, list[Sighting]] = {}
    for sighting in seen.builds:
        for key in sighting.result.batches or ():
            builds_by_batch.setdefault(key, []).append(sighting)
    builds_by_id = {one.invocation.id: one for one in seen.builds}
    checks = [
        _CheckRuns(seen.asset, spec, sightings)
        for spec, sightings in seen.checks
        if sightings or spec.kind != UNIT
    ]
    found = []
    for key in keys:
        ids = working_on(key)
        builds = [builds_by_id[one] for one in ids if one in builds_by_id]
        if key != UNPARTITIONED and builds_by_batch:
            builds = [one for one in builds if not one.result.batches] + builds_by_batch.get(key, [])
        builds.sort(key=lambda one: one.result.finished)
        runs = [check.of(ids) for check in checks]
        own: list[Sighting | CheckRun] = [*builds, *(run for each in runs for run in each)]
        if not own and seen.asset.batch_grain:  # a batch is judged even if the tests were of another key
            own = [*seen.builds, *(run for check in checks for run in check.runs.values())]
        if own:
            found.append(evidence := _built(seen.asset, key, builds, own, caveats))
            written = next((one for one in builds if one.result.finished == evidence.written_at), None)
            for check, each in zip(checks, runs, strict=True):
                evidence.checks.append(
                    _newest(check.spec, check.with_latest(each), written, evidence, caveats)
                )
    return found


class _CheckRuns:
    """One check's results, by invocation."""

    __slots__ = ("_latest", "runs", "spec")

    def __init__(self, asset: Asset, spec: CheckSpec, sightings: list[Sighting]) -> None:
        self.spec = spec
        self.runs = {one.invocation.id: CheckRun(asset, spec, *one) for one in sightings}
        self._latest = None
        for run in self.runs.values():
            if run.result.outcome != "skipped":
                self._latest = run

    def of(self, invocation_ids: list[str]) -> list[CheckRun]:
        return [self.runs[one] for one in invocation_ids if one in self.runs]

    def with_latest(self, runs: list[CheckRun]) -> list[CheckRun]:
        """Oldest first. The very latest is among them, since a whole-table result is about every key."""
        if self._latest and self._latest not in runs:
            runs = [*runs, self._latest]
        return sorted(runs, key=lambda run: run.result.finished) if len(runs) > 1 else runs


def _built(
    asset: Asset,
    key: str,
    sightings: list[Sighting],
    own: Sequence[Sighting | CheckRun],
    caveats: tuple[str, ...],
) -> Evidence:
    builds = [_build(sighting, key, caveats) for sighting in sightings]
    written_at = next((build.finished_at for build in reversed(builds) if build.wrote), None)
    errors = (build.finished_at for build in builds if build.outcome == "error")
    return Evidence(
        asset=asset,
        key=key,
        started=min([one.result.started for one in own]),
        finished=max([one.result.finished for one in own]),
        invocation_id=(sightings or own)[-1].invocation.id,
        build=standing_build(builds),
        checks=[],
        written_at=written_at,
        failed_before=next((moment for moment in errors if written_at and moment < written_at), None),
    )


def _build(sighting: Sighting, key: str, caveats: tuple[str, ...]) -> Build:
    invocation, result = sighting
    outcome = result.outcome
    if result.batches and key in result.batches:
        outcome = "success" if result.batches[key] else "error"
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
            if check.status == "failed":
                evidence.failed_before = evidence.started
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
