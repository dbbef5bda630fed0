"""From traced relations to `AssetLineage`, in which every column that anything names is listed."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from evidence_tool.artifacts.code import ProjectCode, read_project_code
from evidence_tool.lineage.assets.lineage import UNLISTED, AssetLineage, ColumnLineage, ParentColumns
from evidence_tool.lineage.assets.tracer import TracedAsset, trace_assets
from evidence_tool.lineage.tracing.relations import EVERY_COLUMN, Input, Origin, Relation, combined

_ONLY_UNLISTED = "\0"  # as an input: the unlisted columns. EVERY_COLUMN includes the listed ones


def column_lineage(target_dir: Path) -> dict[str, AssetLineage]:
    """For each asset of the project in this target folder, by unique_id, what its columns depend on.

        lineage = column_lineage(Path("target"))
        bad = lineage[parent].listed(["amount"])       # None if the parent has no such column
        lineage[child].reached_by(parent, bad)         # frozenset({"total"}), or None for all columns

    It describes a table only if the table was built from the same code: compare `checksum`, `code_digest`
    or `sql_digest`. This module imports sqlglot. `assets.lineage`, which holds the result's types, does
    not, and msgspec can store and load them.
    """
    project = read_project_code(target_dir)
    return list_columns(project, trace_assets(project))


def list_columns(
    project: ProjectCode, traced: Mapping[str, TracedAsset], also_named: Iterable[Input] = ()
) -> dict[str, AssetLineage]:
    declared = (
        Input(key, name.strip('"`').lower())
        for key, asset in project.assets.items()
        for name in asset.columns or ()
        if "." not in name and _is_open(traced[key].relation)
    )
    origins = _origins(traced, [*declared, *also_named])
    lineage = {}
    for key, asset in traced.items():
        code = project.assets.get(key)
        rows, columns = _without_itself(key, asset.relation.rows, origins[key])
        whole = rows.rows | rows.value
        lineage[key] = AssetLineage(
            checksum=code.checksum.checksum if code and code.checksum else None,
            code_digest=project.code_digest(code) if code else None,
            sql_digest=code.sql_digest if code else None,
            parents=asset.parents,
            columns={
                name: ColumnLineage(_grouped(origin.value, origins), _grouped(origin.rows - whole, origins))
                for name, origin in columns.items()
            },
            rows=_grouped(whole, origins),
            not_understood=asset.not_understood,
        )
    return lineage


def _is_open(relation: Relation) -> bool:
    return relation.is_open or relation.listed("") is not None


def _unlisted(relation: Relation, name: str) -> Origin | None:
    origins = list(filter(None, [relation.unlisted(name), relation.listed("")]))
    return combined(origins) if origins else None


def _origins(traced: Mapping[str, TracedAsset], named: list[Input]) -> dict[str, dict[str, Origin]]:
    """Without a catalog, a column is known once some SQL names it. Add it to each `select *` it passes."""
    origins: dict[str, dict[str, Origin]] = {}
    passed_to = defaultdict(list)
    for key, asset in traced.items():
        relation = asset.relation
        origins[key] = {
            name: relation.listed(name) or spelling for name, spelling in relation.columns if name
        }
        for origin in (
            relation.rows,
            relation.rest or Origin(),
            *(column.origin for column in relation.columns),
        ):
            named += origin.value | origin.rows
        for star in (star for star in relation.stars if star.is_open):
            passed_to[star.table].append(key)
    found: dict[str, dict[str, Origin]] = defaultdict(dict)
    while named:
        key, name = named.pop()
        if name == EVERY_COLUMN or key not in traced or name in origins[key] or name in found[key]:
            continue
        if unlisted := _unlisted(traced[key].relation, name) or traced[key].relation.passed_through(name):
            found[key][name] = unlisted
            named += [*unlisted.value, *(Input(child, name) for child in passed_to[key])]
    for key, asset in traced.items():
        origins[key] |= sorted(found[key].items())
        if _is_open(asset.relation):
            origins[key][UNLISTED] = _unlisted(asset.relation, _ONLY_UNLISTED) or Origin()
    return origins


def _without_itself(key: str, rows: Origin, columns: dict[str, Origin]) -> tuple[Origin, dict[str, Origin]]:
    """What a model reads of `{{ this }}` came from its parents in earlier runs."""

    def resolved(origin: Origin) -> Origin:
        seen: set[Input] = set()
        while own := {item for item in origin.value | origin.rows if item.table == key} - seen:
            seen |= own
            for item in own:
                earlier = combined([columns[item.column]] if item.column in columns else [*columns.values()])
                origin = combined([origin, earlier if item in origin.value else earlier.as_rows()])
        return Origin(origin.value - seen, origin.rows - seen) if seen else origin

    return resolved(rows), {name: resolved(origin) for name, origin in columns.items()}


def _grouped(inputs: Iterable[Input], origins: Mapping[str, Mapping[str, Origin]]) -> ParentColumns:
    names: dict[str, set[str]] = {}
    for table, column in inputs:
        column = UNLISTED if column == _ONLY_UNLISTED else column if column != EVERY_COLUMN else ""
        # If the table lacks the column, we may have misnamed one, so depend on them all.
        names.setdefault(table, set()).update([column] if column in origins[table] else origins[table])
    return {table: sorted(names[table]) for table in sorted(names)}
