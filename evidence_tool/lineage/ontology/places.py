"""Where each concept's objects are: on which dataset, and in which of its fields."""

from collections import defaultdict
from typing import NamedTuple

from sqlglot import TokenType

from evidence_tool.lineage.model import Concept, Metric, Problem, SemanticModel, Use, unknown_reference
from evidence_tool.lineage.ontology.document import MappedLink, Ontology, Referent, mapped_links, referent
from evidence_tool.lineage.readers.ossie_names import Resolver
from evidence_tool.lineage.sql.parse import Sql, tokenize


class Place(NamedTuple):
    dataset: str
    fields: tuple[str, ...]  # in the order of the identifier's parts, so that two places pair up


def split_condition(text: str) -> tuple[str, str | None]:
    """Split a mapping's `value WHERE condition` into the value and the condition."""
    for token in tokenize(text, "a mapping"):
        if token.token_type == TokenType.WHERE:
            return text[: token.start].strip(), text[token.end + 1 :].strip()
    return text, None


class Places:
    """Reads the mapping, and sets each concept's `mapping` and `datasets`."""

    def __init__(self, ontology: Ontology, model: SemanticModel, concepts: dict[str, Concept]) -> None:
        self.resolver = Resolver(model)
        self.links: dict[str, list[MappedLink]] = defaultdict(list)  # by `Concept.relationship`
        self.tables: dict[str, list[Place]] = defaultdict(list)  # where a row is one of a concept's objects
        self._ontology, self._model, self._concepts = ontology, model, concepts
        self._identified: dict[str, dict[str, Place]] = defaultdict(dict)  # by dataset, then concept
        self._read_mapping()
        for dataset, places in self._identified.items():
            for concept in self._owners(dataset, places):
                self.tables[concept].append(places[concept])
                model.datasets[dataset].identifiers += places[concept].fields
        self._classify()

    def find(self, parts: Referent, concept: str) -> Place | None:
        """The place of an object mapping; or None, with the reason noted on `concept`."""
        probe = Metric(concept)
        for _, text in sorted(parts.items()):
            if formula := self.resolver.formula(probe, Sql(split_condition(text)[0]), "expression"):
                self.resolver.place(probe, list(formula.names), [])
        datasets = {use.dataset for use in probe.uses}
        if not probe.problems and len(datasets) == 1:
            return Place(datasets.pop(), tuple(use.name for use in probe.uses))
        cause = probe.problems[0].message if probe.problems else "it does not lie on one dataset"
        if concept in self._concepts:
            self._concepts[concept].problems.append(Problem(f"one of its mappings is left out: {cause}"))
        return None

    def _read_mapping(self) -> None:
        mapping = self._ontology.mapping
        for entry in (
            mapping.entries("concept_mappings", "mapping of", name_key="concept", nested=False)
            if mapping
            else ()
        ):
            concept = entry.required("concept")
            if concept not in self._ontology.concepts:
                raise unknown_reference("a concept mapping", "concept", concept)
            objects = [referent(item) for item in entry.entries("object_mappings", "object mapping")]
            objects = objects or [
                referent(root.entry("object_mapping"))
                for root in entry.entries("link_mappings", "link mapping")
            ]
            for parts in objects if concept in self._concepts else ():
                if place := self.find(parts, concept):
                    self._identified[place.dataset].setdefault(concept, place)
            for link in mapped_links(self._ontology, concept, entry, objects):
                self.links[link.relationship.path].append(link)

    def _owners(self, name: str, places: dict[str, Place]) -> list[str]:
        """The concepts identified by the dataset's key; with no key, the one that no other points to."""
        dataset = self._model.datasets[name]
        identifiers = {
            concept: frozenset(dataset.columns_of(place.fields)) for concept, place in places.items()
        }
        if keys := [
            frozenset(dataset.columns_of(key)) for key in (dataset.primary_key, *dataset.unique_keys) if key
        ]:
            return [concept for concept in places if identifiers[concept] in keys]
        pointed_to = {
            relationship.target
            for concept in places
            for owner in self._ontology.supertypes(concept)
            for relationship in owner.relationships.values()
            if relationship.target != concept
            and (relationship.multiplicity or relationship.path in self.links)
        }
        owners = [concept for concept in places if concept not in pointed_to]
        if len({identifiers[concept] for concept in owners}) == 1:
            return owners
        for concept in owners or places:
            message = f"it shares dataset `{name}`, which has no primary key to tell whose rows it holds"
            self._concepts[concept].problems.append(Problem(message))
        return []

    def _classify(self) -> None:
        found: dict[str, dict[str, Place]] = defaultdict(dict)
        for dataset, places in self._identified.items():
            for name in places:
                found[name][dataset] = places[name]
        identified = set(found)
        # A concept with no mapping of its own still lies in the columns that link to it.
        for link in (link for links in self.links.values() for link in links):
            target = link.relationship.target or ""
            if target in self._concepts and target not in identified:
                place = self.find(link.target, link.relationship.concept)
                found[target] |= {place.dataset: place} if place else {}
        for name, concept in self._concepts.items():
            homes = self.tables[name] or list(found[name].values())
            concept.datasets = [home.dataset for home in homes]
            concept.stored_in = [
                Use(home.dataset, field, field in self._model.datasets[home.dataset].fields)
                for home in homes
                for field in home.fields
            ]
            concept.mapping = "table" if self.tables[name] else "denormalized" if found[name] else "unmapped"
