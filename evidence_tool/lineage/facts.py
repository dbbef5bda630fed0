"""Works out each metric's reads, dimensions and additivity, which depend on the rest of the model.

A metric's *homes* are the datasets whose rows it aggregates.
"""

from dataclasses import dataclass

from evidence_tool.lineage.columns import FieldTracer
from evidence_tool.lineage.dimensions import Dimensions, JoinPaths, Recommender, Scope, shared
from evidence_tool.lineage.model import Dataset, Metric, Problem, Read, SemanticModel, Use, upstream_first
from evidence_tool.lineage.sql.shapes import UNKNOWN, Additivity, Form
from evidence_tool.lineage.time_fields import TimeField, time_field
from evidence_tool.lineage.windows import GRAINS

_WEAKEST_LAST: tuple[Additivity, ...] = ("additive", "semi_additive", "unknown", "non_additive")


@dataclass(slots=True)
class MetricFacts:
    reads: list[Read]
    datasets: list[str]
    fields: list[str]  # that its own expression and filters name
    columns: list[str]
    scope: Scope
    dimensions: Dimensions
    times: frozenset[str]  # the time dimensions of its parts
    form: Form
    problems: list[Problem]

    @property
    def time_dimension(self) -> str | None:
        return next(iter(self.times)) if len(self.times) == 1 else None


class Facts:
    def __init__(self, model: SemanticModel) -> None:
        self.model = model
        self.tracer = FieldTracer(model)
        self._paths = JoinPaths(model)
        self._recommender = Recommender(model, self._paths, self.tracer)
        self.metrics: dict[str, MetricFacts] = {}
        inputs = {
            name: [read.name for read in metric.reads if read.is_metric]
            for name, metric in model.metrics.items()
        }
        for name in upstream_first(inputs):
            self.metrics[name] = self._of_metric(model.metrics[name])
        self.time_fields = self._time_fields()
        self.dataset_problems = {name: self._of_dataset(dataset) for name, dataset in model.datasets.items()}

    def warnings(self) -> list[str]:
        concepts = (self.model.concepts or {}).values()
        problems = [
            *((f"dataset `{name}`", problems) for name, problems in self.dataset_problems.items()),
            *((f"metric `{name}`", self.metrics[name].problems) for name in self.model.metrics),
            *((f"concept `{concept.name}`", concept.problems) for concept in concepts),
        ]
        return [
            f"{owner}: {problem.message}." for owner, found in problems for problem in dict.fromkeys(found)
        ]

    def _time_fields(self) -> dict[str, TimeField]:
        """By `dataset.field`, each field that can bound a read."""
        named = {time for facts in self.metrics.values() for time in facts.times}
        return {
            path: time_field(dataset, item)
            for dataset in self.model.datasets.values()
            for item in dataset.fields.values()
            if (path := f"{dataset.name}.{item.name}") in named
            or item.is_time
            or item.name == dataset.time_dimension
        }

    def _of_dataset(self, dataset: Dataset) -> list[Problem]:
        problems = [problem._replace(hides_reads=False) for problem in dataset.problems]
        problems += [Problem(dataset.source.problem)] if dataset.source.problem else []
        # A field's problem affects only the metrics that use the field, and not the whole dataset.
        for item in dataset.fields.values():
            problems += [problem._replace(hides_reads=False) for problem in item.problems]
            columns = (use for use in item.uses if not use.is_field and use.dataset == dataset.name)
            if any(self.tracer.origin(use).problems for use in columns):
                problems.append(Problem(f"field `{item.name}` cannot be traced through its query", False))
        return problems

    def _of_metric(self, metric: Metric) -> MetricFacts:
        inputs = [self.metrics[read.name] for read in metric.reads if read.is_metric]
        members = [
            self.metrics[read.name] for read in metric.reads if read.is_metric and not read.is_condition
        ]
        origins = [self.tracer.origin(use) for use in metric.uses]
        problems = metric.problems + [
            Problem(f"in dataset `{dataset}`, {problem.message}", problem.hides_reads)
            for origin in origins
            for dataset, problem in origin.problems
        ]
        times = self._times(metric, members, problems)
        reads = self._reads(metric, times)
        own_datasets = [read.name for read in reads if read.kind == "aggregates"]
        datasets = _union(own_datasets, [facts.datasets for facts in inputs])
        reads = self._bounded(metric, reads, times, datasets)
        scope = shared([*map(self._paths.scope, metric.aggregates), *(member.scope for member in members)])
        return MetricFacts(
            reads,
            datasets,
            sorted({f"{use.dataset}.{use.name}" for use in metric.uses if use.is_field}),
            _union(
                [name for origin in origins for name in origin.columns], [facts.columns for facts in inputs]
            ),
            scope,
            self._recommender.dimensions(scope),
            times,
            _form(metric.form, [member.form for member in members]),
            list(dict.fromkeys(problems)),
        )

    def _reads(self, metric: Metric, times: frozenset[str]) -> list[Read]:
        """Its own reads, those that come through its fields, and the datasets that its joins pass."""
        reads = list(metric.reads)
        direct = {read.name: read for read in reversed(reads) if read.kind == "aggregates"}
        for use in (use for use in metric.uses if use.dataset in direct):
            others = {column.dataset for column in self.tracer.origin(use).uses} - direct.keys()
            reads += [direct[use.dataset]._replace(name=name, is_joined=True) for name in sorted(others)]
        for datasets in metric.aggregates:
            reads += [
                direct[datasets[0]]._replace(kind="join", name=name) for name in self._paths.between(datasets)
            ]
        if time := self._named_time(metric, times):
            reads += self._joins_to(time.dataset, reads)
        reads = [
            read for read in reads if read.kind != "join" or read._replace(kind="aggregates") not in reads
        ]
        if any(read.windows for read in reads) and (step := self._step(times)):
            reads = [
                read._replace(windows=tuple(window._replace(step=step) for window in read.windows))
                for read in reads
            ]
        return list(dict.fromkeys(reads))

    def _named_time(self, metric: Metric, times: frozenset[str]) -> Use | None:
        return self._field(next(iter(times)), []) if metric.time_dimension and times else None

    def _joins_to(self, dataset: str, reads: list[Read]) -> list[Read]:
        """The datasets that are joined only to give the metric its time."""
        counted = [read for read in reads if not read.is_condition and read.kind != "join"]
        homes = {
            read: self.metrics[read.name].datasets if read.is_metric else [read.name] for read in counted
        }
        if any(dataset in names for names in homes.values()):
            return []
        return [
            Read("join", name, read.windows, alongside=read.name if read.is_metric else None)
            for read, names in homes.items()
            for name in [*self._paths.between((*names, dataset)), dataset]
        ]

    def _bounded(
        self, metric: Metric, reads: list[Read], times: frozenset[str], homes: list[str]
    ) -> list[Read]:
        """The reads, each with the time that bounds it, or else the keys that it is joined on."""
        named = self._named_time(metric, times)
        joined = {name for datasets in metric.aggregates for name in self._paths.joined(datasets)}
        counted = {name for datasets in metric.aggregates for name in datasets}
        involved = {*homes, *(read.name for read in reads if not read.is_metric)}
        bounded = []
        for read in reads:
            if read.is_metric:
                is_joined = bool(named) and not read.is_condition and self.metrics[read.name].times != times
                read = read._replace(is_joined=is_joined)
            elif read.is_joined or read.time_dimension:
                read = read._replace(is_joined=read.is_joined or read.kind == "join")
            elif read.alongside and read.kind != "join":
                read = read._replace(is_joined=read.name not in self.metrics[read.alongside].datasets)
            elif named and named.dataset == read.name:
                read = read._replace(time_dimension=named.name)
            else:
                read = read._replace(is_joined=bool(named) or read.name in joined or read.name not in counted)
            keys = tuple(use for use in read.keys if use.dataset in involved)
            if read.is_joined and not keys:
                keys = tuple(self._key(dataset, name) for dataset, name in self._paths.keys(sorted(involved)))
            bounded.append(read._replace(keys=keys))
        return bounded

    def _key(self, dataset: str, name: str) -> Use:
        item = self.model.datasets[dataset].fields.find(name)
        return Use(dataset, item.name if item else name, bool(item), tested=True)

    def _times(self, metric: Metric, members: list[MetricFacts], problems: list[Problem]) -> frozenset[str]:
        homes = [self.model.datasets[name] for datasets in metric.aggregates for name in datasets]
        if not (wanted := metric.time_dimension):
            own = (f"{home.name}.{home.time_dimension}" for home in homes if home.time_dimension)
            return frozenset(own).union(*(member.times for member in members))
        homes += [self.model.datasets[name] for member in members for name in member.datasets]
        if use := self._field(wanted, homes):
            return frozenset([f"{use.dataset}.{use.name}"])
        problems.append(Problem("its `time_dimension` is not a field of the datasets that it reads", False))
        return frozenset()

    def _field(self, path: str, homes: list[Dataset]) -> Use | None:
        """A field named as `dataset.field`, or by its name alone in one of `homes`."""
        dots = (index for index, letter in enumerate(path) if letter == ".")
        places = [(self.model.datasets.find(path[:dot]), path[dot + 1 :]) for dot in dots]
        for dataset, name in [*places, *((home, path) for home in homes)]:
            if dataset and (item := dataset.fields.find(name)):
                return Use(dataset.name, item.name, True)
        return None

    def _step(self, times: frozenset[str]) -> str | None:
        """The grain that all of a metric's time dimensions declare, if they agree."""
        uses = filter(None, (self._field(time, []) for time in times))
        grains = {(self.model.datasets[use.dataset].fields[use.name].grain or "").lower() for use in uses}
        grains = {"hour" if grain.endswith(("minute", "second")) else grain for grain in grains}
        return grains.pop() if len(grains) == 1 and grains <= set(GRAINS) else None


def _union(own: list[str], inherited: list[list[str]]) -> list[str]:
    names = set(own).union(*inherited)
    return next((candidate for candidate in inherited if len(candidate) == len(names)), None) or sorted(names)


def _form(own: Form, members: list[Form]) -> Form:
    if own.shape == "member":
        if len(members) != 1:
            return UNKNOWN
        own = own._replace(shape=members[0].shape)
    weakest = max([own.additivity, *(member.additivity for member in members)], key=_WEAKEST_LAST.index)
    return own._replace(additivity=weakest)
