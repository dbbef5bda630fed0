"""Reads the semantic models and metrics of a dbt project from its target folder."""

from pathlib import Path
from typing import TypeVar

from evidence_tool.artifacts import semantic_format as raw
from evidence_tool.artifacts.decode import decode_file
from evidence_tool.artifacts.semantic_types import (
    Aggregation,
    Duration,
    Element,
    Operand,
    SemanticLayer,
    SemanticMetric,
    SemanticTable,
)
from evidence_tool.common.errors import EvidenceError

T = TypeVar("T", raw.SemanticModel, raw.Metric)


def read_semantic_layer(target_dir: Path) -> SemanticLayer:
    """From manifest.json, or from semantic_manifest.json where only that was kept."""
    path, stand_in = target_dir / "manifest.json", target_dir / "semantic_manifest.json"
    if target_dir.is_file():
        path = target_dir
    elif not path.exists() and stand_in.exists():
        path = stand_in
    manifest, _ = decode_file(path, raw.Manifest)
    if manifest.nodes is None and manifest.semantic_models is None:
        raise EvidenceError(
            f"{path} is not a dbt manifest. Run `dbt parse`, and use the file that it writes."
        )

    models, declared = _by_name(manifest.semantic_models), _by_name(manifest.metrics)
    tables = [_table(model, manifest.nodes or {}) for model in models]
    measures = {
        measure.name: _aggregation(measure, model.name, measure.name)
        for model in models
        for measure in model.measures or ()
    }
    legacy_tables: dict[str, SemanticTable] = {}
    metrics = [
        _metric(metric, metric.type_params, measures)
        if metric.type_params
        else _legacy_metric(metric, manifest.nodes or {}, legacy_tables)
        for metric in declared
    ]
    metadata = manifest.metadata or raw.Metadata()
    project = metadata.project_name or next((m.package_name for m in declared if m.package_name), "dbt")
    return SemanticLayer(
        str(path), project, metadata.adapter_type, [*tables, *legacy_tables.values()], metrics
    )


def _by_name(items: dict[str, T] | list[T] | None) -> list[T]:
    """dbt lists them in the order in which the file system gave it their files."""
    return sorted(items.values() if isinstance(items, dict) else items or [], key=lambda item: item.name)


def _sql(expr: str | int | bool | None, default: str) -> str:
    return default if expr in (None, "") else str(expr)


def _relation(*parts: str | None) -> tuple[str, ...]:
    return tuple(filter(None, parts)) if parts[-1] else ()


def _parents(item: raw.SemanticModel | raw.Metric) -> list[str]:
    return list(dict.fromkeys(item.depends_on.nodes)) if item.depends_on else []


def _table(model: raw.SemanticModel, nodes: dict[str, raw.Node]) -> SemanticTable:
    unique_id = next(iter(_parents(model)), None)
    place = model.node_relation or raw.Relation()
    relation = _relation(place.database, place.schema_name, place.alias)
    if not relation and (node := nodes.get(unique_id or "")):
        relation = _relation(node.database, node.schema, node.alias or node.name)
    table = SemanticTable(model.name, relation, unique_id, model.label, model.description)
    table.primary_entity = model.primary_entity
    table.time_dimension = model.defaults.agg_time_dimension if model.defaults else None
    table.entities = [_element(entity, None) for entity in model.entities or ()]
    table.dimensions = [
        _element(item, item.type_params.time_granularity if item.type_params else None)
        for item in model.dimensions or ()
    ]
    return table


def _element(item: raw.Entity | raw.Dimension, grain: str | None) -> Element:
    return Element(
        item.name, item.type.lower(), _sql(item.expr, item.name), item.label, item.description, grain
    )


def _aggregation(measure: raw.Measure, table: str, default_sql: str) -> Aggregation:
    return Aggregation(
        table,
        measure.agg.lower(),
        _sql(measure.expr, default_sql),
        measure.agg_time_dimension,
        measure.agg_params.percentile if measure.agg_params else None,
        measure.non_additive_dimension is not None,
    )


def _filters(where: raw.Where | None) -> tuple[str, ...]:
    parts = [where, *(where.where_filters or ())] if where else []
    return tuple(part.where_sql_template for part in parts if part.where_sql_template)


def _duration(window: raw.TimeWindow | None) -> Duration | None:
    return Duration(window.count, window.granularity or window.period or "") if window else None


def _metric(source: raw.Metric, params: raw.TypeParams, measures: dict[str, Aggregation]) -> SemanticMetric:
    def operand(of_metric: raw.Input | None, of_measure: raw.Input | None = None) -> list[Operand]:
        if not (item := of_metric or of_measure):
            return []
        aggregation = None if of_metric else measures.get(item.name)
        offsets = _duration(item.offset_window), item.offset_to_grain
        filters = _filters(item.filter)
        return [
            Operand(
                item.name, bool(of_metric), aggregation, item.alias, filters, *offsets, item.fill_nulls_with
            )
        ]

    metric = SemanticMetric(source.name, (source.type or "").lower(), source.label, source.description)
    metric.filters = _filters(source.filter)
    cumulative = params.cumulative_type_params or raw.Cumulative()
    if metric.type == "cumulative":
        metric.window = _duration(cumulative.window or params.window)
        metric.grain_to_date = cumulative.grain_to_date or params.grain_to_date
    if metric.type == "conversion" and (conversion := params.conversion_type_params):
        metric.operands = operand(conversion.base_metric, conversion.base_measure)
        metric.operands += operand(conversion.conversion_metric, conversion.conversion_measure)
        metric.window = _duration(conversion.window)
        metric.entity, metric.calculation = conversion.entity, conversion.calculation
    elif metric.type == "ratio":
        metric.operands = operand(params.numerator) + operand(params.denominator)
    elif metric.type == "derived":
        metric.operands = [each for item in params.metrics or () for each in operand(item)]
        metric.sql = _sql(params.expr, "")
    elif (own := params.metric_aggregation_params) and not cumulative.metric:
        aggregation = _aggregation(own, own.semantic_model, _sql(params.expr, source.name))
        filters = _filters(params.measure.filter) if params.measure else ()
        metric.operands = [
            Operand(source.name, False, aggregation, None, filters, fill_nulls_with=params.fill_nulls_with)
        ]
    else:
        metric.operands = operand(cumulative.metric, params.measure)
    return metric


def _legacy_metric(
    source: raw.Metric, nodes: dict[str, raw.Node], tables: dict[str, SemanticTable]
) -> SemanticMetric:
    """A metric of dbt 1.5 or older. Its model is added to `tables`, with the dimensions that it lists."""
    function = (source.calculation_method or source.type or "").lower()
    sql = _sql(source.expression or source.sql, "*")
    metric = SemanticMetric(source.name, "simple", source.label, source.description)
    metric.filters = tuple(
        f"{item.field} {item.operator} {item.value or chr(39) * 2}" for item in source.filters or ()
    )
    if function in ("derived", "expression"):
        metric.type, metric.sql = "derived", sql
        metric.operands = [
            Operand(key.rpartition(".")[2], True) for key in _parents(source) if key.startswith("metric.")
        ]
        return metric
    if source.window:
        metric.type, metric.window = "cumulative", _duration(source.window)
    if unique_id := next((key for key in _parents(source) if key in nodes), None):
        node = nodes[unique_id]
        relation = _relation(node.database, node.schema, node.alias or node.name)
        table = tables.setdefault(node.name, SemanticTable(node.name, relation, unique_id))
        roles = dict.fromkeys(source.dimensions or (), "categorical")
        roles |= {source.timestamp: "time"} if source.timestamp else {}
        known = {dimension.name for dimension in table.dimensions}
        table.dimensions += [Element(name, role, name) for name, role in roles.items() if name not in known]
        metric.operands = [
            Operand(source.name, False, Aggregation(node.name, function, sql, source.timestamp))
        ]
    return metric
