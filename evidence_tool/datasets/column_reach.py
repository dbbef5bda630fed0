"""Which columns of an asset a failure reaches, where that failure is confined to columns."""

import graphlib
from collections.abc import Collection
from datetime import datetime
from functools import cached_property
from pathlib import Path

from evidence_tool.artifacts.manifest import MANIFEST, read_manifest
from evidence_tool.artifacts.model import Asset
from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.text import did_you_mean
from evidence_tool.lineage.assets.lineage import AssetLineage
from evidence_tool.store.view import LedgerView
from evidence_tool.verdict.ancestry import children_of, reachable
from evidence_tool.verdict.definitions import Definition
from evidence_tool.verdict.evaluation import TaintFilter
from evidence_tool.verdict.facts import DAWN, Work
from evidence_tool.verdict.taints import Failure
from evidence_tool.verdict.wording import short_name

Columns = frozenset[str] | None  # None stands for all


class ColumnReach:
    """In doubt, a failure reaches every column. The SQL is traced only once a failure asks for it."""

    def __init__(self, view: LedgerView, target_dir: Path | None) -> None:
        self._knowledge, self._view = view.evaluator.knowledge, view
        self._target_dir = target_dir if target_dir and (target_dir / MANIFEST).exists() else None
        self._reached: dict[Failure, dict[str, Columns]] = {}

    def filter_for(self, definition: Definition, columns: Collection[str]) -> TaintFilter:
        """A reader of one partition also reads the partition column."""
        read = {name.strip('"`[]').lower() for name in (*columns, definition.partition_column or "") if name}
        return lambda taint: self.spoils(taint.failure, definition, read)

    def require_columns(self, definition: Definition, columns: Collection[str]) -> None:
        """A misspelt name would be a column that no failure reaches."""
        lineage = self._lineage.get(definition.id)
        for name in columns:
            if lineage and lineage.listed([name.strip('"`[]')]) is None and not lineage.not_understood:
                hint = did_you_mean(name, lineage.columns) or " Check its spelling."
                raise EvidenceError(f"{short_name(definition.id)} has no column `{name}`.{hint}")

    def spoils(self, failure: Failure, definition: Definition, columns: Collection[str]) -> bool:
        lineage = self._lineage.get(definition.id)
        if not failure.columns:
            return True
        if failure.asset == definition.id and not (lineage and not lineage.not_understood):
            declared = {name.lower() for name in definition.dataset.columns}
            return not declared.issuperset(columns) or not set(columns).isdisjoint(failure.columns)
        if failure not in self._reached:
            self._reached[failure] = self._follow(failure)
        bad, read = self._reached[failure].get(definition.id), lineage.listed(columns) if lineage else None
        return bad is None or read is None or not bad.isdisjoint(read)

    @cached_property
    def _lineage(self) -> dict[str, AssetLineage]:
        from evidence_tool.lineage.assets.listing import column_lineage  # which loads sqlglot

        return column_lineage(self._target_dir) if self._target_dir else {}

    @cached_property
    def _assets(self) -> dict[str, Asset]:
        return read_manifest(self._target_dir).project.assets if self._target_dir else {}

    @cached_property
    def _parents(self) -> dict[str, list[str]]:
        """As the ledger has them, and as the SQL does, which may name a table without `ref`."""
        parents = {asset: list(parents) for asset, parents in self._view.graph.parents.items()}
        for asset, lineage in self._lineage.items():
            parents[asset] = [
                parent for parent in {*parents.get(asset, ()), *lineage.parents} if parent != asset
            ]
        return parents

    def _follow(self, failure: Failure) -> dict[str, Columns]:
        root = self._knowledge.definition(failure.asset).id
        below, lineage = reachable(children_of(self._parents), [root]), self._lineage.get(root)
        bad: dict[str, Columns] = {root: lineage.listed(failure.columns) if lineage else None}
        links = {asset: below.intersection(self._parents.get(asset, ())) for asset in below - {root}}
        try:
            order = list(graphlib.TopologicalSorter(links).static_order())
        except graphlib.CycleError:  # two models that have each read the other
            return bad
        for asset in order:
            if asset != root:
                bad[asset] = self._reached_in(
                    asset, {parent: bad[parent] for parent in links[asset]}, failure
                )
        return bad

    def _reached_in(self, asset: str, parents: dict[str, Columns], failure: Failure) -> Columns:
        lineage = self._lineage.get(asset)
        if lineage is None or not self._was_built_as_traced(asset, lineage, failure):
            return None
        inlined = {parent for parent in lineage.parents if self._knowledge.definition(parent).is_ephemeral}
        through = {read for parent in inlined for read in self._knowledge.definition(parent).reads}
        found: set[str] = set()
        for parent, columns in parents.items():
            if parent in lineage.parents or parent not in through:
                if columns is None or (reached := lineage.reached_by(parent, columns)) is None:
                    return None
                found |= reached
        return frozenset(found)

    def _was_built_as_traced(self, asset: str, lineage: AssetLineage, failure: Failure) -> bool:
        """Each build that read the failure's rows, or for a view the last, must be of the traced code."""
        definition, table = self._knowledge.definition(asset), self._knowledge.state(asset)
        if definition.is_ephemeral:
            return True  # its SQL is a part of its readers'
        since = min((taint.since for taint in table.copied if taint.failure == failure), default=None)
        if definition.changes == "view" or (since is None and definition.changes == "whole"):
            builds = [table.version] if table.version else []
        else:
            facts = self._knowledge.facts([asset], since=since or DAWN)[asset]
            builds = [
                fact
                for fact in facts
                if isinstance(fact, Work) and fact.wrote and fact.built_at >= (since or DAWN)
            ]
        if not (builds and all(self._is_same_code(work, lineage) for work in builds)):
            return False
        return since is None or all(
            self._has_shown_as_traced(view, failure, since)
            for view in reachable(self._view.graph.shown_by, definition.reads)
        )

    def _has_shown_as_traced(self, view: str, failure: Failure, since: datetime) -> bool:
        """A table has what a view showed when it was read, and the view's SQL may have changed since."""
        knowledge, lineage = self._knowledge, self._lineage.get(view)
        shows_it = any(taint.failure == failure for taint in knowledge.state(view).shown)
        if not shows_it or knowledge.definition(view).is_ephemeral:
            return True
        builds = [fact for fact in knowledge.facts([view])[view] if isinstance(fact, Work) and fact.wrote]
        start = max((work.built_at for work in builds if work.built_at <= since), default=None)
        return bool(
            lineage
            and start
            and all(self._is_same_code(work, lineage) for work in builds if work.built_at >= start)
        )

    def _is_same_code(self, work: Work, lineage: AssetLineage) -> bool:
        """An incremental model's SQL differs from run to run, so its file and its macros are compared."""
        if work.sql_digest:
            return (lineage.sql_digest or "").startswith(work.sql_digest)
        asset = self._assets.get(work.asset)
        if asset is None or any(
            self._knowledge.definition(parent).is_ephemeral for parent in lineage.parents
        ):
            return False
        return work.checksum is not None and (work.checksum, work.macros_digest) == (
            lineage.checksum,
            asset.macros_digest,
        )
