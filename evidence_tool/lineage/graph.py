"""Turns a semantic model into the graph that schemas/lineage_graph.schema.json describes."""

from collections.abc import Mapping
from typing import cast

from evidence_tool.lineage.facts import Facts
from evidence_tool.lineage.model import (
    Concept,
    Dataset,
    Field,
    Join,
    Link,
    Metric,
    Problem,
    Read,
    SemanticModel,
    Use,
)
from evidence_tool.lineage.redaction import Verbatim
from evidence_tool.lineage.schema import (
    ConceptDetail,
    DatasetDetail,
    Edge,
    Extension,
    FieldEntry,
    Graph,
    JoinEdge,
    MetricDetail,
    MetricNode,
    Node,
    ReadEntry,
    RelationshipEdge,
    Section,
    Semantics,
    TableDetail,
    Understanding,
)
from evidence_tool.lineage.sql.shapes import Form
from evidence_tool.lineage.time_fields import TimeField

SCHEMA_VERSION = 1

_ATTRIBUTION = {"sum": "terms", "ratio": "mix_and_rate", "average": "mix_and_rate", "product": "factors"}


def build_graph(facts: Facts, show: Verbatim) -> Graph:
    """The graph. Its nodes share lists with each other and with `facts`, so nothing may change it."""
    model = facts.model
    nodes = _tables(model)
    nodes += [_dataset(dataset, facts, show) for dataset in model.datasets.values()]
    nodes += [_metric(metric, facts, show) for metric in model.metrics.values()]
    edges = [
        new_edge("reads_table", f"table:{table}", f"dataset:{name}")
        for name, dataset in model.datasets.items()
        for table in _table_names(dataset)
    ]
    edges += map(_join, model.joins.values())
    for name in model.metrics:
        ends = dict.fromkeys(
            (read.kind, _node_id(read)) for read in facts.metrics[name].reads if read.kind != "join"
        )
        edges += [new_edge(kind, source, f"metric:{name}") for kind, source in ends]
    graph: Graph = {"schema_version": SCHEMA_VERSION, "model": model.name, "nodes": nodes, "edges": edges}
    if any(metric.time_spines for metric in model.metrics.values()):
        graph["time_spines"] = _time_spines(model, {node["id"] for node in nodes})
    if model.concepts is not None:
        mappings = [
            new_edge("mapping", f"dataset:{dataset}", f"concept:{name}")
            for name, concept in model.concepts.items()
            for dataset in concept.datasets
        ]
        concepts = [_concept(concept, facts, show) for concept in model.concepts.values()]
        graph["ontology"] = {"nodes": concepts, "edges": [*mappings, *map(_link, model.links)]}
    return graph


def new_node(
    kind: str, name: str, label: str | None, badges: Mapping[str, object], detail: Mapping[str, object]
) -> Node:
    """`detail` is of the type that goes with `kind`. Of `badges`, those with a true value are kept."""
    node = {
        "id": f"{kind.rpartition('_')[2]}:{name}",
        "kind": kind,
        "name": name,
        "label": label or name,
        "badges": [badge for badge, applies in badges.items() if applies],
        "detail": detail,
    }
    return cast(Node, node)


def new_edge(kind: str, source: str, target: str, name: str | None = None) -> Edge:
    return {"id": f"{kind}:{name or f'{source}->{target}'}", "kind": kind, "source": source, "target": target}


def _node_id(read: Read) -> str:
    return f"{'metric' if read.is_metric else 'dataset'}:{read.name}"


def _understanding(problems: list[Problem]) -> Understanding:
    return {
        "reads_known": not any(problem.hides_reads for problem in problems),
        "warnings": list(dict.fromkeys(problem.message for problem in problems)),
    }


def _table_names(dataset: Dataset) -> list[str]:
    return list(dict.fromkeys(".".join(parts) for parts in dataset.source.tables))


def _tables(model: SemanticModel) -> list[Node]:
    details: dict[str, TableDetail] = {
        ".".join(parts): {"parts": list(parts), "dbt_unique_id": dataset.dbt_unique_id}
        for dataset in model.datasets.values()
        for parts in dataset.source.tables
    }
    return [new_node("table", name, None, {}, details[name]) for name in sorted(details)]


def _time_spines(model: SemanticModel, known: set[str]) -> Section:
    nodes, edges = {}, {}
    for metric in model.metrics.values():
        for spine in metric.time_spines:
            detail: TableDetail = {"parts": list(spine.relation), "dbt_unique_id": spine.unique_id}
            node = new_node("table", ".".join(spine.relation), None, {}, detail)
            edge = new_edge("time_spine", node["id"], f"metric:{metric.name}")
            nodes[node["id"]], edges[edge["id"]] = node, edge
    return {"nodes": [nodes[key] for key in sorted(nodes.keys() - known)], "edges": list(edges.values())}


def _extensions(extensions: list[Extension], show: Verbatim) -> list[Extension]:
    return [
        {"vendor": extension["vendor"], "data": show.payload(extension["data"])} for extension in extensions
    ]


def _dataset(dataset: Dataset, facts: Facts, show: Verbatim) -> Node:
    source, tables, problems = dataset.source, _table_names(dataset), facts.dataset_problems[dataset.name]
    badges = {
        "query_source": source.formatted,
        "time_dimension": dataset.time_dimension,
        "no_primary_key": not dataset.primary_key,
        "not_understood": problems,
    }
    is_table = source.query is None and tables
    query = {"query": show.text(source.query), "formatted": show.text(source.formatted)}
    detail: DatasetDetail = {
        "description": show.text(dataset.description),
        "source": {"table": tables[0]} if is_table else query,
        "tables": tables,
        "row_columns": list(source.row_columns),
        "primary_key": dataset.primary_key,
        "unique_keys": dataset.unique_keys,
        "time_dimension": dataset.time_dimension,
        "fields": [_field(item, dataset, facts, show) for item in dataset.fields.values()],
        "extensions": _extensions(dataset.extensions, show),
        **_understanding(problems),
    }
    return new_node("dataset", dataset.name, dataset.label, badges, detail)


def _field(item: Field, dataset: Dataset, facts: Facts, show: Verbatim) -> FieldEntry:
    time = facts.time_fields.get(f"{dataset.name}.{item.name}", TimeField())
    entry: FieldEntry = {
        "name": item.name,
        "label": item.label or item.name,
        "description": show.text(item.description),
        "expression": show.text(item.expression.text),
        "dialect": item.expression.dialect,
        "columns": list(facts.tracer.origin(Use(dataset.name, item.name, True)).columns),
        "is_time": item.is_time,
        "extensions": _extensions(item.extensions, show),
    }
    if time.is_computed:
        entry["is_computed"] = True
    if time.truncated_to:
        entry["truncated_to"] = list(time.truncated_to)
    return entry


def _metric(metric: Metric, all_facts: Facts, show: Verbatim) -> Node:
    facts = all_facts.metrics[metric.name]
    badges = {
        "ratio": facts.form.shape == "ratio",
        "filter": metric.is_filtered,
        "window": metric.window is not None
        or any(read.windows and not read.is_condition for read in facts.reads),
        "not_understood": facts.problems,
    }
    detail: MetricDetail = {
        "description": show.text(metric.description),
        "expression": show.text(metric.expression.text) if metric.expression else None,
        "dialect": metric.expression.dialect if metric.expression else None,
        "filters": [show.text(text) for text in metric.filters],
        "datasets": facts.datasets,
        "fields": facts.fields,
        "columns": facts.columns,
        "dimensions": facts.dimensions.fields,
        "dimension_roles": facts.dimensions.roles,
        "time_dimension": facts.time_dimension,
        "parameters": show.parameters(metric.parameters),
        "window": show.declaration(metric.window),
        "derive": show.declaration(metric.derive),
        "semantics": _semantics(facts.form),
        "reads": [_read(read, all_facts) for read in facts.reads],
        "extensions": _extensions(metric.extensions, show),
        **_understanding(facts.problems),
    }
    kind = "derived_metric" if any(read.is_metric for read in facts.reads) else "atomic_metric"
    node = new_node(kind, metric.name, metric.label, badges, detail)
    if metric.concept:
        cast(MetricNode, node)["concept"] = metric.concept
    return node


def _semantics(form: Form) -> Semantics:
    attribution = _ATTRIBUTION.get(form.shape, "terms" if form.additivity == "additive" else "none")
    return {"shape": form.shape, "additivity": form.additivity, "attribution": attribution}


def _read(read: Read, facts: Facts) -> ReadEntry:
    entry: ReadEntry = {"node": _node_id(read), "kind": read.kind}
    if read.windows:
        entry["windows"] = [
            {key: value for key, value in window._asdict().items() if value} for window in read.windows
        ]
    is_usual = read.is_metric or read.time_dimension in (None, facts.model.datasets[read.name].time_dimension)
    if read.is_joined and read.kind != "join":
        entry["time_dimension"] = None
    elif read.time_dimension and (read.kind == "join" or not is_usual):
        entry["time_dimension"] = read.time_dimension
    if columns := {column for use in read.keys for column in facts.tracer.origin(use).columns}:
        entry["key_columns"] = sorted(columns)
    if read.alongside:
        entry["alongside"] = f"metric:{read.alongside}"
    return entry


def _join(join: Join) -> JoinEdge:
    return {
        **new_edge("join", f"dataset:{join.source}", f"dataset:{join.target}", join.name),
        "source_columns": list(join.source_columns),
        "target_columns": list(join.target_columns),
        "implied": join.implied,
    }


def _concept(concept: Concept, facts: Facts, show: Verbatim) -> Node:
    detail: ConceptDetail = {
        "description": show.text(concept.description),
        "mapping": concept.mapping,
        "datasets": concept.datasets,
        "columns": [column for use in concept.stored_in for column in facts.tracer.origin(use).columns],
        "extends": concept.extends,
        "identify_by": concept.identify_by,
        "properties": concept.properties,
        "warnings": _understanding(concept.problems)["warnings"],
    }
    return new_node("concept", concept.name, None, {concept.mapping: concept.mapping != "table"}, detail)


def _link(link: Link) -> RelationshipEdge:
    return {
        **new_edge(
            "relationship", f"concept:{link.source}", f"concept:{link.target}", f"{link.source}.{link.name}"
        ),
        "name": link.name,
        "role": link.role,
        "multiplicity": link.multiplicity,
        "realized_by": [f"join:{name}" for name in link.realized_by],
    }
