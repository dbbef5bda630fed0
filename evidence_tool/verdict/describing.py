"""How a run's manifest changes the definitions on record: new, retired and renamed assets, and moves."""

from collections.abc import Collection, Iterable, Mapping

from msgspec.structs import replace

from evidence_tool.verdict.ancestry import reachable
from evidence_tool.verdict.definitions import Definition

Definitions = Mapping[str, Definition]


def changed_definitions(
    known: Definitions, described: Definitions, project: str, is_newest: bool
) -> list[Definition]:
    """What to record. A manifest that is not its project's newest only adds what is unknown."""
    updated = dict(known)
    for asset, new in described.items():
        old = known.get(asset)
        if old is None or (old.placeholder and not new.placeholder):
            updated[asset] = new if is_newest or new.placeholder else replace(new, retired=_can_retire(new))
        elif is_newest and not new.placeholder:
            updated[asset] = replace(new, former_ids=old.former_ids)
    if is_newest:
        _retire_missing(updated, known, described, project)
    _link_sources(updated)
    return [definition for asset, definition in updated.items() if definition != known.get(asset)]


def _retire_missing(
    updated: dict[str, Definition], known: Definitions, described: Definitions, project: str
) -> None:
    arrivals = {
        _relation(new): asset
        for asset, new in described.items()
        if new.dataset.has_build
        and not new.placeholder
        and (asset not in known or known[asset].retired or not known[asset].project)
    }
    for asset, old in known.items():
        if asset in described:
            if old.renamed_to and not described[asset].placeholder:  # the id is in use again
                heir = updated[old.renamed_to]
                updated[heir.id] = replace(
                    heir, former_ids=tuple(former_id for former_id in heir.former_ids if former_id != asset)
                )
        elif old.project == project and _can_retire(old) and not old.renamed_to:
            updated[asset] = replace(updated[asset], retired=True)
    for asset, old in known.items():
        heir_id = arrivals.get(_relation(old)) if old.dataset.relation else None
        if (
            heir_id
            and asset not in described
            and updated[asset].retired
            and not old.renamed_to
            and old.dataset.has_build
        ):
            former = (*updated[asset].former_ids, asset)
            updated[heir_id] = replace(updated[heir_id], former_ids=(*updated[heir_id].former_ids, *former))
            for former_id in former:
                updated[former_id] = replace(updated[former_id], renamed_to=heir_id, former_ids=())


def _link_sources(updated: dict[str, Definition]) -> None:
    """A source whose table is a model's, as in another project, shows that model's rows."""
    sources = sorted(asset for asset, definition in updated.items() if definition.dataset.kind == "source")
    builders: dict[str, list[str]] = {_relation(updated[asset]): [] for asset in sources}
    parents: dict[str, Iterable[str]] = {}
    for asset, definition in updated.items():
        parents[asset] = () if definition.dataset.kind == "source" else definition.reads
        relation = _relation(definition)
        if relation and relation in builders and definition.dataset.has_build and not definition.retired:
            builders[relation].append(asset)
    for asset in sources:
        source = updated[asset]
        # A model may read its own table as a source.
        linked = [
            builder for builder in builders[_relation(source)] if asset not in reachable(parents, [builder])
        ]
        parents[asset] = linked
        if linked != list(source.reads):
            updated[asset] = replace(source, reads=dict.fromkeys(linked, 0))


def moved_assets(known: Definitions, described: Definitions, with_results: Collection[str]) -> list[str]:
    """The known assets that the run has in another database or schema, if that makes it another target's."""
    comparable = [
        (old, new)
        for asset, new in described.items()
        if (old := known.get(asset)) and old.dataset.relation and new.dataset.relation
        if not (new.placeholder or old.retired or (old.placeholder and not old.project))
    ]
    moved = [new.id for old, new in comparable if _schema(old) != _schema(new)]
    if worked_on := [asset for asset in moved if asset in with_results]:
        return worked_on
    # A pull request may build only its new models.
    built = [new.id for _, new in comparable if new.dataset.has_build]
    in_place = set(built).difference(moved)
    return moved if len(in_place) * 2 < len(built) and in_place.isdisjoint(with_results) else []


def _can_retire(definition: Definition) -> bool:
    """A source may be declared by several projects, and its producer reports whether or not dbt knows it."""
    return definition.dataset.kind in ("model", "seed", "snapshot")


def _relation(definition: Definition) -> str:
    return (definition.dataset.relation or "").casefold()


def _schema(definition: Definition) -> str:
    return _relation(definition).rpartition(".")[0]
