"""Apache Ossie semantic models: the `semantic_model` list of 0.1 and 0.2, and the flat form of 0.3."""

from collections import Counter
from typing import Any

from evidence_tool.common.errors import ModelError
from evidence_tool.lineage.model import (
    Dataset,
    Field,
    Join,
    Metric,
    Names,
    Problem,
    SemanticModel,
    unknown_reference,
)
from evidence_tool.lineage.readers import datus
from evidence_tool.lineage.readers.documents import Entry, as_text, choose
from evidence_tool.lineage.readers.ossie_names import Resolver
from evidence_tool.lineage.sql.parse import ANSI, Sql, is_sql
from evidence_tool.lineage.sql.sources import Source, read_source, table_source, unknown_source

_TIME_TYPES = ("date", "time", "datetime", "datetimetz")


def read_document(document: Any, model_name: str | None = None) -> SemanticModel:
    """The document's one model, or the one named `model_name`."""
    keys = document if isinstance(document, dict) else {}
    if keys.get("semantic_model"):
        models = Entry(document, "the file").entries("semantic_model", "model", nested=False)
    elif "datasets" in keys:
        models = [Entry(document, "the model")]
    elif "ontology" in keys:
        raise ModelError("this is an ontology. Pass it with --ontology.", "invalid")
    else:
        raise ModelError(
            "this is no Apache Ossie model: it has neither `semantic_model` nor `datasets`. "
            "For a dbt project, pass --target-dir.",
            "invalid",
        )
    return read_model(choose(models, model_name, "model", "--model-name"))


def read_model(entry: Entry) -> SemanticModel:
    model = SemanticModel(entry.text("name") or "model")
    metrics: list[tuple[Entry, str | None]] = [
        (item, None) for item in entry.entries("metrics", "metric", nested=False)
    ]
    for item in entry.entries("datasets", "dataset", nested=False):
        dataset = _dataset(item)
        model.datasets.add(dataset.name, dataset)
        metrics += [(scoped, dataset.name) for scoped in item.entries("metrics", "metric")]
    for item in entry.entries("relationships", "relationship", nested=False):
        join = _join(item, model)
        model.joins.add(join.name, join)

    uses_of_name = Counter(item.required("name") for item, _ in metrics)
    declared = []
    for item, home in metrics:
        name = item.required("name")
        if home and uses_of_name[name] > 1:  # a dataset's own metrics need differ only from each other
            name = f"{home}.{name}"
        metric = Metric(name, _expression(item), item.text("label"), item.text("description"))
        metric.extensions, settings = datus.split_extensions(item, metric.problems)
        declared.append((model.metrics.add(name, metric), settings, home))

    resolver = Resolver(model)
    for dataset in model.datasets.values():
        resolver.resolve_fields(dataset)
    for metric, settings, home in declared:
        datus.define(metric, settings, home, resolver)
    return model


def _expression(entry: Entry) -> Sql | None:
    """The portable form if there is one, else the first that is SQL, else the first."""
    if not isinstance(entry.values.get("expression"), dict | list):
        text = entry.text("expression")
        return Sql(text) if text else None
    if isinstance(entry.values["expression"], list):
        forms = entry.entries("expression", "dialect")
    else:
        forms = [entry.entry("expression"), *entry.entry("expression").entries("dialects", "dialect")]
    written = [
        Sql(text, form.text("dialect") or ANSI)
        for form in forms
        if (text := form.text("expression") or form.text("sql"))
    ]
    return min(written, key=lambda sql: (sql.dialect != ANSI, not is_sql(sql.dialect)), default=None)


def _dataset(entry: Entry) -> Dataset:
    name = entry.required("name")
    problems: list[Problem] = []
    fields: Names[Field] = Names(f"fields of dataset `{name}`")
    for item in entry.entries("fields", "field"):
        fields.add(item.required("name"), _field(item, problems))
    dialects = (item.expression.dialect for item in fields.values())
    source = _source(
        entry, next((dialect for dialect in dialects if dialect != ANSI and is_sql(dialect)), ANSI)
    )
    dataset = Dataset(name, source, fields, entry.text("label"), entry.text("description"), problems=problems)
    dataset.primary_key = entry.texts("primary_key")
    dataset.unique_keys = [
        entry.as_texts("unique_keys", key if isinstance(key, list) else [key])
        for key in entry.items("unique_keys")
    ]
    dataset.extensions, settings = datus.split_extensions(entry, problems)
    times = [item.name for item in fields.values() if item.is_time]
    if wanted := settings.text("time_dimension"):
        chosen = fields.find(wanted) or fields.find(wanted.removeprefix(f"{name}."))
        times = [chosen.name] if chosen else []
        if not chosen:
            problems.append(Problem("its `time_dimension` is not one of its fields", hides_reads=False))
    dataset.time_dimension = times[0] if len(times) == 1 else None
    return dataset


def _field(entry: Entry, problems: list[Problem]) -> Field:
    name = entry.required("name")
    bare = name if name.isidentifier() else '"{}"'.format(name.replace('"', '""'))
    item = Field(name, _expression(entry) or Sql(bare), entry.text("label"), entry.text("description"))
    role = entry.values.get("dimension")
    is_time = role.get("is_time") if isinstance(role, dict) else None
    if is_time is None:
        item.is_time = (as_text(entry.values.get("datatype")) or "").strip().lower() in _TIME_TYPES
    else:
        item.is_time = str(is_time).lower() in ("true", "yes", "on")
    item.extensions, settings = datus.split_extensions(entry, problems)
    item.grain = settings.text("time_granularity")
    return item


def _source(entry: Entry, dialect: str) -> Source:
    if not isinstance(entry.values.get("source"), dict):
        text = entry.text("source") or ""
        return (
            read_source(Sql(text, dialect), entry.place)
            if text.strip()
            else unknown_source("it has no source")
        )
    source = entry.entry("source")
    if isinstance(parts := source.values.get("identifier"), list) and parts:
        names = [part.get("name") if isinstance(part, dict) else part for part in parts]
        return table_source(source.as_texts("identifier", names))
    for key in ("identifier", "table", "query", "sql"):
        if (text := as_text(source.values.get(key)) or "").strip():
            return read_source(Sql(text, dialect), entry.place)
    return unknown_source("its source is neither a table nor a query")


def _join(entry: Entry, model: SemanticModel) -> Join:
    ends: list[str] = []
    for key in ("from", "to"):
        if not (dataset := model.datasets.find(entry.required(key))):
            raise unknown_reference(entry.place, "dataset", entry.required(key))
        ends.append(dataset.name)
    source_columns, target_columns = tuple(entry.texts("from_columns")), tuple(entry.texts("to_columns"))
    source, target = ends
    name = entry.text("name") or "_".join([source, *source_columns, "to", target])
    return Join(name, source, target, source_columns, target_columns)
