"""A dbt project's semantic layer, in one form whatever the style of its YAML."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Duration(NamedTuple):
    length: int
    unit: str

    def __str__(self) -> str:
        return f"{self.length} {self.unit}"


class Element(NamedTuple):
    """An entity or a dimension. `role` is dbt's type: primary, foreign, time, categorical and so on."""

    name: str
    role: str
    sql: str
    label: str | None = None
    description: str | None = None
    grain: str | None = None
    bounds_validity: bool = False  # it starts or ends the time for which a row holds


@dataclass(slots=True)
class SemanticTable:
    """A semantic model. For metrics of dbt 1.5 and older, the model that they name."""

    name: str
    relation: tuple[str, ...]
    unique_id: str | None  # of the model behind it
    label: str | None = None
    description: str | None = None
    entities: list[Element] = field(default_factory=list)
    dimensions: list[Element] = field(default_factory=list)
    primary_entity: str | None = None
    time_dimension: str | None = None


class Aggregation(NamedTuple):
    table: str
    function: str
    sql: str
    time_dimension: str | None = None
    percentile: float | None = None
    picks_rows_by: tuple[str, ...] = ()  # a non-additive dimension, and the entities that it is grouped by


class Operand(NamedTuple):
    """What a metric is made from: another metric, or a measure, which has `aggregation` if declared."""

    name: str
    is_metric: bool
    aggregation: Aggregation | None = None
    alias: str | None = None
    filters: tuple[str, ...] = ()
    offset: Duration | None = None
    offset_to_grain: str | None = None
    fill_nulls_with: float | None = None
    joins_time_spine: bool = False
    matched_on: tuple[str, ...] = ()  # in a conversion: the entity and the constant properties


@dataclass(slots=True)
class SemanticMetric:
    name: str
    type: str  # simple, ratio, derived, cumulative or conversion
    label: str | None
    description: str | None
    operands: list[Operand] = field(default_factory=list)  # a numerator or a conversion's base comes first
    sql: str | None = None  # of a derived metric
    filters: tuple[str, ...] = ()  # Jinja templates
    window: Duration | None = None
    grain_to_date: str | None = None
    entity: str | None = None  # what converts
    calculation: str | None = None


class TimeSpine(NamedTuple):
    """A table with a row for each day or other grain, to which MetricFlow joins some metrics."""

    relation: tuple[str, ...]
    unique_id: str | None
    grain: str | None
    custom_grains: tuple[str, ...] = ()


class SemanticLayer(NamedTuple):
    file: str
    project: str
    adapter: str | None
    tables: list[SemanticTable]
    metrics: list[SemanticMetric]
    time_spines: list[TimeSpine]
