"""The parts of manifest.json that describe metrics, in every style that dbt has written them."""

from msgspec import Struct


class DependsOn(Struct):
    nodes: list[str] = []


class Where(Struct):
    where_sql_template: str | None = None  # dbt 1.6 has one template here, and later versions a list
    where_filters: "list[Where] | None" = None


class TimeWindow(Struct):
    count: int
    granularity: str | None = None
    period: str | None = None  # up to dbt 1.5


class Input(Struct):
    """A measure or a metric that a metric is made from."""

    name: str
    filter: Where | None = None
    alias: str | None = None
    offset_window: TimeWindow | None = None
    offset_to_grain: str | None = None
    fill_nulls_with: float | int | None = None
    join_to_timespine: bool | None = None


class Cumulative(Struct):
    window: TimeWindow | None = None
    grain_to_date: str | None = None
    metric: Input | None = None


class ConstantProperty(Struct):
    base_property: str
    conversion_property: str


class Conversion(Struct):
    entity: str
    calculation: str | None = None
    window: TimeWindow | None = None
    base_measure: Input | None = None
    conversion_measure: Input | None = None
    base_metric: Input | None = None
    conversion_metric: Input | None = None
    constant_properties: list[ConstantProperty] | None = None


class AggregationSettings(Struct):
    percentile: float | None = None


class NonAdditiveDimension(Struct):
    name: str
    window_groupings: list[str] | None = None


class Measure(Struct):
    """A semantic model's measure; since dbt 1.12, a metric's own `metric_aggregation_params`."""

    agg: str
    name: str = ""
    semantic_model: str = ""
    expr: str | int | bool | None = None
    agg_params: AggregationSettings | None = None
    agg_time_dimension: str | None = None
    non_additive_dimension: NonAdditiveDimension | None = None


class TypeParams(Struct):
    measure: Input | None = None
    numerator: Input | None = None
    denominator: Input | None = None
    expr: str | int | bool | None = None
    metrics: list[Input] | None = None
    window: TimeWindow | None = None
    grain_to_date: str | None = None
    fill_nulls_with: float | int | None = None
    join_to_timespine: bool | None = None
    cumulative_type_params: Cumulative | None = None
    conversion_type_params: Conversion | None = None
    metric_aggregation_params: Measure | None = None


class LegacyFilter(Struct):
    field: str
    operator: str
    value: str


class Metric(Struct):
    name: str
    package_name: str | None = None
    label: str | None = None
    description: str | None = None
    type: str | None = None
    type_params: TypeParams | None = None
    filter: Where | None = None
    depends_on: DependsOn | None = None
    # Up to dbt 1.5. Before 1.3 the first two were `type` and `sql`.
    calculation_method: str | None = None
    expression: str | int | None = None
    sql: str | int | None = None
    timestamp: str | None = None
    dimensions: list[str] | None = None
    filters: list[LegacyFilter] | None = None
    window: TimeWindow | None = None


class Entity(Struct):
    name: str
    type: str
    expr: str | None = None
    label: str | None = None
    description: str | None = None


class Validity(Struct):
    is_start: bool | None = None
    is_end: bool | None = None


class DimensionParams(Struct):
    time_granularity: str | None = None
    validity_params: Validity | None = None


class Dimension(Struct):
    name: str
    type: str
    expr: str | int | bool | None = None
    label: str | None = None
    description: str | None = None
    type_params: DimensionParams | None = None


class Relation(Struct):
    alias: str | None = None
    schema_name: str | None = None
    database: str | None = None
    relation_name: str | None = None


class Defaults(Struct):
    agg_time_dimension: str | None = None


class SemanticModel(Struct):
    name: str
    label: str | None = None
    description: str | None = None
    node_relation: Relation | None = None
    defaults: Defaults | None = None
    primary_entity: str | None = None
    entities: list[Entity] | None = None
    dimensions: list[Dimension] | None = None
    measures: list[Measure] | None = None
    depends_on: DependsOn | None = None


class CustomGranularity(Struct):
    name: str


class SpineColumn(Struct):
    granularity: str | None = None
    time_granularity: str | None = None  # as semantic_manifest.json calls it


class TimeSpine(Struct):
    """On a model it names a column. In semantic_manifest.json it has a relation, or before 1.9 a location."""

    standard_granularity_column: str | None = None
    custom_granularities: list[CustomGranularity] | None = None
    node_relation: Relation | None = None
    primary_column: SpineColumn | None = None
    location: str | None = None


class ProjectConfiguration(Struct):
    time_spines: list[TimeSpine] | None = None
    time_spine_table_configurations: list[TimeSpine] | None = None


class Node(Struct):
    name: str
    database: str | None = None
    schema: str | None = None
    alias: str | None = None
    time_spine: TimeSpine | None = None
    columns: dict[str, SpineColumn] | None = None


class Metadata(Struct):
    dbt_schema_version: str = ""
    project_name: str | None = None
    adapter_type: str | None = None


class Manifest(Struct):
    """semantic_manifest.json holds the same, in lists, with no nodes and no metadata."""

    metadata: Metadata | None = None
    nodes: dict[str, Node] | None = None
    semantic_models: dict[str, SemanticModel] | list[SemanticModel] | None = None
    metrics: dict[str, Metric] | list[Metric] | None = None
    project_configuration: ProjectConfiguration | None = None
