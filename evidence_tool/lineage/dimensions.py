"""Which datasets a metric can be joined to, and which of their fields are worth grouping by."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from typing import NamedTuple

from evidence_tool.lineage.columns import FieldTracer
from evidence_tool.lineage.model import Dataset, Join, SemanticModel

Scope = tuple[str, ...]  # datasets, nearest first


class Dimensions(NamedTuple):
    fields: list[str]  # as `dataset.field`
    roles: dict[str, list[str]]  # for a dataset that several joins reach, their ids


class JoinPaths:
    """Walks many-to-one joins. Thousands of metrics share few answers, so each is worked out once."""

    def __init__(self, model: SemanticModel) -> None:
        self.leaving: dict[str, list[Join]] = defaultdict(list)
        for join in model.joins.values():
            self.leaving[join.source].append(join)
        self._walk = cache(self._walk_from)
        self.scope = cache(self._scope)

    def _walk_from(self, starts: Scope) -> dict[str, str | None]:
        """Each dataset within reach, with the one before it on a shortest way there."""
        previous: dict[str, str | None] = dict.fromkeys(starts)
        queue = list(previous)
        for dataset in queue:
            for join in self.leaving[dataset]:
                if join.target not in previous:
                    previous[join.target] = dataset
                    queue.append(join.target)
        return previous

    def _scope(self, starts: Scope) -> Scope:
        return tuple(self._walk(starts))

    def joined(self, datasets: Scope) -> set[str]:
        """The datasets that another of them reaches by many-to-one joins."""
        return {end for start in datasets for end in datasets if end != start and end in self._walk((start,))}

    def keys(self, datasets: Collection[str]) -> Iterator[tuple[str, str]]:
        """Each (dataset, key column) that is used by a join between two of these datasets."""
        for join in (join for name in datasets for join in self.leaving[name] if join.target in datasets):
            yield from ((join.source, key) for key in join.source_columns)
            yield from ((join.target, key) for key in join.target_columns)

    def between(self, datasets: Scope) -> list[str]:
        """The other datasets that a join of these must pass through."""
        passed = []
        for start in datasets if len(datasets) > 1 else ():
            previous = self._walk((start,))
            for step in (previous.get(end) for end in datasets):
                while step is not None and step not in datasets and step not in passed:
                    passed.append(step)
                    step = previous[step]
        return passed


def shared(scopes: Iterable[Scope]) -> Scope:
    """A metric of several parts can be grouped only by what every part reaches."""
    first, *others = list({id(scope): scope for scope in scopes}.values()) or [()]
    common = set(first).intersection(*others) if others else first
    return first if len(common) == len(first) else tuple(name for name in first if name in common)


class Recommender:
    def __init__(self, model: SemanticModel, paths: JoinPaths, tracer: FieldTracer) -> None:
        self._paths = paths
        self._left_out: dict[str, set[str]] = defaultdict(set)
        for join in model.joins.values():
            self._left_out[join.source].update(model.datasets[join.source].columns_of(join.source_columns))
            if not model.datasets[join.target].primary_key:
                self._left_out[join.target].update(
                    model.datasets[join.target].columns_of(join.target_columns)
                )
        for use in {use for metric in model.metrics.values() for use in metric.uses if not use.tested}:
            self._left_out[use.dataset].update(
                model.datasets[use.dataset].columns_of([use.name]) if use.is_field else ()
            )
            for column in (column for column in tracer.origin(use).uses if not column.tested):
                self._left_out[column.dataset].add(column.name.casefold())
        self._fields = {name: self._worth_grouping_by(dataset) for name, dataset in model.datasets.items()}
        self.dimensions = cache(self._dimensions)

    def _worth_grouping_by(self, dataset: Dataset) -> list[str]:
        keys = set(dataset.columns_of(dataset.primary_key + dataset.identifiers))
        return [
            f"{dataset.name}.{name}"
            for name, column in zip(dataset.fields, dataset.columns_of(dataset.fields), strict=True)
            # The time dimension stays even if a metric, such as the latest order, aggregates it.
            if column not in keys
            and (column not in self._left_out[dataset.name] or name == dataset.time_dimension)
        ]

    def _dimensions(self, scope: Scope) -> Dimensions:
        arriving = defaultdict(list)
        for join in (join for dataset in scope for join in self._paths.leaving[dataset]):
            arriving[join.target].append(f"join:{join.name}")
        roles = {dataset: arriving[dataset] for dataset in scope if len(arriving[dataset]) > 1}
        return Dimensions([name for dataset in scope for name in self._fields[dataset]], roles)
