"""A dbt project's assets and exposures, as nodes and edges of the graph."""

from collections.abc import Iterator, Mapping

from evidence_tool.artifacts.code import AssetCode, ExposureCode, ProjectCode
from evidence_tool.common.text import count, join_truncated
from evidence_tool.lineage.assets.lineage import AssetLineage
from evidence_tool.lineage.assets.listing import list_columns
from evidence_tool.lineage.assets.names import kind_of
from evidence_tool.lineage.assets.tracer import NOT_COMPILED, TracedAsset
from evidence_tool.lineage.bounds import columns_read
from evidence_tool.lineage.graph import new_edge, new_node
from evidence_tool.lineage.lookup import NodeIndex
from evidence_tool.lineage.redaction import Verbatim
from evidence_tool.lineage.schema import AssetDetail, ColumnEntry, ExposureDetail, Graph, Node
from evidence_tool.lineage.tracing.relations import Input


def with_assets(
    graph: Graph, project: ProjectCode, traced: Mapping[str, TracedAsset], show: Verbatim
) -> Graph:
    index = NodeIndex(graph)
    built = {table: key for table, key in index.asset_of.items() if key in traced}
    named = [
        Input(built[table], name.lower())
        for table, names in columns_read(index).items()
        if table in built
        for name in names
    ]
    lineage = list_columns(project, traced, named)
    nodes = [_asset(key, asset, project.assets.get(key), show) for key, asset in lineage.items()]
    edges = [
        new_edge("builds", f"asset:{parent}", f"asset:{key}")
        for key, asset in lineage.items()
        for parent in asset.parents
    ]
    edges += [new_edge("builds", f"asset:{key}", table) for table, key in built.items()]
    names = [exposure.name for exposure in project.exposures.values()]
    for key, exposure in project.exposures.items():
        # Two packages may each have an exposure of one name.
        name = exposure.name if exposure.name and names.count(exposure.name) == 1 else key
        nodes.append(_exposure(name, key, exposure, show))
        for parent in exposure.parents:
            source = f"asset:{parent}" if parent in lineage else f"metric:{project.metric_names.get(parent)}"
            if parent in lineage or source in index.nodes:
                edges.append(new_edge("exposes", source, f"exposure:{name}"))
    return {**graph, "nodes": graph["nodes"] + nodes, "edges": graph["edges"] + edges}


def warnings_about(project: ProjectCode, traced: Mapping[str, TracedAsset]) -> Iterator[str]:
    reasons = {
        key: asset.not_understood
        for key, asset in traced.items()
        if asset.not_understood and kind_of(key) != "function"
    }
    if names := [project.assets[key].shown_name for key, reason in reasons.items() if reason == NOT_COMPILED]:
        yield (
            f"The manifest has no compiled SQL for {count(len(names), 'model')} "
            f"({join_truncated(names)}), so each column is taken to depend on all inputs. "
            "Run `dbt compile` or `dbt docs generate`."
        )
    for key, reason in reasons.items():
        if reason != NOT_COMPILED:
            name = project.assets[key].shown_name
            yield f"{kind_of(key)} `{name}`: {reason}, so each column is taken to depend on all inputs."


def _asset(key: str, asset: AssetLineage, code: AssetCode | None, show: Verbatim) -> Node:
    declared = {name.lower(): column.description for name, column in ((code and code.columns) or {}).items()}
    columns: list[ColumnEntry] = [
        {
            "name": name,
            "description": show.text(declared.get(name)),
            "value": column.value,
            "rows": column.rows,
        }
        for name, column in asset.columns.items()
    ]
    parts = code.relation if code else key.split(".")[1:]
    detail: AssetDetail = {
        "kind": kind_of(key),
        "dbt_unique_id": key,
        "parts": list(parts),
        "description": show.text(code.description) if code else None,
        "materialized": code.settings.materialized if code else None,
        "checksum": asset.checksum,
        "parents": list(asset.parents),
        "columns": columns,
        "rows": asset.rows,
        "reads_known": asset.not_understood is None,
        "warnings": [asset.not_understood] if asset.not_understood else [],
    }
    name = code.shown_name if code else ".".join(parts)
    node = new_node("asset", name, None, {"not_understood": asset.not_understood}, detail)
    node["id"] = f"asset:{key}"  # names repeat across packages
    return node


def _exposure(name: str, key: str, exposure: ExposureCode, show: Verbatim) -> Node:
    detail: ExposureDetail = {
        "dbt_unique_id": key,
        "type": exposure.type,
        "description": show.text(exposure.description),
        "owner": show.text(exposure.owner.name) if exposure.owner else None,
    }
    return new_node("exposure", name, exposure.label, {}, detail)
