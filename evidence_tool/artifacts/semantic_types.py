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
    is_semi_additive: bool = False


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


class SemanticLayer(NamedTuple):
    file: str
    project: str
    adapter: str | None
    tables: list[SemanticTable]
    metrics: list[SemanticMetric]
