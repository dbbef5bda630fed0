"""What a name means at one place in a query. Where it could mean several things, it means them all."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from evidence_tool.lineage.sql.parse import Tree
from evidence_tool.lineage.tracing.relations import Input, Origin, Relation, combined

# Words that sqlglot may take for columns.
KEYWORDS = {
    *("nanosecond", "microsecond", "millisecond", "second", "minute", "hour", "day", "week", "month"),
    *("quarter", "year", "epoch", "dow", "doy", "dayofweek", "dayofyear", "isoweek", "isoyear", "date"),
    *("sysdate", "current_user", "session_user", "user", "current_role", "current_schema"),
    *("current_catalog", "localtime", "localtimestamp"),
}


class Source(NamedTuple):
    alias: str
    relation: Relation
    is_selectable: bool = True  # false for the right side of a semi-join or an anti-join


@dataclass(slots=True)
class Scope:
    missing: set[Input]  # of the whole statement: columns that it names, and that their table lacks
    ctes: dict[str, Relation] = field(default_factory=dict)
    outer: "Scope | None" = None
    sources: list[Source] = field(default_factory=list)
    join_keys: set[str] = field(default_factory=set)  # of `using`, which both sides have
    aliases: dict[str, Origin] = field(default_factory=dict)  # the outputs so far
    aliases_may_shadow: bool = False
    windows: dict[str, Tree] = field(default_factory=dict)

    def inner(self) -> "Scope":
        return Scope(self.missing, self.ctes, self)

    def add(self, alias: str, relation: Relation) -> None:
        self.sources.append(Source(alias, relation.marked(len(self.sources)) if self.sources else relation))

    def has_source(self, alias: str) -> bool:
        return any(source.alias == alias for scope in self._outwards() for source in scope.sources)

    def column(self, parts: Sequence[str]) -> Origin:
        """A name that is not found is taken to depend on every column in scope."""
        if origin := self.find(parts):
            return origin
        if len(parts) == 1 and parts[0] in KEYWORDS:
            return Origin(meaning=hash(parts[0]))
        named = list(self._sources_named(parts[-2])) if len(parts) > 1 else []
        relations = named or [source.relation for scope in self._outwards() for source in scope.sources]
        name = parts[-1] if named else parts[0]
        # The column may also be new: the catalog can be older than the table.
        passed = [origin for relation in relations if (origin := relation.passed_through(name))]
        self.missing.update(*(origin.value for origin in passed))
        return combined([*passed, *(relation.whole_row() for relation in relations)], name)

    def find(self, parts: Sequence[str]) -> Origin | None:
        """`parts` is a column, with its table before it or the fields of a struct after it."""
        origins = []
        for position in range(len(parts) - 1):
            for relation in self._sources_named(parts[position]):
                if origin := relation.find(parts[position + 1]):
                    fields = tuple(parts[position + 2 :])
                    origins.append(origin.marked(fields) if fields else origin)
            if origins and (position == 0 or not self._is_listed(parts[0])):
                return combined(origins)
        if len(parts) > 1 and self.has_source(parts[0]) and not self._is_listed(parts[0]):
            return None
        origins += [
            origin.marked(tuple(parts[1:])) if parts[1:] else origin for origin in self._unqualified(parts[0])
        ]
        return combined(list(dict.fromkeys(origins))) if origins else None

    def whole_row(self, alias: str = "") -> Origin:
        if not alias:
            return combined([source.relation.whole_row() for source in self.sources], "row")
        rows = [relation.whole_row() for relation in self._sources_named(alias)]
        return combined(rows) if rows else self.column([alias])

    def _outwards(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.outer

    def _sources_named(self, alias: str) -> Iterator[Relation]:
        for scope in self._outwards():
            if found := [source.relation for source in scope.sources if source.alias == alias]:
                yield from found if scope is self else (relation.marked("outer") for relation in found)
                return

    def _is_listed(self, name: str) -> bool:
        return any(source.relation.listed(name) for scope in self._outwards() for source in scope.sources)

    def _unqualified(self, name: str) -> list[Origin]:
        relations = [source.relation for source in self.sources]
        aliased = [self.aliases[name]] if name in self.aliases else []
        if name in self.join_keys:
            listed = [origin for relation in relations if (origin := relation.find(name))]
        else:
            listed = [origin for relation in relations if (origin := relation.listed(name))]
        if listed:
            return listed + aliased if self.aliases_may_shadow else listed
        origins = [origin for relation in relations if (origin := relation.unlisted(name))] + aliased
        origins += [source.relation.whole_row() for source in self.sources if source.alias == name]
        return origins + [
            origin.marked("outer") for origin in (self.outer._unqualified(name) if self.outer else ())
        ]
