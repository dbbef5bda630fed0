"""The types of the graph. schemas/lineage_graph.schema.json says what each field means."""

from collections.abc import Mapping
from typing import Any, Literal, NotRequired, TypedDict

from evidence_tool.lineage.assets.lineage import ParentColumns

GraphLike = Mapping[str, Any]  # a graph as callers outside this package hold it, such as loaded from JSON
WindowSettings = dict[str, Any]  # the fields of a `windows.Window` that are set


class Named(TypedDict):
    id: str
    name: str
    label: str
    badges: list[str]


class Understanding(TypedDict):
    reads_known: bool
    warnings: list[str]


class Extension(TypedDict):
    vendor: str
    data: object


class TableDetail(TypedDict):
    parts: list[str]
    dbt_unique_id: str | None


class FieldEntry(TypedDict):
    name: str
    label: str
    description: str | None
    expression: str | None
    dialect: str
    columns: list[str]
    is_time: bool
    extensions: list[Extension]
    is_computed: NotRequired[bool]
    truncated_to: NotRequired[list[str]]


class DatasetDetail(Understanding):
    description: str | None
    source: Mapping[str, str | None]
    tables: list[str]
    row_columns: list[str]
    primary_key: list[str]
    unique_keys: list[list[str]]
    time_dimension: str | None
    fields: list[FieldEntry]
    extensions: list[Extension]


class ReadEntry(TypedDict):
    node: str
    kind: str
    windows: NotRequired[list[WindowSettings]]
    time_dimension: NotRequired[str | None]
    key_columns: NotRequired[list[str]]
    alongside: NotRequired[str]


class Semantics(TypedDict):
    shape: str
    additivity: str
    attribution: str


class MetricDetail(Understanding):
    description: str | None
    expression: str | None
    dialect: str | None
    filters: list[str | None]
    datasets: list[str]
    fields: list[str]
    columns: list[str]
    dimensions: list[str]
    dimension_roles: Mapping[str, list[str]]
    time_dimension: str | None
    parameters: object
    window: object
    derive: object
    semantics: Semantics
    reads: list[ReadEntry]
    extensions: list[Extension]


class ConceptRule(TypedDict):
    path: str
    measure: str
    group_by: str
    via: list[str]
    realized_by: list[str]


class ConceptDetail(TypedDict):
    description: str | None
    mapping: str
    datasets: list[str]
    columns: list[str]
    extends: list[str]
    identify_by: list[str]
    properties: list[str]
    warnings: list[str]


class ColumnEntry(TypedDict):
    name: str
    description: str | None
    value: ParentColumns
    rows: ParentColumns


class AssetDetail(Understanding):
    kind: str
    dbt_unique_id: str
    parts: list[str]
    description: str | None
    materialized: str | None
    checksum: str | None
    parents: list[str]
    columns: list[ColumnEntry]
    rows: ParentColumns


class ExposureDetail(TypedDict):
    dbt_unique_id: str
    type: str | None
    description: str | None
    owner: str | None


class TableNode(Named):
    kind: Literal["table"]
    detail: TableDetail


class DatasetNode(Named):
    kind: Literal["dataset"]
    detail: DatasetDetail


class MetricNode(Named):
    kind: Literal["atomic_metric", "derived_metric"]
    detail: MetricDetail
    concept: NotRequired[ConceptRule]


class ConceptNode(Named):
    kind: Literal["concept"]
    detail: ConceptDetail


class AssetNode(Named):
    kind: Literal["asset"]
    detail: AssetDetail


class ExposureNode(Named):
    kind: Literal["exposure"]
    detail: ExposureDetail


Node = TableNode | DatasetNode | MetricNode | ConceptNode | AssetNode | ExposureNode


class Edge(TypedDict):
    id: str
    kind: str
    source: str
    target: str


class JoinEdge(Edge):
    source_columns: list[str]
    target_columns: list[str]
    implied: bool


class RelationshipEdge(Edge):
    name: str
    role: str
    multiplicity: str | None
    realized_by: list[str]


class Section(TypedDict):
    nodes: list[Node]
    edges: list[Edge]


class Graph(Section):
    schema_version: int
    model: str
    time_spines: NotRequired[Section]
    ontology: NotRequired[Section]
