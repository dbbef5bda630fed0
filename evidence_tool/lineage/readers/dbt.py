"""A dbt project's semantic layer as a semantic model: datasets and joins here, metrics in dbt_metrics."""

from collections import defaultdict
from pathlib import Path

from evidence_tool.artifacts.semantic import read_semantic_layer
from evidence_tool.artifacts.semantic_types import Element, SemanticTable
from evidence_tool.lineage.model import Dataset, Field, Join, Names, Problem, SemanticModel, Use
from evidence_tool.lineage.readers.dbt_filters import JOINABLE
from evidence_tool.lineage.readers.dbt_metrics import add_metrics, source_columns
from evidence_tool.lineage.readers.documents import faults_in
from evidence_tool.lineage.sql.expressions import analyse, why_unparsed
from evidence_tool.lineage.sql.parse import ANSI, Sql, is_sql
from evidence_tool.lineage.sql.sources import table_source, unknown_source


def read_dbt(target_dir: Path) -> SemanticModel:
    layer = read_semantic_layer(target_dir)
    dialect = layer.adapter.upper() if layer.adapter and is_sql(layer.adapter) else ANSI
    model = SemanticModel(layer.project)
    with faults_in(layer.file):
        for table in layer.tables:
            model.datasets.add(table.name, _dataset(table, dialect))
        for join in _joins(layer.tables):
            model.joins.add(join.name, join)
        add_metrics(model, layer, dialect)
    return model


def _dataset(table: SemanticTable, dialect: str) -> Dataset:
    source = table_source(table.relation) if table.relation else unknown_source("dbt gives it no relation")
    fields: Names[Field] = Names(f"fields of semantic model `{table.name}`")
    for element in table.entities + table.dimensions:
        if element.name not in fields:  # a column can be both an entity and a dimension
            fields.add(element.name, _field(element, table, dialect))
    dataset = Dataset(
        table.name, source, fields, table.label, table.description, dbt_unique_id=table.unique_id
    )
    dataset.primary_key = [entity.name for entity in table.entities if entity.role == "primary"]
    dataset.unique_keys = [[entity.name] for entity in table.entities if entity.role == "unique"]
    dataset.identifiers = [entity.name for entity in table.entities]
    times = [item.name for item in fields.values() if item.is_time]
    dataset.time_dimension = table.time_dimension or (times[0] if len(times) == 1 else None)
    return dataset


def _field(element: Element, table: SemanticTable, dialect: str) -> Field:
    item = Field(element.name, Sql(element.sql, dialect), element.label, element.description)
    item.is_time, item.grain = element.role == "time", element.grain
    formula = analyse(item.expression, f"`{element.name}` of semantic model `{table.name}`")
    if formula is None:
        # dbt puts the name in where there is no `expr`, and a name can be a keyword.
        if element.sql == element.name:
            item.uses, item.column = (Use(table.name, element.name, False),), element.name
        else:
            item.problems = (
                Problem(f"field `{item.name}` {why_unparsed(item.expression)}", hides_reads=False),
            )
        return item
    item.uses = tuple(source_columns(formula, table.name, table.relation))
    item.column = item.uses[0].name if formula.is_plain and item.uses else None
    if formula.has_subquery:
        item.problems = (Problem(f"field `{item.name}` holds a subquery, whose tables are not followed"),)
    return item


def _joins(tables: list[SemanticTable]) -> list[Join]:
    """A join from each foreign entity to each model in which it is a key. Primary keys come first."""
    targets = defaultdict(list)
    for role in JOINABLE:
        for table in tables:
            for entity in (entity for entity in table.entities if entity.role == role):
                targets[entity.name].append(table.name)
    joins = []
    for table in tables:
        for key in (entity.name for entity in table.entities if entity.role == "foreign"):
            for number, target in enumerate(name for name in targets[key] if name != table.name):
                name = f"{table.name}.{key}.{target}" if number else f"{table.name}.{key}"
                joins.append(Join(name, table.name, target, (key,), (key,)))
    return joins
