"""The semantic model in a form that is common to all formats. Each reader builds one."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from evidence_tool.artifacts.semantic_types import TimeSpine
from evidence_tool.common.errors import ModelError
from evidence_tool.lineage.schema import ConceptRule, Extension
from evidence_tool.lineage.sql.parse import Sql
from evidence_tool.lineage.sql.shapes import UNKNOWN, Form
from evidence_tool.lineage.sql.sources import Source
from evidence_tool.lineage.windows import Window

T = TypeVar("T")
ReadKind = Literal["aggregates", "join", "derive_base", "compose_member", "window_base", "window_second"]


class Problem(NamedTuple):
    """Something not understood. The message holds names only, so that it survives redaction."""

    message: str
    hides_reads: bool = True


class Use(NamedTuple):
    """A field of a dataset, or a column of its source, that an expression names."""

    dataset: str
    name: str
    is_field: bool
    tested: bool = False  # named in a condition, so its values are not aggregated

    @property
    def untested(self) -> "Use":
        """The same field or column, whatever its role."""
        return self._replace(tested=False) if self.tested else self


class Read(NamedTuple):
    """A dataset or metric that a metric reads, and the windows it is read through, outermost first."""

    kind: ReadKind
    name: str
    windows: tuple[Window, ...] = ()
    is_condition: bool = False  # it only decides which rows count
    alongside: str | None = None  # the metric that this filter is pushed into: both read the same times
    time_dimension: str | None = None  # the dataset's field that bounds the read, where one is named for it
    is_joined: bool = False  # its rows are found by a join key, and not by their own time
    keys: tuple[Use, ...] = ()  # what that join compares, on both sides

    @property
    def is_metric(self) -> bool:
        return self.kind not in ("aggregates", "join")


class Names(dict[str, T], Generic[T]):
    """Things by name. As in SQL, `find` ignores case where that leaves one answer."""

    def __init__(self, what: str) -> None:
        super().__init__()
        self._what = what
        self._folded: dict[str, T | None] = {}

    def add(self, name: str, item: T) -> T:
        if name in self:
            raise ModelError(f"two {self._what} are named `{name}`. Rename one of them.", "duplicate")
        self[name] = item
        self._folded[name.casefold()] = None if name.casefold() in self._folded else item
        return item

    def find(self, name: str) -> T | None:
        return self[name] if name in self else self._folded.get(name.casefold())


@dataclass(slots=True)
class Field:
    name: str
    expression: Sql
    label: str | None = None
    description: str | None = None
    is_time: bool = False
    grain: str | None = None
    column: str | None = None  # the source's column, where the field is nothing more
    uses: tuple[Use, ...] = ()
    problems: tuple[Problem, ...] = ()
    extensions: list[Extension] = field(default_factory=list)


@dataclass(slots=True)
class Dataset:
    name: str
    source: Source
    fields: Names[Field]
    label: str | None = None
    description: str | None = None
    primary_key: list[str] = field(default_factory=list)
    unique_keys: list[list[str]] = field(default_factory=list)
    identifiers: list[str] = field(default_factory=list)  # other fields that stand for an entity or concept
    time_dimension: str | None = None
    dbt_unique_id: str | None = None
    extensions: list[Extension] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    def columns_of(self, names: Iterable[str]) -> tuple[str, ...]:
        """Keys in one spelling, since authors name them by field or by column."""
        found = ((self.fields.find(name), name) for name in names)
        return tuple(((item.column or item.name) if item else name).casefold() for item, name in found)


class Join(NamedTuple):
    """Many rows of the `source` dataset to one row of the `target`."""

    name: str
    source: str
    target: str
    source_columns: tuple[str, ...]
    target_columns: tuple[str, ...]
    implied: bool = False


@dataclass(slots=True)
class Metric:
    name: str
    expression: Sql | None = None
    label: str | None = None
    description: str | None = None
    form: Form = UNKNOWN
    reads: list[Read] = field(default_factory=list)
    uses: list[Use] = field(default_factory=list)
    aggregates: list[tuple[str, ...]] = field(default_factory=list)  # the datasets under each aggregate
    filters: list[str] = field(default_factory=list)
    is_filtered: bool = False
    time_dimension: str | None = None
    time_spines: list[TimeSpine] = field(default_factory=list)  # that it may be joined to
    parameters: Any = None
    window: Any = None
    derive: Any = None
    extensions: list[Extension] = field(default_factory=list)
    concept: ConceptRule | None = None
    problems: list[Problem] = field(default_factory=list)


@dataclass(slots=True)
class Concept:
    name: str
    description: str | None
    extends: list[str]
    identify_by: list[str]
    properties: list[str]
    mapping: Literal["table", "denormalized", "unmapped"] = "unmapped"
    datasets: list[str] = field(default_factory=list)
    stored_in: list[Use] = field(default_factory=list)  # the fields that identify its objects
    problems: list[Problem] = field(default_factory=list)


class Link(NamedTuple):
    """A relationship between two concepts, and the joins that realize it."""

    source: str
    name: str
    target: str
    role: str
    multiplicity: str | None
    realized_by: tuple[str, ...]


@dataclass(slots=True)
class SemanticModel:
    name: str
    datasets: Names[Dataset] = field(default_factory=lambda: Names("datasets"))
    joins: Names[Join] = field(default_factory=lambda: Names("relationships"))
    metrics: Names[Metric] = field(default_factory=lambda: Names("metrics"))
    concepts: Names[Concept] | None = None
    links: list[Link] = field(default_factory=list)


def unknown_reference(owner: str, what: str, name: str) -> ModelError:
    return ModelError(
        f"{owner} names the {what} `{name}`, which is not declared. Declare it, or correct the name.",
        "unknown_reference",
    )


def upstream_first(inputs: Mapping[str, Iterable[str]]) -> list[str]:
    """The metrics, each after the ones that it is made from."""
    try:
        return list(TopologicalSorter(inputs).static_order())
    except CycleError as error:
        names = [f"`{name}`" for name in reversed(error.args[1])]
        if len(names) > 12:
            names[8:-2] = [f"{len(names) - 10:,} more"]
        raise ModelError(
            f"metrics are defined by each other: {' -> '.join(names)}. Remove one of these references.",
            "cycle",
        ) from error
