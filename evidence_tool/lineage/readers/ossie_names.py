"""Decides which field, column or metric each name in an Ossie expression means."""

from collections import defaultdict
from typing import NamedTuple

from evidence_tool.lineage.model import Dataset, Field, Metric, Problem, Read, SemanticModel, Use
from evidence_tool.lineage.sql.expressions import STAR, Formula, Name, analyse, why_unparsed
from evidence_tool.lineage.sql.parse import Sql
from evidence_tool.lineage.windows import Window

_SUBQUERY = "holds a subquery, whose tables are not followed"


class _Qualified(NamedTuple):
    """A name split into its dataset and the field or column in it."""

    dataset: Dataset
    word: str


class Resolver:
    def __init__(self, model: SemanticModel) -> None:
        self.model = model
        self._keys: dict[str, set[str]] = defaultdict(set)  # columns that only keys and joins declare
        self._holders: dict[str, dict[str, Dataset]] = defaultdict(dict)  # by field or key
        self._by_table: dict[str, list[Dataset]] = defaultdict(list)
        for join in model.joins.values():
            self._keys[join.source].update(name.casefold() for name in join.source_columns)
            self._keys[join.target].update(name.casefold() for name in join.target_columns)
        for dataset in model.datasets.values():
            keys = self._keys[dataset.name]
            keys.update(
                name.casefold() for key in (dataset.primary_key, *dataset.unique_keys) for name in key
            )
            # The column behind a renamed field is declared too.
            keys.update(item.expression.text.casefold() for item in dataset.fields.values())
            for name in (*dataset.fields, *keys):
                self._holders[name.casefold()][dataset.name] = dataset
            if dataset.source.query is None and dataset.source.tables:
                self._by_table[dataset.source.tables[0][-1].casefold()].append(dataset)

    def resolve_fields(self, dataset: Dataset) -> None:
        formulas = [
            (item, analyse(item.expression, f"field `{item.name}` of dataset `{dataset.name}`"))
            for item in dataset.fields.values()
        ]
        plain = {
            item.name: formula.names[0].parts[-1].casefold()
            for item, formula in formulas
            if formula and formula.is_plain
        }
        columns = set(plain.values())

        def use(item: Field, name: Name) -> Use:
            holder, word = self._qualified(name, dataset) or (dataset, self._own_column(name, dataset))
            other = holder.fields.find(word)
            # A field may build on another. But a bare name that the source is known to have is its column.
            is_column = other is None or other is item
            if other and len(name.parts) == 1:
                is_column |= dataset.source.outputs.declares(word)
                is_column |= other.name in plain and word.casefold() in columns
            return Use(
                holder.name, other.name if other and not is_column else word, not is_column, name.tested
            )

        for item, formula in formulas:
            if formula is None:
                item.problems = (Problem(f"field `{item.name}` {why_unparsed(item.expression)}"),)
                continue
            item.uses = tuple(use(item, name) for name in formula.names if name.parts[-1] != STAR)
            if formula.is_plain and item.uses and not item.uses[0].is_field:
                item.column = item.uses[0].name
            if formula.has_subquery:
                item.problems = (Problem(f"field `{item.name}` {_SUBQUERY}"),)

    def formula(self, metric: Metric, sql: Sql | None, what: str = "expression") -> Formula | None:
        """The analysed expression; or None, with the reason noted on the metric."""
        formula = analyse(sql, f"metric `{metric.name}`") if sql else None
        if formula is None:
            metric.problems.append(Problem(f"its {what} {why_unparsed(sql)}" if sql else f"it has no {what}"))
        elif formula.has_subquery:
            metric.problems.append(Problem(f"its {what} {_SUBQUERY}"))
        return formula

    def resolve_metric(self, metric: Metric, home: str | None, windows: tuple[Window, ...] = ()) -> None:
        """Fill in what the metric's own expression reads. Unqualified names default to the dataset `home`."""
        if not (formula := self.formula(metric, metric.expression)):
            return
        metric.form, metric.is_filtered = formula.form, formula.is_filtered
        if formula.has_window:  # which rows a SQL window sees depends on the query around it
            windows = (*windows, Window("all"))
        groups: dict[int | None, list[Name]] = {number: [] for number in range(formula.aggregates)}
        for name in formula.names:
            if member := self._member(name, metric, home):
                metric.reads.append(Read("compose_member", member.name, windows))
            else:
                groups.setdefault(name.aggregate, []).append(name)
        for names in groups.values():
            datasets = self.place(metric, names, [home] if home else [])
            if not names and (owner := home or self._only_dataset()):
                datasets = [owner]
            elif not names:
                metric.problems.append(Problem("it has an aggregate that names no column, so no dataset"))
            metric.reads += [Read("aggregates", dataset, windows) for dataset in datasets]
            metric.aggregates += [tuple(datasets)] if datasets else []

    def place(self, metric: Metric, names: list[Name], near: list[str]) -> list[str]:
        """Add these columns to the metric, and give their datasets. Ambiguous names prefer `near`."""
        qualified = [self._qualified(name) for name in names]
        near = near or [found.dataset.name for found in qualified if found]
        datasets: dict[str, None] = {}
        for name, found in zip(names, qualified, strict=True):
            holders = [found.dataset] if found else self._unqualified(name, near)
            if len(holders) != 1:
                cause = "several datasets declare" if holders else "no dataset declares"
                metric.problems.append(Problem(f"it reads {name.shown}, which {cause}"))
                continue
            dataset, word = found or (holders[0], name.parts[0])
            datasets[dataset.name] = None
            if item := dataset.fields.find(word):
                metric.uses.append(Use(dataset.name, item.name, True, name.tested))
            elif word.casefold() in self._keys[dataset.name] or dataset.source.outputs.declares(word):
                metric.uses.append(Use(dataset.name, word, False, name.tested))
            elif word != STAR:
                message = f"it reads {name.shown}, which dataset `{dataset.name}` does not declare"
                metric.problems.append(Problem(message, not found and len(self.model.datasets) > 1))
        return list(datasets)

    def datasets_named_by(self, metric: Metric) -> list[str]:
        """The datasets that qualify columns in a metric's expression, whether or not it is resolved yet."""
        formula = analyse(metric.expression, f"metric `{metric.name}`") if metric.expression else None
        found = map(self._qualified, formula.names if formula else ())
        return [column.dataset.name for column in found if column]

    def _only_dataset(self) -> str | None:
        return next(iter(self.model.datasets)) if len(self.model.datasets) == 1 else None

    def _member(self, name: Name, metric: Metric, home: str | None) -> Metric | None:
        if name.aggregate is not None:
            return None
        metrics, written = self.model.metrics, ".".join(name.parts)
        found = (home and metrics.find(f"{home}.{written}")) or metrics.find(written)
        if not found and (column := self._qualified(name)) and not column.dataset.fields.find(column.word):
            found = metrics.find(column.word)
        return None if found is metric and name.parts[-1].casefold() in self._holders else found

    def _qualified(self, name: Name, own: Dataset | None = None) -> _Qualified | None:
        """The dataset that a name starts with, by its own name or its table's, and the word after it."""
        pairs = list(zip(name.parts, name.parts[1:], strict=False))
        for qualifier, word in pairs:
            if dataset := self.model.datasets.find(qualifier):
                return _Qualified(dataset, word)
        for qualifier, word in pairs:
            datasets = self._by_table.get(qualifier.casefold(), [])
            if own and any(dataset is own for dataset in datasets):
                return _Qualified(own, word)
            if len(datasets) == 1:
                return _Qualified(datasets[0], word)
        return None

    @staticmethod
    def _own_column(name: Name, dataset: Dataset) -> str:
        """`address.city` is a part of the column `address`, unless it is an alias inside the query."""
        is_alias = dataset.source.query is not None and not dataset.source.outputs.declares(name.parts[0])
        return name.parts[-1] if is_alias else name.parts[0]

    def _unqualified(self, name: Name, near: list[str]) -> list[Dataset]:
        holders = self._holders.get(name.parts[0].casefold(), {})
        if close := [holders[dataset] for dataset in dict.fromkeys(near) if dataset in holders]:
            return close
        if holders or len(name.parts) > 1:
            return list(holders.values())
        owners = list(dict.fromkeys(near)) or [self._only_dataset() or ""]
        return [self.model.datasets[owners[0]]] if len(owners) == 1 and owners[0] else []
