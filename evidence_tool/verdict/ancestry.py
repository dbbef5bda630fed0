"""Walks over the asset graph. None recurses, since chains can be thousands long."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import TypeVar

from evidence_tool.common.errors import EvidenceError
from evidence_tool.verdict.definitions import Definition

T = TypeVar("T")

# How many ancestors one asset names. The bound keeps a walk linear when thousands fail.
MOST_NAMED = 10


class Graph:
    """Who reads whom, now or in any build on record, under the assets' present ids."""

    def __init__(
        self, definitions: Mapping[str, Definition], past_parents: Mapping[str, Iterable[str]]
    ) -> None:
        self._heirs = heirs = {
            asset: definition.renamed_to for asset, definition in definitions.items() if definition.renamed_to
        }
        present = {
            asset: [heirs.get(parent, parent) for parent in definition.reads]
            if heirs
            else list(definition.reads)
            for asset, definition in definitions.items()
            if asset not in heirs
        }
        self.shown_by = {
            asset: parents for asset, parents in present.items() if definitions[asset].changes == "view"
        }
        self.views_of = children_of(self.shown_by)
        self.checking_others = [asset for asset in present if definitions[asset].checks_read]
        self.parents = present | {
            asset: [*present[asset], *(heirs.get(parent, parent) for parent in parents)]
            for asset, parents in past_parents.items()
            if asset in present
        }
        self.children = children_of(self.parents)
        # A retired model keeps its last parents, which may since have come to read its heir.
        live = {
            asset: parents
            for asset, parents in present.items()
            if not definitions[asset].retired or asset in self.shown_by
        }
        self._positions = {asset: position for position, asset in enumerate(parents_first(live))}

    def link(self, asset: str, parents: list[str]) -> None:
        """Add parents that have only now come to light."""
        known = self.parents.get(asset)
        if known is None or known == parents:
            return
        for parent in parents:
            if (parent := self._heirs.get(parent, parent)) not in known:
                self.parents[asset] = known = [*known, parent]
                self.children.setdefault(parent, []).append(asset)

    def position(self, asset: str) -> int:
        return self._positions.get(asset, len(self._positions))

    def in_order(self, assets: Iterable[str]) -> list[str]:
        """Parents first."""
        return sorted(assets, key=lambda asset: (self.position(asset), asset))


def parents_first(parents: Mapping[str, Sequence[str]]) -> list[str]:
    children = children_of(parents)
    waiting = {asset: len(its_parents) for asset, its_parents in parents.items() if its_parents}
    order = [asset for asset in {**children, **parents} if asset not in waiting]
    for asset in order:
        for child in children.get(asset, ()):
            waiting[child] -= 1
            if not waiting[child]:
                order.append(child)
    if stuck := [asset for asset, count in waiting.items() if count]:
        raise EvidenceError(
            f"{stuck[0]} depends on a cycle, which dbt does not allow. Use the manifest.json that dbt wrote."
        )
    return order


def children_of(parents: Mapping[str, Iterable[str]]) -> dict[str, list[str]]:
    children: dict[str, list[str]] = defaultdict(list)
    for child, its_parents in parents.items():
        for parent in its_parents:
            children[parent].append(child)
    return dict(children)


def nearest_above(
    children: Mapping[str, Sequence[str]], origins: Sequence[tuple[str, T]]
) -> dict[str, list[T]]:
    """For each asset below an origin, the labels of the origins with no other origin in between."""
    stops = {asset for asset, _ in origins}
    found: dict[str, list[T]] = defaultdict(list)
    for origin, label in origins:
        waiting = list(children.get(origin, ()))
        while waiting:
            asset = waiting.pop()
            labels = found[asset]
            if len(labels) < MOST_NAMED and label not in labels:
                labels.append(label)
                if asset not in stops:
                    waiting += children.get(asset, ())
    return dict(found)


def reachable(
    links: Mapping[str, Iterable[str]], starts: Iterable[str], stop_at: Container[str] = ()
) -> set[str]:
    """The starts, and all that their links lead to without passing `stop_at`."""
    found = set(starts)
    waiting = list(found)
    while waiting:
        for linked in links.get(waiting.pop(), ()):
            if linked not in found and linked not in stop_at:
                found.add(linked)
                waiting.append(linked)
    return found
