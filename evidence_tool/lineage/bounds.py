"""The physical columns that the nodes of a graph read, and those that limit a read to a span of time."""

from collections.abc import Iterator

from evidence_tool.lineage.lookup import NodeIndex, is_metric, reads_of
from evidence_tool.lineage.schema import DatasetNode, FieldEntry, Node, ReadEntry

NO_COLUMN = ""  # stands for a time filter on an expression, or for no time filter

# The grains of partition that hold whole periods of each unit of truncation.
_HELD_BY = {
    "day": ("day", "month", "year"),
    "month": ("month", "year"),
    "quarter": ("year",),
    "year": ("year",),
}


def time_field_of(read: ReadEntry, dataset: DatasetNode) -> FieldEntry | None:
    """The time dimension by which this read picks the dataset's rows."""
    usual = dataset["detail"]["time_dimension"] if read["kind"] == "aggregates" else None
    name = read.get("time_dimension", usual)
    return (
        next((item for item in dataset["detail"]["fields"] if item["name"] == name), None) if name else None
    )


def columns_of(node: Node) -> list[str]:
    """The physical columns behind a dataset's fields and rows, or in a metric's SQL."""
    if node["kind"] == "dataset":
        detail = node["detail"]
        return [*(column for item in detail["fields"] for column in item["columns"]), *detail["row_columns"]]
    return node["detail"]["columns"] if is_metric(node) else []


def columns_read(index: NodeIndex) -> dict[str, set[str]]:
    """By the id of each table, the names of its columns that a dataset or a metric reads."""
    found: dict[str, set[str]] = {table: set() for table in index.tables}
    nodes = index.nodes.values()
    for column in {column for node in nodes for column in (*columns_of(node), *row_columns_of(node, index))}:
        for table, name in table_columns(column, index):
            found[table].add(name)
    return found


def table_columns(path: str, index: NodeIndex) -> Iterator[tuple[str, str]]:
    """Splits `table.column` into the table's id and the column. Both names may hold dots."""
    for dot in (position for position, letter in enumerate(path) if letter == "."):
        if (table := f"table:{path[:dot]}") in index.nodes:
            yield table, path[dot + 1 :]


def row_columns_of(metric: Node, index: NodeIndex) -> Iterator[str]:
    """The physical columns behind a metric's own time dimension and join keys."""
    for read in reads_of(metric):
        yield from read.get("key_columns", ())
        node = index.nodes[read["node"]]
        if node["kind"] == "dataset" and (field := time_field_of(read, node)):
            yield from field["columns"]


def bounding_column(field: FieldEntry | None, table: str, key_grain: str | None) -> str:
    """The column of `table` that a time filter on `field` really filters, in lower case, or `NO_COLUMN`."""
    if field is None or field.get("is_computed") or len(field["columns"]) != 1:
        return NO_COLUMN
    # Truncated to the month, the first day's value comes from the rows of all its days.
    if key_grain and any(key_grain not in _HELD_BY.get(unit, ()) for unit in field.get("truncated_to", ())):
        return NO_COLUMN
    column = field["columns"][0]
    return column.removeprefix(f"{table}.").lower() if column.startswith(f"{table}.") else NO_COLUMN
