"""What follows for each metric from the whole model: all that it reads, its dimensions and its semantics."""

from dataclasses import dataclass

from evidence_tool.lineage.columns import Tracer
from evidence_tool.lineage.dimensions import Dimensions, JoinPaths, Recommender, Scope, shared
from evidence_tool.lineage.model import Dataset, Metric, Problem, Read, SemanticModel, Use, upstream_first
from evidence_tool.lineage.sql.shapes import UNKNOWN, Additivity, Form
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
        self.tracer = Tracer(model)
        self._paths = JoinPaths(model)
        self._recommender = Recommender(model, self._paths, self.tracer)
        self.metrics: dict[str, MetricFacts] = {}
        inputs = {
            name: [read.name for read in m.reads if read.is_metric] for name, m in model.metrics.items()
        }
        for name in upstream_first(inputs):
            self.metrics[name] = self._of_metric(model.metrics[name])
        self.dataset_problems = {name: self._of_dataset(dataset) for name, dataset in model.datasets.items()}

    def warnings(self) -> list[str]:
        concepts = (self.model.concepts or {}).values()
        problems = [
            *((f"dataset `{name}`", problems) for name, problems in self.dataset_problems.items()),
            *((f"metric `{name}`", self.metrics[name].problems) for name in self.model.metrics),
            *((f"concept `{concept.name}`", concept.problems) for concept in concepts),
        ]
        return [f"{owner}: {problem.message}." for owner, each in problems for problem in dict.fromkeys(each)]

    def _of_dataset(self, dataset: Dataset) -> list[Problem]:
        problems = [problem._replace(hides_reads=False) for problem in dataset.problems]
        problems += [Problem(dataset.source.problem)] if dataset.source.problem else []
        # A field's fault hides only what the metrics that use it read.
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
        scope = shared([*map(self._paths.scope, metric.aggregates), *(member.scope for member in members)])
        return MetricFacts(
            reads,
            _union(own_datasets, [each.datasets for each in inputs]),
            sorted({f"{use.dataset}.{use.name}" for use in metric.uses if use.is_field}),
            _union(
                [name for origin in origins for name in origin.columns], [each.columns for each in inputs]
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
            reads += [direct[use.dataset]._replace(name=name) for name in sorted(others)]
        for datasets in metric.aggregates:
            reads += [
                direct[datasets[0]]._replace(kind="join", name=name) for name in self._paths.between(datasets)
            ]
        reads = [
            read for read in reads if read.kind != "join" or read._replace(kind="aggregates") not in reads
        ]
        if any(read.windows for read in reads) and (step := self._step(times)):
            reads = [
                read._replace(windows=tuple(w._replace(step=step) for w in read.windows)) for read in reads
            ]
        return list(dict.fromkeys(reads))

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
        """A field named as `dataset.field`, or bare on one of `homes`."""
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
        grain = grains.pop() if len(grains) == 1 else ""
        return grain if grain in GRAINS else "hour" if grain.endswith(("minute", "second")) else None


def _union(own: list[str], inherited: list[list[str]]) -> list[str]:
    names = set(own).union(*inherited)
    return next((each for each in inherited if len(each) == len(names)), None) or sorted(names)


def _form(own: Form, members: list[Form]) -> Form:
    if own.shape == "member":
        if len(members) != 1:
            return UNKNOWN
        own = own._replace(shape=members[0].shape)
    weakest = max([own.additivity, *(member.additivity for member in members)], key=_WEAKEST_LAST.index)
    return own._replace(additivity=weakest)
