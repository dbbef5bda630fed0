"""What was edited in each source, seed, model and snapshot itself."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from evidence_tool.artifacts.code import AssetCode, ProjectCode
from evidence_tool.lineage.assets.lineage import UNLISTED
from evidence_tool.lineage.assets.materializations import jinja_branches
from evidence_tool.lineage.assets.names import kind_of
from evidence_tool.lineage.assets.tracer import TracedAsset, trace_assets
from evidence_tool.lineage.diff.changes import Kind
from evidence_tool.lineage.diff.words import python_words, sql_words
from evidence_tool.lineage.tracing.relations import Relation


class TracedProject(NamedTuple):
    code: ProjectCode
    assets: dict[str, TracedAsset]

    def lacks(self, asset: str, column: str) -> bool:
        relation = self.assets[asset].relation if asset in self.assets else None
        return relation is not None and not (relation.find(column) or relation.listed(""))


class Edit(NamedTuple):
    asset: str
    column: str | None  # None for the whole asset
    change: Kind
    reason: str = ""


def trace_with_shared_catalog(project: ProjectCode, other: ProjectCode) -> TracedProject:
    """Both projects get the same catalog, so that a missing catalog.json does not show as a change."""
    catalog = {}
    for key, asset in project.assets.items():
        own, others = project.catalog.get(key), other.catalog.get(key)
        if kind_of(key) == "source" and own and others and own != others:
            catalog[key] = max(own, others, key=lambda names: (len(names), names))
        elif (kind_of(key) in ("source", "seed") or asset.language == "python") and (
            columns := own or others
        ):
            catalog[key] = columns
    project = msgspec.structs.replace(project, catalog=catalog)
    return TracedProject(project, trace_assets(project))


def asset_edits(old: TracedProject, new: TracedProject) -> Iterator[Edit]:
    yield from (Edit(key, None, "removed") for key in old.code.assets if key not in new.code.assets)
    for key in new.code.assets:
        before, after = old.assets.get(key), new.assets[key]
        if lost := sorted(after.missing - (before.missing if before else frozenset())):
            # A name that was never known may be one that only the warehouse has.
            lost = [item for item in lost if item.table in old.assets and not old.lacks(*item)]
        if lost:
            owner = new.code.assets.get(lost[0].table)
            name = f"{owner.shown_name if owner else lost[0].table}.{lost[0].column}"
            yield Edit(key, None, "broken", f"it reads {name}, which is removed")
        elif before is None:
            yield Edit(key, None, "added")
        else:
            yield from _edits(key, old, new)


def _edits(key: str, old: TracedProject, new: TracedProject) -> Iterator[Edit]:
    before, after = old.assets[key], new.assets[key]
    was, now = old.code.assets[key], new.code.assets[key]
    if before.not_understood or after.not_understood:
        if _words(old.code, was) != _words(new.code, now):
            yield Edit(key, None, "changed", "its code changes, and could not be traced")
        return
    columns = list(_column_edits(key, before.relation, after.relation))
    yield from columns
    if kind_of(key) == "source":
        if _table_of(was) != _table_of(now):
            yield Edit(key, None, "changed", "it is another table")
    elif kind_of(key) == "seed":
        if (was.checksum, was.settings.column_types) != (now.checksum, now.settings.column_types):
            yield Edit(key, None, "changed", "its file or its column types change")
    elif before.relation.rows.meaning != after.relation.rows.meaning:
        is_same_code = old.code.code_digest(was) == new.code.code_digest(now)
        cause = ", with the same code: compare the vars and is_incremental()" if is_same_code else ""
        yield Edit(key, None, "changed", f"which rows it has changes{cause}")
    elif _branches(old.code, was, bool(columns)) != _branches(new.code, now, bool(columns)):
        yield Edit(key, None, "changed", "a Jinja branch changes that may not have been compiled")


def _column_edits(key: str, before: Relation, after: Relation) -> Iterator[Edit]:
    excluded = (name for star in (*before.stars, *after.stars) for name in sorted(star.excluded))
    names = [*(column.name for column in (*after.columns, *before.columns)), *excluded, UNLISTED]
    for name in dict.fromkeys(names):
        was, now = before.find(name), after.find(name)
        if was and now and was.meaning != now.meaning:
            yield Edit(key, name or UNLISTED, "changed", "it is computed differently")
        elif bool(was) != bool(now):
            yield Edit(key, name or UNLISTED, "added" if now else "removed")


def _table_of(source: AssetCode) -> tuple[str | None, ...]:
    """As written, since the two manifests are often for different targets."""
    return source.unrendered_database, source.unrendered_schema or source.schema, source.relation[-1]


def _words(project: ProjectCode, asset: AssetCode) -> object:
    code = python_words(asset.code) if asset.language == "python" else sql_words(asset.code)
    return code, _macro_words(project, asset), asset.settings


def _macro_words(project: ProjectCode, asset: AssetCode) -> dict[str, list[str]]:
    return {key: sql_words(code) for key, code in project.macro_code(asset).items()}


def _branches(project: ProjectCode, asset: AssetCode, only_incremental: bool) -> object:
    """The Jinja branches to compare. If columns changed, that explains all but the incremental ones."""
    branches = jinja_branches(asset.code, "is_incremental" if only_incremental else "")
    calls_macros = not only_incremental and any("{{" in branch for branch in branches)
    return list(map(sql_words, branches)), calls_macros and _macro_words(project, asset)
