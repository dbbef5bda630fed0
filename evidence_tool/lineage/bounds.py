"""By which columns a metric's read of a dataset is bounded in time, as the graph tells it."""

from collections.abc import Iterator
from typing import Any

from evidence_tool.lineage.lookup import Node, NodeIndex

NO_COLUMN = ""  # in the place of a column: the bound is by an expression, or there is none

# The grains of partition that hold whole periods of each unit of truncation.
_HELD_BY = {
    "day": ("day", "month", "year"),
    "month": ("month", "year"),
    "quarter": ("year",),
    "year": ("year",),
}


def time_field_of(read: dict[str, Any], dataset: Node) -> dict[str, Any] | None:
    """The field of the dataset that bounds this read of it."""
    usual = dataset["detail"]["time_dimension"] if read["kind"] == "aggregates" else None
    name = read.get("time_dimension", usual)
    return (
        next((item for item in dataset["detail"]["fields"] if item["name"] == name), None) if name else None
    )


def row_columns_of(metric: Node, index: NodeIndex) -> Iterator[str]:
    """The physical columns that put a metric's rows in a period or join them, in its own reads."""
    for read in metric["detail"].get("reads", ()):
        yield from read.get("key_columns", ())
        node = index.nodes[read["node"]]
        if node["kind"] == "dataset" and (field := time_field_of(read, node)):
            yield from field["columns"]


def bounding_column(field: dict[str, Any] | None, table: str, key_grain: str | None) -> str:
    """The column of `table` that a bound on `field` is a bound on, in lower case, or `NO_COLUMN`."""
    if field is None or field.get("is_computed") or len(field["columns"]) != 1:
        return NO_COLUMN
    # Truncated to the month, the first day's value comes from the rows of all its days.
    if key_grain and any(key_grain not in _HELD_BY.get(unit, ()) for unit in field.get("truncated_to", ())):
        return NO_COLUMN
    column: str = field["columns"][0]
    return column.removeprefix(f"{table}.").lower() if column.startswith(f"{table}.") else NO_COLUMN
