"""Which assets and partitions are profiled, and taking those profiles through dbt."""

import warnings
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from evidence_tool.artifacts.model import Run
from evidence_tool.common import partitions
from evidence_tool.common.text import join_truncated
from evidence_tool.ranges.partitioned import HISTORY
from evidence_tool.runs.arguments import DbtArguments
from evidence_tool.runs.process import Dbt
from evidence_tool.runs.profile_facts import Taken, has_changed
from evidence_tool.store.view import LedgerView
from evidence_tool.verdict.ancestry import reachable
from evidence_tool.verdict.changes import EVERY_PARTITION, keys_written, kind_of
from evidence_tool.verdict.definitions import EXTERNAL, Definition
from evidence_tool.verdict.facts import Profiled, Work
from evidence_tool.verdict.keys import WHOLE
from evidence_tool.verdict.policy import ProfilePolicy
from evidence_tool.verdict.wording import short_name
from evidence_tool.verdict.works import RunContext, works_of
from evidence_tool.warehouse.connection import Connection
from evidence_tool.warehouse.failures import Failure
from evidence_tool.warehouse.places import Partitioning
from evidence_tool.warehouse.profiles import PartitionProfile, Profile, ProfileRequest, take_profiles


class Wanted(NamedTuple):
    """A profile to take."""

    definition: Definition
    policy: ProfilePolicy
    keys: Sequence[str]  # the partitions that it is for
    request: ProfileRequest


def connection_of(program: Dbt, arguments: DbtArguments) -> Connection:
    return Connection(program, arguments.project_dir, arguments.target_dir, arguments.connection_options())


def can_be_profiled(definition: Definition) -> bool:
    dataset = definition.dataset
    return (
        bool(dataset.relation)
        and dataset.kind != EXTERNAL
        and not (definition.retired or definition.placeholder)
    )


def partitioning_of(definition: Definition, key: str | None) -> Partitioning | None:
    """How to divide the table so that it has partitions like the key. With no key, by day."""
    if not (definition.divided and definition.partition_column):
        return None
    period = partitions.period_of(key or "")
    if key is None or key == WHOLE or period:
        return Partitioning(
            definition.partition_column, definition.batch_grain or (period.grain if period else "day")
        )
    name, equals, _ = key.partition("=")
    return Partitioning(definition.partition_column, None, prefix=name + equals if equals else "")


def wanted_by_run(
    view: LedgerView, run: Run, keys: list[str], described: Mapping[str, Definition]
) -> list[Wanted]:
    """For the profiled assets that the run built, tested or read."""
    knowledge = view.evaluator.knowledge
    knowledge.load_states(described)
    works = works_of(run, RunContext("", keys), described, lambda asset: knowledge.state(asset).last_batches)
    by_asset: dict[str, list[Work]] = {}
    for work in works:
        if work.wrote or (work.build is None and any(check.ran for _, check in work.keyed_checks())):
            by_asset.setdefault(work.asset, []).append(work)
    shown = {
        asset: list(definition.reads)
        for asset, definition in described.items()
        if definition.changes == "view"
    }
    written = [work for asset_works in by_asset.values() for work in asset_works if work.wrote]
    read = reachable(shown, {parent for work in written for parent in work.reads or ()})
    skipped = {work.asset for work in works if work.build and not work.wrote} - by_asset.keys()
    rebuilt = {
        work.asset
        for work in written
        if kind_of(work, described[work.asset]) != "view"
        and keys_written(work, described[work.asset]) == EVERY_PARTITION
    }
    found = []
    for asset in sorted((by_asset.keys() | read) - skipped):
        definition = described[asset]
        if (policy := definition.policy.profile) and can_be_profiled(definition):
            own = sorted({key for work in by_asset.get(asset, ()) for key in work.keys}) or keys
            every = not rebuilt.isdisjoint(reachable(shown, [asset]))
            found.append(wanted(view, definition, policy, own, every, policy.lookback))
    return found


def wanted(
    view: LedgerView,
    definition: Definition,
    policy: ProfilePolicy,
    keys: Sequence[str],
    every: bool,
    lookback: int = 0,
) -> Wanted:
    """With `every`, or with no key, all partitions are read."""
    table, keyed = view.evaluator.knowledge.state(definition.id), [key for key in keys if key != WHOLE]
    example = (
        keyed[0]
        if keyed
        else next((key for key in reversed(view.keys_of(definition.id)) if key != WHOLE), None)
    )
    split, relation = partitioning_of(definition, example), definition.dataset.relation
    if split is None:
        labels = keys if keyed and definition.dataset.partitioned else [WHOLE]
        return Wanted(
            definition, policy, labels, ProfileRequest(definition.id, relation, exclude=policy.exclude)
        )
    if split.grain:
        keyed = sorted({regrained for key in keyed for regrained in partitions.regrain(key, split.grain)})
    covered, every = list(keyed), every or not keyed
    if split.grain and not every and (first := partitions.period_of(keyed[0])):
        back = max(lookback, 0 if table.recipe else HISTORY[split.grain].uses)
        covered += [first.shifted(-steps).key for steps in range(1, back + 1)]
    request = ProfileRequest(definition.id, relation, split, covered, every, policy.exclude)
    return Wanted(definition, policy, keyed or list(keys), request)


def as_last_profiled(view: LedgerView, definition: Definition, keys: Sequence[str]) -> Sequence[str]:
    """The same rows, by the keys of their newest profile. Only at that grain can a change be seen."""
    knowledge = view.evaluator.knowledge
    knowledge.load([definition.id], keys)
    facts = []
    for key in keys:
        index = knowledge.by_key(definition.id, key)
        facts += [*(fact for _, fact in index.covering(key)), *index.inside(key)]
    grains = [(fact.at, fact.grain) for fact in facts if isinstance(fact, Profiled) and fact.grain]
    grain = next((name for name in partitions.GRAINS if grains and name == max(grains)[1]), None)
    return (
        sorted({regrained for key in keys for regrained in partitions.regrain(key, grain)}) if grain else keys
    )


def take(
    connection: Connection, profiles: Sequence[Wanted], run_started: datetime | None = None
) -> list[Taken]:
    """One start of dbt for all. dbt's words about a failure go to the terminal, and not on record."""
    results = take_profiles(connection, [profile.request for profile in profiles]) if profiles else []
    now, failed = datetime.now(UTC), dict[Failure, list[str]]()
    for profile, result in zip(profiles, results, strict=True):
        if isinstance(result, Failure):
            failed.setdefault(result, []).append(short_name(profile.definition.id))
    for failure, names in failed.items():
        message = f"No profile of {join_truncated(names)}. {failure.reason} {failure.detail}"
        warnings.warn(message.strip(), RuntimeWarning, stacklevel=2)
    return [
        Taken(profile.definition.id, profile.keys, profile.policy, result, now, run_started)
        for profile, result in zip(profiles, results, strict=True)
    ]


def changed_under_its_checks(view: LedgerView, definition: Definition, taken: Taken) -> bool:
    """Whether it is a source or a view whose checks must run again, now that its new rows have a profile."""
    profile = taken.result
    if definition.changes not in ("source", "view") or not (
        definition.has_checks and isinstance(profile, Profile)
    ):
        return False
    found: dict[str, PartitionProfile | None] = {WHOLE: profile.whole}
    if profile.partitioning and WHOLE not in taken.keys:
        found = {key: profile.partitions.get(key) for key in taken.keys}
    return any(
        rows is not None
        and has_changed(view.evaluator.facts_at(definition.id, key).profile, rows, profile.recipe)
        for key, rows in found.items()
    )
