"""What is known of a table's or a query's columns. All names are in lower case."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

EVERY_COLUMN = "*"


class NotUnderstoodError(Exception):
    """SQL that cannot be traced. The message says why, and holds none of the SQL."""


class Input(NamedTuple):
    table: str
    column: str  # or EVERY_COLUMN


class Origin(NamedTuple):
    """Where a value comes from."""

    value: frozenset[Input] = frozenset()  # it is computed from these
    rows: frozenset[Input] = frozenset()  # these decide which rows go into it
    # A hash of the computation, which ignores layout and aliases. It is valid only in this process.
    meaning: int = 0

    @classmethod
    def of_input(cls, table: str, column: str) -> "Origin":
        return cls(frozenset([Input(table, column)]), meaning=hash((table, column)))

    def as_rows(self) -> "Origin":
        return Origin(rows=self.rows | self.value, meaning=self.meaning) if self.value else self

    def marked(self, mark: Hashable) -> "Origin":
        """The same inputs with another meaning, as for the two sides of a self-join."""
        return Origin(self.value, self.rows, hash((self.meaning, mark)))


def combined(origins: Sequence[Origin], operation: Hashable = None) -> Origin:
    if len(origins) == 1 and operation is None:
        return origins[0]
    return Origin(
        frozenset().union(*[origin.value for origin in origins]),
        frozenset().union(*[origin.rows for origin in origins]),
        hash((operation, *[origin.meaning for origin in origins])),
    )


class Column(NamedTuple):
    name: str  # empty for an expression that the engine will name
    origin: Origin


class Star(NamedTuple):
    """A table whose columns come through under their own names, as with `select *`."""

    table: str
    is_open: bool  # the table may have columns that are not listed
    excluded: frozenset[str] = frozenset()
    marks: tuple[Hashable, ...] = ()

    def origin(self, name: str) -> Origin:
        origin = Origin.of_input(self.table, name)
        for mark in self.marks:
            origin = origin.marked(mark)
        return origin


@dataclass(slots=True)
class Relation:
    columns: list[Column]
    rows: Origin  # what decides which rows there are, and so can change every column
    stars: tuple[Star, ...] = ()
    rest: Origin | None = None  # of columns whose names only the data can tell, as after a pivot
    is_ordered: bool = True  # `columns` is in the engine's order
    _by_name: dict[str, Origin] = field(default_factory=dict, init=False, compare=False)

    @classmethod
    def of_table(cls, table: str, names: Iterable[str], *, is_open: bool) -> "Relation":
        columns = [Column(name, Origin.of_input(table, name)) for name in names]
        return cls(columns, Origin(meaning=hash(table)), (Star(table, is_open),))

    @property
    def is_open(self) -> bool:
        return self.rest is not None or any(star.is_open for star in self.stars)

    @property
    def has_positions(self) -> bool:
        return self.is_ordered and not self.is_open

    def listed(self, name: str) -> Origin | None:
        if not self._by_name:
            for candidate, origin in self.columns:
                twin = self._by_name.get(candidate)
                self._by_name[candidate] = combined([twin, origin]) if twin else origin
        return self._by_name.get(name)

    def unlisted(self, name: str) -> Origin | None:
        """Where a column of this name would come from, if the relation may have one that is not listed."""
        origins = [star.origin(name) for star in self.stars if star.is_open and name not in star.excluded]
        origins += [self.rest] if self.rest else []
        return combined(origins) if origins else None

    def passed_through(self, name: str) -> Origin | None:
        """Where it would come from, if one of the tables gained a column of this name."""
        origins = [star.origin(name) for star in self.stars if name not in star.excluded]
        return combined(origins) if origins else None

    def find(self, name: str) -> Origin | None:
        return self.listed(name) or self.unlisted(name)

    def whole_row(self) -> Origin:
        origins = [column.origin for column in self.columns]
        origins += [star.origin(EVERY_COLUMN) for star in self.stars if star.is_open]
        return combined([*origins, self.rest] if self.rest else origins, "row")

    def marked(self, mark: Hashable) -> "Relation":
        return replace(
            self,
            columns=[Column(name, origin.marked(mark)) for name, origin in self.columns],
            stars=tuple(star._replace(marks=(*star.marks, mark)) for star in self.stars),
            rest=self.rest and self.rest.marked(mark),
        )

    def without(self, names: Iterable[str]) -> "Relation":
        dropped = frozenset(names)
        return replace(
            self,
            columns=[column for column in self.columns if column.name not in dropped],
            stars=tuple(star._replace(excluded=star.excluded | dropped) for star in self.stars),
        )

    def renamed(self, names: Sequence[str]) -> "Relation":
        """After an alias with a list of columns, which may be short: `t(a, b)`."""
        if not names:
            return self
        if self.has_positions and len(names) <= len(self.columns):
            columns = [Column(name, old.origin) for name, old in zip(names, self.columns, strict=False)]
            return Relation(columns + self.columns[len(names) :], self.rows)
        row = self.whole_row()
        columns = [Column(name, row.marked(position)) for position, name in enumerate(names)]
        return Relation(
            columns, self.rows, rest=row if self.is_open or len(names) < len(self.columns) else None
        )

    def filtered_by(self, origins: Sequence[Origin], operation: Hashable) -> "Relation":
        return replace(self, rows=combined([self.rows, *origins], operation).as_rows())


def side_by_side(relations: Sequence[Relation], rows: Origin) -> Relation:
    rests = [relation.rest for relation in relations if relation.rest]
    return Relation(
        [column for relation in relations for column in relation.columns],
        rows,
        tuple(dict.fromkeys(star for relation in relations for star in relation.stars)),
        combined(rests) if rests else None,
        all(relation.is_ordered for relation in relations),
    )


def stacked_by_position(first: Relation, others: Sequence[Relation], rows: Origin) -> Relation:
    """A union. If the order of columns is not known, each output depends on the whole row."""
    aligned, unaligned = [], []
    for other in others:
        if first.has_positions and other.has_positions and len(first.columns) == len(other.columns):
            aligned.append(other)
        else:
            unaligned.append(other.whole_row())
    columns = [
        Column(name, combined([origin, *(other.columns[i].origin for other in aligned), *unaligned], "union"))
        for i, (name, origin) in enumerate(first.columns)
    ]
    rests = [first.rest, *unaligned] if first.rest else unaligned
    rest = combined(rests) if first.is_open and rests else None
    return Relation(columns, rows, first.stars, rest, first.is_ordered)


def stacked_by_name(relations: Sequence[Relation], rows: Origin) -> Relation:
    whole = side_by_side([relation.marked(i) for i, relation in enumerate(relations)], rows)
    columns = [
        Column(name, combined([relation.find(name) or Origin() for relation in relations], "union"))
        for name in dict.fromkeys(column.name for column in whole.columns)
    ]
    return replace(whole, columns=columns)
