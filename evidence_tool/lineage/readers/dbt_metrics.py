"""dbt's metric types as reads of datasets and of other metrics."""

from collections.abc import Iterator
from typing import Any

from evidence_tool.artifacts.semantic_types import (
    Aggregation,
    Duration,
    Operand,
    SemanticLayer,
    SemanticMetric,
)
from evidence_tool.lineage.model import (
    Metric,
    Problem,
    Read,
    ReadKind,
    SemanticModel,
    Use,
    unknown_reference,
    upstream_first,
)
from evidence_tool.lineage.readers.dbt_filters import METRIC_TIME, EntityPaths, Reference, parse_filter
from evidence_tool.lineage.readers.dbt_spines import spines_joined
from evidence_tool.lineage.sql.expressions import STAR, Formula, analyse
from evidence_tool.lineage.sql.parse import Sql
from evidence_tool.lineage.sql.shapes import MEMBER, WINDOW, Form
from evidence_tool.lineage.windows import GRAINS, Window, WindowKind, sized

Windows = tuple[Window, ...]

_CALLS = {
    "average": "AVG({})",
    "count_distinct": "COUNT(DISTINCT {})",
    "sum_boolean": "SUM(CAST({} AS INTEGER))",
}
_OPERAND_COUNTS = {"simple": 1, "cumulative": 1, "ratio": 2, "conversion": 2}


def source_columns(formula: Formula, dataset: str, relation: tuple[str, ...]) -> Iterator[Use]:
    """In dbt, an `expr` names the model's columns, never other dimensions."""
    for name in formula.names:
        is_qualified = len(name.parts) > 1 and name.parts[-2] in (dataset, *relation[-1:])
        if (column := name.parts[-1 if is_qualified else 0]) != STAR:
            yield Use(dataset, column, False, name.tested)


def add_metrics(model: SemanticModel, layer: SemanticLayer, dialect: str) -> None:
    for source in layer.metrics:
        model.metrics.add(source.name, Metric(source.name, None, source.label, source.description))
    inputs = {
        source.name: [operand.name for operand in source.operands if operand.is_metric]
        for source in layer.metrics
    }
    for name, members in inputs.items():
        if unknown := [member for member in members if member not in inputs]:
            raise unknown_reference(f"metric `{name}`", "metric", unknown[0])
    sources = {source.name: source for source in layer.metrics}
    builder = _Builder(model, EntityPaths(layer.tables), dialect)
    for name in upstream_first(inputs):
        builder.define(model.metrics[name], sources[name])
        model.metrics[name].time_spines = spines_joined(
            sources[name], builder.grains(name), layer.time_spines
        )


class _Builder:
    def __init__(self, model: SemanticModel, paths: EntityPaths, dialect: str) -> None:
        self._model, self._paths, self._dialect = model, paths, dialect
        self._homes: dict[str, list[str]] = {}  # the datasets whose rows each metric aggregates

    def grains(self, metric: str) -> set[str | None]:
        """Those of the time dimensions in the datasets that a metric aggregates."""
        datasets = (self._model.datasets[name] for name in self._homes[metric])
        return {item.grain for dataset in datasets for item in dataset.fields.values() if item.is_time}

    def define(self, metric: Metric, source: SemanticMetric) -> None:
        self._homes[metric.name] = []
        if not source.operands or len(source.operands) != _OPERAND_COUNTS.get(
            source.type, len(source.operands) if source.type == "derived" else 0
        ):
            metric.problems.append(Problem("its type, or what it is made from, is not known"))
        terms = []
        for position, operand in enumerate(source.operands):
            windows = _own_window(metric, source) + _offsets(metric, operand)
            if operand.is_metric:
                metric.reads.append(Read(_edge_kind(source, position, operand), operand.name, windows))
                homes, term = self._homes[operand.name], operand.name
            else:
                homes, term = self._aggregate(metric, operand, windows)
            terms.append(term)
            self._note_compared(metric, homes, operand.matched_on)
            self._homes[metric.name] = sorted({*self._homes[metric.name], *homes})
            for template in source.filters + operand.filters:
                self._filter(metric, template, homes, windows, operand)
        metric.filters = list(
            dict.fromkeys(source.filters + sum((operand.filters for operand in source.operands), ()))
        )
        metric.is_filtered |= bool(metric.filters)
        metric.window, metric.derive, metric.parameters = (
            _window(source),
            _derive(source),
            _parameters(source),
        )
        self._describe(metric, source, terms)

    def _time_of(self, operand: Operand) -> str | None:
        """The field that gives a measure's rows their time."""
        if operand.aggregation is None:
            return None
        dataset = self._model.datasets[operand.aggregation.table]
        name = operand.aggregation.time_dimension or dataset.time_dimension
        return item.name if name and (item := dataset.fields.find(name)) else name

    def _note_compared(self, metric: Metric, homes: list[str], names: tuple[str, ...]) -> None:
        """Entities and dimensions that decide which rows of `homes` count."""
        for dataset in (self._model.datasets[home] for home in homes):
            for name in names:
                item = dataset.fields.find(name)
                metric.uses.append(Use(dataset.name, item.name if item else name, bool(item), tested=True))

    def _describe(self, metric: Metric, source: SemanticMetric, terms: list[str]) -> None:
        if source.type == "conversion":  # by name, since the SQL of both measures is often `SUM(1)`
            terms = [operand.name for operand in reversed(source.operands)]
        text = source.sql or " / ".join(terms[:1] if source.calculation == "conversions" else terms)
        metric.expression = Sql(text, self._dialect) if text else None
        if source.type == "derived":
            formula = analyse(Sql(text, self._dialect), f"metric `{metric.name}`")
            metric.form = formula.form if formula else metric.form
            if formula is None or formula.has_subquery:
                metric.problems.append(
                    Problem("its expression is not arithmetic that can be parsed", bool(formula))
                )
        elif source.type == "ratio" or (source.type == "conversion" and source.calculation != "conversions"):
            metric.form = Form("ratio")
        elif source.type in ("cumulative", "conversion"):
            metric.form = WINDOW
        elif any(operand.is_metric for operand in source.operands):
            metric.form = MEMBER

    def _aggregate(self, metric: Metric, operand: Operand, windows: Windows) -> tuple[list[str], str]:
        aggregation = operand.aggregation
        if aggregation is None:
            raise unknown_reference(f"metric `{metric.name}`", "measure", operand.name)
        if not (dataset := self._model.datasets.get(aggregation.table)):
            raise unknown_reference(f"metric `{metric.name}`", "semantic model", aggregation.table)
        metric.reads.append(Read("aggregates", dataset.name, windows, time_dimension=self._time_of(operand)))
        self._note_compared(metric, [dataset.name], aggregation.picks_rows_by)
        metric.aggregates.append((dataset.name,))
        if aggregation.time_dimension and not metric.time_dimension:
            metric.time_dimension = f"{dataset.name}.{aggregation.time_dimension}"
        text = _call(aggregation)
        formula = analyse(Sql(text, self._dialect), f"metric `{metric.name}`")
        if formula is None or formula.has_subquery:
            metric.problems.append(Problem(f"the SQL of measure `{operand.name}` cannot be followed"))
        if formula:
            metric.uses += source_columns(formula, dataset.name, next(iter(dataset.source.tables), ()))
            metric.form = formula.form
            metric.is_filtered |= formula.is_filtered
            if aggregation.picks_rows_by and formula.form.additivity == "additive":
                metric.form = formula.form._replace(additivity="semi_additive")
        return [dataset.name], text

    def _filter(
        self, metric: Metric, template: str, homes: list[str], windows: Windows, operand: Operand
    ) -> None:
        member = operand.name if operand.is_metric else None
        time = self._time_of(operand)
        parsed = parse_filter(template, f"metric `{metric.name}`")
        formula = (
            analyse(Sql(parsed.sql, self._dialect), f"metric `{metric.name}`")
            if parsed.is_understood
            else None
        )
        if formula is None or formula.has_subquery:
            metric.problems.append(Problem("one of its filters cannot be followed"))
        elif len(homes) == 1:  # SQL outside the Jinja can only mean the model's own columns
            metric.uses += (use._replace(tested=True) for use in source_columns(formula, homes[0], ()))
        for reference in parsed.references:
            if reference.function == "Metric":
                self._metric_in_filter(metric, reference, windows)
            elif reference.path[0].lower() == METRIC_TIME:
                continue
            elif found := self._paths.locate(reference.path, homes):
                read = Read(
                    "aggregates", "", windows, is_condition=True, alongside=member, time_dimension=time
                )
                if not found.is_local:
                    keys = self._paths.join_keys(
                        reference.path[:-1], [*homes, *found.through, *found.holders]
                    )
                    read = read._replace(time_dimension=None, is_joined=True, keys=keys)
                metric.reads += [read._replace(name=name) for name in found.holders]
                metric.reads += [read._replace(kind="join", name=name) for name in found.through]
                metric.uses += [
                    Use(name, self._paths.spelling(name, found.element), True, True) for name in found.holders
                ]
            else:
                name = "__".join(reference.path)
                metric.problems.append(Problem(f"its filter names `{name}`, which no semantic model holds"))

    def _metric_in_filter(self, metric: Metric, reference: Reference, windows: Windows) -> None:
        if not (other := self._model.metrics.find(reference.path[0])):
            metric.problems.append(
                Problem(f"its filter names the metric `{reference.path[0]}`, which is not declared")
            )
            return
        # Grouped by an entity alone, it is that entity's value over all time.
        by_time = any(name.startswith(METRIC_TIME) for name in reference.group_by)
        path = tuple(part for name in reference.group_by for part in name.split("__"))
        # The other metric's datasets are not known yet. Those that it does not read are dropped later.
        keys = self._paths.join_keys(path, self._model.datasets)
        read = Read("derive_base", other.name, windows if by_time else (Window("all"),), is_condition=True)
        metric.reads.append(read._replace(keys=keys))


def _call(aggregation: Aggregation) -> str:
    sql = aggregation.sql.strip()
    sql += "\n" if "--" in sql else ""  # a last comment must not swallow the bracket
    if aggregation.function == "percentile":
        return f"PERCENTILE_CONT({aggregation.percentile or 0}) WITHIN GROUP (ORDER BY {sql})"
    template = _CALLS.get(aggregation.function)
    return template.format(sql) if template else f"{aggregation.function.upper()}({sql})"


def _edge_kind(source: SemanticMetric, position: int, operand: Operand) -> ReadKind:
    if source.type == "conversion" and position:
        return "window_second"
    if source.type in ("cumulative", "conversion") or operand.offset or operand.offset_to_grain:
        return "window_base"
    return "compose_member"


def _own_window(metric: Metric, source: SemanticMetric) -> Windows:
    if source.type == "conversion":
        # Both sides read ahead: a conversion follows its base event, and goes to the latest one before it.
        return _sized(metric, "leading", source.window) if source.window else (Window("later"),)
    if source.type != "cumulative":
        return ()
    if source.window:
        return _sized(metric, "trailing", source.window)
    grain = (source.grain_to_date or "").lower()
    return (Window("earlier", reset=grain if grain in GRAINS else None),)


def _offsets(metric: Metric, operand: Operand) -> Windows:
    if operand.offset:
        return _sized(metric, "offset", operand.offset)
    return (
        _sized(metric, "period_start", Duration(1, operand.offset_to_grain))
        if operand.offset_to_grain
        else ()
    )


def _sized(metric: Metric, kind: WindowKind, duration: Duration) -> Windows:
    if window := sized(kind, duration.length, duration.unit):
        return (window,)
    metric.problems.append(
        Problem(f"its window is in units of `{duration.unit}`, which partitions do not measure")
    )
    return ()


def _declared(**settings: Any) -> dict[str, Any]:
    given = {key: value for key, value in settings.items() if value is not None}
    return {key: str(value) if isinstance(value, Duration) else value for key, value in given.items()}


def _window(source: SemanticMetric) -> dict[str, Any] | None:
    if source.type not in ("cumulative", "conversion"):
        return None
    return _declared(
        type=source.type,
        window=source.window,
        grain_to_date=source.grain_to_date,
        entity=source.entity,
        calculation=source.calculation,
    )


def _derive(source: SemanticMetric) -> dict[str, Any] | None:
    if source.type not in ("ratio", "derived"):
        return None
    inputs = [
        _declared(
            name=operand.name,
            alias=operand.alias,
            offset=operand.offset,
            offset_to_grain=operand.offset_to_grain,
        )
        for operand in source.operands
    ]
    return {"type": source.type, "inputs": inputs}


def _parameters(source: SemanticMetric) -> dict[str, Any] | None:
    fills = (operand.fill_nulls_with for operand in source.operands if operand.fill_nulls_with is not None)
    return _declared(fill_nulls_with=next(fills, None)) or None
