"""A dbt run as facts: one `Work` for each asset and invocation."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from operator import attrgetter

from msgspec import Struct

from evidence_tool.artifacts.model import (
    FIVE_CHECKS,
    FRESHNESS,
    UNIT,
    Asset,
    CheckSpec,
    Invocation,
    Outcome,
    Result,
    Run,
)
from evidence_tool.common import limits
from evidence_tool.common.errors import EvidenceError
from evidence_tool.verdict.definitions import Definition
from evidence_tool.verdict.facts import DAWN, Work
from evidence_tool.verdict.keys import WHOLE
from evidence_tool.verdict.observed import Observed, observe, record_keys
from evidence_tool.verdict.readings import CheckRun, not_run, unmeasured
from evidence_tool.verdict.record import Build, Check

# The tests that judge the values of one column, and so say nothing of the others.
_OF_ONE_COLUMN = ("not_null", "accepted_values", "relationships")
_MEASURING = {*FIVE_CHECKS, FRESHNESS}  # the kinds whose results can have a marker
_FAILED = ("fail", "error", "unknown")
_FINISHED = attrgetter("finished")


class RunContext(Struct, frozen=True):
    """What is known of a run beside its artifacts."""

    run_id: str
    keys: list[str] = []
    missing_dependencies: tuple[str, ...] = ()  # such as `lakehouse`
    findings: tuple[str, ...] = ()


def works_of(
    run: Run,
    context: RunContext,
    definitions: Mapping[str, Definition],
    last_batches: Callable[[str], Sequence[str]] = lambda _: (),
) -> list[Work]:
    """`last_batches` gives the partitions that a microbatch model's newest build on record wrote."""
    maker = _WorkMaker(run, context, _ownerless_findings(run))
    keyed, records = [], 0
    for seen in observe(run):
        asset, definition = seen.asset, definitions[seen.asset.id]
        keys = [WHOLE]
        if definition.dataset.partitioned:
            keys = record_keys(seen, context.keys, last_batches(asset.id) if asset.batch_grain else ())
        check_run_size(records := records + len(keys))
        keyed.append((seen, definition, keys))
    return [work for arguments in keyed for work in maker.of_asset(*arguments)]


def check_run_size(records: int) -> None:
    if records > limits.RECORDS_IN_RUN:
        raise EvidenceError(
            f"This run is over the limit of {limits.RECORDS_IN_RUN:,} records, which is its assets times "
            "its partitions. Run dbt for a shorter range, or for fewer models, at a time."
        )


def _run_caveats(run: Run) -> tuple[str, ...]:
    """Doubts about the run itself. They stay with its build and with each of its results."""
    doubts = {
        "artifacts_mismatch": any(invocation.mismatched for invocation in run.invocations),
        "empty_or_sampled_run": any(invocation.empty_or_sampled for invocation in run.invocations),
        "run_flags_unknown": any(invocation.empty_or_sampled is None for invocation in run.invocations),
        "run_incomplete": any(invocation.incomplete for invocation in run.invocations),
    }
    return tuple(code for code, found in doubts.items() if found)


def _ownerless_findings(run: Run) -> set[str]:
    """Failures that belong to no asset, and so are noted on all."""
    failed = {
        node
        for invocation in run.invocations
        for node, result in invocation.results.items()
        if result.outcome in _FAILED
    }
    found = set()
    for node in failed:
        spec = run.project.checks.get(node)
        is_unowned = node.startswith(("test.", "unit_test.")) and not (spec and spec.owners)
        if (is_unowned or node.startswith("operation.")) and _last_outcome(run, node) in _FAILED:
            found.add("unowned_check_failed" if is_unowned else "hook_failed")
    return found


def _last_outcome(run: Run, node: str) -> Outcome:
    results = (invocation.results.get(node) for invocation in reversed(run.invocations))
    ran = (result for result in results if result and result.outcome != "skipped")
    return max(ran, key=lambda result: result.finished).outcome


class _WorkMaker:
    def __init__(self, run: Run, context: RunContext, ownerless: set[str]) -> None:
        self._context, self._caveats = context, _run_caveats(run)
        self._findings = tuple(sorted({*ownerless, *self._caveats, *context.findings}))
        # One sources.json may serve many runs, so it does not date this one.
        starts = [invocation.started for invocation in run.invocations if invocation.command != FRESHNESS]
        self._started, self._finished = min(starts, default=run.started), run.finished

    def of_asset(self, seen: Observed, definition: Definition, keys: list[str]) -> Iterator[Work]:
        asset = seen.asset
        specs = [spec for spec in seen.checks if spec.kind != UNIT or seen.results_of(spec.id)]
        only_tested = asset.batch_grain and not seen.results_of(asset.id)
        for invocation in seen.invocations:
            build = invocation.results.get(asset.id)
            own = keys if only_tested or not invocation.keys else list(filter(invocation.worked_on, keys))
            for outcome, some_keys in _by_outcome(build, own):
                yield self._work(
                    asset, definition, invocation, some_keys, build if outcome else None, outcome, specs
                )

    def _work(
        self,
        asset: Asset,
        definition: Definition,
        invocation: Invocation,
        keys: tuple[str, ...],
        build: Result | None,
        outcome: Outcome | None,
        specs: list[CheckSpec],
    ) -> Work:
        results = [invocation.results.get(spec.id) for spec in specs]
        started, finished = _span(build, results) or (invocation.finished, invocation.finished)
        full_refresh = invocation.full_refresh if asset.full_refresh is None else asset.full_refresh
        work = Work(
            at=finished,
            asset=asset.id,
            keys=keys,
            run_id=self._context.run_id,
            invocation=invocation.id,
            started=started,
            run_started=self._started,
            run_finished=self._finished,
            run_keys=tuple(invocation.keys or self._context.keys) if keys == (WHOLE,) else (),
            changes="whole" if full_refresh and _obeys_full_refresh(asset) else asset.changes,
            reads=definition.reads,
            relation=asset.relation,
            checksum=asset.checksum,
            ttl=definition.policy.ttl,
            findings=self._findings_of(asset, definition),
        )
        if build and outcome:
            work.build = Build(outcome, build.finished, invocation.id, caveats=self._caveats)
            work.half_written = outcome in ("unfinished", "unknown") or (
                outcome == "error" and asset.has_post_hook
            )
            work.sql_digest, work.macros_digest = build.sql_digest, asset.macros_digest
        written_at = work.built_at if work.wrote else DAWN
        for spec, result in zip(specs, results, strict=True):
            if spec.kind in _MEASURING:
                run = CheckRun(asset, spec, invocation, result) if result else None
                self._add_measured(work, definition, spec, run, written_at)
            else:
                check = unmeasured(spec, result) if result else not_run(spec, "not_run")
                work.checks.append(self._weighed(check, spec, work, written_at))
        return work

    def _findings_of(self, asset: Asset, definition: Definition) -> tuple[str, ...]:
        if asset.in_manifest and not definition.policy.required_dependencies:
            return self._findings
        missing = set(definition.policy.required_dependencies).intersection(
            self._context.missing_dependencies
        )
        codes = [f"{name}_not_available" for name in missing] + ["artifacts_mismatch"] * (
            not asset.in_manifest
        )
        return tuple(sorted({*self._findings, *codes}))

    def _add_measured(
        self, work: Work, definition: Definition, spec: CheckSpec, run: CheckRun | None, written_at: datetime
    ) -> None:
        by_key = spec.kind in FIVE_CHECKS and definition.divided and work.keys not in ((WHOLE,), ())
        if not by_key or (run and run.is_of_whole_table):
            check = run.about(WHOLE) if run else not_run(spec, "not_run")
            work.checks.append(self._weighed(check, spec, work, written_at))
            return
        for key in work.keys:
            check = run.about(key) if run else not_run(spec, "not_run")
            work.partition_checks.setdefault(key, []).append(self._weighed(check, spec, work, written_at))

    def _weighed(self, check: Check, spec: CheckSpec, work: Work, written_at: datetime) -> Check:
        """A pass counts only if it finished after the build. Unit tests go first, and no fault is dropped."""
        finished: datetime | None = check.finished_at
        if finished is None:
            return check
        if finished < written_at and spec.kind != UNIT:
            if check.status == "passed":
                return not_run(spec, "before_build")
            check.finished_at = written_at
        check.caveats = self._caveats
        if check.status != "passed":
            check.also_reads = tuple(other for other in spec.reads if other != work.asset)
            check.columns = _spoiled_columns(check, spec) if check.reason != "check_errored" else ()
        return check


def _span(build: Result | None, checks: list[Result | None]) -> tuple[datetime, datetime] | None:
    """When the build started, else the first check, and when the last result came."""
    # dbt gives no times to what it skipped, so those are dated at the invocation's end.
    timed = [result for result in checks if result and result.outcome != "skipped"]
    if build:
        return build.started, max(map(_FINISHED, [build, *timed]))
    timed = timed or list(filter(None, checks))
    return (min(result.started for result in timed), max(map(_FINISHED, timed))) if timed else None


def _by_outcome(build: Result | None, keys: list[str]) -> list[tuple[Outcome | None, tuple[str, ...]]]:
    """The keys by what became of their build. Only a microbatch model's can differ."""
    if build is None or not build.batches or keys == [WHOLE]:
        return [(build.outcome if build else None, tuple(keys))]
    groups: list[tuple[Outcome | None, list[str]]] = [
        ("success", [key for key, succeeded in build.batches.items() if succeeded]),
        ("error", [key for key, succeeded in build.batches.items() if not succeeded]),
        (None, [key for key in keys if key not in build.batches]),
    ]
    return [(outcome, tuple(sorted(outcome_keys))) for outcome, outcome_keys in groups if outcome_keys]


def _obeys_full_refresh(asset: Asset) -> bool:
    """dbt never rebuilds a snapshot, and a view stays a view."""
    return asset.kind == "model" and asset.changes in ("partitions", "unknown")


def _spoiled_columns(check: Check, spec: CheckSpec) -> tuple[str, ...]:
    """The columns that a failure is confined to. None means that it spoils them all."""
    columns = spec.about_columns
    if spec.kind in _OF_ONE_COLUMN and spec.column and spec.column.strip('"`[]').isidentifier():
        columns = columns or (spec.column.strip('"`[]'),)
    elif spec.kind == "required_field_null_rate" and check.measurements and check.measurements.get("rows"):
        rates, thresholds = check.measurements.get("rates"), check.thresholds or {}
        limits = [
            limit
            for name in ("max_rate", "warn_rate")
            if isinstance(limit := thresholds.get(name), int | float)
        ]
        if isinstance(rates, dict):
            # Under --warn-error a warning fails too, so the lower limit decides.
            columns = tuple(
                name for name, rate in rates.items() if rate is None or rate > min(limits, default=0)
            )
    return tuple(sorted({column.lower() for column in columns}))
