"""The one projection from a semantic model to the graph of schemas/lineage_graph.schema.json."""

from typing import Any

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
from evidence_tool.lineage.sql.shapes import Form
from evidence_tool.lineage.time_fields import TimeField

SCHEMA_VERSION = 1
Json = dict[str, Any]

_ATTRIBUTION = {"sum": "terms", "ratio": "mix_and_rate", "average": "mix_and_rate", "product": "factors"}


def project(facts: Facts, show: Verbatim) -> Json:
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
    graph = {"schema_version": SCHEMA_VERSION, "model": model.name, "nodes": nodes, "edges": edges}
    if any(metric.time_spines for metric in model.metrics.values()):
        graph["time_spines"] = _time_spines(model, {node["id"] for node in nodes})
    if model.concepts is not None:
        mappings = [
            new_edge("mapping", f"dataset:{dataset}", f"concept:{name}")
            for name, concept in model.concepts.items()
            for dataset in concept.datasets
        ]
        concepts = [_concept(concept, show) for concept in model.concepts.values()]
        graph["ontology"] = {"nodes": concepts, "edges": [*mappings, *map(_link, model.links)]}
    return graph


def new_node(kind: str, name: str, label: str | None, badges: dict[str, Any], detail: Json) -> Json:
    return {
        "id": f"{kind.rpartition('_')[2]}:{name}",
        "kind": kind,
        "name": name,
        "label": label or name,
        "badges": [badge for badge, applies in badges.items() if applies],
        "detail": detail,
    }


def new_edge(kind: str, source: str, target: str, name: str | None = None) -> Json:
    return {"id": f"{kind}:{name or f'{source}->{target}'}", "kind": kind, "source": source, "target": target}


def _node_id(read: Read) -> str:
    return f"{'metric' if read.is_metric else 'dataset'}:{read.name}"


def _doubts(problems: list[Problem]) -> Json:
    return {
        "reads_known": not any(problem.hides_reads for problem in problems),
        "warnings": list(dict.fromkeys(problem.message for problem in problems)),
    }


def _table_names(dataset: Dataset) -> list[str]:
    return list(dict.fromkeys(".".join(parts) for parts in dataset.source.tables))


def _tables(model: SemanticModel) -> list[Json]:
    details = {
        ".".join(parts): {"parts": list(parts), "dbt_unique_id": dataset.dbt_unique_id}
        for dataset in model.datasets.values()
        for parts in dataset.source.tables
    }
    return [new_node("table", name, None, {}, details[name]) for name in sorted(details)]


def _time_spines(model: SemanticModel, known: set[str]) -> Json:
    nodes, edges = {}, {}
    for metric in model.metrics.values():
        for spine in metric.time_spines:
            detail = {"parts": list(spine.relation), "dbt_unique_id": spine.unique_id}
            node = new_node("table", ".".join(spine.relation), None, {}, detail)
            edge = new_edge("time_spine", node["id"], f"metric:{metric.name}")
            nodes[node["id"]], edges[edge["id"]] = node, edge
    return {"nodes": [nodes[key] for key in sorted(nodes.keys() - known)], "edges": list(edges.values())}


def _extensions(extensions: list[Json], show: Verbatim) -> list[Json]:
    return [{"vendor": each["vendor"], "data": show.payload(each["data"])} for each in extensions]


def _dataset(dataset: Dataset, facts: Facts, show: Verbatim) -> Json:
    source, tables, problems = dataset.source, _table_names(dataset), facts.dataset_problems[dataset.name]
    badges = {
        "query_source": source.formatted,
        "time_dimension": dataset.time_dimension,
        "no_primary_key": not dataset.primary_key,
        "not_understood": problems,
    }
    is_table = source.query is None and tables
    query = {"query": show.text(source.query), "formatted": show.text(source.formatted)}
    detail = {
        "description": show.text(dataset.description),
        "source": {"table": tables[0]} if is_table else query,
        "tables": tables,
        "row_columns": list(source.row_columns),
        "primary_key": dataset.primary_key,
        "unique_keys": dataset.unique_keys,
        "time_dimension": dataset.time_dimension,
        "fields": [_field(item, dataset, facts, show) for item in dataset.fields.values()],
        "extensions": _extensions(dataset.extensions, show),
    }
    return new_node("dataset", dataset.name, dataset.label, badges, detail | _doubts(problems))


def _field(item: Field, dataset: Dataset, facts: Facts, show: Verbatim) -> Json:
    time = facts.time_fields.get(f"{dataset.name}.{item.name}", TimeField())
    unusual = {"is_computed": time.is_computed, "truncated_to": list(time.truncated_to)}
    return {
        "name": item.name,
        "label": item.label or item.name,
        "description": show.text(item.description),
        "expression": show.text(item.expression.text),
        "dialect": item.expression.dialect,
        "columns": list(facts.tracer.origin(Use(dataset.name, item.name, True)).columns),
        "is_time": item.is_time,
        "extensions": _extensions(item.extensions, show),
    } | {key: value for key, value in unusual.items() if value}


def _metric(metric: Metric, all_facts: Facts, show: Verbatim) -> Json:
    facts = all_facts.metrics[metric.name]
    badges = {
        "ratio": facts.form.shape == "ratio",
        "filter": metric.is_filtered,
        "window": metric.window is not None
        or any(read.windows and not read.is_condition for read in facts.reads),
        "not_understood": facts.problems,
    }
    detail = {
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
    }
    kind = "derived_metric" if any(read.is_metric for read in facts.reads) else "atomic_metric"
    node = new_node(kind, metric.name, metric.label, badges, detail | _doubts(facts.problems))
    return node | {"concept": metric.concept} if metric.concept else node


def _semantics(form: Form) -> Json:
    attribution = _ATTRIBUTION.get(form.shape, "terms" if form.additivity == "additive" else "none")
    return {"shape": form.shape, "additivity": form.additivity, "attribution": attribution}


def _read(read: Read, facts: Facts) -> Json:
    entry: Json = {"node": _node_id(read), "kind": read.kind}
    if read.windows:
        entry["windows"] = [
            {key: value for key, value in each._asdict().items() if value} for each in read.windows
        ]
    is_usual = read.is_metric or read.time_dimension in (None, facts.model.datasets[read.name].time_dimension)
    if read.is_joined and read.kind != "join":
        entry["time_dimension"] = None
    elif read.time_dimension and (read.kind == "join" or not is_usual):
        entry["time_dimension"] = read.time_dimension
    if columns := {column for use in read.keys for column in facts.tracer.origin(use).columns}:
        entry["key_columns"] = sorted(columns)
    return entry | {"alongside": f"metric:{read.alongside}"} if read.alongside else entry


def _join(join: Join) -> Json:
    return new_edge("join", f"dataset:{join.many}", f"dataset:{join.one}", join.name) | {
        "source_columns": list(join.many_columns),
        "target_columns": list(join.one_columns),
        "implied": join.implied,
    }


def _concept(concept: Concept, show: Verbatim) -> Json:
    detail = {
        "description": show.text(concept.description),
        "mapping": concept.mapping,
        "datasets": concept.datasets,
        "extends": concept.extends,
        "identify_by": concept.identify_by,
        "properties": concept.properties,
        "warnings": _doubts(concept.problems)["warnings"],
    }
    return new_node("concept", concept.name, None, {concept.mapping: concept.mapping != "table"}, detail)


def _link(link: Link) -> Json:
    return new_edge(
        "relationship", f"concept:{link.source}", f"concept:{link.target}", f"{link.source}.{link.name}"
    ) | {
        "name": link.name,
        "role": link.role,
        "multiplicity": link.multiplicity,
        "realized_by": [f"join:{name}" for name in link.realized_by],
    }
