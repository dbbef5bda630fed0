"""Reads the semantic models and metrics of a dbt project from its target folder."""

from collections.abc import Iterator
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
    TimeSpine,
)
from evidence_tool.common.errors import EvidenceError

T = TypeVar("T", raw.SemanticModel, raw.Metric)
_UNDECLARED_SPINE = "metricflow_time_spine"  # a model of this name is a daily spine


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
    project = metadata.project_name or next(
        (metric.package_name for metric in declared if metric.package_name), "dbt"
    )
    tables += legacy_tables.values()
    spines = sorted(
        (spine for spine in _time_spines(manifest) if spine.relation), key=lambda spine: spine.relation
    )
    return SemanticLayer(str(path), project, metadata.adapter_type, tables, metrics, spines)


def _time_spines(manifest: raw.Manifest) -> Iterator[TimeSpine]:
    for unique_id, node in (manifest.nodes or {}).items():
        if node.time_spine or (node.name == _UNDECLARED_SPINE and unique_id.startswith("model.")):
            spine = node.time_spine or raw.TimeSpine()
            column = (node.columns or {}).get(spine.standard_granularity_column or "")
            relation = _relation(node.database, node.schema, node.alias or node.name)
            yield TimeSpine(relation, unique_id, column.granularity if column else "day", _custom(spine))
    settings = manifest.project_configuration or raw.ProjectConfiguration()
    for spine in settings.time_spines or ():
        place, column = spine.node_relation or raw.Relation(), spine.primary_column or raw.SpineColumn()
        relation = _relation(place.database, place.schema_name, place.alias)
        yield TimeSpine(relation, None, column.time_granularity, _custom(spine))
    for spine in settings.time_spine_table_configurations or ():
        yield TimeSpine(
            _relation(*(part.strip('"`') for part in (spine.location or "").split("."))), None, "day"
        )


def _custom(spine: raw.TimeSpine) -> tuple[str, ...]:
    return tuple(grain.name for grain in spine.custom_granularities or ())


def _by_name(items: dict[str, T] | list[T] | None) -> list[T]:
    """Sorted, since dbt's own order depends on the file system."""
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
    table.dimensions = [_element(item, item.type_params) for item in model.dimensions or ()]
    return table


def _element(item: raw.Entity | raw.Dimension, params: raw.DimensionParams | None) -> Element:
    return Element(
        item.name,
        item.type.lower(),
        _sql(item.expr, item.name),
        item.label,
        item.description,
        grain=params.time_granularity if params else None,
        bounds_validity=bool(params and params.validity_params),
    )


def _aggregation(measure: raw.Measure, table: str, default_sql: str) -> Aggregation:
    picker = measure.non_additive_dimension
    return Aggregation(
        table,
        measure.agg.lower(),
        _sql(measure.expr, default_sql),
        measure.agg_time_dimension,
        measure.agg_params.percentile if measure.agg_params else None,
        (picker.name, *(picker.window_groupings or ())) if picker else (),
    )


def _filters(where: raw.Where | None) -> tuple[str, ...]:
    parts = [where, *(where.where_filters or ())] if where else []
    return tuple(part.where_sql_template for part in parts if part.where_sql_template)


def _duration(window: raw.TimeWindow | None) -> Duration | None:
    return Duration(window.count, window.granularity or window.period or "") if window else None


def _metric(source: raw.Metric, params: raw.TypeParams, measures: dict[str, Aggregation]) -> SemanticMetric:
    def operand(
        of_metric: raw.Input | None, of_measure: raw.Input | None = None, matched_on: tuple[str, ...] = ()
    ) -> list[Operand]:
        if not (item := of_metric or of_measure):
            return []
        return [
            Operand(
                item.name,
                is_metric=bool(of_metric),
                aggregation=None if of_metric else measures.get(item.name),
                alias=item.alias,
                filters=_filters(item.filter),
                offset=_duration(item.offset_window),
                offset_to_grain=item.offset_to_grain,
                fill_nulls_with=item.fill_nulls_with,
                joins_time_spine=bool(item.join_to_timespine),
                matched_on=matched_on,
            )
        ]

    metric = SemanticMetric(source.name, (source.type or "").lower(), source.label, source.description)
    metric.filters = _filters(source.filter)
    cumulative = params.cumulative_type_params or raw.Cumulative()
    if metric.type == "cumulative":
        metric.window = _duration(cumulative.window or params.window)
        metric.grain_to_date = cumulative.grain_to_date or params.grain_to_date
    if metric.type == "conversion" and (conversion := params.conversion_type_params):
        constants = conversion.constant_properties or ()
        base_keys = (conversion.entity, *(pair.base_property for pair in constants))
        conversion_keys = (conversion.entity, *(pair.conversion_property for pair in constants))
        metric.operands = operand(conversion.base_metric, conversion.base_measure, base_keys)
        metric.operands += operand(
            conversion.conversion_metric, conversion.conversion_measure, conversion_keys
        )
        metric.window = _duration(conversion.window)
        metric.entity, metric.calculation = conversion.entity, conversion.calculation
    elif metric.type == "ratio":
        metric.operands = operand(params.numerator) + operand(params.denominator)
    elif metric.type == "derived":
        metric.operands = [part for item in params.metrics or () for part in operand(item)]
        metric.sql = _sql(params.expr, "")
    elif (own := params.metric_aggregation_params) and not cumulative.metric:
        aggregation = _aggregation(own, own.semantic_model, _sql(params.expr, source.name))
        measure = params.measure or raw.Input(source.name)
        metric.operands = [
            Operand(
                source.name,
                is_metric=False,
                aggregation=aggregation,
                filters=_filters(measure.filter),
                fill_nulls_with=params.fill_nulls_with,
                joins_time_spine=bool(params.join_to_timespine or measure.join_to_timespine),
            )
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
