"""Adds an ontology's concepts, relationships, implied joins and metrics to a semantic model."""

from evidence_tool.lineage.model import Concept, Link, Metric, Names, Problem, Read, SemanticModel
from evidence_tool.lineage.ontology.document import Ontology, Relationship
from evidence_tool.lineage.ontology.links import Joiner
from evidence_tool.lineage.ontology.places import Places, split_condition
from evidence_tool.lineage.ontology.rules import Rule, parse_rule
from evidence_tool.lineage.sql.parse import Sql


class _NotLowered(Exception):
    """Why a rule gives no metric."""


def lower(ontology: Ontology, model: SemanticModel) -> None:
    """What cannot be lowered is noted on its concept."""
    model.concepts = concepts = Names[Concept]("concepts")
    entities = [declared for declared in ontology.concepts.values() if declared.is_entity]
    for declared in entities:
        properties = [
            relationship.name
            for relationship in declared.relationships.values()
            if len(relationship.roles) < 2 and not ontology.is_entity(relationship.target)
        ]
        concept = Concept(
            declared.name, declared.description, declared.extends, declared.identify_by, properties
        )
        concepts.add(concept.name, concept)
        if declared.is_derived:
            concept.problems.append(Problem("its objects come from a rule, which is not followed"))

    places = Places(ontology, model, concepts)
    joiner = Joiner(model, places)
    relationships = [
        relationship for declared in entities for relationship in declared.relationships.values()
    ]
    joins: dict[str, tuple[str, ...]] = {}
    for relationship in relationships:
        if len(relationship.roles) > 1:
            roles = len(relationship.roles) + 1
            message = f"relationship `{relationship.name}` has {roles} roles, and only two can be drawn"
            concepts[relationship.concept].problems.append(Problem(message))
        elif relationship.target and ontology.is_entity(relationship.target):
            joins[relationship.path] = joiner.realize(relationship, relationship.target)
            model.links.append(
                Link(
                    relationship.concept,
                    relationship.name,
                    relationship.target,
                    relationship.roles[0].name,
                    relationship.multiplicity,
                    joins[relationship.path],
                )
            )
    for relationship in (relationship for relationship in relationships if relationship.derived_by):
        try:
            metric = _metric(relationship, ontology, places, joins)
        except _NotLowered as cause:
            concepts[relationship.concept].problems.append(
                Problem(f"the rule for `{relationship.name}` gives no metric: {cause}")
            )
        else:
            model.metrics.add(metric.name, metric)
    for concept in concepts.values():
        if concept.mapping == "unmapped":
            concept.problems.append(Problem("it is not mapped to any dataset"))


def _metric(
    derived: Relationship, ontology: Ontology, places: Places, joins: dict[str, tuple[str, ...]]
) -> Metric:
    rule = parse_rule(derived.derived_by[0], f"relationship `{derived.path}`", derived.concept)
    if rule is None or len(derived.derived_by) > 1 or len(rule.measure) > 2 or len(derived.roles) > 1:
        raise _NotLowered("it is not one aggregate of a property, grouped by a concept")
    via = _via(rule, ontology)
    realized_by = list(dict.fromkeys(name for step in via for name in joins.get(step.path, ())))
    sql, home = _aggregate(rule, ontology, places)
    metric = Metric(derived.path, Sql(sql))
    places.resolver.resolve_metric(metric, home)
    for join in (places.resolver.model.joins[name] for name in realized_by):
        metric.reads += [Read("join", dataset) for dataset in (join.source, join.target)]
    for step in via:
        if step.path not in places.links:
            metric.problems.append(Problem(f"it goes through `{step.path}`, which is not mapped"))
    metric.concept = {
        "path": derived.path,
        "measure": ".".join(rule.measure),
        "group_by": rule.group_by,
        "via": [f"relationship:{step.path}" for step in via],
        "realized_by": [f"join:{name}" for name in realized_by],
    }
    return metric


def _via(rule: Rule, ontology: Ontology) -> list[Relationship]:
    """The relationships that tie what is measured to what it is grouped by, in either direction."""
    start, *steps = rule.link or rule.measure[:1]
    via, here = [], start
    for name in steps:
        step = ontology.relationship(here, name)
        if step is None or step.target is None or not ontology.is_entity(step.target):
            raise _NotLowered(f"`{here}.{name}` is no relationship between two concepts")
        via.append(step)
        here = step.target
    above_here, above_end = (
        {supertype.name for supertype in ontology.supertypes(name)} for name in (here, rule.link_end)
    )
    if {start, rule.link_end} != {rule.measure[0], rule.group_by} or (
        here not in above_end and rule.link_end not in above_here
    ):
        raise _NotLowered(f"its condition does not lead from `{rule.measure[0]}` to `{rule.group_by}`")
    return via


def _aggregate(rule: Rule, ontology: Ontology, places: Places) -> tuple[str, str | None]:
    """The rule as SQL over the model's fields, and the dataset of the concept that it measures."""
    tables = places.tables.get(rule.measure[0])
    home = tables[0].dataset if tables else None
    if len(rule.measure) == 1 and rule.function == "COUNT" and home:
        return "COUNT(*)", home
    measured = ontology.relationship(rule.measure[0], rule.measure[-1])
    values = (
        [text for link in places.links.get(measured.path, ()) for text in link.target.values()]
        if measured
        else []
    )
    if len(set(values)) != 1:
        raise _NotLowered(f"`{'.'.join(rule.measure)}` is not mapped to one value")
    value, condition = split_condition(values[0])
    return f"{rule.function}({value})" + (f" FILTER (WHERE {condition})" if condition else ""), home
