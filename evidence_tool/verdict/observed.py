"""What a run shows of each asset: its results, and the partitions that they are about."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from evidence_tool.artifacts.model import Asset, CheckSpec, Invocation, Result, Run
from evidence_tool.common import partitions
from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.partitions import UNPARTITIONED
from evidence_tool.common.text import join_truncated


class NodeResult(NamedTuple):
    invocation: Invocation
    result: Result


class Observed(Struct, gc=False):
    """An asset's builds, and each of its checks with its results. All are oldest first."""

    asset: Asset
    builds: list[NodeResult]
    checks: list[tuple[CheckSpec, list[NodeResult]]]


def results_by_node(run: Run) -> dict[str, list[NodeResult]]:
    found: dict[str, list[NodeResult]] = defaultdict(list)
    for invocation in run.invocations:
        for node, result in invocation.results.items():
            found[node].append(NodeResult(invocation, result))
    if len(run.invocations) > 1:
        for results in found.values():
            results.sort(key=lambda seen: seen.result.finished)
    return dict(found)


def observe(run: Run, by_node: dict[str, list[NodeResult]]) -> list[Observed]:
    """The assets for which the run holds a result, their own or a check's."""
    checks: dict[str, list[tuple[CheckSpec, list[NodeResult]]]] = defaultdict(list)
    for check_id, spec in sorted(run.project.checks.items()):
        for owner in spec.owners:
            checks[owner].append((spec, by_node.get(check_id, [])))
    return [
        Observed(asset, by_node.get(asset_id, []), checks[asset_id])
        for asset_id, asset in sorted(run.project.assets.items())
        if asset_id in by_node or any(results for _, results in checks[asset_id])
    ]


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
    own = keys_at_grain(seen.asset, keys)
    if batches := {key for _, result in seen.builds for key in result.batches or ()}:
        measured = {
            reading.key
            for _, results in seen.checks
            for _, result in results
            for reading in (result.marker.partitions if result.marker else ())
            if reading.key
        }
        return sorted(batches.union(keys_at_grain(seen.asset, sorted(measured))))
    # `dbt test` lists no batches: it is about those that the last build wrote.
    if not seen.builds and last_batches and (not own or not set(own).isdisjoint(last_batches)):
        own = sorted({*own, *last_batches})
    return own or [UNPARTITIONED]
