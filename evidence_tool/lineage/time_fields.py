"""How each time dimension of a model relates to the physical column behind it."""

from typing import NamedTuple

from evidence_tool.lineage.model import Dataset, Field
from evidence_tool.lineage.sql.parse import Sql
from evidence_tool.lineage.sql.times import copy_in_expression, copy_in_query


class TimeField(NamedTuple):
    is_computed: bool = False  # it is more than a cast or a truncation of one column
    truncated_to: tuple[str, ...] = ()


def time_field(dataset: Dataset, item: Field) -> TimeField:
    units: set[str] = set()
    seen, dialect = set(), item.expression.dialect
    while item.column != item.expression.text:  # it may build on another field
        copy = copy_in_expression(item.expression) if len(item.uses) == 1 else None
        if copy is None or item.name in seen or item.uses[0].dataset != dataset.name:
            return TimeField(is_computed=True)
        use = item.uses[0]
        if copy.parts[-1].casefold() != use.name.casefold():  # a field of a struct
            return TimeField(is_computed=True)
        seen.add(item.name)
        units |= copy.units
        item = dataset.fields[use.name] if use.is_field else Field(use.name, Sql(use.name), column=use.name)
    if dataset.source.query is not None:
        if not (copy := copy_in_query(Sql(dataset.source.query, dialect), item.expression.text)):
            return TimeField(is_computed=True)
        units |= copy.units
    return TimeField(truncated_to=tuple(sorted(units)))
