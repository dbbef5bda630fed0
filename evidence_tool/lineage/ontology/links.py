"""The joins that realize a relationship: declared ones where they fit, else implied ones."""

import re
from collections import defaultdict

from evidence_tool.lineage.model import Join, SemanticModel
from evidence_tool.lineage.ontology.document import Relationship
from evidence_tool.lineage.ontology.places import Place, Places

_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|\W+")


class Joiner:
    def __init__(self, model: SemanticModel, places: Places) -> None:
        self._model, self._places = model, places
        self._between: dict[frozenset[str], list[Join]] = defaultdict(list)
        for join in model.joins.values():
            self._between[frozenset((join.source, join.target))].append(join)

    def realize(self, relationship: Relationship, target: str) -> tuple[str, ...]:
        """The names of its joins. A link within one row, as to a denormalized concept, needs none."""
        names: list[str | None] = []
        for link in self._places.links.get(relationship.path, ()):
            start = self._places.find(link.source, relationship.concept)
            end = self._places.find(link.target, relationship.concept)
            if start and end:
                # Either end may be mapped to another dataset than its own. On a bridge table, both are.
                onward = self._join_home(end, target, relationship)
                names += [
                    self._join_home(start, relationship.concept, relationship),
                    self._across(start, end),
                    onward,
                ]
        return tuple(dict.fromkeys(name for name in names if name))

    def _across(self, start: Place, end: Place) -> str | None:
        joins = self._between[frozenset((start.dataset, end.dataset))] if start.dataset != end.dataset else []
        return joins[0].name if len(joins) == 1 else None

    def _join_home(self, place: Place, concept: str, relationship: Relationship) -> str | None:
        homes = self._places.tables[concept]
        if not homes or any(self._columns(home) == self._columns(place) for home in homes):
            return None
        home = homes[0]
        between = self._between[frozenset((place.dataset, home.dataset))]
        for join in between:
            ends = {
                self._columns(Place(join.source, join.source_columns)),
                self._columns(Place(join.target, join.target_columns)),
            }
            if self._columns(place) in ends:
                return join.name
        name = stem = _WORD_START.sub("_", f"{relationship.concept}_{relationship.name}").lower()
        number = 1
        while name in self._model.joins:
            number += 1
            name = f"{stem}_{number}"
        join = Join(name, place.dataset, home.dataset, place.fields, home.fields, implied=True)
        between.append(self._model.joins.add(name, join))
        return name

    def _columns(self, place: Place) -> tuple[str, frozenset[str]]:
        return place.dataset, frozenset(self._model.datasets[place.dataset].columns_of(place.fields))
