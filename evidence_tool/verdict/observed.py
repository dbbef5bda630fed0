"""What a run shows of each asset: its results, and the partitions that they are about."""

from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter

from msgspec import Struct

from evidence_tool.artifacts.model import Asset, CheckSpec, Invocation, Result, Run
from evidence_tool.common import partitions
from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.partitions import UNPARTITIONED
from evidence_tool.common.text import join_truncated

_ID = attrgetter("id")


class Observed(Struct, gc=False):
    asset: Asset
    checks: list[CheckSpec]  # all that it declares, by id
    invocations: list[Invocation]  # those with a result of its own or of one of its checks, oldest first

    def results_of(self, node: str) -> list[Result]:
        return [invocation.results[node] for invocation in self.invocations if node in invocation.results]


def observe(run: Run) -> list[Observed]:
    """The assets for which the run holds a result, their own or a check's, by id."""
    declared: dict[str, list[CheckSpec]] = defaultdict(list)
    for spec in run.project.checks.values():
        for owner in spec.owners:
            declared[owner].append(spec)
    found = []
    for asset in sorted(run.project.assets.values(), key=_ID):
        checks = sorted(declared[asset.id], key=_ID)
        invocations = [
            invocation
            for invocation in run.invocations
            if asset.id in invocation.results or not invocation.results.keys().isdisjoint(map(_ID, checks))
        ]
        if invocations:
            found.append(Observed(asset, checks, invocations))
    return found


def run_keys(run: Run, partition: str | None) -> list[str]:
    """The run's partitions: those that dbt worked on, else the given ones. Empty if it has none."""
    worked = sorted({key for invocation in run.invocations for key in invocation.keys})
    if partition is None:
        return worked
    given = [key for key in partitions.expand(partition) if key != UNPARTITIONED]
    if worked and given != worked:
        raise EvidenceError(
            f"--partition {partition} contradicts run_results.json, in which dbt checked "
            f"{join_truncated(partitions.spans(worked))}. "
            "Run dbt for that partition, or leave --partition out."
        )
    return given


def keys_at_grain(asset: Asset, keys: list[str]) -> list[str]:
    """The run's keys as this asset's records spell them: a microbatch model has its batches' grain."""
    if asset.batch_grain is None:
        return keys
    return list(dict.fromkeys(batch for key in keys for batch in partitions.regrain(key, asset.batch_grain)))


def record_keys(seen: Observed, keys: list[str], last_batches: Sequence[str]) -> list[str]:
    """The partitions for which a partitioned asset gets a record."""
    own, builds = keys_at_grain(seen.asset, keys), seen.results_of(seen.asset.id)
    if batches := {key for result in builds for key in result.batches or ()}:
        measured = {
            reading.key
            for spec in seen.checks
            for result in seen.results_of(spec.id)
            for reading in (result.marker.partitions if result.marker else ())
            if reading.key
        }
        return sorted(batches.union(keys_at_grain(seen.asset, sorted(measured))))
    # `dbt test` lists no batches: it is about those that the last build wrote.
    if not builds and last_batches and (not own or not set(own).isdisjoint(last_batches)):
        own = sorted({*own, *last_batches})
    return own or [UNPARTITIONED]
