"""Running the checks of some partitions again, building nothing and leaving the user's `target/` alone."""

import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

from evidence_tool.artifacts.model import Run
from evidence_tool.artifacts.run import read_target
from evidence_tool.common import limits, partitions
from evidence_tool.common.errors import EvidenceError
from evidence_tool.runs.arguments import DbtArguments
from evidence_tool.runs.process import Dbt
from evidence_tool.verdict.definitions import Definition
from evidence_tool.verdict.keys import WHOLE


class Retest(NamedTuple):
    """What one start of dbt can test."""

    keys: list[str]  # consecutive, or empty for a run with no partition
    assets: list[str]


def plan_retests(due: Mapping[str, Iterable[str]], known: Mapping[str, Collection[str]]) -> list[Retest]:
    """As few as may be. A range takes in only partitions that are `known`, so that none is made up."""
    planned: list[Retest] = []
    stretches = sorted(
        (partitions.expand(span), asset)
        for asset, keys in due.items()
        for span in partitions.spans(list(keys))
    )
    for keys, asset in stretches:
        keys = [] if keys == [WHOLE] else keys
        for position, retest in enumerate(planned):
            assets = sorted({*retest.assets, asset})
            joined = keys if keys == retest.keys else _joined(retest.keys, keys)
            if joined is not None and (
                joined == retest.keys == keys
                or all(key in known[asset] for asset in assets for key in joined)
            ):
                planned[position] = Retest(joined, assets)
                break
        else:
            planned.append(Retest(keys, [asset]))
    return planned


def _joined(keys: list[str], others: list[str]) -> list[str] | None:
    """The range that holds both, if there is one."""
    ends = [partitions.period_of(key) for key in (*keys[:1], *keys[-1:], *others[:1], *others[-1:])]
    periods = [period for period in ends if period]
    if len(periods) < 4 or len({period.grain for period in periods}) > 1:
        return None
    first, last = min(periods), max(periods)
    if first.shifted(min(limits.PARTITIONS_IN_RANGE, 9000 - first.start.year)) <= last:
        return None
    return partitions.keys_between(first.start, last.end, first.grain)


@contextmanager
def retested(
    program: Dbt,
    arguments: DbtArguments,
    assets: Sequence[Definition],
    keys: list[str],
    output: IO[Any] | None,
) -> Iterator[Run]:
    """The run's artifacts last as long as the block."""
    with tempfile.TemporaryDirectory(prefix="evidence_tool-") as folder:
        selectors = [definition.dataset.selector for definition in assets]
        status, _ = program.run(arguments.retest(selectors, keys, Path(folder), program.help), output)
        if program.interrupted or status not in (0, 1):
            raise EvidenceError("dbt stopped before the checks had run again. Run `evidence_tool recheck`.")
        run = read_target(Path(folder))
        (invocation,) = run.invocations
        invocation.keys, invocation.empty_or_sampled = invocation.keys or keys, False
        # dbt also selects another asset's test that reads one of these. Only its failure is worth a record.
        wanted, checks = {definition.id for definition in assets}, run.project.checks
        invocation.results = {
            node: result
            for node, result in invocation.results.items()
            if result.outcome != "success" or node not in checks or not wanted.isdisjoint(checks[node].owners)
        }
        yield run
