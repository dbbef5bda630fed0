"""An ontology and its mappings as written, before they are matched to a semantic model."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from evidence_tool.common.errors import ModelError
from evidence_tool.lineage.model import Names, unknown_reference
from evidence_tool.lineage.readers.documents import Entry, choose

_BUILT_IN = ("Any", "Boolean", "Date", "DateTime", "Decimal", "Float", "Integer", "String")

# The expression for each part of an identifier, by the path of relationships that leads to that part.
Referent = dict[tuple[str, ...], str]


class Role(NamedTuple):
    concept: str  # that plays it
    name: str


class Relationship(NamedTuple):
    concept: str
    name: str
    roles: list[Role]  # all but the first, which `concept` plays
    multiplicity: str | None
    derived_by: list[str]

    @property
    def path(self) -> str:
        return f"{self.concept}.{self.name}"

    @property
    def target(self) -> str | None:
        """The concept at the other end, if there is exactly one."""
        return self.roles[0].concept if len(self.roles) == 1 else None


class Declaration(NamedTuple):
    name: str
    is_entity: bool
    description: str | None
    extends: list[str]
    identify_by: list[str]
    is_derived: bool
    relationships: Names[Relationship]


class MappedLink(NamedTuple):
    """Where the two ends of a binary relationship are found."""

    relationship: Relationship
    source: Referent
    target: Referent


@dataclass(slots=True)
class Ontology:
    name: str
    concepts: Names[Declaration]
    mapping: Entry | None

    def is_entity(self, name: str | None) -> bool:
        return name is not None and name in self.concepts and self.concepts[name].is_entity

    def supertypes(self, name: str) -> list[Declaration]:
        """The concept itself, then all that it extends."""
        names = [name] if name in self.concepts else []
        for current in names:
            names += [
                other
                for other in self.concepts[current].extends
                if other in self.concepts and other not in names
            ]
        return [self.concepts[current] for current in names]

    def relationship(self, concept: str, name: str) -> Relationship | None:
        """By its own name or as `Concept.name`, inherited ones included."""
        for owner in self.supertypes(concept):
            if found := owner.relationships.get(name) or owner.relationships.get(
                name.removeprefix(f"{owner.name}.")
            ):
                return found
        return None


def read_ontology(document: Any, mapping: str | None) -> Ontology:
    if not isinstance(document, dict) or not isinstance(document.get("ontology"), list):
        raise ModelError(
            "this is no Apache Ossie ontology: it has no `ontology` list. Pass a model with --model."
        )
    top = Entry(document, "the ontology")
    concepts: Names[Declaration] = Names("concepts")
    for entry in top.entries("ontology", "concept", name_key="concept", nested=False):
        declared = _declaration(entry)
        concepts.add(declared.name, declared)
    for relationship in (
        declared for concept in concepts.values() for declared in concept.relationships.values()
    ):
        for player, _ in relationship.roles:
            if player not in concepts and player not in _BUILT_IN:
                raise unknown_reference(f"relationship `{relationship.path}`", "concept", player)
    mappings = top.entries("ontology_mappings", "mapping", nested=False)
    chosen = choose(mappings, mapping, "mapping", "--mapping") if mappings or mapping else None
    return Ontology(top.text("name") or "ontology", concepts, chosen)


def _declaration(entry: Entry) -> Declaration:
    is_nested = isinstance(entry.values.get("concept"), dict)  # as in the first drafts
    head = entry.entry("concept") if is_nested else entry
    name = head.required("name" if is_nested else "concept")
    relationships: Names[Relationship] = Names(f"relationships of concept `{name}`")
    for item in entry.entries("relationships", "relationship"):
        players = item.entries("roles", "role")
        roles = [
            Role(role.required("concept"), role.text("name") or role.required("concept")) for role in players
        ]
        own = item.required("name")
        relationships.add(
            own, Relationship(name, own, roles, item.text("multiplicity"), item.texts("derived_by"))
        )
    return Declaration(
        name,
        head.text("type") != "ValueType",
        head.text("description"),
        head.texts("extends"),
        head.texts("identify_by"),
        bool(head.items("derived_by")),
        relationships,
    )


def referent(entry: Entry, path: tuple[str, ...] = ()) -> Referent:
    """An object mapping, flattened."""
    if expression := entry.text("expression"):
        return {path: expression}
    parts: Referent = {}
    for part in entry.entries("referent_mappings", "referent mapping"):
        parts |= referent(part, (*path, part.required("relationship").rpartition(".")[2]))
    return parts


def mapped_links(ontology: Ontology, concept: str, entry: Entry, objects: list[Referent]) -> list[MappedLink]:
    """The binary relationships that a concept mapping fills: by its links, and by its identifiers' parts."""
    links = []
    for root in entry.entries("link_mappings", "link mapping"):
        source = referent(root.entry("object_mapping"))
        for child in root.entries("children", "child"):
            if name := child.text("relationship"):
                if not (relationship := ontology.relationship(concept, name)):
                    raise unknown_reference(f"the mapping of `{concept}`", "relationship", name)
                links.append(MappedLink(relationship, source, referent(child.entry("object_mapping"))))
    identifier = next((owner.identify_by for owner in ontology.supertypes(concept) if owner.identify_by), [])
    for source in objects:
        parts = {(*identifier[:1], *path): text for path, text in source.items()} if () in source else source
        for name in dict.fromkeys(path[0] for path in parts if path):
            if relationship := ontology.relationship(concept, name):
                target = {path[1:]: text for path, text in parts.items() if path[0] == name}
                links.append(MappedLink(relationship, source, target))
    return links
