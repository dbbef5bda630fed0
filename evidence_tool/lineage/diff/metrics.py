"""Each metric's own definition, in a form that compares equal when the meaning is the same."""

from collections.abc import Iterator
from typing import Any

from evidence_tool.artifacts.definitions import Definitions
from evidence_tool.lineage.bounds import row_columns_of
from evidence_tool.lineage.diff.words import sql_words
from evidence_tool.lineage.lookup import NodeIndex
from evidence_tool.lineage.schema import MetricNode

_DEFINING = (
    *("type", "type_params", "filter", "time_granularity"),
    *("calculation_method", "expression", "timestamp", "filters", "window"),  # dbt 1.5 and older
)
_NOT_DEFINING = ("label", "description", "config", "metadata", "create_metric", "input_measures")
_SQL = ("expr", "expression", "where_sql_template")


def metric_definitions(definitions: Definitions, index: NodeIndex) -> dict[str, object]:
    models = (definitions.semantic_models or {}).values()
    measures = {measure.get("name"): measure for model in models for measure in model.measures or ()}
    declared = {metric.get("name"): metric for metric in (definitions.metrics or {}).values()}
    found: dict[str, object] = {}
    for node in index.metrics.values():
        own = {key: declared.get(node["name"], {}).get(key) for key in _DEFINING}
        used = [measures.get(name) for name in _measure_names(own)]
        found[node["name"]] = _normalized([own, used]), node["detail"]["time_dimension"], _fields(node, index)
    return found


def _fields(metric: MetricNode, index: NodeIndex) -> list[object]:
    """Each dataset that it reads, with the fields that it names, is timed by or joins on."""
    named, picking = metric["detail"]["fields"], set(row_columns_of(metric, index))
    found: list[object] = []
    for dataset in filter(None, (index.datasets.get(read["node"]) for read in metric["detail"]["reads"])):
        detail = dataset["detail"]
        found.append(
            [index.tables[f"table:{table}"]["detail"]["dbt_unique_id"] for table in detail["tables"]]
        )
        found.append(
            {
                field["name"]: sql_words(field["expression"] or "")
                for field in detail["fields"]
                if f"{dataset['name']}.{field['name']}" in named or picking.intersection(field["columns"])
            }
        )
    return found


def _measure_names(value: Any) -> Iterator[str]:
    for key, item in value.items() if isinstance(value, dict) else ():
        if key.endswith("measure") and isinstance(item, dict):
            yield item.get("name", "")
        yield from _measure_names(item)


def _normalized(value: Any, key: str = "") -> Any:
    """Without prose, the layout of SQL, and the unset keys that differ between versions of dbt."""
    if isinstance(value, list):
        return [_normalized(item) for item in value]
    if isinstance(value, dict):
        kept = {name: _normalized(item, name) for name, item in value.items() if name not in _NOT_DEFINING}
        return {name: item for name, item in kept.items() if item is not False and item not in (None, [], {})}
    return sql_words(value) if key in _SQL and isinstance(value, str) else value
